//! The protocols, and the threads and connections that speak them. Nothing starts until the first request.

#[cfg(feature = "azure")]
mod azure;
mod call;
mod cloud;
mod credentials;
mod exchange;
#[cfg(feature = "gcs")]
mod gcs;
mod http;
mod listing;
mod s3;

use std::collections::HashMap;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::{Host, Url};

use super::server::{InFlight, Server};
use crate::address::{Address, Bucket};
use crate::{Network, RaiseOnDrop, Signal};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

/// A reply that trickles is given up after this many timeouts.
const TIMEOUTS_PER_REQUEST: u32 = 30;

const REQUESTS_PER_HOST: usize = 64;

const MOST_THREADS: usize = 8;

pub(super) fn connect(url: &str, address: &Address, network: &Network) -> io::Result<Arc<dyn Server>> {
    let (engine, timeout) = (Engine::get()?, network.http_timeout.unwrap_or(DEFAULT_TIMEOUT));
    Ok(match address.bucket() {
        Some(Bucket::S3(name)) => s3::connect(engine, name, network, timeout)?,
        #[cfg(feature = "gcs")]
        Some(Bucket::Google(name)) => gcs::connect(engine, name, network, timeout)?,
        #[cfg(not(feature = "gcs"))]
        Some(Bucket::Google(_)) => return Err(crate::address::no_cloud("gcs")),
        #[cfg(feature = "azure")]
        Some(Bucket::Azure(container)) => azure::connect(engine, container, network, timeout)?,
        #[cfg(not(feature = "azure"))]
        Some(Bucket::Azure(_)) => return Err(crate::address::no_cloud("azure")),
        None => Arc::new(http::Web::new(engine, url, timeout)?),
    })
}

/// What all sessions of a process share.
struct Engine {
    process: u32,
    runtime: Runtime,
    hosts: Recent<(String, Duration), Connections>,
    buckets: Recent<s3::Configuration, s3::Bucket>,
    #[cfg(feature = "gcs")]
    google_buckets: Recent<gcs::Configuration, gcs::Bucket>,
    #[cfg(feature = "azure")]
    containers: Recent<azure::Configuration, azure::Container>,
}

/// The connections to one host.
struct Connections {
    client: reqwest::Client,
    permits: Arc<Semaphore>,
}

impl Connections {
    async fn permit(&self) -> io::Result<OwnedSemaphorePermit> {
        self.permits.clone().acquire_owned().await.map_err(io::Error::other)
    }
}

impl Engine {
    fn get() -> io::Result<&'static Self> {
        static ENGINE: Mutex<Option<&'static Engine>> = Mutex::new(None);
        let (mut engine, process) = (ENGINE.lock(), std::process::id());
        // A forked child has the memory of its parent's runtime, but not the threads.
        if let Some(engine) = engine.filter(|engine| engine.process == process) {
            return Ok(engine);
        }
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(threads).thread_name("querna-network").enable_all().build()?;
        Ok(engine.insert(Box::leak(Box::new(Self {
            process,
            runtime,
            hosts: Recent::new(),
            buckets: Recent::new(),
            #[cfg(feature = "gcs")]
            google_buckets: Recent::new(),
            #[cfg(feature = "azure")]
            containers: Recent::new(),
        }))))
    }

    fn start<T: Send + 'static>(&self, request: impl Future<Output = io::Result<T>> + Send + 'static) -> InFlight<T> {
        let (sender, answer) = mpsc::sync_channel(1);
        let ended = Arc::new(Signal::default());
        let announcement = RaiseOnDrop(ended.clone());
        let abort: Box<dyn Fn() + Send> = if self.process == std::process::id() {
            let task = self.runtime.spawn(async move {
                _ = sender.try_send(request.await);
                drop(announcement);
            });
            Box::new(move || task.abort())
        } else {
            _ = sender.try_send(Err(io::Error::other("it was opened before this process was forked; open it again")));
            Box::new(|| {})
        };
        InFlight { answer, ended, abort }
    }

    fn connections(&self, url: &Url, timeout: Duration) -> io::Result<Arc<Connections>> {
        self.hosts.get((url.origin().ascii_serialization(), timeout), || {
            let mut builder = reqwest::Client::builder()
                .user_agent(concat!("querna/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .http1_only()
                .connect_timeout(timeout)
                .read_timeout(timeout)
                .timeout(timeout.saturating_mul(TIMEOUTS_PER_REQUEST));
            if is_loopback(url) {
                // A proxy's loopback is another machine's. Plain HTTP is spared the reading of the system's certificates.
                builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.no_proxy();
            }
            let client = builder.build().map_err(|error| io::Error::other(root_cause(&error)))?;
            Ok(Connections { client, permits: Arc::new(Semaphore::new(REQUESTS_PER_HOST)) })
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Values that are costly to make, of which a long-lived process keeps only so many.
struct Recent<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K: Eq + Hash, V> Recent<K, V> {
    const MOST: usize = 64;

    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, make: impl FnOnce() -> io::Result<V>) -> io::Result<Arc<V>> {
        let mut values = self.0.lock();
        if let Some(value) = values.get(&key) {
            return Ok(value.clone());
        } else if values.len() == Self::MOST {
            values.clear();
        }
        let value = Arc::new(make()?);
        values.insert(key, value.clone());
        Ok(value)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The outer errors quote the URL.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    crate::without_secrets(&causes.last().unwrap_or(error).to_string()).into_owned()
}
