//! Google Cloud Storage, through the JSON API that Google's own libraries use.
//!
//! An object's generation serves as its tag. That API has no upload whose parts may travel at once, so each part is a
//! hidden object, and they are then composed.

mod configuration;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::client::HttpRequest;
use object_store::gcp::GcpCredential;
use reqwest::Method;
use reqwest::header::AUTHORIZATION;
use serde_json::{Value, json};

pub(super) use self::configuration::Configuration;
use super::call::{Answer, Call, Link, Signer, escaped, escaped_key, header_value};
use super::cloud::{Begun, Cloud, Protocol, all};
use super::credentials::Provider;
use super::exchange::{Attempt, retrying};
use super::listing::{self, Page, PageRequest, Position, no_listing};
use super::{Engine, hash};
use crate::Network;
use crate::remote::server::{Depth, Part, Reply, Server, Version};
use crate::remote::store::{Condition, HIDDEN_PREFIX, new_id};

/// The most objects that one request joins.
const MOST_COMPOSED: usize = 32;

/// More calls than the copy of the largest object takes.
const MOST_REWRITES: usize = 100_000;

const BINARY: &str = "application/octet-stream";

pub(super) fn connect(
    engine: &'static Engine,
    bucket: &str,
    network: &Network,
    timeout: Duration,
) -> io::Result<Arc<dyn Server>> {
    let configuration = Configuration::new(bucket, network, timeout)?;
    let identity = hash(&configuration);
    let bucket = engine.google_buckets.get(configuration.clone(), || {
        let credentials = configuration.credentials(&engine.connections(&configuration.endpoint, timeout)?.client)?;
        let link = Link { engine, timeout, tries_anonymous: configuration.is_login() };
        Ok(Bucket(Arc::new(Client { link, configuration, credentials })))
    })?;
    Ok(Cloud::server(engine, bucket, identity))
}

#[derive(Clone)]
pub(super) struct Bucket(Arc<Client>);

struct Client {
    link: Link,
    configuration: Configuration,
    /// `None` for anonymous requests.
    credentials: Option<Provider<GcpCredential>>,
}

impl Signer for Provider<GcpCredential> {
    async fn sign(&self, request: &mut HttpRequest) -> io::Result<()> {
        let credential = self.get().await?;
        request.headers_mut().insert(AUTHORIZATION, header_value(&format!("Bearer {}", credential.bearer))?);
        Ok(())
    }
}

impl Bucket {
    async fn send(&self, call: Call) -> Attempt<Answer> {
        self.0.link.send(&self.0.configuration.endpoint, &call, self.0.credentials.as_ref()).await
    }

    fn objects(&self) -> String {
        format!("b/{}/o", self.0.configuration.bucket)
    }

    /// A key is one part of the path here, but the keys that other stores refuse are refused too.
    fn object(&self, key: &str) -> io::Result<String> {
        escaped_key(key).map(|_| format!("{}/{}", self.objects(), escaped(key)))
    }

    fn on_object(&self, method: Method, key: &str, action: &str) -> io::Result<Call> {
        Ok(Call::new(method, format!("storage/v1/{}{action}", self.object(key)?)))
    }

    async fn compose(&self, key: &str, parts: &[String]) -> Attempt<()> {
        let sources: Vec<_> = parts.iter().map(|name| json!({"name": name})).collect();
        let request = json!({"sourceObjects": sources, "destination": {"contentType": BINARY}});
        let call = self.on_object(Method::POST, key, "/compose")?.header("content-type", "application/json");
        self.send(call.body(request.to_string()).slow()).await?.accepted().await.map(drop)
    }

    /// One step of a copy. It gives the token of the next, if there is more to do.
    async fn rewrite(&self, from: &str, to: &str, token: Option<&str>) -> Attempt<Option<String>> {
        let call = self.on_object(Method::POST, from, &format!("/rewriteTo/{}", self.object(to)?))?.slow();
        let call = token.into_iter().fold(call, |call, token| call.query("rewriteToken", token));
        let progress = parse(&self.send(call).await?.document().await?);
        match progress["rewriteToken"].as_str() {
            _ if progress["done"] == true => Ok(None),
            Some(token) => Ok(Some(token.to_owned())),
            None => Err(io::Error::other("the server did not confirm the copy").into()),
        }
    }
}

fn parse(document: &[u8]) -> Value {
    serde_json::from_slice(document).unwrap_or_default()
}

fn version_of(object: &Value) -> Option<Version> {
    let len = object["size"].as_str().map_or(object["size"].as_u64(), |digits| digits.parse().ok())?;
    Some(Version::new(len, object["generation"].as_str()))
}

fn page_of(document: &Value) -> Option<Page> {
    let each = |key: &str| document[key].as_array().into_iter().flatten();
    let object = |item: &Value| Some((item["name"].as_str()?.to_owned(), version_of(item)?));
    (document["kind"] == "storage#objects").then_some(Page {
        objects: each("items").map(object).collect::<Option<_>>()?,
        folders: each("prefixes").map(|prefix| prefix.as_str().map(str::to_owned)).collect::<Option<_>>()?,
        next: document["nextPageToken"].as_str().and_then(|token| Position::of_token(token.to_owned())),
    })
}

