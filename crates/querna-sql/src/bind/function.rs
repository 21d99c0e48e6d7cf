//! Calls of scalar functions and aggregates.

use querna_expr::aggregates::{is_aggregate, is_ordered_set};
use querna_expr::{Aggregate, Expr, Formula, Scalar, Symbol, Type};
use querna_parser::tree::{self, ExprKind};

use super::access::takes_named_values;
use super::session::SESSION_FUNCTIONS;
use super::{Binder, Clause, refuse};
use crate::{Error, Result};

/// The functions that exist only over a window.
pub(super) const WINDOW_FUNCTIONS: [&str; 12] = [
    "row_number",
    "rank",
    "dense_rank",
    "rank_dense",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

/// A call whose parts have been checked.
pub(super) struct Call<'a> {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<&'a tree::ParsedExpr>,
    /// The names of the arguments, for `struct_pack`.
    names: Vec<&'a tree::Ident>,
    distinct: bool,
    is_window: bool,
    pub ignores_nulls: bool,
    filter: Option<&'a tree::ParsedExpr>,
    pub order: &'a [tree::OrderKey],
    within_group: &'a [tree::OrderKey],
}

impl<'a> Call<'a> {
    fn new(written: &'a tree::Call) -> Result<Self> {
        let mut call = Self {
            name: written.name.last.value.to_ascii_lowercase(),
            arguments: Vec::new(),
            names: Vec::new(),
            distinct: written.distinct,
            is_window: written.over.is_some(),
            ignores_nulls: written.ignores_nulls == Some(true),
            filter: written.filter.as_ref(),
            order: &written.order,
            within_group: &written.within_group,
        };
        let counts_rows = call.name == "count" && written.arguments.len() == 1;
        for tree::Argument { name, value } in &written.arguments {
            match (name, &value.kind) {
                (None, ExprKind::Star(star)) if counts_rows && star.is_plain() => continue,
                (Some(name), _) if call.name == "struct_pack" => call.names.push(name),
                (None, ExprKind::Column(column)) if call.name == "struct_pack" => call.names.push(&column.last),
                (Some(name), _) if name.is("sep") && call.name == "array_to_string_comma_default" => {}
                (Some(name), _) => {
                    let what = format!("the named argument {} of {}", name.value, call.name);
                    return Err(Error::unsupported(what).at(name.span));
                }
                (None, _) => {}
            }
            call.arguments.push(value);
        }
        refuse(&[
            (call.ignores_nulls && written.over.is_none(), "IGNORE NULLS without OVER"),
            (written.exports_state, "EXPORT_STATE"),
            (call.distinct && call.arguments.is_empty(), "DISTINCT with no argument"),
        ])?;
        Ok(call)
    }

    /// Like [`require_plain`](Self::require_plain), for a window function, which may have an `ORDER BY`.
    pub fn require_only_order(&self) -> Result<()> {
        if self.distinct || self.filter.is_some() || !self.within_group.is_empty() {
            self.require_plain()
        } else {
            Ok(())
        }
    }

    /// Fails if the call has a part that only an aggregate may have.
    pub fn require_plain(&self) -> Result<()> {
        if self.distinct || self.filter.is_some() || !self.order.is_empty() || !self.within_group.is_empty() {
            return Err(Error::invalid(format!(
                "{} is not an aggregate, so takes no DISTINCT, FILTER or ORDER BY",
                self.name
            )));
        }
        Ok(())
    }
}

/// The names of all scalar, aggregate and window functions, some more than once.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    querna_expr::function_names().chain(WINDOW_FUNCTIONS).chain(SESSION_FUNCTIONS).chain([
        "alias",
        "date",
        "generate_subscripts",
        "grouping",
        "invoke",
        "regexp_split_to_table",
        "struct_pack",
    ])
}

