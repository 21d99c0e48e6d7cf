//! The second pass of a group-by that has spilled, where a partition may be too large to finish at once.
//!
//! If groups' states merge, such a partition has too many groups, and is divided by hash again. Aggregates such as
//! `median` keep their rows, so a few groups can outgrow memory too. Those rows are divided by group: into runs of
//! groups that fit, and groups that do not fit even alone.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt32Array;
use querna_expr::types::values;
use querna_expr::{Batch, Column, Symbol, Type};
use querna_source::Result;

use super::chunk::Chunk;
use super::merge::Merge;
use super::spec::{MOST_PARTITION_BITS, OPERATOR, Spec};
use crate::keys::{Grouper, Groups, Partitioning};
use crate::memory::Reservation;
use crate::pipeline::{BatchStream, Batches, Consumer, Pipeline, Producer, fitting_slices};
use crate::spill::{NumberedStore, SpillFile, Store, StoreBuilder};

/// About what a table adds to a row, if each is a group.
const BYTES_PER_GROUP: usize = 32;

/// The results of all partitions.
pub(super) fn finish(output: Vec<Symbol>, merge: Merge) -> Pipeline {
    if !merge.chunks.iter().any(Chunk::is_spilled) {
        return Pipeline::new(output, merge);
    }
    let merge = Arc::new(merge);
    let bytes = |partition: usize| -> usize {
        let held = |chunk: &Chunk| chunk.spilled_bytes(partition) + chunk.rows(partition) * BYTES_PER_GROUP;
        merge.chunks.iter().map(held).sum()
    };
    let Spec { context, calls, key_count, .. } = &*merge.spec;
    let room = context.reserve(OPERATOR).share().max(1);
    let fits = |&partition: &usize| match calls.can_merge() {
        true => bytes(partition) <= room || *key_count == 0,
        false => bytes(partition) <= if context.settings().force_spilling { 0 } else { room },
    };
    let (fitting, large): (Vec<_>, Vec<_>) = (0..merge.morsels()).partition(fits);
    let morsel_bytes = fitting.iter().copied().map(bytes).max().unwrap_or(0);
    let fitting = Pipeline::new(output.clone(), Fitting { merge: merge.clone(), partitions: fitting, morsel_bytes });
    large.into_iter().fold(fitting, |earlier, partition| {
        let (merge, output, parts) = (merge.clone(), output.clone(), bytes(partition).div_ceil(room));
        earlier.chain(Pipeline::deferred(output.clone(), move || match merge.spec.calls.can_merge() {
            true => by_hash(&merge, partition, parts.min(1 << MOST_PARTITION_BITS), &output),
            false => by_groups(&merge, partition, &output),
        }))
    })
}

/// Finishes a partition in so many parts, one after another.
fn by_hash(merge: &Merge, partition: usize, parts: usize, output: &[Symbol]) -> Result<Pipeline> {
    let (spec, file) = (&merge.spec, SpillFile::new(&merge.spec.context));
    let mut divided: Vec<Vec<Chunk>> = (0..parts).map(|_| Vec::new()).collect();
    for chunk in &merge.chunks {
        spec.context.check_cancelled()?;
        chunk.visit(spec, partition, |keys, range, batch| {
            let keys = keys.take_range(range);
            // These hashes agree in the bits that chose the partition, so they are mixed again.
            let part_of = |hash: &u32| ((u64::from(hash.wrapping_mul(0x9E37_79B9)) * parts as u64) >> 32) as usize;
            let hashes = keys.hashes();
            let Partitioning { order, bounds } = Partitioning::new(hashes.iter().map(part_of), parts);
            for (part, chunks) in divided.iter_mut().enumerate().filter(|(part, _)| !bounds.of(*part).is_empty()) {
                let rows = &order[bounds.of(part)];
                chunks.push(Chunk::new(spec, &file, (keys.take(rows), batch.take(rows)?), chunk.origin, 0)?);
            }
            Ok(())
        })?;
    }
    let part = |chunks| Pipeline::new(output.to_vec(), Merge::new(spec.clone(), chunks, 0));
    let parts = divided.into_iter().filter(|chunks| !chunks.is_empty()).map(part);
    Ok(parts.fold(Pipeline::empty(output.to_vec()), Pipeline::chain))
}

/// The partitions that are finished as usual.
struct Fitting {
    merge: Arc<Merge>,
    partitions: Vec<usize>,
    morsel_bytes: usize,
}

impl Producer for Fitting {
    fn morsels(&self) -> usize {
        self.partitions.len()
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        self.merge.clone().open(self.partitions[morsel])
    }

