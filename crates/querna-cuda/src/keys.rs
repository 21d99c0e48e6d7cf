//! Tables of row numbers that stand for keys of any type and width. `kernels/keys.cu` describes the two kinds.

use std::sync::Arc;

use arrow::datatypes::DataType;
use bytemuck::{Pod, Zeroable};

use crate::column::ColumnArg;
use crate::driver::{Address, Argument, Buffer, Context, Grid, Module, args};
use crate::error::require;
use crate::{DeviceColumn, DeviceSet, Error, MAX_ROWS, Result};

/// The most columns in the key of a join or a group-by.
pub const MAX_KEYS: usize = 16;

/// A direct table may have this many slots for each row, or `SMALL_DIRECT_SLOTS` however few the rows.
const DIRECT_SLOTS_PER_ROW: usize = 4;
const SMALL_DIRECT_SLOTS: usize = 1 << 12;
/// A table for an unknown number of keys starts at this size and grows by this factor, so that it stays in the
/// cache when it can. One that is too small fails within its first few rows.
const FIRST_CAPACITY: usize = 1 << 11;
const GROWTH: usize = 16;
/// Keys stay within this many buckets of home in a set that is half full, and pass it well before the set is full.
const REACH_BEFORE_GROWING: usize = 32;
/// The most slots that a set can have.
const MOST_SLOTS: usize = MAX_ROWS - 32;

