//! The columns and constraints of a table, and its indexes.

use querna_expr::{Expr, Symbol};
use querna_parser::tree::{self, ColumnDefinition, Constraint, ConstraintKind, ForeignKey, Ident, OrderKey};

use crate::bind::{Binder, check_distinct, collation, column_name, refuse};
use crate::error::At;
use crate::rules::Fill;
use crate::{ColumnRules, Demand, Error, QualifiedName, Result, StoredTable, TableConstraint, TableRules};

/// A table that is being defined or altered.
pub(super) struct Draft {
    pub name: QualifiedName,
    pub rules: TableRules,
}

impl Draft {
    /// Adds a constraint. With no name, it gets one from the table, its columns and the `suffix`.
    fn add(&mut self, name: Option<&Ident>, columns: Vec<Symbol>, demand: Demand, suffix: &str) -> Result<()> {
        let is_taken = |name: &str| self.rules.constraints.iter().any(|it| it.name.eq_ignore_ascii_case(name));
        let name = match name {
            Some(name) if is_taken(&name.value) => {
                return Err(Error::invalid(format!("the table has a constraint \"{}\" already", name.value)));
            }
            Some(name) => name.value.clone(),
            None => {
                let stem = [&[self.name.name.as_str()][..], &self.rules.names(&columns), &[suffix]].concat().join("_");
                let numbered = (2..).map(|number| format!("{stem}_{number}"));
                [stem.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
            }
        };
        self.rules.constraints.push(TableConstraint { name, columns, demand });
        Ok(())
    }

    pub fn forbid_null(&mut self, column: &Symbol) -> Result<()> {
        let is_it = |it: &TableConstraint| matches!(it.demand, Demand::NotNull) && it.columns.contains(column);
        if self.rules.constraints.iter().any(is_it) {
            return Ok(());
        }
        self.add(None, vec![column.clone()], Demand::NotNull, "not_null")
    }

    fn symbols(&self, names: &[Ident]) -> Result<Vec<Symbol>> {
        check_distinct(names)?;
        names.iter().map(|name| Ok(self.rules.columns[self.rules.position(name)?].symbol.clone())).collect()
    }
}

/// The columns that an expression reads, each once.
fn read_by(value: &Expr) -> Vec<Symbol> {
    let mut seen = hashbrown::HashSet::new();
    value.symbols().filter(|symbol| seen.insert(*symbol)).cloned().collect()
}

fn generator(column: &ColumnDefinition) -> Option<&tree::ParsedExpr> {
    column.constraints.iter().find_map(|constraint| match &constraint.kind {
        ConstraintKind::Generated { value, .. } => Some(value),
        _ => None,
    })
}

impl Binder<'_> {
    /// Adds columns and constraints to a table.
    pub(super) fn extend(
        &mut self,
        table: &mut Draft,
        columns: &[ColumnDefinition],
        constraints: &[Constraint],
    ) -> Result<()> {
        let old: Vec<_> = table.rules.columns.iter().map(|column| Ident::new(&column.name)).collect();
        let new = columns.iter().map(|column| column_name(&column.name)).collect::<Result<Vec<_>>>()?;
        check_distinct(old.iter().chain(new.iter().copied()))?;

        // A generated column may read one that is defined after it, so each is tried until it binds.
        let mut pending: Vec<_> = columns.iter().collect();
        while !pending.is_empty() {
            let (count, mut failure) = (pending.len(), None);
            pending.retain(|column| match self.column_rules(table, column) {
                Ok(rules) => {
                    table.rules.columns.push(rules);
                    false
                }
                Err(error) => {
                    failure.get_or_insert(error);
                    true
                }
            });
            if let Some(error) = failure.filter(|_| pending.len() == count) {
                return Err(error);
            }
        }
        table.rules.columns[old.len()..].sort_by_cached_key(|column| new.iter().position(|name| name.is(&column.name)));

        let own = columns.iter().flat_map(|column| column.constraints.iter().map(|it| (it, Some(&column.name.last))));
        let mut all: Vec<_> = own.chain(constraints.iter().map(|constraint| (constraint, None))).collect();
        // A table may refer to its own keys.
        all.sort_by_key(|(constraint, _)| matches!(constraint.kind, ConstraintKind::ForeignKey(_)));
        all.into_iter().try_for_each(|(it, column)| self.add_constraint(table, it, column).at(it.span))
    }

    fn column_rules(&mut self, table: &Draft, column: &ColumnDefinition) -> Result<ColumnRules> {
        let name = &column.name.last;
        let Some(written) = generator(column) else { return Ok(ColumnRules::of(&self.new_column(column)?)) };
        let mut value = self.lasting(table, written, "a generated column")?;
        let symbol = match column.data_type {
            Some(_) => self.new_column(column)?,
            None => Symbol::new(&name.value, value.data_type.clone()),
        };
        value = value.cast(symbol.data_type()).at(written.span)?;
        let fill = Fill::Generated { written: self.written(written.span).to_owned(), value };
        Ok(ColumnRules { name: name.value.clone(), symbol, fill })
    }

    fn new_column(&self, column: &ColumnDefinition) -> Result<Symbol> {
        let name = &column.name.last;
        let written = column.data_type.as_ref().ok_or_else(|| Error::invalid("a column needs a type").at(name.span))?;
        collation::column(column, self.data_type(collation::plain_type(written))?)
    }

