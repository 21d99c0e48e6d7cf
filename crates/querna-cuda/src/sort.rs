//! Sorts and top-n, which give row numbers. `kernels/sort.cu` describes the passes.

use arrow::compute::SortOptions;

use crate::driver::{BLOCK, Buffer, Grid, Module, args};
use crate::error::require;
use crate::keys::Keys;
use crate::{DeviceColumn, DeviceRows, Result};

/// Mirrors `GRAIN` in `sort.cu`.
const GRAIN: usize = 8;

/// Mirrors `Item` in `sort.cu`.
type Item = [u64; 2];

impl DeviceRows {
    /// The first `limit` rows in the order of up to [`MAX_KEYS`](crate::MAX_KEYS) columns. Ties keep their order.
    ///
    /// Values are ordered as [`DeviceColumn::compare`] has them.
    pub fn sorted(keys: &[DeviceColumn], options: &[SortOptions], limit: usize) -> Result<Self> {
        require(keys.len() == options.len(), "a sort needs a direction for each key")?;
        let keys = Keys::new(keys)?;
        let (context, rows, keep) = (keys.context(), keys.rows(), limit.min(keys.rows()));
        let bits = |is_set: fn(&SortOptions) -> bool| {
            options.iter().rev().fold(0, |bits, key| bits << 1 | u32::from(is_set(key)))
        };
        let directions = [bits(|key| key.descending), bits(|key| key.nulls_first)];
        let one_each = |threads: usize| Grid::Blocks(threads.div_ceil(BLOCK));

        let (mut items, mut spare) = (Buffer::<Item>::new(context, rows)?, Buffer::<Item>::new(context, rows)?);
        let arguments = args![keys.arg(), directions, rows as u32, items.address()];
        // SAFETY: There is an item for each row.
        unsafe { context.launch(Module::Sort, "sort_grains", one_each(rows.div_ceil(GRAIN)), arguments)? };
        for width in (0..).map(|pass| GRAIN << pass).take_while(|&width| width < rows) {
            let grains_per_pair = keep.min(2 * width).div_ceil(GRAIN);
            let grains = rows.div_ceil(2 * width) * grains_per_pair;
            let [rows, width, keep, each, all] = [rows, width, keep, grains_per_pair, grains].map(|count| count as u32);
            let arguments =
                args![keys.arg(), directions, items.address(), rows, width, keep, each, all, spare.address()];
            // SAFETY: Every pair starts at a row, and a pass reads only the items that the one before wrote.
            unsafe { context.launch(Module::Sort, "merge_runs", one_each(grains), arguments)? };
            std::mem::swap(&mut items, &mut spare);
        }

        let numbers = Buffer::new(context, keep)?;
        let arguments = args![items.address(), keep as u32, numbers.address()];
        // SAFETY: The first `keep` items are written, and each holds a row.
        unsafe {
            context.launch(Module::Sort, "rows_of_items", Grid::Tiles(keep), arguments)?;
            Ok(Self::list(numbers, rows, false))
        }
    }
}