/// One or more columns of one length.
pub(crate) struct Keys(Vec<DeviceColumn>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct KeysArg {
    columns: [ColumnArg; MAX_KEYS],
    count: u32,
    padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Digit {
    low: i64,
    extent: u32,
    base: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DirectArg {
    leaders: Address,
    digits: [Digit; MAX_KEYS],
}

impl Keys {
    pub fn new(columns: &[DeviceColumn]) -> Result<Self> {
        require(!columns.is_empty(), "a key needs at least one column")?;
        if columns.len() > MAX_KEYS {
            return Err(Error::Unsupported(format!("keys of more than {MAX_KEYS} columns")));
        }
        for column in columns {
            column.require_in(columns[0].context())?;
            require(column.len() == columns[0].len(), "the columns of a key differ in length")?;
        }
        Ok(Self(columns.to_vec()))
    }

    pub fn rows(&self) -> usize {
        self.0[0].len()
    }

    pub fn context(&self) -> &Arc<Context> {
        self.0[0].context()
    }

    pub fn arg(&self) -> KeysArg {
        let mut arg = KeysArg { count: self.0.len() as u32, ..Zeroable::zeroed() };
        arg.columns.iter_mut().zip(&self.0).for_each(|(place, column)| *place = column.arg());
        arg
    }

    /// The digits and slots of a direct table, if the keys are integers in small enough ranges.
    fn direct_layout(&self) -> Result<Option<([Digit; MAX_KEYS], usize)>> {
        if !self.0.iter().all(|column| column.storage.fits_i64()) {
            return Ok(None);
        }
        let most_slots = (self.rows() * DIRECT_SLOTS_PER_ROW).clamp(SMALL_DIRECT_SLOTS, MAX_ROWS) as u128;
        let (mut digits, mut slots) = ([Digit::zeroed(); MAX_KEYS], 1);
        for (digit, column) in digits.iter_mut().zip(&self.0) {
            let [low, high] = column.find_bounds()?;
            let extent = u128::from(high.abs_diff(low)) + 1;
            let base = extent + u128::from(column.validity.is_some());
            slots *= base;
            if slots > most_slots {
                return Ok(None);
            }
            *digit = Digit { low, extent: extent as u32, base: base as u32 };
        }
        Ok(Some((digits, slots as usize)))
    }
}

/// What a table is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// NULL is a key like any other, and there may be far fewer keys than rows.
    Group,
    /// A key with a NULL is left out, and most rows have a key of their own.
    Join,
}

enum Slots {
    Direct { leaders: Buffer<u32>, digits: Box<[Digit; MAX_KEYS]> },
    Hashed { set: DeviceSet, reach: usize },
}

/// The distinct keys of some rows, each known by the number of one row that has it: its leader.
pub(crate) struct KeyTable {
    keys: Keys,
    slots: Slots,
    /// Whether any key is in more than one row.
    pub has_repeats: bool,
}

impl KeyTable {
    /// Returns the table, and the leader of each row or `NO_ROW` for one that is left out.
    pub fn build(keys: Keys, purpose: Purpose) -> Result<(Self, Buffer<u32>)> {
        let (context, rows) = (keys.context().clone(), keys.rows());
        let leaders = Buffer::<u32>::new(&context, rows)?;
        let claim = |slots: &Slots| {
            let status = Buffer::<[u32; 2]>::filled(&context, 1, 0)?;
            let (table, nulls_match) = (slots.arg(), u32::from(purpose == Purpose::Group));
            let arguments = args![*table, keys.arg(), rows as u32, nulls_match, leaders.address(), status.address()];
            let kernel = if matches!(slots, Slots::Direct { .. }) { "claim_direct" } else { "claim_hashed" };
            // SAFETY: There is a leader for each row, and both kernels keep to the slots that their table names.
            unsafe { context.launch(Module::Keys, kernel, Grid::Resident(rows), arguments)? };
            status.get(0).map(|[repeated, full]| (full == 0).then_some(repeated != 0))
        };

        let ample = (2 * rows).min(MOST_SLOTS);
        let set = |capacity| DeviceSet::in_context(&context, &DataType::UInt64, capacity);
        let mut capacity = if purpose == Purpose::Group { FIRST_CAPACITY } else { ample };
        let direct = keys.direct_layout()?;
        loop {
            let slots = match direct {
                Some((digits, len)) => {
                    Slots::Direct { leaders: Buffer::filled(&context, len, 0xff)?, digits: Box::new(digits) }
                }
                // With two slots for each row and no limit on probes, every key finds room.
                None if capacity >= rows => Slots::Hashed { set: set(ample)?, reach: usize::MAX },
                None => Slots::Hashed { set: set(capacity)?, reach: REACH_BEFORE_GROWING },
            };
            if let Some(has_repeats) = claim(&slots)? {
                return Ok((Self { keys, slots, has_repeats }, leaders));
            }
            if direct.is_some() || capacity >= rows {
                return Err(Error::TableFull { keys: rows, capacity: ample });
            }
            capacity *= GROWTH;
        }
    }

    /// The number of rows that the table was built from.
    pub fn rows(&self) -> usize {
        self.keys.rows()
    }

    /// The leader with each row's key, or `NO_ROW`. A key with a NULL matches nothing.
    pub fn look_up(&self, keys: &Keys) -> Result<Buffer<u32>> {
        let context = self.keys.context();
        keys.0[0].require_in(context)?;
        let same_types = keys.0.iter().map(DeviceColumn::data_type).eq(self.keys.0.iter().map(DeviceColumn::data_type));
        require(same_types, "the two sides of a join have keys of different types")?;
        let leaders = Buffer::<u32>::new(context, keys.rows())?;
        let table = self.slots.arg();
        let (held, probe, rows, out) = (self.keys.arg(), keys.arg(), keys.rows() as u32, leaders.address());
        let grid = Grid::Tiles(keys.rows());
        // SAFETY: The types match, there is a leader for each row, and the table holds only rows of `self.keys`.
        unsafe {
            match self.slots {
                Slots::Direct { .. } => {
                    context.launch(Module::Keys, "look_up_direct", grid, args![*table, probe, rows, out])
                }
                _ => context.launch(Module::Keys, "look_up_hashed", grid, args![*table, held, probe, rows, out]),
            }?;
        }
        Ok(leaders)
    }
}

impl Slots {
    /// The `DirectTable` or `Set` of `keys.cu`.
    fn arg(&self) -> Box<dyn Argument> {
        match self {
            Self::Direct { leaders, digits } => Box::new(DirectArg { leaders: leaders.address(), digits: **digits }),
            Self::Hashed { set, reach } => Box::new(set.arg(*reach)),
        }
    }
}
