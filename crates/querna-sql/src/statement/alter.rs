//! `ALTER TABLE`: the new columns and rules, and a query for the values that must be computed.

use querna_expr::{Expr, Symbol};
use querna_parser::tree::{Alter, Alteration, Ident, Name, Object};
use querna_plan::Plan;

use super::tables::Draft;
use super::{Assignments, BoundStatement};
use crate::bind::{Binder, Picking, check_distinct, column_name, named, pass};
use crate::error::At;
use crate::rules::Fill;
use crate::{Demand, Error, QualifiedName, Result, StoredTable, TableConstraint, TableRules, limits};

/// `ALTER TABLE`, `CREATE INDEX` or `DROP INDEX`.
#[derive(Debug)]
pub struct TableAlteration {
    /// The table, which the statement has asked for with [`Catalog::stored_table`](crate::Catalog::stored_table).
    pub name: QualifiedName,
    /// Its name from now on.
    pub new_name: QualifiedName,
    /// Its columns from now on, each with the position of the old one whose values it keeps. The others are NULL.
    pub columns: Vec<(Symbol, Option<usize>)>,
    /// What those of the others that are not to stay NULL are then set to.
    pub computed: Option<Assignments>,
    /// Its rules from now on.
    pub rules: TableRules,
    /// The constraints among those that its rows are not yet known to meet.
    pub unproven: Vec<TableConstraint>,
}

/// Where the values of a column come from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Kept(usize),
    Null,
    Computed,
}

/// A table after some alterations.
pub(super) struct Altered {
    old: StoredTable,
    pub draft: Draft,
    /// Its last column is the row's id.
    rows: Plan,
    origins: Vec<Origin>,
}

impl Altered {
    pub fn of(table: StoredTable) -> Self {
        Self {
            draft: Draft { name: table.name.clone(), rules: TableRules::clone(&table.rules) },
            rows: table.rows.clone(),
            origins: (0..table.rules.columns.len()).map(Origin::Kept).collect(),
            old: table,
        }
    }

