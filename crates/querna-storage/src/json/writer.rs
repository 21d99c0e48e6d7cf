//! Writes an object for each row: one to a line, or all in an array.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Fields, Schema};
use arrow::json::writer::make_encoder;
use querna_expr::padded::{Padded, SLACK};
use querna_expr::types::leaves::with_leaf_fields;
use querna_expr::{Batch, Type};
use querna_source::{Error, Options, Result};

use super::spelling::{NonFinite, json_type};
use crate::error::{Attempt, guarded};
use crate::files::{Speller, TextEncoder, TimeFormats};

/// The first row of a batch tells how much room to make for the others, up to this.
const MOST_RESERVED_BYTES: usize = 4 << 20;

pub(crate) fn encoder(schema: &Schema, mut options: Options) -> Result<Arc<dyn TextEncoder>> {
    let (array, formats) = (options.flag("array")?.unwrap_or(false), TimeFormats::take(&mut options)?);
    options.finish("FORMAT json")?;
    if schema.fields().iter().any(|field| has_formatted_items(field, &formats)) {
        return Err(Error::unsupported("DATEFORMAT or TIMESTAMPFORMAT for values within a list or a struct"));
    }
    let speller = Speller::new(schema, json_type, &formats)?;
    let fields = schema.fields().iter().map(|field| json_type(&Type::of(field)).field(field.name())).collect();
    let key = |(column, field): (usize, &FieldRef)| {
        let key = format!("{}{}:", if column > 0 { "," } else { "" }, serde_json::Value::from(field.name().as_str()));
        [key.as_bytes(), &[0; SLACK]].concat()
    };
    Ok(Arc::new(JsonEncoder { keys: schema.fields().iter().enumerate().map(key).collect(), fields, speller, array }))
}

fn has_formatted_items(field: &Field, formats: &TimeFormats) -> bool {
    let mut has_any = false;
    with_leaf_fields(field, &mut |leaf| {
        has_any |= formats.of(&Type::of(leaf)).is_some();
        leaf.clone()
    });
    has_any && field.data_type().is_nested()
}

struct JsonEncoder {
    fields: Fields,
    /// What comes before each value, with room for a copy to run over.
    keys: Vec<Vec<u8>>,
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
        let columns = self.fields.iter().zip(&arrays).map(|(field, array)| make_encoder(field, array, &options));
        let mut columns = columns.collect::<Result<Vec<_>, _>>()?;
        // Arrow's encoder panics on a date in a map that it cannot spell.
        guarded(|| {
            let start = text.len();
            for row in 0..batch.rows {
                if self.array {
                    text.extend_from_slice(if first && row == 0 { b"\n" } else { b",\n" });
                }
                text.push(b'{');
                for (key, values) in self.keys.iter().zip(&mut columns) {
                    Padded::new(key, key.len() - SLACK).append_to(text);
                    if values.is_null(row) { text.extend_from_slice(b"null") } else { values.encode(row, text) }
                }
                text.push(b'}');
                text.extend((!self.array).then_some(b'\n'));
                if row == 0 {
                    text.reserve((text.len() - start) * batch.rows.min(MOST_RESERVED_BYTES / (text.len() - start)));
                }
            }
            Ok(())
        })
    }

    fn tail(&self) -> Vec<u8> {
        if self.array { b"\n]\n".into() } else { Vec::new() }
    }
}
