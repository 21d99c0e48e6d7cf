//! The path of each file, as Spark would name it: `day=2024-05-01/part-00000-<id>_00003.c000.snappy.parquet`.

use std::hash::{BuildHasher, RandomState};

use arrow::datatypes::DataType;
use parquet::basic::Compression;
use querna_expr::{Expr, Scalar};

use super::layout::Layout;
use crate::error::Attempt;

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct Names {
    partitions: Vec<String>,
    is_bucketed: bool,
    /// Differs from one export to the next, so that their files can share a folder.
    id: String,
    extension: &'static str,
}

impl Names {
    pub(super) fn new(layout: &Layout, compression: Compression) -> Attempt<Self> {
        let is_bucketed = layout.buckets.is_some();
        let extension = match compression {
            Compression::SNAPPY => "snappy.parquet",
            Compression::ZSTD(_) => "zstd.parquet",
            Compression::GZIP(_) => "gz.parquet",
            Compression::LZ4_RAW => "lz4raw.parquet",
            Compression::BROTLI(_) if is_bucketed => {
                return Err("Spark comes without a brotli codec; use snappy, zstd, gzip or lz4".into());
            }
            _ => "parquet",
        };
        let random = RandomState::new();
        let id = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
        let id = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
        let partitions = layout.partitions.iter().map(|&column| layout.fields[column].name().clone()).collect();
        Ok(Self { partitions, is_bucketed, id, extension })
    }

    /// The file, within the folder, for these partition values and then, if there are buckets, this bucket.
    pub(super) fn of(&self, keys: &[Scalar]) -> Attempt<String> {
        let mut path = String::new();
        for (name, value) in self.partitions.iter().zip(keys) {
            let text = Expr::literal(value.clone()).cast(&DataType::Utf8View)?.evaluate_constant()?;
            let value = match text.as_str() {
                None => NULL_PARTITION.to_owned(),
                Some(text @ ("" | NULL_PARTITION)) if self.is_bucketed => {
                    return Err(format!("Spark has no partition for the text {text:?} in {name:?}; use nullif").into());
                }
                // Readers take these two for NULL.
                Some(text) => escape(text, matches!(text, "NULL" | NULL_PARTITION)),
            };
            // Readers skip hidden folders.
            path += &format!("{}={value}/", escape(name, name.starts_with('.')));
        }
        let bucket = keys.get(self.partitions.len()).and_then(Scalar::stored_integer);
        let bucket = bucket.map(|bucket| format!("_{bucket:05}")).unwrap_or_default();
        Ok(format!("{path}part-00000-{}{bucket}.c000.{}", self.id, self.extension))
    }
}

/// Percent-escapes what Hive does, which leaves nothing that could end a folder's name, and on request the first
/// character too.
fn escape(text: &str, also_first: bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        let is_special = character.is_ascii_control()
            || "\"#%'*/:=?\\{[]^".contains(character)
            || cfg!(windows) && " <>|".contains(character);
        if is_special || also_first && escaped.is_empty() {
            escaped += &format!("%{:02X}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
