//! Finds the labels of ordered categoricals in the dictionary pages of a file.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowGroups};
use parquet::column::page::Page;

use super::decode::has_plain_pages;
use super::vetted::VettedGroup;
use crate::categoricals::{has_any, marked};
use crate::error::Attempt;
use crate::files::OpenFile;

/// Only Arrow's C++ writer keeps a dictionary as it was given. Others list the values in the order that they met them.
pub(super) fn with_labels(found: ArrowReaderMetadata, file: &OpenFile) -> Attempt<ArrowReaderMetadata> {
    let (metadata, leaves) = (found.metadata(), found.parquet_schema());
    let keeps_order = metadata.file_metadata().created_by().is_some_and(|writer| writer.starts_with("parquet-cpp"));
    if !keeps_order || !has_any(found.schema()) {
        return Ok(found);
    }
    let schema = marked(found.schema(), |column| {
        let leaf = (0..leaves.num_columns()).find(|&leaf| leaves.get_column_root_idx(leaf) == column);
        let groups = metadata.row_groups().iter().map(|group| VettedGroup { file, metadata, group, part: None });
        groups.map(|group| dictionary(&group, leaf?)).collect()
    });
    Ok(ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new().with_schema(Arc::new(schema)))?)
}

/// The texts of a chunk's dictionary, if all its values are among them. A scan reports what cannot be read.
fn dictionary(group: &VettedGroup, leaf: usize) -> Option<ArrayRef> {
    group.group.columns().get(leaf).filter(|chunk| !has_plain_pages(chunk))?;
    let first = group.column_chunks(leaf).ok()?.next()?.ok()?.get_next_page().ok()??;
    let Page::DictionaryPage { buf, num_values, .. } = first else { return None };
    let mut rest = &buf[..];
    let text = |_| {
        let (length, after) = rest.split_first_chunk()?;
        let bytes;
        (bytes, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        str::from_utf8(bytes).ok()
    };
    Some(Arc::new(StringViewArray::from((0..num_values).map(text).collect::<Option<Vec<_>>>()?)))
}
