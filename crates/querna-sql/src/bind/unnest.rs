//! `unnest`, in a select list and in `FROM`.

use querna_expr::{Expr, Symbol, Type};
use querna_parser::tree::{self, Argument, ExprKind};
use querna_plan::Plan;

use super::expansion::Expanded;
use super::scope::Scope;
use super::{Binder, Clause, named};
use crate::error::At;
use crate::{Error, Result};

impl Binder<'_> {
    /// The columns of an item of the select list, if it is a call of `unnest`: the items of a list, or the fields of a
    /// struct under their names. A recursive one goes on until it meets a list within a struct.
    pub(super) fn unnest_item(&mut self, item: &tree::ParsedExpr) -> Result<Option<Expanded>> {
        let ExprKind::Call(call) = &item.bare().kind else { return Ok(None) };
        if !call.is_plain() || !call.name.as_single().is_some_and(|name| name.is("unnest")) {
            return Ok(None);
        }
        let (value, is_recursive) = match &call.arguments[..] {
            [Argument { name: None, value }] => (value, false),
            [Argument { name: None, value }, Argument { name: Some(name), value: flag }] if name.is("recursive") => {
                (value, self.constant(flag, "an option", Some(&Type::Boolean))?.as_bool() == Some(true))
            }
            _ => return Ok(None),
        };
        let mut columns = Vec::new();
        for (name, mut value) in self.expand(|binder| binder.expr(value))? {
            let is_struct = matches!(value.data_type, Type::Struct(_));
            if !is_struct {
                value = self.unnest(vec![value]).at(item.span)?;
            }
            while is_recursive && value.data_type.is_list() {
                value = self.unnest(vec![value])?;
            }
            self.spread((name, value), if is_recursive { usize::MAX } else { is_struct.into() }, &mut columns)?;
        }
        Ok(Some(columns))
    }

    /// Adds a column, or its fields as far as so many levels of structs.
    fn spread(&mut self, column: (Option<String>, Expr), levels: usize, columns: &mut Expanded) -> Result<()> {
        let (Type::Struct(fields), 1..) = (column.1.data_type.clone(), levels) else {
            columns.push(column);
            return Ok(());
        };
        let whole = self.stable(column.1)?;
        for (field, position) in fields.iter().zip(1_i64..) {
            let value = Expr::call("struct_extract", vec![self.context.copy(&whole)?, Expr::literal(position)])?;
            self.spread((Some(field.name().clone()), value), levels - 1, columns)?;
        }
        Ok(())
    }

    /// The items of a list, one to a row.
    pub(super) fn unnest(&mut self, arguments: Vec<Expr>) -> Result<Expr> {
        if self.block.clause != Clause::Output {
            return Err(Error::invalid(format!("{} cannot hold unnest", self.block.clause.name())));
        }
        let Ok([list]) = <[Expr; 1]>::try_from(arguments) else {
            return Err(Error::invalid("unnest takes one list or struct"));
        };
        let (list, item_type) = match list.data_type.clone() {
            Type::List(item) | Type::LargeList(item) | Type::FixedSizeList(item, _) => (list, Type::of(&item)),
            Type::Null => (list.cast(Type::list(&Type::Null))?, Type::Null),
            Type::Struct(_) => {
                return Err(Error::invalid("unnest of a struct must be a whole item of the select list"));
            }
            other => return Err(Error::unsupported(format!("unnest of {other}"))),
        };
        self.unnest_step(Symbol::new("unnest", item_type), list)
    }

    /// The positions of a list's items, one to a row.
    pub(super) fn subscripts(&mut self, list: Expr) -> Result<Expr> {
        let positions = Expr::call("generate_series", vec![Expr::literal(1), Expr::call("array_length", vec![list])?])?;
        self.unnest(vec![positions])
    }

    /// `FROM unnest(list)`. The list may use the columns to its left.
    pub(super) fn unnest_table(&mut self, arguments: &[Argument], with_ordinality: bool) -> Result<Plan> {
        let [Argument { name: None, value: list }] = arguments else {
            return Err(Error::invalid("unnest in FROM takes one list"));
        };
        self.unnested(list, with_ordinality)
    }

    pub(super) fn unnested(&mut self, list: &tree::ParsedExpr, with_ordinality: bool) -> Result<Plan> {
        let (columns, mut block) = self.in_block(Scope::default(), |binder| {
            let mut list = binder.expr(list)?;
            binder.block.clause = Clause::Output;
            let mut positions = None;
            if with_ordinality {
                list = binder.stable(list)?;
                positions = Some(named("ordinality", binder.subscripts(binder.context.copy(&list)?)?));
            }
            Ok(Vec::from_iter([named("unnest", binder.unnest(vec![list])?)].into_iter().chain(positions)))
        })?;
        Ok(block.steps.provide(Plan::unit(), columns.iter().map(|(_, value)| value)).project(columns))
    }
}
