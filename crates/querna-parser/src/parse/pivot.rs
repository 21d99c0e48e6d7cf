//! `PIVOT` and `UNPIVOT`, as statements and after a table.

use super::Parser;
use super::operator::Level;
use crate::Result;
use crate::tree::{Ident, ParsedExpr, Pivot, PivotValues, TableRef, Unpivot};

impl Parser<'_> {
    /// `PIVOT source [ON key [IN values], ...] [USING aggregate, ...] [GROUP BY key, ...]`.
    pub fn pivot_statement(&mut self) -> Result<Box<Pivot>> {
        self.keyword();
        Ok(Box::new(Pivot {
            source: self.table()?,
            on: self.list_after("ON", Self::pivot_key)?,
            using: self.list_after("USING", Self::item)?,
            group_by: self.list_after("GROUP BY", Self::expr)?,
        }))
    }

    /// `PIVOT (aggregate, ... FOR key IN values ... [GROUP BY key, ...])`.
    pub fn pivot_clause(&mut self, source: TableRef) -> Result<Box<Pivot>> {
        self.expect("PIVOT (")?;
        let using = self.list(Self::item)?;
        self.expect("FOR")?;
        let mut on = Vec::new();
        while on.is_empty() || !self.ends_clause(0) {
            let key = self.expr_above(Level::Pattern)?;
            self.expect("IN")?;
            on.push((key, self.pivot_values()?));
        }
        let group_by = self.list_after("GROUP BY", Self::expr)?;
        self.expect(")")?;
        Ok(Box::new(Pivot { source, on, using, group_by }))
    }

    /// An `IN` at the top of a key gives its values, and is no operator.
    fn pivot_key(&mut self) -> Result<(ParsedExpr, PivotValues)> {
        self.measured(|parser| {
            let key = parser.expr_above(Level::Pattern)?;
            Ok(match parser.after("IN", Self::pivot_values)? {
                Some(values) => (key, values),
                None => (parser.operators_after(key, Level::Whole)?, PivotValues::Found),
            })
        })
    }

    fn pivot_values(&mut self) -> Result<PivotValues> {
        match self.word {
            "(" if self.token().holds_query => self.bracketed(Self::query).map(PivotValues::Query),
            "(" => self.bracketed_list(Self::item).map(PivotValues::List),
            _ => self.ident().map(PivotValues::Enum),
        }
    }

    /// `UNPIVOT source ON column, ... [INTO NAME name VALUE value, ...]`.
    pub fn unpivot_statement(&mut self) -> Result<Box<Unpivot>> {
        self.keyword();
        let source = self.table()?;
        self.expect("ON")?;
        let columns = self.list(Self::item)?;
        let (mut name, mut values) = (Ident::new("name"), vec![Ident::new("value")]);
        if self.eat("INTO") {
            self.expect("NAME")?;
            name = self.ident_or_text()?;
            self.eat_any(&["VALUE", "VALUES"]).ok_or_else(|| self.unexpected("VALUE"))?;
            values = self.list(Self::ident_or_text)?;
        }
        Ok(Box::new(Unpivot { source, columns, name, values, keeps_nulls: false }))
    }

    /// `UNPIVOT [INCLUDE NULLS] (value FOR name IN (column, ...))`.
    pub fn unpivot_clause(&mut self, source: TableRef) -> Result<Box<Unpivot>> {
        self.keyword();
        let keeps_nulls = self.eat_any(&["INCLUDE NULLS", "EXCLUDE NULLS"]) == Some("INCLUDE NULLS");
        self.expect("(")?;
        let values = self.one_or_bracketed(Self::ident_or_text)?;
        self.expect("FOR")?;
        let name = if self.word == "(" { self.bracketed(Self::ident_or_text)? } else { self.ident_or_text()? };
        self.expect("IN")?;
        let columns = self.bracketed_list(Self::item)?;
        self.expect(")")?;
        Ok(Box::new(Unpivot { source, columns, name, values, keeps_nulls }))
    }
}
