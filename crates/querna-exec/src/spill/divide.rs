//! Divides a store into parts on disk.

use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_expr::size::BATCH_BYTES;
use querna_expr::{Batch, Evaluator, Expr};
use querna_kernels::murmur3::{Variant, hash_bytes};
use querna_source::{Result, Serial};

use super::file::{SpillFile, Spilled};
use super::store::{Store, Stored};
use crate::concat::concat_batches;
use crate::context::Context;
use crate::keys::{ByteLayout, Partitioning};

/// Dividing by hash again after this many rounds would only copy a key that has most of the rows.
pub(crate) const MOST_ROUNDS: u32 = 3;
/// More would make each write too short to be worth its header.
const MOST_PARTS: usize = 128;
/// A thread holds the rows that it is dividing as they were read, joined, and as keys.
const COPIES_WHILE_DIVIDING: usize = 3;

impl Store {
    /// How many parts to divide into, with room for some to be larger than others.
    pub(crate) fn parts_to_make(&self) -> usize {
        (self.parts_needed() * 3).div_ceil(2).min(MOST_PARTS)
    }

    /// Divides the rows so that those with equal `keys` meet in one part. Each round divides differently.
    pub(crate) fn divide_by_hash(
        self,
        context: &Context,
        keys: &[Expr],
        parts: usize,
        round: u32,
    ) -> Result<Vec<Self>> {
        let evaluator = Evaluator::new(keys, &self.columns)?;
        let layout = ByteLayout::new(&keys.iter().map(|key| key.data_type.physical()).collect::<Vec<_>>())?;
        // Seed 0 is for the tables that the parts then go into.
        let part_of = |key: &[u8]| hash_bytes(Variant::Standard, key, round + 1) as usize % parts;
        self.divide(context, parts, |batch| {
            let keys = layout.encode(&evaluate(&evaluator, batch)?)?;
            Ok(keys.iter(0..batch.rows).map(part_of).collect())
        })
    }

    /// Writes each row to the part that `part_of` gives it. Rows keep their order within a part.
    pub(crate) fn divide(
        self,
        context: &Context,
        parts: usize,
        part_of: impl Fn(&Batch) -> Result<Vec<usize>> + Sync,
    ) -> Result<Vec<Self>> {
        context.meter.note(|| format!("spilled {} rows into {parts} parts", self.rows()));
        let (file, mut buffers) = (SpillFile::new(context), self.memory.sibling());
        let copies = COPIES_WHILE_DIVIDING * context.threads();
        let morsel_bytes = buffers.claim(copies * BATCH_BYTES) / copies;
        let write_morsel = |morsel: Self| -> Result<Vec<Option<Spilled>>> {
            let batches = morsel.batches.iter().map(Stored::read).collect::<Result<Vec<_>>>()?;
            let batch = concat_batches(&Serial, &batches)?;
            drop(batches);
            let Partitioning { order, bounds } = Partitioning::new(part_of(&batch)?.into_iter(), parts);
            let write = |rows: &[u32]| (!rows.is_empty()).then(|| file.write(&batch.take(rows)?)).transpose();
            (0..parts).map(|part| write(&order[bounds.of(part)])).collect()
        };
        // A batch that is nearly full is a morsel by itself.
        let written = context.map(self.cut_by_bytes(morsel_bytes / 4 * 3), write_morsel)?;

        let memory = Arc::new(self.memory.sibling());
        let part = |part: usize| {
            let batches = written.iter().filter_map(|morsel| morsel[part].clone()).map(Stored::Disk).collect();
            Self { columns: self.columns.clone(), batches, memory: memory.clone() }
        };
        Ok((0..parts).map(part).collect())
    }
}

/// The keys that rows are divided by.
pub(crate) fn evaluate(keys: &Evaluator, batch: &Batch) -> Result<Vec<ArrayRef>> {
    let columns = keys.clone().evaluate(batch)?;
    columns.iter().map(|column| Ok(column.to_array()?)).collect()
}
