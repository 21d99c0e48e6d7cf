//! `unnest`, in a select list and in `FROM`.

use std::iter::successors;

use querna_expr::{Expr, Symbol, Type};
use querna_parser::tree::{self, Argument, ExprKind};
use querna_plan::Plan;

use super::expansion::Expanded;
use super::scope::Scope;
use super::{Binder, Clause, named};
use crate::error::At;
use crate::{Error, Result};

/// How far `unnest` opens a value.
#[derive(Clone, Copy)]
struct Reach {
    levels: usize,
    /// Whether a field's column is named with those of the fields around it, as `a.b`.
    keeps_parent_names: bool,
}

fn struct_within_expression() -> Error {
    Error::invalid("unnest of a struct must be a whole item of the select list")
}

impl Binder<'_> {
    /// The columns of an item of the select list, if it is a call of `unnest`: the items of a list, or the fields of a
    /// struct under their names. A recursive one goes on until it meets a list within a struct.
    pub(super) fn unnest_item(&mut self, item: &tree::ParsedExpr) -> Result<Option<Expanded>> {
        let ExprKind::Call(call) = &item.bare().kind else { return Ok(None) };
        if !call.is_plain() || !call.name.as_single().is_some_and(|name| name.is("unnest")) {
            return Ok(None);
        }
        let [Argument { name: None, value }, options @ ..] = &call.arguments[..] else { return Ok(None) };
        let (reach, mut columns) = (self.reach(options)?, Vec::new());
        for (name, value) in self.expand(|binder| binder.expr(value))? {
            let (value, levels) = match value.data_type {
                Type::Struct(_) => (value, reach.levels),
                _ => self.unnest_lists(value, reach.levels).at(item.span)?,
            };
            self.spread((name, value), None, Reach { levels, ..reach }, &mut columns)?;
        }
        Ok(Some(columns))
    }

    /// A call of `unnest` within an expression.
    pub(super) fn unnest_call(&mut self, call: &tree::Call) -> Result<Expr> {
        let ([Argument { name: None, value }, options @ ..], true) = (&call.arguments[..], call.is_plain()) else {
            return Err(Error::invalid("unnest takes one list or struct"));
        };
        let (value, reach) = (self.expr(value)?, self.reach(options)?);
        match self.unnest_lists(value, reach.levels)? {
            (Expr { data_type: Type::Struct(_), .. }, 1..) => Err(struct_within_expression()),
            (value, _) => Ok(value),
        }
    }

    fn reach(&mut self, options: &[Argument]) -> Result<Reach> {
        let (mut is_recursive, mut depth, mut keeps_parent_names) = (false, None, false);
        for Argument { name, value } in options {
            let name = name.as_ref().ok_or_else(|| Error::invalid("unnest takes one list or struct").at(value.span))?;
            let mut option = |to| self.constant(value, "an option", Some(&to));
            match name.value.to_ascii_lowercase().as_str() {
                "recursive" => is_recursive = option(Type::Boolean)?.as_bool() == Some(true),
                "keep_parent_names" => keeps_parent_names = option(Type::Boolean)?.as_bool() == Some(true),
                "max_depth" => {
                    let levels = option(Type::UInt32)?.stored_integer().filter(|&levels| levels > 0);
                    depth =
                        Some(levels.ok_or_else(|| Error::invalid("max_depth is at least 1").at(value.span))? as usize);
                }
                other => {
                    return Err(
                        Error::unknown("option", other, ["recursive", "max_depth", "keep_parent_names"]).at(name.span)
                    );
                }
            }
        }
        Ok(Reach { levels: depth.unwrap_or(if is_recursive { usize::MAX } else { 1 }), keeps_parent_names })
    }

    /// Opens a list, and those within it as far as so many levels. Gives the items, and the levels that are left.
    fn unnest_lists(&mut self, list: Expr, levels: usize) -> Result<(Expr, usize)> {
        let inner_lists = successors(list.data_type.item(), Type::item).take_while(Type::is_list).count();
        let opened = levels.min(1 + inner_lists);
        let items = (0..opened).rev().try_fold(list, |list, levels_above| self.unnest_below(list, levels_above))?;
        Ok((items, levels - opened))
    }

    /// Adds a column, or its fields as far as `reach` goes. `parent` is its name if it is a field itself.
    fn spread(
        &mut self,
        column: (Option<String>, Expr),
        parent: Option<&str>,
        reach: Reach,
        columns: &mut Expanded,
    ) -> Result<()> {
        let (Type::Struct(fields), 1..) = (column.1.data_type.clone(), reach.levels) else {
            columns.push(column);
            return Ok(());
        };
        let (whole, inner) = (self.stable(column.1)?, Reach { levels: reach.levels - 1, ..reach });
        for (field, position) in fields.iter().zip(1_i64..) {
            let value = Expr::call("struct_extract", vec![self.context.copy(&whole)?, Expr::literal(position)])?;
            let parent = parent.filter(|_| reach.keeps_parent_names);
            let name = parent.map_or_else(|| field.name().clone(), |parent| format!("{parent}.{}", field.name()));
            self.spread(
                (Some(name.clone()), value),
                Some(&*name).filter(|_| !whole.data_type.is_tuple()),
                inner,
                columns,
            )?;
        }
        Ok(())
    }

    /// The items of a list, one to a row.
    pub(super) fn unnest(&mut self, list: Expr) -> Result<Expr> {
        self.unnest_below(list, 0)
    }

    fn unnest_below(&mut self, list: Expr, levels_above: usize) -> Result<Expr> {
        if !matches!(self.block.clause, Clause::Output | Clause::Plain("GROUP BY")) {
            return Err(Error::invalid(format!("{} cannot hold unnest", self.block.clause.name())));
        }
        let (list, item_type) = match list.data_type.clone() {
            Type::List(item) | Type::LargeList(item) | Type::FixedSizeList(item, _) => (list, Type::of(&item)),
            Type::Null => (list.cast(Type::list(&Type::Null))?, Type::Null),
            Type::Struct(_) => return Err(struct_within_expression()),
            other => return Err(Error::unsupported(format!("unnest of {other}"))),
        };
        self.unnest_step(Symbol::new("unnest", item_type), list, levels_above)
    }

    /// The positions of a list's items, one to a row.
    pub(super) fn subscripts(&mut self, list: Expr) -> Result<Expr> {
        let positions = Expr::call("generate_series", vec![Expr::literal(1), Expr::call("array_length", vec![list])?])?;
        self.unnest(positions)
    }

    /// `FROM unnest(list)`. The list may use the columns to its left.
    pub(super) fn unnest_table(&mut self, arguments: &[Argument], with_ordinality: bool) -> Result<Plan> {
        let [Argument { name: None, value: list }] = arguments else {
            return Err(Error::invalid("unnest in FROM takes one list"));
        };
        self.unnested(list, with_ordinality)
    }

    pub(super) fn unnested(&mut self, list: &tree::ParsedExpr, with_ordinality: bool) -> Result<Plan> {
        self.items_of("unnest", |binder| binder.expr(list), with_ordinality)
    }

    /// A table of the items of a list, in a column of this name.
    pub(super) fn items_of(
        &mut self,
        name: &str,
        list: impl FnOnce(&mut Self) -> Result<Expr>,
        with_ordinality: bool,
    ) -> Result<Plan> {
        let (columns, mut block) = self.in_block(Scope::default(), |binder| {
            let mut list = list(binder)?;
            binder.block.clause = Clause::Output;
            let mut positions = None;
            if with_ordinality {
                list = binder.stable(list)?;
                positions = Some(named("ordinality", binder.subscripts(binder.context.copy(&list)?)?));
            }
            Ok(Vec::from_iter([named(name, binder.unnest(list)?)].into_iter().chain(positions)))
        })?;
        Ok(block.steps.provide(Plan::unit(), columns.iter().map(|(_, value)| value)).project(columns))
    }
}
