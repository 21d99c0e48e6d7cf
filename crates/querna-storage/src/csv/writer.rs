//! Writes CSV, with values spelled as SQL casts them to text.

use std::path::Path;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Schema;
use querna_expr::padded::{Padded, PaddedTexts, SLACK};
use querna_expr::search::are_equal;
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
        values: impl Iterator<Item = Option<Padded<'a>>>,
        needs_quotes: impl Fn(usize, Padded, u8) -> bool,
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
                    self.push_quoted(value.bytes(), quote, text);
                }
                (Some(value), _) => value.append_to(text),
                (None, _) => text.extend_from_slice(self.null.as_bytes()),
            }
        }
        self.line_break.bytes().for_each(|byte| text.push(byte));
    }

    fn push_quoted(&self, mut rest: &[u8], quote: u8, text: &mut Vec<u8>) {
        let escape = self.escape.unwrap_or(quote);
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
    #[inline(always)]
    fn needs_quotes(&self, value: Padded, quote: u8) -> bool {
        let delimiter = self.delimiter[0];
        value.any(|byte| (byte == delimiter) | (byte == quote) | is_line_break(byte))
            || self.is_lone_column && value.bytes().iter().any(|byte| b",;|\t".contains(byte))
            || are_equal(value.bytes(), self.null.as_bytes())
    }
}

impl TextEncoder for CsvEncoder {
    fn head(&self) -> Vec<u8> {
        let mut text = Vec::new();
        if let Some(names) = &self.names {
            // A name such as `2020` would make the header look like a row.
            let needs_quotes = |_, name: Padded, quote| self.needs_quotes(name, quote) || looks_typed(name.bytes());
            self.line(names.iter().map(|name| Some(name.as_bytes().into())), needs_quotes, &mut text);
        }
        text
    }

    fn rows(&self, batch: &Batch, _first: bool, text: &mut Vec<u8>) -> Attempt<()> {
        let arrays = self.speller.arrays(batch)?;
        let columns: Vec<_> = arrays.iter().map(|array| PaddedTexts::new(array.as_string_view())).collect();
        let needs_quotes =
            |column: usize, value: Padded, quote| !self.never_quoted[column] && self.needs_quotes(value, quote);
        text.reserve(columns.iter().map(|column| column.total_len() + batch.rows).sum::<usize>() + SLACK);
        for row in 0..batch.rows {
            self.line(columns.iter().map(|column| (!column.is_null(row)).then(|| column.get(row))), needs_quotes, text);
        }
        Ok(())
    }
}
