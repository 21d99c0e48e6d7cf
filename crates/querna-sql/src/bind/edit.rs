//! The rows that a statement changes, as an ordinary query over a table whose last column is the row's id.

use querna_expr::{Expr, Scalar, Symbol, Type};
use querna_parser::tree::{self, Assignment, Ident, Item};
use querna_plan::Plan;

use super::scope::{Field, Scope};
use super::{Binder, Clause, check_distinct, column_name, named, pass, syntax};
use crate::error::At;
use crate::rules::Fill;
use crate::{ColumnRules, Error, Result, TableRules};

/// What picks the rows to change.
pub(crate) struct Picking<'a> {
    /// The name by which expressions know the table.
    pub alias: &'a str,
    /// The tables of `UPDATE ... FROM` or `DELETE ... USING`.
    pub others: &'a [tree::TableRef],
    pub condition: Option<&'a tree::ParsedExpr>,
}

/// The columns of a table whose last one is the row's id, which only the name `rowid` finds.
pub(super) fn with_row_id(alias: &str, columns: &[Symbol]) -> Scope {
    let (own, id) = columns.split_at(columns.len() - 1);
    let mut scope = Scope::of_table(Some(alias), own);
    if matches!(scope.position(None, id[0].name()), Ok(None)) {
        scope.extend(
            Scope::of_table(Some(alias), id).into_fields().into_iter().map(|id| Field { is_in_star: false, ..id }),
        );
    }
    scope
}

/// Computes the generated columns of rows whose first columns are the table's.
pub(crate) fn with_generated(rows: Plan, rules: &TableRules) -> Plan {
    if rules.columns.iter().all(|column| column.generated().is_none()) {
        return rows;
    }
    let output = rows.output();
    let mut columns = pass(&output);
    for (column, (symbol, value)) in rules.columns.iter().zip(&mut columns) {
        if let Some(generated) = column.generated() {
            (*symbol, *value) = (symbol.fresh(), rules.applied(generated, &output));
        }
    }
    rows.project(columns)
}

impl TableRules {
    pub(crate) fn position(&self, name: &Ident) -> Result<usize> {
        let unknown = || Error::unknown("column", &name.value, self.columns.iter().map(|it| &it.name)).at(name.span);
        self.columns.iter().position(|column| name.is(&column.name)).ok_or_else(unknown)
    }

    /// The positions of the columns that are given values: these, or all that can be if there are no names.
    pub(crate) fn targets<'n>(&self, names: impl IntoIterator<Item = &'n Ident> + Clone) -> Result<Vec<usize>> {
        check_distinct(names.clone())?;
        let target = |name: &Ident| match self.position(name)? {
            position if self.columns[position].generated().is_none() => Ok(position),
            _ => Err(Error::invalid(format!("\"{}\" is generated, and takes no value", name.value)).at(name.span)),
        };
        let named = names.into_iter().map(target).collect::<Result<Vec<_>>>()?;
        Ok(if named.is_empty() { self.given_columns() } else { named })
    }
}

