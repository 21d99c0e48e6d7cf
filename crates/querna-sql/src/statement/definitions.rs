//! `CREATE` and `DROP`.

use std::sync::Arc;

use querna_expr::Type;
use querna_parser::TextSpan;
use querna_parser::tree::{self, Ident, Macro, Object, ObjectDefinition, SequenceOption};
use querna_plan::Plan;

use super::alter::Altered;
use super::tables::Draft;
use super::{BoundStatement, Definition, IfTaken};
use crate::bind::{Binder, check_distinct, is_built_in_type, refuse, rename};
use crate::error::At;
use crate::names::DATABASE;
use crate::sequence::{Sequence, Steps};
use crate::{Defined, Error, QualifiedName, Result, TableRules, with_distinct_names};

impl Binder<'_> {
    /// `place` is that of the whole statement.
    pub(super) fn create(&mut self, create: &tree::Create, place: TextSpan) -> Result<BoundStatement> {
        if let Some(clauses) = create.storage {
            return Err(Error::unsupported(format!("`{}`", self.written(clauses))).at(clauses));
        }
        let if_taken = match (create.or_replace, create.if_not_exists) {
            (true, _) => IfTaken::Replace,
            (_, true) => IfTaken::Keep,
            _ => IfTaken::Fail,
        };
        let name = match create.object {
            Object::Schema => schema_name(&create.name)?,
            _ => self.environment().place(&create.name, create.is_temporary).at(create.name.span())?,
        };
        let names = |columns: &[Ident]| -> Result<Vec<_>> {
            check_distinct(columns).map(|()| columns.iter().map(|column| column.value.clone()).collect())
        };
        let definition = match &create.definition {
            ObjectDefinition::Table(columns, _) if columns.is_empty() => {
                return Err(Error::invalid("a table needs columns, or AS and a query").at(create.name.span()));
            }
            ObjectDefinition::Table(columns, constraints) => {
                let mut table = Draft { name: name.clone(), rules: TableRules::default() };
                self.extend(&mut table, columns, constraints)?;
                let columns = table.rules.columns.iter().map(|column| column.symbol.fresh()).collect();
                Definition::Table(Plan::Values { columns, rows: Vec::new() }, table.rules)
            }
            ObjectDefinition::TableAs { columns, rows, with_data } => {
                let rows = rename(self.rows(rows, "CREATE TABLE ... AS")?, &names(columns)?).at(create.name.span())?;
                let rows = if *with_data { rows } else { Plan::Values { columns: rows.output(), rows: Vec::new() } };
                Definition::Table(with_distinct_names(rows), TableRules::default())
            }
            ObjectDefinition::View { columns, query, recursive } => {
                let new_view = if *recursive { Self::new_recursive_view } else { Self::new_view };
                Definition::View(new_view(self, &name, query, names(columns)?).at(create.name.span())?)
            }
            ObjectDefinition::Index { is_unique, table, keys, filter } => {
                refuse(&[(filter.is_some(), "WHERE in an index")]).at(place)?;
                let mut table = Altered::of(self.stored_table(table)?);
                if self.indexed_table(&QualifiedName::new(&table.draft.name.schema, &name.name)).is_some() {
                    let exists =
                        || Error::invalid(format!("an index \"{name}\" exists already")).at(create.name.span());
                    return (if_taken == IfTaken::Keep).then_some(BoundStatement::Nothing).ok_or_else(exists);
                }
                self.add_index(&mut table.draft, &create.name.last, keys, *is_unique).at(place)?;
                return Ok(table.finish());
            }
            ObjectDefinition::Macro(overloads) => {
                overloads.iter().try_for_each(|overload| self.check_parameters(overload))?;
                Definition::Other(Object::Macro, Defined::Macro(self.stored_sql(place, &name, "a macro")?))
            }
            ObjectDefinition::Sequence(options) => {
                let sequence = Sequence::new(name.clone(), self.steps(options)?).at(place)?;
                Definition::Other(Object::Sequence, Defined::Sequence(Arc::new(sequence)))
            }
            ObjectDefinition::Schema => Definition::Other(Object::Schema, Defined::Schema),
            ObjectDefinition::Type(_) | ObjectDefinition::EnumOfRows(_) if is_built_in_type(&name.name) => {
                return Err(Error::invalid(format!("the type {name} exists already")).at(create.name.span()));
            }
            ObjectDefinition::Type(written) => {
                Definition::Other(Object::Type, Defined::Type(self.type_to_name(written)?))
            }
            ObjectDefinition::EnumOfRows(query) => {
                Definition::Other(Object::Type, Defined::Type(self.enum_of_rows(query).at(place)?))
            }
        };
        Ok(BoundStatement::Create { name, definition, if_taken })
    }

    fn check_parameters(&self, Macro { parameters, .. }: &Macro) -> Result<()> {
        for (position, parameter) in parameters.iter().enumerate() {
            let Ident { value: name, span } = &parameter.name;
            if parameters[..position].iter().any(|earlier| earlier.name.is(name)) {
                return Err(Error::invalid(format!("the parameter \"{name}\" is named twice")).at(*span));
            }
            parameter.data_type.as_ref().map(|written| self.data_type(written)).transpose()?;
        }
        Ok(())
    }

    fn steps(&mut self, options: &[SequenceOption]) -> Result<Steps> {
        let (mut start, mut increment, mut least, mut greatest, mut cycles) = (None, 1, None, None, false);
        let mut number = |value: &tree::ParsedExpr| {
            let number = self.constant(value, "a sequence", Some(&Type::Int64))?.stored_integer();
            number.map(|it| it as i64).ok_or_else(|| Error::invalid("a sequence takes no NULL").at(value.span))
        };
        for option in options {
            match option {
                SequenceOption::Start(value) => start = Some(number(value)?),
                SequenceOption::Increment(value) => increment = number(value)?,
                SequenceOption::MinValue(value) => least = value.as_ref().map(&mut number).transpose()?,
                SequenceOption::MaxValue(value) => greatest = value.as_ref().map(&mut number).transpose()?,
                SequenceOption::Cycle(is_set) => cycles = *is_set,
                SequenceOption::OwnedBy(owner) => return Err(Error::unsupported("OWNED BY").at(owner.span())),
            }
        }
        let (low, high) = if increment < 0 { (i64::MIN, -1) } else { (1, i64::MAX) };
        let (least, greatest) = (least.unwrap_or(low), greatest.unwrap_or(high));
        Ok(Steps {
            start: start.unwrap_or(if increment < 0 { greatest } else { least }),
            increment,
            least,
            greatest,
            cycles,
        })
    }

    pub(super) fn drop(&mut self, drop: &tree::Drop) -> Result<BoundStatement> {
        let tree::Drop { object, if_exists, cascade, .. } = *drop;
        if object == Object::Index {
            return self.drop_index(drop);
        }
        let mut names = Vec::new();
        for name in &drop.names {
            let found = match object {
                Object::Schema => Some(schema_name(name)?),
                Object::Table | Object::View => self.table_name(name),
                _ => self.environment().find(object, name, None).map(|(name, _)| name.clone()),
            };
            // The session has the last word on what is missing.
            let schema = name.qualifiers.last().map_or(QualifiedName::MAIN, |schema| &schema.value);
            names.push(found.unwrap_or_else(|| QualifiedName::new(schema, &name.last.value)));
        }
        Ok(BoundStatement::Drop { object, names, if_exists, cascade })
    }

    fn drop_index(&mut self, drop: &tree::Drop) -> Result<BoundStatement> {
        let [name] = &drop.names[..] else { return Err(Error::unsupported("DROP INDEX of several names")) };
        match self.candidates(name).iter().find_map(|index| self.indexed_table(index)).map(Altered::of) {
            Some(mut table) => table.drop_constraint(&name.last, false).map(|()| table.finish()),
            None if drop.if_exists => Ok(BoundStatement::Nothing),
            None => Err(Error::invalid(format!("there is no index \"{name}\"")).at(name.span())),
        }
    }
}

fn schema_name(name: &tree::Name) -> Result<QualifiedName> {
    match &name.qualifiers[..] {
        [] => {}
        [database] if database.is(DATABASE) => {}
        _ => return Err(Error::unsupported("a schema within a schema").at(name.span())),
    }
    Ok(QualifiedName::of_schema(&name.last.value))
}
