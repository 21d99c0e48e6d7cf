//! The options of `read_csv`.

use querna_expr::Type;
use querna_source::{Error, Options, Result};
use querna_time::Pattern;

use super::numbers::Decimal;
use super::respell::{Respelling, STAND_IN};
use crate::files::{TextOptions, TimeFormats};

/// The rows that types are judged by, shared among the files.
pub(super) const SAMPLE_ROWS: usize = 20_480;

/// In order of preference. A comma comes after those that numbers do not contain.
pub(super) const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b'|'];

const ALIASES: [(&str, &[&str]); 4] = [
    ("names", &["column_names"]),
    ("types", &["dtypes", "column_types"]),
    ("nullstr", &["null"]),
    ("max_line_size", &["maximum_line_size"]),
];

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
    /// What [`STAND_IN`] stands for.
    pub long_delimiter: Option<String>,
    pub quote: Option<u8>,
    pub escape: Escape,
    pub comment: Option<u8>,
    pub header: Option<bool>,
    pub skip: Option<usize>,
    pub names: Vec<String>,
    /// Whether `names` are all of the columns, and not only the first.
    pub names_all: bool,
    pub normalize_names: bool,
    pub types: Vec<(String, Type)>,
    /// The types of the first columns.
    pub first_types: Vec<Type>,
    /// The types that may be inferred besides text, if not all.
    pub candidate_types: Option<Vec<Type>>,
    pub all_text: bool,
    /// The spellings of NULL.
    pub nulls: Vec<String>,
    /// The columns in which no text is NULL.
    pub never_null: Vec<String>,
    pub quoted_nulls: Option<bool>,
    pub pad_short_rows: bool,
    pub cut_long_rows: bool,
    pub keep_empty_rows: Option<bool>,
    /// Whether a bad row is left out, and so is no error.
    pub ignores_errors: bool,
    pub decimal: Option<Decimal>,
    /// Whether all numbers may have a separator of thousands, integers too.
    pub has_thousands: bool,
    pub date_format: Option<Pattern>,
    pub timestamp_format: Option<Pattern>,
    /// The rows that types are inferred from.
    pub sample_rows: Option<usize>,
    /// The bytes in a morsel of a scan.
    pub morsel_bytes: usize,
}

