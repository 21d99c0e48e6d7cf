//! `ALTER TABLE`, as a query whose rows take the table's place.

use querna_expr::{Expr, Scalar};
use querna_parser::tree::{Alter, Alteration, Ident, Name, Object};
use querna_plan::Plan;

use super::Statement;
use super::tables::{check_distinct, column_name, pick};
use crate::bind::{Binder, data_type, named, plain_name, refuse};
use crate::error::At;
use crate::{Error, Result, limits};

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
        let mut new_name = name;
        for (alteration, place) in &alter.alterations {
            match alteration {
                Alteration::Rename(renamed) => new_name = plain_name(renamed)?,
                _ => rows = self.altered(rows, name, alteration).at(*place)?,
            }
            limits::check_depth(&rows)?;
        }
        Ok(Statement::Replace { name: name.value.clone(), new_name: new_name.value.clone(), rows })
    }

    fn altered(&mut self, table: Plan, table_name: &Ident, alteration: &Alteration) -> Result<Plan> {
        let old = table.output();
        let position = |name: &Name| -> Result<usize> {
            let picked = pick(&old, std::slice::from_ref(column_name(name)?))?;
            Ok(old.iter().position(|old| picked.contains(old)).unwrap_or_default())
        };
        let exists = |name: &Name| old.iter().any(|old| name.parts().next().is_some_and(|first| first.is(old.name())));
        let mut columns: Vec<_> = old.iter().map(|old| (Ident::new(old.name()), Expr::column(old))).collect();
        match alteration {
            Alteration::AddColumn { column, if_not_exists: true } if position(&column.name).is_ok() => {}
            Alteration::AddColumn { column, .. } => {
                let value = Expr::literal(Scalar::null(self.new_column(column)?.data_type()));
                columns.push((column.name.last.clone(), value));
            }
            Alteration::DropColumn { column, if_exists: true } if !exists(column) => {}
            Alteration::DropColumn { column, .. } => _ = columns.remove(position(column)?),
            Alteration::RenameColumn(column, new_name) => columns[position(column)?].0 = new_name.clone(),
            Alteration::SetType { column, to: Some(to), using } => {
                let (column, to) = (column_name(column)?, data_type(to)?);
                let itself = column.clone().into();
                let assignment = (column, using.as_ref().unwrap_or(&itself), Some(&to));
                return self.updated(table, &table_name.value, [assignment], None);
            }
            Alteration::SetType { .. } => return Err(Error::unsupported("ALTER COLUMN ... TYPE with no type")),
            Alteration::Storage => return Err(Error::unsupported("ALTER TABLE ... SET or RESET")),
            _ => return Err(Error::unsupported("a default or a constraint")),
        }
        if columns.is_empty() {
            return Err(Error::invalid("a table needs a column"));
        }
        check_distinct(columns.iter().map(|(name, _)| name))?;
        Ok(table.project(columns.into_iter().map(|(name, value)| named(name.value, value)).collect()))
    }
}