impl Binder<'_> {
    /// For each pairing of a picked row, the columns that `bind` gives and then the row's id.
    pub(crate) fn picked(
        &mut self,
        table: Plan,
        picking: &Picking,
        bind: impl FnOnce(&mut Self) -> Result<Vec<(Symbol, Expr)>>,
    ) -> Result<Plan> {
        let output = table.output();
        self.with_datasets(|binder| {
            let (rows, scope) = binder.with_items((table, with_row_id(picking.alias, &output)), picking.others)?;
            let ((conditions, mut values), mut block) = binder.in_block(scope, |binder| {
                let conditions = binder.conditions(Clause::Plain("WHERE"), picking.condition)?;
                Ok((conditions, binder.in_clause(Clause::Plain("UPDATE"), bind)?))
            })?;
            let rows = block.steps.provide(rows, &conditions).filter(conditions);
            values.extend(pass(&output[output.len() - 1..]));
            Ok(block.steps.provide(rows, values.iter().map(|(_, value)| value)).project(values))
        })
    }

    /// What follows `SET`: the position of each column, with its new value.
    pub(crate) fn assignments(&mut self, rules: &TableRules, written: &[Assignment]) -> Result<Vec<(usize, Expr)>> {
        let mut pairs = Vec::new();
        for Assignment { columns, value } in written {
            // Anything but a row is the value of each column.
            let values = if columns.len() == 1 { std::slice::from_ref(value) } else { value.as_row() };
            if values.len() != columns.len() && matches!(value.bare().kind, tree::ExprKind::Row(_)) {
                return Err(wrong_count("this row has", values.len(), columns.len()).at(value.span));
            }
            for (column, value) in columns.iter().zip(values.iter().cycle()) {
                pairs.push((column_name(column)?, value));
            }
        }
        let targets = rules.targets(pairs.iter().map(|(column, _)| *column))?;
        let assign = |(position, (name, value)): (usize, (&Ident, _))| {
            let column = &rules.columns[position];
            Ok((position, self.new_value(value, column)?.cast(column.symbol.data_type()).at(name.span)?))
        };
        targets.into_iter().zip(pairs).map(assign).collect()
    }

    /// A value for a column of a table, which may be `DEFAULT`.
    pub(super) fn new_value(&mut self, value: &tree::ParsedExpr, column: &ColumnRules) -> Result<Expr> {
        if matches!(value.kind, tree::ExprKind::Default) { self.default_value(column) } else { self.expr(value) }
    }

    /// What a column gets when it is given nothing.
    pub(crate) fn default_value(&self, column: &ColumnRules) -> Result<Expr> {
        let Fill::Default(sql) = &column.fill else {
            return Ok(Expr::literal(Scalar::null(column.symbol.data_type())));
        };
        let (value, text) = querna_parser::parse_expr(&sql.text, syntax(0))?;
        let mut binder = self.context.binder(text.into());
        binder.home = Some(sql.home.clone());
        let value = binder.of_row(&[], "", &value, "DEFAULT").map_err(Error::elsewhere)?;
        Ok(value.cast(column.symbol.data_type())?)
    }

    /// A value for each column of a new row, in its type, from those for some. Generated columns are left NULL.
    pub(crate) fn new_row(&self, rules: &TableRules, targets: &[usize], given: Vec<Expr>) -> Result<Vec<Expr>> {
        if given.len() != targets.len() {
            return Err(wrong_count("the query gives", given.len(), targets.len()));
        }
        let mut values = vec![None; rules.columns.len()];
        targets.iter().zip(given).for_each(|(&position, value)| values[position] = Some(value));
        let value = |(column, value): (&ColumnRules, Option<Expr>)| match value {
            Some(value) => Ok(value.cast(column.symbol.data_type())?),
            None => self.default_value(column),
        };
        rules.columns.iter().zip(values).map(value).collect()
    }

    /// An expression in the definition of a table, which may read these columns of one row and nothing else.
    pub(crate) fn of_row(
        &mut self,
        columns: &[ColumnRules],
        table: &str,
        value: &tree::ParsedExpr,
        clause: &'static str,
    ) -> Result<Expr> {
        let field = |column: &ColumnRules| {
            let value = column.generated().cloned().unwrap_or_else(|| Expr::column(&column.symbol));
            Field { table: Some(table.into()), ..Field::unqualified(&column.name, value) }
        };
        let bind = |binder: &mut Self| binder.in_clause(Clause::Plain(clause), |binder| binder.expr(value));
        match self.in_block(columns.iter().map(field).collect(), bind)? {
            (bound, block) if block.steps.is_empty() => self.context.copy(&bound),
            _ => Err(Error::invalid(format!("{clause} cannot hold a subquery")).at(value.span)),
        }
    }

    /// The select list of `RETURNING`, over the changed rows. Their last column tells what was done to each.
    pub(crate) fn returned(&mut self, rows: Plan, alias: &str, items: &[Item]) -> Result<Plan> {
        let (outputs, mut block) = self.in_block(with_row_id(alias, &rows.output()), |binder| {
            binder.in_clause(Clause::Plain("RETURNING"), |binder| binder.select_list(items))
        })?;
        Ok(block.steps.provide(rows, outputs.columns.iter().map(|(_, value)| value)).project(outputs.columns))
    }

    /// The value that `ALTER COLUMN ... TYPE` gives a column, in the place of the old one.
    pub(crate) fn converted(
        &mut self,
        column: &Ident,
        using: Option<&tree::ParsedExpr>,
        to: Option<Type>,
    ) -> Result<(Symbol, Expr)> {
        let value = self.expr(using.unwrap_or(&column.clone().into()))?;
        let to = to.unwrap_or_else(|| value.data_type.clone());
        Ok(named(&column.value, value.cast(to).at(column.span)?))
    }
}

pub(super) fn wrong_count(subject: &str, given: usize, expected: usize) -> Error {
    Error::invalid(format!("{subject} {given} columns, where {expected} are expected"))
}
