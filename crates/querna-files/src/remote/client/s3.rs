//! S3, and servers that speak its protocol, through `object_store`.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, resolve_bucket_region};
use object_store::client::{HttpClient, HttpConnector};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, GetOptions, GetRange, ObjectMeta, ObjectStore, RetryConfig};
use tokio::sync::OnceCell;
use url::Url;

use super::{Connections, Engine, FIRST_PAUSE, RETRIES, buffer_for, causes, hash, root_cause};
use crate::remote::address::invalid;
use crate::remote::object::other_bytes;
use crate::remote::server::{Depth, Index, Listing, Part, Pending, Reply, Server, Version};
use crate::{Access, Credentials, Network};

/// The most keys that S3 gives in one reply.
const PAGE_KEYS: usize = 1000;

/// The settings of `object_store` that hold or lead to credentials.
const KEYS: [Key; 3] = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];
const WEB_IDENTITY: [Key; 2] = [Key::WebIdentityTokenFile, Key::RoleArn];
const TASK_ROLE: [Key; 1] = [Key::ContainerCredentialsRelativeUri];
const POD_IDENTITY: [Key; 2] = [Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile];

/// All that a bucket's client is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Configuration {
    /// By the names that `object_store` gives its settings.
    values: BTreeMap<String, String>,
    timeout: Duration,
}

impl Configuration {
    fn new(bucket: &str, network: &Network, timeout: Duration) -> io::Result<Self> {
        let mut all = Self { values: BTreeMap::new(), timeout };
        for (name, value) in std::env::vars_os() {
            if let Some((name, value)) = name.to_str().zip(value.to_str())
                && name.starts_with("AWS_")
                && !value.is_empty()
                && let Ok(key) = name.to_ascii_lowercase().parse()
            {
                all.set(key, value);
            }
        }
        let own = [&network.s3_access_key_id, &network.s3_secret_access_key, &network.s3_session_token];
        if own.iter().any(|value| value.is_some()) {
            all.remove(&KEYS);
            KEYS.into_iter().zip(own).for_each(|(key, value)| value.iter().for_each(|value| all.set(key, value)));
            all.remove(&[Key::SkipSignature]);
        }
        // With none of these, `object_store` would ask the instance's metadata address.
        let is_given = KEYS[..2].iter().any(|key| all.get(*key).is_some())
            || [&WEB_IDENTITY[..], &TASK_ROLE, &POD_IDENTITY]
                .iter()
                .any(|keys| keys.iter().all(|key| all.get(*key).is_some()));
        if network.s3_credentials != Credentials::Given || !is_given {
            all.remove(&[&KEYS[..], &WEB_IDENTITY, &TASK_ROLE, &POD_IDENTITY].concat());
            all.set(Key::SkipSignature, &(network.s3_credentials != Credentials::Instance).to_string());
        }
        let region = network.s3_region.as_deref().or(all.get(Key::Region)).or(all.get(Key::DefaultRegion));
        if let Some(region) = region.map(str::to_owned) {
            if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                return Err(invalid("the name of a region has letters, digits and dashes"));
            }
            all.set(Key::Region, &region);
        }
        if let Some(endpoint) = network.s3_endpoint.as_deref().or(all.get(Key::S3Endpoint)).or(all.get(Key::Endpoint)) {
            let endpoint = parse_endpoint(endpoint)?;
            all.set(Key::S3Endpoint, endpoint.as_str());
        }
        if !KEYS.iter().filter_map(|key| all.get(*key)).all(|value| value.chars().all(|c| c.is_ascii_graphic())) {
            return Err(invalid("an S3 key or token holds a space, a line break or a character beyond ASCII"));
        }
        all.set(Key::Bucket, bucket);
        Ok(all)
    }

    fn get(&self, key: Key) -> Option<&str> {
        self.values.get(key.as_ref()).map(String::as_str)
    }

    fn set(&mut self, key: Key, value: &str) {
        self.values.insert(key.as_ref().to_owned(), value.to_owned());
    }

    fn remove(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| _ = self.values.remove(key.as_ref()));
    }
}

