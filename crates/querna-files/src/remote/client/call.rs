//! One request to an object store: how it is spelled, signed and sent.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use object_store::client::HttpRequest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, ETAG, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::OwnedSemaphorePermit;
use url::Url;

use super::Engine;
use super::exchange::{Attempt, absent_or_refused, body, header, range_of, receive, refusal};
use crate::address::invalid;
use crate::remote::server::{Part, Reply, Version};
use crate::remote::store::Condition;

/// What a signature has escaped in a query string, and in a path.
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

/// A server is silent while it takes in a long body or copies an object, so that may last this many timeouts.
const TIMEOUTS_PER_TRANSFER: u32 = 10;
const LONG_BODY: usize = 256 << 10;

const LARGEST_DOCUMENT: u64 = 64 << 20;

/// Text as one value of a query string, or one part of a path.
pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, IN_QUERY).to_string()
}

/// A key as the end of a path.
pub(super) fn escaped_key(key: &str) -> io::Result<String> {
    // A URL would resolve these, and so name another key.
    if key.split('/').any(|part| matches!(part, "." | "..")) {
        let cause = "a key with `.` or `..` between its slashes is not supported";
        return Err(io::Error::new(ErrorKind::Unsupported, cause));
    }
    Ok(utf8_percent_encode(key, IN_PATH).to_string())
}

/// A request, apart from the server that it goes to.
pub(super) struct Call {
    method: Method,
    /// What follows the server's URL, escaped.
    path: String,
    query: Vec<String>,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
    is_slow: bool,
}

impl Call {
    pub fn new(method: Method, path: String) -> Self {
        Self { method, path, query: Vec::new(), headers: Vec::new(), body: Bytes::new(), is_slow: false }
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.query.push(format!("{name}={}", escaped(&value.to_string())));
        self
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Asks for a part of an object.
    pub fn range(mut self, part: Part) -> Self {
        self.headers.extend(range_of(part).map(|range| ("range", range)));
        self
    }

    /// Makes a write depend on the object's ETag.
    pub fn on_tag(self, condition: &Condition) -> Self {
        match condition {
            Condition::Absent => self.header("if-none-match", "*"),
            Condition::Tagged(tag) => self.header("if-match", format!("\"{tag}\"")),
        }
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        Self { is_slow: self.is_slow || body.len() > LONG_BODY, body, ..self }
    }

    /// Marks one that gives the server much to do.
    pub fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }

    pub fn url(&self, server: &Url) -> Url {
        let mut url = server.clone();
        if !self.path.is_empty() {
            url.set_path(&format!("{}/{}", server.path().trim_end_matches('/'), self.path));
        }
        url.set_query(Some(self.query.join("&")).filter(|query| !query.is_empty()).as_deref());
        url
    }

    fn request(&self, server: &Url) -> io::Result<HttpRequest> {
        let mut request = HttpRequest::new(self.body.clone().into());
        *request.method_mut() = self.method.clone();
        *request.uri_mut() =
            self.url(server).as_str().parse().map_err(|_| invalid("the key is too long for a request"))?;
        for (name, value) in &self.headers {
            request.headers_mut().insert(*name, header_value(value)?);
        }
        if matches!(self.method, Method::PUT | Method::POST) {
            request.headers_mut().insert(CONTENT_LENGTH, self.body.len().into());
        }
        Ok(request)
    }
}

pub(super) fn header_value(text: &str) -> io::Result<HeaderValue> {
    HeaderValue::from_str(text).map_err(|_| invalid("a token or a tag holds a character that no request may"))
}

/// Puts one cloud's credentials on a request.
pub(super) trait Signer: Sync {
    fn sign(&self, request: &mut HttpRequest) -> impl Future<Output = io::Result<()>> + Send;
}

/// The way to one bucket.
pub(super) struct Link {
    pub engine: &'static Engine,
    pub timeout: Duration,
    /// Whether the credentials were merely found in the user's home. Those must not shut anyone out of a public bucket.
    pub tries_anonymous: bool,
}

