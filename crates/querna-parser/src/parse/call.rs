//! Calls, and the forms that look like calls but have words among their arguments.

use super::Parser;
use super::operator::Level;
use crate::tree::{Argument, Call, ExprKind, Ident, LambdaExpr, Literal, Name, ParsedExpr};
use crate::{Result, TextSpan};

/// The call that a form of its own stands for.
pub(super) fn own_syntax(name: Ident, arguments: Vec<ParsedExpr>) -> ExprKind {
    let arguments = arguments.into_iter().map(Argument::from).collect();
    ExprKind::Call(Box::new(Call { has_own_syntax: true, ..Call::new(name.into(), arguments) }))
}

/// A number that the grammar implies.
pub(super) fn one(span: TextSpan) -> ParsedExpr {
    ParsedExpr { kind: ExprKind::Literal(Literal::Number("1".into())), span }
}

impl Parser<'_> {
    /// All that follows a function's name. After a dot, the first argument may stand before the name.
    pub fn call(&mut self, name: Name, is_after_dot: bool) -> Result<Box<Call>> {
        self.tighten();
        self.expect("(")?;
        let mut call = Box::new(Call::new(name, Vec::new()));
        call.distinct = self.eat_any(&["DISTINCT", "ALL"]) == Some("DISTINCT");
        while !matches!(self.word, ")" | "ORDER") {
            let may_be_lambda = is_after_dot || !call.arguments.is_empty();
            call.arguments.push(match may_be_lambda && self.is_arrow() && (self.takes_lambda)(&call.name.last.value) {
                true => self.deeper(Self::arrow_lambda)?.into(),
                false => self.argument()?,
            });
            if !self.eat(",") {
                break;
            }
        }
        // The standard puts this before the order, and DuckDB after it.
        call.ignores_nulls = self.null_treatment();
        call.order = self.order_by()?;
        call.ignores_nulls = call.ignores_nulls.or_else(|| self.null_treatment());
        self.expect(")")?;
        self.call_clauses(&mut call)?;
        Ok(call)
    }

    fn call_clauses(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("WITHIN GROUP") {
            call.within_group = self.bracketed(|parser| match parser.word {
                "ORDER" => parser.order_by(),
                _ => parser.expected("ORDER BY"),
            })?;
        }
        if self.eat("FILTER (") {
            self.eat("WHERE");
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.exports_state = self.eat("EXPORT_STATE");
        call.ignores_nulls = call.ignores_nulls.or_else(|| self.null_treatment());
        call.over = self.after("OVER", Self::window)?.map(Box::new);
        Ok(())
    }

    fn null_treatment(&mut self) -> Option<bool> {
        self.choose([("IGNORE NULLS", true), ("RESPECT NULLS", false)])
    }

    /// The arguments of a table function or a prepared statement, with their brackets.
    pub fn arguments(&mut self) -> Result<Vec<Argument>> {
        self.tighten();
        self.expect("(")?;
        self.list_until(")", Self::argument)
    }

    pub fn argument(&mut self) -> Result<Argument> {
        let name = self.when(matches!(self.word_at(1), ":=" | "=>"), Self::label)?.inspect(|_| self.advance());
        Ok(Argument { name, value: self.expr()? })
    }

    /// Whether `x ->` or `(x, y) ->` comes next.
    fn is_arrow(&self) -> bool {
        match self.word {
            "(" => self.is_ident(1) && self.word_at(self.after_brackets(0)) == "->",
            _ => self.is_ident(0) && self.word_at(1) == "->",
        }
    }

    fn arrow_lambda(&mut self) -> Result<ParsedExpr> {
        let (start, parameters) = (self.span(), self.one_or_bracketed(Self::ident)?);
        self.expect("->")?;
        let body = self.expr()?;
        self.node(start, ExprKind::Lambda(Box::new(LambdaExpr { parameters, body })))
    }

    /// Reads a word and its brackets, if they have a grammar of their own.
    pub fn special_call(&mut self) -> Result<Option<ExprKind>> {
        let inside: fn(&mut Self, Ident) -> Result<ExprKind> = match self.word {
            "CAST" | "TRY_CAST" => Self::cast,
            "COLUMNS" => Self::columns,
            "UNPACK" => |parser, _| Ok(ExprKind::Unpack(Box::new(parser.expr()?))),
            "EXTRACT" => Self::extract,
            "POSITION" => Self::position,
            "SUBSTRING" | "SUBSTR" => Self::substring,
            "TRIM" => Self::trim,
            "OVERLAY" => Self::overlay,
            _ => return Ok(None),
        };
        let name = Ident { value: self.word.to_ascii_lowercase(), span: self.span() };
        self.keyword();
        self.tighten();
        self.bracketed(|parser| inside(parser, name)).map(Some)
    }

    fn cast(&mut self, name: Ident) -> Result<ExprKind> {
        let value = Box::new(self.expr()?);
        self.expect("AS")?;
        Ok(ExprKind::Cast { value, to: Box::new(self.collated_type()?), is_try: name.is("try_cast") })
    }

    fn columns(&mut self, _: Ident) -> Result<ExprKind> {
        let choice = if self.is_arrow() { self.deeper(Self::arrow_lambda)? } else { self.expr()? };
        Ok(ExprKind::Columns(Box::new(choice)))
    }

    fn extract(&mut self, _: Ident) -> Result<ExprKind> {
        let field = self.keyword_as_name()?;
        if !self.eat(",") {
            self.expect("FROM")?;
        }
        Ok(ExprKind::Extract(field, Box::new(self.expr()?)))
    }

    /// `position(part IN whole)`.
    fn position(&mut self, name: Ident) -> Result<ExprKind> {
        let first = self.expr_above(Level::Pattern)?;
        if self.eat("IN") {
            return Ok(own_syntax(Ident { value: "strpos".into(), ..name }, vec![self.expr()?, first]));
        }
        let arguments = self.more_arguments(first)?.into_iter().map(Argument::from).collect();
        Ok(ExprKind::Call(Box::new(Call::new(name.into(), arguments))))
    }

    /// `substring(text FROM start FOR length)`.
    fn substring(&mut self, name: Ident) -> Result<ExprKind> {
        let text = self.expr()?;
        if !matches!(self.word, "FROM" | "FOR") {
            return Ok(own_syntax(name, self.more_arguments(text)?));
        }
        let (start, length) = (self.after("FROM", Self::expr)?, self.after("FOR", Self::expr)?);
        let arguments = [text, start.unwrap_or_else(|| one(name.span))].into_iter().chain(length).collect();
        Ok(own_syntax(name, arguments))
    }

    /// `trim(LEADING characters FROM text)`.
    fn trim(&mut self, name: Ident) -> Result<ExprKind> {
        let side = self.choose([("LEADING", "ltrim"), ("TRAILING", "rtrim"), ("BOTH", "trim")]);
        self.eat("FROM");
        let first = self.expr()?;
        let arguments = if self.eat("FROM") { vec![self.expr()?, first] } else { self.more_arguments(first)? };
        Ok(own_syntax(Ident { value: side.unwrap_or("trim").into(), ..name }, arguments))
    }

    /// `overlay(text PLACING part FROM start FOR length)`.
    fn overlay(&mut self, name: Ident) -> Result<ExprKind> {
        let text = self.expr()?;
        let Some(part) = self.after("PLACING", Self::expr)? else {
            return Ok(own_syntax(name, self.more_arguments(text)?));
        };
        self.expect("FROM")?;
        let (start, length) = (self.expr()?, self.after("FOR", Self::expr)?);
        Ok(own_syntax(name, [text, part, start].into_iter().chain(length).collect()))
    }

    fn more_arguments(&mut self, first: ParsedExpr) -> Result<Vec<ParsedExpr>> {
        let mut arguments = vec![first];
        while self.eat(",") && self.word != ")" {
            arguments.push(self.expr()?);
        }
        Ok(arguments)
    }
}
