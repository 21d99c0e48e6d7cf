//! What the clouds share in finding endpoints and credentials.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use object_store::client::{HttpClient, HttpConnector};
use object_store::{BackoffConfig, ClientOptions, CredentialProvider, RetryConfig};
use serde_json::Value;
use url::Url;

use super::exchange::{FIRST_PAUSE, RETRIES};
use super::root_cause;
use crate::address::invalid;

/// How long a program may take to give credentials.
const LONGEST_RUN: Duration = Duration::from_secs(120);

/// How long its failure is remembered, so that a scan does not run it for each request.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// A variable of the environment, unless it is empty.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The path that a variable gives, or else this one in the user's home.
pub(super) fn path_from(name: &str, in_home: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(in_home)))
}

pub(super) fn parse_endpoint(cloud: &str, text: &str) -> io::Result<Url> {
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") }).ok();
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    };
    url.filter(is_plain).ok_or_else(|| {
        invalid(&format!("the {cloud} endpoint must be an https:// or http:// URL with no user or query"))
    })
}

/// How `object_store` repeats its requests for credentials.
pub(super) fn retries() -> RetryConfig {
    let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: RETRIES, ..RetryConfig::default() }
}

/// Gives `object_store` our client, which follows no redirect.
#[derive(Debug)]
pub(super) struct Connector(pub reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

/// Leaves out a server's own words, which can quote a token.
pub(super) fn without_credentials(error: object_store::Error) -> io::Error {
    let cause = root_cause(&error);
    let refusal = cause.split_once("status code: ").and_then(|(_, rest)| rest.split(':').next());
    io::Error::other(format!("the request for credentials failed ({})", refusal.unwrap_or(&cause)))
}

/// What gives and renews credentials.
pub(super) enum Provider<T> {
    Library(Arc<dyn CredentialProvider<Credential = T>>),
    Program(Program<T>),
}

impl<T> Provider<T> {
    pub async fn get(&self) -> io::Result<Arc<T>> {
        match self {
            Self::Library(provider) => provider.get_credential().await.map_err(without_credentials),
            Self::Program(program) => program.get().await,
        }
    }
}

/// Credentials, and how long they may be used.
pub(super) type Lease<T> = (T, Duration);

/// A program that prints credentials as JSON. Nothing that it prints goes into a message.
pub(super) struct Program<T> {
    /// What errors call it.
    name: String,
    command: Box<dyn Fn() -> Command + Send + Sync>,
    parse: fn(&Value) -> Option<Lease<T>>,
    latest: tokio::sync::Mutex<Option<Run<T>>>,
}

struct Run<T> {
    outcome: Result<Arc<T>, String>,
    ended: Instant,
    lasts: Duration,
}

impl<T> Program<T> {
    pub fn new(
        name: String,
        command: impl Fn() -> Command + Send + Sync + 'static,
        parse: fn(&Value) -> Option<Lease<T>>,
    ) -> Self {
        Self { name, command: Box::new(command), parse, latest: Default::default() }
    }

    async fn get(&self) -> io::Result<Arc<T>> {
        let mut latest = self.latest.lock().await;
        let run = match latest.take().filter(|run| run.ended.elapsed() < run.lasts) {
            Some(run) => run,
            None => {
                let (outcome, lasts) = match self.run().await {
                    Ok((credentials, lasts)) => (Ok(Arc::new(credentials)), lasts),
                    Err(cause) => (Err(format!("{} {cause}", self.name)), PAUSE_AFTER_FAILURE),
                };
                Run { outcome, ended: Instant::now(), lasts }
            }
        };
        latest.insert(run).outcome.clone().map_err(io::Error::other)
    }

    async fn run(&self) -> Result<Lease<T>, String> {
        let mut command = (self.command)();
        let running = tokio::task::spawn_blocking(move || command.stdin(Stdio::null()).output());
        let ended = tokio::time::timeout(LONGEST_RUN, running).await.map_err(|_| "does not end".to_owned())?;
        let output =
            ended.unwrap_or_else(|error| Err(error.into())).map_err(|error| format!("cannot be run: {error}"))?;
        if !output.status.success() {
            return Err(format!("failed ({}); run it to see why", output.status));
        }
        let document = serde_json::from_slice(&output.stdout).ok();
        document.as_ref().and_then(self.parse).ok_or_else(|| "printed no credentials".to_owned())
    }
}

/// A command line, as the system's shell runs it.
pub(super) fn shell(line: &str) -> Command {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(program);
    command.args([flag, line]);
    command
}

/// Whether a key or a token can go into a header.
pub(super) fn is_printable(secret: &str) -> bool {
    secret.chars().all(|c| c.is_ascii_graphic())
}
