//! Queries: `WITH`, set operations, the kinds of body, `ORDER BY` and `LIMIT`.

use super::Parser;
use super::call::one;
use crate::tree::{
    Body, CommonTable, ExprKind, Limit, Literal, OrderKey, ParsedExpr, ParsedQuery, Row, SetKind, SetOperation,
    SetOperator, TableKind, TableRef, With,
};
use crate::{Result, TextSpan};

impl Parser<'_> {
    pub fn query(&mut self) -> Result<Box<ParsedQuery>> {
        let (start, with) = (self.span(), self.with()?);
        self.query_after(start, with)
    }

    /// The rest of a query whose `WITH` has been read.
    pub fn query_after(&mut self, start: TextSpan, with: Option<With>) -> Result<Box<ParsedQuery>> {
        // `INTERSECT` binds tighter than the others.
        let intersection = |parser: &mut Self| parser.combined(&[("INTERSECT", SetKind::Intersect)], Self::body);
        let body = self.combined(&[("UNION", SetKind::Union), ("EXCEPT", SetKind::Except)], intersection)?;
        let mut query =
            Box::new(ParsedQuery { with, body, order: self.order_by()?, limit: None, offset: None, span: start });
        self.limit_and_offset(&mut query)?;
        query.span = self.since(start);
        if !self.ends_clause(0) && self.word != "," {
            return self.expected("the end of the query");
        }
        Ok(query)
    }

    pub fn with(&mut self) -> Result<Option<With>> {
        self.after("WITH", |parser| {
            let recursive = !matches!(parser.word_at(1), "AS" | "(") && parser.eat("RECURSIVE");
            Ok(With { recursive, tables: parser.list(Self::common_table)? })
        })
    }

    fn common_table(&mut self) -> Result<CommonTable> {
        let alias = self.alias()?;
        let key = self.after("USING KEY", |parser| parser.bracketed_list(Self::item))?.unwrap_or_default();
        self.expect("AS")?;
        let materialized = self.choose([("MATERIALIZED", true), ("NOT MATERIALIZED", false)]);
        Ok(CommonTable { alias, key, materialized, definition: self.bracketed(Self::statement)? })
    }

    fn combined(&mut self, kinds: &[(&str, SetKind)], part: fn(&mut Self) -> Result<Body>) -> Result<Body> {
        let (first, mut operations) = (part(self)?, Vec::new());
        while let Some(&(_, kind)) = kinds.iter().find(|(word, _)| self.word == *word) {
            let start = self.span();
            self.keyword();
            let all = self.eat_any(&["ALL", "DISTINCT"]) == Some("ALL");
            let operator = SetOperator { kind, all, by_name: self.eat("BY NAME") };
            operations.push(SetOperation { operator, span: self.since(start), right: part(self)? });
        }
        Ok(if operations.is_empty() { first } else { Body::Combined(Box::new(first), operations) })
    }

    fn body(&mut self) -> Result<Body> {
        match self.word {
            "SELECT" | "FROM" => self.select().map(Body::Select),
            "(" => self.bracketed(Self::query).map(Body::Query),
            "VALUES" => self.values(),
            "TABLE" => {
                self.keyword();
                self.name().map(Body::Table)
            }
            "DESCRIBE" | "DESC" | "SHOW" => self.describe(),
            "SUMMARIZE" => {
                self.keyword();
                self.described().map(Body::Summarize)
            }
            "PIVOT" | "PIVOT_WIDER" => self.pivot_statement().map(Body::Pivot),
            "UNPIVOT" | "PIVOT_LONGER" => self.unpivot_statement().map(Body::Unpivot),
            _ => self.expected("a query"),
        }
    }

    /// In `FROM`, a comma that no bracket follows starts the next table.
    pub fn values(&mut self) -> Result<Body> {
        self.keyword();
        let mut rows = Vec::new();
        loop {
            let (start, values) = (self.span(), self.bracketed_list(Self::expr)?);
            rows.push(Row { values, span: self.since(start) });
            let is_own_comma = matches!(self.word_at(1), "(" | "AS") || self.ends_clause(1);
            if !(is_own_comma && self.eat(",") && self.word == "(") {
                return Ok(Body::Values(rows));
            }
        }
    }

    fn describe(&mut self) -> Result<Body> {
        let is_show = self.word == "SHOW";
        self.keyword();
        let lists: &[_] = if is_show { &["TABLES", "DATABASES", "SCHEMAS", "VARIABLES"] } else { &[] };
        if let Some(list) = self.eat_any(lists) {
            return Ok(Body::Show(list, self.after("FROM", Self::name)?));
        }
        if self.eat_any(&["ALL TABLES", "ALL"]).is_some() || self.is_at_end() || self.word == ")" {
            return Ok(Body::Show("ALL TABLES", None));
        }
        self.described().map(Body::Describe)
    }

    /// The table or query after `DESCRIBE` or `SUMMARIZE`.
    fn described(&mut self) -> Result<Box<TableRef>> {
        self.eat("TABLE");
        let start = self.span();
        let table = self.nested(|parser| {
            if !parser.starts_query(0) {
                return parser.table();
            }
            let kind = TableKind::Query(parser.query()?);
            Ok(TableRef { kind, alias: None, sample: None, span: parser.since(start) })
        });
        table.map(Box::new)
    }

    pub fn order_by(&mut self) -> Result<Vec<OrderKey>> {
        if !self.eat("ORDER") {
            return Ok(Vec::new());
        }
        self.expect("BY")?;
        if self.eat("ALL") {
            return Ok(vec![self.directed(None)]);
        }
        self.list(Self::order_key)
    }

    pub fn order_key(&mut self) -> Result<OrderKey> {
        self.expr().map(|value| self.directed(Some(value)))
    }

    fn directed(&mut self, value: Option<ParsedExpr>) -> OrderKey {
        let direction = self.choose([("DESC", true), ("ASC", false), ("DESCENDING", true), ("ASCENDING", false)]);
        let nulls_first = self.choose([("NULLS FIRST", true), ("NULLS LAST", false)]);
        OrderKey { value, descending: direction == Some(true), nulls_first }
    }

    /// Each may come first.
    fn limit_and_offset(&mut self, query: &mut ParsedQuery) -> Result<()> {
        loop {
            match self.word {
                "LIMIT" if query.limit.is_none() => query.limit = Some(self.limit()?),
                "FETCH" if query.limit.is_none() => query.limit = Some(self.fetch()?),
                "OFFSET" if query.offset.is_none() => {
                    self.keyword();
                    query.offset = Some(self.expr()?);
                    self.eat_any(&["ROWS", "ROW"]);
                }
                _ => return Ok(()),
            }
        }
    }

    fn limit(&mut self) -> Result<Limit> {
        self.keyword();
        let span = self.span();
        let count =
            if self.eat("ALL") { ParsedExpr { kind: ExprKind::Literal(Literal::Null), span } } else { self.expr()? };
        Ok(Limit { count, is_percent: self.eat_any(&["%", "PERCENT"]).is_some(), with_ties: false })
    }

    /// `FETCH FIRST [count] ROWS ONLY`.
    fn fetch(&mut self) -> Result<Limit> {
        self.keyword();
        self.eat_any(&["FIRST", "NEXT"]).ok_or_else(|| self.unexpected("FIRST or NEXT"))?;
        let count = if matches!(self.word, "ROW" | "ROWS") { one(self.span()) } else { self.expr()? };
        let is_percent = self.eat("PERCENT");
        self.eat_any(&["ROWS", "ROW"]);
        Ok(Limit { count, is_percent, with_ties: self.eat_any(&["ONLY", "WITH TIES"]) == Some("WITH TIES") })
    }
}
