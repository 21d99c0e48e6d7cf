//! Dots and subscripts: columns of tables, fields of structs, and items of lists.

use querna_expr::{Comparison, Expr, Type};
use querna_parser::tree::{self, Ident};
use smallvec::SmallVec;

use super::Binder;
use crate::error::At;
use crate::names::DATABASE;
use crate::{Error, QualifiedName, Result};

/// Functions that SQL calls without brackets.
const BARE_FUNCTIONS: [&str; 5] =
    ["current_catalog", "current_date", "current_schema", "current_timestamp", "localtimestamp"];

impl Binder<'_> {
    /// `a.b.c` is a table's column and its field, or else a column and its fields.
    pub(super) fn column(&mut self, qualifiers: &[Ident], last: &Ident) -> Result<Expr> {
        let names: SmallVec<[_; 4]> = qualifiers.iter().chain([last]).collect();
        let (value, fields) = self.first_column(&names)?;
        fields.iter().try_fold(value, |value, name| field(value, name))
    }

    /// The column that some names start with, and the rest of them.
    fn first_column<'n>(&mut self, names: &'n [&'n Ident]) -> Result<(Expr, &'n [&'n Ident])> {
        let [first, rest @ ..] = names else { return Err(Error::invalid("a name is missing")) };
        if let Some(value) = self.lambda_parameter(first) {
            return Ok((value, rest));
        }
        if let Some(value) = self.macro_argument(first) {
            return Ok((value?, rest));
        }
        // The table may follow its schema, its database, or both.
        let unqualified = if first.is(DATABASE) && rest.len() > 2 { rest } else { names };
        if let [schema, table, name, fields @ ..] = unqualified {
            let is_optional = [QualifiedName::MAIN, QualifiedName::TEMP, DATABASE].iter().any(|word| schema.is(word));
            let tables = [Some(format!("{}.{}", schema.value, table.value)), is_optional.then(|| table.value.clone())];
            for table in tables.iter().flatten() {
                if let Some(value) = self.find_column(Some(table), name)? {
                    return Ok((value, fields));
                }
            }
        }
        if let [name, fields @ ..] = rest
            && let Some(value) = self.find_column(Some(&first.value), name)?
        {
            return Ok((value, fields));
        }
        let value = match (self.find_column(None, first)?, rest) {
            (Some(value), _) => value,
            (None, [name, fields @ ..]) if first.is("alias") => {
                return Ok((
                    self.block.alias(self.context, name)?.ok_or_else(|| self.block.unknown_alias(name))?,
                    fields,
                ));
            }
            (None, []) if BARE_FUNCTIONS.iter().any(|name| first.is(name)) => {
                self.scalar(&first.value.to_ascii_lowercase(), Vec::new())?
            }
            (None, []) => self.whole_row(&first.value)?.ok_or_else(|| self.unknown_column(None, first))?,
            (None, [table]) if let Some(row) = self.whole_row(&format!("{}.{}", first.value, table.value))? => {
                return Ok((row, &[]));
            }
            (None, [column, ..]) => return Err(self.unknown_column(Some(first), column)),
        };
        Ok((value, rest))
    }

    /// `#2`, the second column of `FROM`.
    pub(super) fn column_at(&mut self, number: &str) -> Result<Expr> {
        let fields = self.starred_fields(None);
        super::clues::require_all(fields.iter().map(|field| field.name.as_str()))?;
        let count = fields.len();
        let outside = || Error::invalid(format!("#{number} is not among the {count} columns of FROM"));
        Ok(self.block.scope.numbered(number).ok_or_else(outside)?.value.clone())
    }

    /// A table's name, where no column has it, stands for a struct of its columns.
    fn whole_row(&mut self, table: &str) -> Result<Option<Expr>> {
        let mut fields = self.starred_fields(Some(table));
        let mut outer = self.enclosing.iter().rev();
        while fields.is_empty()
            && let Some(block) = outer.next()
        {
            fields.extend(block.scope.fields().iter().filter(|it| it.is_in_star && it.is_in(Some(table))).cloned());
        }
        let arguments: Vec<_> =
            fields.into_iter().flat_map(|field| [Expr::literal(field.name.as_str()), field.value]).collect();
        (!arguments.is_empty()).then(|| self.context.copy(&Expr::call("named_struct", arguments)?)).transpose()
    }

    pub(super) fn index(&mut self, whole: &tree::ParsedExpr, index: &tree::ParsedExpr) -> Result<Expr> {
        let whole = self.expr(whole)?;
        let function = if matches!(whole.data_type, Type::Struct(_)) { "struct_extract" } else { "array_extract" };
        Ok(Expr::call(function, vec![whole, self.expr(index)?])?)
    }

    pub(super) fn slice(
        &mut self,
        whole: &tree::ParsedExpr,
        [start, end, step]: &[Option<tree::ParsedExpr>; 3],
    ) -> Result<Expr> {
        let (whole, step) = (self.expr(whole)?, step.as_ref().map(|step| self.expr(step)).transpose()?);
        let is_backward =
            step.clone().map(|step| Expr::compare(Comparison::Less, step, Expr::literal(0))).transpose()?;
        let mut bound = |bound: &Option<tree::ParsedExpr>, end: i32| match (bound, &is_backward) {
            (Some(bound), _) => self.expr(bound),
            (None, None) => Ok(Expr::literal(end)),
            (None, Some(test)) => Ok(Expr::case(vec![(test.clone(), Expr::literal(-end))], Some(Expr::literal(end)))?),
        };
        let arguments = [whole, bound(start, 1)?, bound(end, -1)?];
        Ok(Expr::call("array_slice", arguments.into_iter().chain(step).collect())?)
    }

    /// `MAP {key: value, ...}`.
    pub(super) fn map(&mut self, entries: &[(tree::ParsedExpr, tree::ParsedExpr)]) -> Result<Expr> {
        let keys = self.call("list_value", entries.iter().map(|(key, _)| key))?;
        let values = self.call("list_value", entries.iter().map(|(_, value)| value))?;
        Ok(Expr::call("map", vec![keys, values])?)
    }

    /// A call of a function that takes `name := value`, which gets those as a struct after its other arguments.
    pub(super) fn with_named_values(&mut self, call: &tree::Call, mut arguments: Vec<Expr>) -> Result<Expr> {
        let function = call.name.last.value.to_ascii_lowercase();
        let plain = usize::from(function.starts_with("struct_") && arguments.is_empty()).min(call.arguments.len());
        arguments.extend(self.exprs(call.arguments[..plain].iter().map(|argument| &argument.value))?);
        let fields = call.arguments[plain..].iter().map(|tree::Argument { name, value }| match (name, &value.kind) {
            (Some(name), _) => Ok((name, value)),
            (None, tree::ExprKind::Column(column)) => Ok((&column.last, value)),
            _ => Err(Error::invalid(format!("{function} takes name := value")).at(value.span)),
        });
        arguments.push(self.structure(fields.collect::<Result<Vec<_>>>()?.into_iter())?);
        Ok(Expr::call(&function, arguments)?)
    }

    /// `{'name': value, ...}`.
    pub(super) fn structure<'e>(
        &mut self,
        fields: impl Iterator<Item = (&'e Ident, &'e tree::ParsedExpr)>,
    ) -> Result<Expr> {
        let mut arguments = Vec::new();
        for (name, value) in fields {
            arguments.extend([Expr::literal(name.value.as_str()), self.expr(value)?]);
        }
        Ok(Expr::call("named_struct", arguments)?)
    }
}

pub(super) fn takes_named_values(call: &tree::Call) -> bool {
    call.is_plain() && ["struct_insert", "struct_update", "union_value"].iter().any(|name| call.name.last.is(name))
}

pub(super) fn field(value: Expr, name: &Ident) -> Result<Expr> {
    Expr::call("struct_extract", vec![value, Expr::literal(name.value.as_str())]).at(name.span)
}
