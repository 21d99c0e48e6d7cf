//! Windows and their frames.

use super::Parser;
use crate::Result;
use crate::tree::{Exclusion, FrameClause, FrameClauseBound, FrameClauseUnit, WindowSpec};

impl Parser<'_> {
    /// A window's name, or its clauses in brackets.
    pub fn window(&mut self) -> Result<WindowSpec> {
        let span = self.span();
        if !self.eat("(") {
            return Ok(WindowSpec {
                base: Some(self.ident()?),
                partition: Vec::new(),
                order: Vec::new(),
                frame: None,
                span,
            });
        }
        let starts_clause = matches!(self.word, "PARTITION" | "ROWS" | "RANGE" | "GROUPS")
            && !matches!(self.word_at(1), ")" | "ORDER" | "PARTITION");
        let base = self.when(self.is_ident(0) && !starts_clause, Self::ident)?;
        let (partition, order, frame) = (self.list_after("PARTITION BY", Self::expr)?, self.order_by()?, self.frame()?);
        self.expect(")")?;
        Ok(WindowSpec { base, partition, order, frame, span: self.since(span) })
    }

    fn frame(&mut self) -> Result<Option<FrameClause>> {
        let first = self.span();
        let units =
            [("ROWS", FrameClauseUnit::Rows), ("RANGE", FrameClauseUnit::Range), ("GROUPS", FrameClauseUnit::Groups)];
        let Some(unit) = self.choose(units) else { return Ok(None) };
        let has_end = self.eat("BETWEEN");
        let (start, mut end) = (self.frame_bound()?, FrameClauseBound::CurrentRow);
        if has_end {
            self.expect("AND")?;
            end = self.frame_bound()?;
        }
        let exclude = self.after("EXCLUDE", Self::exclusion)?.flatten();
        Ok(Some(FrameClause { unit, start, end, exclude, span: self.since(first) }))
    }

    fn frame_bound(&mut self) -> Result<FrameClauseBound> {
        if self.eat("CURRENT ROW") {
            return Ok(FrameClauseBound::CurrentRow);
        }
        let distance = if self.eat("UNBOUNDED") { None } else { Some(self.expr()?) };
        match self.eat_any(&["PRECEDING", "FOLLOWING"]) {
            Some("PRECEDING") => Ok(FrameClauseBound::Preceding(distance)),
            Some(_) => Ok(FrameClauseBound::Following(distance)),
            None => self.expected("PRECEDING or FOLLOWING"),
        }
    }

    fn exclusion(&mut self) -> Result<Option<Exclusion>> {
        use Exclusion::*;
        self.choose([
            ("CURRENT ROW", Some(CurrentRow)),
            ("GROUP", Some(Group)),
            ("TIES", Some(Ties)),
            ("NO OTHERS", None),
        ])
        .ok_or_else(|| self.unexpected("CURRENT ROW, GROUP, TIES or NO OTHERS"))
    }
}
