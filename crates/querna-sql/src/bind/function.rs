//! Calls of scalar functions and aggregates.

use std::collections::HashSet;
use std::sync::LazyLock;

use querna_expr::{Aggregate, AggregateFunction, Expr, Formula, Scalar, SortKey, Symbol, Type};
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::{Binder, Clause, refuse};
use crate::{Error, Result};

/// The parts of a call, wherever the syntax put them.
#[derive(Default)]
pub(super) struct Call<'a> {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<&'a ast::Expr>,
    /// The names of the arguments, for `struct_pack`.
    names: Vec<&'a ast::Ident>,
    distinct: bool,
    pub ignores_nulls: bool,
    filter: Option<&'a ast::Expr>,
    order: &'a [ast::OrderByExpr],
    within_group: &'a [ast::OrderByExpr],
}

impl<'a> Call<'a> {
    fn new(function: &'a ast::Function) -> Result<Self> {
        let mut call = Self {
            name: name_parts(function).last().map(|name| name.value.to_ascii_lowercase()).unwrap_or_default(),
            filter: function.filter.as_deref(),
            within_group: &function.within_group,
            ..Self::default()
        };
        let mut nulls = function.null_treatment;
        if let FunctionArguments::List(list) = &function.args {
            call.distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
            for argument in &list.args {
                match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => call.arguments.push(value),
                    FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if call.name == "count" && list.args.len() == 1 => {
                    }
                    FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
                        if call.name == "struct_pack" =>
                    {
                        call.names.push(name);
                        call.arguments.push(value);
                    }
                    other => return Err(Error::unsupported(format!("`{other}` as an argument of {}", call.name))),
                }
            }
            for clause in &list.clauses {
                match clause {
                    FunctionArgumentClause::OrderBy(order) => call.order = order,
                    FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => nulls = Some(*treatment),
                    other => return Err(Error::unsupported(format!("`{other}` in a call"))),
                }
            }
        }
        call.ignores_nulls = nulls == Some(ast::NullTreatment::IgnoreNulls);
        refuse(&[
            (call.ignores_nulls && function.over.is_none(), "IGNORE NULLS without OVER"),
            (matches!(function.args, FunctionArguments::Subquery(_)), "ARRAY(subquery)"),
            (function.parameters != FunctionArguments::None, "a second list of arguments"),
            (call.distinct && call.arguments.is_empty(), "DISTINCT with no argument"),
        ])?;
        Ok(call)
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

fn name_parts(function: &ast::Function) -> Vec<ast::Ident> {
    function.name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

/// The names of all scalar, aggregate and window functions, some more than once.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    querna_expr::function_names().chain(super::window::NAMES).chain([
        "date",
        "generate_subscripts",
        "grouping",
        "struct_pack",
    ])
}

pub(super) fn is_aggregate(name: &str) -> bool {
    // Arguments that do not fit are an error only for a name that is an aggregate's.
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        querna_expr::function_names().filter(|name| !matches!(Formula::call(name, Vec::new()), Ok(None))).collect()
    });
    NAMES.contains(name)
}

/// Calls an aggregate whose name is known to be one.
pub(super) fn aggregate(name: &str, arguments: Vec<Expr>, distinct: bool) -> Result<Formula> {
    let mut formula = Formula::call(name, arguments)?.ok_or_else(|| {
        Error::unknown("aggregate", name, querna_expr::function_names().filter(|name| is_aggregate(name)))
    })?;
    if distinct {
        formula.as_plain().ok_or_else(|| Error::unsupported(format!("DISTINCT in this form of {name}")))?.distinct =
            true;
    }
    Ok(formula)
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        match &name_parts(function)[..] {
            [name] if name.value.eq_ignore_ascii_case("columns") => return self.expanded_column(function),
            [schema, _] if schema.value.eq_ignore_ascii_case("main") => {}
            [column @ .., _] if !column.is_empty() => {
                return self.column(column).and_then(|value| self.method(value, function));
            }
            _ => {}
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
            "grouping" | "grouping_id" => self.grouping(&call),
            "unnest" => self.exprs(call.arguments).and_then(|arguments| self.unnest(arguments)),
            "generate_subscripts" => match &self.exprs(call.arguments)?[..] {
                [list, one] if one.as_literal().and_then(Scalar::stored_integer) == Some(1) => {
                    self.subscripts(list.clone())
                }
                _ => Err(Error::invalid("generate_subscripts takes a list and the dimension 1")),
            },
            "struct_pack" if call.names.len() == call.arguments.len() => {
                self.structure(call.names.iter().copied().zip(call.arguments.iter().copied()))
            }
            name => self.scalar_call(name, Vec::new(), &call.arguments),
        }
    }

    /// `value.name(...)`, which is `name(value, ...)`.
    pub(super) fn method(&mut self, value: Expr, function: &ast::Function) -> Result<Expr> {
        let call = Call::new(function)?;
        refuse(&[(function.over.is_some() || is_aggregate(&call.name), "an aggregate or a window called with a dot")])?;
        call.require_plain()?;
        self.scalar_call(&call.name, vec![value], &call.arguments)
    }

    pub(super) fn scalar(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        refuse(&[(name == "unnest", "unnest outside SQL's select list and FROM")])?;
        if super::window::NAMES.contains(&name) {
            return Err(Error::invalid(format!("{name} needs OVER (...)")));
        }
        Ok(match self.catalog().function(name) {
            Some(call) => call(arguments)?,
            None => match (name, &arguments[..]) {
                ("now" | "current_timestamp" | "get_current_timestamp" | "transaction_timestamp", []) => self.now()?,
                ("localtimestamp" | "current_localtimestamp", []) => self.now()?.cast(Type::TIMESTAMP)?,
                ("today" | "current_date", []) => self.now()?.cast(Type::Date)?,
                ("date", [value]) => value.clone().cast(Type::Date)?,
                _ => Expr::call(name, arguments)?,
            },
        })
    }

    fn now(&self) -> Result<Expr> {
        let now = Expr::call("now", Vec::new())?;
        Ok(self.context.now.get_or_init(|| now).clone())
    }

    pub(super) fn aggregate_call(&mut self, call: &Call) -> Result<Formula> {
        let mut arguments = self.exprs(call.arguments.iter().copied())?;
        let mut order = self.sort_keys(call.order)?;
        match (call.name.as_str(), self.sort_keys(call.within_group)?) {
            (_, keys) if keys.is_empty() => {}
            ("percentile_cont" | "percentile_disc" | "mode", keys) => match &keys[..] {
                [SortKey { expr, descending: false, .. }] => arguments.insert(0, expr.clone()),
                _ => return Err(Error::unsupported("WITHIN GROUP with several keys or a descending one")),
            },
            (_, keys) => order.extend(keys),
        }
        let mut formula = aggregate(&call.name, arguments, call.distinct)?;
        use AggregateFunction::{AnyValue, ArgMax, ArgMin, First, Last, List, Mode, StringAgg};
        for (_, part) in &mut formula.parts {
            if matches!(part.function, AnyValue | ArgMax | ArgMin | First | Last | List | Mode | StringAgg) {
                part.order.extend(order.iter().cloned());
            }
        }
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
        Ok(block.aggregates.add(Symbol::new(aggregate.to_string(), aggregate.data_type.clone()), aggregate))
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