impl ReadOptions {
    pub(super) fn take(mut options: Options) -> Result<Self> {
        for (name, aliases) in ALIASES {
            options.merge_aliases(name, aliases)?;
        }
        take_hints(&mut options)?;
        let (quote, columns) = (take_quote(&mut options)?, options.types("columns")?.unwrap_or_default());
        let escape = match options.text("escape")?.as_deref() {
            None => Escape::Detected,
            Some("") => Escape::Given(None),
            Some(text) => Escape::Given(Some(one_byte("escape", text)?).filter(|&escape| Some(escape) != quote)),
        };
        let detects = options.flag("auto_detect")?.unwrap_or(true);
        if !detects && columns.is_empty() {
            return Err(Options::invalid("auto_detect", "false only together with the option columns"));
        }
        let (delimiter, long_delimiter) = match take_delimiter(&mut options, quote)? {
            None => ((!detects).then_some(b','), None),
            Some(text) if text.len() == 1 => (text.bytes().next(), None),
            long => (Some(STAND_IN), long),
        };
        let names = options.texts("names")?.unwrap_or_else(|| columns.iter().map(|(name, _)| name.clone()).collect());
        let (types, first_types) = match options.is_map("types") {
            true => (options.types("types")?.unwrap_or_default(), Vec::new()),
            false => (Vec::new(), take_type_list(&mut options, "types")?.unwrap_or_default()),
        };
        let (decimal, has_thousands) = take_decimal(&mut options)?;
        let ignores_errors = options.flag("ignore_errors")?.unwrap_or(false);
        let sample_rows = options.integer("sample_size")?.map(|rows| usize::try_from(rows).unwrap_or(usize::MAX));
        let formats = TimeFormats::take(&mut options)?;
        let taken = Self {
            text: TextOptions::take(&mut options)?,
            comment: take_comment(&mut options, [delimiter, quote])?,
            header: options.flag("header")?.or((!detects).then_some(false)),
            skip: take_count(&mut options, "skip")?.or((!detects).then_some(0)),
            names_all: !columns.is_empty(),
            normalize_names: options.flag("normalize_names")?.unwrap_or(false),
            types: [columns, types].concat(),
            candidate_types: take_candidates(&mut options)?,
            all_text: options.flag("all_varchar")?.unwrap_or(false),
            nulls: options.texts("nullstr")?.unwrap_or_else(|| vec![String::new()]),
            never_null: options.texts("force_not_null")?.unwrap_or_default(),
            quoted_nulls: options.flag("allow_quoted_nulls")?,
            pad_short_rows: options.flag("null_padding")?.unwrap_or(false),
            cut_long_rows: options.flag("strict_mode")? == Some(false),
            keep_empty_rows: options.flag("keep_empty_rows")?,
            date_format: pattern(formats.date)?,
            timestamp_format: pattern(formats.timestamp)?,
            morsel_bytes: take_count(&mut options, "buffer_size")?.unwrap_or(4 << 20).clamp(16, 64 << 20),
            // A late value of another type is then a bad row, and no reason to look at the whole file.
            sample_rows: sample_rows.or(ignores_errors.then_some(SAMPLE_ROWS)),
            delimiter,
            long_delimiter,
            quote,
            escape,
            names,
            first_types,
            ignores_errors,
            decimal,
            has_thousands,
        };
        options.finish("read_csv")?;
        Ok(taken)
    }

    /// What must be spelled away before the text is split, if anything.
    pub(super) fn respelling(&self) -> Option<Respelling> {
        (self.comment.is_some() || self.long_delimiter.is_some()).then(|| Respelling {
            comment: self.comment,
            long_delimiter: self.long_delimiter.clone(),
            delimiters: self.delimiter.map_or(DELIMITERS.into(), |given| vec![given]),
            quote: self.quote,
            escape: if let Escape::Given(escape) = self.escape { escape } else { None },
        })
    }

    /// Gives the types that were listed in order to the columns of these names.
    pub(super) fn name_first_types(&mut self, names: &[String]) -> Result<()> {
        if self.first_types.len() > names.len() {
            return Err(Options::invalid("types", &format!("no more types than the {} columns", names.len())));
        }
        self.types.extend(names.iter().cloned().zip(self.first_types.drain(..)));
        Ok(())
    }

    /// The type that a column is given.
    pub(super) fn given_type(&self, name: &str) -> Option<&Type> {
        self.types.iter().rfind(|(typed, _)| typed.to_lowercase() == name.to_lowercase()).map(|(_, given)| given)
    }

    #[inline(always)]
    pub(super) fn spells_null(&self, value: &[u8]) -> bool {
        let spells = |null: &String| null.len() == value.len() && (value.is_empty() || null.as_bytes() == value);
        self.nulls.iter().any(spells)
    }
}

fn take_count(options: &mut Options, name: &'static str) -> Result<Option<usize>> {
    let count = options.integer(name)?.map(usize::try_from).transpose();
    count.map_err(|_| Options::invalid(name, "a number that is not negative"))
}

fn pattern(format: Option<String>) -> Result<Option<Pattern>> {
    // Many writers leave out a fraction that is zero.
    let pattern = format.map(|format| Pattern::new(&format.replace(".%f", "%.f")));
    pattern.transpose().map_err(|unknown| Error::unsupported(unknown.to_string()))
}

/// Checks the options that only steer DuckDB's reader. Ours needs none of them to read the same rows.
fn take_hints(options: &mut Options) -> Result<()> {
    take_new_line(options)?;
    options.flag("parallel")?;
    options.integer("max_line_size")?;
    options.integer("files_to_sniff").map(drop)
}

