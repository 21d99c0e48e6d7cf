//! Plain web servers.
//!
//! The HTTP store of `object_store` 0.14 is made for WebDAV. It spells a signed URL anew, has no way to hold a redirect
//! to a session's confinement, and refuses a reply that is whole or has no length. So it cannot be raced against this.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_ENCODING, LOCATION};
use reqwest::{Response, StatusCode};
use tokio::sync::OwnedSemaphorePermit;
use url::Url;

use super::exchange::{Attempt, asking_for, get_part, header, receive};
use super::{Engine, hash};
use crate::Access;
use crate::address::web::{address, parse};
use crate::remote::server::{InFlight, Index, MOST_WHOLE_BYTES, Part, Reply, Server, Version, too_much_whole};

const MOST_REDIRECTS: usize = 8;

/// The server of a URL. That URL is sent as it was given, and other keys with its user, password and query string.
pub(super) struct Web {
    engine: &'static Engine,
    url: Url,
    timeout: Duration,
}

impl Web {
    pub fn new(engine: &'static Engine, url: &str, timeout: Duration) -> io::Result<Self> {
        Ok(Self { engine, url: parse(url)?, timeout })
    }

    /// What the key shares with the given URL keeps its spelling there, since `%2F` is not `/` to a server.
    fn url_of(&self, key: &str) -> Url {
        let (mut shared, mut rest) = (String::new(), Some(key));
        for segment in self.url.path_segments().into_iter().flatten() {
            let name = percent_decode_str(segment).decode_utf8_lossy();
            match rest.and_then(|rest| rest.strip_prefix(&*name)) {
                Some(after) if after.is_empty() || after.starts_with('/') => rest = after.strip_prefix('/'),
                _ => break,
            }
            shared.extend(["/", segment]);
        }
        let mut url = self.url.clone();
        url.set_path(&shared);
        if let (Some(rest), Ok(mut segments)) = (rest, url.path_segments_mut()) {
            segments.extend(rest.split('/'));
        }
        url
    }
}

impl Server for Web {
    fn identity(&self) -> u64 {
        hash(&self.url)
    }

    fn get(&self, key: &str, part: Part, access: &Access) -> InFlight<Option<Reply>> {
        let get = Get { engine: self.engine, url: self.url_of(key), access: access.clone(), timeout: self.timeout };
        self.engine.start(async move { get_part(part, |part| get.attempt(part)).await })
    }

    fn index(&self) -> Option<&dyn Index> {
        None
    }
}

struct Get {
    engine: &'static Engine,
    url: Url,
    access: Access,
    timeout: Duration,
}

impl Get {
    async fn attempt(&self, part: Part) -> Attempt<Option<Reply>> {
        let (response, permit) = self.send(part).await?;
        if !self.is_gzipped(&response)? {
            return receive(response, part).await;
        }
        // A range of the compressed bytes is of no use.
        let (response, _permit) = if response.status() == StatusCode::OK {
            (response, permit)
        } else {
            drop((response, permit));
            self.send(Part::Whole).await?
        };
        let is_gzipped = self.is_gzipped(&response)?;
        Ok(match receive(response, Part::Whole).await? {
            Some(reply) if is_gzipped => Some(inflated(reply)?),
            reply => reply,
        })
    }

    /// Whether the server has compressed the file, though it was asked not to. Many say so of every `.gz` file.
    fn is_gzipped(&self, response: &Response) -> io::Result<bool> {
        let encoding = header(response, CONTENT_ENCODING).filter(|_| response.status().is_success());
        match encoding.unwrap_or_default().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Ok(!self.url.path().ends_with(".gz")),
            "zstd" if self.url.path().ends_with(".zst") => Ok(false),
            name @ ("br" | "compress" | "deflate" | "zstd") => {
                let cause = format!("the server sends it with Content-Encoding: {name}, which is not supported");
                Err(io::Error::new(ErrorKind::Unsupported, cause))
            }
            // Stores repeat whatever the uploader gave, such as `utf-8`.
            _ => Ok(false),
        }
    }

    /// The permit is to be held until the body has been read.
    async fn send(&self, part: Part) -> Attempt<(Response, OwnedSemaphorePermit)> {
        let mut url = self.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let host = self.engine.connections(&url, self.timeout)?;
            let permit = host.permit().await?;
            let response = asking_for(part, host.client.get(url.clone())).send().await?;
            match header(&response, LOCATION).filter(|_| response.status().is_redirection()) {
                Some(target) => url = self.redirect(&url, target)?,
                None => return Ok((response, permit)),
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
}

fn inflated(Reply { version, bytes: compressed, .. }: Reply) -> io::Result<Reply> {
    let mut bytes = Vec::new();
    let read = MultiGzDecoder::new(&compressed[..]).take(MOST_WHOLE_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| io::Error::other(format!("the server's Content-Encoding: gzip is damaged ({error})")))?;
    if bytes.len() > MOST_WHOLE_BYTES {
        return Err(too_much_whole());
    }
    Ok(Reply { version: Version { len: bytes.len() as u64, ..version }, offset: 0, bytes })
}
