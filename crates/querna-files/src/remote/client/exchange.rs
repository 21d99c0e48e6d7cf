//! What requests to any server share: trying again, judging a reply, and asking for what a reply left out.

use std::io::{self, ErrorKind};
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::{ACCEPT_ENCODING, AsHeaderName, CONTENT_RANGE, ETAG, LAST_MODIFIED, RANGE, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode};

use super::root_cause;
use crate::Stamp;
use crate::remote::server::{MOST_WHOLE_BYTES, Part, Reply, Version, other_bytes, too_much_whole};

/// A failure that may pass is tried again this often, after pauses that double.
pub(super) const RETRIES: usize = 4;
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// A server that asks for a longer pause is given up at once.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// As large as a chunk can be.
const LARGEST_REPLY: u64 = 4 << 30;

/// A stated length is trusted this far before the bytes come.
const LARGEST_RESERVE: u64 = 16 << 20;

const LARGEST_REFUSAL: u64 = 64 << 10;

pub(super) enum Failure {
    /// Worth another attempt, after no less than this pause.
    Passing(String, Duration),
    Lasting(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Lasting(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(format!("the request failed ({})", root_cause(&error.without_url())), Duration::ZERO)
    }
}

pub(super) type Attempt<T> = Result<T, Failure>;

pub(super) async fn retrying<T, F: Future<Output = Attempt<T>>>(attempt: impl Fn() -> F) -> io::Result<T> {
    let mut retries = 0;
    loop {
        let giving_up = match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(Failure::Lasting(error)) => return Err(error),
            Err(Failure::Passing(cause, _)) if retries == RETRIES => format!("{cause}, in {} attempts", RETRIES + 1),
            Err(Failure::Passing(cause, pause)) if pause > LONGEST_PAUSE => {
                format!("{cause}, and asks to wait for {} s", pause.as_secs())
            }
            Err(Failure::Passing(_, pause)) => {
                tokio::time::sleep(pause.max(FIRST_PAUSE * (1 << retries))).await;
                retries += 1;
                continue;
            }
        };
        return Err(io::Error::other(giving_up));
    }
}

/// Gets a part by as many requests as it takes, since a server may send less of a range than it was asked for.
pub(super) async fn get_part<F>(part: Part, attempt: impl Fn(Part) -> F) -> io::Result<Option<Reply>>
where
    F: Future<Output = Attempt<Option<Reply>>>,
{
    let Some(mut reply) = retrying(|| attempt(part)).await? else { return Ok(None) };
    let total = reply.version.len;
    let wanted = match part {
        Part::Whole => 0..total,
        Part::Range { offset, len } => offset..offset.saturating_add(len).min(total),
        Part::Last(len) => total.saturating_sub(len)..total,
    };
    if reply.offset > wanted.start {
        (reply.offset, reply.bytes) = (wanted.start, Vec::new());
    }
    while reply.end() < wanted.end {
        let rest = Part::Range { offset: reply.end(), len: wanted.end - reply.end() };
        let more = retrying(|| attempt(rest)).await?;
        let more = more.filter(|more| !more.version.contradicts(&reply.version)).ok_or_else(Stamp::changed)?;
        if more.offset != reply.end() || more.bytes.is_empty() {
            return Err(other_bytes());
        }
        reply.bytes.extend(more.bytes);
    }
    Ok(Some(reply))
}

pub(super) fn asking_for(part: Part, request: RequestBuilder) -> RequestBuilder {
    let request = request.header(ACCEPT_ENCODING, "identity");
    range_of(part).into_iter().fold(request, |request, range| request.header(RANGE, range))
}

/// The `Range` that asks for a part.
pub(super) fn range_of(part: Part) -> Option<String> {
    match part {
        Part::Whole => None,
        Part::Last(len) => Some(format!("bytes=-{len}")),
        Part::Range { offset, len } => Some(format!("bytes={offset}-{}", offset.saturating_add(len.max(1) - 1))),
    }
}

