//! One `SELECT`, and its clauses.

use super::Parser;
use crate::Result;
use crate::tree::{ExprKind, GroupByClause, Grouping, Ident, Item, ParsedExpr, Select, WindowSpec};

impl Parser<'_> {
    pub fn select(&mut self) -> Result<Box<Select>> {
        let mut select = Box::new(Select {
            span: self.span(),
            distinct: None,
            items: Vec::new(),
            from: self.list_after("FROM", Self::table)?,
            filter: None,
            group_by: GroupByClause::Items(Vec::new()),
            having: None,
            windows: Vec::new(),
            qualify: None,
            sample: None,
        });
        self.sample_of_from(&mut select)?;
        if self.eat("SELECT") {
            self.select_list(&mut select)?;
        } else {
            let star = ParsedExpr { kind: ExprKind::Star(Box::default()), span: select.span };
            select.items.push(Item { value: star, alias: None });
        }
        if select.from.is_empty() {
            select.from = self.list_after("FROM", Self::table)?;
        }
        self.select_clauses(&mut select)?;
        Ok(select)
    }

    /// The binder refuses a list that is empty.
    fn select_list(&mut self, select: &mut Select) -> Result<()> {
        if self.eat_any(&["DISTINCT", "ALL"]) == Some("DISTINCT") {
            select.distinct = Some(self.after("ON", |parser| parser.bracketed_list(Self::expr))?.unwrap_or_default());
        }
        if !self.ends_clause(0) {
            select.items = self.list(Self::item)?;
        }
        Ok(())
    }

    fn select_clauses(&mut self, select: &mut Select) -> Result<()> {
        self.sample_of_from(select)?;
        select.filter = self.after("WHERE", Self::expr)?;
        self.sample_of_from(select)?;
        if self.eat("GROUP") {
            self.expect("BY")?;
            select.group_by =
                if self.eat("ALL") { GroupByClause::All } else { GroupByClause::Items(self.list(Self::grouping)?) };
        }
        select.having = self.after("HAVING", Self::expr)?;
        // `WINDOW` may stand on either side.
        select.windows = self.list_after("WINDOW", Self::named_window)?;
        select.qualify = self.after("QUALIFY", Self::expr)?;
        select.windows.extend(self.list_after("WINDOW", Self::named_window)?);
        self.sample_of_from(select)
    }

    fn sample_of_from(&mut self, select: &mut Select) -> Result<()> {
        if select.sample.is_none() && self.eat_any(&["USING SAMPLE", "TABLESAMPLE"]).is_some() {
            select.sample = Some(self.sample()?);
        }
        Ok(())
    }

    pub fn item(&mut self) -> Result<Item> {
        let (mut alias, value) = (self.prefix_alias()?, self.expr()?);
        if alias.is_none() && (self.eat("AS") || self.is_ident(0)) {
            alias = Some(self.label()?);
        }
        Ok(Item { value, alias })
    }

    fn grouping(&mut self) -> Result<Grouping> {
        Ok(if self.eat("ROLLUP (") {
            Grouping::Rollup(self.list_until(")", Self::expr)?)
        } else if self.eat("CUBE (") {
            Grouping::Cube(self.list_until(")", Self::expr)?)
        } else if self.eat("GROUPING SETS") {
            Grouping::Sets(self.bracketed_list(Self::grouping)?)
        } else {
            Grouping::Keys(self.expr()?)
        })
    }

    fn named_window(&mut self) -> Result<(Ident, WindowSpec)> {
        let name = self.ident()?;
        self.expect("AS")?;
        Ok((name, self.window()?))
    }
}
