//! The public part of a URL, in the one spelling that names and confinement go by.

#[cfg(feature = "remote")]
pub(crate) mod web;

use std::{fmt, io};

use crate::secrets::{is_web, public_part, split_scheme};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// The scheme, and the bucket or the host and port.
    pub origin: String,
    /// The path, with no first slash and no escapes.
    pub key: String,
}

impl Address {
    pub fn parse(url: &str) -> io::Result<Self> {
        let (scheme, rest) = split_scheme(url).ok_or_else(|| invalid("it is not a URL"))?;
        if is_web(scheme) {
            #[cfg(feature = "remote")]
            return web::address(&web::parse(url)?);
            #[cfg(not(feature = "remote"))]
            return Err(no_client());
        } else if !["s3", "s3a", "s3n"].iter().any(|name| scheme.eq_ignore_ascii_case(name)) {
            let cause = format!("{scheme}:// is not supported, only s3://, https:// and http://");
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        } else if public_part(scheme, rest) != rest {
            return Err(invalid("an s3:// URL takes no keys or options; give them as settings or AWS_ variables"));
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain) {
            return Err(invalid("the name of a bucket has letters, digits, dots and dashes"));
        }
        Ok(Self { origin: format!("s3://{bucket}"), key: key.to_owned() })
    }

    pub fn bucket(&self) -> Option<&str> {
        self.origin.strip_prefix("s3://")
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
