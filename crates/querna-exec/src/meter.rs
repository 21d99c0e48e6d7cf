//! What `EXPLAIN ANALYZE` learns of one operator.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

/// Counts one operator's rows and time. The default counts nothing.
#[derive(Clone, Default)]
pub(crate) struct Meter(Option<Arc<Readings>>);

#[derive(Default)]
struct Readings {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
    notes: Mutex<Vec<String>>,
    scan: Mutex<Option<Counters>>,
}

type Counters = Box<dyn Fn() -> Vec<(&'static str, u64)> + Send>;

impl Meter {
    pub(crate) fn on() -> Self {
        Self(Some(Arc::default()))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = self.0.as_ref().map(|readings| (readings, Instant::now()));
        let result = work();
        if let Some((readings, start)) = started {
            readings.nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }

    pub(crate) fn count(&self, rows: usize) {
        if let Some(readings) = &self.0 {
            readings.rows.fetch_add(rows as u64, Ordering::Relaxed);
        }
    }

    /// Records a choice that the operator made from its data.
    pub(crate) fn note(&self, note: impl FnOnce() -> String) {
        if let Some(readings) = &self.0 {
            readings.notes.lock().push(note());
        }
    }

    /// Has the scan's own counters reported too.
    pub(crate) fn watch(&self, counters: impl Fn() -> Vec<(&'static str, u64)> + Send + 'static) {
        if let Some(readings) = &self.0 {
            *readings.scan.lock() = Some(Box::new(counters));
        }
    }

    /// What has been measured, in words.
    pub(crate) fn report(&self) -> Vec<String> {
        let Some(readings) = &self.0 else { return Vec::new() };
        let milliseconds = readings.nanoseconds.load(Ordering::Relaxed) as f64 / 1e6;
        let mut report = vec![format!("gave {} rows in {milliseconds:.2} ms", readings.rows.load(Ordering::Relaxed))];
        report.extend(readings.notes.lock().iter().cloned());
        let counters = readings.scan.lock().as_ref().map(|counters| counters()).unwrap_or_default();
        report.extend(counters.into_iter().map(|(name, count)| format!("{name}: {count}")));
        report
    }
}
