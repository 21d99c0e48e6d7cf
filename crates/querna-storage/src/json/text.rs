//! Decodes the columns that Arrow would read otherwise than SQL: times, long integers, and text, in which any other value stays JSON.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Decimal128Array, Int64Array, StringViewBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, TimeUnit};
use arrow::error::ArrowError;
use arrow::json::reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement};
use querna_time::parse::{self, DateTime, Syntax};
use querna_time::{Calendar, SECOND, TimeZone};

use crate::files::precision::NANOS_PER_SECOND;

#[derive(Debug)]
pub(super) struct Decoders;

impl DecoderFactory for Decoders {
    fn make_default_decoder(
        &self,
        _context: &DecoderContext,
        field: &FieldRef,
        _is_nullable: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        Ok(match field.data_type() {
            DataType::Utf8View => Some(Box::new(AnyAsText)),
            DataType::Date32 => Some(Box::new(Dates)),
            DataType::Timestamp(..) => Some(Box::new(Timestamps(field.data_type().clone()))),
            DataType::Decimal128(..) => Some(Box::new(LongIntegers(field.data_type().clone()))),
            _ => None,
        })
    }
}

/// A date or a timestamp of ISO 8601, with its seconds if it has a time.
pub(super) fn iso_time(text: &str) -> Option<DateTime> {
    match text.as_bytes() {
        iso @ ([_, _, _, _, b'-', _, _, b'-', _, _]
        | [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', _, _, b':', ..]) => parse::date_time(iso, Syntax::Sql),
        _ => None,
    }
}

/// Each string or number, parsed. The survey has seen that all can be.
fn parsed<T, A: FromIterator<Option<T>>>(
    tape: &Tape<'_>,
    positions: &[u32],
    parse: impl Fn(&str) -> Option<T>,
) -> Result<A, ArrowError> {
    let value = |&position: &u32| {
        let value = match tape.get(position) {
            TapeElement::Null => return Ok(None),
            TapeElement::String(text) | TapeElement::Number(text) => parse(tape.get_string(text)),
            _ => None,
        };
        value.map(Some).ok_or_else(|| tape.error(position, "a value like the others of its key"))
    };
    positions.iter().map(value).collect()
}

struct Dates;

impl ArrayDecoder for Dates {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef, ArrowError> {
        let days: Date32Array = parsed(tape, positions, |text| Calendar::Gregorian.day(iso_time(text)?.date))?;
        Ok(Arc::new(days))
    }
}

struct Timestamps(DataType);

impl ArrayDecoder for Timestamps {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef, ArrowError> {
        let ticks: Int64Array = match self.0 {
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                parsed(tape, positions, |text| iso_time(text)?.instant(&TimeZone::UTC, NANOS_PER_SECOND))
            }
            _ => parsed(tape, positions, |text| iso_time(text)?.instant(&TimeZone::UTC, SECOND)),
        }?;
        cast(&ticks, &self.0)
    }
}

/// Arrow's decoder stops at 38 digits, and a HUGEINT may have 39.
struct LongIntegers(DataType);

impl ArrayDecoder for LongIntegers {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef, ArrowError> {
        let integers: Decimal128Array = parsed(tape, positions, |digits| digits.parse::<i128>().ok())?;
        Ok(Arc::new(integers.with_data_type(self.0.clone())))
    }
}

struct AnyAsText;

impl ArrayDecoder for AnyAsText {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef, ArrowError> {
        let mut texts = StringViewBuilder::with_capacity(positions.len());
        for &position in positions {
            match tape.get(position) {
                TapeElement::Null => texts.append_null(),
                TapeElement::String(text) => texts.append_value(tape.get_string(text)),
                _ => texts.append_value(spell(tape, position)?),
            }
        }
        Ok(Arc::new(texts.finish()))
    }
}

/// The value at `position`, as JSON.
pub(super) fn spell(tape: &Tape<'_>, position: u32) -> Result<String, ArrowError> {
    const MOST_LEVELS: usize = 128;
    spell_within(tape, position, MOST_LEVELS)
}

fn spell_within(tape: &Tape<'_>, position: u32, levels: usize) -> Result<String, ArrowError> {
    let below = levels.checked_sub(1).ok_or_else(|| ArrowError::JsonError("a value is nested too deeply".into()))?;
    let children = |end| {
        let (mut children, mut child) = (Vec::new(), position + 1);
        while child < end {
            children.push(spell_within(tape, child, below)?);
            child = tape.next(child, "a value")?;
        }
        Ok::<_, ArrowError>(children)
    };
    Ok(match tape.get(position) {
        TapeElement::Null => "null".into(),
        TapeElement::True => "true".into(),
        TapeElement::False => "false".into(),
        TapeElement::Number(digits) => tape.get_string(digits).into(),
        TapeElement::String(text) => serde_json::Value::from(tape.get_string(text)).to_string(),
        TapeElement::StartList(end) => format!("[{}]", children(end)?.join(",")),
        TapeElement::StartObject(end) => {
            let pairs: Vec<_> = children(end)?.chunks(2).map(|pair| pair.join(":")).collect();
            format!("{{{}}}", pairs.join(","))
        }
        _ => return Err(tape.error(position, "a value")),
    })
}