    fn morsel_bytes(&self) -> usize {
        self.morsel_bytes
    }
}

/// The groups of one partition.
struct PartitionGroups {
    keys: Batch,
    sizes: Vec<usize>,
    /// The calls' inputs, and then the number of the group.
    rows: Store,
    memory: Reservation,
}

fn number(merge: &Merge, partition: usize) -> Result<PartitionGroups> {
    let (spec, context) = (&merge.spec, &merge.spec.context);
    let types = spec.calls.inputs().iter().map(|input| input.data_type.clone()).chain([Type::UInt32]);
    let builder = StoreBuilder::new(context, types.map(|data_type| Symbol::new("", data_type)).collect(), OPERATOR);
    let mut rows = builder.start()?;
    let mut grouper = Grouper::new(spec.encoder.clone(), 0, 0)?;
    let (mut sizes, mut memory) = (Vec::new(), context.reserve(OPERATOR));
    for chunk in &merge.chunks {
        context.check_cancelled()?;
        chunk.visit(spec, partition, |keys, range, mut batch| {
            let numbers = grouper.group_encoded(keys, range)?.numbers();
            sizes.resize(grouper.len(), 0);
            numbers.iter().for_each(|&group| sizes[group as usize] += 1);
            memory.resize(grouper.memory_size() + size_of_val(&sizes[..]))?;
            batch.columns.push(Column::Flat(Arc::new(UInt32Array::from(numbers))));
            fitting_slices(batch).into_iter().try_for_each(|slice| builder.consume(&mut rows, 0, slice))
        })?;
    }
    Ok(PartitionGroups {
        keys: Batch::new(grouper.into_columns()?, sizes.len()),
        sizes,
        rows: builder.finish(vec![rows])?,
        memory,
    })
}

fn by_groups(merge: &Arc<Merge>, partition: usize, output: &[Symbol]) -> Result<Pipeline> {
    let PartitionGroups { keys, sizes, rows, memory } = number(merge, partition)?;
    let (context, memory) = (&merge.spec.context, Arc::new(memory));
    let most_rows = rows.rows() / rows.parts_needed();
    let is_huge = |group: usize| sizes[group] > most_rows || group == 0 && context.settings().force_spilling;

    let (mut runs, mut run_of, mut room) = (Vec::<Range<usize>>::new(), Vec::new(), 0);
    for (group, &size) in sizes.iter().enumerate() {
        match runs.last_mut() {
            Some(run) if size <= room => run.end += 1,
            _ => {
                runs.push(group..group + 1);
                room = if is_huge(group) { 0 } else { most_rows };
            }
        }
        room = room.saturating_sub(size);
        run_of.push(runs.len() - 1);
    }
    let run_of_rows = |batch: &Batch| {
        let groups = batch.columns[batch.columns.len() - 1].to_array()?;
        Ok(values::<u32>(&groups).iter().map(|&group| run_of[group as usize]).collect())
    };
    let parts = if runs.len() == 1 { vec![rows] } else { rows.divide(context, runs.len(), run_of_rows)? };

    Ok(runs.into_iter().zip(parts).fold(Pipeline::empty(output.to_vec()), |earlier, (groups, rows)| {
        let (spec, output, memory) = (merge.spec.clone(), output.to_vec(), memory.clone());
        let (mut result, is_huge) = (keys.slice(groups.start, groups.len()), is_huge(groups.start));
        earlier.chain(Pipeline::deferred(output.clone(), move || {
            result.columns.extend(match is_huge {
                true => spec.calls.of_one_group(&spec.context, &NumberedStore::new(rows))?,
                false => in_memory(&spec, rows, groups)?,
            });
            let held = memory.sibling();
            held.hold(&result.columns)?;
            Ok(Store::of(output, [result], held).into_pipeline(&spec.context))
        }))
    }))
}

fn in_memory(spec: &Spec, rows: Store, groups: Range<usize>) -> Result<Vec<Column>> {
    let (mut states, memory) = (spec.calls.start()?, spec.context.reserve(OPERATOR));
    memory.grow(rows.bytes())?;
    for batch in BatchStream::new(&spec.context, rows.into_pipeline(&spec.context), None) {
        let batch = batch?;
        let numbers = batch.columns[batch.columns.len() - 1].to_array()?;
        let numbers = values::<u32>(&numbers).iter().map(|group| group - groups.start as u32).collect();
        states.update(&spec.calls, &Groups::Each(numbers), groups.len(), &batch)?;
    }
    spec.calls.finish(states, groups.len())
}
