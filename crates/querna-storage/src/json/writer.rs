//! Writes an object for each row: one to a line, or all in an array.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Float64Type, Schema};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use querna_expr::{Batch, Type};
use querna_files::Output;
use querna_source::{Options, Result, Sink};

use crate::error::{Attempt, guarded};
use crate::files::{Compression, Speller, TextEncoder, TextSink};

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let (array, compression) = (options.flag("array")?.unwrap_or(false), Compression::take(&mut options)?);
    options.finish("FORMAT json")?;
    let speller = Speller::new(schema, spelled)?;
    TextSink::create(output, compression, Box::new(JsonEncoder { fields: schema.fields().clone(), speller, array }))
}

/// JSON has no times and no bytes, so at any depth they are written as SQL spells them.
fn spelled(data_type: &Type) -> Type {
    match data_type {
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| spelled(&Type::of(field)).field(field.name())).collect())
        }
        list if let Some(item) = list.item() => Type::list(&spelled(&item)),
        Type::Blob | Type::FixedBlob(_) => Type::Text,
        time if time.is_temporal() => Type::Text,
        other => other.spellable(),
    }
}

/// Writes NaN and infinity as DuckDB, Python and Spark read them, where Arrow would write `null`.
#[derive(Debug)]
struct FloatWords;

impl EncoderFactory for FloatWords {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone();
        let encoder = FloatEncoder { values, finite: make_encoder(field, array, &PLAIN)? };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

struct FloatEncoder<'a> {
    values: ScalarBuffer<f64>,
    finite: NullableEncoder<'a>,
}

impl Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, text: &mut Vec<u8>) {
        match self.values[row] {
            value if value.is_finite() => self.finite.encode(row, text),
            f64::INFINITY => text.extend_from_slice(b"Infinity"),
            f64::NEG_INFINITY => text.extend_from_slice(b"-Infinity"),
            _ => text.extend_from_slice(b"NaN"),
        }
    }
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
        let options = EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(FloatWords));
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
