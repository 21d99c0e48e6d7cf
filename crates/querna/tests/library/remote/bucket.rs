//! A bucket in memory behind S3's protocol, which keeps each state that it goes through and fails as it is told.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

pub type Objects = BTreeMap<String, Arc<Vec<u8>>>;

pub struct Request {
    /// Counted since the rule was set.
    pub number: usize,
    pub method: String,
    pub key: String,
    pub query: HashMap<String, String>,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Refuse(u16),
    /// Does what was asked, and then answers with this status.
    RefuseAfter(u16),
    /// Says nothing until the client hangs up.
    Stall,
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub objects: Objects,
    /// The objects after each change: all that a kill could leave.
    pub history: Vec<Objects>,
    /// The parts of each upload that has not ended.
    pub uploads: HashMap<String, BTreeMap<usize, Vec<u8>>>,
    pub requests: usize,
    pub stalled: usize,
    rule: Option<Rule>,
}

/// Its name is `b`.
pub struct Bucket {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Bucket {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let bucket = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = bucket.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let state = state.clone();
                thread::spawn(move || serve(&client, &state));
            }
        });
        bucket
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn follow(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        let mut state = self.state();
        (state.rule, state.requests) = (Some(Box::new(rule) as Rule), 0);
    }

    /// Starts again from these objects, with no faults.
    pub fn reset(&self, objects: &Objects) {
        *self.state() = State { objects: objects.clone(), ..State::default() };
    }
}

fn serve(mut client: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    while let Some(mut request) = read(&mut reader)? {
        let mut state = state.lock().unwrap();
        request.number = state.requests;
        state.requests += 1;
        let (status, headers, body) = match state.rule.as_mut().and_then(|rule| rule(&request)) {
            None => state.answer(&request),
            Some(Fault::Refuse(status)) => plain(status, ""),
            Some(Fault::RefuseAfter(status)) => {
                state.answer(&request);
                plain(status, "")
            }
            Some(Fault::Stall) => {
                state.stalled += 1;
                drop(state);
                return reader.read(&mut [0]).map(drop);
            }
        };
        drop(state);
        let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        client.write_all(&[head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat())?;
    }
    Ok(())
}

fn read(reader: &mut impl BufRead) -> io::Result<Option<Request>> {
    let lines: Vec<_> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some([method, target, _]) =
        lines.first().and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
    else {
        return Ok(None);
    };
    let pair = |text: &str, between| text.split_once(between).map(|(name, value)| (name.to_owned(), unescape(value)));
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers: HashMap<_, _> = lines.iter().filter_map(|line| pair(line, ": ")).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |len| len.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let (key, query) =
        (unescape(path.get("/b/".len()..).unwrap_or("")), query.split('&').filter_map(|it| pair(it, "=")));
    Ok(Some(Request { number: 0, method: method.into(), key, query: query.collect(), headers, body }))
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    String::from_utf8(bytes).unwrap()
}

/// A status, header lines and a body.
type Reply = (u16, String, Vec<u8>);

fn plain(status: u16, body: &str) -> Reply {
    (status, String::new(), body.into())
}

fn tag(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    (bytes.len(), &bytes[..bytes.len().min(1 << 16)]).hash(&mut hasher);
    format!("\"{}\"", hasher.finish())
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        let Request { method, key, query, headers, body, .. } = request;
        let found = self.objects.get(key).cloned();
        match (method.as_str(), query.get("uploadId")) {
            ("GET", _) if query.contains_key("list-type") => self.list(query),
            ("GET" | "HEAD", _) => found.map_or(plain(404, ""), |bytes| part(&bytes, headers.get("range"))),
            ("POST", None) => {
                self.uploads.insert(request.number.to_string(), BTreeMap::new());
                let root = "InitiateMultipartUploadResult";
                plain(200, &format!("<{root}><UploadId>{}</UploadId></{root}>", request.number))
            }
            (_, Some(id)) if !self.uploads.contains_key(id) => plain(404, "<Code>NoSuchUpload</Code>"),
            ("PUT", Some(id)) => {
                self.uploads.get_mut(id).unwrap().insert(query["partNumber"].parse().unwrap(), body.clone());
                (200, format!("ETag: {}\r\n", tag(body)), Vec::new())
            }
            ("POST", Some(id)) => {
                let parts: Vec<_> = self.uploads.remove(id).unwrap().into_values().collect();
                assert!(parts.iter().rev().skip(1).all(|part| part.len() >= 5 << 20));
                self.change(key, Some(parts.concat().into()), "<CompleteMultipartUploadResult/>")
            }
            (_, Some(id)) => self.uploads.remove(id).map(|_| plain(204, "")).unwrap(),
            ("DELETE", None) => self.change(key, None, ""),
            _ if headers.contains_key("if-none-match") && found.is_some() => plain(412, ""),
            _ if headers.get("if-match").is_some_and(|it| found.is_none_or(|bytes| tag(&bytes) != *it)) => {
                plain(412, "")
            }
            _ => match headers.get("x-amz-copy-source").map(|source| self.objects.get(&source["/b/".len()..])) {
                None => self.change(key, Some(body.clone().into()), ""),
                Some(None) => plain(404, ""),
                Some(Some(source)) => self.change(key, Some(source.clone()), "<CopyObjectResult/>"),
            },
        }
    }

    fn change(&mut self, key: &str, bytes: Option<Arc<Vec<u8>>>, receipt: &str) -> Reply {
        self.objects.remove(key);
        self.objects.extend(bytes.map(|bytes| (key.to_owned(), bytes)));
        self.history.push(self.objects.clone());
        plain(200, receipt)
    }

    fn list(&self, query: &HashMap<String, String>) -> Reply {
        let prefix = &query["prefix"];
        let entry = |(key, bytes): (&String, &Arc<Vec<u8>>)| {
            Some(match key.strip_prefix(prefix)?.find('/').filter(|_| query.contains_key("delimiter")) {
                Some(slash) => {
                    format!("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", &key[..=prefix.len() + slash])
                }
                None => format!(
                    "<Contents><Key>{key}</Key><Size>{}</Size><ETag>{}</ETag></Contents>",
                    bytes.len(),
                    tag(bytes)
                ),
            })
        };
        let mut entries: Vec<_> = self.objects.iter().filter_map(entry).collect();
        entries.dedup();
        plain(200, &format!("<ListBucketResult>{}</ListBucketResult>", entries.concat()))
    }
}

fn part(bytes: &[u8], range: Option<&String>) -> Reply {
    let (tag, total) = (format!("ETag: {}\r\n", tag(bytes)), bytes.len());
    let Some((first, last)) = range.and_then(|range| range["bytes=".len()..].split_once('-')) else {
        return (200, tag, bytes.to_vec());
    };
    let last: usize = last.parse().unwrap();
    let (start, end) = first.parse().map_or((total.saturating_sub(last), total), |first| (first, total.min(last + 1)));
    match start < end {
        true => (206, format!("{tag}Content-Range: bytes {start}-{}/{total}\r\n", end - 1), bytes[start..end].to_vec()),
        false => plain(416, ""),
    }
}
