//! A join's build side: its rows in one piece, indexed by key.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use querna_expr::types::is_stored_as_integer;
use querna_expr::{Batch, Column, Expr, Scalar, Symbol, integer_bounds, size};
use querna_kernels::murmur3::Variant;
use querna_plan::JoinKey;
use querna_source::{Error, Result, Workers};

use super::directory::{CHUNK_ROWS, Chunk, Index, fits_bitmap};
use super::ranges::{Inequality, Ranges};
use crate::bitmap::Bitmap;
use crate::columns::{fits_in_i64, read_by};
use crate::concat::{FEW_ROWS, concat, concat_with_null};
use crate::context::Context;
use crate::key_filter::{BuildKeys, KeySet};
use crate::keys::{Encoder, KeyColumn};
use crate::memory::Reservation;
use crate::parallel_vec;
use crate::physical::HashJoin;
use crate::pipeline::slices;
use crate::spill::Store;

/// A filter that has to be built pays only when many more rows will be tested than put in. Measured: at 4 rows to a key
/// it costs 35% with 5 million keys and saves 16% with one million, at 12 it saves 16%, and at 400 it saves 63%.
const PROBES_PER_FILTER_KEY: f64 = 12.0;
/// Naming a key to a source, so that it can skip chunks, costs as much as a few hundred probes. Measured: a list that
/// skips nothing costs half as much again at 60 rows to a key, and nothing at 20,000.
const PROBES_PER_LISTED_KEY: f64 = 20_000.0;
/// Measured on TPC-H in memory: 8 and 128 are within 1%.
const ALWAYS_LISTED_KEYS: usize = 32;

/// With fewer rows to a key than this, trying each is faster than searching them. Measured, trying against searching:
/// 48 and 82 ms with 16 rows, 192 and 113 ms with 64.
const SEARCHED_CHAIN: usize = 32;

/// A row's number in its shard, in the table and in its chain.
const INDEX_BYTES_PER_ROW: usize = 12;
/// A key is encoded, sorted by shard and put in the table.
const KEY_COPIES: usize = 3;
/// A row's bounds, their order, and the sort that finds it.
const RANGE_BYTES_PER_ROW: usize = 64;

pub(crate) struct JoinTable {
    pub(super) spec: HashJoin,
    pub(super) rows: usize,
    /// The columns that are read for pairs. If the join pads, row number `rows` is NULL in each.
    pub(super) payload: Vec<Column>,
    pub(super) payload_symbols: Vec<Symbol>,
    pub(super) encoder: Encoder,
    pub(super) index: Index,
    /// Searches the rows of a key in place of their chain.
    pub(super) ranges: Option<Ranges>,
    /// Whether a row can match nothing because its key is NULL.
    pub(super) has_null_key: bool,
    /// Which rows have had a pair, if the join has a tail.
    pub(super) paired: Vec<AtomicBool>,
    /// For each key, what to tell the scans of the probe side.
    pub(super) filters: Vec<Option<BuildKeys>>,
    _memory: Reservation,
}

impl JoinTable {
    /// `memory` has been charged for the work, and keeps what the table needs.
    pub(super) fn build(context: &Context, spec: HashJoin, input: Store, mut memory: Reservation) -> Result<Self> {
        let given: Vec<_> = spec.right.iter().map(Expr::column).collect();
        let payload_symbols = read_by(given.iter().chain(spec.pair_exprs()), &input.columns);
        let input_memory = input.charge();
        let (keys, payload) = gather_rows(context, &spec, input, &payload_symbols)?;
        let rows = keys.rows;
        let key_chunks: Vec<_> = slices(keys, CHUNK_ROWS).collect();
        let key_columns =
            (spec.keys.iter().enumerate()).map(|(position, key)| measure(context, key, &key_chunks, position));
        let key_columns = key_columns.collect::<Result<Vec<_>>>()?;
        let encoder = Encoder::new(&key_columns, Variant::Standard)?;
        let chunks = context.map(key_chunks.iter().enumerate(), |(number, batch)| {
            let (keys, coded) = encoder.clone().try_encode(&batch.columns, batch.rows)?;
            Ok(Chunk { first_row: (number * CHUNK_ROWS) as u32, keys, coded })
        })?;
        let has_null_key = chunks.iter().any(|chunk| chunk.coded.is_some());
        let index = Index::build(context, chunks, encoder.domain(), spec.needs_only_keys())?;
        context.meter.note(|| format!("{rows} rows built, {}, {}", encoder.describe(), index.describe()));

        let inequalities = spec.residual.as_ref().and_then(|residual| Inequality::all_in(residual, &payload_symbols));
        let ranges = match inequalities.filter(|_| index.has_chains_of(SEARCHED_CHAIN)) {
            Some(inequalities) => {
                let first_rows =
                    context.map(&key_chunks, |keys| index.find_rows(&mut encoder.clone(), &keys.columns, keys.rows))?;
                let right = Batch::new(payload.iter().map(|column| column.slice(0, rows)).collect(), rows);
                let ranges = Ranges::build(context, inequalities, (&right, &payload_symbols), first_rows.concat())?;
                context.meter.note(|| "ranges searched".into());
                Some(ranges)
            }
            None => None,
        };

        let exact_bitmap = index.bitmap().filter(|_| spec.keys.len() == 1);
        let mut filters = vec![None; spec.keys.len()];
        for (position, column) in key_columns.into_iter().enumerate() {
            if spec.filters_by(&spec.keys[position]) {
                let values: Vec<_> = key_chunks.iter().map(|batch| batch.columns[position].clone()).collect();
                filters[position] = summarise(context, &spec, &values, column, exact_bitmap)?;
            }
        }
        let paired = parallel_vec::filled(context, if spec.has_tail() { rows + 1 } else { 0 }, AtomicBool::default)?;
        drop(input_memory);
        let ranges_bytes = ranges.as_ref().map_or(0, |ranges| ranges.memory_size());
        memory.hold_only(&payload, index.memory_size() + ranges_bytes + paired.len())?;
        Ok(Self {
            spec,
            rows,
            payload,
            payload_symbols,
            encoder,
            index,
            ranges,
            has_null_key,
            paired,
            filters,
            _memory: memory,
        })
    }
}

