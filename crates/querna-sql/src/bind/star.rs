//! `*`, with `EXCLUDE`, `REPLACE` and `RENAME`.

use querna_expr::{Expr, Type};
use querna_parser::tree::{Ident, Name, Star};

use super::scope::Field;
use super::select::Outputs;
use super::{Binder, access};
use crate::{Error, Result};

impl Binder<'_> {
    /// What `name.*` stands for if the name is not a table's.
    fn struct_fields(&mut self, name: &Ident) -> Result<Vec<Field>> {
        let Some(value @ Expr { data_type: Type::Struct(fields), .. }) = &self.find_column(None, name)? else {
            return Err(self.unknown_column(Some(name), name));
        };
        let field =
            |name: &str| Ok(Field::unqualified(name, access::field(self.context.copy(value)?, &Ident::new(name))?));
        fields.iter().map(|own| field(own.name())).collect()
    }

    pub(super) fn star(&mut self, star: &Star, outputs: &mut Outputs) -> Result<()> {
        let table = match &star.qualifiers[..] {
            [] => None,
            [table] => Some(table),
            [schema, table] if schema.is("main") => Some(table),
            _ => return Err(Error::unsupported("* after a name of several parts")),
        };
        let mut fields = self.starred_fields(table.map(|table| table.value.as_str()));
        match table {
            _ if !fields.is_empty() => {}
            Some(name) => fields = self.struct_fields(name)?,
            None => return Err(Error::invalid("* needs a FROM")),
        }

        for name in &star.exclude {
            position(&fields, name)?;
            fields.retain(|field| !is_named(field, name));
        }
        for (value, name) in &star.replace {
            let position = position(&fields, &name.clone().into())?;
            (fields[position].name, fields[position].value) = (name.value.clone(), self.expr(value)?);
        }
        // All names are looked up before any changes, so that two columns can swap theirs.
        let positions = star.rename.iter().map(|(old, _)| position(&fields, old)).collect::<Result<Vec<_>>>()?;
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
