//! Group-by: keys become group numbers, and aggregates see only those.

use std::sync::Arc;

use arrow::datatypes::DataType;

use crate::aggregate::{Fold, States};
use crate::driver::{Buffer, Context, Grid, Module, WARP, address_of, args};
use crate::error::require;
use crate::keys::{KeyTable, Keys, Purpose};
use crate::select::{Marks, Test};
use crate::storage::Storage;
use crate::{Device, DeviceAggregate, DeviceColumn, DeviceComparison, DeviceRows, Error, MAX_ROWS, Result, Segments};

/// Mirrors `CACHED` in `group.cu`.
const CACHED_STATES: usize = 1024;

/// So many rows show that most keys are not sorted, at next to no cost.
const GLANCE_ROWS: usize = 256;

/// One result of a group-by.
#[derive(Clone, Debug)]
pub enum Measure {
    /// The number of rows: `count(*)`.
    Rows,
    /// A function of a column's values.
    Of(DeviceAggregate, DeviceColumn),
}

/// Groups and the states of their measures. Those of separate pieces of input can be merged.
pub struct Grouped {
    rows: usize,
    keys: Vec<DeviceColumn>,
    states: Vec<States>,
}

impl Device {
    /// Groups `rows` rows by `keys`. With no keys there is one group, even of no rows.
    ///
    /// NULL is a key like any other. The two zeros are one key, and so are all NaNs. Groups come in no fixed order.
    pub fn group_by(&self, rows: usize, keys: &[DeviceColumn], measures: &[Measure]) -> Result<Grouped> {
        require(rows <= MAX_ROWS, "a group-by has too many rows")?;
        let inputs = measures.iter().filter_map(|measure| match measure {
            Measure::Rows => None,
            Measure::Of(_, column) => Some(column),
        });
        for column in keys.iter().chain(inputs) {
            column.require_in(&self.context)?;
            require(column.len() == rows, "the columns of a group-by differ in length")?;
        }

        let by_segments = |segments: Segments, keys| {
            let states = measures.iter().map(|measure| segments.measure(measure)).collect::<Result<_>>()?;
            Ok(Grouped { rows, keys, states })
        };
        match keys {
            [] => by_segments(Segments::whole(&self.context, rows)?, Vec::new()),
            // Each group is then one run, so this is a reduction by key, which needs no table and no atomics.
            [key] if is_sorted(&key.slice(0, rows.min(GLANCE_ROWS))?)? && is_sorted(key)? => {
                let (runs, firsts) = Segments::runs(&Keys::new(keys)?)?;
                by_segments(runs, vec![key.gather(&firsts)?])
            }
            _ => {
                let (mut groups, firsts) = DeviceGroups::of(keys)?;
                let states = measures.iter().map(|measure| groups.fold(measure)).collect::<Result<_>>()?;
                Ok(Grouped { rows, keys: gather_all(keys, &firsts)?, states })
            }
        }
    }

    /// Numbers the groups of `rows` rows, as [`group_by`](Self::group_by) finds them, and gives one row of each.
    ///
    /// With no keys there is one group, and no row is given.
    pub fn groups(&self, rows: usize, keys: &[DeviceColumn]) -> Result<(DeviceGroups, DeviceRows)> {
        let fits = rows <= MAX_ROWS && keys.iter().all(|key| key.len() == rows);
        require(fits, "the columns of a group-by differ in length")?;
        match keys {
            [] => Ok((DeviceGroups::one(&self.context, rows)?, self.no_rows(rows, 1)?)),
            _ => DeviceGroups::of(keys),
        }
    }
}

fn gather_all(columns: &[DeviceColumn], rows: &DeviceRows) -> Result<Vec<DeviceColumn>> {
    columns.iter().map(|column| column.gather(rows)).collect()
}

