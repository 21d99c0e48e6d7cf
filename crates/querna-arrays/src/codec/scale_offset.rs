//! HDF5's scale-offset filter, which keeps only the bits that a chunk's range of values needs.

use rust_hdf5::format::messages::filter::Filter;

/// Positions among the filter's parameters.
const SCALE_FACTOR: usize = 1;
const CLASS: usize = 3;
const CELL_SIZE: usize = 4;
const BYTE_ORDER: usize = 6;

/// The size of a cell, if this chunk's cells come out of the library's decoder with their bytes reversed.
///
/// libhdf5 turns cells to little-endian before it measures them. Where all bits are needed it stores them so, and the
/// library's decoder hands them on as they are. Only a filter that was told to keep all bits leaves them alone.
pub(super) fn reversed_cell_size(filter: &Filter, stored: &[u8]) -> Option<usize> {
    let parameter = |position: usize| filter.cd_values.get(position).copied();
    let (size, is_integer, is_big_endian) =
        (parameter(CELL_SIZE)?, parameter(CLASS)? == 0, parameter(BYTE_ORDER)? == 1);
    let all_bits = size.checked_mul(8).filter(|&bits| bits > 0)?;
    let is_bypassed = is_integer && parameter(SCALE_FACTOR)? == all_bits;
    let kept_bits = u32::from_le_bytes(*stored.first_chunk()?);
    (is_big_endian && !is_bypassed && kept_bits == all_bits).then_some(size as usize)
}
