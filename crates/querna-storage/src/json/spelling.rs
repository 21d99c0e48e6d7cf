//! How values that JSON has no form for are written in it.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, StringViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use querna_expr::Type;
use querna_expr::padded::PaddedTexts;
use querna_expr::types::leaves::children;

/// The type to cast to for Arrow's encoder. JSON has no times and no bytes, so at any depth they are spelled as in SQL.
pub fn json_type(data_type: &Type) -> Type {
    match data_type {
        _ if needs_own_writer(data_type) => Type::Json,
        map if let Some([_, value]) = map.entry() => Type::map(&Type::Text, &json_type(&value)),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| json_type(&Type::of(field)).field(field.name())).collect())
        }
        list if let Some(item) = list.item() => Type::list(&json_type(&item)),
        Type::Blob | Type::FixedBlob(_) => Type::Text,
        time if time.is_temporal() => Type::Text,
        other => other.spellable(),
    }
}

/// Whether a type is, or holds, one that Arrow's encoder would misspell.
fn needs_own_writer(data_type: &Type) -> bool {
    matches!(data_type, Type::Json | Type::Union(_))
        || data_type.is_tuple()
        || children(&data_type.physical()).iter().any(|part| needs_own_writer(&Type::of(part)))
}

/// How NaN and infinity are written, for which Arrow would write `null`.
#[derive(Clone, Copy, Debug)]
pub enum NonFinite {
    /// As `NaN` and `Infinity`, which DuckDB, Python and Spark read.
    Bare,
    /// As `"nan"` and `"inf"`, which is strict JSON.
    Quoted,
}

impl NonFinite {
    /// The options that make Arrow's encoder write them so, at any depth, and leave out no NULL.
    pub fn encoder_options(self) -> EncoderOptions {
        EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(self))
    }
}

impl EncoderFactory for NonFinite {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if let Some(texts) = array.as_string_view_opt().filter(|_| Type::of(field) == Type::Json) {
            return Ok(Some(NullableEncoder::new(Box::new(JsonEncoder(texts)), array.nulls().cloned())));
        }
        if let Some(texts) = array.as_string_view_opt() {
            let encoder = TextEncoder { texts: PaddedTexts::new(texts), escaping: make_encoder(field, array, &PLAIN)? };
            return Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())));
        }
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone();
        let encoder = FloatEncoder { values, words: *self, finite: make_encoder(field, array, &PLAIN)? };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

/// Writes JSON as it is, on one line.
struct JsonEncoder<'a>(&'a StringViewArray);

impl Encoder for JsonEncoder<'_> {
    fn encode(&mut self, row: usize, text: &mut Vec<u8>) {
        let json = self.0.value(row);
        // A file may call anything JSON, and that must not break out of its place.
        if serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok() {
            text.extend(json.bytes().filter(|byte| !matches!(byte, b'\n' | b'\r')));
        } else {
            text.extend(serde_json::Value::from(json).to_string().bytes());
        }
    }
}

/// Copies a text that needs no escape, which Arrow's encoder would go through byte by byte.
struct TextEncoder<'a> {
    texts: PaddedTexts<'a>,
    escaping: NullableEncoder<'a>,
}

impl Encoder for TextEncoder<'_> {
    fn encode(&mut self, row: usize, text: &mut Vec<u8>) {
        let value = self.texts.get(row);
        if value.any(|byte| (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            return self.escaping.encode(row, text);
        }
        text.push(b'"');
        value.append_to(text);
        text.push(b'"');
    }
}

struct FloatEncoder<'a> {
    values: ScalarBuffer<f64>,
    words: NonFinite,
    finite: NullableEncoder<'a>,
}

impl Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, text: &mut Vec<u8>) {
        let (bare, quoted) = match self.values[row] {
            value if value.is_finite() => return self.finite.encode(row, text),
            f64::INFINITY => ("Infinity", r#""inf""#),
            f64::NEG_INFINITY => ("-Infinity", r#""-inf""#),
            _ => ("NaN", r#""nan""#),
        };
        text.extend_from_slice(if let NonFinite::Bare = self.words { bare } else { quoted }.as_bytes());
    }
}
