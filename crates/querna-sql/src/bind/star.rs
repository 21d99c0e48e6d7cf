//! `*`, with `EXCLUDE`, `REPLACE` and `RENAME`.

use querna_expr::{Expr, Type};
use querna_parser::tree::{Ident, Name, Star};

use super::scope::Field;
use super::select::Outputs;
use super::{Binder, access};
use crate::{Error, Result};

impl Binder<'_> {
    /// What `name.*` stands for if the name is not a table's.
    fn struct_fields(&mut self, qualifiers: &[Ident], name: &Ident) -> Result<Vec<Field>> {
        let Ok(value @ Expr { data_type: Type::Struct(fields), .. }) = &self.column(qualifiers, name) else {
            return Err(self.unknown_column(Some(name), name));
        };
        let field =
            |name: &str| Ok(Field::unqualified(name, access::field(self.context.copy(value)?, &Ident::new(name))?));
        fields.iter().map(|own| field(own.name())).collect()
    }

    /// `*` within an expression.
    pub(super) fn star_as_names(&mut self, star: &Star) -> Result<Expr> {
        if !self.block.star_is_names {
            return Err(Error::unsupported("* within an expression"));
        }
        let mut all = Outputs::default();
        self.star(star, &mut all)?;
        super::clues::require_all(all.columns.iter().map(|(column, _)| column.name()))?;
        Ok(Expr::call("list_value", all.columns.iter().map(|(column, _)| Expr::literal(column.name())).collect())?)
    }

    pub(super) fn star(&mut self, star: &Star, outputs: &mut Outputs) -> Result<()> {
        let mut fields = match &star.qualifiers[..] {
            [] => self.starred_fields(None),
            [table] => self.starred_fields(Some(&table.value)),
            [.., schema, table] => self.starred_fields(Some(&format!("{}.{}", schema.value, table.value))),
        };
        match star.qualifiers.split_last() {
            _ if !fields.is_empty() => {}
            Some((name, qualifiers)) => fields = self.struct_fields(qualifiers, name)?,
            None => return Err(Error::invalid("* needs a FROM")),
        }
        // A column that `USING` has merged goes once it is excluded from all its tables.
        let parts: Vec<_> =
            self.block.scope.fields().iter().filter(|it| it.hidden && star.qualifiers.is_empty()).collect();
        let is_part = |name: &Name| !name.qualifiers.is_empty() && parts.iter().any(|part| is_named(part, name));
        let is_excluded = |part: &&&Field| star.exclude.iter().any(|name| is_named(part, name));
        for name in &star.exclude {
            if !is_part(name) {
                position(&fields, name)?;
                fields.retain(|field| !is_named(field, name));
            } else if parts.iter().filter(|part| name.last.is(&part.name)).all(|part| is_excluded(&part)) {
                fields.retain(|field| field.table.is_some() || !name.last.is(&field.name));
            } else {
                return Err(Error::unsupported("EXCLUDE of only one side's column of USING").at(name.span()));
            }
        }
        let merged = |name: &Name| if is_part(name) { name.last.clone().into() } else { name.clone() };
        let renamed: Vec<_> = star.rename.iter().map(|(old, _)| merged(old)).collect();
        for (value, name) in &star.replace {
            let position = position(&fields, &name.clone().into())?;
            (fields[position].name, fields[position].value) = (name.value.clone(), self.expr(value)?);
        }
        // All names are looked up before any changes, so that two columns can swap theirs.
        let positions = renamed.iter().map(|old| position(&fields, old)).collect::<Result<Vec<_>>>()?;
        for (position, (_, new)) in positions.into_iter().zip(&star.rename) {
            fields[position].name = new.value.clone();
        }

        fields.into_iter().for_each(|field| outputs.push(field.name, field.value, false));
        Ok(())
    }
}

fn is_named(field: &Field, name: &Name) -> bool {
    name.last.is(&field.name) && name.qualifiers.last().is_none_or(|table| field.is_in(Some(&table.value)))
}

fn position(fields: &[Field], name: &Name) -> Result<usize> {
    let unknown = || Error::unknown("column", &name.last.value, fields.iter().map(|field| &field.name)).at(name.span());
    fields.iter().position(|field| is_named(field, name)).ok_or_else(unknown)
}
