//! `*`, with `EXCLUDE`, `REPLACE` and `RENAME`.

use querna_expr::{Expr, Type};
use sqlparser::ast::{ExcludeSelectItem, Ident, ObjectName, RenameSelectItem, WildcardAdditionalOptions};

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

    pub(super) fn star(
        &mut self,
        table: Option<&Ident>,
        options: &WildcardAdditionalOptions,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let place = options.wildcard_token.0.span;
        let mut fields = self.starred_fields(table.map(|table| table.value.as_str()));
        match table {
            _ if !fields.is_empty() => {}
            Some(name) => fields = self.struct_fields(name)?,
            None => return Err(Error::invalid("* needs a FROM").at(place)),
        }

        for name in excluded(options) {
            let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
            let Some((name, qualifiers)) = parts.split_last() else { continue };
            let matches = |field: &Field| {
                field.name.eq_ignore_ascii_case(&name.value)
                    && qualifiers.last().is_none_or(|table| field.is_in(Some(&table.value)))
            };
            if !fields.iter().any(matches) {
                return Err(unknown(name, &fields));
            }
            fields.retain(|field| !matches(field));
        }
        for item in options.opt_replace.iter().flat_map(|replace| &replace.items) {
            let field = find(&mut fields, &item.column_name)?;
            (field.name, field.value) = (item.column_name.value.clone(), self.expr(&item.expr)?);
        }
        let renamed = match &options.opt_rename {
            Some(RenameSelectItem::Single(one)) => std::slice::from_ref(one),
            Some(RenameSelectItem::Multiple(all)) => all,
            None => &[],
        };
        // All names are looked up before any changes, so that two columns can swap theirs.
        let positions = renamed.iter().map(|item| position(&fields, &item.ident)).collect::<Result<Vec<_>>>()?;
        for (position, item) in positions.into_iter().zip(renamed) {
            fields[position].name = item.alias.value.clone();
        }

        if fields.is_empty() {
            return Err(Error::invalid("EXCLUDE leaves no column").at(place));
        }
        fields.into_iter().for_each(|field| outputs.push(field.name, field.value, false));
        Ok(())
    }
}

fn excluded(options: &WildcardAdditionalOptions) -> &[ObjectName] {
    match &options.opt_exclude {
        Some(ExcludeSelectItem::Single(one)) => std::slice::from_ref(one),
        Some(ExcludeSelectItem::Multiple(all)) => all,
        None => &[],
    }
}

fn position(fields: &[Field], name: &Ident) -> Result<usize> {
    fields.iter().position(|field| field.name.eq_ignore_ascii_case(&name.value)).ok_or_else(|| unknown(name, fields))
}

fn find<'a>(fields: &'a mut [Field], name: &Ident) -> Result<&'a mut Field> {
    Ok(&mut fields[position(fields, name)?])
}

fn unknown(name: &Ident, fields: &[Field]) -> Error {
    Error::unknown("column", &name.value, fields.iter().map(|field| &field.name)).at(name.span)
}
