//! Results that can be awaited under any runtime. Each query has a thread of its own, which wakes its task.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use arrow::array::RecordBatch;
use parking_lot::{Condvar, Mutex};
use serde::de::DeserializeOwned;

use crate::error::guarded;
use crate::{CancelToken, DataFrame, Error, ErrorKind, Result, Session};

impl Session {
    /// Runs `work` on a thread of its own, with this session. Dropping the future stops the queries of `work`.
    ///
    /// ```
    /// # async fn example(session: querna::Session) -> querna::Result<()> {
    /// let removed = session.spawn(|session| session.execute("DELETE FROM stock WHERE units = ?", [0])).await?;
    /// # Ok(()) }
    /// ```
    pub fn spawn<T: Send + 'static>(&self, work: impl FnOnce(&Session) -> Result<T> + Send + 'static) -> Pending<T> {
        let session = self.clone();
        Pending(Handover::start(self, move |token, give| _ = give(work(&session.with_cancel(token)))))
    }
}

impl DataFrame {
    /// [`collect`](Self::collect) as a future. Dropping it stops the query.
    pub fn collect_async(&self) -> Pending<Vec<RecordBatch>> {
        self.spawn(Self::collect)
    }

    /// [`rows`](Self::rows) as a future. Dropping it stops the query.
    pub fn rows_async<T: DeserializeOwned + Send + 'static>(&self) -> Pending<Vec<T>> {
        self.spawn(Self::rows)
    }

    /// [`stream`](Self::stream) for async code. It computes little ahead of its reader, and dropping it stops the query.
    pub fn stream_async(&self) -> AsyncStream {
        let frame = self.clone();
        AsyncStream(Handover::start(self.session(), move |token, give| match frame.with_cancel(token).stream() {
            Ok(mut batches) => while batches.next_batch().transpose().is_some_and(give) {},
            Err(error) => _ = give(Err(error)),
        }))
    }

    fn spawn<T: Send + 'static>(&self, run: fn(&Self) -> Result<T>) -> Pending<T> {
        let frame = self.clone();
        Pending(Handover::start(self.session(), move |token, give| _ = give(run(&frame.with_cancel(token)))))
    }
}

/// The outcome of work that has started. Dropping it stops the work's queries.
#[must_use = "dropping it stops its query"]
pub struct Pending<T>(Handover<T>);

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let taken = || Err(Error::invalid("the future was polled after it gave its result"));
        self.0.poll(context.waker()).map(|result| result.unwrap_or_else(taken))
    }
}

/// The batches of a query in order, as a [`futures_core::Stream`]. Dropping it stops the query.
#[must_use = "dropping it stops its query"]
pub struct AsyncStream(Handover<RecordBatch>);

impl AsyncStream {
    /// The next batch, which is never empty, or `None` at the end and after an error.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        std::future::poll_fn(|context| self.0.poll(context.waker())).await.transpose()
    }
}

impl futures_core::Stream for AsyncStream {
    type Item = Result<RecordBatch>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll(context.waker())
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

impl fmt::Debug for AsyncStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncStream").finish_non_exhaustive()
    }
}

/// The task's end of a place for one item at a time.
struct Handover<T> {
    slot: Arc<Slot<T>>,
    token: CancelToken,
}

struct Slot<T> {
    state: Mutex<State<T>>,
    emptied: Condvar,
}

struct State<T> {
    item: Option<Result<T>>,
    waker: Option<Waker>,
    /// Whether the thread has ended, or the task has let go.
    is_closed: bool,
}

impl<T: Send + 'static> Handover<T> {
    /// `produce` gets a way to give an item, which tells whether more are wanted.
    fn start(
        session: &Session,
        produce: impl FnOnce(&CancelToken, &dyn Fn(Result<T>) -> bool) + Send + 'static,
    ) -> Self {
        let state = Mutex::new(State { item: None, waker: None, is_closed: false });
        let slot = Arc::new(Slot { state, emptied: Condvar::new() });
        let token = session.token().map_or_else(CancelToken::new, CancelToken::child);
        let (shared, stop) = (slot.clone(), token.clone());
        let started = std::thread::Builder::new().name("querna".into()).spawn(move || {
            let produced = guarded(|| {
                produce(&stop, &|item| shared.give(item));
                Ok(())
            });
            produced.unwrap_or_else(|panic| _ = shared.give(Err(panic)));
            shared.close();
        });
        if let Err(error) = started {
            slot.give(Err(Error::new(ErrorKind::Io, format!("cannot start a thread for the query: {error}"))));
            slot.close();
        }
        Self { slot, token }
    }
}

impl<T> Handover<T> {
    fn poll(&self, waker: &Waker) -> Poll<Option<Result<T>>> {
        let mut state = self.slot.state.lock();
        if state.item.is_none() && !state.is_closed {
            state.waker = Some(waker.clone());
            return Poll::Pending;
        }
        self.slot.emptied.notify_one();
        Poll::Ready(state.item.take())
    }
}

impl<T> Drop for Handover<T> {
    fn drop(&mut self) {
        self.token.cancel();
        self.slot.close();
    }
}

impl<T> Slot<T> {
    fn give(&self, item: Result<T>) -> bool {
        let mut state = self.state.lock();
        self.emptied.wait_while(&mut state, |state| state.item.is_some() && !state.is_closed);
        state.item = Some(item);
        let (waker, is_wanted) = (state.waker.take(), !state.is_closed);
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        is_wanted
    }

    fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let waker = state.waker.take();
        drop(state);
        self.emptied.notify_one();
        waker.into_iter().for_each(Waker::wake);
    }
}
