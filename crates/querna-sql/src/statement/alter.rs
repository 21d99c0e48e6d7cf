//! `ALTER TABLE`: the new list of columns, and a query for those whose values must be computed.

use querna_expr::{Expr, Scalar, Symbol};
use querna_parser::tree::{Alter, Alteration, Ident, Name, Object};
use querna_plan::Plan;

use super::tables::{check_distinct, column_name, position};
use super::{Assignments, Statement};
use crate::bind::{Binder, Picking, data_type, named, plain_name, refuse};
use crate::error::At;
use crate::{Error, Result, limits};

/// Where the values of a column come from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Kept(usize),
    Null,
    Computed,
}

impl Binder<'_> {
    pub(super) fn alter(&mut self, alter: &Alter) -> Result<Statement> {
        refuse(&[
            (alter.object != Object::Table, &format!("ALTER {}", alter.object.keyword())),
            (
                alter.if_exists && self.catalog().table(&alter.name.last.value).is_none(),
                "ALTER TABLE IF EXISTS of a missing table",
            ),
        ])
        .at(alter.name.span())?;
        let (name, mut rows) = self.target(&alter.name)?;
        let mut origins: Vec<_> = (0..rows.output().len() - 1).map(Origin::Kept).collect();
        let mut new_name = name;
        for (alteration, place) in &alter.alterations {
            match alteration {
                Alteration::Rename(renamed) => new_name = plain_name(renamed)?,
                _ => rows = self.altered(rows, &mut origins, name, alteration).at(*place)?,
            }
            limits::check_depth(&rows)?;
        }

        let output = rows.output();
        let computed: Vec<_> = (0..origins.len()).filter(|&column| origins[column] == Origin::Computed).collect();
        let values = computed.iter().map(|&column| &output[column]).chain(output.last());
        let rows = rows.project(values.map(|symbol| (symbol.clone(), Expr::column(symbol))).collect());
        let kept = |origin| if let Origin::Kept(position) = origin { Some(position) } else { None };
        Ok(Statement::Alter {
            name: name.value.clone(),
            new_name: new_name.value.clone(),
            columns: output.into_iter().zip(origins.into_iter().map(kept)).collect(),
            computed: (!computed.is_empty()).then_some(Assignments { columns: computed, rows }),
        })
    }

    /// The table after one alteration. Its last column is the row's id, before and after.
    fn altered(&mut self, table: Plan, origins: &mut Vec<Origin>, name: &Ident, change: &Alteration) -> Result<Plan> {
        let output = table.output();
        let (old, id) = output.split_at(origins.len());
        let passed = |symbol: &Symbol| (symbol.clone(), Expr::column(symbol));
        let position = |name: &Name| position(old, column_name(name)?);
        let exists = |name: &Name| old.iter().any(|old| name.parts().next().is_some_and(|first| first.is(old.name())));
        let mut columns: Vec<_> = old.iter().map(|old| (Ident::new(old.name()), Expr::column(old))).collect();
        match change {
            Alteration::AddColumn { column, if_not_exists: true } if position(&column.name).is_ok() => {}
            Alteration::AddColumn { column, .. } => {
                let value = Expr::literal(Scalar::null(self.new_column(column)?.data_type()));
                columns.push((column.name.last.clone(), value));
                origins.push(Origin::Null);
            }
            Alteration::DropColumn { column, if_exists: true } if !exists(column) => {}
            Alteration::DropColumn { column, .. } => {
                let position = position(column)?;
                columns.remove(position);
                origins.remove(position);
            }
            Alteration::RenameColumn(column, new_name) => columns[position(column)?].0 = new_name.clone(),
            Alteration::SetType { column, to: Some(to), using } => {
                let (position, column, to) = (position(column)?, column_name(column)?, data_type(to)?);
                origins[position] = Origin::Computed;
                return self.picked(table, &Picking { alias: &name.value, others: &[], condition: None }, |binder| {
                    let (_, value) = binder.assigned(column, using.as_ref().unwrap_or(&column.clone().into()), &to)?;
                    let mut columns: Vec<_> = old.iter().map(passed).collect();
                    columns[position] = named(old[position].name(), value);
                    Ok(columns)
                });
            }
            Alteration::SetType { .. } => return Err(Error::unsupported("ALTER COLUMN ... TYPE with no type")),
            Alteration::Storage => return Err(Error::unsupported("ALTER TABLE ... SET or RESET")),
            _ => return Err(Error::unsupported("a default or a constraint")),
        }
        if columns.is_empty() {
            return Err(Error::invalid("a table needs a column"));
        }
        check_distinct(columns.iter().map(|(name, _)| name))?;
        let columns = columns.into_iter().map(|(name, value)| named(name.value, value));
        Ok(table.project(columns.chain(id.iter().map(passed)).collect()))
    }
}
