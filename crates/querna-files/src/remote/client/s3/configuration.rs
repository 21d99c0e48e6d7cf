//! Where a bucket is and whose credentials reach it, from a session's settings and the `AWS_` variables.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use url::Url;

use super::without_credentials;
use crate::address::invalid;
use crate::remote::client::exchange::{FIRST_PAUSE, RETRIES};
use crate::{Credentials, Network};

/// The settings of `object_store` that hold or lead to credentials.
const KEYS: [Key; 3] = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];
const WEB_IDENTITY: [Key; 2] = [Key::WebIdentityTokenFile, Key::RoleArn];
const TASK_ROLE: [Key; 1] = [Key::ContainerCredentialsRelativeUri];
const POD_IDENTITY: [Key; 2] = [Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile];

/// All that a bucket's client is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::remote::client) struct Configuration {
    /// By the names that `object_store` gives its settings.
    values: BTreeMap<String, String>,
    pub(super) timeout: Duration,
}

impl Configuration {
    pub(super) fn new(bucket: &str, network: &Network, timeout: Duration) -> io::Result<Self> {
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
            if !is_region(&region) {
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

    /// The URL that keys are added to.
    pub(super) fn url(&self, region: &str) -> io::Result<Url> {
        let bucket = self.get(Key::Bucket).unwrap_or_default();
        parse_endpoint(&match (self.get(Key::S3Endpoint), self.is_set(Key::VirtualHostedStyleRequest)) {
            (Some(endpoint), true) => endpoint.to_owned(),
            (Some(endpoint), false) => format!("{}/{bucket}", endpoint.trim_end_matches('/')),
            (None, true) => format!("{bucket}.s3.{region}.amazonaws.com"),
            (None, false) => format!("s3.{region}.amazonaws.com/{bucket}"),
        })
    }

    /// What gives and renews the credentials, unless requests are anonymous. It asks through `client`.
    pub(super) fn credentials(&self, client: &reqwest::Client) -> io::Result<Option<AwsCredentialProvider>> {
        if self.is_set(Key::SkipSignature) {
            return Ok(None);
        }
        let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, ..BackoffConfig::default() };
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(Connector(client.clone()))
            .with_retry(RetryConfig { backoff, max_retries: RETRIES, ..RetryConfig::default() });
        for (name, value) in &self.values {
            builder = builder.with_config(name.parse().map_err(without_credentials)?, value);
        }
        Ok(Some(builder.build().map_err(without_credentials)?.credentials().clone()))
    }

    pub(super) fn is_set(&self, key: Key) -> bool {
        let is_yes = |value: &str| ["true", "1", "yes", "y", "on", "requester"].contains(&&*value.to_ascii_lowercase());
        self.get(key).is_some_and(is_yes)
    }

    pub(super) fn get(&self, key: Key) -> Option<&str> {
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

pub(super) fn is_region(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// Gives `object_store` our client, which follows no redirect.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}