/// Calls an aggregate whose name is known to be one.
pub(super) fn aggregate(name: &str, arguments: Vec<Expr>, distinct: bool) -> Result<Formula> {
    let mut formula = Formula::call(name, arguments)?.ok_or_else(|| {
        Error::unknown("aggregate", name, querna_expr::function_names().filter(|name| is_aggregate(name)))
    })?;
    if distinct && !formula.make_distinct()? {
        return Err(Error::unsupported(format!("DISTINCT in this form of {name}")));
    }
    Ok(formula)
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &tree::Call) -> Result<Expr> {
        if let Some(stored) = self.macro_named(&function.name) {
            return self.scalar_macro(stored, None, function);
        }
        match &function.name.qualifiers[..] {
            [] => {}
            [schema] | [_, schema] if schema.is("main") || schema.is("pg_catalog") => {}
            [table @ .., column] => return self.column(table, column).and_then(|value| self.method(value, function)),
        }
        if function.name.last.is("unnest") {
            return self.unnest_call(function);
        } else if takes_named_values(function) {
            return self.with_named_values(function, Vec::new());
        }
        let call = Call::new(function)?;
        if let Some(window) = &function.over {
            return self.window(&call, window);
        }
        if is_aggregate(&call.name) {
            let formula = self.in_clause(Clause::AggregateArgument, |binder| binder.aggregate_call(&call))?;
            return formula.with(|call| self.add_aggregate(call));
        }
        call.require_plain()?;
        match call.name.as_str() {
            "alias" if let [value] = call.arguments[..] => {
                self.expr(value).map(|_| Expr::literal(self.column_name(value).as_str()))
            }
            "grouping" | "grouping_id" => self.grouping(&call),
            "regexp_split_to_table" => {
                let pieces = self.call("regexp_split_to_array", call.arguments)?;
                self.unnest(pieces)
            }
            "invoke" => self.invoke(&call.arguments),
            "generate_subscripts" => match &self.exprs(call.arguments)?[..] {
                [list, one] if one.as_literal().and_then(Scalar::stored_integer) == Some(1) => {
                    self.subscripts(list.clone())
                }
                _ => Err(Error::invalid("generate_subscripts takes a list and the dimension 1")),
            },
            "struct_pack" if call.names.len() == call.arguments.len() => {
                self.structure(call.names.iter().copied().zip(call.arguments.iter().copied()))
            }
            "struct_pack" => Err(Error::invalid("struct_pack takes columns, or name := value")),
            name => self.scalar_call(name, Vec::new(), &call.arguments),
        }
    }

    /// `value.name(...)`, which is `name(value, ...)`.
    pub(super) fn method(&mut self, value: Expr, function: &tree::Call) -> Result<Expr> {
        if let Some(stored) = self.macro_named(&function.name.last.clone().into()) {
            return self.scalar_macro(stored, Some(value), function);
        } else if takes_named_values(function) {
            return self.with_named_values(function, vec![value]);
        }
        let call = Call::new(function)?;
        refuse(&[(function.over.is_some() || is_aggregate(&call.name), "an aggregate or a window called with a dot")])?;
        call.require_plain()?;
        self.scalar_call(&call.name, vec![value], &call.arguments)
    }

    pub(super) fn scalar(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        refuse(&[(name == "unnest", "unnest outside SQL's select list and FROM")])?;
        if WINDOW_FUNCTIONS.contains(&name) {
            return Err(Error::invalid(format!("{name} needs OVER (...)")));
        }
        Ok(match self.catalog().function(name) {
            Some(call) => call(arguments)?,
            None => match (name, &arguments[..]) {
                ("now" | "current_timestamp" | "get_current_timestamp" | "transaction_timestamp", []) => self.now()?,
                ("localtimestamp" | "current_localtimestamp", []) => self.now()?.cast(Type::TIMESTAMP)?,
                ("today" | "current_date", []) => self.now()?.cast(Type::Date)?,
                ("date", [value]) => value.clone().cast(Type::Date)?,
                _ if SESSION_FUNCTIONS.contains(&name) => self.session_function(name, &arguments)?,
                _ => Expr::call(name, arguments)?,
            },
        })
    }

    fn now(&self) -> Result<Expr> {
        self.context.reads_of_clock.update(|reads| reads + 1);
        let now = Expr::call("now", Vec::new())?;
        Ok(self.context.now.get_or_init(|| now).clone())
    }

    pub(super) fn aggregate_call(&mut self, call: &Call) -> Result<Formula> {
        let mut arguments = self.arguments(call.arguments.iter().copied())?;
        let mut order = self.sort_keys(call.order)?;
        let within_group = self.sort_keys(call.within_group)?;
        let ordered_value = within_group.first().filter(|_| is_ordered_set(&call.name));
        if let Some(value) = ordered_value {
            arguments.insert(0, value.expr.clone());
        }
        let mut formula = aggregate(&call.name, arguments, call.distinct)?;
        if let Some(value) = ordered_value {
            refuse(&[(within_group.len() > 1, "WITHIN GROUP with several keys")])?;
            if value.descending {
                formula.reverse_quantiles()?;
            }
        }
        if is_ordered_set(&call.name) && order.first().is_some_and(|key| key.descending) {
            formula.reverse_quantiles()?;
        }
        order.extend(within_group);
        // A window would have to list every frame.
        if !order.is_empty() && !call.is_window {
            formula = formula.in_sequence()?;
        }
        formula.order_by(&order);
        if let Some(filter) = call.filter {
            formula.filter(&self.condition(filter)?);
        }
        Ok(formula)
    }

    /// An aggregate belongs to the innermost query whose columns it reads.
    pub(super) fn add_aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        let read = self.block.steps.sources(aggregate.exprs());
        self.refuse_lambda_parameters(&read)?;
        let reads = |block: &super::Block| block.scope.symbols().any(|symbol| read.contains(symbol));
        let is_direct = aggregate.exprs().flat_map(Expr::symbols).all(|symbol| !self.block.steps.gives(symbol));
        let is_own = !self.enclosing.iter().any(reads) || !is_direct || reads(&self.block);
        let outer = if is_own { None } else { self.enclosing.iter_mut().rfind(|block| reads(block)) };
        let block = outer.unwrap_or(&mut self.block);
        block.clause.allow_aggregate()?;
        Ok(block.aggregates.add(aggregate.symbol(aggregate.to_string()), aggregate))
    }

    fn grouping(&mut self, call: &Call) -> Result<Expr> {
        self.block.clause.allow_aggregate()?;
        if !(1..64).contains(&call.arguments.len()) {
            return Err(Error::invalid("grouping() takes 1 to 63 keys"));
        }
        let keys = self.in_clause(Clause::AggregateArgument, |binder| binder.exprs(call.arguments.iter().copied()))?;
        let symbol = Symbol::new("grouping", Type::Int64);
        self.block.groupings.push((symbol.clone(), keys));
        Ok(Expr::column(&symbol))
    }
}
