//! Azure's Blob Storage. A Data Lake account is reached through the same service.

mod configuration;
mod listing;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use object_store::azure::{AzureAuthorizer, AzureCredential};
use object_store::client::HttpRequest;
use reqwest::Method;

pub(super) use self::configuration::Configuration;
use super::call::{Answer, Call, Link, Signer, escaped_key, header_value};
use super::cloud::{Begun, Cloud, Protocol};
use super::credentials::{Provider, without_credentials};
use super::exchange::{Attempt, retrying};
use super::listing::{Page, PageRequest};
use super::{Engine, hash};
use crate::Network;
use crate::address;
use crate::remote::server::{Part, Reply, Server, Version};
use crate::remote::store::{Condition, new_id};

/// Without this, an anonymous request gets the protocol of 2009.
const SERVICE_VERSION: &str = "2023-11-03";

/// A copy may go on in the background. It is looked at after such pauses, for an hour.
const COPY_PAUSE: Duration = Duration::from_millis(250);
const MOST_COPY_PAUSES: usize = 4 * 3600;

pub(super) fn connect(
    engine: &'static Engine,
    container: address::Container,
    network: &Network,
    timeout: Duration,
) -> io::Result<Arc<dyn Server>> {
    let configuration = Configuration::new(container, network, timeout)?;
    let identity = hash(&configuration);
    let container = engine.containers.get(configuration.clone(), || {
        let credentials = configuration.credentials(&engine.connections(&configuration.url, timeout)?.client)?;
        let link = Link { engine, timeout, tries_anonymous: configuration.is_identity() };
        Ok(Container { link, configuration, credentials })
    })?;
    Ok(Cloud::server(engine, container, identity))
}

pub(super) struct Container {
    link: Link,
    configuration: Configuration,
    /// `None` for anonymous requests.
    credentials: Option<Provider<AzureCredential>>,
}

struct Signature<'a> {
    credentials: &'a Provider<AzureCredential>,
    account: &'a str,
}

impl Signer for Signature<'_> {
    async fn sign(&self, request: &mut HttpRequest) -> io::Result<()> {
        let credential = self.credentials.get().await?;
        // The library would panic on a token that no header may hold.
        if let AzureCredential::BearerToken(token) = &*credential {
            header_value(token)?;
        }
        AzureAuthorizer::new(&credential, self.account).try_authorize(request).map_err(without_credentials)
    }
}

fn on_blob(method: Method, key: &str) -> io::Result<Call> {
    Ok(Call::new(method, escaped_key(key)?))
}

impl Container {
    async fn send(&self, call: Call) -> Attempt<Answer> {
        let (account, call) = (&self.configuration.account, call.header("x-ms-version", SERVICE_VERSION));
        let signature = self.credentials.as_ref().map(|credentials| Signature { credentials, account });
        self.link.send(&self.configuration.url, &call, signature.as_ref()).await
    }

    /// The URL by which the server reads a blob for a copy. A shared access signature must be part of it.
    async fn source(&self, key: &str) -> io::Result<String> {
        let mut url = on_blob(Method::GET, key)?.url(&self.configuration.url);
        if let Some(credentials) = &self.credentials
            && let AzureCredential::SASToken(pairs) = &*credentials.get().await?
        {
            url.query_pairs_mut().extend_pairs(pairs);
        }
        Ok(url.into())
    }

    /// Sends a request that tells how a copy stands, and gives whether that has ended.
    async fn is_copied(&self, call: io::Result<Call>) -> Attempt<bool> {
        match self.send(call?).await?.accepted().await?.header("x-ms-copy-status") {
            Some("success") => Ok(true),
            Some("pending") => Ok(false),
            _ => Err(io::Error::other("the server did not confirm the copy").into()),
        }
    }
}

impl Protocol for Container {
    fn is_anonymous(&self) -> bool {
        self.credentials.is_none()
    }

    async fn get(&self, key: &str, part: Part) -> Attempt<Option<Reply>> {
        // Azure has no ranges that count from the end.
        let part = match part {
            Part::Last(len) => {
                let Some(version) = self.head(key).await? else { return Ok(None) };
                Part::Range { offset: version.len.saturating_sub(len), len }
            }
            part => part,
        };
        self.send(on_blob(Method::GET, key)?.range(part)).await?.part(part).await
    }

    async fn head(&self, key: &str) -> Attempt<Option<Version>> {
        self.send(on_blob(Method::HEAD, key)?).await?.version().await
    }

    async fn page(&self, request: &PageRequest) -> Attempt<Page> {
        Ok(listing::parse(&self.send(listing::call(request)).await?.listing().await?)?)
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Option<&Condition>) -> Attempt<bool> {
        let call = on_blob(Method::PUT, key)?.header("x-ms-blob-type", "BlockBlob").body(bytes);
        match condition {
            Some(condition) => self.send(call.on_tag(condition)).await?.condition_held(condition).await,
            None => self.send(call).await?.accepted().await.map(|_| true),
        }
    }

    async fn delete(&self, key: &str) -> Attempt<()> {
        self.send(on_blob(Method::DELETE, key)?).await?.unless_absent().await.map(drop)
    }

    async fn copy(self: Arc<Self>, from: &str, to: &str, _: u64) -> io::Result<()> {
        let source = self.source(from).await?;
        let start = || on_blob(Method::PUT, to).map(|call| call.header("x-ms-copy-source", &source).slow());
        if retrying(|| self.is_copied(start())).await? {
            return Ok(());
        }
        for _ in 0..MOST_COPY_PAUSES {
            tokio::time::sleep(COPY_PAUSE).await;
            if retrying(|| self.is_copied(on_blob(Method::HEAD, to))).await? {
                return Ok(());
            }
        }
        Err(io::Error::other("the server does not finish the copy"))
    }

    async fn begin(&self, _: &str) -> Attempt<String> {
        Ok(new_id())
    }

    async fn put_part(&self, upload: &Begun, number: usize, bytes: Bytes) -> Attempt<String> {
        // All the blocks of a blob have names of one length.
        let block = BASE64_STANDARD.encode(format!("{}-{number:07}", upload.id));
        let call = on_blob(Method::PUT, &upload.key)?.query("comp", "block").query("blockid", &block);
        self.send(call.body(bytes)).await?.accepted().await.map(|_| block)
    }

    async fn complete(&self, upload: &Begun, parts: &[String]) -> io::Result<()> {
        let blocks = String::from_iter(parts.iter().map(|block| format!("<Latest>{block}</Latest>")));
        let xml = Bytes::from(format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{blocks}</BlockList>"#));
        let complete = || async {
            let call = on_blob(Method::PUT, &upload.key)?.query("comp", "blocklist").body(xml.clone());
            self.send(call.slow()).await?.accepted().await.map(drop)
        };
        retrying(complete).await
    }

    /// Azure has no such request. It drops unused blocks at the blob's next write, or after a week.
    async fn abandon(&self, _: &Begun) -> io::Result<()> {
        Ok(())
    }
}
