//! Decodes columns of text, in which any value that is not a string stays JSON.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement};

#[derive(Debug)]
pub(super) struct AnyAsText;

impl DecoderFactory for AnyAsText {
    fn make_default_decoder(
        &self,
        _context: &DecoderContext,
        field: &FieldRef,
        _is_nullable: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        Ok((field.data_type() == &DataType::Utf8View).then(|| Box::new(Self) as _))
    }
}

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

/// The value at `position`, as JSON. Inference has refused any that nests deeply.
fn spell(tape: &Tape<'_>, position: u32) -> Result<String, ArrowError> {
    let children = |end| {
        let (mut children, mut child) = (Vec::new(), position + 1);
        while child < end {
            children.push(spell(tape, child)?);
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
