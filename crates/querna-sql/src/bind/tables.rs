//! Finds tables and views by their names, and reads them.

use std::rc::Rc;

use querna_parser::Text;
use querna_parser::lexer::{Kind, lexemes};
use querna_parser::tree::{self, Ident, Name, StatementKind};
use querna_plan::Plan;

use super::dataset::with_fixed_rows;
use super::{Binder, rename, syntax};
use crate::error::At;
use crate::names::StoredSql;
use crate::{Error, QualifiedName, Relation, Result, StoredTable, View, limits};

/// What a name in `FROM` stands for.
pub(super) enum Found {
    Common,
    Named(QualifiedName),
    File,
}

impl Binder<'_> {
    /// What a name may stand for, in the order of the search.
    pub(crate) fn candidates(&self, name: &Name) -> Vec<QualifiedName> {
        self.environment().candidates(name, self.home.as_deref())
    }

    /// The table or view of this name. A dot may be a part of a name that the host has given, and a text in quotes may
    /// start with a schema.
    pub(crate) fn table_name(&self, name: &Name) -> Option<QualifiedName> {
        let find = |name: &Name| self.candidates(name).into_iter().find(|name| self.catalog().has_table(name));
        find(name).or_else(|| match name.as_single() {
            Some(whole) => whole.value.contains('.').then(|| find(&dotted(&whole.value)))?,
            None => find(&Ident::new(name.to_string()).into()),
        })
    }

    pub(crate) fn unknown_table(&self, name: &Name) -> Error {
        let stored = self.catalog().table_names().into_iter().map(|name| name.to_string());
        Error::unknown("table", &name.to_string(), self.common_table_names().chain(stored)).at(name.span())
    }

    /// The table of this name, which is never taken for a path.
    pub(crate) fn stored_table(&self, name: &Name) -> Result<StoredTable> {
        let found = self.table_name(name).ok_or_else(|| self.unknown_table(name))?;
        let no_table = || Error::invalid(format!("\"{name}\" is not a table")).at(name.span());
        self.catalog().stored_table(&found).ok_or_else(no_table)
    }

    /// A `WITH` table, or else a table or view of the catalog, or else a file.
    pub(crate) fn table(&mut self, name: &Name) -> Result<Plan> {
        Ok(self.find_table(name)?.0)
    }

    pub(super) fn find_table(&mut self, name: &Name) -> Result<(Plan, Found)> {
        self.context.count_relation()?;
        if let Some(plan) = self.common_table(name) {
            return Ok((plan?, Found::Common));
        } else if let Some(found) = self.table_name(name) {
            return Ok((self.named_table(&found)?, Found::Named(found)));
        } else if name.qualifiers.last().is_some_and(|schema| schema.is("information_schema")) {
            return Ok((self.information(&name.last)?, Found::Common));
        }
        // A name in several parts may be a path with no quotes, such as `sales.csv`.
        let file = self.catalog().file(&name.to_string());
        Ok((file.unwrap_or_else(|| Err(self.unknown_table(name)))?, Found::File))
    }

    pub(crate) fn named_table(&self, name: &QualifiedName) -> Result<Plan> {
        match self.catalog().table(name).unwrap_or_else(|| Err(self.unknown_table(&dotted(&name.to_string()))))? {
            Relation::Plan(plan) => Ok(with_fixed_rows(plan)),
            Relation::Arrays(plan) => Ok(plan),
            Relation::View(view) => self.view(name, &view).map_err(Error::elsewhere),
        }
    }

    /// A view sees the catalog, and nothing of the query that uses it.
    fn view(&self, name: &QualifiedName, view: &View) -> Result<Plan> {
        // Each view inside another takes stack anew.
        crate::with_deep_stack(|| {
            let (query, text) = parse_query(&view.sql)?;
            rename(self.view_query(name, &query, text.into())?, &view.columns)
        })?
    }

    /// Checks a query of this statement, and keeps its text as the view with this name.
    pub(crate) fn new_view(
        &self,
        name: &QualifiedName,
        query: &tree::ParsedQuery,
        columns: Vec<String>,
    ) -> Result<View> {
        let sql = self.stored_sql(query.span, name, "a view")?.text;
        rename(self.view_query(name, query, self.text.clone())?, &columns)?;
        Ok(View { sql, columns })
    }

    /// A view that reads itself, as a query for a table of `WITH RECURSIVE`.
    pub(crate) fn new_recursive_view(
        &self,
        name: &QualifiedName,
        query: &tree::ParsedQuery,
        columns: Vec<String>,
    ) -> Result<View> {
        let quoted = |name: &String| format!("\"{}\"", name.replace('"', "\"\""));
        let (table, names) = (quoted(&name.name), columns.iter().map(quoted).collect::<Vec<_>>().join(", "));
        let names = if columns.is_empty() { names } else { format!("({names})") };
        let body = self.stored_sql(query.span, name, "a view")?.text;
        let view = View { sql: format!("WITH RECURSIVE {table}{names} AS ({body}) FROM {table}"), columns };
        self.view(name, &view).map(|_| view).map_err(Error::elsewhere)
    }

    fn view_query(&self, name: &QualifiedName, query: &tree::ParsedQuery, text: Rc<Text>) -> Result<Plan> {
        if self.views.contains(name) {
            return Err(Error::invalid(format!("the view \"{name}\" refers to itself")));
        }
        if self.views.len() >= limits::NESTING {
            return Err(Error::too_large("views are nested too deeply", limits::NESTING));
        }
        let mut binder = self.context.binder(text);
        binder.views = self.views.iter().chain([name]).cloned().collect();
        binder.home = Some(name.schema.clone());
        binder.whole_query(query)
    }

    /// A part of this statement, to be kept with `owner`, which is of this `kind`.
    pub(crate) fn stored_sql(
        &self,
        place: querna_parser::TextSpan,
        owner: &QualifiedName,
        kind: &str,
    ) -> Result<StoredSql> {
        let text = self.written(place);
        if lexemes(text).any(|lexeme| lexeme.kind == Kind::Parameter) {
            return Err(Error::invalid(format!("{kind} cannot hold a parameter"))).at(place);
        }
        Ok(StoredSql { text: text.to_owned(), home: owner.schema.clone() })
    }
}

/// A name that is given as text, with dots between its parts.
pub(crate) fn dotted(text: &str) -> Name {
    let mut qualifiers: Vec<_> = text.split('.').map(|part| Ident::new(part.trim().trim_matches('"'))).collect();
    Name { last: qualifiers.pop().unwrap_or_else(|| Ident::new("")), qualifiers }
}

pub(super) fn parse_query(sql: &str) -> Result<(Box<tree::ParsedQuery>, Text)> {
    match querna_parser::parse_statement(sql, syntax(0))? {
        (Some(tree::ParsedStatement { kind: StatementKind::Query(query), .. }), text) => Ok((query, text)),
        _ => Err(Error::invalid("the text is not a query")),
    }
}