/// Whether a column has several values and no NULL, and never falls.
fn is_sorted(column: &DeviceColumn) -> Result<bool> {
    if column.len() < 2 || column.validity.is_some() {
        return Ok(false);
    }
    let (earlier, later) = (column.slice(0, column.len() - 1)?, column.slice(1, column.len() - 1)?);
    Ok(Marks::new(&earlier.compare(DeviceComparison::Greater, &later)?, Test::IsTrue)?.count == 0)
}

impl Grouped {
    /// The key of each group, a column for each part.
    pub fn keys(&self) -> &[DeviceColumn] {
        &self.keys
    }

    /// The result of each measure, with a row for each group.
    pub fn finish(&self) -> Result<Vec<DeviceColumn>> {
        self.states.iter().map(States::finish).collect()
    }

    /// What grouping both inputs at once would have given. Both must have the same keys and measures.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let rows = self.rows + other.rows;
        if rows > MAX_ROWS {
            return Err(Error::Unsupported(format!("aggregates of more than {MAX_ROWS} rows")));
        }
        let shape = |of: &Self| {
            let measures = of.states.iter().map(|states| (states.function, states.input.clone()));
            (of.keys.len(), measures.collect::<Vec<_>>())
        };
        require(shape(self) == shape(other), "only like group-bys can be merged")?;

        let both = self.keys.iter().zip(&other.keys).map(|(a, b)| DeviceColumn::concat(&[a.clone(), b.clone()]));
        let both = both.collect::<Result<Vec<_>>>()?;
        let (groups, keys) = match self.states.first() {
            _ if !both.is_empty() => {
                let (groups, firsts) = DeviceGroups::of(&both)?;
                (groups, gather_all(&both, &firsts)?)
            }
            Some(states) => (DeviceGroups::one(states.lows.context(), 2)?, both),
            None => return Ok(Self { rows, keys: both, states: Vec::new() }),
        };
        let states = self.states.iter().zip(&other.states).map(|(a, b)| groups.merge(a, b)).collect::<Result<_>>()?;
        Ok(Self { rows, keys, states })
    }
}

/// Each row's group, for results that take several passes over the rows.
pub struct DeviceGroups {
    numbers: Buffer<u32>,
    len: usize,
    sizes: Option<Buffer<u64>>,
}

impl DeviceGroups {
    /// The group of each row, as picks from a column with a row for each group.
    pub fn of_rows(&self) -> DeviceRows {
        // SAFETY: Each number is less than `len`.
        unsafe { DeviceRows::list(self.numbers.clone(), self.len, false) }
    }

    /// The same groups, for the rows in another order. `order` must pick each row once.
    pub fn reordered(&self, order: &DeviceRows) -> Result<Self> {
        let numbers = self.of_rows().gather(order)?.to_column()?.values.cast();
        Ok(Self { numbers, len: self.len, sizes: self.sizes.clone() })
    }

    /// One result for each group.
    pub fn reduce(&mut self, measure: &Measure) -> Result<DeviceColumn> {
        let fits = !matches!(measure, Measure::Of(_, column) if column.len() != self.numbers.len());
        require(fits, "the columns of a group-by differ in length")?;
        self.fold(measure)?.finish()
    }

    fn one(context: &Arc<Context>, rows: usize) -> Result<Self> {
        Ok(Self { numbers: Buffer::filled(context, rows, 0)?, len: 1, sizes: None })
    }

    /// Returns the groups and a row of each.
    fn of(keys: &[DeviceColumn]) -> Result<(Self, DeviceRows)> {
        let (_, numbers) = KeyTable::build(Keys::new(keys)?, Purpose::Group)?;
        let leaders = Marks::new(&DeviceColumn::over(DataType::UInt32, &numbers)?, Test::IsOwnRow)?;
        // SAFETY: In a group-by every row has a leader, which is one of the rows.
        unsafe { leaders.rank(&numbers)? };
        let rows = DeviceRows::marked(numbers.context(), &leaders, numbers.len())?;
        Ok((Self { numbers, len: leaders.count, sizes: None }, rows))
    }

