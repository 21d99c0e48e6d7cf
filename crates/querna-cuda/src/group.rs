//! Group-by: keys become group numbers, and aggregates see only those.

use arrow::datatypes::DataType;

use crate::aggregate::{Fold, States};
use crate::driver::{Buffer, Grid, Module, WARP, address_of, args};
use crate::error::require;
use crate::keys::{KeyTable, Keys, Purpose};
use crate::select::{Marks, Test};
use crate::storage::Storage;
use crate::{Device, DeviceAggregate, DeviceColumn, DeviceRows, Error, MAX_ROWS, Result, Segments};

/// Mirrors `CACHED` in `group.cu`.
const CACHED_STATES: usize = 1024;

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

        if keys.is_empty() {
            let whole = Segments::whole(&self.context, rows)?;
            let fold = |measure: &Measure| match measure {
                Measure::Rows => whole.lengths().map(States::counting),
                Measure::Of(function, column) => whole.fold(*function, column),
            };
            return Ok(Grouped { rows, keys: Vec::new(), states: measures.iter().map(fold).collect::<Result<_>>()? });
        }
        let (mut groups, keys) = Groups::of(keys)?;
        let states = measures.iter().map(|measure| groups.fold(measure)).collect::<Result<_>>()?;
        Ok(Grouped { rows, keys, states })
    }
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
            _ if !both.is_empty() => Groups::of(&both)?,
            Some(states) => {
                (Groups { numbers: Buffer::filled(states.lows.context(), 2, 0)?, len: 1, sizes: None }, both)
            }
            None => return Ok(Self { rows, keys: both, states: Vec::new() }),
        };
        let states = self.states.iter().zip(&other.states).map(|(a, b)| groups.merge(a, b)).collect::<Result<_>>()?;
        Ok(Self { rows, keys, states })
    }
}

/// Each row's group, numbered from 0 up to `len`.
struct Groups {
    numbers: Buffer<u32>,
    len: usize,
    sizes: Option<Buffer<u64>>,
}

impl Groups {
    /// Returns the groups and their keys.
    fn of(keys: &[DeviceColumn]) -> Result<(Self, Vec<DeviceColumn>)> {
        let (_, numbers) = KeyTable::build(Keys::new(keys)?, Purpose::Group)?;
        let leaders = Marks::new(&DeviceColumn::over(DataType::UInt32, &numbers)?, Test::IsOwnRow)?;
        // SAFETY: In a group-by every row has a leader, which is one of the rows.
        unsafe { leaders.rank(&numbers)? };
        let rows = DeviceRows::marked(numbers.context(), &leaders, numbers.len())?;
        let keys = keys.iter().map(|key| key.gather(&rows)).collect::<Result<_>>()?;
        Ok((Self { numbers, len: leaders.count, sizes: None }, keys))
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
                matches!(function, DeviceAggregate::Count | DeviceAggregate::Avg).then(|| self.sizes()).transpose()?
            }
        };
        if let (Fold::Count, Some(counts)) = (fold, &counts) {
            return Ok(States::counting(counts.clone()));
        }
        let (lows, highs) = self.accumulate(fold, column)?;
        Ok(States { function, input: column.data_type.clone(), fold, folded: column.storage, lows, highs, counts })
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
        let fold_words = |fold, words: fn(&States) -> Option<&Buffer<u64>>| {
            if words(first).is_none() && words(second).is_none() {
                return Ok(None);
            }
            // Only counts can be absent from one side alone, and then it matters only that they are not zero.
            let column = |states: &States| match words(states) {
                Some(words) => DeviceColumn::over(DataType::UInt64, words),
                None => {
                    let ones = crate::rows::sequence(states.lows.context(), 1, 0, states.lows.len())?;
                    let ones = DeviceColumn::over(DataType::UInt32, &ones)?.cast(&DataType::Int64)?;
                    DeviceColumn::over(DataType::UInt64, &ones.values)
                }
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
            lows: fold_words(fold, |states| Some(&states.lows))?.expect("every state has a low word"),
            highs: fold_words(Fold::SumWords, |states| states.highs.as_ref())?,
            counts: fold_words(Fold::SumWords, |states| states.counts.as_ref())?,
            ..first.clone()
        })
    }
}
