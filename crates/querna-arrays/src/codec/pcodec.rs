//! Pcodec, which compresses numbers as numbers. Its stream says of which type they are.

use arrow::datatypes::{ArrowNativeType, ToByteSlice};
use pco::data_types::{Number, NumberType};
use pco::match_number_enum;
use pco::standalone::{DecompressorItem, FileDecompressor};

use super::expected::overlong;
use crate::error::Fault;

pub(super) fn decode(bytes: &[u8], most: usize) -> Result<Vec<u8>, Fault> {
    let (file, chunks) = FileDecompressor::new(bytes)?;
    let Some(number_type) = file.peek_number_type_or_termination(chunks)? else { return Ok(Vec::new()) };
    match_number_enum!(number_type, NumberType<T> => { numbers::<T>(&file, chunks, most) })
}

fn numbers<T: Number + ArrowNativeType>(
    file: &FileDecompressor,
    mut rest: &[u8],
    most: usize,
) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    while let DecompressorItem::Chunk(mut chunk) = file.chunk_decompressor::<T, _>(rest)? {
        if bytes.len() + chunk.n() * size_of::<T>() > most {
            return Err(overlong(most));
        }
        let mut numbers = vec![T::default(); chunk.n()];
        chunk.read(&mut numbers)?;
        bytes.extend_from_slice(numbers.to_byte_slice());
        rest = chunk.into_src();
    }
    Ok(bytes)
}