impl Protocol for Bucket {
    fn is_anonymous(&self) -> bool {
        self.0.credentials.is_none()
    }

    async fn get(&self, key: &str, part: Part) -> Attempt<Option<Reply>> {
        // Or else an object that is stored with that encoding comes inflated, whole, and longer than it is listed.
        let call = self.on_object(Method::GET, key, "")?.query("alt", "media").header("accept-encoding", "gzip");
        let answer = self.send(call.range(part)).await?;
        let tag = answer.header("x-goog-generation").map(str::to_owned);
        Ok(answer.part(part).await?.map(|reply| Reply { version: Version { tag, ..reply.version }, ..reply }))
    }

    async fn head(&self, key: &str) -> Attempt<Option<Version>> {
        let call = self.on_object(Method::GET, key, "")?.query("fields", "size,generation");
        let Some(found) = self.send(call).await?.unless_absent().await? else { return Ok(None) };
        let version = version_of(&parse(&found.document().await?));
        Ok(Some(version.ok_or_else(|| io::Error::other("the server does not tell the object's length"))?))
    }

    async fn page(&self, request: &PageRequest) -> Attempt<Page> {
        let mut call = Call::new(Method::GET, format!("storage/v1/{}", self.objects()))
            .query("prefix", &request.prefix)
            .query("maxResults", request.keys)
            .query("fields", "kind,nextPageToken,prefixes,items(name,size,generation)");
        if request.depth == Depth::Shallow {
            call = call.query("delimiter", "/");
        }
        if let Position::Token(token) = &request.position {
            call = call.query("pageToken", token);
        }
        Ok(page_of(&parse(&self.send(call).await?.listing().await?)).ok_or_else(no_listing)?)
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Option<&Condition>) -> Attempt<bool> {
        escaped_key(key)?;
        let call = Call::new(Method::POST, format!("upload/storage/v1/{}", self.objects())).query("name", key);
        let call = if bytes.is_empty() {
            // Emulators take no request without a body.
            let form = format!(
                "--part\r\nContent-Type: application/json\r\n\r\n{}\r\n--part\r\nContent-Type: {BINARY}\r\n\r\n\r\n--part--",
                json!({"name": key})
            );
            call.query("uploadType", "multipart").header("content-type", "multipart/related; boundary=part").body(form)
        } else {
            call.query("uploadType", "media").header("content-type", BINARY).body(bytes)
        };
        let Some(condition) = condition else { return self.send(call).await?.accepted().await.map(|_| true) };
        let generation = match condition {
            Condition::Absent => "0",
            Condition::Tagged(generation) => generation,
        };
        self.send(call.query("ifGenerationMatch", generation)).await?.condition_held(condition).await
    }

    async fn delete(&self, key: &str) -> Attempt<()> {
        self.send(self.on_object(Method::DELETE, key, "")?).await?.unless_absent().await.map(drop)
    }

    async fn copy(self: Arc<Self>, from: &str, to: &str, _: u64) -> io::Result<()> {
        let mut token = None;
        for _ in 0..MOST_REWRITES {
            token = retrying(|| self.rewrite(from, to, token.as_deref())).await?;
            if token.is_none() {
                return Ok(());
            }
        }
        Err(io::Error::other("the server does not finish the copy"))
    }

    /// The id is the folder of the parts.
    async fn begin(&self, key: &str) -> Attempt<String> {
        let folder = &key[..key.rfind('/').map_or(0, |slash| slash + 1)];
        Ok(format!("{folder}{HIDDEN_PREFIX}{}/", new_id()))
    }

    async fn put_part(&self, upload: &Begun, number: usize, bytes: Bytes) -> Attempt<String> {
        let key = format!("{}{number}", upload.id);
        self.put(&key, bytes, None).await.map(|_| key)
    }

    async fn complete(&self, upload: &Begun, parts: &[String]) -> io::Result<()> {
        let (mut parts, mut level) = (parts.to_vec(), 0);
        while parts.len() > MOST_COMPOSED {
            let mut joins = Vec::new();
            for (number, group) in parts.chunks(MOST_COMPOSED).enumerate() {
                let (bucket, key, group) = (self.clone(), format!("{}{level}.{number}", upload.id), group.to_vec());
                joins.push(async move { retrying(|| bucket.compose(&key, &group)).await.map(|()| key.clone()) });
            }
            (parts, level) = (all(joins).await?, level + 1);
        }
        retrying(|| self.compose(&upload.key, &parts)).await?;
        // The object is whole, and parts that stay are hidden.
        _ = self.abandon(upload).await;
        Ok(())
    }

    async fn abandon(&self, upload: &Begun) -> io::Result<()> {
        /// Far more than an upload has.
        const MOST_PARTS: usize = 1 << 20;
        let mut deletions = Vec::new();
        for (key, _) in listing::list(self, &upload.id, Depth::Deep, MOST_PARTS).await?.objects {
            let bucket = self.clone();
            deletions.push(async move { retrying(|| bucket.delete(&key)).await });
        }
        all(deletions).await.map(drop)
    }
}
