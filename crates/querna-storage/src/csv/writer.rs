//! Writes CSV, with values spelled as SQL casts them to text.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Schema;
use querna_expr::{Batch, Type};
use querna_source::{Options, Result};

use super::evidence::looks_typed;
use super::options::{one_byte, take_delimiter, take_new_line, take_quote};
use super::records::is_line_break;
use crate::error::Attempt;
use crate::files::{Compression, Speller, TextEncoder, TimeFormats};

pub(crate) fn encoder(path: &Path, schema: &Schema, mut options: Options) -> Result<Arc<dyn TextEncoder>> {
    let quote = take_quote(&mut options)?;
    let escape = options.text("escape")?.filter(|text| !text.is_empty()).map(|text| one_byte("escape", &text));
    let tabs = Compression::inner_extension(path).is_some_and(|extension| extension == "tsv");
    let header = options.flag("header")?.unwrap_or(true);
    options.merge_aliases("nullstr", &["null"])?;
    let formats = TimeFormats::take(&mut options)?;
    let mut encoder = CsvEncoder {
        names: header.then(|| schema.fields().iter().map(|field| field.name().clone()).collect()),
        speller: Speller::new(schema, |_| Type::Text, &formats)?,
        delimiter: take_delimiter(&mut options, quote)?.unwrap_or_else(|| if tabs { "\t" } else { "," }.into()).into(),
        line_break: take_new_line(&mut options)?,
        null: options.text("nullstr")?.unwrap_or_default(),
        always_quoted: take_forced_quotes(&mut options, schema)?,
        never_quoted: Vec::new(),
        quote,
        escape: escape.transpose()?,
        is_lone_column: schema.fields().len() == 1,
    };
    options.finish("FORMAT csv")?;
    let is_usual = b",;|\t".contains(&encoder.delimiter[0]) && quote == Some(b'"') && encoder.null.is_empty();
    let is_plain = |it: Type| it.is_numeric() || it == Type::Boolean || it.is_temporal() && formats.of(&it).is_none();
    encoder.never_quoted = schema.fields().iter().map(|field| is_usual && is_plain(Type::of(field))).collect();
    Ok(Arc::new(encoder))
}

/// For each column, whether `FORCE_QUOTE` names it.
fn take_forced_quotes(options: &mut Options, schema: &Schema) -> Result<Vec<bool>> {
    let mut is_named = vec![false; schema.fields().len()];
    for name in options.texts("force_quote")?.unwrap_or_default() {
        match schema.fields().iter().position(|field| field.name().to_lowercase() == name.to_lowercase()) {
            _ if name == "*" => is_named.fill(true),
            Some(column) => is_named[column] = true,
            None => return Err(Options::invalid("force_quote", &format!("* or columns, and {name:?} is none"))),
        }
    }
    Ok(is_named)
}

struct CsvEncoder {
    names: Option<Vec<String>>,
    speller: Speller,
    /// Never empty.
    delimiter: Vec<u8>,
    line_break: &'static str,
    quote: Option<u8>,
    /// What stands before a quote within quotes, and before itself. Without one, quotes are doubled.
    escape: Option<u8>,
    always_quoted: Vec<bool>,
    /// The columns whose values can hold nothing that calls for quotes.
    never_quoted: Vec<bool>,
    null: String,
    /// Its lines have no delimiter, so a reader would take any usual one in a value for the file's.
    is_lone_column: bool,
}

impl CsvEncoder {
    #[inline(always)]
    fn line<'a>(
        &self,
        values: impl Iterator<Item = Option<&'a str>>,
        needs_quotes: impl Fn(usize, &str, u8) -> bool,
        text: &mut Vec<u8>,
    ) {
        for (column, (value, &is_forced)) in values.zip(&self.always_quoted).enumerate() {
            match self.delimiter[..] {
                _ if column == 0 => {}
                [only] => text.push(only),
                _ => text.extend_from_slice(&self.delimiter),
            }
            match (value, self.quote) {
                (Some(value), Some(quote)) if is_forced || needs_quotes(column, value, quote) => {
                    self.push_quoted(value, quote, text);
                }
                (value, _) => text.extend_from_slice(value.unwrap_or(&self.null).as_bytes()),
            }
        }
        text.extend_from_slice(self.line_break.as_bytes());
    }

    fn push_quoted(&self, value: &str, quote: u8, text: &mut Vec<u8>) {
        let (escape, mut rest) = (self.escape.unwrap_or(quote), value.as_bytes());
        text.push(quote);
        while let Some(special) = memchr::memchr2(quote, escape, rest) {
            text.extend_from_slice(&rest[..special]);
            text.extend([escape, rest[special]]);
            rest = &rest[special + 1..];
        }
        text.extend_from_slice(rest);
        text.push(quote);
    }

    /// A part of a long delimiter could make a whole one with what follows, so its first byte is enough.
    fn needs_quotes(&self, value: &str, quote: u8) -> bool {
        let delimiter = self.delimiter[0];
        let special = |byte| (byte == delimiter) | (byte == quote) | is_line_break(byte);
        let seems_to_split = self.is_lone_column && value.contains([',', ';', '|', '\t']);
        let has_special = |bytes: &[u8]| bytes.iter().fold(false, |has, &byte| has | special(byte));
        // Blocks of one size are tested as vectors. The last overlaps the one before.
        let is_special = match (value.as_bytes().as_chunks::<16>().0, value.as_bytes().last_chunk::<16>()) {
            (blocks, Some(last)) => blocks.iter().fold(has_special(last), |has, block| has | has_special(block)),
            _ => has_special(value.as_bytes()),
        };
        is_special || seems_to_split || value == self.null
    }
}

impl TextEncoder for CsvEncoder {
    fn head(&self) -> Vec<u8> {
        let mut text = Vec::new();
        if let Some(names) = &self.names {
            // A name such as `2020` would make the header look like a row.
            let needs_quotes = |_, name: &str, quote| self.needs_quotes(name, quote) || looks_typed(name.as_bytes());
            self.line(names.iter().map(|name| Some(name.as_str())), needs_quotes, &mut text);
        }
        text
    }

    fn rows(&self, batch: &Batch, _first: bool, text: &mut Vec<u8>) -> Attempt<()> {
        let arrays = self.speller.arrays(batch)?;
        let columns: Vec<_> = arrays.iter().map(AsArray::as_string_view).collect();
        let needs_quotes =
            |column: usize, value: &str, quote| !self.never_quoted[column] && self.needs_quotes(value, quote);
        text.reserve(columns.iter().map(|it| it.lengths().map(|len| len as usize + 1).sum::<usize>()).sum());
        for row in 0..batch.rows {
            self.line(columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))), needs_quotes, text);
        }
        Ok(())
    }
}
