//! What all object stores share, over a [`Protocol`] that spells each request.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::Engine;
use super::exchange::{Attempt, get_part, retrying};
use super::listing::{self, Page, PageRequest, names_object};
use crate::Access;
use crate::remote::server::{Depth, InFlight, Index, Listing, Part, Reply, Server, Version};
use crate::remote::store::{Condition, Store, Upload};

/// One bucket of one cloud. What gives an [`Attempt`] is tried again by its caller, so it must bear being repeated.
pub(super) trait Protocol: Send + Sync + 'static {
    fn is_anonymous(&self) -> bool;

    fn get(&self, key: &str, part: Part) -> impl Future<Output = Attempt<Option<Reply>>> + Send;

    fn head(&self, key: &str) -> impl Future<Output = Attempt<Option<Version>>> + Send;

    fn page(&self, request: &PageRequest) -> impl Future<Output = Attempt<Page>> + Send;

    /// Tells whether the condition held, if there is one.
    fn put(&self, key: &str, bytes: Bytes, condition: Option<&Condition>)
    -> impl Future<Output = Attempt<bool>> + Send;

    fn delete(&self, key: &str) -> impl Future<Output = Attempt<()>> + Send;

    fn copy(self: Arc<Self>, from: &str, to: &str, len: u64) -> impl Future<Output = io::Result<()>> + Send;

    /// Gives the id of a new upload in parts.
    fn begin(&self, key: &str) -> impl Future<Output = Attempt<String>> + Send;

    /// Gives what [`complete`](Self::complete) knows the part by. Numbers start at 0.
    fn put_part(&self, upload: &Begun, number: usize, bytes: Bytes) -> impl Future<Output = Attempt<String>> + Send;

    fn complete(&self, upload: &Begun, parts: &[String]) -> impl Future<Output = io::Result<()>> + Send;

    /// Frees the parts of an upload that will not be completed.
    fn abandon(&self, upload: &Begun) -> impl Future<Output = io::Result<()>> + Send;
}

/// An upload in parts.
pub(super) struct Begun {
    pub key: String,
    pub id: String,
}

pub(super) struct Cloud<P> {
    engine: &'static Engine,
    protocol: Arc<P>,
    identity: u64,
}

impl<P> Clone for Cloud<P> {
    fn clone(&self) -> Self {
        Self { engine: self.engine, protocol: self.protocol.clone(), identity: self.identity }
    }
}

impl<P: Protocol> Cloud<P> {
    pub fn server(engine: &'static Engine, protocol: Arc<P>, identity: u64) -> Arc<dyn Server> {
        Arc::new(Self { engine, protocol, identity })
    }

    fn start<T: Send + 'static>(&self, request: impl Future<Output = io::Result<T>> + Send + 'static) -> InFlight<T> {
        let is_anonymous = self.protocol.is_anonymous();
        self.engine.start(async move {
            request.await.map_err(|error| match error.kind() {
                ErrorKind::PermissionDenied if is_anonymous => {
                    io::Error::new(error.kind(), format!("{error} to a request with no credentials"))
                }
                _ => error,
            })
        })
    }

    /// What a request takes along to its thread.
    fn own(&self, key: &str) -> (Arc<P>, String) {
        (self.protocol.clone(), key.to_owned())
    }
}

impl<P: Protocol> Server for Cloud<P> {
    fn identity(&self) -> u64 {
        self.identity
    }

    fn get(&self, key: &str, part: Part, _: &Access) -> InFlight<Option<Reply>> {
        let (bucket, key) = self.own(key);
        self.start(async move {
            if names_object(&key) { get_part(part, |it| bucket.get(&key, it)).await } else { Ok(None) }
        })
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }

    fn store(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(self.clone()))
    }
}

impl<P: Protocol> Index for Cloud<P> {
    fn head(&self, key: &str) -> InFlight<Option<Version>> {
        let (bucket, key) = self.own(key);
        self.start(async move { if names_object(&key) { retrying(|| bucket.head(&key)).await } else { Ok(None) } })
    }

    fn list(&self, prefix: &str, depth: Depth, enough: usize) -> InFlight<Listing> {
        let (bucket, prefix) = self.own(prefix);
        self.start(async move { listing::list(&*bucket, &prefix, depth, enough).await })
    }
}

