//! Decodes values whose types the user has given, by SQL's casts from their text.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement};
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type};
use querna_source::Failure;

use super::options::ReadOptions;
use super::text::spell;

#[derive(Debug)]
pub(super) struct Casts(pub Arc<ReadOptions>);

impl DecoderFactory for Casts {
    fn make_default_decoder(
        &self,
        _context: &DecoderContext,
        field: &FieldRef,
        _is_nullable: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        if matches!(Type::of(field), Type::Struct(_))
            || matches!(field.data_type(), DataType::List(_) | DataType::Map(..))
        {
            return Ok(None);
        }
        let (text, to) = (Symbol::new("text", Type::Text), Type::of(field));
        let cast = self.cast(Expr::column(&text), &to).and_then(|cast| Evaluator::new(&[cast], &[text]));
        let cast = cast.map_err(|error| ArrowError::ExternalError(Box::new(error)))?;
        Ok(Some(Box::new(Cast { field: field.clone(), to, cast })))
    }
}

impl Casts {
    fn cast(&self, mut value: Expr, to: &Type) -> querna_expr::Result<Expr> {
        let is_lenient = self.0.ignores_errors;
        if let Some(format) = self.0.formats.of(to) {
            value =
                Expr::call(if is_lenient { "try_strptime" } else { "strptime" }, vec![value, Expr::literal(format)])?;
        }
        if is_lenient { value.try_cast(to) } else { value.cast(to) }
    }
}

struct Cast {
    field: FieldRef,
    to: Type,
    cast: Evaluator,
}

impl ArrayDecoder for Cast {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef, ArrowError> {
        let (is_json, is_number) = (self.to.to_string() == "JSON", self.to.is_numeric());
        let mut texts = StringViewBuilder::with_capacity(positions.len());
        for &position in positions {
            match tape.get(position) {
                TapeElement::Null => texts.append_null(),
                TapeElement::String(text) if !is_json => texts.append_value(tape.get_string(text)),
                TapeElement::Number(text) => texts.append_value(tape.get_string(text)),
                TapeElement::True if is_number => texts.append_value("1"),
                TapeElement::False if is_number => texts.append_value("0"),
                _ => texts.append_value(spell(tape, position)?),
            }
        }
        let texts = Batch::new(vec![Column::Flat(Arc::new(texts.finish()))], positions.len());
        self.cast.evaluate(&texts).and_then(|values| values[0].to_array()).map_err(|error| {
            let cause = format!("key {:?}: {error}; ignore_errors => true makes such values NULL", self.field.name());
            ArrowError::ExternalError(Box::new(Failure::invalid(cause)))
        })
    }
}
