//! The consumer of a group-by's input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use querna_expr::{Batch, Symbol};
use querna_source::{Result, Serial, Workers};

use super::chunk::Chunk;
use super::local::Local;
use super::merge::Merge;
use super::spec::Spec;
use super::spilled;
use crate::keys::Encoder;
use crate::pipeline::{Consumer, Pipeline};

/// Fewer groups than this are merged by one thread. Measured: 20,000 groups take 2.8 ms on one and 2.3 ms on two, and
/// 5,000 the same either way.
const FEW_GROUPS: usize = 1 << 12;

pub(super) struct FirstPass {
    spec: Arc<Spec>,
    numbering: Option<TextNumbering>,
    output: Vec<Symbol>,
}

/// Keys in which texts are numbered pack into a word, but the texts cannot spill. So if they outgrow their memory, each
/// thread encodes its keys anew without numbers.
struct TextNumbering {
    is_given_up: AtomicBool,
    without: Arc<Spec>,
}

impl FirstPass {
    /// If the keys of `spec` have numbered texts, `unnumbered` encodes them without.
    pub(super) fn new(spec: Spec, unnumbered: Option<Encoder>, output: Vec<Symbol>) -> Self {
        let numbering = unnumbered.map(|encoder| {
            let without = Spec { encoder, texts_memory: Arc::new(Mutex::new(spec.memory.sibling())), ..spec.clone() };
            TextNumbering { is_given_up: AtomicBool::new(false), without: Arc::new(without) }
        });
        Self { spec: Arc::new(spec), numbering, output }
    }

    fn current_spec(&self) -> &Arc<Spec> {
        match &self.numbering {
            Some(numbering) if numbering.is_given_up.load(Relaxed) => &numbering.without,
            _ => &self.spec,
        }
    }

    fn charge_numbered_texts(&self) {
        let Some(numbering) = self.numbering.as_ref().filter(|numbering| !numbering.is_given_up.load(Relaxed)) else {
            return;
        };
        let has_room = self.spec.texts_memory.lock().try_resize(self.spec.encoder.memory_size());
        if !has_room && !numbering.is_given_up.swap(true, Relaxed) {
            self.spec.context.meter.note(|| "gave up numbering its texts".into());
        }
    }

    fn bring_up_to_date(&self, local: &mut Local) -> Result<()> {
        let spec = self.current_spec();
        if !Arc::ptr_eq(&local.spec, spec) {
            *local = std::mem::replace(local, Local::new(spec.clone())?).encoded_by(spec.clone())?;
        }
        Ok(())
    }
}

impl Consumer for FirstPass {
    type Local = Local;
    type Output = Pipeline;

    fn start(&self) -> Result<Local> {
        Local::new(self.current_spec().clone())
    }

    fn consume(&self, local: &mut Local, morsel: usize, batch: Batch) -> Result<()> {
        self.bring_up_to_date(local)?;
        local.add(morsel, batch)?;
        self.charge_numbered_texts();
        Ok(())
    }

    fn finish(&self, mut locals: Vec<Local>) -> Result<Pipeline> {
        let spec = self.current_spec();
        let outdated = locals.iter_mut().filter(|local| !Arc::ptr_eq(&local.spec, spec));
        spec.context.map(outdated, |local| self.bring_up_to_date(local))?;

        let pending: usize = locals.iter().map(Local::pending).sum();
        let is_small = locals.iter().all(Local::is_whole) && pending < FEW_GROUPS;
        let bits = if is_small { 0 } else { spec.partition_bits };
        let workers: &dyn Workers = if is_small { &Serial } else { &spec.context };
        let mut chunks: Vec<_> = workers.map(locals, |local| local.finish(bits))?.into_iter().flatten().collect();

        let finest_bits = chunks.iter().map(Chunk::partition_bits).fold(bits, u32::max);
        if finest_bits > bits {
            chunks = workers.map(chunks, |chunk| chunk.refined(finest_bits))?;
        }
        Ok(spilled::finish(self.output.clone(), Merge::new(spec.clone(), chunks, finest_bits)).bounded())
    }
}