impl<P: Protocol> Store for Cloud<P> {
    fn put(&self, key: &str, bytes: Vec<u8>) -> InFlight<()> {
        let ((bucket, key), bytes) = (self.own(key), Bytes::from(bytes));
        self.start(async move { retrying(|| bucket.put(&key, bytes.clone(), None)).await.map(drop) })
    }

    fn put_if(&self, key: &str, bytes: Vec<u8>, condition: Condition) -> InFlight<bool> {
        let ((bucket, key), bytes) = (self.own(key), Bytes::from(bytes));
        self.start(async move { retrying(|| bucket.put(&key, bytes.clone(), Some(&condition))).await })
    }

    fn upload(&self, key: &str) -> Box<dyn Upload> {
        let (begun, parts, is_complete) = Default::default();
        let arrivals = Semaphore::new(0);
        Box::new(Arc::new(Parts { cloud: self.clone(), key: key.to_owned(), begun, parts, arrivals, is_complete }))
    }

    fn copy(&self, from: &str, to: &str, len: u64) -> InFlight<()> {
        let ((bucket, from), to) = (self.own(from), to.to_owned());
        self.start(async move { bucket.copy(&from, &to, len).await })
    }

    fn delete(&self, key: &str) -> InFlight<()> {
        let (bucket, key) = self.own(key);
        self.start(async move { retrying(|| bucket.delete(&key)).await })
    }
}

/// An upload whose requests run at once, and wait for each other where they must.
struct Parts<P> {
    cloud: Cloud<P>,
    key: String,
    begun: OnceCell<Begun>,
    parts: Mutex<BTreeMap<usize, String>>,
    /// A permit for each part that has arrived. It is closed when one fails.
    arrivals: Semaphore,
    is_complete: AtomicBool,
}

impl<P: Protocol> Parts<P> {
    async fn begun(&self) -> io::Result<&Begun> {
        let begin = || async {
            let id = retrying(|| self.cloud.protocol.begin(&self.key)).await?;
            Ok(Begun { key: self.key.clone(), id })
        };
        self.begun.get_or_try_init(begin).await
    }

    async fn send(&self, number: usize, bytes: Bytes) -> io::Result<()> {
        let begun = self.begun().await?;
        let receipt = retrying(|| self.cloud.protocol.put_part(begun, number, bytes.clone())).await?;
        self.parts.lock().insert(number, receipt);
        self.arrivals.add_permits(1);
        Ok(())
    }

    async fn complete(&self, count: u32) -> io::Result<()> {
        self.arrivals.acquire_many(count).await.map_err(|_| io::Error::other("a part was not uploaded"))?.forget();
        let parts: Vec<String> = std::mem::take(&mut *self.parts.lock()).into_values().collect();
        self.cloud.protocol.complete(self.begun().await?, &parts).await?;
        self.is_complete.store(true, Ordering::Release);
        Ok(())
    }
}

impl<P: Protocol> Upload for Arc<Parts<P>> {
    fn part(&self, number: u32, bytes: Vec<u8>) -> InFlight<()> {
        let upload = self.clone();
        self.cloud.start(async move {
            upload.send(number as usize, bytes.into()).await.inspect_err(|_| upload.arrivals.close())
        })
    }

    fn finish(&self, parts: u32) -> InFlight<()> {
        let upload = self.clone();
        self.cloud.start(async move { upload.complete(parts).await })
    }

    fn abandon(&self) -> InFlight<()> {
        let upload = self.clone();
        self.cloud.start(async move {
            match upload.begun.get().filter(|_| !upload.is_complete.load(Ordering::Acquire)) {
                Some(begun) => upload.cloud.protocol.abandon(begun).await,
                None => Ok(()),
            }
        })
    }
}

/// The results of requests that run at once, in order. The first failure ends the others.
pub(super) async fn all<T, F>(requests: Vec<F>) -> io::Result<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = io::Result<T>> + Send + 'static,
{
    let (mut running, mut results) = (tokio::task::JoinSet::new(), BTreeMap::new());
    for (number, request) in requests.into_iter().enumerate() {
        running.spawn(async move { (number, request.await) });
    }
    while let Some(ended) = running.join_next().await {
        let (number, result) = ended?;
        results.insert(number, result?);
    }
    Ok(results.into_values().collect())
}
