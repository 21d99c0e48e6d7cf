//! Turns the fields of one column into an array.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{ArrayRef, AsArray, BooleanArray, NullBufferBuilder, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, TimeUnit};
use querna_expr::types::from_storage;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type};
use querna_source::{Error, Result};
use querna_time::parse::{self, Order, Syntax};
use querna_time::{Calendar, INFINITE_DAY, INFINITE_TIMESTAMP, Pattern, SECOND, TimeZone};

use super::blocks::Block;
use super::lessons::Lessons;
use super::numbers::{self, Decimal};
use super::records::Record;
use super::{CsvFile, shown, unsuited};
use crate::files::precision::NANOS_PER_SECOND;

/// A column's type, and how its values are spelled.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    Boolean,
    Integer,
    Number {
        decimal: Decimal,
        grouped: bool,
    },
    Date(Order),
    Timestamp {
        order: Order,
        zoned: bool,
        fraction: Fraction,
    },
    Time,
    FormattedDate(Pattern),
    FormattedTimestamp(Pattern),
    /// A type that the user gave, read as SQL casts text to it.
    Cast(Type, Decimal),
}

/// How much of a second's fraction a timestamp keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fraction {
    /// Microseconds, as in a cast. Further digits are dropped.
    Cut,
    /// Microseconds. A value with further digits does not fit.
    Micros,
    Nanos,
}

impl Kind {
    pub(super) fn data_type(&self) -> Type {
        match self {
            Self::Text => Type::Text,
            Self::Boolean => Type::Boolean,
            Self::Integer => Type::Int64,
            Self::Number { .. } => Type::Float64,
            Self::Date(_) | Self::FormattedDate(_) => Type::Date,
            Self::Timestamp { zoned, fraction: Fraction::Nanos, .. } => {
                Type::Timestamp(TimeUnit::Nanosecond, zoned.then(|| "UTC".into()))
            }
            Self::Timestamp { zoned: true, .. } => Type::timestamp_tz(),
            Self::FormattedTimestamp(format) if format.has_zone() => Type::timestamp_tz(),
            Self::Timestamp { .. } | Self::FormattedTimestamp(_) => Type::TIMESTAMP,
            Self::Time => Type::TIME,
            Self::Cast(data_type, _) => data_type.clone(),
        }
    }

    pub(super) fn decimal(&self) -> Option<Decimal> {
        if let Self::Number { decimal, .. } = self { Some(*decimal) } else { None }
    }

    pub(super) fn order(&self) -> Option<Order> {
        if let Self::Date(order) | Self::Timestamp { order, .. } = self { Some(*order) } else { None }
    }

    /// Whether a value, with no spaces around it, is of this kind.
    pub(super) fn reads(&self, value: &[u8]) -> bool {
        match self {
            Self::Text | Self::Cast(..) => true,
            Self::Boolean => numbers::boolean(value).is_some(),
            Self::Integer => numbers::integer(value).is_some(),
            Self::Number { decimal, grouped: false } => numbers::ungrouped(value, *decimal).is_some(),
            Self::Number { decimal, grouped: true } => numbers::grouped(value, *decimal).is_some(),
            Self::Date(order) => date(value, *order).is_some(),
            Self::Timestamp { order, zoned, fraction } => timestamp(value, *order, *zoned, *fraction).is_some(),
            Self::Time => time(value).is_some(),
            Self::FormattedDate(format) => formatted_date(value, format).is_some(),
            Self::FormattedTimestamp(format) => formatted_timestamp(value, format).is_some(),
        }
    }
}

#[inline(always)]
fn date(value: &[u8], order: Order) -> Option<i32> {
    match parse::date(value, Syntax::Customary(order)) {
        Some(date) => Calendar::Gregorian.day(date),
        None => Some(i32::from(parse::infinity(value)?) * INFINITE_DAY),
    }
}

#[inline(always)]
fn timestamp(value: &[u8], order: Order, zoned: bool, fraction: Fraction) -> Option<i64> {
    match parse::date_time(value, Syntax::Customary(order)) {
        Some(written) if !zoned && written.offset.is_some() => None,
        Some(written) => match fraction {
            Fraction::Nanos => written.instant(&TimeZone::UTC, NANOS_PER_SECOND),
            Fraction::Micros if written.nanos % 1000 != 0 => None,
            Fraction::Micros | Fraction::Cut => written.instant(&TimeZone::UTC, SECOND),
        },
        None => Some(i64::from(parse::infinity(value)?) * INFINITE_TIMESTAMP),
    }
}

fn time(value: &[u8]) -> Option<i64> {
    parse::time(value, Syntax::Customary(Order::Unknown))
}

fn formatted_date(value: &[u8], format: &Pattern) -> Option<i32> {
    Calendar::Gregorian.day(format.read(value)?.date)
}

fn formatted_timestamp(value: &[u8], format: &Pattern) -> Option<i64> {
    format.read(value)?.instant(&TimeZone::UTC, SECOND)
}

/// One column of some rows of a block.
pub(super) struct Fields<'a> {
    pub file: &'a CsvFile,
    pub block: &'a Block,
    pub rows: &'a [Record],
    pub column: usize,
    pub kind: &'a Kind,
}

