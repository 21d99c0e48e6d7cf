//! `EXPLAIN`: the plan as an indented tree, with what each operator did if it ran.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_plan::{Plan, PlanProperties};
use querna_source::Morsels;

use crate::device::Placement;

/// Counts one operator's rows and time. The default counts nothing.
#[derive(Clone, Default)]
pub(crate) struct Meter(Option<Arc<Readings>>);

#[derive(Default)]
struct Readings {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
    notes: Mutex<Vec<String>>,
    scan: Mutex<Option<Arc<dyn Morsels>>>,
}

impl Meter {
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
    pub(crate) fn watch(&self, scan: &Arc<dyn Morsels>) {
        if let Some(readings) = &self.0 {
            *readings.scan.lock() = Some(scan.clone());
        }
    }
}

/// The meters of a plan's nodes, by address: the plan must not move while this lives.
#[derive(Default)]
pub(crate) struct Profile(HashMap<*const Plan, Arc<Readings>>);

impl Profile {
    pub(crate) fn meter(&mut self, node: &Plan) -> Meter {
        Meter(Some(self.0.entry(node).or_default().clone()))
    }

    pub(crate) fn render(&self, plan: &Plan, known: &PlanProperties, placement: &Placement) -> String {
        let mut text = String::new();
        self.render_node(plan, known, placement, 0, &mut text);
        text
    }

    fn render_node(&self, node: &Plan, known: &PlanProperties, placement: &Placement, depth: usize, text: &mut String) {
        let mut properties = vec![placement.describe(node), format!("about {:.0} rows", known.rows(node))];
        if let Some(readings) = self.0.get(&std::ptr::from_ref(node)) {
            let milliseconds = readings.nanoseconds.load(Ordering::Relaxed) as f64 / 1e6;
            properties.push(format!("gave {} rows in {milliseconds:.2} ms", readings.rows.load(Ordering::Relaxed)));
            properties.extend(readings.notes.lock().iter().cloned());
            let counters = readings.scan.lock().as_ref().map(|scan| scan.counters()).unwrap_or_default();
            properties.extend(counters.into_iter().map(|(name, count)| format!("{name}: {count}")));
        }
        let _ = writeln!(text, "{:indent$}{}  [{}]", "", node.describe(), properties.join("; "), indent = 2 * depth);
        for input in node.inputs() {
            self.render_node(input, known, placement, depth + 1, text);
        }
    }
}
