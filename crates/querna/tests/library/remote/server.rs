//! A web server on loopback that serves a folder, and drops, delays or refuses requests as it is told.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, thread};

#[derive(Clone, Debug)]
pub struct Request {
    /// The path and the query string.
    pub target: String,
    pub range: Option<String>,
    pub authorization: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Serve,
    /// Sends the whole file, with no length.
    IgnoreRange,
    /// Sends bytes from one further on than was asked.
    ShiftRange,
    /// Sends no more than this many bytes of a range.
    Short(usize),
    /// Serves the file with a further header.
    Header(&'static str),
    /// Sends this status, these header lines and this body.
    Say(u16, &'static str, String),
    Delay(Duration),
    /// Says nothing until the client hangs up.
    Stall,
    /// Hangs up before the reply, or in the middle of it.
    Drop,
    Cut,
    Refuse(u16),
    Redirect(String),
}

type Rule = Arc<dyn Fn(&Request) -> Answer + Send + Sync>;

pub struct Server {
    pub url: String,
    state: Arc<State>,
}

struct State {
    root: PathBuf,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<Request>>,
    sent: AtomicUsize,
    waiting: AtomicUsize,
    most_waiting: AtomicUsize,
}

impl Server {
    pub fn new(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (requests, sent, waiting, most_waiting) = Default::default();
        let rule = Mutex::new(Arc::new(|_: &Request| Answer::Serve) as Rule);
        let state = Arc::new(State { root: root.to_owned(), rule, requests, sent, waiting, most_waiting });
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let state = state.clone();
                thread::spawn(move || state.answer(client));
            }
        });
        server
    }

    pub fn follow(&self, rule: impl Fn(&Request) -> Answer + Send + Sync + 'static) {
        *self.state.rule.lock().unwrap() = Arc::new(rule);
    }

    /// The requests since the last call, and the bytes of files that they got.
    pub fn take(&self) -> (Vec<Request>, usize) {
        (std::mem::take(&mut self.state.requests.lock().unwrap()), self.state.sent.swap(0, Ordering::SeqCst))
    }

    /// How many requests are being delayed or stalled, and the most that ever were.
    pub fn waiting(&self) -> (usize, usize) {
        (self.state.waiting.load(Ordering::SeqCst), self.state.most_waiting.load(Ordering::SeqCst))
    }
}

impl State {
    fn answer(&self, mut client: TcpStream) -> io::Result<()> {
        let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let lines: Vec<_> = lines.collect();
        let header = |name: &str| lines.iter().find_map(|line| Some(line.strip_prefix(name)?.to_owned()));
        let Some(target) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let request = Request {
            target: target.to_owned(),
            range: header("range: bytes="),
            authorization: header("authorization: "),
        };
        self.requests.lock().unwrap().push(request.clone());
        let rule = self.rule.lock().unwrap().clone();
        let answer = rule(&request);
        let head = |status: u16, headers: String| format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n");
        // As S3 does, a refusal quotes the request.
        let refusal = |status| head(status, String::new()) + &lines.join("\n");
        match &answer {
            Answer::Drop => return Ok(()),
            Answer::Refuse(status) => return client.write_all(refusal(*status).as_bytes()),
            Answer::Redirect(to) => return client.write_all(head(302, format!("Location: {to}\r\n")).as_bytes()),
            Answer::Say(status, headers, body) => {
                return client.write_all((head(*status, headers.to_string()) + body).as_bytes());
            }
            Answer::Stall => return self.wait(|| client.read(&mut [0]).map(drop)),
            Answer::Delay(time) => self.wait(|| thread::sleep(*time)),
            _ => {}
        }
        let path = target.split('?').next().unwrap().replace("%20", " ");
        let Ok(file) = fs::read(self.root.join(&path[1..])) else { return client.write_all(refusal(404).as_bytes()) };
        let mut hasher = DefaultHasher::new();
        file.hash(&mut hasher);
        let further = if let Answer::Header(line) = answer { line } else { "" };
        let (tag, total) = (format!("{further}ETag: \"{}\"\r\n", hasher.finish()), file.len());
        let (head, body) = match request.range.as_deref().and_then(|range| range.split_once('-')) {
            _ if matches!(answer, Answer::IgnoreRange) => (head(200, tag), &file[..]),
            None => (head(200, format!("{tag}Content-Length: {total}\r\n")), &file[..]),
            Some((first, last)) => {
                let last: usize = last.parse().unwrap();
                let (start, end) =
                    first.parse().map_or((total.saturating_sub(last), total), |first| (first, total.min(last + 1)));
                let start = start + usize::from(matches!(answer, Answer::ShiftRange));
                let end = if let Answer::Short(most) = answer { end.min(start + most) } else { end };
                if start >= end {
                    return client.write_all(refusal(416).as_bytes());
                }
                let range =
                    format!("Content-Range: bytes {start}-{}/{total}\r\nContent-Length: {}\r\n", end - 1, end - start);
                (head(206, tag + &range), &file[start..end])
            }
        };
        let body = if matches!(answer, Answer::Cut) { &body[..body.len() / 2] } else { body };
        self.sent.fetch_add(body.len(), Ordering::SeqCst);
        client.write_all(&[head.as_bytes(), body].concat())
    }

    fn wait<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.most_waiting.fetch_max(self.waiting.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        let result = wait();
        self.waiting.fetch_sub(1, Ordering::SeqCst);
        result
    }
}
