//! Evaluates on the device the expressions that [`support`](super::support) admits.

use querna_cuda::{DatePart, Device, DeviceColumn, DeviceComparison as Test, Operator};
use querna_expr::{Comparison, DeviceForm, Expr, Op, Scalar};
use querna_source::Error;

use super::frame::{Frame, Values};
use super::{Attempt, support};

pub(super) struct Evaluator<'a> {
    pub(super) device: &'a Device,
    pub(super) frame: &'a Frame,
}

impl Evaluator<'_> {
    /// A value for each row. A bare column stays coded if it is.
    pub(super) fn values(&self, expr: &Expr) -> Attempt<Values> {
        match expr.as_column() {
            Some(symbol) => self.frame.get(symbol).cloned(),
            None => self.column(expr).map(Values::from),
        }
    }

    /// A value for each row.
    pub(super) fn column(&self, expr: &Expr) -> Attempt<DeviceColumn> {
        Ok(self.operand(expr)?.broadcast(self.frame.rows)?)
    }

    pub(super) fn constant(&self, value: &Scalar) -> Attempt<DeviceColumn> {
        Ok(self.device.upload(std::slice::from_ref(value.array()))?)
    }

    /// An expression of one coded column, computed once for each entry of its dictionary if those are fewer than the rows.
    fn by_entry(&self, expr: &Expr) -> Attempt<Option<DeviceColumn>> {
        let mut symbols = expr.symbols();
        let Some(symbol) = symbols.next().filter(|&first| !expr.args.is_empty() && symbols.all(|it| it == first))
        else {
            return Ok(None);
        };
        let values = self.frame.get(symbol)?;
        let Some(entries) = values.dictionary.as_ref().map(|it| &it.device).filter(|it| it.len() < self.frame.rows)
        else {
            return Ok(None);
        };
        let frame = Frame { rows: entries.len(), columns: vec![(symbol.clone(), entries.clone().into())] };
        let results = Evaluator { frame: &frame, ..*self }.column(expr)?;
        Ok(Some(results.gather(&values.stored.to_rows(entries.len())?)?))
    }

    /// A value for each row, or one for all.
    fn operand(&self, expr: &Expr) -> Attempt<DeviceColumn> {
        if let Some(results) = self.by_entry(expr)? {
            return Ok(results);
        }
        let args = expr.args.iter().map(|arg| self.operand(arg)).collect::<Attempt<Vec<_>>>()?;
        let unexpected = || Error::internal(format!("{expr} has no kernel"));
        Ok(match (&expr.op, &args[..]) {
            (Op::Column(symbol), _) => self.frame.get(symbol)?.decoded()?,
            (Op::Literal(value), _) => self.constant(value)?,
            (Op::Compare(comparison), [left, right]) => self.compare(*comparison, left, right)?,
            (Op::And, [first, rest @ ..]) => rest.iter().try_fold(first.clone(), |all, term| all.and(term))?,
            (Op::Or, [first, rest @ ..]) => rest.iter().try_fold(first.clone(), |any, term| any.or(term))?,
            (Op::Not, [value]) => value.not()?,
            (Op::IsNull, [value]) => value.is_valid()?.not()?,
            (Op::InList(items), [value]) => items.iter().try_fold(self.constant(&false.into())?, |any, item| {
                Attempt::Ok(any.or(&value.compare(Test::Equal, &self.constant(item)?)?)?)
            })?,
            (Op::Case, [branches @ .., otherwise]) => {
                let mut from_last = branches.as_chunks().0.iter().rev();
                from_last.try_fold(otherwise.clone(), |otherwise, [when, then]| when.choose(then, &otherwise))?
            }
            (Op::Coalesce, [earlier @ .., last]) => {
                earlier.iter().rev().try_fold(last.clone(), |later, value| value.is_valid()?.choose(value, &later))?
            }
            (Op::Cast { .. }, [value]) => value.cast(&expr.data_type.physical())?,
            (Op::Call(function), args) => match (function.device_form(), args) {
                (Some(DeviceForm::Like), [text, pattern]) => text.like(pattern)?,
                (Some(DeviceForm::Substring), [text, start]) => {
                    text.substring(start, &self.constant(&i64::MAX.into())?)?
                }
                (Some(DeviceForm::Substring), [text, start, length]) => text.substring(start, length)?,
                (Some(DeviceForm::Year), [date]) => date.date_part(DatePart::Year)?,
                (Some(DeviceForm::Quarter), [date]) => date.date_part(DatePart::Quarter)?,
                (Some(DeviceForm::Month), [date]) => date.date_part(DatePart::Month)?,
                (Some(DeviceForm::Day), [date]) => date.date_part(DatePart::Day)?,
                (Some(DeviceForm::Square), [value, ..]) => {
                    value.arithmetic(Operator::Multiply, value, value.data_type())?
                }
                (None, [left, right]) => {
                    left.arithmetic(support::operator(expr).ok_or_else(unexpected)?, right, &expr.data_type.physical())?
                }
                _ => return Err(unexpected().into()),
            },
            _ => return Err(unexpected().into()),
        })
    }

    fn compare(&self, comparison: Comparison, left: &DeviceColumn, right: &DeviceColumn) -> Attempt<DeviceColumn> {
        let test = match comparison {
            Comparison::Equal => Test::Equal,
            Comparison::NotEqual => Test::NotEqual,
            Comparison::Less => Test::Less,
            Comparison::LessOrEqual => Test::LessOrEqual,
            Comparison::Greater => Test::Greater,
            Comparison::GreaterOrEqual => Test::GreaterOrEqual,
            Comparison::Distinct => return Ok(self.compare(Comparison::NotDistinct, left, right)?.not()?),
            Comparison::NotDistinct => {
                let equal = left.compare(Test::Equal, right)?;
                let both_null = left.is_valid()?.or(&right.is_valid()?)?.not()?;
                return Ok(equal.is_valid()?.choose(&equal, &both_null)?);
            }
        };
        Ok(left.compare(test, right)?)
    }
}