    /// An expression on a row, which must give the same value whenever it is computed.
    fn lasting(&mut self, table: &Draft, written: &tree::ParsedExpr, clause: &'static str) -> Result<Expr> {
        let reads_of_clock = self.reads_of_clock();
        let value = self.of_row(&table.rules.columns, &table.name.name, written, clause)?;
        if value.is_volatile() || self.reads_of_clock() > reads_of_clock {
            return Err(Error::unsupported(format!("{clause} whose value changes by itself")).at(written.span));
        }
        Ok(value)
    }

    pub(super) fn set_default(
        &mut self,
        table: &mut Draft,
        column: &Ident,
        value: Option<&tree::ParsedExpr>,
    ) -> Result<()> {
        let position = table.rules.targets([column])?[0];
        let stored = value.map(|value| self.stored_sql(value.span, &table.name, "DEFAULT")).transpose()?;
        table.rules.columns[position].fill = stored.map_or(Fill::Null, Fill::Default);
        self.default_value(&table.rules.columns[position]).map(drop)
    }

    /// `column` is the one that the constraint follows, if it stands behind one.
    fn add_constraint(&mut self, table: &mut Draft, constraint: &Constraint, column: Option<&Ident>) -> Result<()> {
        let name = constraint.name.as_ref();
        let symbols = |table: &Draft, names: &[Ident]| table.symbols(column.map_or(names, std::slice::from_ref));
        match (&constraint.kind, column) {
            (ConstraintKind::NotNull, _) => symbols(table, &[])?.iter().try_for_each(|it| table.forbid_null(it)),
            (ConstraintKind::Default(value), Some(column)) => self.set_default(table, column, Some(value)),
            (ConstraintKind::Check(written), _) => {
                let condition = self.lasting(table, written, "CHECK")?.into_condition()?;
                let (columns, written) = (read_by(&condition), self.written(written.span).to_owned());
                table.add(name, columns, Demand::Check { written, condition }, "check")
            }
            (ConstraintKind::Unique(names), _) => table.add(name, symbols(table, names)?, Demand::Unique, "key"),
            (ConstraintKind::PrimaryKey(names), _) => {
                if table.rules.constraints.iter().any(|it| matches!(it.demand, Demand::PrimaryKey)) {
                    return Err(Error::invalid("a table has only one PRIMARY KEY"));
                }
                let columns = symbols(table, names)?;
                columns.iter().try_for_each(|column| table.forbid_null(column))?;
                table.add(name, columns, Demand::PrimaryKey, "pkey")
            }
            (ConstraintKind::ForeignKey(key), _) => {
                let columns = symbols(table, &key.columns)?;
                let demand = self.reference(table, &columns, key)?;
                table.add(name, columns, demand, "fkey")
            }
            // The column's definition has taken the others, and how values are compressed changes no answer.
            _ => Ok(()),
        }
    }

    fn reference(&mut self, table: &Draft, columns: &[Symbol], key: &ForeignKey) -> Result<Demand> {
        let acts = |action: Option<&str>| action.is_some_and(|action| !matches!(action, "NO ACTION" | "RESTRICT"));
        refuse(&[(acts(key.on_update) || acts(key.on_delete), "CASCADE, SET NULL or SET DEFAULT in a foreign key")])?;
        let other;
        let (parent, rules) = if self.candidates(&key.table).contains(&table.name) {
            (&table.name, &table.rules)
        } else {
            other = self.stored_table(&key.table)?;
            (&other.name, &*other.rules)
        };
        let primary = rules.constraints.iter().find(|it| matches!(it.demand, Demand::PrimaryKey));
        let referenced: Vec<String> = match (&key.referenced[..], primary) {
            ([], Some(primary)) => rules.names(&primary.columns).into_iter().map(str::to_owned).collect(),
            (names, _) => names.iter().map(|name| name.value.clone()).collect(),
        };
        let no_key = || Error::invalid(format!("\"{parent}\" has no such PRIMARY KEY or UNIQUE columns to refer to"));
        let positions = rules.key_named(&referenced).ok_or_else(no_key)?;
        if !positions.iter().map(|&at| rules.columns[at].symbol.data_type()).eq(columns.iter().map(Symbol::data_type)) {
            return Err(Error::invalid(
                "a foreign key needs the number and the types of the columns that it refers to",
            ));
        }
        Ok(Demand::ForeignKey { table: parent.clone(), referenced })
    }

    pub(super) fn add_index(
        &mut self,
        table: &mut Draft,
        name: &Ident,
        keys: &[OrderKey],
        is_unique: bool,
    ) -> Result<()> {
        let mut columns = Vec::new();
        for key in keys {
            let value = key.value.as_ref().ok_or_else(|| Error::invalid("an index needs columns"))?;
            match value.as_name() {
                Some(name) => columns.extend(table.symbols(std::slice::from_ref(name))?),
                None if is_unique => return Err(Error::unsupported("a unique index on an expression").at(value.span)),
                None => columns.extend(read_by(&self.lasting(table, value, "an index")?)),
            }
        }
        table.add(Some(name), columns, Demand::Index { is_unique }, "")
    }

    /// The table that has the index with this name.
    pub(super) fn indexed_table(&self, index: &QualifiedName) -> Option<StoredTable> {
        let names = self.catalog().table_names().into_iter().filter(|name| name.is_in(&index.schema));
        let is_it = |it: &TableConstraint| it.is_index() && it.name.eq_ignore_ascii_case(&index.name);
        names.filter_map(|name| self.catalog().stored_table(&name)).find(|it| it.rules.constraints.iter().any(is_it))
    }
}