impl Link {
    pub async fn send(&self, server: &Url, call: &Call, signer: Option<&impl Signer>) -> Attempt<Answer> {
        let host = self.engine.connections(
            server,
            if call.is_slow { self.timeout.saturating_mul(TIMEOUTS_PER_TRANSFER) } else { self.timeout },
        )?;
        let permit = host.permit().await?;
        let execute = |request: HttpRequest| {
            let started = host.client.request(call.method.clone(), request.uri().to_string());
            let started = started.headers(request.headers().clone());
            if call.body.is_empty() { started.send() } else { started.body(call.body.clone()).send() }
        };
        let mut request = call.request(server)?;
        let signing = match signer {
            Some(signer) => signer.sign(&mut request).await,
            None => Ok(()),
        };
        let mut outcome = match signing {
            Ok(()) => Ok(execute(request).await?),
            Err(error) => Err(error),
        };
        let is_refused =
            outcome.as_ref().map_or(true, |response| matches!(response.status().as_u16(), 400 | 401 | 403));
        if is_refused && self.tries_anonymous && matches!(call.method, Method::GET | Method::HEAD) {
            let public = execute(call.request(server)?).await?;
            if is_heeded(&public) {
                outcome = Ok(public);
            }
        }
        Ok(Answer { response: outcome?, _permit: permit })
    }
}

/// Whether a request with no credentials was let in. Azure also says 404 of a container that is private.
fn is_heeded(response: &Response) -> bool {
    match response.status().as_u16() {
        400 | 401 | 403 | 409 => false,
        404 => header(response, "x-ms-error-code").is_none_or(|code| code == "BlobNotFound"),
        _ => true,
    }
}

/// A reply whose body is still to be read.
pub(super) struct Answer {
    pub response: Response,
    _permit: OwnedSemaphorePermit,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.response, name)
    }

    /// The reply to a request for this part of an object.
    pub async fn part(self, part: Part) -> Attempt<Option<Reply>> {
        receive(self.response, part).await
    }

    /// The reply to a `HEAD`.
    pub async fn version(self) -> Attempt<Option<Version>> {
        let Some(found) = self.unless_absent().await? else { return Ok(None) };
        let len = header(&found.response, CONTENT_LENGTH).and_then(|len| len.parse().ok());
        let len = len.ok_or_else(|| io::Error::other("the server does not tell the object's length"))?;
        Ok(Some(Version::new(len, header(&found.response, ETAG))))
    }

    /// This, if it tells of success.
    pub async fn accepted(self) -> Attempt<Self> {
        if self.response.status().is_success() { Ok(self) } else { Err(refusal(self.response).await) }
    }

    pub async fn unless_absent(self) -> Attempt<Option<Self>> {
        if self.response.status().is_success() { Ok(Some(self)) } else { absent_or_refused(self.response).await }
    }

    /// Whether the condition of a write was met. To replace a version that has gone is a 404 on some servers.
    pub async fn condition_held(self, condition: &Condition) -> Attempt<bool> {
        match self.response.status() {
            StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT => Ok(false),
            StatusCode::NOT_FOUND if matches!(condition, Condition::Tagged(_)) => Ok(false),
            _ => self.accepted().await.map(|_| true),
        }
    }

    /// The body of a success.
    pub async fn document(self) -> Attempt<Vec<u8>> {
        let mut accepted = self.accepted().await?;
        let document = body(&mut accepted.response, LARGEST_DOCUMENT).await?;
        Ok(document.ok_or_else(|| io::Error::other("the server's answer is too long"))?)
    }

    /// The body of a page of a listing.
    pub async fn listing(self) -> Attempt<Vec<u8>> {
        let missing = || io::Error::new(ErrorKind::NotFound, "the server has no such bucket (404)");
        self.unless_absent().await?.ok_or_else(missing)?.document().await
    }
}
