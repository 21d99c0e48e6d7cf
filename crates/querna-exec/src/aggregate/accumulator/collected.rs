//! States that are rows: all of a group's, or those that may still be its first or last.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, take};
use arrow::datatypes::DataType;
use querna_expr::aggregates::{GroupedRows, Holistic};
use querna_expr::stop::paced;
use querna_expr::{Batch, Column, gather};
use querna_kernels::reduce::Groups;
use querna_source::{Error, Result, Serial};

use super::one_value::to_keep;
use super::repeated::Firsts;
use crate::concat::concat;
use crate::keys::Partitioning;
use crate::memory::columns_bytes;
use crate::order::{GroupCutoffs, leading_words, ordered_bytes};

/// A call whose arguments are its value, and then what to order a group's rows by.
#[derive(Clone, PartialEq)]
pub(in crate::aggregate) struct Collection {
    pub(super) outcome: Outcome,
    pub(super) order: Vec<SortOptions>,
    /// Whether a value may still come twice, under different sort keys, and is wanted only where it comes first.
    pub(super) drops_repeats: bool,
    /// Whether the order of the input can change the result.
    pub(in crate::aggregate) depends_on_order: bool,
}

/// What to make of a group's ordered rows.
#[derive(Clone)]
pub(super) enum Outcome {
    OneRow { is_last: bool },
    AllRows(Arc<dyn Holistic>),
}

impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::OneRow { is_last }, Self::OneRow { is_last: other }) => is_last == other,
            (Self::AllRows(own), Self::AllRows(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }
}

pub(in crate::aggregate) struct Collected {
    collection: Collection,
    types: Vec<DataType>,
    candidates: Option<CandidateRows>,
    groups: Vec<u32>,
    batches: Vec<Batch>,
    batch_bytes: usize,
}

impl Collected {
    pub(super) fn new(collection: &Collection, types: &[DataType]) -> Self {
        Self {
            collection: collection.clone(),
            types: types.to_vec(),
            candidates: CandidateRows::of(collection),
            groups: Vec::new(),
            batches: Vec::new(),
            batch_bytes: 0,
        }
    }

    pub(super) fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        let (mut groups, mut args) = (groups.numbers(), args.clone());
        if let Some(candidates) = &mut self.candidates {
            let rows = candidates.among(&groups, group_count, &args, None)?;
            (groups, args) = (gather::values(&groups, &rows), to_keep(args.take(&rows)?, args.rows));
        }
        self.groups.append(&mut groups);
        self.batch_bytes += columns_bytes(&args.columns);
        self.batches.push(args);
        match self.groups.len() > i32::MAX as usize {
            true => Err(Error::unsupported("collecting more than 2 billion values")),
            false => Ok(()),
        }
    }

    pub(super) fn take(&mut self, group_count: usize) -> Result<Column> {
        let Self { collection, types, mut groups, batches, .. } =
            std::mem::replace(self, Self::new(&self.collection, &self.types));
        let whole = |(position, data_type)| {
            let parts: Vec<_> = batches.iter().map(|batch| &batch.columns[position]).collect();
            concat(&Serial, data_type, &parts)
        };
        let mut args = types.iter().enumerate().map(whole).collect::<Result<Vec<_>>>()?;
        let mut weights = weights_of(&batches);
        drop(batches);
        if let (Outcome::AllRows(function), [values], None) = (&collection.outcome, &mut args[..], &weights)
            && function.takes_weights()
            && let Some(firsts) = Firsts::of(values, &groups, group_count)
        {
            (*values, groups) = (values.take(&firsts.rows)?, gather::values(&groups, &firsts.rows));
            weights = Some(firsts.weights);
        }
        let args = args.into_iter().map(|arg| arg.to_array()).collect::<Result<Vec<_>, _>>()?;
        let (values, keys) = (&args[0], &args[1..]);

        let Partitioning { mut order, bounds } = by_group(&groups, group_count);
        if !keys.is_empty() {
            let keys = ordered_bytes(keys, &collection.order)?;
            let mut key = paced(|row: u32| keys.row(row as usize));
            (0..group_count).for_each(|group| order[bounds.of(group)].sort_by_key(|&row| key(row)));
        }
        let groups = (0..group_count).map(|group| &order[bounds.of(group)]);
        Ok(Column::Flat(match &collection.outcome {
            Outcome::OneRow { is_last } => {
                let picked = groups.map(|rows| if *is_last { rows.last() } else { rows.first() }.copied());
                take(values, &picked.collect::<UInt32Array>(), None)?
            }
            Outcome::AllRows(function) if collection.drops_repeats => {
                let firsts = without_repeats(values, groups)?;
                let groups = firsts.iter().map(Vec::as_slice).collect();
                function.finish(&GroupedRows { values, weights: None, groups })?
            }
            Outcome::AllRows(function) => {
                function.finish(&GroupedRows { values, weights: weights.as_deref(), groups: groups.collect() })?
            }
        }))
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.groups[..]) + self.batch_bytes
    }
}