/// The decimal mark, and whether a separator of thousands is named.
fn take_decimal(options: &mut Options) -> Result<(Option<Decimal>, bool)> {
    let mut mark = |name, [point, comma]: [Decimal; 2]| match options.text(name)?.as_deref() {
        None => Ok(None),
        Some(".") => Ok(Some(point)),
        Some(",") => Ok(Some(comma)),
        Some(_) => Err(Options::invalid(name, "'.' or ','")),
    };
    let named = mark("decimal_separator", [Decimal::Point, Decimal::Comma])?;
    match mark("thousands", [Decimal::Comma, Decimal::Point])? {
        Some(implied) if named.is_some_and(|named| named != implied) => {
            Err(Options::invalid("thousands", "another character than decimal_separator"))
        }
        implied => Ok((named.or(implied), implied.is_some())),
    }
}

fn take_comment(options: &mut Options, taken: [Option<u8>; 2]) -> Result<Option<u8>> {
    let text = options.text("comment")?.filter(|text| !text.is_empty());
    match text.map(|text| one_byte("comment", &text)).transpose()? {
        comment @ Some(byte) if taken.contains(&comment) || byte.is_ascii_whitespace() => {
            Err(Options::invalid("comment", "a visible character other than the delimiter and the quote"))
        }
        comment => Ok(comment),
    }
}

fn take_type_list(options: &mut Options, name: &'static str) -> Result<Option<Vec<Type>>> {
    let types = |names: Vec<String>| names.iter().map(|spelled| Options::type_named(name, spelled)).collect();
    options.texts(name)?.map(types).transpose()
}

fn take_candidates(options: &mut Options) -> Result<Option<Vec<Type>>> {
    let is_inferred = |given: &Type| {
        [Type::TIME, Type::TIMESTAMP, Type::timestamp_tz()].contains(given)
            || matches!(given, Type::Null | Type::Boolean | Type::Int64 | Type::Float64 | Type::Date | Type::Text)
    };
    let types = take_type_list(options, "auto_type_candidates")?;
    match types.iter().flatten().find(|given| !is_inferred(given)) {
        Some(other) => Err(Error::unsupported(format!("{other} in auto_type_candidates"))),
        None => Ok(types),
    }
}

pub(super) fn take_new_line(options: &mut Options) -> Result<&'static str> {
    match options.text("new_line")?.as_deref() {
        None | Some("\n" | "\\n") => Ok("\n"),
        Some("\r\n" | "\\r\\n") => Ok("\r\n"),
        Some("\r" | "\\r") => Ok("\r"),
        Some(_) => Err(Options::invalid("new_line", "'\\n', '\\r\\n' or '\\r'")),
    }
}

pub(super) fn one_byte(name: &str, text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'\r' | b'\n' | 0) => Ok(*byte),
        _ => Err(Options::invalid(name, "one ASCII character")),
    }
}

pub(super) fn take_delimiter(options: &mut Options, quote: Option<u8>) -> Result<Option<String>> {
    options.merge_aliases("delim", &["sep", "delimiter", "separator"])?;
    let Some(text) = options.text("delim")?.map(|text| text.replace("\\t", "\t")) else { return Ok(None) };
    if !(1..=4).contains(&text.len()) || text.contains(['\r', '\n', '\0']) {
        return Err(Options::invalid("delim", "one to four bytes, with no line break"));
    } else if quote.is_some_and(|quote| text.as_bytes().contains(&quote)) {
        return Err(Options::invalid("delim", "another character than the quote"));
    }
    Ok(Some(text))
}

/// The quote is `"` unless it is given. `quote => ''` means none.
pub(super) fn take_quote(options: &mut Options) -> Result<Option<u8>> {
    let quote = options.text("quote")?.unwrap_or_else(|| "\"".into());
    (!quote.is_empty()).then(|| one_byte("quote", &quote)).transpose()
}