fn parse_endpoint(text: &str) -> io::Result<Url> {
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") }).ok();
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    };
    url.filter(is_plain)
        .ok_or_else(|| invalid("the S3 endpoint must be an https:// or http:// URL with no user or query"))
}

pub(super) fn connect(
    engine: &'static Engine,
    bucket: &str,
    network: &Network,
    timeout: Duration,
) -> io::Result<Arc<dyn Server>> {
    let configuration = Configuration::new(bucket, network, timeout)?;
    let bucket = engine.buckets.get(configuration.clone(), || {
        let endpoint = parse_endpoint(configuration.get(Key::S3Endpoint).unwrap_or("s3.amazonaws.com"))?;
        Ok(Bucket { engine, host: engine.connections(&endpoint, timeout)?, configuration, store: OnceCell::new() })
    })?;
    Ok(Arc::new(bucket))
}

pub(super) struct Bucket {
    engine: &'static Engine,
    configuration: Configuration,
    host: Arc<Connections>,
    store: OnceCell<AmazonS3>,
}

/// Gives `object_store` our client, which follows no redirect.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

impl Bucket {
    async fn store(&self) -> io::Result<&AmazonS3> {
        self.store.get_or_try_init(|| async { self.build().await.map_err(|error| self.explain(&error)) }).await
    }

    async fn build(&self) -> object_store::Result<AmazonS3> {
        let configuration = &self.configuration;
        let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, ..BackoffConfig::default() };
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(Connector(self.host.client.clone()))
            .with_retry(RetryConfig { backoff, max_retries: RETRIES, ..RetryConfig::default() });
        for (name, value) in &configuration.values {
            builder = builder.with_config(name.parse()?, value);
        }
        // Amazon tells a bucket's region, but not over TLS if its name has dots.
        if let (None, None, Some(bucket)) =
            (configuration.get(Key::Region), configuration.get(Key::S3Endpoint), configuration.get(Key::Bucket))
            && !bucket.contains('.')
        {
            builder = builder.with_region(resolve_bucket_region(bucket, &ClientOptions::new()).await?);
        }
        builder.build()
    }

    async fn get(&self, key: &str, options: GetOptions) -> io::Result<Option<Reply>> {
        let path = Path::parse(key).ok().filter(|path| path.as_ref() == key.trim_end_matches('/'));
        let path = path.ok_or_else(|| invalid("a key with `.`, `..`, `//` or a control character is not supported"))?;
        if path.is_root() || key.ends_with('/') {
            return Ok(None);
        }
        let (_permit, is_head) = (self.host.permits.acquire().await, options.head);
        let result = match self.store().await?.get_opts(&path, options).await {
            Ok(result) => result,
            Err(error) => {
                return match (refusal(&error), &error) {
                    (Some((_, code)), object_store::Error::NotFound { .. }) if code != "NoSuchBucket" => Ok(None),
                    // No range fits an empty object. If it was known to be longer, this tells of a change.
                    (Some((status, _)), _) if status.starts_with("416") => {
                        Ok(Some(Reply { version: Version::new(0, None), offset: 0, bytes: Vec::new() }))
                    }
                    _ => Err(self.explain(&error)),
                };
            }
        };
        let (version, offset) = (version(&result.meta), result.range.start);
        let len = if is_head { 0 } else { result.range.end - offset };
        let (mut bytes, mut body) = (buffer_for(len)?, result.into_stream());
        while let Some(more) = body.next().await {
            bytes.extend_from_slice(&more.map_err(|error| self.explain(&error))?);
            if bytes.len() as u64 > len {
                return Err(other_bytes());
            }
        }
        Ok(Some(Reply { version, offset, bytes }))
    }

    async fn list(&self, prefix: &str, depth: Depth, enough: usize) -> io::Result<Listing> {
        let (mut listing, mut page_token, mut seen) = (Listing::default(), None, 0);
        while !listing.is_complete && seen < enough {
            let _permit = self.host.permits.acquire().await;
            let (delimiter, max_keys) = ((depth == Depth::Shallow).then_some("/".into()), Some(enough.min(PAGE_KEYS)));
            let options = PaginatedListOptions { delimiter, max_keys, page_token, ..PaginatedListOptions::default() };
            let page = self.store().await?.list_paginated(Some(prefix).filter(|it| !it.is_empty()), options).await;
            let page = page.map_err(|error| self.explain(&error))?;
            let (objects, folders) = (page.result.objects, page.result.common_prefixes);
            // An empty page counts for something, or a server could send them for ever.
            seen += (objects.len() + folders.len()).max(PAGE_KEYS / 2);
            listing.objects.extend(objects.iter().map(|object| (object.location.to_string(), version(object))));
            listing.folders.extend(folders.iter().map(Path::to_string));
            page_token = page.page_token.filter(|token| !token.is_empty());
            listing.is_complete = page_token.is_none();
        }
        // `object_store` drops the last slash from the empty object that marks a folder.
        listing.objects.sort_by(|a, b| a.0.cmp(&b.0));
        let keys: Vec<_> = listing.objects.iter().map(|(key, _)| key.clone()).collect();
        let is_folder = |key: &str| {
            let inside = format!("{key}/");
            keys.get(keys.partition_point(|key| *key < inside)).is_some_and(|key| key.starts_with(&inside))
        };
        listing.objects.retain(|(key, version)| key.starts_with(prefix) && (version.len > 0 || !is_folder(key)));
        listing.folders.retain(|key| key.starts_with(prefix));
        Ok(listing)
    }

    /// The cause of a failure, without the server's own words, which can quote a key and a token.
    fn explain(&self, error: &object_store::Error) -> io::Error {
        let Some((status, code)) = refusal(error) else {
            let cause = root_cause(error);
            let advice = if cause.contains("region") { "; set s3_region or AWS_REGION" } else { "" };
            return io::Error::other(format!("the request failed ({cause}){advice}"));
        };
        let cause =
            format!("the server answered {status}{}", if code.is_empty() { code } else { format!(" ({code})") });
        if !status.starts_with("403") && !status.starts_with("401") {
            return io::Error::other(cause);
        }
        let is_anonymous = self.configuration.get(Key::SkipSignature) == Some("true");
        let advice = if is_anonymous { " to a request with no credentials" } else { "" };
        io::Error::new(ErrorKind::PermissionDenied, cause + advice)
    }
}

