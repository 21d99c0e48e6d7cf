//! How rows reach the device: from a pipeline on the CPU, or from the cache.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use arrow::array::{ArrayRef, Int64Array, UInt32Array, new_empty_array};
use querna_cuda::DeviceColumn;
use querna_expr::{Batch, Column, Symbol, Type};
use querna_source::{Backing, Error};

use super::fragment::{Emit, Fragment};
use super::frame::{Dictionary, Frame, Values};
use super::{Attempt, cache};
use crate::context::Context;
use crate::memory::columns_bytes;
use crate::meter::Meter;
use crate::physical::TableScan;
use crate::pipeline::BatchStream;
use crate::pipeline::{ExpandWeights, Pipeline};

/// The most rows that wait on the host for one upload. More would save next to nothing in launches.
pub(super) const STREAMED_ROWS: usize = 1 << 24;

pub(super) fn too_heavy() -> querna_cuda::Error {
    querna_cuda::Error::Unsupported("a row that stands for over 2^63 cells".into())
}

impl Fragment<'_> {
    /// Uploads a pipeline's rows in order, a piece at a time.
    ///
    /// With a name for `weights`, those are one more column. Otherwise a weighted row comes as many times.
    pub(super) fn stream(&self, mut input: Pipeline, weights: Option<&Symbol>, emit: Emit) -> Attempt {
        let columns = input.columns.clone();
        if weights.is_none() {
            input = input.then(columns.clone(), ExpandWeights::new(self.context.settings().batch_rows));
        }
        let mut batches = BatchStream::new(self.context, input, None).peekable();
        let mut previous = None;
        while previous.is_none() || batches.peek().is_some() {
            let (mut piece, mut rows) = (Vec::new(), 0);
            let (reservation, mut has_room) = (self.context.reserve("input to a GPU operator"), true);
            while let Some(batch) = batches.next_if(|_| has_room).transpose()? {
                rows += batch.rows;
                has_room =
                    rows < self.piece_rows().min(STREAMED_ROWS) && reservation.try_grow(columns_bytes(&batch.columns));
                piece.push(batch);
            }
            let arrays = columns.iter().enumerate().map(|(index, symbol)| self.arrays(&piece, index, symbol));
            let arrays = arrays.collect::<Attempt<Vec<_>>>()?;
            let mut uploaded = self.upload_during(&arrays, previous.take().map(|frame| || emit(frame)))?;
            uploaded.extend(weights.map(|_| self.upload_weights(&piece)).transpose()?);
            let named = columns.iter().chain(weights).cloned().zip(uploaded.into_iter().map(Values::from));
            previous = Some(Frame { rows, columns: named.collect() });
        }
        previous.map_or(Ok(()), emit)
    }

    /// Uploads columns from another thread while this one does `work`, so that the copies overlap with its kernels.
    pub(super) fn upload_during(
        &self,
        columns: &[Vec<ArrayRef>],
        work: Option<impl FnOnce() -> Attempt>,
    ) -> Attempt<Vec<DeviceColumn>> {
        let device = self.device;
        let upload = || columns.iter().map(|arrays| device.upload(arrays)).collect::<Result<Vec<_>, _>>();
        let Some(work) = work else { return Ok(upload()?) };
        thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, upload);
            work()?;
            Ok(match helper {
                Ok(helper) => helper.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => upload(),
            }?)
        })
    }

    /// One column of some batches, as at least one array.
    fn arrays(&self, batches: &[Batch], index: usize, symbol: &Symbol) -> Attempt<Vec<ArrayRef>> {
        let mut arrays = self.context.map(batches, |batch| Ok(batch.columns[index].to_array()?))?;
        arrays.push(new_empty_array(&symbol.data_type().physical()));
        Ok(arrays)
    }

    /// Only the weights of fill cross the link.
    fn upload_weights(&self, batches: &[Batch]) -> Attempt<DeviceColumn> {
        let of_run = |run: &[Batch]| -> Attempt<DeviceColumn> {
            if run[0].weights.is_none() {
                return Ok(self.constant(1i64)?.broadcast(run.iter().map(|batch| batch.rows).sum())?);
            }
            let weights = run.iter().flat_map(|batch| batch.weights.iter().flat_map(|weights| weights.iter()));
            let weights = weights.map(|&weight| i64::try_from(weight).ok()).collect::<Option<Vec<_>>>();
            Ok(self.device.upload(&[Arc::new(Int64Array::from(weights.ok_or_else(too_heavy)?))])?)
        };
        let runs = batches.chunk_by(|a, b| a.weights.is_some() == b.weights.is_some()).map(of_run);
        let none = self.constant(1i64)?.slice(0, 0)?;
        Ok(DeviceColumn::concat(&runs.chain([Ok(none)]).collect::<Attempt<Vec<_>>>()?)?)
    }

    /// All rows of a table in memory, before its filters.
    pub(super) fn resident(&self, scan: &TableScan) -> Attempt<Frame> {
        let Backing::Memory(table) = scan.source.backing() else {
            return Err(Error::internal("a file was cached").into());
        };
        let cache = self.cache;
        let mut columns = Vec::new();
        for (position, symbol) in &scan.columns {
            let values = match cache.get(table, *position) {
                Some(values) => values,
                None => {
                    let values = self.load(scan, *position, symbol)?;
                    cache.put(table, *position, values.clone(), cache::budget(self.memory));
                    values
                }
            };
            columns.push((symbol.clone(), values));
        }
        let rows = match columns.first() {
            Some((_, values)) => values.stored.len(),
            None => self.read(scan, Vec::new())?.iter().map(|batch| batch.rows).sum(),
        };
        Ok(Frame { rows, columns })
    }

    fn read(&self, scan: &TableScan, columns: Vec<(usize, Symbol)>) -> Attempt<Vec<Batch>> {
        let output = columns.iter().map(|(_, symbol)| symbol.clone()).collect();
        let unfiltered = TableScan {
            source: scan.source.clone(),
            columns,
            conditions: Vec::new(),
            join_filters: Vec::new(),
            cutoff: None,
            limit: None,
            weighted: false,
            usage: None,
        };
        // The fragment's meter is that of its top operator, which a scan's counters do not belong to.
        let context = Context { meter: Meter::default(), ..self.context.clone() };
        Ok(crate::scan::scan(&context, &unfiltered, output, Vec::new(), None)?.collect(&context)?)
    }

    fn load(&self, scan: &TableScan, position: usize, symbol: &Symbol) -> Attempt<Values> {
        let batches = self.read(scan, vec![(position, symbol.clone())])?;
        let entries = scan.source.statistics(position).dictionary.filter(|_| symbol.data_type() == &Type::Text);
        let values = match entries.and_then(|entries| Some((codes(&batches, &entries)?, entries))) {
            Some((codes, host)) if !codes.is_empty() => {
                let device = self.device.upload(std::slice::from_ref(&host))?;
                Values { stored: self.device.upload(&codes)?, dictionary: Some(Arc::new(Dictionary { host, device })) }
            }
            _ => self.device.upload(&self.arrays(&batches, 0, symbol)?)?.into(),
        };
        Ok(values.with(values.stored.clone().with_bounds()?))
    }
}

/// The codes of each batch's one column, if all are coded against `dictionary`.
fn codes(batches: &[Batch], dictionary: &ArrayRef) -> Option<Vec<ArrayRef>> {
    let codes = |batch: &Batch| match &batch.columns[0] {
        Column::Dictionary { codes, entries } if Arc::ptr_eq(entries, dictionary) => {
            Some(Arc::new(UInt32Array::new(codes.clone(), None)) as ArrayRef)
        }
        _ => None,
    };
    batches.iter().map(codes).collect()
}
