//! S3, and servers that speak its protocol.
//!
//! `object_store` renews the credentials and signs. Its own requests would not do: it refuses keys with `//`, takes a
//! listing that is cut short for whole, and does not go to the region that a bucket names.

mod configuration;
mod listing;
mod profile;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3ConfigKey as Key, AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde::Deserialize;

pub(super) use self::configuration::Configuration;
use self::configuration::is_region;
use super::call::{Answer, Call, Link, Signer, escaped_key};
use super::cloud::{Begun, Cloud, Protocol, all};
use super::credentials::{Provider, without_credentials};
use super::exchange::{Attempt, Failure, error_code, retrying, with_code};
use super::listing::{Page, PageRequest};
use super::{Engine, hash};
use crate::Network;
use crate::remote::server::{Part, Reply, Server, Version};
use crate::remote::store::Condition;

/// A longer object is copied in parts of this size, all at once.
const COPIED_PART: u64 = 64 << 20;
const MOST_PARTS: u64 = 10_000;

pub(super) fn connect(
    engine: &'static Engine,
    bucket: &str,
    network: &Network,
    timeout: Duration,
) -> io::Result<Arc<dyn Server>> {
    let configuration = Configuration::new(bucket, network, timeout)?;
    let identity = hash(&configuration);
    let bucket = engine.buckets.get(configuration.clone(), || {
        let region = configuration.get(Key::Region).unwrap_or("us-east-1").to_owned();
        let host = engine.connections(&configuration.url(&region)?, timeout)?;
        let credentials = configuration.credentials(&host.client)?;
        let link = Link { engine, timeout, tries_anonymous: configuration.is_unnamed_profile };
        Ok(Bucket { link, configuration, credentials, region: Mutex::new(region) })
    })?;
    Ok(Cloud::server(engine, bucket, identity))
}

pub(super) struct Bucket {
    link: Link,
    configuration: Configuration,
    /// `None` for anonymous requests.
    credentials: Option<Provider<AwsCredential>>,
    /// The one that was given, until the server names another.
    region: Mutex<String>,
}

struct Signature<'a> {
    credentials: &'a Provider<AwsCredential>,
    region: &'a str,
    requester_pays: bool,
}

impl Signer for Signature<'_> {
    async fn sign(&self, request: &mut HttpRequest) -> io::Result<()> {
        let credential = self.credentials.get().await?;
        let authorizer = AwsAuthorizer::new(&credential, "s3", self.region).with_request_payer(self.requester_pays);
        authorizer.try_authorize(request, None).map_err(without_credentials)
    }
}

/// The answers to writes. A success may hold an error in their place, since its status is sent before the work is done.
#[derive(Deserialize)]
enum Outcome {
    #[serde(alias = "CompleteMultipartUploadResult", alias = "CopyObjectResult", alias = "CopyPartResult")]
    InitiateMultipartUploadResult(Receipt),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Receipt {
    upload_id: String,
    e_tag: String,
}

fn on_object(method: Method, key: &str) -> io::Result<Call> {
    Ok(Call::new(method, escaped_key(key)?))
}

fn on_upload(method: Method, upload: &Begun) -> io::Result<Call> {
    Ok(on_object(method, &upload.key)?.query("uploadId", &upload.id))
}

impl Bucket {
    async fn send(&self, call: Call) -> Attempt<Answer> {
        let region = self.region.lock().clone();
        let answer = self.send_to(&region, &call).await?;
        let is_misdirected = answer.response.status().is_redirection() || answer.response.status() == 400;
        let named = answer.header("x-amz-bucket-region").filter(|named| *named != region && is_region(named));
        let Some(region) = named.filter(|_| is_misdirected).map(str::to_owned) else { return Ok(answer) };
        drop(answer);
        self.region.lock().clone_from(&region);
        self.send_to(&region, &call).await
    }

    async fn send_to(&self, region: &str, call: &Call) -> Attempt<Answer> {
        let requester_pays = self.configuration.is_set(Key::RequestPayer);
        let signature = self.credentials.as_ref().map(|credentials| Signature { credentials, region, requester_pays });
        self.link.send(&self.configuration.url(region)?, call, signature.as_ref()).await
    }

    async fn receipt(&self, call: Call) -> Attempt<Receipt> {
        let xml = self.send(call).await?.document().await?;
        let Ok(Outcome::InitiateMultipartUploadResult(receipt)) = quick_xml::de::from_reader(&xml[..]) else {
            let cause = with_code("the server did not confirm the write", &error_code(&xml));
            return Err(Failure::Passing(cause, Duration::ZERO));
        };
        Ok(receipt)
    }

