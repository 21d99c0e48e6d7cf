//! Reads columns out of `key=value` folder names, as Hive and Spark write them.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use hashbrown::HashMap;
use querna_expr::types;

use crate::Result;

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values in the path of a folder, as they are spelled.
pub(super) fn pairs(folder: &Path) -> impl Iterator<Item = (&str, &str)> {
    folder.iter().filter_map(|name| name.to_str()?.split_once('=').filter(|(key, _)| !key.is_empty()))
}

/// Undoes `%2F` and its like.
pub fn unescape(text: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text))
}

/// One key, and its value for each file.
pub(super) struct Partition<'a> {
    pub name: String,
    /// Each spelling, with its number.
    spellings: HashMap<&'a str, u32>,
    /// A file that is under no folder with this key has none.
    codes: Vec<Option<u32>>,
}

/// The keys that the folders of any of these files have.
pub(super) fn of<'a>(files: impl ExactSizeIterator<Item = &'a Path>) -> Vec<Partition<'a>> {
    let (count, mut partitions) = (files.len(), Vec::<Partition>::new());
    for (file, path) in files.enumerate().filter(|(_, path)| path.as_os_str().as_encoded_bytes().contains(&b'=')) {
        for (key, value) in path.parent().into_iter().flat_map(pairs) {
            let name = unescape(key);
            let position = partitions.iter().position(|known| known.name.eq_ignore_ascii_case(&name));
            let position = position.unwrap_or_else(|| {
                partitions.push(Partition { name: name.into(), spellings: HashMap::new(), codes: vec![None; count] });
                partitions.len() - 1
            });
            let Partition { spellings, codes, .. } = &mut partitions[position];
            let next = spellings.len() as u32;
            codes[file] = (value != NULL_PARTITION).then(|| *spellings.entry(value).or_insert(next));
        }
    }
    partitions
}

impl Partition<'_> {
    /// Each file's value as text.
    pub fn texts(&self) -> Result<ArrayRef> {
        self.for_each_file(&self.distinct(|_| true))
    }

    /// Each file's value, as the text of a value of another type.
    pub fn spellings(&self) -> Result<ArrayRef> {
        self.for_each_file(&self.distinct(spells_value))
    }

    /// Each file's value, as a number or a date if all are spelled exactly as one. So `007` stays text.
    pub fn inferred(&self) -> Result<ArrayRef> {
        match typed_as_partition(&self.distinct(spells_value))? {
            Some(values) => self.for_each_file(&values),
            None => self.texts(),
        }
    }

    fn distinct(&self, is_value: impl Fn(&str) -> bool) -> ArrayRef {
        let mut texts = vec![None; self.spellings.len()];
        for (spelling, code) in self.spellings.iter().filter(|(spelling, _)| is_value(spelling)) {
            texts[*code as usize] = Some(unescape(spelling));
        }
        Arc::new(StringViewArray::from_iter(texts))
    }

    fn for_each_file(&self, distinct: &ArrayRef) -> Result<ArrayRef> {
        Ok(take(distinct, &UInt32Array::from_iter(&self.codes), None)?)
    }
}

/// Among numbers or dates, the others can only be how some writers spell NULL. Among texts they are texts.
fn spells_value(spelling: &str) -> bool {
    !spelling.is_empty() && !spelling.eq_ignore_ascii_case("NULL")
}

/// Texts as integers, dates, doubles or decimals, if all are spelled exactly as one of those.
pub fn typed_as_partition(texts: &ArrayRef) -> Result<Option<ArrayRef>> {
    let spellings = || texts.as_string_view().iter().flatten();
    let Some(first) = spellings().next() else { return Ok(None) };
    let spelled_as = |data_type: DataType| -> Result<_> {
        let values = cast(texts, &data_type)?;
        Ok((*cast(&values, &DataType::Utf8View)? == **texts).then_some(values))
    };
    for data_type in [DataType::Int64, DataType::Date32] {
        if let Some(values) = spelled_as(data_type)? {
            return Ok(Some(values));
        }
    }
    let is_double = |text| is_shortest_double(text) || matches!(text, "NaN" | "Infinity" | "-Infinity");
    if spellings().all(is_double) && spellings().any(is_shortest_double) {
        return Ok(Some(cast(texts, &DataType::Float64)?));
    }
    // Decimals keep their last zeros, as in `2.50`.
    let scale = first.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits = spellings().map(|text| text.bytes().filter(u8::is_ascii_digit).count()).max().unwrap_or(0);
    if (1..digits).contains(&scale) && digits <= types::DECIMAL_DIGITS.into() {
        return spelled_as(types::decimal(digits as u8, scale as i8));
    }
    Ok(None)
}

/// Whether a double is printed so: `2.5`, `10`, `10.0`, or with Java's or C's exponent. `3.10` would lose its zero.
fn is_shortest_double(text: &str) -> bool {
    let is_shortest = |text: &str| {
        text.parse::<f64>()
            .is_ok_and(|value| value.is_finite() && value.to_string() == text.strip_suffix(".0").unwrap_or(text))
    };
    let is_exponent = |digits: &str| digits.parse::<i16>().is_ok_and(|exponent| exponent.unsigned_abs() < 308);
    match text.split_once(['e', 'E']) {
        // Identifiers in hexadecimal, such as `1e5`, have no point or sign.
        Some((digits, exponent)) => is_shortest(digits) && is_exponent(exponent) && text.contains(['.', '-', '+']),
        None => {
            is_shortest(text) && text.trim_start_matches('-').find('.').unwrap_or(text.len()) <= f64::DIGITS as usize
        }
    }
}
