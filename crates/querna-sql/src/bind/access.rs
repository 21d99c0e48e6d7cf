//! Dots and subscripts: columns of tables, fields of structs, and items of lists.

use querna_expr::{Expr, Type};
use sqlparser::ast::{self, AccessExpr, Ident, Subscript};

use super::{Binder, literal};
use crate::error::At;
use crate::{Error, Result, limits};

/// Functions that SQL calls without brackets.
const BARE_FUNCTIONS: [&str; 3] = ["current_date", "current_timestamp", "localtimestamp"];

impl Binder<'_> {
    /// `a.b.c` is a table's column and its field, or else a column and its fields.
    pub(super) fn column(&mut self, names: &[Ident]) -> Result<Expr> {
        let (mut value, fields) = 'column: {
            if let [name, fields @ ..] = names
                && let Some(value) = self.lambda_parameter(name)
            {
                break 'column (value, fields);
            }
            if let [schema, table, name, fields @ ..] = names
                && schema.value.eq_ignore_ascii_case("main")
                && let Some(value) = self.find_column(Some(&table.value), name)?
            {
                break 'column (value, fields);
            }
            if let [table, name, fields @ ..] = names
                && let Some(value) = self.find_column(Some(&table.value), name)?
            {
                break 'column (value, fields);
            }
            let [name, fields @ ..] = names else { return Err(Error::invalid("a name is missing")) };
            match (self.find_column(None, name)?, fields) {
                (Some(value), _) => (value, fields),
                (None, []) if BARE_FUNCTIONS.contains(&name.value.to_ascii_lowercase().as_str()) => {
                    return self.scalar(&name.value.to_ascii_lowercase(), Vec::new());
                }
                (None, []) => return self.whole_row(name),
                (None, [column, ..]) => return Err(self.unknown_column(Some(name), column)),
            }
        };
        for name in fields {
            value = field(value, name)?;
        }
        Ok(value)
    }

    /// A table's name, where no column has it, stands for a struct of its columns.
    fn whole_row(&mut self, table: &Ident) -> Result<Expr> {
        let fields = self.starred_fields(Some(&table.value)).into_iter();
        let arguments: Vec<_> = fields.flat_map(|field| [Expr::literal(field.name.as_str()), field.value]).collect();
        if arguments.is_empty() {
            return Err(self.unknown_column(None, table));
        }
        self.context.copy(&Expr::call("named_struct", arguments)?)
    }

    pub(super) fn access(&mut self, root: &ast::Expr, mut chain: &[AccessExpr]) -> Result<Expr> {
        if chain.len() > limits::EXPRESSION_DEPTH {
            return Err(limits::too_deep());
        }
        let mut value = if let ast::Expr::Identifier(first) = root {
            let mut names = vec![first.clone()];
            while let [AccessExpr::Dot(ast::Expr::Identifier(name)), rest @ ..] = chain {
                names.push(name.clone());
                chain = rest;
            }
            self.column(&names)?
        } else {
            self.expr(root)?
        };
        for access in chain {
            value = match access {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => field(value, name)?,
                AccessExpr::Dot(ast::Expr::Function(method)) => self.method(value, method)?,
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let is_struct = matches!(value.data_type, Type::Struct(_));
                    Expr::call(
                        if is_struct { "struct_extract" } else { "array_extract" },
                        vec![value, self.expr(index)?],
                    )?
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride: None }) => {
                    let mut bound = |bound: &Option<ast::Expr>, default| match bound {
                        Some(bound) => self.expr(bound),
                        None => literal::number(default),
                    };
                    Expr::call("array_slice", vec![value, bound(lower_bound, "1")?, bound(upper_bound, "-1")?])?
                }
                other => return Err(Error::unsupported(format!("`{other}` after a value"))),
            };
        }
        Ok(value)
    }

    /// `{'name': value, ...}`.
    pub(super) fn structure<'e>(&mut self, fields: impl Iterator<Item = (&'e Ident, &'e ast::Expr)>) -> Result<Expr> {
        let mut arguments = Vec::new();
        for (name, value) in fields {
            arguments.extend([Expr::literal(name.value.as_str()), self.expr(value)?]);
        }
        Ok(Expr::call("named_struct", arguments)?)
    }
}

pub(super) fn field(value: Expr, name: &Ident) -> Result<Expr> {
    Expr::call("struct_extract", vec![value, Expr::literal(name.value.as_str())]).at(name.span)
}
