//! Plain web servers.
//!
//! The HTTP store of `object_store` is made for WebDAV. It spells a signed URL anew, follows any redirect, and refuses
//! a reply that is whole or has no length, so these few requests go straight to the client that it uses.

use std::io::{self, ErrorKind};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, ETAG, HeaderName, LAST_MODIFIED, LOCATION, RANGE};
use reqwest::{Response, StatusCode};
use url::Url;

use super::{Engine, FIRST_PAUSE, RETRIES, buffer_for, hash, root_cause};
use crate::Access;
use crate::remote::Address;
use crate::remote::address::invalid;
use crate::remote::blocks::{MOST_WHOLE_BYTES, too_much_whole};
use crate::remote::object::other_bytes;
use crate::remote::server::{Index, Part, Pending, Reply, Server, Version};

const MOST_REDIRECTS: usize = 8;

pub(in crate::remote) fn web_address(url: &str) -> io::Result<Address> {
    address(&parse(url)?)
}

fn parse(url: &str) -> io::Result<Url> {
    Url::parse(url).map_err(|error| invalid(&format!("it is not a valid URL: {error}")))
}

fn address(url: &Url) -> io::Result<Address> {
    let path = url.path().strip_prefix('/').unwrap_or(url.path());
    let key = percent_decode_str(path).decode_utf8().map_err(|_| invalid("its path is not UTF-8"))?.into_owned();
    Ok(Address { origin: url.origin().ascii_serialization(), key })
}

/// The server of a URL. That URL is sent as it was given, and other keys with its user, password and query string.
pub(super) struct Web {
    engine: &'static Engine,
    url: Url,
    key: String,
    timeout: Duration,
}

impl Web {
    pub fn new(engine: &'static Engine, url: &str, timeout: Duration) -> io::Result<Self> {
        let url = parse(url)?;
        Ok(Self { engine, key: address(&url)?.key, url, timeout })
    }
}

impl Server for Web {
    fn identity(&self) -> u64 {
        hash(&self.url)
    }

    fn get(&self, key: &str, part: Part, access: &Access) -> Pending<Option<Reply>> {
        let mut url = self.url.clone();
        if key != self.key
            && let Ok(mut segments) = url.path_segments_mut()
        {
            segments.clear().extend(key.split('/'));
        }
        let get = Get { engine: self.engine, url, part, access: access.clone(), timeout: self.timeout };
        self.engine.start(async move {
            let mut retries = 0;
            loop {
                match get.attempt().await {
                    Ok(reply) => return Ok(reply),
                    Err(Failure::Lasting(error)) => return Err(error),
                    Err(Failure::Passing(cause)) if retries == RETRIES => {
                        return Err(io::Error::other(format!("{cause}, in {} attempts", RETRIES + 1)));
                    }
                    Err(Failure::Passing(_)) => tokio::time::sleep(FIRST_PAUSE * (1 << retries)).await,
                }
                retries += 1;
            }
        })
    }

    fn index(&self) -> Option<&dyn Index> {
        None
    }
}

struct Get {
    engine: &'static Engine,
    url: Url,
    part: Part,
    access: Access,
    timeout: Duration,
}

enum Failure {
    /// Worth another attempt.
    Passing(String),
    Lasting(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Lasting(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(format!("the request failed ({})", root_cause(&error.without_url())))
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

impl Get {
    async fn attempt(&self) -> Result<Option<Reply>, Failure> {
        let mut url = self.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let host = self.engine.connections(&url, self.timeout)?;
            let _permit = host.permits.acquire().await;
            let request = host.client.get(url.clone()).header(ACCEPT_ENCODING, "identity");
            let request = match self.part {
                Part::Whole => request,
                Part::Last(len) => request.header(RANGE, format!("bytes=-{len}")),
                Part::Range { offset, len } => {
                    request.header(RANGE, format!("bytes={offset}-{}", offset.saturating_add(len.max(1) - 1)))
                }
            };
            let response = request.send().await?;
            match header(&response, LOCATION).filter(|_| response.status().is_redirection()) {
                Some(target) => url = self.redirect(&url, target)?,
                None => return self.receive(response).await,
            }
        }
        Err(io::Error::other(format!("the server redirects more than {MOST_REDIRECTS} times")).into())
    }

    /// A password goes along only to a relative target.
    fn redirect(&self, from: &Url, target: &str) -> io::Result<Url> {
        let to = from.join(target).map_err(|_| io::Error::other("the server redirects to what is not a URL"))?;
        if to.scheme() != "https" && to.scheme() != from.scheme() {
            return Err(io::Error::other(format!("the server redirects from {} to {}", from.scheme(), to.scheme())));
        }
        let refused = |error| io::Error::other(format!("the server redirects elsewhere, and {error}"));
        self.access.check_address(&address(&to)?).map_err(refused)?;
        Ok(to)
    }

    async fn receive(&self, mut response: Response) -> Result<Option<Reply>, Failure> {
        let (status, stated) = (response.status(), response.content_length());
        let refusal = format!("the server answered {status}");
        let (range, most) = match (status, self.part) {
            (StatusCode::NOT_FOUND, _) => return Ok(None),
            (StatusCode::OK, Part::Whole) => (None, stated.unwrap_or(MOST_WHOLE_BYTES as u64)),
            (StatusCode::OK, _) => (None, MOST_WHOLE_BYTES as u64),
            (StatusCode::PARTIAL_CONTENT, Part::Range { len, .. } | Part::Last(len)) => {
                (Some(header(&response, CONTENT_RANGE).and_then(content_range).ok_or_else(other_bytes)?), len)
            }
            // No range fits an empty file. If it was known to be longer, this tells of a change.
            (StatusCode::RANGE_NOT_SATISFIABLE, Part::Range { .. } | Part::Last(_)) => {
                return Ok(Some(Reply { version: Version::new(0, None), offset: 0, bytes: Vec::new() }));
            }
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                return Err(io::Error::new(ErrorKind::PermissionDenied, refusal).into());
            }
            (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS, _) => return Err(Failure::Passing(refusal)),
            _ if status.is_server_error() => return Err(Failure::Passing(refusal)),
            _ => return Err(io::Error::other(refusal).into()),
        };
        let too_long = || Failure::from(if range.is_some() { other_bytes() } else { too_much_whole() });
        if stated > Some(most) {
            return Err(too_long());
        }
        let mut bytes = buffer_for(stated.unwrap_or(0))?;
        while let Some(more) = response.chunk().await? {
            if (bytes.len() + more.len()) as u64 > most {
                return Err(too_long());
            }
            bytes.extend_from_slice(&more);
        }
        let (offset, total) = range.unwrap_or((0, bytes.len() as u64));
        let tag = header(&response, ETAG).or(header(&response, LAST_MODIFIED));
        Ok(Some(Reply { version: Version::new(total, tag), offset, bytes }))
    }
}

/// The first offset and the whole length in `bytes 0-99/1234`.
fn content_range(text: &str) -> Option<(u64, u64)> {
    let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, total.parse().ok()?))
}
