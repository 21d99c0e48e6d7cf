//! Evaluates on the device the expressions that [`support`](super::support) admits.

use querna_cuda::{Device, DeviceColumn, DeviceComparison as Test};
use querna_expr::{Comparison, Expr, Op, Scalar};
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

    /// A value for each row, or one for all.
    fn operand(&self, expr: &Expr) -> Attempt<DeviceColumn> {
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
            (Op::Call(_), [left, right]) => {
                left.arithmetic(support::operator(expr).ok_or_else(unexpected)?, right, &expr.data_type.physical())?
            }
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