    pub fn finish(self) -> BoundStatement {
        let Self { old, draft: Draft { name: new_name, rules }, rows, origins } = self;
        let output = rows.output();
        let computed: Vec<_> = (0..origins.len()).filter(|&column| origins[column] == Origin::Computed).collect();
        let values: Vec<_> = computed.iter().map(|&column| &output[column]).chain(output.last()).cloned().collect();
        let kept = |origin| if let Origin::Kept(position) = origin { Some(position) } else { None };
        let is_proven = |new: &TableConstraint| {
            let same = |old: &TableConstraint| {
                let is_alike = match (&old.demand, &new.demand) {
                    (Demand::Check { condition: a, .. }, Demand::Check { condition: b, .. }) => a == b,
                    (Demand::ForeignKey { table: a, .. }, Demand::ForeignKey { table: b, .. }) => a == b,
                    (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
                };
                is_alike && (&old.name, &old.columns) == (&new.name, &new.columns)
            };
            old.rules.constraints.iter().any(same)
        };
        BoundStatement::Alter(Box::new(TableAlteration {
            unproven: rules.constraints.iter().filter(|it| !is_proven(it)).cloned().collect(),
            name: old.name,
            new_name,
            columns: output.into_iter().zip(origins.into_iter().map(kept)).collect(),
            computed: (!computed.is_empty())
                .then(|| Assignments { columns: computed, rows: rows.project(pass(&values)) }),
            rules,
        }))
    }

    fn position(&self, name: &Name) -> Result<usize> {
        self.draft.rules.position(column_name(name)?)
    }

    fn reshape(&mut self, change: impl FnOnce(&mut Vec<(Symbol, Expr)>)) {
        let mut columns = pass(&self.rows.output());
        change(&mut columns);
        self.rows = std::mem::replace(&mut self.rows, Plan::unit()).project(columns);
    }

    /// Fails if a generated column reads this one, or a constraint that `matters` does.
    fn require_free(&self, position: usize, matters: impl Fn(&TableConstraint) -> bool) -> Result<()> {
        let (rules, column) = (&self.draft.rules, &self.draft.rules.columns[position]);
        let constraint = rules.constraints.iter().find(|it| it.columns.contains(&column.symbol) && matters(it));
        let generated = rules.with_dependents(vec![position]).get(1).map(|&other| &rules.columns[other].name);
        match constraint.map(|constraint| &constraint.name).or(generated) {
            Some(user) => Err(Error::invalid(format!("\"{user}\" depends on the column \"{}\"", column.name))),
            None => Ok(()),
        }
    }

    fn drop_column(&mut self, position: usize) -> Result<()> {
        let goes_along =
            |it: &TableConstraint| it.columns.len() == 1 && matches!(it.demand, Demand::NotNull | Demand::Check { .. });
        self.require_free(position, |constraint| !goes_along(constraint))?;
        if self.origins.len() == 1 {
            return Err(Error::invalid("a table needs a column"));
        }
        let column = self.draft.rules.columns.remove(position);
        self.draft.rules.constraints.retain(|constraint| !constraint.columns.contains(&column.symbol));
        self.origins.remove(position);
        self.reshape(|columns| drop(columns.remove(position)));
        Ok(())
    }

    fn rename_column(&mut self, position: usize, name: &Ident) -> Result<()> {
        let rules = &mut self.draft.rules;
        let old = std::mem::replace(&mut rules.columns[position].name, name.value.clone());
        check_distinct(&rules.columns.iter().map(|it| Ident::new(&it.name)).collect::<Vec<_>>()).at(name.span)?;
        for constraint in &mut rules.constraints {
            if let Demand::ForeignKey { table, referenced } = &mut constraint.demand
                && *table == self.draft.name
            {
                referenced
                    .iter_mut()
                    .filter(|it| it.eq_ignore_ascii_case(&old))
                    .for_each(|it| it.clone_from(&name.value));
            }
        }
        self.reshape(|columns| columns[position] = named(&name.value, columns[position].1.clone()));
        Ok(())
    }

    fn rename(&mut self, name: &str) {
        let old = self.draft.name.clone();
        name.clone_into(&mut self.draft.name.name);
        for constraint in &mut self.draft.rules.constraints {
            if let Demand::ForeignKey { table, .. } = &mut constraint.demand
                && *table == old
            {
                table.clone_from(&self.draft.name);
            }
        }
    }

    fn allow_null(&mut self, position: usize) -> Result<()> {
        let TableRules { columns, constraints } = &mut self.draft.rules;
        let is_on_it = |constraint: &TableConstraint| constraint.columns.contains(&columns[position].symbol);
        if constraints.iter().any(|it| is_on_it(it) && matches!(it.demand, Demand::PrimaryKey)) {
            return Err(Error::invalid("a column of the PRIMARY KEY cannot take NULL"));
        }
        constraints.retain(|it| !(is_on_it(it) && matches!(it.demand, Demand::NotNull)));
        Ok(())
    }

    pub fn drop_constraint(&mut self, name: &Ident, if_exists: bool) -> Result<()> {
        let constraints = &mut self.draft.rules.constraints;
        match constraints.iter().position(|constraint| name.is(&constraint.name)) {
            Some(at)
                if let (Demand::NotNull, [column]) =
                    (&constraints[at].demand, &constraints[at].columns.clone()[..]) =>
            {
                self.allow_null(self.draft.rules.positions(std::slice::from_ref(column))[0])?;
            }
            Some(at) => drop(constraints.remove(at)),
            None if if_exists => {}
            None => return Err(Error::unknown("constraint", &name.value, constraints.iter().map(|it| &it.name))),
        }
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn alter(&mut self, alter: &Alter) -> Result<BoundStatement> {
        if !matches!(alter.object, Object::Table | Object::View) {
            return Err(Error::unsupported(format!("ALTER {}", alter.object.keyword())).at(alter.name.span()));
        }
        match (self.table_name(&alter.name), &alter.alterations[..]) {
            (None, _) if alter.if_exists => return Ok(BoundStatement::Nothing),
            (Some(name), [(Alteration::Rename(new), _)]) if alter.object == Object::View => {
                let new_name = QualifiedName::new(&name.schema, &new_table_name(new)?.value);
                return Ok(BoundStatement::RenameView { name, new_name });
            }
            _ => {}
        }
        let mut table = Altered::of(self.stored_table(&alter.name)?);
        for (alteration, place) in &alter.alterations {
            self.apply(&mut table, alteration).at(*place)?;
            limits::check_depth(&table.rows)?;
        }
        Ok(table.finish())
    }

    fn apply(&mut self, table: &mut Altered, alteration: &Alteration) -> Result<()> {
        let exists = |name: &Name| name.parts().next().is_some_and(|first| table.draft.rules.position(first).is_ok());
        match alteration {
            Alteration::Rename(name) => table.rename(&new_table_name(name)?.value),
            Alteration::AddColumn { column, if_not_exists: true } if table.position(&column.name).is_ok() => {}
            Alteration::AddColumn { column, .. } => {
                self.extend(&mut table.draft, std::slice::from_ref(column), &[])?;
                let (rules, position) = (&table.draft.rules, table.origins.len());
                let added = &rules.columns[position];
                let value = match added.generated() {
                    Some(value) => rules.applied(value, &table.rows.output()),
                    None => self.default_value(added)?,
                };
                let column = (added.symbol.fresh(), value);
                table.origins.push(if matches!(added.fill, Fill::Null) { Origin::Null } else { Origin::Computed });
                table.reshape(|columns| columns.insert(position, column));
            }
            Alteration::DropColumn { column, if_exists: true } if !exists(column) => {}
            Alteration::DropColumn { column, .. } => table.drop_column(table.position(column)?)?,
            Alteration::RenameColumn(column, name) => table.rename_column(table.position(column)?, name)?,
            Alteration::SetType { column, to, using } => {
                let (position, to) =
                    (table.draft.rules.targets([column_name(column)?])?[0], to.as_ref().map(|to| self.data_type(to)));
                table.require_free(position, |constraint| !matches!(constraint.demand, Demand::NotNull))?;
                let (name, mut columns) =
                    (Ident::new(&table.draft.rules.columns[position].name), pass(&table.rows.output()));
                let picking = Picking { alias: &table.draft.name.name, others: &[], condition: None };
                table.rows = self.picked(table.rows.clone(), &picking, |binder| {
                    columns.pop();
                    columns[position] = binder.converted(&name, using.as_ref(), to.transpose()?)?;
                    Ok(columns)
                })?;
                table.origins[position] = Origin::Computed;
                let (rules, new) = (&mut table.draft.rules, table.rows.output()[position].fresh());
                let old = std::mem::replace(&mut rules.columns[position].symbol, new.clone());
                let uses = rules.constraints.iter_mut().flat_map(|constraint| &mut constraint.columns);
                uses.filter(|symbol| **symbol == old).for_each(|symbol| symbol.clone_from(&new));
            }
            Alteration::SetDefault(column, value) => {
                self.set_default(&mut table.draft, column_name(column)?, value.as_ref())?;
            }
            Alteration::SetNotNull(column, true) => {
                let symbol = table.draft.rules.columns[table.position(column)?].symbol.clone();
                table.draft.forbid_null(&symbol)?;
            }
            Alteration::SetNotNull(column, false) => table.allow_null(table.position(column)?)?,
            Alteration::AddConstraint(added) => self.extend(&mut table.draft, &[], std::slice::from_ref(added))?,
            Alteration::DropConstraint { name, if_exists } => table.drop_constraint(name, *if_exists)?,
            Alteration::Storage | Alteration::Sequence(_) => {
                return Err(Error::unsupported("ALTER TABLE ... SET or RESET"));
            }
        }
        Ok(())
    }
}

fn new_table_name(name: &Name) -> Result<&Ident> {
    name.as_single().ok_or_else(|| Error::unsupported("a move to another schema").at(name.span()))
}
