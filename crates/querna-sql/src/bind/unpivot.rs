//! `UNPIVOT`, which turns columns into values.

use querna_expr::{Expr, Op, Symbol, Type};
use querna_parser::tree::{self, Item, Unpivot};
use querna_plan::Plan;

use super::pivot::unread_columns;
use super::{Binder, Clause, not, types};
use crate::error::At;
use crate::{Error, Result};

/// One of the rows that each old row becomes: its name, and a value for each new column.
type Part = (String, Vec<Expr>);

impl Binder<'_> {
    pub(super) fn unpivot(&mut self, unpivot: &Unpivot) -> Result<Plan> {
        let (input, scope) = self.table_item(&unpivot.source)?;
        let (parts, block) = self.in_block(scope, |binder| {
            binder.block.clause = Clause::Plain("UNPIVOT");
            let mut parts = Vec::new();
            for item in &unpivot.columns {
                parts.extend(binder.parts(item, unpivot.values.len()).at(item.value.span)?);
            }
            Ok(parts)
        })?;
        if !block.steps.is_empty() {
            return Err(Error::unsupported("a subquery in UNPIVOT"));
        }
        let new_column = |(position, name): (usize, &tree::Ident)| {
            let data_type = types::of_union(parts.iter().map(|(_, values)| &values[position].data_type))?;
            Ok(Symbol::new(&name.value, data_type))
        };
        let added = unpivot.values.iter().enumerate().map(new_column).collect::<Result<Vec<_>>>()?;
        let kept = unread_columns(&block.scope, &block.steps.sources(parts.iter().flat_map(|(_, values)| values)));

        let names = parts.iter().map(|(name, _)| Expr::literal(name.as_str())).collect();
        let mut lists = vec![(Symbol::new(&unpivot.name.value, Type::Text), Expr::call("list_value", names)?)];
        for (position, column) in added.iter().enumerate() {
            let values = parts.iter().map(|(_, values)| values[position].clone().cast(column.data_type()));
            lists.push((column.clone(), Expr::call("list_value", values.collect::<Result<_, _>>()?)?));
        }
        let outputs =
            kept.into_iter().chain(lists.iter().map(|(item, _)| (item.clone(), Expr::column(item)))).collect();
        let required = added.iter().filter(|_| !unpivot.keeps_nulls);
        let conditions = required.map(|value| not(Expr::boolean(Op::IsNull, vec![Expr::column(value)]))).collect();
        Ok(Plan::Unnest { input: Box::new(input), lists }.filter(conditions).project(outputs))
    }

    /// What one item after `ON` or `IN` stands for, if there are `width` new columns of values.
    fn parts(&mut self, Item { value, alias }: &Item, width: usize) -> Result<Vec<Part>> {
        let named_as = |name| alias.as_ref().map_or(name, |alias| alias.value.clone());
        if width > 1 {
            let written = value.as_row();
            if written.len() != width {
                return Err(Error::invalid(format!("this has {} values, where {width} are expected", written.len())));
            }
            let values = self.exprs(written)?;
            let names: Vec<_> =
                written.iter().zip(&values).map(|(written, value)| self.label(written, value)).collect();
            return Ok(vec![(named_as(names.join("_")), values)]);
        }
        let each = self.starred(value)?.map_or_else(|| self.expand(|binder| binder.expr(value)), Ok)?;
        let part = |(column, bound): (Option<_>, _)| {
            (named_as(column.unwrap_or_else(|| self.label(value, &bound))), vec![bound])
        };
        Ok(each.into_iter().map(part).collect())
    }

    /// An expression of one column is known by that column's name.
    fn label(&self, written: &tree::ParsedExpr, value: &Expr) -> String {
        if matches!(written.bare().kind, tree::ExprKind::Column(_)) {
            return self.column_name(written);
        }
        let field_of = |symbol| self.block.scope.visible().find(|field| field.value.as_column() == Some(symbol));
        let mut read = value.symbols().filter_map(field_of);
        match (read.next(), read.next()) {
            (Some(only), None) => only.name.clone(),
            _ => self.column_name(written),
        }
    }
}
