//! The options of `read_csv`.

use querna_expr::Type;
use querna_source::{Error, Options, Result};
use querna_time::Pattern;

use super::numbers::Decimal;
use crate::files::TextOptions;

/// What makes a quote within quotes a part of the value, besides doubling it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Escape {
    /// A backslash, if the file reads better that way.
    Detected,
    Given(Option<u8>),
}

#[derive(Debug)]
pub(super) struct ReadOptions {
    pub text: TextOptions,
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub escape: Escape,
    pub header: Option<bool>,
    pub skip: Option<usize>,
    pub names: Vec<String>,
    pub types: Vec<(String, Type)>,
    pub all_text: bool,
    /// The spellings of NULL.
    pub nulls: Vec<String>,
    pub quoted_nulls: Option<bool>,
    pub pad_short_rows: bool,
    pub keep_empty_rows: Option<bool>,
    pub decimal: Option<Decimal>,
    pub date_format: Option<Pattern>,
    pub timestamp_format: Option<Pattern>,
    /// The rows that types are inferred from.
    pub sample_rows: Option<usize>,
    /// The bytes in a morsel of a scan.
    pub morsel_bytes: usize,
}

impl ReadOptions {
    pub(super) fn take(mut options: Options) -> Result<Self> {
        let escape = options.text("escape")?;
        let (quote, columns) = (take_quote(&mut options)?, take_types(&mut options, "columns")?);
        let escape = match escape.as_deref() {
            None => Escape::Detected,
            Some("") => Escape::Given(None),
            Some(text) => Escape::Given(Some(one_byte("escape", text)?).filter(|&escape| Some(escape) != quote)),
        };
        let names = options.texts("names")?.unwrap_or_else(|| columns.iter().map(|(name, _)| name.clone()).collect());
        let decimal = match options.text("decimal_separator")?.as_deref() {
            None => None,
            Some(".") => Some(Decimal::Point),
            Some(",") => Some(Decimal::Comma),
            Some(_) => return Err(Options::invalid("decimal_separator", "'.' or ','")),
        };
        let sample_rows = options.integer("sample_size")?.map(|rows| usize::try_from(rows).unwrap_or(usize::MAX));
        let taken = Self {
            text: TextOptions::take(&mut options)?,
            delimiter: take_delimiter(&mut options, quote)?,
            header: options.flag("header")?,
            skip: take_count(&mut options, "skip")?,
            types: [columns, take_types(&mut options, "types")?].concat(),
            all_text: options.flag("all_varchar")?.unwrap_or(false),
            nulls: options.texts("nullstr")?.unwrap_or_else(|| vec![String::new()]),
            quoted_nulls: options.flag("allow_quoted_nulls")?,
            pad_short_rows: options.flag("null_padding")?.unwrap_or(false),
            keep_empty_rows: options.flag("keep_empty_rows")?,
            date_format: take_pattern(&mut options, "dateformat")?,
            timestamp_format: take_pattern(&mut options, "timestampformat")?,
            morsel_bytes: take_count(&mut options, "buffer_size")?.unwrap_or(4 << 20).clamp(16, 64 << 20),
            quote,
            escape,
            names,
            decimal,
            sample_rows,
        };
        options.finish("read_csv")?;
        Ok(taken)
    }

    /// The type that a column is given.
    pub(super) fn given_type(&self, name: &str) -> Option<&Type> {
        self.types.iter().rfind(|(typed, _)| typed.to_lowercase() == name.to_lowercase()).map(|(_, given)| given)
    }

    pub(super) fn spells_null(&self, value: &[u8]) -> bool {
        let spells = |null: &String| null.len() == value.len() && (value.is_empty() || null.as_bytes() == value);
        self.nulls.iter().any(spells)
    }
}

fn take_count(options: &mut Options, name: &'static str) -> Result<Option<usize>> {
    let count = options.integer(name)?.map(usize::try_from).transpose();
    count.map_err(|_| Options::invalid(name, "a number that is not negative"))
}

fn take_pattern(options: &mut Options, name: &'static str) -> Result<Option<Pattern>> {
    // Many writers leave out a fraction that is zero.
    let pattern = options.text(name)?.map(|format| Pattern::new(&format.replace(".%f", "%.f")));
    pattern.transpose().map_err(|unknown| Error::unsupported(unknown.to_string()))
}

fn one_byte(name: &str, text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'\r' | b'\n' | 0) => Ok(*byte),
        _ => Err(Options::invalid(name, "one ASCII character")),
    }
}

pub(super) fn take_delimiter(options: &mut Options, quote: Option<u8>) -> Result<Option<u8>> {
    let text = options.text("delim")?.or(options.text("sep")?).or(options.text("delimiter")?);
    match text.map(|text| one_byte("delim", &text)).transpose()? {
        Some(delimiter) if Some(delimiter) == quote => {
            Err(Options::invalid("delim", "another character than the quote"))
        }
        delimiter => Ok(delimiter),
    }
}

/// The quote is `"` unless it is given. `quote => ''` means none.
pub(super) fn take_quote(options: &mut Options) -> Result<Option<u8>> {
    let quote = options.text("quote")?.unwrap_or_else(|| "\"".into());
    if options.text("escape")?.is_some_and(|escape| escape != quote) {
        return Err(Options::invalid("escape", "only the quote itself: other escapes are not supported"));
    }
    (!quote.is_empty()).then(|| one_byte("quote", &quote)).transpose()
}

fn take_types(options: &mut Options, name: &'static str) -> Result<Vec<(String, Type)>> {
    let typed = options.text_map(name)?.into_iter().flatten().map(|(column, spelled)| {
        let invalid =
            || Options::invalid(name, &format!("the names of types that are not nested, and {spelled:?} is none"));
        Ok((column, spelled.parse().ok().filter(|given: &Type| !given.is_nested()).ok_or_else(invalid)?))
    });
    typed.collect()
}
