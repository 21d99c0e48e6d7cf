//! Deletion vectors, which Delta Lake and Iceberg store alike: a 64-bit Roaring bitmap of the rows that are gone.

use querna_files::Location;
use querna_source::{Cause, InFile, Result};
use roaring::RoaringTreemap;

const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();

/// The rows of the vector at an offset in a file, where its length comes before it and its checksum after.
pub(crate) fn read(file: &Location, offset: u64, len: u64, cardinality: u64) -> Result<Vec<u64>> {
    let rows = || -> Result<_, Cause> {
        let framed = file.open()?.checked_bytes_at(offset, len.saturating_add(8))?;
        let (stated_len, rest) = framed.split_first_chunk().ok_or("its deletion vector is cut short")?;
        let (bytes, checksum) = rest.split_last_chunk().ok_or("its deletion vector is cut short")?;
        if u64::from(u32::from_be_bytes(*stated_len)) != len || u32::from_be_bytes(*checksum) != crc32fast::hash(bytes)
        {
            return Err("its deletion vector fails its checksum".into());
        }
        decode(bytes, cardinality)
    };
    rows().reading(file.path())
}

/// The rows in ascending order. A log says how many there are.
pub(crate) fn decode(bytes: &[u8], cardinality: u64) -> Result<Vec<u64>, Cause> {
    let bitmap = RoaringTreemap::deserialize_from(bytes.strip_prefix(&MAGIC).ok_or("it is no deletion vector")?)?;
    if bitmap.len() != cardinality {
        return Err(format!("a deletion vector has {} rows, and the log says {cardinality}", bitmap.len()).into());
    }
    let mut rows = Vec::new();
    rows.try_reserve_exact(cardinality.try_into()?)?;
    rows.extend(bitmap);
    Ok(rows)
}