/// The status and S3's code for it, if the server refused. `object_store` gives them only as text.
fn refusal(error: &object_store::Error) -> Option<(String, String)> {
    let text = causes(error).last()?.to_string();
    let (status, body) = text.split_once("non-2xx status code: ")?.1.split_once(':')?;
    let code = body.split_once("<Code>").map_or("", |(_, rest)| rest);
    Some((status.to_owned(), code.chars().take_while(char::is_ascii_alphabetic).take(64).collect()))
}

fn version(object: &ObjectMeta) -> Version {
    Version::new(object.size, object.e_tag.as_deref())
}

impl Server for Arc<Bucket> {
    fn identity(&self) -> u64 {
        hash(&self.configuration)
    }

    fn get(&self, key: &str, part: Part, _: &Access) -> Pending<Option<Reply>> {
        let range = match part {
            Part::Whole => None,
            Part::Range { offset, len } => Some(GetRange::Bounded(offset..offset.saturating_add(len))),
            Part::Last(len) => Some(GetRange::Suffix(len)),
        };
        let (bucket, key) = (self.clone(), key.to_owned());
        self.engine
            .start(async move { Bucket::get(&bucket, &key, GetOptions { range, ..GetOptions::default() }).await })
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }
}

impl Index for Arc<Bucket> {
    fn head(&self, key: &str) -> Pending<Option<Version>> {
        let (bucket, key, options) = (self.clone(), key.to_owned(), GetOptions { head: true, ..GetOptions::default() });
        self.engine.start(async move { Ok(Bucket::get(&bucket, &key, options).await?.map(|reply| reply.version)) })
    }

    fn list(&self, prefix: &str, depth: Depth, enough: usize) -> Pending<Listing> {
        let (bucket, prefix) = (self.clone(), prefix.to_owned());
        self.engine.start(async move { Bucket::list(&bucket, &prefix, depth, enough).await })
    }
}