    fn fold(&mut self, measure: &Measure) -> Result<States> {
        let (function, column) = match measure {
            Measure::Rows => return self.sizes().map(States::counting),
            Measure::Of(function, column) => (*function, column),
        };
        let fold = function.fold(column)?;
        let counts = match column.validity {
            Some(_) => Some(self.accumulate(Fold::Count, column)?.0),
            None => {
                let needs_counts =
                    matches!(function, DeviceAggregate::Count | DeviceAggregate::Avg) || column.is_empty();
                needs_counts.then(|| self.sizes()).transpose()?
            }
        };
        if let (Fold::Count, Some(counts)) = (fold, &counts) {
            return Ok(States::counting(counts.clone()));
        }
        // The state of an extreme depends on the values' sign, and must merge with those of segments.
        let is_extreme = matches!(fold, Fold::Min | Fold::Max);
        let values = if is_extreme { column.widened()? } else { column.clone() };
        let (lows, highs) = self.accumulate(fold, &values)?;
        Ok(States { function, input: column.data_type.clone(), fold, folded: values.storage, lows, highs, counts })
    }

    fn sizes(&mut self) -> Result<Buffer<u64>> {
        let sizes = match self.sizes.take() {
            Some(sizes) => sizes,
            None => self.accumulate(Fold::Count, &DeviceColumn::over(DataType::UInt32, &self.numbers)?)?.0,
        };
        Ok(self.sizes.insert(sizes).clone())
    }

    /// Folds a column with a row for each of `numbers`, into the low and high words of each group's state.
    fn accumulate(&self, fold: Fold, column: &DeviceColumn) -> Result<(Buffer<u64>, Option<Buffer<u64>>)> {
        let (context, rows) = (self.numbers.context(), self.numbers.len());
        column.require_in(context)?;
        let zeros = || Buffer::<u64>::filled(context, self.len, 0);
        let is_wide = fold == Fold::SumInteger && matches!(column.storage, Storage::U32 | Storage::I64 | Storage::U64);
        let (lows, highs) = (zeros()?, is_wide.then(zeros).transpose()?);
        let copies = (CACHED_STATES / self.len.next_power_of_two()).min(WARP) as u32;
        let numbers = self.numbers.address();
        let arguments =
            args![fold as u32, column.arg(), numbers, rows as u32, copies, lows.address(), address_of(&highs)];
        // SAFETY: Each number is less than `len`, and only the types given `highs` have values that need them.
        unsafe { context.launch(Module::Group, "accumulate", Grid::Resident(rows), arguments)? };
        Ok((lows, highs))
    }

    /// Folds two lists of states, which end to end have a row for each of `numbers`.
    fn merge(&self, first: &States, second: &States) -> Result<States> {
        let fold_words = |fold, words: fn(&States) -> Option<&Buffer<u64>>, absent: u64| {
            if words(first).is_none() && words(second).is_none() {
                return Ok(None);
            }
            let column = |states: &States| match words(states) {
                Some(words) => DeviceColumn::over(DataType::UInt64, words),
                None => DeviceColumn::over(DataType::UInt64, &Buffer::from_slice(states.lows.context(), &[absent])?)?
                    .broadcast(states.lows.len()),
            };
            let words = DeviceColumn::concat(&[column(first)?, column(second)?])?;
            self.accumulate(fold, &words).map(|(merged, _)| Some(merged))
        };
        let fold = match first.fold {
            Fold::SumFloat => Fold::SumFloat,
            Fold::Min | Fold::Max => Fold::Max,
            _ => Fold::SumWords,
        };
        Ok(States {
            lows: fold_words(fold, |states| Some(&states.lows), 0)?.expect("every state has a low word"),
            highs: fold_words(Fold::SumWords, |states| states.highs.as_ref(), 0)?,
            // Where counts are absent, it matters only that they are not zero.
            counts: fold_words(Fold::SumWords, |states| states.counts.as_ref(), 1)?,
            ..first.clone()
        })
    }
}