    fn copying(&self, from: &str, call: Call) -> io::Result<Call> {
        let bucket = self.configuration.get(Key::Bucket).unwrap_or_default();
        Ok(call.header("x-amz-copy-source", format!("/{bucket}/{}", escaped_key(from)?)).slow())
    }

    async fn copy_part(&self, from: &str, upload: &Begun, number: u64, bytes: &Range<u64>) -> Attempt<String> {
        let call = self.copying(from, on_upload(Method::PUT, upload)?.query("partNumber", number + 1))?;
        let range = format!("bytes={}-{}", bytes.start, bytes.end - 1);
        Ok(self.receipt(call.header("x-amz-copy-source-range", range)).await?.e_tag)
    }

    async fn copy_parts(self: &Arc<Self>, from: &str, upload: &Arc<Begun>, len: u64) -> io::Result<()> {
        let size = COPIED_PART.max(len.div_ceil(MOST_PARTS));
        let copies = (0..len.div_ceil(size)).map(|number| {
            let (bucket, from, upload) = (self.clone(), from.to_owned(), upload.clone());
            let bytes = number * size..len.min((number + 1) * size);
            async move { retrying(|| bucket.copy_part(&from, &upload, number, &bytes)).await }
        });
        let parts = all(copies.collect()).await?;
        self.complete(upload, &parts).await
    }
}

impl Protocol for Bucket {
    fn is_anonymous(&self) -> bool {
        self.credentials.is_none()
    }

    async fn get(&self, key: &str, part: Part) -> Attempt<Option<Reply>> {
        let call = on_object(Method::GET, key)?.range(part).header("accept-encoding", "identity");
        self.send(call).await?.part(part).await
    }

    async fn head(&self, key: &str) -> Attempt<Option<Version>> {
        self.send(on_object(Method::HEAD, key)?).await?.version().await
    }

    async fn page(&self, request: &PageRequest) -> Attempt<Page> {
        let xml = self.send(listing::call(request)).await?.listing().await?;
        Ok(listing::parse(&xml, &request.position)?)
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Option<&Condition>) -> Attempt<bool> {
        let call = || on_object(Method::PUT, key).map(|call| call.body(bytes.clone()));
        if let Some(condition) = condition {
            let answer = self.send(call()?.on_tag(condition)).await?;
            // Some servers take no conditions.
            if answer.response.status() != StatusCode::NOT_IMPLEMENTED {
                return answer.condition_held(condition).await;
            }
        }
        self.send(call()?).await?.accepted().await.map(|_| true)
    }

    async fn delete(&self, key: &str) -> Attempt<()> {
        self.send(on_object(Method::DELETE, key)?).await?.unless_absent().await.map(drop)
    }

    async fn copy(self: Arc<Self>, from: &str, to: &str, len: u64) -> io::Result<()> {
        if len <= COPIED_PART {
            let copy = || async { self.receipt(self.copying(from, on_object(Method::PUT, to)?)?).await };
            return retrying(copy).await.map(drop);
        }
        let upload = Arc::new(Begun { key: to.to_owned(), id: retrying(|| self.begin(to)).await? });
        let copied = self.copy_parts(from, &upload, len).await;
        if copied.is_err() {
            _ = self.abandon(&upload).await;
        }
        copied
    }

    async fn begin(&self, key: &str) -> Attempt<String> {
        Ok(self.receipt(on_object(Method::POST, key)?.query("uploads", "")).await?.upload_id)
    }

    async fn put_part(&self, upload: &Begun, number: usize, bytes: Bytes) -> Attempt<String> {
        let call = on_upload(Method::PUT, upload)?.query("partNumber", number + 1).body(bytes);
        let answer = self.send(call).await?.accepted().await?;
        Ok(answer.header("etag").ok_or_else(|| io::Error::other("the server gave a part no ETag"))?.to_owned())
    }

    async fn complete(&self, upload: &Begun, parts: &[String]) -> io::Result<()> {
        let mut xml = String::from("<CompleteMultipartUpload>");
        for (number, tag) in (1..).zip(parts) {
            xml += &format!(
                "<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>",
                quick_xml::escape::escape(tag)
            );
        }
        let xml = Bytes::from(xml + "</CompleteMultipartUpload>");
        let complete = || async { self.receipt(on_upload(Method::POST, upload)?.body(xml.clone()).slow()).await };
        retrying(complete).await.map(drop)
    }

    async fn abandon(&self, upload: &Begun) -> io::Result<()> {
        retrying(|| async { self.send(on_upload(Method::DELETE, upload)?).await?.unless_absent().await.map(drop) })
            .await
    }
}
