//! `COLUMNS(...)`, which repeats an item of the select list for each of a set of columns.

use querna_expr::{Expr, Symbol};
use querna_plan::OptionValue;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, Ident};

use super::select::Outputs;
use super::{Binder, named};
use crate::{Error, Result};

/// How far the binder has come with one item of the select list.
#[derive(Default)]
pub(super) struct Expansion {
    /// The call as written, and its columns, once one is met.
    found: Option<(String, Vec<(Symbol, Expr)>)>,
    /// The column that the call stands for this time.
    position: usize,
}

impl Binder<'_> {
    /// Adds an item to the select list: once, or if it holds `COLUMNS` once for each of those, under their names.
    pub(super) fn select_item(&mut self, expr: &ast::Expr, alias: Option<&Ident>, outputs: &mut Outputs) -> Result<()> {
        let mut expansion = Expansion::default();
        loop {
            self.block.expansion = Some(expansion);
            let value = self.expr(expr)?;
            expansion = self.block.expansion.take().unwrap_or_default();
            let Some((_, columns)) = &expansion.found else {
                self.block.aliases.extend(alias.map(|alias| (alias.value.to_ascii_lowercase(), value.clone())));
                outputs.push(
                    alias.map_or_else(|| self.column_name(expr), |alias| alias.value.clone()),
                    value,
                    alias.is_some(),
                );
                return Ok(());
            };
            let name = columns[expansion.position].0.name();
            outputs.push(alias.map_or(name.to_owned(), |alias| alias.value.replace("\\0", name)), value, false);
            expansion.position += 1;
            if expansion.position == columns.len() {
                return Ok(());
            }
        }
    }

    /// The column that a call of `COLUMNS` stands for this time.
    pub(super) fn expanded_column(&mut self, call: &ast::Function) -> Result<Expr> {
        let outside = || Error::unsupported("COLUMNS(...) outside the select list");
        let (Expansion { found, position }, written) =
            (self.block.expansion.take().ok_or_else(outside)?, call.args.to_string());
        let columns = match found {
            Some((first, _)) if first != written => {
                return Err(Error::invalid("one item cannot hold different COLUMNS"));
            }
            Some((_, columns)) => columns,
            None => self.chosen_columns(&call.args)?,
        };
        let (_, value) = columns.get(position).cloned().ok_or_else(|| Error::invalid("COLUMNS matches no column"))?;
        self.block.expansion = Some(Expansion { found: Some((written, columns)), position });
        Ok(value)
    }

    fn chosen_columns(&mut self, arguments: &FunctionArguments) -> Result<Vec<(Symbol, Expr)>> {
        let usage = || Error::invalid("COLUMNS takes *, a regular expression or a list of names");
        let FunctionArguments::List(list) = arguments else { return Err(usage()) };
        let [FunctionArg::Unnamed(argument)] = &list.args[..] else { return Err(usage()) };
        let mut all = Outputs::default();
        match argument {
            FunctionArgExpr::WildcardWithOptions(options) => self.star(None, options, &mut all)?,
            FunctionArgExpr::QualifiedWildcard(table) => {
                self.star(Some(super::plain_name(table)?), &Default::default(), &mut all)?
            }
            FunctionArgExpr::Wildcard | FunctionArgExpr::Expr(_) => self.star(None, &Default::default(), &mut all)?,
        }
        let FunctionArgExpr::Expr(choice) = argument else { return Ok(all.columns) };
        match self.option_value(choice)? {
            OptionValue::Scalar(pattern) if pattern.as_str().is_some() => {
                let mut chosen = Vec::new();
                for column in all.columns {
                    let test = Expr::call(
                        "regexp_matches",
                        vec![Expr::literal(column.0.name()), Expr::literal(pattern.clone())],
                    )?;
                    chosen.extend((test.evaluate_constant()?.as_bool() == Some(true)).then_some(column));
                }
                Ok(chosen)
            }
            names => {
                let names = querna_plan::Options::new().with("names", names).texts("names").map_err(|_| usage())?;
                let position = |name: &String| self.block.scope.require(&Ident::new(name));
                let positions =
                    names.iter().flatten().map(position).collect::<Result<std::collections::BTreeSet<_>>>()?;
                let fields = positions.into_iter().map(|position| &self.block.scope.fields()[position]);
                Ok(fields.map(|field| named(&field.name, field.value.clone())).collect())
            }
        }
    }
}
