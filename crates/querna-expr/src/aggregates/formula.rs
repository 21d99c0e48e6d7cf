//! What a call of an aggregate is bound to: calls of aggregate functions, and an expression over their results.

use std::sync::Arc;

use super::{Aggregate, AggregateFunction, SortKey};
use crate::function::Call;
use crate::{Error, Expr, Op, Result, Scalar, Symbol, Type};

/// What the name of an aggregate stands for: one or more calls, and an expression over their results.
pub struct Formula {
    /// The calls, with the symbols by which the value reads them.
    pub parts: Vec<(Symbol, Aggregate)>,
    /// The result.
    pub value: Expr,
}

impl From<Aggregate> for Formula {
    fn from(call: Aggregate) -> Self {
        let symbol = Symbol::new("", call.data_type.clone());
        Self { value: Expr::column(&symbol), parts: vec![(symbol, call)] }
    }
}

impl Formula {
    /// Ends the binding of a call that is one call of `function`.
    pub(super) fn plain(function: impl AggregateFunction + 'static, call: Call, data_type: Type) -> Result<Self> {
        Ok(Aggregate::new(Arc::new(function), call.args, data_type).into())
    }

    /// The call, if the result is that of one call as it is.
    pub fn as_plain(&mut self) -> Option<&mut Aggregate> {
        self.value.as_column().and(self.parts.first_mut()).map(|(_, call)| call).filter(|call| call.filter.is_none())
    }

    pub(super) fn into_plain(mut self) -> Option<Aggregate> {
        self.as_plain()?;
        Some(self.parts.swap_remove(0).1)
    }

    /// Makes equal arguments count once, if all calls take the same ones. Says whether they do.
    pub fn make_distinct(&mut self) -> Result<bool> {
        let varying =
            |call: &Aggregate| call.args.iter().filter(|arg| arg.as_literal().is_none()).cloned().collect::<Vec<_>>();
        if self.parts.iter().any(|(_, call)| varying(call) != varying(&self.parts[0].1)) {
            return Ok(false);
        }
        for (_, call) in &mut self.parts {
            call.distinct = true;
            if call.drops_repeats() && call.args.iter().any(|arg| !arg.collation().is_binary()) {
                if !call.traits().counts_rows {
                    return Ok(false);
                }
                call.args = call.args.drain(..).map(Expr::collation_key).collect::<Result<_>>()?;
            }
        }
        Ok(true)
    }

    /// Counts each quantile from the other end, as a descending order does.
    pub fn reverse_quantiles(&mut self) -> Result<()> {
        for (_, call) in self.parts.iter_mut().filter(|(_, call)| !call.traits().depends_on_order) {
            if let Some(fraction) = call.args.get(1).and_then(Expr::as_literal).and_then(Scalar::as_f64) {
                let reversed = named(call.function.name(), vec![call.args[0].clone(), Expr::literal(-fraction)])?;
                (call.function, call.args) = (reversed.function, reversed.args);
            }
        }
        Ok(())
    }

    /// Whether the order of the rows can change the result.
    pub fn depends_on_order(&self) -> bool {
        self.parts.iter().any(|(_, call)| call.traits().depends_on_order)
    }

    /// Puts the rows in order for each call whose result depends on that.
    pub fn order_by(&mut self, keys: &[SortKey]) {
        for (_, call) in self.parts.iter_mut().filter(|(_, call)| call.traits().depends_on_order) {
            call.order.extend_from_slice(keys);
        }
    }

    /// Makes a sum or mean of floats add them one by one, so that their order settles how it is rounded.
    pub fn in_sequence(mut self) -> Result<Self> {
        let Some(call) = self.as_plain().filter(|call| call.args.iter().any(|arg| arg.data_type.is_floating())) else {
            return Ok(self);
        };
        let Some(of_list) = call.function.in_sequence() else { return Ok(self) };
        let list = Aggregate { distinct: call.distinct, ..named("list", call.args.clone())? };
        Self::of(|parts| Expr::call(of_list, vec![parts.push(list)]))
    }

    /// Leaves out the rows in which `condition` is not true.
    pub fn filter(&mut self, condition: &Expr) {
        for (_, call) in &mut self.parts {
            call.filter = Some(Expr::all(call.filter.take().into_iter().chain([condition.clone()])));
        }
    }

    /// The result, given the column that `compute` makes of each call.
    pub fn with<E>(mut self, mut compute: impl FnMut(Aggregate) -> Result<Expr, E>) -> Result<Expr, E> {
        let columns = self.parts.into_iter().map(|(symbol, call)| Ok((symbol, compute(call)?)));
        let columns: hashbrown::HashMap<_, _> = columns.collect::<Result<_, E>>()?;
        self.value.replace(&mut |node| columns.get(node.as_column()?).cloned());
        Ok(self.value)
    }

    pub(super) fn of(value: impl FnOnce(&mut Parts) -> Result<Expr>) -> Result<Self> {
        let mut parts = Parts(Vec::new());
        Ok(Self { value: value(&mut parts)?, parts: parts.0 })
    }
}

/// The calls of a formula that is being written.
pub(super) struct Parts(Vec<(Symbol, Aggregate)>);

impl Parts {
    pub(super) fn push(&mut self, call: Aggregate) -> Expr {
        let symbol = Symbol::new("", call.data_type.clone());
        self.0.push((symbol.clone(), call));
        Expr::column(&symbol)
    }

    /// A call on the rows in which `required` is not NULL.
    pub(super) fn add(&mut self, name: &str, args: Vec<Expr>, required: Option<&Expr>) -> Result<Expr> {
        let mut formula = Formula::call(name, args)?.ok_or_else(|| unknown(name))?;
        if let Some(required) = required {
            formula.filter(&is_present(required));
        }
        self.0.append(&mut formula.parts);
        Ok(formula.value)
    }
}

fn named(name: &str, args: Vec<Expr>) -> Result<Aggregate> {
    Aggregate::call(name, args)?.ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Error {
    Error::Internal(format!("there is no aggregate function named {name}"))
}

pub(crate) fn is_present(value: &Expr) -> Expr {
    Expr::boolean(Op::Not, vec![Expr::boolean(Op::IsNull, vec![value.clone()])])
}

/// The call, and the type of its first argument, for a result of the same. An untyped NULL counts as an INTEGER.
pub(super) fn typed_value(call: Call) -> Result<(Call, Type)> {
    let call = if call.type_of(0).is_null() { call.convert(0, &Type::Int32)? } else { call };
    let data_type = call.type_of(0);
    Ok((call, data_type))
}
