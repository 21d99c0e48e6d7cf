//! The public part of a URL, in the one spelling that names and confinement go by.

#[cfg(feature = "remote")]
pub(crate) mod web;

use std::{fmt, io};

use crate::secrets::{is_azure, is_web, public_part, split_scheme};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// The scheme, and the bucket or the host and port.
    pub origin: String,
    /// The path, with no first slash and no escapes.
    pub key: String,
}

/// What follows `account.blob.` in each of Azure's clouds, the public one first. A URL can lead a token nowhere else.
pub(crate) const AZURE_SUFFIXES: [&str; 3] = ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net"];

#[cfg_attr(not(all(feature = "gcs", feature = "azure")), expect(dead_code))]
pub(crate) enum Bucket<'a> {
    S3(&'a str),
    Google(&'a str),
    Azure(Container<'a>),
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "azure"), expect(dead_code))]
pub(crate) struct Container<'a> {
    pub name: &'a str,
    /// The name and the suffix of its account, if the URL gives them.
    pub account: Option<(&'a str, &'a str)>,
}

fn azure_account(host: &str) -> Option<(&str, &str)> {
    let (account, service) = host.split_once('.')?;
    let suffix = service.strip_prefix("dfs.").or(service.strip_prefix("blob."))?;
    let is_name = !account.is_empty() && account.chars().all(|c| c.is_ascii_alphanumeric());
    (is_name && AZURE_SUFFIXES.contains(&suffix)).then_some((account, suffix))
}

impl Address {
    pub fn parse(url: &str) -> io::Result<Self> {
        let (scheme, rest) = split_scheme(url).ok_or_else(|| invalid("it is not a URL"))?;
        if is_web(scheme) {
            #[cfg(feature = "remote")]
            return web::address(&web::parse(url)?);
            #[cfg(not(feature = "remote"))]
            return Err(no_client());
        }
        let cloud = match &*scheme.to_ascii_lowercase() {
            "s3" | "s3a" | "s3n" => "s3",
            "gs" | "gcs" => "gs",
            _ if is_azure(scheme) => "az",
            _ => {
                let cause =
                    format!("{scheme}:// is not supported, only s3://, gs://, az://, abfss://, https:// and http://");
                return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
            }
        };
        if public_part(scheme, rest) != rest {
            return Err(invalid(
                "the URL of an object store takes no keys or options; give them as settings or variables",
            ));
        }
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (bucket, host, key) = match authority.split_once('@') {
            Some((container, host)) => (container, Some(host), path),
            None if cloud == "az" && authority.contains('.') => {
                let (container, key) = path.split_once('/').unwrap_or((path, ""));
                (container, Some(authority), key)
            }
            None => (authority, None, path),
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain) {
            return Err(invalid("the name of a bucket has letters, digits, dots and dashes"));
        }
        let origin = match host.map(str::to_ascii_lowercase) {
            None => format!("{cloud}://{bucket}"),
            Some(host) => {
                let unknown = || {
                    invalid("the host must be Azure's, as account.dfs.core.windows.net is; azure_endpoint sets another")
                };
                let (account, suffix) = azure_account(&host).ok_or_else(unknown)?;
                format!("abfss://{bucket}@{account}.dfs.{suffix}")
            }
        };
        Ok(Self { origin, key: key.to_owned() })
    }

    /// The bucket, unless this is on a web server.
    pub fn bucket(&self) -> Option<Bucket<'_>> {
        Some(match self.origin.split_once("://")? {
            ("s3", name) => Bucket::S3(name),
            ("gs", name) => Bucket::Google(name),
            ("az", name) => Bucket::Azure(Container { name, account: None }),
            ("abfss", authority) => {
                let (name, host) = authority.split_once('@')?;
                Bucket::Azure(Container { name, account: azure_account(host) })
            }
            _ => return None,
        })
    }

    /// What the keys under this one start with.
    pub fn folder_prefix(&self) -> String {
        if self.key.is_empty() || self.key.ends_with('/') { self.key.clone() } else { format!("{}/", self.key) }
    }

    /// The key of the folder that holds this one.
    pub fn parent(&self) -> Option<&str> {
        let key = self.key.trim_end_matches('/');
        (!key.is_empty()).then(|| key.rsplit_once('/').map_or("", |(folder, _)| folder))
    }

    /// The key of a file that this one names. An absolute name is from the disk that it was written on.
    pub fn beside(&self, name: &str) -> String {
        let name = if name.starts_with('/') { name.rsplit('/').next().unwrap_or(name) } else { name };
        let mut parts = Vec::new();
        for part in self.parent().unwrap_or_default().split('/').chain(name.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop(),
                part => parts.push(part),
            }
        }
        parts.join("/")
    }

    /// Whether `other` is this or lies under it, also to a server that decodes twice or takes `\` for `/`.
    pub fn contains(&self, other: &Self) -> bool {
        let may_climb = |part: &str| {
            let part = part.to_ascii_lowercase();
            part.starts_with("..") || part.contains('\\') || part.contains("%2e") || part.contains("..%")
        };
        self.origin == other.origin
            && (self.key.trim_end_matches('/') == other.key || other.key.starts_with(&self.folder_prefix()))
            && !other.key.split('/').any(may_climb)
    }
}

#[cfg(all(feature = "remote", not(all(feature = "gcs", feature = "azure"))))]
pub(crate) fn no_cloud(feature: &str) -> io::Error {
    let cause = format!("this build does not reach that cloud: it lacks querna's cargo feature {feature:?}");
    io::Error::new(io::ErrorKind::Unsupported, cause)
}

#[cfg(not(feature = "remote"))]
pub(crate) fn no_client() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "this build reads no URLs: it lacks querna's cargo feature \"remote\"")
}

pub(crate) fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.origin, self.key)
    }
}