pub(super) fn header(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads the reply to a request for `part`.
pub(super) async fn receive(mut response: Response, part: Part) -> Attempt<Option<Reply>> {
    let tag = header(&response, ETAG).or(header(&response, LAST_MODIFIED)).map(str::to_owned);
    let (offset, total, bytes) = match (response.status(), part) {
        (StatusCode::OK, _) => {
            let stated = response.content_length().filter(|_| matches!(part, Part::Whole));
            let most = stated.unwrap_or(MOST_WHOLE_BYTES as u64);
            let bytes = body(&mut response, most).await?.ok_or_else(too_much_whole)?;
            (0, bytes.len() as u64, bytes)
        }
        (StatusCode::PARTIAL_CONTENT, Part::Range { len, .. } | Part::Last(len)) => {
            let (offset, total) = header(&response, CONTENT_RANGE).and_then(content_range).ok_or_else(other_bytes)?;
            (offset, total, body(&mut response, len).await?.ok_or_else(other_bytes)?)
        }
        // No range fits an empty file. If it was known to be longer, this tells of a change.
        (StatusCode::RANGE_NOT_SATISFIABLE, Part::Range { .. } | Part::Last(_)) => {
            return Ok(Some(Reply { version: Version::new(0, None), offset: 0, bytes: Vec::new() }));
        }
        _ => return absent_or_refused(response).await,
    };
    Ok(Some(Reply { version: Version::new(total, tag.as_deref()), offset, bytes }))
}

/// The whole body, unless it is longer than `most`.
pub(super) async fn body(response: &mut Response, most: u64) -> Attempt<Option<Vec<u8>>> {
    let stated = response.content_length().unwrap_or(0);
    if stated > most {
        return Ok(None);
    } else if stated > LARGEST_REPLY {
        return Err(io::Error::other(format!("{stated} bytes are too many to fetch at once")).into());
    }
    let mut bytes = Vec::with_capacity(stated.min(LARGEST_RESERVE) as usize);
    while let Some(more) = response.chunk().await? {
        if (bytes.len() + more.len()) as u64 > most {
            return Ok(None);
        }
        bytes.extend_from_slice(&more);
    }
    Ok(Some(bytes))
}

/// Judges a reply that is no success, to a request for what may not be there.
pub(super) async fn absent_or_refused<T>(response: Response) -> Attempt<Option<T>> {
    match refusal(response).await {
        Failure::Lasting(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        failure => Err(failure),
    }
}

/// Judges a reply that is no success. Of its body only the code is shown, since the rest can quote a key and a token.
pub(super) async fn refusal(mut response: Response) -> Failure {
    let (status, pause) = (response.status(), header(&response, RETRY_AFTER).and_then(retry_after));
    let code = match header(&response, "x-ms-error-code") {
        Some(code) => plain_word(code),
        None => error_code(&body(&mut response, LARGEST_REFUSAL).await.ok().flatten().unwrap_or_default()),
    };
    let cause = with_code(&format!("the server answered {status}"), &code);
    let kind = match (status.as_u16(), code.as_str()) {
        (408 | 429 | 500.., _) | (400, "RequestTimeout") => return Failure::Passing(cause, pause.unwrap_or_default()),
        (404, "NoSuchBucket" | "ContainerNotFound") => ErrorKind::Other,
        (404, _) => ErrorKind::NotFound,
        (401 | 403, _) => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, cause).into()
}

/// The word by which S3 and Azure tell their errors apart, or none.
pub(super) fn error_code(xml: &[u8]) -> String {
    plain_word(String::from_utf8_lossy(xml).split_once("<Code>").map_or("", |(_, rest)| rest))
}

pub(super) fn with_code(cause: &str, code: &str) -> String {
    if code.is_empty() { cause.to_owned() } else { format!("{cause} ({code})") }
}

fn plain_word(text: &str) -> String {
    text.chars().take_while(char::is_ascii_alphabetic).take(64).collect()
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok(),
    }
}

/// The first offset and the whole length in `bytes 0-99/1234`.
fn content_range(text: &str) -> Option<(u64, u64)> {
    let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, total.parse().ok()?))
}
