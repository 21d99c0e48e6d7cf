//! Turns values, each as it is spelled in the file, into an array. One that is missing is empty.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, ListArray, MapArray, NullBufferBuilder, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Field, TimeUnit};
use querna_expr::json::{Members, compacted, items, pairs, unquoted};
use querna_expr::texts::TextBuilder;
use querna_expr::types::from_storage;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type, digits};
use querna_source::Failure;
use querna_time::{Calendar, SECOND, TimeZone};

use super::options::ReadOptions;
use super::scalar::iso_time;
use super::split::Splitter;
use crate::error::Attempt;
use crate::files::precision::NANOS_PER_SECOND;

const ADVICE: &str = "ignore_errors => true makes such values NULL";

pub(super) fn convert(values: &[&str], field: &Field, options: &ReadOptions) -> Attempt<ArrayRef> {
    let (to, column) = (Type::of(field), Values { values, field, options });
    match &to {
        Type::Struct(fields) if !to.is_tuple() => {
            let (nulls, mut splitter) = (column.nulls_unless('{')?, Splitter::new(fields));
            let mut parts = vec![vec![""; values.len()]; fields.len()];
            for (row, object) in values.iter().enumerate().filter(|(_, value)| value.starts_with('{')) {
                splitter.split(&mut Members::after(object, 0), |position, value| parts[position][row] = value)?;
            }
            let parts = parts.iter().zip(fields).map(|(part, field)| convert(part, field, options));
            let parts = parts.collect::<Attempt<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), parts, nulls, values.len())?))
        }
        Type::List(item) => {
            let (nulls, mut all, mut offsets) = (column.nulls_unless('[')?, Vec::new(), vec![0]);
            for list in values {
                all.extend(items(list));
                offsets.push(i32::try_from(all.len())?);
            }
            let items = convert(&all, item, options)?;
            Ok(Arc::new(ListArray::try_new(item.clone(), OffsetBuffer::new(offsets.into()), items, nulls)?))
        }
        _ if let DataType::Map(entry, is_sorted) = field.data_type()
            && let DataType::Struct(parts) = entry.data_type() =>
        {
            let (nulls, mut keys, mut all, mut offsets) = (column.nulls_unless('{')?, Vec::new(), Vec::new(), vec![0]);
            for object in values {
                for (key, value) in pairs(object) {
                    keys.push(key);
                    all.push(value);
                }
                offsets.push(i32::try_from(all.len())?);
            }
            let columns = vec![convert(&keys, &parts[0], options)?, convert(&all, &parts[1], options)?];
            let (entries, offsets) =
                (StructArray::try_new(parts.clone(), columns, None)?, OffsetBuffer::new(offsets.into()));
            Ok(Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *is_sorted)?))
        }
        Type::Text | Type::Json => column.texts(&to),
        _ if options.columns.is_some() => column.cast(&to),
        Type::Boolean => Ok(Arc::new(BooleanArray::from_iter(values.iter().map(|value| value.parse().ok())))),
        Type::Int64 => column.parsed(|value| digits::signed(value.as_bytes())),
        Type::Float64 => column.parsed(|value| value.parse::<f64>().ok()),
        Type::HugeInt => column.parsed(|value| value.parse::<i128>().ok()),
        Type::Date => column.parsed(|value| Calendar::Gregorian.day(iso_time(&unquoted(value).ok()?)?.date)),
        Type::Timestamp(unit, _) => {
            let ticks = if *unit == TimeUnit::Nanosecond { NANOS_PER_SECOND } else { SECOND };
            column.parsed(|value| iso_time(&unquoted(value).ok()?)?.instant(&TimeZone::UTC, ticks))
        }
        _ => column.cast(&to),
    }
}

fn is_null(value: &str) -> bool {
    matches!(value, "" | "null")
}

struct Values<'a> {
    values: &'a [&'a str],
    field: &'a Field,
    options: &'a ReadOptions,
}

impl Values<'_> {
    #[cold]
    fn misfit(&self, value: &str) -> Failure {
        let (key, start, to) = (self.field.name(), String::from_iter(value.chars().take(40)), Type::of(self.field));
        Failure::invalid(format!("key {key:?}: {start:?} is not {to}; {ADVICE}"))
    }

    /// For lists or structs, which start with this bracket.
    fn nulls_unless(&self, bracket: char) -> Attempt<Option<NullBuffer>> {
        let mut nulls = NullBufferBuilder::new(self.values.len());
        for value in self.values {
            if !(value.starts_with(bracket) || is_null(value) || self.options.ignores_errors) {
                return Err(self.misfit(value).into());
            }
            nulls.append(value.starts_with(bracket));
        }
        Ok(nulls.finish())
    }

    /// For a type that the survey has found to hold them all.
    fn parsed<T: ArrowNativeType>(&self, parse: impl Fn(&str) -> Option<T>) -> Attempt<ArrayRef> {
        let (mut all, mut nulls) = (Vec::with_capacity(self.values.len()), NullBufferBuilder::new(self.values.len()));
        for value in self.values {
            nulls.append(!is_null(value));
            all.push(if is_null(value) { T::default() } else { parse(value).ok_or_else(|| self.misfit(value))? });
        }
        Ok(from_storage(self.field.data_type(), all, nulls.finish())?)
    }

    /// What a cast to this type reads. Anything but a string stays JSON.
    fn texts(&self, to: &Type) -> Attempt<ArrayRef> {
        let mut texts = TextBuilder::new(self.values.len());
        let keeps_quotes = *to == Type::Json || to.is_nested();
        for &value in self.values {
            match value {
                _ if value.starts_with('"') && !keeps_quotes => texts.push(&unquoted(value)?)?,
                _ if is_null(value) => texts.push_null(),
                "true" | "false" if to.is_numeric() => texts.push(if value == "true" { "1" } else { "0" })?,
                _ => texts.push(&compacted(value))?,
            }
        }
        Ok(texts.finish())
    }

    /// For a type that the user has given.
    fn cast(&self, to: &Type) -> Attempt<ArrayRef> {
        let is_lenient = self.options.ignores_errors;
        let text = Symbol::new("text", if to.is_nested() { Type::Json } else { Type::Text });
        let mut value = Expr::column(&text);
        if let Some(format) = self.options.formats.of(to) {
            let function = if is_lenient { "try_strptime" } else { "strptime" };
            value = Expr::call(function, vec![value, Expr::literal(format)])?;
        }
        let mut cast = Evaluator::new(&[if is_lenient { value.try_cast(to) } else { value.cast(to) }?], &[text])?;
        let texts = Batch::new(vec![Column::Flat(self.texts(to)?)], self.values.len());
        let values = cast.evaluate(&texts).and_then(|values| values[0].to_array());
        Ok(values.map_err(|error| Failure::invalid(format!("key {:?}: {error}; {ADVICE}", self.field.name())))?)
    }
}
