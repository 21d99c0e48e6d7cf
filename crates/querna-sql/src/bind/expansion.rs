//! `COLUMNS(...)`, which repeats the expression around it for each of a set of columns.

use querna_expr::{Expr, Lambda, Scalar, Symbol, Type};
use querna_parser::tree::{self, ExprKind, Ident, ValueTest};
use querna_source::OptionValue;

use super::select::Outputs;
use super::{Binder, named};
use crate::error::At;
use crate::{Error, Result};

/// The values that one expression stands for, each with the name of its column or field if it has one.
pub(super) type Expanded = Vec<(Option<String>, Expr)>;

/// How far the binder has come with one expression.
#[derive(Default)]
pub(super) struct Expansion {
    /// The call as written, and its columns, once one is met.
    found: Option<(String, Vec<(Symbol, Expr)>)>,
    /// The column that the call stands for this time.
    position: usize,
}

impl Binder<'_> {
    /// Adds an item to the select list: once, or if it holds `COLUMNS` once for each of those, under their names.
    pub(super) fn select_item(
        &mut self,
        expr: &tree::ParsedExpr,
        alias: Option<&Ident>,
        outputs: &mut Outputs,
    ) -> Result<()> {
        self.block.pattern = None;
        let (is_unnest, columns) = match self.unnest_item(expr)? {
            None if let (Some(alias), ExprKind::Call(call)) = (alias, &expr.kind)
                && call.name.last.is("alias") =>
            {
                (false, vec![(None, Expr::literal(alias.value.as_str()))])
            }
            Some(columns) => (true, columns),
            None if let Some(columns) = self.starred(expr).at(expr.span)? => (false, columns),
            None => (false, self.expand(|binder| binder.expr(expr))?),
        };
        let is_spread = is_unnest && columns.len() > 1;
        for (column, value) in columns {
            let name = match (&column, alias.filter(|_| !is_spread)) {
                (None, None) => self.column_name(expr),
                (None, Some(alias)) => {
                    self.block.aliases.insert(alias.value.to_ascii_lowercase(), value.clone());
                    alias.value.clone()
                }
                (Some(column), None) => column.clone(),
                (Some(column), Some(alias)) => self.templated(&alias.value, column).at(alias.span)?,
            };
            outputs.push(name, value, column.is_none() && alias.is_some());
        }
        Ok(())
    }

    /// The name that an alias gives one of several columns. In it, `\0` is the column's own, and `\1` the first group
    /// of the pattern that chose it.
    fn templated(&self, alias: &str, column: &str) -> Result<String> {
        let (mut name, mut characters) = (String::new(), alias.chars());
        while let Some(character) = characters.next() {
            match ((character == '\\').then(|| characters.next()), &self.block.pattern) {
                (None | Some(Some('\\')), _) => name.push(character),
                (Some(Some('0')), _) => name += column,
                (Some(Some(group @ '1'..='9')), Some(pattern)) => {
                    let group = Expr::literal(i32::from(group as u8 - b'0'));
                    let part = Expr::call("regexp_extract", vec![Expr::literal(column), pattern.clone(), group]);
                    // A group that the pattern lacks is empty.
                    name +=
                        part.and_then(|it| it.evaluate_constant()).ok().as_ref().and_then(Scalar::as_str).unwrap_or("");
                }
                _ => {
                    return Err(Error::invalid(
                        "in this name, \\ comes before \\, 0, or the number of a pattern's group",
                    ));
                }
            }
        }
        Ok(if name.is_empty() { column.to_owned() } else { name })
    }

    /// The columns of an item that is `*`, or a pattern for their names such as `* LIKE 'a%'`.
    pub(super) fn starred(&mut self, item: &tree::ParsedExpr) -> Result<Option<Expanded>> {
        let is_star = |operand: &tree::ParsedExpr| matches!(operand.kind, ExprKind::Star(_));
        let operand = match &item.kind {
            ExprKind::Test { value, test, .. } if matches!(**test, ValueTest::Matches { .. }) && is_star(value) => {
                value
            }
            ExprKind::Binary(value, operator, _) if operator.contains('~') && is_star(value) => value,
            _ => item,
        };
        let (ExprKind::Star(star), mut all) = (&operand.kind, Outputs::default()) else { return Ok(None) };
        self.star(star, &mut all)?;
        if !is_star(item) {
            if !star.replace.is_empty() || !star.rename.is_empty() {
                return Err(Error::invalid("* with a pattern takes no REPLACE or RENAME"));
            }
            if let ExprKind::Test { test, .. } = &item.kind
                && let ValueTest::Matches { kind: tree::PatternOperator::SimilarTo, pattern, .. } = &**test
            {
                self.block.pattern = Some(self.expr(pattern)?);
            }
            // The test is a lambda, whose parameter stands in the place of the star.
            let (name, mut test) = (Ident::new("*"), item.clone());
            if let ExprKind::Test { value, .. } | ExprKind::Binary(value, ..) = &mut test.kind {
                **value = name.clone().into();
            }
            all.columns = self.chosen_by(&[name], &test, all.columns)?;
            if all.columns.is_empty() {
                return Err(Error::invalid("the pattern after * matches no column"));
            }
        }
        Ok(Some(all.columns.into_iter().map(|(symbol, value)| (Some(symbol.name().to_owned()), value)).collect()))
    }

    /// The arguments of a call or the items of a list, where `*COLUMNS(...)` stands for several.
    pub(super) fn arguments<'e>(
        &mut self,
        written: impl IntoIterator<Item = &'e tree::ParsedExpr>,
    ) -> Result<Vec<Expr>> {
        let written = written.into_iter();
        let mut arguments = Vec::with_capacity(written.size_hint().0);
        for argument in written {
            self.add_argument(argument, &mut arguments)?;
        }
        Ok(arguments)
    }

    pub(super) fn add_argument(&mut self, written: &tree::ParsedExpr, arguments: &mut Vec<Expr>) -> Result<()> {
        let ExprKind::Unpack(each) = &written.kind else {
            return self.expr(written).map(|value| arguments.push(value));
        };
        let outer = self.block.expansion.take();
        let values = self.expand(|binder| binder.expr(each))?;
        self.block.expansion = outer;
        for (column, value) in values {
            column.ok_or_else(|| Error::invalid("UNPACK needs COLUMNS(...) in it").at(written.span))?;
            // One within another multiplies.
            arguments.push(self.context.copy(&value)?);
        }
        Ok(())
    }

    /// What `bind` gives: once, or if it meets `COLUMNS` once for each of those, with its name.
    pub(super) fn expand(&mut self, mut bind: impl FnMut(&mut Self) -> Result<Expr>) -> Result<Expanded> {
        let (mut expansion, mut values) = (Expansion::default(), Vec::new());
        loop {
            self.block.expansion = Some(expansion);
            let value = bind(self)?;
            expansion = self.block.expansion.take().unwrap_or_default();
            let Some((_, columns)) = &expansion.found else { return Ok(vec![(None, value)]) };
            values.push((Some(columns[expansion.position].0.name().to_owned()), value));
            expansion.position += 1;
            if expansion.position == columns.len() {
                return Ok(values);
            }
        }
    }

    /// The column that a call of `COLUMNS` stands for this time.
    pub(super) fn expanded_column(&mut self, choice: &tree::ParsedExpr) -> Result<Expr> {
        let outside = || {
            Error::unsupported(
                "COLUMNS(...) outside the select list, WHERE, HAVING, QUALIFY, DISTINCT ON, ORDER BY and UNPIVOT",
            )
        };
        let (Expansion { found, position }, written) =
            (self.block.expansion.take().ok_or_else(outside)?, self.text.tidy(choice.span));
        let columns = match found {
            Some((first, _)) if first != written => {
                return Err(Error::invalid("one item cannot hold different COLUMNS"));
            }
            Some((_, columns)) => columns,
            None => self.chosen_columns(choice)?,
        };
        let (_, value) = columns.get(position).cloned().ok_or_else(|| Error::invalid("COLUMNS matches no column"))?;
        self.block.expansion = Some(Expansion { found: Some((written, columns)), position });
        Ok(value)
    }

    /// The columns whose names a lambda holds for.
    fn chosen_by(
        &mut self,
        names: &[Ident],
        body: &tree::ParsedExpr,
        columns: Vec<(Symbol, Expr)>,
    ) -> Result<Vec<(Symbol, Expr)>> {
        let Lambda { parameters, body } = self.lambda(names, body, &[Type::Text])?;
        those_named(columns, |name| {
            let mut test = body.clone();
            test.replace(&mut |node| (node.as_column() == parameters.first()).then(|| name.clone()));
            test.into_condition()
        })
    }

    fn chosen_columns(&mut self, choice: &tree::ParsedExpr) -> Result<Vec<(Symbol, Expr)>> {
        let usage = || Error::invalid("COLUMNS takes *, a regular expression, a lambda or a list of names");
        let mut all = Outputs::default();
        if let ExprKind::Star(star) = &choice.kind {
            return self.star(star, &mut all).map(|()| all.columns);
        }
        self.star(&tree::Star::default(), &mut all)?;
        if let ExprKind::Lambda(lambda) = &choice.kind {
            return self.chosen_by(&lambda.parameters, &lambda.body, all.columns);
        }
        let value = if matches!(choice.kind, ExprKind::Comprehension(_) | ExprKind::Call(_)) {
            let outer = std::mem::replace(&mut self.block.star_is_names, true);
            let names = self.expr(choice);
            self.block.star_is_names = outer;
            names
                .and_then(|names| Ok(OptionValue::Scalar(names.evaluate_constant()?)))
                .or_else(|_| self.option_value(choice))?
        } else {
            self.option_value(choice)?
        };
        match value {
            OptionValue::Scalar(pattern) if pattern.as_str().is_some() => {
                let pattern = self.block.pattern.insert(Expr::literal(pattern));
                those_named(all.columns, |name| Expr::call("regexp_matches", vec![name, pattern.clone()]))
            }
            names => {
                let names = querna_source::Options::new().with("names", names).texts("names").map_err(|_| usage())?;
                let position = |name: &String| self.block.scope.require(&Ident::new(name));
                let positions =
                    names.iter().flatten().map(position).collect::<Result<std::collections::BTreeSet<_>>>()?;
                let fields = positions.into_iter().map(|position| &self.block.scope.fields()[position]);
                Ok(fields.map(|field| named(&field.name, field.value.clone())).collect())
            }
        }
    }
}

/// The columns whose names meet a condition.
fn those_named(
    columns: Vec<(Symbol, Expr)>,
    test: impl Fn(Expr) -> querna_expr::Result<Expr>,
) -> Result<Vec<(Symbol, Expr)>> {
    super::clues::require_all(columns.iter().map(|(column, _)| column.name()))?;
    let mut chosen = Vec::new();
    for column in columns {
        let passes = test(Expr::literal(column.0.name()))?.evaluate_constant()?.as_bool() == Some(true);
        chosen.extend(passes.then_some(column));
    }
    Ok(chosen)
}
