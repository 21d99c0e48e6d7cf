//! `unnest`: a row for each item of a row's lists.

use arrow::array::UInt32Array;
use arrow::compute::take;
use querna_expr::{Batch, Column, Evaluator, Expr, Lists, Symbol, size};
use querna_source::Result;

use crate::columns::{pick, positions};
use crate::context::Context;
use crate::pipeline::{Pipeline, Transform, is_costly_to_gather, row_sizes};

/// Gives those of `wanted` that are columns of `input`, and then the items of each list.
pub(crate) fn unnest(
    context: &Context,
    input: Pipeline,
    mut wanted: Vec<Symbol>,
    lists: &[(Symbol, Expr)],
) -> Result<Pipeline> {
    let (items, lists): (Vec<_>, Vec<_>) = lists.iter().cloned().unzip();
    wanted.retain(|symbol| !items.contains(symbol));
    let step = Unnest {
        lists: Evaluator::new(&lists, &input.columns)?,
        kept: positions(&wanted, &input.columns)?,
        batch_rows: context.settings().batch_rows,
        current: None,
    };
    Ok(input.bounded_for(&step.lists).then([wanted, items].concat(), step).bounded())
}

struct Unnest {
    lists: Evaluator,
    kept: Vec<usize>,
    batch_rows: usize,
    current: Option<Current>,
}

struct Current {
    batch: Batch,
    lists: Vec<Lists>,
    /// The bytes of each row of `batch`, if copies of them may be too large for a batch.
    row_bytes: Option<Vec<usize>>,
    /// The next row, and the next place in its lists.
    row: usize,
    place: usize,
}

impl Current {
    /// The items of a lone list lie side by side, so only their rows need working out.
    fn next_of_lone_list(&mut self, most_rows: usize) -> Result<Batch> {
        let Lists { offsets, items } = &self.lists[0];
        let start = offsets[self.row] as usize + self.place;
        let end = (offsets[self.batch.rows] as usize).min(start + most_rows);
        let later_starts = &offsets[self.row + 1..];
        let ended = later_starts.partition_point(|&offset| offset as usize <= end);

        let mut output = Batch::new(Vec::new(), end - start);
        if !self.batch.columns.is_empty() || self.batch.weights.is_some() {
            // How many rows end before each item, and then the running total of that.
            let mut rows = vec![0; end - start + 1];
            later_starts[..ended].iter().for_each(|&offset| rows[offset as usize - start] += 1);
            rows.iter_mut().fold(self.row as u32, |before, row| {
                *row += before;
                *row
            });
            output = self.batch.take(&rows[..end - start])?;
        }
        output.columns.push(Column::Flat(items.slice(start, end - start)));
        self.row += ended;
        self.place = end - offsets[self.row] as usize;
        Ok(output)
    }
}

impl Transform for Unnest {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(Self { lists: self.lists.clone(), kept: self.kept.clone(), current: None, ..*self })
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        let open = |column: Column| Lists::of(&column.to_array()?);
        let lists = self.lists.evaluate(&batch)?.into_iter().map(open).collect::<Result<_, _>>()?;
        let mut batch = pick(&batch, &self.kept);
        let all_rows = || Vec::from_iter(0..batch.rows as u32);
        let is_costly = is_costly_to_gather(&batch.columns, self.batch_rows);
        let row_bytes = is_costly.then(|| row_sizes(&batch.columns, &all_rows()));
        // As entries of a dictionary, nested values are not copied for each item, nor is a function of one repeated.
        for column in &mut batch.columns {
            if let Column::Flat(entries) = column
                && entries.data_type().is_nested()
            {
                *column = Column::Dictionary { codes: (0..entries.len() as u32).collect(), entries: entries.clone() };
            }
        }
        self.current = Some(Current { batch, row_bytes, lists, row: 0, place: 0 });
        Ok(Batch::default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        self.current.take_if(|current| current.row == current.batch.rows);
        let Some(current) = &mut self.current else { return Ok(None) };
        if current.lists.len() == 1 && current.row_bytes.is_none() {
            return current.next_of_lone_list(self.batch_rows).map(Some);
        }
        let Current { batch, row_bytes, lists, row, place } = current;

        let (mut rows, mut places) = (Vec::with_capacity(self.batch_rows), Vec::with_capacity(self.batch_rows));
        let mut free_bytes = size::BATCH_BYTES;
        while *row < batch.rows && rows.len() < self.batch_rows && free_bytes > 0 {
            let longest = lists.iter().map(|list| list.row(*row).len()).max().unwrap_or(0);
            let mut end = longest.min(*place + self.batch_rows - rows.len());
            if let Some(bytes) = row_bytes.as_ref().map(|row_bytes| row_bytes[*row].max(1)) {
                end = end.min(*place + free_bytes.div_ceil(bytes));
                free_bytes = free_bytes.saturating_sub((end - *place) * bytes);
            }
            places.extend(*place..end);
            rows.resize(places.len(), *row as u32);
            (*row, *place) = if end == longest { (*row + 1, 0) } else { (*row, end) };
        }
        let mut output = batch.take(&rows)?;
        for list in &*lists {
            let item = |(&row, &place): (&u32, &usize)| list.row(row as usize).nth(place);
            let mut picked = rows.iter().zip(&places).map(item);
            output.columns.push(Column::Flat(match lists.len() {
                // The items of a lone list lie side by side.
                1 => list.items.slice(picked.next().flatten().unwrap_or(0), rows.len()),
                _ => take(&list.items, &UInt32Array::from_iter(picked.map(|item| Some(item? as u32))), None)?,
            }));
        }
        Ok(Some(output))
    }
}
