//! kerchunk's references, in one JSON file or in a folder of Parquet files.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt64Type};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use querna_files::Location;
use querna_source::fileset::{contents, names_in};
use serde_json::{Map, Value};

use super::WantedValues;
use super::indexed::{ChunkIndex, Indexed, Reference, Targets};
use crate::error::{Fault, ensure, fault, unsupported};
use crate::model::{join, unravel};
use crate::zarr::json;

/// Whether a file that is read as Zarr holds references, and is no zip file.
pub(super) fn is_json(file: &Location) -> Result<bool, Fault> {
    if file.is_remote() {
        return Ok(file.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")));
    }
    let file = file.open()?;
    Ok(without_mark(&file.bytes_at(0, file.len().min(64))?).trim_ascii_start().starts_with(b"{"))
}

fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Version 0 is the references themselves, and version 1 has them under `refs`.
pub(super) fn open_json(file: &Location) -> Result<Indexed, Fault> {
    let document = json::parse(without_mark(&contents(file)?))?;
    let (version, targets) = (&document["version"], Targets::of(file));
    ensure!(version.is_null() || version == 1, unsupported!("references of version {version} are not supported"));
    let is_generated = document["gen"].as_array().is_some_and(|rules| !rules.is_empty());
    ensure!(!is_generated, unsupported!("references that \"gen\" makes from Jinja templates are not supported"));
    let entries = if version.is_null() { &document } else { &document["refs"] };
    let entries = entries.as_object().ok_or_else(|| fault!("it holds no references"))?;
    let templates = document["templates"].as_object();
    let value = |(key, entry): (&String, _)| {
        Ok((key.clone(), reference(entry, templates, &targets).map_err(|fault| fault.within(key))?))
    };
    Ok(Indexed::new(entries.iter().map(value).collect::<Result<_, Fault>>()?, None))
}

fn reference(entry: &Value, templates: Option<&Map<String, Value>>, targets: &Targets) -> Result<Reference, Fault> {
    let (url, range) = match entry.as_array().map(Vec::as_slice) {
        None => return inline(entry),
        Some([Value::String(url)]) => (url, None),
        Some([Value::String(url), offset, len]) if let Some(range) = offset.as_u64().zip(len.as_u64()) => {
            (url, Some(range))
        }
        Some(_) => return Err(fault!("{entry} is neither [url] nor [url, offset, length]")),
    };
    let mut url = url.clone();
    while let Some((before, (name, after))) = url.split_once("{{").and_then(|(a, b)| Some((a, b.split_once("}}")?))) {
        let text = templates.and_then(|all| all.get(name.trim())?.as_str()).filter(|text| !text.contains('{'));
        let text =
            text.ok_or_else(|| unsupported!("the template {{{{{name}}}}} is not a plain text of \"templates\""))?;
        url = [before, text, after].concat();
    }
    Ok(Reference::File(targets.file(&url)?, range))
}

fn inline(entry: &Value) -> Result<Reference, Fault> {
    match entry {
        Value::String(text) => decoded(text.as_bytes()),
        document => Ok(Reference::Inline(document.to_string().into_bytes().into())),
    }
}

fn decoded(bytes: &[u8]) -> Result<Reference, Fault> {
    Ok(Reference::Inline(match bytes.strip_prefix(b"base64:") {
        Some(encoded) => BASE64_STANDARD.decode(encoded)?.into(),
        None => bytes.into(),
    }))
}

/// The references of a folder with this `.zmetadata`, unless that is a plain store's.
pub(super) fn open_parquet(root: &Location, consolidated: &[u8]) -> Result<Option<Indexed>, Fault> {
    let document = json::parse(consolidated)?;
    let (Some(rows), Some(documents)) = (document["record_size"].as_u64(), document["metadata"].as_object()) else {
        return Ok(None);
    };
    ensure!(rows > 0, "its record_size is 0");
    let documents = documents.iter().map(|(key, document)| Ok((key.clone(), inline(document)?)));
    let index = Tables { root: root.clone(), rows, targets: Targets::of(root) };
    Ok(Some(Indexed::new(documents.collect::<Result<BTreeMap<_, _>, Fault>>()?, Some(Box::new(index)))))
}

/// Each array has a row for each chunk, in C order, in the files `refs.0.parq`, `refs.1.parq` and so on. One that would
/// name no chunk is not written.
struct Tables {
    root: Location,
    /// In each file.
    rows: u64,
    targets: Targets,
}

impl ChunkIndex for Tables {
    fn chunks(&self, wanted: &WantedValues) -> Result<Vec<(Vec<u64>, Reference)>, Fault> {
        let count = wanted.grid.iter().fold(1_u64, |count, &side| count.saturating_mul(side));
        let number = |name: &String| name.strip_prefix("refs.")?.strip_suffix(".parq")?.parse::<u64>().ok();
        let numbers = match !self.root.is_remote() || self.root.has_listing() {
            true => names_in(&self.root.join(wanted.array))?.iter().filter_map(number).collect(),
            false => Vec::from_iter(0..count.div_ceil(self.rows).min(1 << 20)),
        };
        let mut chunks = Vec::new();
        for number in numbers {
            let first = number.saturating_mul(self.rows);
            let last = first.saturating_add(self.rows).min(count).saturating_sub(1);
            let [from, to] = [first, last].map(|index| unravel(index, wanted.grid).first().copied());
            if first >= count || from.zip(to).is_some_and(|(from, to)| !(wanted.along)(0, from..to + 1)) {
                continue;
            }
            let key = join(wanted.array, &format!("refs.{number}.parq"));
            self.read(&key, first..last + 1, wanted, &mut chunks).map_err(|fault| fault.within(&key))?;
        }
        Ok(chunks)
    }
}

impl Tables {
    fn read(
        &self,
        key: &str,
        mut indices: std::ops::Range<u64>,
        wanted: &WantedValues,
        chunks: &mut Vec<(Vec<u64>, Reference)>,
    ) -> Result<(), Fault> {
        let bytes = bytes::Bytes::from(contents(&self.root.join(key))?);
        for batch in ParquetRecordBatchReaderBuilder::try_new(bytes)?.build()? {
            let batch: RecordBatch = batch?;
            let column = |name: &str, to: DataType| match batch.column_by_name(name) {
                Some(column) if column.logical_null_count() < column.len() => cast(column, &to),
                _ => Ok(arrow::array::new_null_array(&to, batch.num_rows())),
            };
            let (paths, raw) = (column("path", DataType::Utf8)?, column("raw", DataType::Binary)?);
            let (offsets, sizes) = (column("offset", DataType::UInt64)?, column("size", DataType::UInt64)?);
            let ranges = offsets.as_primitive::<UInt64Type>().iter().zip(sizes.as_primitive::<UInt64Type>());
            let rows = paths.as_string::<i32>().iter().zip(raw.as_binary::<i32>()).zip(ranges);
            for (((path, raw), (offset, size)), index) in rows.zip(&mut indices) {
                let position = unravel(index, wanted.grid);
                let reference = match (raw, path, offset.zip(size)) {
                    _ if !wanted.admits(&position) => continue,
                    (Some(bytes), ..) => decoded(bytes)?,
                    (None, None, _) => continue,
                    (None, Some(path), Some(range)) => {
                        Reference::File(self.targets.file(path)?, Some(range).filter(|&range| range != (0, 0)))
                    }
                    (None, Some(_), None) => return Err(fault!("a reference has no offset or size")),
                };
                chunks.push((position, reference));
            }
        }
        Ok(())
    }
}
