//! Turns the fields of one column into an array.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, NullBufferBuilder, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, TimeUnit};
use querna_expr::texts::view_of;
use querna_expr::types::from_storage;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type};
use querna_source::{Error, Failure, Result};
use querna_time::parse::{self, Order, Syntax};
use querna_time::{Calendar, INFINITE_DAY, INFINITE_TIMESTAMP, Pattern, SECOND, TimeZone};

use super::blocks::{Block, SETTING_ASIDE};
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
    /// With a separator of thousands, which is what goes with this decimal mark.
    GroupedInteger(Decimal),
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
            Self::Integer | Self::GroupedInteger(_) => Type::Int64,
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
            Self::GroupedInteger(decimal) => grouped_integer(value, *decimal).is_some(),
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

fn grouped_integer(value: &[u8], decimal: Decimal) -> Option<i64> {
    numbers::integer(value).or_else(|| numbers::integer(&numbers::without_groups(value, decimal)?))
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
            Kind::Text | Kind::Cast(Type::Text, _) => Ok(self.texts(self.file.may_be_null(self.column))),
            Kind::Boolean => {
                let (values, nulls) = self.parse(numbers::boolean)?;
                Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
            }
            Kind::Integer => self.fixed(numbers::integer),
            Kind::GroupedInteger(decimal) => self.fixed(|value| grouped_integer(value, *decimal)),
            Kind::Number { decimal, grouped } => self.doubles(*decimal, *grouped),
            Kind::Date(order) => self.fixed(|value| date(value, *order)),
            Kind::Timestamp { order, zoned, fraction } => {
                self.fixed(|value| timestamp(value, *order, *zoned, *fraction))
            }
            Kind::Time => self.fixed(time),
            Kind::FormattedDate(format) => self.fixed(|value| formatted_date(value, format)),
            Kind::FormattedTimestamp(format) => self.fixed(|value| formatted_timestamp(value, format)),
            Kind::Cast(data_type, decimal) => self.cast(data_type, *decimal),
        }
    }

    /// The positions of the rows that keep [`Self::convert`] from succeeding.
    pub(super) fn misfits(&self) -> Result<Vec<usize>> {
        let is_unread = |&position: &usize| {
            let field = self.block.field(self.rows[position], self.column);
            let value = field.value.trim_ascii();
            !(value.is_empty() || self.file.is_null(value, field.quoted) || self.kind.reads(value))
        };
        let positions = 0..self.rows.len();
        Ok(match self.kind {
            Kind::Cast(data_type, decimal) => self.uncastable(data_type, *decimal)?,
            Kind::Number { decimal, .. } if self.is_given() => {
                self.uncastable(&Type::Float64, *decimal)?.into_iter().filter(is_unread).collect()
            }
            _ => positions.filter(is_unread).collect(),
        })
    }

    fn is_given(&self) -> bool {
        self.file.options.given_type(&self.file.layout.names[self.column]).is_some()
    }

    fn doubles(&self, decimal: Decimal, grouped: bool) -> Result<ArrayRef> {
        let read = match grouped {
            true => self.fixed(|value| numbers::grouped(value, decimal)),
            false => self.fixed(|value| numbers::ungrouped(value, decimal)),
        };
        // Whoever asks for DOUBLE accepts its rounding.
        read.or_else(|misfit| if self.is_given() { self.cast(&Type::Float64, decimal) } else { Err(misfit) })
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

    fn texts(&self, has_nulls: bool) -> ArrayRef {
        let (mut views, mut nulls) = (Vec::with_capacity(self.rows.len()), NullBufferBuilder::new(self.rows.len()));
        let mut unescaped = Vec::new();
        for &row in self.rows {
            let field = self.block.field(row, self.column);
            nulls.append(self.column < row.fields() && !(has_nulls && self.file.is_null(&field.value, field.quoted)));
            views.push(match &field.value {
                Cow::Borrowed(value) => {
                    view_of(value, 0, (value.as_ptr().addr() - self.block.text.as_ptr().addr()) as u32)
                }
                Cow::Owned(value) => {
                    unescaped.extend_from_slice(value);
                    view_of(value, 1, (unescaped.len() - value.len()) as u32)
                }
            });
        }
        let buffers = [self.block.text.clone(), unescaped.into()];
        // SAFETY: each view covers a value in the buffer that it names. The block is UTF-8, and values are cut out of
        // it only at ASCII characters. Arrow's validation would read every value again.
        Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls.finish()) })
    }

    /// The values as SQL spells those of this type.
    fn texts_for(&self, data_type: &Type, decimal: Decimal) -> Batch {
        let mut texts = self.texts(true);
        if (decimal == Decimal::Comma || self.file.options.has_thousands) && data_type.is_numeric() {
            let respelled = texts.as_string_view().iter().map(|text| {
                let digits = numbers::without_groups(text?.as_bytes(), decimal).unwrap_or(text?.into());
                let digits = String::from_utf8_lossy(&digits);
                Some(if decimal == Decimal::Comma { digits.replace(',', ".") } else { digits.into_owned() })
            });
            texts = Arc::new(StringViewArray::from_iter(respelled));
        }
        Batch::new(vec![Column::Flat(texts)], self.rows.len())
    }

    fn uncastable(&self, data_type: &Type, decimal: Decimal) -> Result<Vec<usize>> {
        let (text, batch) = (Symbol::new("text", Type::Text), self.texts_for(data_type, decimal));
        // Within a list or a struct, `TRY_CAST` makes only the item NULL.
        if data_type.is_nested() {
            let mut cast = Evaluator::new(&[Expr::column(&text).cast(data_type)?], &[text])?;
            return Ok((0..batch.rows).filter(|&row| cast.evaluate(&batch.slice(row, 1)).is_err()).collect());
        }
        let mut cast = Evaluator::new(&[Expr::column(&text).try_cast(data_type)?], &[text])?;
        let (texts, values) = (batch.columns[0].to_array()?, cast.evaluate(&batch)?[0].to_array()?);
        Ok((0..batch.rows).filter(|&row| texts.is_valid(row) && values.is_null(row)).collect())
    }

    fn cast(&self, data_type: &Type, decimal: Decimal) -> Result<ArrayRef> {
        let (text, batch) = (Symbol::new("text", Type::Text), self.texts_for(data_type, decimal));
        let mut cast = Evaluator::new(&[Expr::column(&text).cast(data_type)?], &[text])?;
        match cast.evaluate(&batch) {
            Ok(columns) => Ok(columns[0].to_array()?),
            Err(error) if self.file.options.ignores_errors => Err(error.into()),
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
        let cause = format!("column {name:?}: {value} is not {expected}");
        if file.options.ignores_errors {
            // The row is about to be left out, and to find its line would take a pass over the file.
            return Failure::invalid(cause).reading(file.text.path()).into();
        }
        let failure = |advice| unsuited(&file.text, self.block.offset_of(row), format!("{cause}{advice}"));
        if matches!(self.kind, Kind::Cast(..)) || self.is_given() {
            return failure(SETTING_ASIDE).into();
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
