//! Sequences of numbers, which `nextval` draws from.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::Int64Array;
use querna_expr::{Expr, Type};

use crate::{Error, QualifiedName, Result};

/// A number once drawn is never given back, not even by `ROLLBACK`.
#[derive(Debug)]
pub struct Sequence {
    name: QualifiedName,
    steps: Steps,
    last: Mutex<Option<i64>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    pub start: i64,
    pub increment: i64,
    pub least: i64,
    pub greatest: i64,
    pub cycles: bool,
}

impl Sequence {
    pub(crate) fn new(name: QualifiedName, steps: Steps) -> Result<Self> {
        let Steps { start, increment, least, greatest, .. } = steps;
        if increment == 0 {
            return Err(Error::invalid("a sequence's INCREMENT cannot be 0"));
        } else if least >= greatest || !(least..=greatest).contains(&start) {
            return Err(Error::invalid(format!("a sequence from {least} to {greatest} cannot start at {start}")));
        }
        Ok(Self { name, steps, last: Mutex::new(None) })
    }

    /// A call of `nextval`.
    pub(crate) fn next_value(self: Arc<Self>) -> Expr {
        self.call("nextval", Self::after)
    }

    /// A call of `currval`.
    pub(crate) fn last_value(self: Arc<Self>) -> Expr {
        self.call("currval", |_, last| last.ok_or("has given no number yet"))
    }

    fn call(self: Arc<Self>, function: &str, step: fn(&Self, Option<i64>) -> Result<i64, &'static str>) -> Expr {
        let name = Expr::literal(self.name.to_string().as_str());
        let call = Expr::custom(function, vec![name], Type::Int64, move |_, rows| {
            let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
            let values = (0..rows).map(|_| step(&self, *last).inspect(|&value| *last = Some(value)));
            let failed = |problem| querna_expr::Error::Value(format!("the sequence \"{}\" {problem}", self.name));
            Ok(Arc::new(Int64Array::from(values.collect::<Result<Vec<_>, _>>().map_err(failed)?)))
        });
        call.into_volatile()
    }

    fn after(&self, last: Option<i64>) -> Result<i64, &'static str> {
        let Steps { start, increment, least, greatest, cycles } = self.steps;
        let Some(last) = last else { return Ok(start) };
        let next = last.checked_add(increment).filter(|next| (least..=greatest).contains(next));
        next.or(cycles.then_some(if increment > 0 { least } else { greatest })).ok_or("has run out of numbers")
    }
}