impl Fields<'_> {
    pub(super) fn convert(&self) -> Result<ArrayRef> {
        match self.kind {
            Kind::Text => Ok(self.texts()),
            Kind::Boolean => {
                let (values, nulls) = self.parse(numbers::boolean)?;
                Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
            }
            Kind::Integer => self.fixed(numbers::integer),
            Kind::Number { decimal, grouped } => self.doubles(*decimal, *grouped),
            Kind::Date(order) => self.fixed(|value| date(value, *order)),
            Kind::Timestamp { order, zoned, fraction } => {
                self.fixed(|value| timestamp(value, *order, *zoned, *fraction))
            }
            Kind::Time => self.fixed(time),
            Kind::FormattedDate(format) => self.fixed(|value| formatted_date(value, format)),
            Kind::FormattedTimestamp(format) => self.fixed(|value| formatted_timestamp(value, format)),
            Kind::Cast(Type::Text, _) => Ok(self.texts()),
            Kind::Cast(data_type, decimal) => self.cast(data_type, *decimal),
        }
    }

    fn doubles(&self, decimal: Decimal, grouped: bool) -> Result<ArrayRef> {
        let read = match grouped {
            true => self.fixed(|value| numbers::grouped(value, decimal)),
            false => self.fixed(|value| numbers::ungrouped(value, decimal)),
        };
        // Whoever asks for DOUBLE accepts its rounding.
        let is_given = || self.file.options.given_type(&self.file.layout.names[self.column]).is_some();
        read.or_else(|misfit| if is_given() { self.cast(&Type::Float64, decimal) } else { Err(misfit) })
    }

    fn fixed<T: ArrowNativeType>(&self, parse: impl Fn(&[u8]) -> Option<T>) -> Result<ArrayRef> {
        let (values, nulls) = self.parse(parse)?;
        Ok(from_storage(&self.kind.data_type().physical(), values, nulls)?)
    }

    fn parse<T: Default>(&self, parse: impl Fn(&[u8]) -> Option<T>) -> Result<(Vec<T>, Option<NullBuffer>)> {
        let (mut values, mut nulls) = (Vec::with_capacity(self.rows.len()), NullBufferBuilder::new(self.rows.len()));
        for &row in self.rows {
            let field = self.block.field(row, self.column);
            let value = field.value.trim_ascii();
            let is_null = value.is_empty() || self.file.is_null(value, field.quoted);
            nulls.append(!is_null);
            values.push(if is_null { T::default() } else { parse(value).ok_or_else(|| self.misfit(row))? });
        }
        Ok((values, nulls.finish()))
    }

    fn texts(&self) -> ArrayRef {
        let (mut views, mut nulls) = (Vec::with_capacity(self.rows.len()), NullBufferBuilder::new(self.rows.len()));
        let mut unescaped = Vec::new();
        for &row in self.rows {
            let field = self.block.field(row, self.column);
            nulls.append(self.column < row.fields() && !self.file.is_null(&field.value, field.quoted));
            views.push(match &field.value {
                Cow::Borrowed(value) => {
                    make_view(value, 0, (value.as_ptr().addr() - self.block.text.as_ptr().addr()) as u32)
                }
                Cow::Owned(value) => {
                    unescaped.extend_from_slice(value);
                    make_view(value, 1, (unescaped.len() - value.len()) as u32)
                }
            });
        }
        let buffers = [self.block.text.clone(), unescaped.into()];
        // SAFETY: each view covers a value in the buffer that it names. The block is UTF-8, and values are cut out of
        // it only at ASCII characters. Arrow's validation would read every value again.
        Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls.finish()) })
    }

    fn cast(&self, data_type: &Type, decimal: Decimal) -> Result<ArrayRef> {
        let mut texts = self.texts();
        if decimal == Decimal::Comma && data_type.is_numeric() {
            let respelled = texts.as_string_view().iter().map(|text| {
                let digits = numbers::without_groups(text?.as_bytes(), decimal).unwrap_or(text?.into());
                Some(String::from_utf8_lossy(&digits).replace(',', "."))
            });
            texts = Arc::new(StringViewArray::from_iter(respelled));
        }
        let text = Symbol::new("text", Type::Text);
        let mut cast = Evaluator::new(&[Expr::column(&text).cast(data_type)?], &[text])?;
        let batch = Batch::new(vec![Column::Flat(texts)], self.rows.len());
        match cast.evaluate(&batch) {
            Ok(columns) => Ok(columns[0].to_array()?),
            Err(error) => {
                let failing = (0..batch.rows).find(|&row| cast.evaluate(&batch.slice(row, 1)).is_err());
                Err(failing.map_or(error.into(), |row| self.misfit(self.rows[row])))
            }
        }
    }

    #[cold]
    fn misfit(&self, row: Record) -> Error {
        let (name, value) = (&self.file.layout.names[self.column], shown(&self.block.field(row, self.column).value));
        let (file, expected) = (self.file, self.kind.data_type());
        let failure = |advice| {
            let cause = format!("column {name:?}: {value} is not {expected}{advice}");
            unsuited(&file.text, self.block.offset_of(row), cause)
        };
        if matches!(self.kind, Kind::Cast(..)) || file.options.given_type(name).is_some() {
            return failure("").into();
        }
        let failure = failure(
            ", as the first rows are; pass sample_size => -1 to look at all rows, or see the options types and nullstr",
        );
        match file.is_judged_by_sample() {
            true => Lessons::learn(&file.text, |lessons| lessons.has_late_values = true, failure),
            false => failure.into(),
        }
    }
}
