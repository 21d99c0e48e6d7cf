//! Reads boxes of one variable outside a scan: a coordinate, the parts of a derived array, or values to compare.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, new_empty_array};
use querna_files::ReadAhead;

use super::Variable;
use super::gather::gather;
use crate::error::{Fault, Result};
use crate::fetch::Tickets;
use crate::model::{StoredChunk, Wanted};

pub(crate) struct Reader {
    variable: Variable,
    stored: OnceLock<Vec<StoredChunk>>,
}

impl Reader {
    /// A box has a side for each of the array's own axes.
    pub fn new(variable: &Variable) -> Self {
        let rank = variable.dimensions.len();
        let variable = Variable { dimensions: (0..rank).collect(), shifts: vec![0; rank], ..variable.clone() };
        Self { variable, stored: OnceLock::new() }
    }

    /// A box has a side for each dimension of the variable's grid.
    pub fn placed(variable: Variable) -> Self {
        Self { variable, stored: OnceLock::new() }
    }

    /// For boxes of only the `wanted` cells, so that no other chunks are listed.
    pub fn within(variable: &Variable, wanted: Wanted) -> Result<Self> {
        Ok(Self { stored: variable.array.stored_chunks(wanted)?.into(), ..Self::new(variable) })
    }

    /// All decoded cells, in C order.
    pub fn read_all(&self) -> Result<ArrayRef> {
        self.read(&self.variable.array.axes.iter().map(|axis| 0..axis.len).collect::<Vec<_>>())
    }

    /// The decoded cells of a box, in C order.
    pub fn read(&self, sides: &[Range<u64>]) -> Result<ArrayRef> {
        self.read_with(sides, |_| Tickets::default())
    }

    /// The first `len` values of a variable that has one axis.
    pub fn read_first(&self, len: u64) -> Result<ArrayRef> {
        let all_at_once = |stored: &[StoredChunk]| Tickets::new(stored, &Arc::new(ReadAhead::new(1)), |_| ());
        self.read_with(std::slice::from_ref(&(0..len)), all_at_once)
    }

    fn read_with(&self, sides: &[Range<u64>], queue: impl FnOnce(&[StoredChunk]) -> Tickets) -> Result<ArrayRef> {
        let Variable { array, data_type, .. } = &self.variable;
        if sides.iter().any(Range::is_empty) {
            return Ok(new_empty_array(&data_type.physical()));
        }
        self.variable.check_readable()?;
        let stored = match self.stored.get() {
            Some(stored) => stored,
            None => array.stored_chunks(&|_, _| true).map(|stored| self.stored.get_or_init(|| stored))?,
        };
        let (block, tickets): (Vec<_>, _) = (sides.iter().map(|side| vec![side.clone()]).collect(), queue(stored));
        let column = gather(&self.variable, &block, &mut |position| {
            let found = stored.binary_search_by(|chunk| chunk.position[..position.len()].cmp(position));
            found.map_or(Ok(None), |number| array.read_chunk(stored, number, &tickets))
        })?;
        column.to_array().map_err(|error| array.error(Fault::from(error)))
    }
}
