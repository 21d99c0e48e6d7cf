//! Where a bucket is and whose credentials reach it, from a session's settings, the `AWS_` variables and a profile.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use url::Url;

use super::profile::{DEFAULT, Helper, Profile};
use crate::address::invalid;
use crate::remote::client::credentials::{
    Connector, Provider, is_printable, parse_endpoint, retries, variable, without_credentials,
};
use crate::{Credentials, Network};

/// The settings of `object_store` that hold or lead to credentials.
const KEYS: [Key; 3] = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];
const WEB_IDENTITY: [Key; 2] = [Key::WebIdentityTokenFile, Key::RoleArn];
const TASK_ROLE: [Key; 1] = [Key::ContainerCredentialsRelativeUri];
const POD_IDENTITY: [Key; 2] = [Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile];

/// Those that a profile may have, with their names there.
const IN_PROFILE: [(Key, &str); 6] = [
    (Key::AccessKeyId, "aws_access_key_id"),
    (Key::SecretAccessKey, "aws_secret_access_key"),
    (Key::Token, "aws_session_token"),
    (Key::WebIdentityTokenFile, "web_identity_token_file"),
    (Key::RoleArn, "role_arn"),
    (Key::RoleSessionName, "role_session_name"),
];

/// All that a bucket's client is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::remote::client) struct Configuration {
    /// By the names that `object_store` gives its settings.
    values: BTreeMap<String, String>,
    /// What gives the credentials in place of those.
    helper: Option<Helper>,
    /// Whether the credentials are those of the default profile, which nothing named.
    pub(super) is_unnamed_profile: bool,
    timeout: Duration,
}

impl Configuration {
    pub(super) fn new(bucket: &str, network: &Network, timeout: Duration) -> io::Result<Self> {
        let mut all = Self { values: BTreeMap::new(), helper: None, is_unnamed_profile: false, timeout };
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
        if own.iter().any(|value| value.is_some()) || network.s3_profile.is_some() {
            all.remove(&[&KEYS[..], &WEB_IDENTITY, &[Key::SkipSignature]].concat());
            KEYS.into_iter().zip(own).for_each(|(key, value)| value.iter().for_each(|value| all.set(key, value)));
        }
        let profile = all.follow_profile(network)?;
        // With none of these, `object_store` would ask the instance's metadata address.
        let is_given = all.has_identity() || all.has_all(&TASK_ROLE) || all.has_all(&POD_IDENTITY);
        if network.s3_credentials != Credentials::Given || !is_given {
            all.remove(&[&KEYS[..], &WEB_IDENTITY, &TASK_ROLE, &POD_IDENTITY].concat());
            all.set(Key::SkipSignature, &(network.s3_credentials != Credentials::Instance).to_string());
        }
        let region = network.s3_region.as_deref().or(all.get(Key::Region)).or(all.get(Key::DefaultRegion));
        if let Some(region) = region.or(profile.get("region")).map(str::to_owned) {
            if !is_region(&region) {
                return Err(invalid("the name of a region has letters, digits and dashes"));
            }
            all.set(Key::Region, &region);
        }
        let endpoint = network.s3_endpoint.as_deref().or(all.get(Key::S3Endpoint)).or(all.get(Key::Endpoint));
        if let Some(endpoint) = endpoint.or(profile.get("endpoint_url")) {
            let endpoint = parse_endpoint("S3", endpoint)?;
            all.set(Key::S3Endpoint, endpoint.as_str());
        }
        if !KEYS.iter().filter_map(|key| all.get(*key)).all(is_printable) {
            return Err(invalid("an S3 key or token holds a space, a line break or a character beyond ASCII"));
        }
        all.set(Key::Bucket, bucket);
        Ok(all)
    }

    /// Reads the profile, and takes its credentials unless there are others.
    fn follow_profile(&mut self, network: &Network) -> io::Result<Profile> {
        let named = network.s3_profile.clone().or_else(|| variable("AWS_PROFILE"));
        let name = named.as_deref().unwrap_or(DEFAULT);
        let needs_credentials =
            network.s3_credentials == Credentials::Given && !self.has_identity() && !self.is_set(Key::SkipSignature);
        let profile = match Profile::read(name) {
            Err(error) if named.is_some() && needs_credentials => return Err(error),
            profile => profile.unwrap_or_default(),
        };
        if needs_credentials {
            self.helper = profile.helper(name);
            self.remove(&KEYS);
            for (key, setting) in IN_PROFILE {
                profile.get(setting).into_iter().for_each(|value| self.set(key, value));
            }
            self.is_unnamed_profile = named.is_none() && self.has_identity();
        }
        Ok(profile)
    }

    fn has_identity(&self) -> bool {
        self.helper.is_some() || KEYS[..2].iter().any(|key| self.get(*key).is_some()) || self.has_all(&WEB_IDENTITY)
    }

    fn has_all(&self, keys: &[Key]) -> bool {
        keys.iter().all(|key| self.get(*key).is_some())
    }

    /// The URL that keys are added to.
    pub(super) fn url(&self, region: &str) -> io::Result<Url> {
        let bucket = self.get(Key::Bucket).unwrap_or_default();
        parse_endpoint(
            "S3",
            &match (self.get(Key::S3Endpoint), self.is_set(Key::VirtualHostedStyleRequest)) {
                (Some(endpoint), true) => endpoint.to_owned(),
                (Some(endpoint), false) => format!("{}/{bucket}", endpoint.trim_end_matches('/')),
                (None, true) => format!("{bucket}.s3.{region}.amazonaws.com"),
                (None, false) => format!("s3.{region}.amazonaws.com/{bucket}"),
            },
        )
    }

    /// What gives and renews the credentials, unless requests are anonymous. It asks through `client`.
    pub(super) fn credentials(&self, client: &reqwest::Client) -> io::Result<Option<Provider<AwsCredential>>> {
        if self.is_set(Key::SkipSignature) {
            return Ok(None);
        } else if let Some(helper) = &self.helper {
            return Ok(Some(Provider::Program(helper.program())));
        }
        let mut builder = AmazonS3Builder::new().with_http_connector(Connector(client.clone())).with_retry(retries());
        for (name, value) in &self.values {
            builder = builder.with_config(name.parse().map_err(without_credentials)?, value);
        }
        Ok(Some(Provider::Library(builder.build().map_err(without_credentials)?.credentials().clone())))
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

pub(super) fn is_region(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
