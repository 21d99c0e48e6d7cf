//! Writes CSV, with values spelled as SQL casts them to text.

use arrow::array::{Array, AsArray};
use arrow::datatypes::Schema;
use querna_expr::{Batch, Type};
use querna_files::Output;
use querna_source::{Options, Result, Sink};

use super::evidence::looks_typed;
use super::options::{take_delimiter, take_quote};
use super::records::is_line_break;
use crate::error::Attempt;
use crate::files::{Compression, Speller, TextEncoder, TextSink};

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let quote = take_quote(&mut options)?.ok_or_else(|| Options::invalid("quote", "one ASCII character"))?;
    let tabs = Compression::inner_extension(output.name()).is_some_and(|extension| extension == "tsv");
    let header = options.flag("header")?.unwrap_or(true);
    let encoder = CsvEncoder {
        names: header.then(|| schema.fields().iter().map(|field| field.name().clone()).collect()),
        speller: Speller::new(schema, |_| Type::Text)?,
        delimiter: take_delimiter(&mut options, Some(quote))?.unwrap_or(if tabs { b'\t' } else { b',' }),
        null: options.text("nullstr")?.or(options.text("null")?).unwrap_or_default(),
        quote,
        is_lone_column: schema.fields().len() == 1,
    };
    let compression = Compression::take(&mut options)?;
    options.finish("FORMAT csv")?;
    TextSink::create(output, compression, Box::new(encoder))
}

struct CsvEncoder {
    names: Option<Vec<String>>,
    speller: Speller,
    delimiter: u8,
    quote: u8,
    null: String,
    /// Its lines have no delimiter, so a reader would take any usual one in a value for the file's.
    is_lone_column: bool,
}

impl CsvEncoder {
    fn line<'a>(
        &self,
        values: impl Iterator<Item = Option<&'a str>>,
        misleads: impl Fn(&str) -> bool,
        text: &mut Vec<u8>,
    ) {
        for (column, value) in values.enumerate() {
            if column > 0 {
                text.push(self.delimiter);
            }
            match value {
                None => text.extend_from_slice(self.null.as_bytes()),
                Some(value) if !self.needs_quotes(value) && !misleads(value) => {
                    text.extend_from_slice(value.as_bytes())
                }
                Some(value) => {
                    text.push(self.quote);
                    for part in value.as_bytes().split_inclusive(|&byte| byte == self.quote) {
                        text.extend_from_slice(part);
                        text.extend(part.last().filter(|&&last| last == self.quote));
                    }
                    text.push(self.quote);
                }
            }
        }
        text.push(b'\n');
    }

    fn needs_quotes(&self, value: &str) -> bool {
        let special = |byte| (byte == self.delimiter) | (byte == self.quote) | is_line_break(byte);
        let seems_to_split = self.is_lone_column && value.contains([',', ';', '|', '\t']);
        value.bytes().fold(value == self.null || seems_to_split, |needs, byte| needs | special(byte))
    }
}

impl TextEncoder for CsvEncoder {
    fn head(&self) -> Vec<u8> {
        let mut text = Vec::new();
        if let Some(names) = &self.names {
            // A name such as `2020` would make the header look like a row.
            self.line(names.iter().map(|name| Some(name.as_str())), |name| looks_typed(name.as_bytes()), &mut text);
        }
        text
    }

    fn rows(&self, batch: &Batch, _first: bool, text: &mut Vec<u8>) -> Attempt<()> {
        let arrays = self.speller.arrays(batch)?;
        let columns: Vec<_> = arrays.iter().map(AsArray::as_string_view).collect();
        for row in 0..batch.rows {
            self.line(columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))), |_| false, text);
        }
        Ok(())
    }
}
