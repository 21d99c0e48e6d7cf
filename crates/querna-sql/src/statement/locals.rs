//! `SET`, and prepared statements.

use querna_expr::Expr;
use querna_parser::tree::{self, Argument, Ident, ParsedStatement, Setting, StatementKind};
use querna_source::Options;

use super::BoundStatement;
use crate::bind::{Binder, Context, dotted, syntax};
use crate::error::At;
use crate::names::DATABASE;
use crate::{Error, LocalChange, ParameterValues, QualifiedName, Result, schema_named};

impl Binder<'_> {
    pub(super) fn set(&mut self, Setting { name, value }: &Setting, is_variable: bool) -> Result<BoundStatement> {
        if is_variable {
            let value = value.as_ref().map(|value| match value.as_name() {
                Some(word) => Ok(word.value.as_str().into()),
                None => self.constant(value, "a variable", None),
            });
            return Ok(BoundStatement::Local(LocalChange::Variable(name.value.clone(), value.transpose()?)));
        }
        let value = value.as_ref().map(|value| self.option_value(value)).transpose()?;
        if !name.is("schema") && !name.is("search_path") {
            return Ok(BoundStatement::Set { name: name.value.clone(), value });
        }
        let lists = value.map(|value| Options::new().with("search_path", value).texts("search_path")).transpose()?;
        let lists = lists.flatten().unwrap_or_default();
        let names = lists.iter().flat_map(|list| list.split(',')).filter(|name| !name.trim().is_empty()).map(dotted);
        let schema = |name: tree::Name| match schema_named(&self.environment().definitions, &name.last.value) {
            Err(_) if name.last.is(DATABASE) => Ok(QualifiedName::MAIN.to_owned()),
            found => found.map(str::to_owned),
        };
        Ok(BoundStatement::Local(LocalChange::SearchPath(names.map(schema).collect::<Result<_>>().at(name.span)?)))
    }

    /// The types of the parameters decide what a statement means, so it is bound only once they are known.
    pub(super) fn prepare(
        &self,
        name: &Ident,
        inner: &ParsedStatement,
        whole: &ParsedStatement,
    ) -> Result<BoundStatement> {
        if matches!(inner.kind, StatementKind::Prepare { .. } | StatementKind::Execute(..)) {
            return Err(Error::invalid("PREPARE and EXECUTE cannot be prepared").at(inner.span));
        }
        Ok(BoundStatement::Local(LocalChange::Prepared(name.value.clone(), Some(self.written(whole.span).to_owned()))))
    }

    pub(super) fn execute(&mut self, name: &Ident, arguments: &[Argument]) -> Result<BoundStatement> {
        let prepared = &self.environment().locals.prepared;
        let unknown = || Error::unknown("prepared statement", &name.value, prepared.keys()).at(name.span);
        let sql = prepared.get(&name.value.to_ascii_lowercase()).ok_or_else(unknown)?;
        let (parsed, text) = querna_parser::parse_statement(sql, syntax(0))?;
        let Some(StatementKind::Prepare { types, statement, .. }) = parsed.map(|parsed| parsed.kind) else {
            return Err(querna_source::Error::internal("a prepared statement's text prepares none").into());
        };
        let mut values = Vec::new();
        for (position, Argument { name, value }) in arguments.iter().enumerate() {
            let mut value = self.constant(value, "an argument of EXECUTE", None)?;
            if let Some(to) = types.get(position) {
                value =
                    Expr::literal(value).cast(self.data_type(to).map_err(Error::elsewhere)?)?.evaluate_constant()?;
            }
            values.push((name.as_ref().map_or_else(|| (position + 1).to_string(), |name| name.value.clone()), value));
        }
        let parameters = ParameterValues::new(sql, values).at(name.span)?;
        let context = Context::new(self.catalog(), &parameters);
        context.binder(text.into()).statement(&statement).map_err(|error| error.elsewhere().at(name.span))
    }
}
