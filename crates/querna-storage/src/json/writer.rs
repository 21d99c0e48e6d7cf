//! Writes an object for each row: one to a line, or all in an array.

use arrow::datatypes::{Fields, Schema};
use arrow::json::writer::make_encoder;
use querna_expr::{Batch, Type};
use querna_files::Output;
use querna_source::{Options, Result, Sink};

use super::spelling::{NonFinite, json_type};
use crate::error::{Attempt, guarded};
use crate::files::{Compression, Speller, TextEncoder, TextSink};

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let (array, compression) = (options.flag("array")?.unwrap_or(false), Compression::take(&mut options)?);
    options.finish("FORMAT json")?;
    let speller = Speller::new(schema, json_type)?;
    let fields = schema.fields().iter().map(|field| json_type(&Type::of(field)).field(field.name())).collect();
    TextSink::create(output, compression, Box::new(JsonEncoder { fields, speller, array }))
}

struct JsonEncoder {
    fields: Fields,
    speller: Speller,
    array: bool,
}

impl TextEncoder for JsonEncoder {
    fn head(&self) -> Vec<u8> {
        if self.array { b"[".into() } else { Vec::new() }
    }

    fn rows(&self, batch: &Batch, first: bool, text: &mut Vec<u8>) -> Attempt<()> {
        let arrays = self.speller.arrays(batch)?;
        let options = NonFinite::Bare.encoder_options();
        let columns = self.fields.iter().zip(&arrays).map(|(field, array)| {
            Ok((serde_json::to_string(field.name())? + ":", make_encoder(field, array, &options)?))
        });
        let mut columns = columns.collect::<Attempt<Vec<_>>>()?;
        // Arrow's encoder panics on a date in a map that it cannot spell.
        guarded(|| {
            for row in 0..batch.rows {
                if self.array {
                    text.extend_from_slice(if first && row == 0 { b"\n" } else { b",\n" });
                }
                text.push(b'{');
                for (column, (key, values)) in columns.iter_mut().enumerate() {
                    text.extend((column > 0).then_some(b','));
                    text.extend_from_slice(key.as_bytes());
                    if values.is_null(row) { text.extend_from_slice(b"null") } else { values.encode(row, text) }
                }
                text.extend_from_slice(if self.array { b"}" } else { b"}\n" });
            }
            Ok(())
        })
    }

    fn tail(&self) -> Vec<u8> {
        if self.array { b"\n]\n".into() } else { Vec::new() }
    }
}
