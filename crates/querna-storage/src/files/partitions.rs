//! Reads columns out of `key=value` folder names, as Hive and Spark write them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use querna_source::Result;

/// For each key that a folder of some path has, its value for each path. A path without the key has NULL.
pub(super) fn columns(paths: &[PathBuf]) -> Result<Vec<(String, ArrayRef)>> {
    let mut columns: Vec<(String, Vec<Option<String>>)> = Vec::new();
    for (row, path) in paths.iter().enumerate() {
        for (key, value) in pairs(path) {
            let column = columns.iter().position(|(known, _)| known.eq_ignore_ascii_case(&key)).unwrap_or_else(|| {
                columns.push((key, vec![None; paths.len()]));
                columns.len() - 1
            });
            columns[column].1[row] = value;
        }
    }
    columns.into_iter().map(|(key, values)| Ok((key, typed(Arc::new(StringViewArray::from_iter(values)))?))).collect()
}

fn pairs(path: &Path) -> impl Iterator<Item = (String, Option<String>)> {
    path.parent().into_iter().flat_map(Path::iter).filter_map(|folder| {
        let (key, value) = folder.to_str()?.split_once('=').filter(|(key, _)| !key.is_empty())?;
        Some((unescape(key), (!matches!(value, "__HIVE_DEFAULT_PARTITION__" | "NULL")).then(|| unescape(value))))
    })
}

/// Undoes `%2F` and its like.
fn unescape(text: &str) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        if let (b'%', [high, low, later @ ..]) = (first, after)
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = later;
        } else {
            bytes.push(*first);
            rest = after;
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}

/// Integers or dates if every value is spelled exactly as one, so that `007` stays text.
fn typed(texts: ArrayRef) -> Result<ArrayRef> {
    for data_type in [DataType::Int64, DataType::Date32] {
        let values = cast(&texts, &data_type)?;
        if texts.null_count() < texts.len() && *cast(&values, &DataType::Utf8View)? == *texts {
            return Ok(values);
        }
    }
    Ok(texts)
}
