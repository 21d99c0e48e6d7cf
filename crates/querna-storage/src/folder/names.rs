//! The path of each file, as Spark would name it: `day=2024-05-01/part-00000-<id>_00003.c000.snappy.parquet`.

use std::hash::{BuildHasher, RandomState};

use arrow::datatypes::Field;
use parquet::basic::Compression;
use querna_expr::{Expr, Scalar, Type};
use querna_source::fileset::unescape;

use super::layout::Layout;
use crate::error::Attempt;

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// What the names of our files match in SQL. Their id is a UUID of version 8, which is left to applications, with one
/// group that is always the same.
pub(super) const OWN_FILES: &str = "%-8a51-%";

pub(super) struct Names {
    partitions: Vec<Field>,
    is_bucketed: bool,
    /// Why Spark cannot read one of the partition values so far. A bucketed table has no such value.
    pub misfit: Option<String>,
    /// A file's name before and after the number of its bucket.
    stem: String,
    ending: String,
}

/// What DuckDB calls the first file of a partition.
const FIRST_FILE: &str = "data_0";
const FIRST_PART: &str = "part-00000-";

/// Whether a file has the name that it gets from us or from DuckDB when none is asked for.
pub(super) fn is_default(name: &str) -> bool {
    name.split('.').next() == Some(FIRST_FILE)
        || name.starts_with(FIRST_PART) && name.contains(OWN_FILES.trim_matches('%'))
}

/// The number of the bucket in a file's name, such as `part-00000-<id>_00003.c000.parquet`.
pub(super) fn bucket_of(name: &str) -> Option<i32> {
    let (_, number) = name.split_once(".c0")?.0.rsplit_once('_')?;
    number.parse().ok().filter(|_| number.len() == 5 && number.bytes().all(|digit| digit.is_ascii_digit()))
}

/// The values in the path of a partition, whichever program spelled them: `None` for NULL, and `1` for a number's `01`.
pub(super) fn partition_values(folder: &str, partitions: &[Field]) -> Vec<Option<String>> {
    let value = |(name, field): (&str, &Field)| {
        let text = name.split_once('=').map(|(_, text)| text)?;
        let number = text.parse::<i128>().ok().filter(|_| field.data_type().is_integer());
        let is_null = text == NULL_PARTITION || text.eq_ignore_ascii_case("NULL");
        (!is_null).then(|| number.map_or_else(|| unescape(text).into_owned(), |number| number.to_string()))
    };
    folder.split('/').zip(partitions).map(value).collect()
}

pub(super) fn parquet_extension(compression: Compression) -> &'static str {
    match compression {
        Compression::SNAPPY => "snappy.parquet",
        Compression::ZSTD(_) => "zstd.parquet",
        Compression::GZIP(_) => "gz.parquet",
        Compression::LZ4_RAW => "lz4raw.parquet",
        _ => "parquet",
    }
}

/// Differs from one export to the next, so that their files can share a folder.
fn new_id() -> String {
    let random = RandomState::new();
    let id = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
    [&id[..8], &id[8..12], OWN_FILES.trim_matches(['%', '-']), &format!("8{}", &id[17..20]), &id[20..]].join("-")
}

impl Names {
    pub(super) fn of_spark(layout: &Layout, extension: &str) -> Self {
        Self::new(layout, format!("{FIRST_PART}{}", new_id()), format!(".c000.{extension}"))
    }

    /// The names of a `FILENAME_PATTERN`. Each partition has one file, so its `{i}` is 0.
    pub(super) fn of_pattern(layout: &Layout, pattern: Option<&str>, extension: &str) -> Self {
        let stem = match pattern {
            None => FIRST_FILE.to_owned(),
            Some(plain) if !plain.contains("{i}") && !plain.contains("{uuid}") => format!("{plain}0"),
            Some(pattern) => pattern.replace("{i}", "0").replace("{uuid}", &new_id()),
        };
        Self::new(layout, stem, format!(".{extension}"))
    }

    fn new(layout: &Layout, stem: String, ending: String) -> Self {
        Self {
            partitions: layout.partition_fields(),
            is_bucketed: layout.buckets.is_some(),
            misfit: None,
            stem,
            ending,
        }
    }

    /// Whether the names match [`OWN_FILES`].
    pub(super) fn are_ours(&self) -> bool {
        self.stem.contains(OWN_FILES.trim_matches('%'))
    }

    /// The file, within the folder, for these partition values and then, if there are buckets, this bucket.
    pub(super) fn of(&mut self, keys: &[Scalar]) -> Attempt<String> {
        let mut path = String::new();
        for (field, value) in self.partitions.iter().zip(keys) {
            let (name, data_type) = (field.name(), Type::of(field));
            let value = Expr::literal(Scalar::typed(value.array(), 0, &data_type));
            let text = value.cast(Type::Text)?.evaluate_constant()?;
            let is_foreign = |text: &&str| {
                matches!(*text, "" | NULL_PARTITION) || data_type.is_temporal() && text.ends_with("infinity")
            };
            if let Some(text) = text.as_str().filter(is_foreign) {
                let misfit = format!("Spark has no partition for {text:?} in {name:?}; use nullif");
                if self.is_bucketed {
                    return Err(misfit.into());
                }
                self.misfit = Some(misfit);
            }
            let value = match text.as_str() {
                None => NULL_PARTITION.to_owned(),
                Some(time) if data_type.is_temporal() => escape(&with_signed_year(time), false),
                // Readers take these two for NULL.
                Some(text) => escape(text, text.eq_ignore_ascii_case("NULL") || text == NULL_PARTITION),
            };
            // Readers skip hidden folders.
            path += &format!("{}={value}/", escape(name, name.starts_with('.')));
        }
        let bucket = keys.get(self.partitions.len()).and_then(Scalar::stored_integer);
        let bucket = bucket.map(|bucket| format!("_{bucket:05}")).unwrap_or_default();
        Ok(format!("{path}{}{bucket}{}", self.stem, self.ending))
    }
}

/// A date or a timestamp as ISO 8601 and Spark write it, for which 1 BC is the year 0 and 2 BC the year -1.
fn with_signed_year(time: &str) -> String {
    let before_christ = time.split_once(" (BC)").and_then(|(date, clock)| {
        let (year, month_and_day) = date.split_once('-')?;
        let year = year.parse::<u32>().ok()?.checked_sub(1)?;
        Some(format!("{}{year:04}-{month_and_day}{clock}", if year > 0 { "-" } else { "" }))
    });
    before_christ.unwrap_or_else(|| time.to_owned())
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