fn by_group(groups: &[u32], group_count: usize) -> Partitioning {
    let counts_up = |round: &[u32]| round.iter().zip(0..).fold(true, |all, (&group, place)| all & (group == place));
    match group_count > 1 && groups.len().is_multiple_of(group_count) && groups.chunks(group_count).all(counts_up) {
        true => Partitioning::in_turn(group_count as u32, (groups.len() / group_count) as u32),
        false => Partitioning::new(groups.iter().map(|&group| group as usize), group_count),
    }
}

/// The weight of each row, if any has one.
fn weights_of(batches: &[Batch]) -> Option<Vec<u64>> {
    batches.iter().find(|batch| batch.weights.is_some())?;
    let mut all = Vec::new();
    for batch in batches {
        match &batch.weights {
            Some(weights) => all.extend_from_slice(weights),
            None => all.resize(all.len() + batch.rows, 1),
        }
    }
    Some(all)
}

/// The first row of each value in each group.
fn without_repeats<'a>(values: &ArrayRef, groups: impl Iterator<Item = &'a [u32]>) -> Result<Vec<Vec<u32>>> {
    let values = ordered_bytes(std::slice::from_ref(values), &[SortOptions::default()])?;
    let firsts = |rows: &[u32]| {
        let mut seen = HashSet::new();
        rows.iter().copied().filter(|&row| seen.insert(values.row(row as usize))).collect()
    };
    Ok(groups.map(firsts).collect())
}

/// Finds the rows that may still be the first or last of their group, as `arg_min` and `last` ask.
pub(in crate::aggregate) struct CandidateRows {
    /// How the second argument orders rows. Without one, they are in order as they come.
    order: Option<SortOptions>,
    is_last: bool,
    cutoffs: GroupCutoffs,
    seen_rows: u64,
}

impl CandidateRows {
    /// `None` if the call's result depends on more than one row.
    pub(in crate::aggregate) fn of(collection: &Collection) -> Option<Self> {
        let Outcome::OneRow { is_last } = collection.outcome else { return None };
        let order = collection.order.first().copied();
        Some(Self { order, is_last, cutoffs: GroupCutoffs::new(1, false), seen_rows: 0 })
    }

    /// The candidates among some rows. A row outside `eligible` beats none, and stays only to show that its group exists.
    pub(in crate::aggregate) fn among(
        &mut self,
        groups: &[u32],
        group_count: usize,
        args: &Batch,
        eligible: Option<&BooleanBuffer>,
    ) -> Result<Vec<u32>> {
        let mut words = match self.order {
            Some(options) => leading_words(&args.columns[1].to_array()?, options),
            None => (self.seen_rows..).take(args.rows).collect(),
        };
        self.seen_rows += args.rows as u64;
        if self.is_last {
            words.iter_mut().for_each(|word| *word = !*word);
        }
        if let Some(eligible) = eligible {
            (!eligible).set_indices().for_each(|row| words[row] = u64::MAX);
        }
        let mut rows = self.cutoffs.admit(groups, group_count, &words);
        rows.retain(|&row| self.cutoffs.is_still_wanted(groups[row as usize], words[row as usize]));
        Ok(rows)
    }
}
