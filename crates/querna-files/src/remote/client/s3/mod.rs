//! S3, and servers that speak its protocol.
//!
//! `object_store` finds the credentials and signs. Its own requests would not do: it refuses keys with `//`, takes a
//! listing that is cut short for whole, and does not go to the region that a bucket names.

mod configuration;
mod listing;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3ConfigKey as Key, AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{HttpRequest, HttpRequestBody};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, ETAG, HeaderMap};
use reqwest::{Method, Response};
use tokio::sync::OwnedSemaphorePermit;
use url::Url;

pub(super) use self::configuration::Configuration;
use self::configuration::is_region;
use super::exchange::{Attempt, absent_or_refused, asking_for, get_part, header, receive, retrying};
use super::{Engine, hash, root_cause};
use crate::address::invalid;
use crate::remote::server::{Depth, Index, Listing, Part, Pending, Reply, Server, Version};
use crate::{Access, Network};

/// What a signature has escaped in a query string, and in a path.
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub(super) fn connect(
    engine: &'static Engine,
    bucket: &str,
    network: &Network,
    timeout: Duration,
) -> io::Result<Arc<dyn Server>> {
    let configuration = Configuration::new(bucket, network, timeout)?;
    let bucket = engine.buckets.get(configuration.clone(), || {
        let region = configuration.get(Key::Region).unwrap_or("us-east-1").to_owned();
        let host = engine.connections(&configuration.url(&region)?, timeout)?;
        let credentials = configuration.credentials(&host.client)?;
        Ok(Bucket { engine, configuration, credentials, region: Mutex::new(region) })
    })?;
    Ok(Arc::new(bucket))
}

pub(super) struct Bucket {
    engine: &'static Engine,
    configuration: Configuration,
    /// `None` for anonymous requests.
    credentials: Option<AwsCredentialProvider>,
    /// The one that was given, until the server names another.
    region: Mutex<String>,
}

#[derive(Clone, Copy)]
enum Request<'a> {
    Get(&'a str, Part),
    Head(&'a str),
    /// With its query string.
    List(&'a str),
}

impl Bucket {
    /// The permit is to be held until the body has been read.
    async fn send(&self, request: Request<'_>) -> Attempt<(Response, OwnedSemaphorePermit)> {
        let region = self.region.lock().clone();
        let (response, permit) = self.send_to(&region, request).await?;
        let is_misdirected = response.status().is_redirection() || response.status() == 400;
        let named = header(&response, "x-amz-bucket-region").filter(|named| *named != region && is_region(named));
        let Some(region) = named.filter(|_| is_misdirected).map(str::to_owned) else { return Ok((response, permit)) };
        drop((response, permit));
        self.region.lock().clone_from(&region);
        self.send_to(&region, request).await
    }

    async fn send_to(&self, region: &str, request: Request<'_>) -> Attempt<(Response, OwnedSemaphorePermit)> {
        let mut url = self.configuration.url(region)?;
        let (method, part) = match request {
            Request::Get(_, part) => (Method::GET, part),
            Request::Head(_) => (Method::HEAD, Part::Whole),
            Request::List(_) => (Method::GET, Part::Whole),
        };
        match request {
            Request::List(query) => url.set_query(Some(query)),
            Request::Get(key, _) | Request::Head(key) => {
                // A URL would resolve these, and so name another key.
                if key.split('/').any(|part| matches!(part, "." | "..")) {
                    let cause = "a key with `.` or `..` between its slashes is not supported";
                    return Err(io::Error::new(ErrorKind::Unsupported, cause).into());
                }
                url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), utf8_percent_encode(key, IN_PATH)));
            }
        }
        let host = self.engine.connections(&url, self.configuration.timeout)?;
        let permit = host.permit().await?;
        let signature = self.sign(&method, &url, region).await?;
        Ok((asking_for(part, host.client.request(method, url).headers(signature)).send().await?, permit))
    }

    async fn sign(&self, method: &Method, url: &Url, region: &str) -> io::Result<HeaderMap> {
        let Some(credentials) = &self.credentials else { return Ok(HeaderMap::new()) };
        let credential = credentials.get_credential().await.map_err(without_credentials)?;
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = method.clone();
        *request.uri_mut() = url.as_str().parse().map_err(|_| invalid("the key is too long for a request"))?;
        AwsAuthorizer::new(&credential, "s3", region)
            .with_request_payer(self.configuration.is_set(Key::RequestPayer))
            .try_authorize(&mut request, None)
            .map_err(without_credentials)?;
        Ok(std::mem::take(request.headers_mut()))
    }

    async fn get(&self, key: &str, part: Part) -> io::Result<Option<Reply>> {
        if !names_object(key) {
            return Ok(None);
        }
        get_part(part, |part| async move {
            let (response, _permit) = self.send(Request::Get(key, part)).await?;
            receive(response, part).await
        })
        .await
    }

    async fn head(&self, key: &str) -> io::Result<Option<Version>> {
        if !names_object(key) {
            return Ok(None);
        }
        retrying(|| async {
            let (response, _permit) = self.send(Request::Head(key)).await?;
            if !response.status().is_success() {
                return absent_or_refused(response).await;
            }
            let len = header(&response, CONTENT_LENGTH).and_then(|len| len.parse().ok());
            let len = len.ok_or_else(|| io::Error::other("the server does not tell the object's length"))?;
            Ok(Some(Version::new(len, header(&response, ETAG))))
        })
        .await
    }

    fn advise(&self, error: io::Error) -> io::Error {
        if error.kind() != ErrorKind::PermissionDenied || self.credentials.is_some() {
            return error;
        }
        io::Error::new(error.kind(), format!("{error} to a request with no credentials"))
    }
}

/// The others are the bucket and its folders.
fn names_object(key: &str) -> bool {
    !key.is_empty() && !key.ends_with('/')
}

/// Leaves out a server's own words, which can quote a token.
fn without_credentials(error: object_store::Error) -> io::Error {
    let cause = root_cause(&error);
    let refusal = cause.split_once("status code: ").and_then(|(_, rest)| rest.split(':').next());
    io::Error::other(format!("the request for credentials failed ({})", refusal.unwrap_or(&cause)))
}

impl Server for Arc<Bucket> {
    fn identity(&self) -> u64 {
        hash(&self.configuration)
    }

    fn get(&self, key: &str, part: Part, _: &Access) -> Pending<Option<Reply>> {
        let (bucket, key) = (self.clone(), key.to_owned());
        self.engine.start(async move { Bucket::get(&bucket, &key, part).await.map_err(|error| bucket.advise(error)) })
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }
}

impl Index for Arc<Bucket> {
    fn head(&self, key: &str) -> Pending<Option<Version>> {
        let (bucket, key) = (self.clone(), key.to_owned());
        self.engine.start(async move { Bucket::head(&bucket, &key).await.map_err(|error| bucket.advise(error)) })
    }

    fn list(&self, prefix: &str, depth: Depth, enough: usize) -> Pending<Listing> {
        let (bucket, prefix) = (self.clone(), prefix.to_owned());
        let listing =
            async move { listing::list(&bucket, &prefix, depth, enough).await.map_err(|it| bucket.advise(it)) };
        self.engine.start(listing)
    }
}