/// About the most that building a table over these rows takes, besides a copy of them.
pub(super) fn index_bytes(spec: &HashJoin, rows: &Store) -> usize {
    let (mut row_bytes, mut long_keys) = (INDEX_BYTES_PER_ROW, Vec::new());
    for key in &spec.keys {
        match size::of_type(&key.right.data_type.physical()) {
            Some(width) => row_bytes += KEY_COPIES * width,
            None => long_keys.extend(key.right.symbols()),
        }
    }
    if spec.residual.as_ref().is_some_and(|residual| Inequality::all_in(residual, &rows.columns).is_some()) {
        row_bytes += RANGE_BYTES_PER_ROW;
    }
    let is_long_key = |&position: &usize| long_keys.contains(&&rows.columns[position]);
    let long_keys: Vec<_> = (0..rows.columns.len()).filter(is_long_key).collect();
    // A long key is encoded, and kept. The table has only its hash.
    let long_key_bytes = if long_keys.is_empty() { 0 } else { 2 * rows.value_bytes(&long_keys) };
    rows.rows() * row_bytes + long_key_bytes
}

/// What to tell the probe side about one key column, if anything pays. `bitmap` holds just that column's keys.
fn summarise(
    context: &Context,
    spec: &HashJoin,
    values: &[Column],
    column: KeyColumn,
    bitmap: Option<&Arc<Bitmap>>,
) -> Result<Option<BuildKeys>> {
    let rows: usize = values.iter().map(Column::rows).sum();
    let probes_per_key = spec.estimated_probes / rows as f64;
    let set = match (column.range.filter(|_| fits_in_i64(&column.data_type)), bitmap) {
        (Some(range), Some(bitmap)) => Some(KeySet::exact(range, bitmap.clone())),
        (Some(range), None) if probes_per_key >= PROBES_PER_FILTER_KEY => {
            let domain = usize::try_from(range.end() - range.start() + 1).ok();
            Some(KeySet::build(context, values, range, domain.filter(|&domain| fits_bitmap(domain, rows)))?)
        }
        _ => None,
    };
    let mut listed = Vec::new();
    if rows <= ALWAYS_LISTED_KEYS || probes_per_key >= PROBES_PER_LISTED_KEY {
        for chunk in values {
            let array = chunk.to_array()?;
            listed.extend((0..array.len()).map(|row| Scalar::at(&array, row)).filter(|key| !key.is_null()));
        }
    }
    Ok((set.is_some() || !listed.is_empty()).then(|| BuildKeys { set: set.map(Arc::new), listed: listed.into() }))
}

/// Runs the build side, and gives its keys and its payload.
fn gather_rows(context: &Context, spec: &HashJoin, input: Store, payload: &[Symbol]) -> Result<(Batch, Vec<Column>)> {
    let mut exprs: Vec<_> = payload.iter().map(Expr::column).collect();
    let key_positions: Vec<_> = spec.keys.iter().map(|key| crate::columns::intern(&mut exprs, &key.right)).collect();
    let rows = input.rows();
    if rows > i32::MAX as usize {
        return Err(Error::unsupported("a join with more than 2 billion rows on its smaller side"));
    }
    // Each task owns its column's parts, and so frees them too.
    let mut parts = vec![Vec::new(); exprs.len()];
    for batch in input.compute(context, &exprs)? {
        parts.iter_mut().zip(batch.columns).for_each(|(parts, part)| parts.push(part));
    }
    let whole = |(position, parts): (usize, Vec<Column>)| {
        let join_parts = if spec.pads_right() && position < payload.len() { concat_with_null } else { concat };
        join_parts(context, &exprs[position].data_type.physical(), &parts.iter().collect::<Vec<_>>())
    };
    let workers = <dyn Workers>::unless_few(context, rows, FEW_ROWS);
    let mut columns = workers.map(parts.into_iter().enumerate(), whole)?;
    let keys = Batch::new(key_positions.iter().map(|&position| columns[position].slice(0, rows)).collect(), rows);
    columns.truncate(payload.len());
    Ok((keys, columns))
}

/// Describes a key by the values that the build side has: any other cannot match.
fn measure(context: &Context, key: &JoinKey, chunks: &[Batch], position: usize) -> Result<KeyColumn> {
    let data_type = key.right.data_type.physical();
    let range = if is_stored_as_integer(&data_type) {
        let bounds = context.map(chunks, |batch| Ok(integer_bounds(&batch.columns[position].to_array()?)))?;
        let (min, max) = bounds.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 0));
        Some(min..=max)
    } else {
        None
    };
    Ok(KeyColumn { data_type, range, dictionary: None, nullable: key.nulls_match, is_numbered: false })
}
