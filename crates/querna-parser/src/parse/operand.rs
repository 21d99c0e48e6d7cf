//! What operators work on: a primary expression, with the casts, dots and subscripts behind it.

use super::Parser;
use super::call::own_syntax;
use super::operator::Level;
use crate::Result;
use crate::lexer::Kind;
use crate::tree::{Case, Comprehension, ExprKind, Ident, LambdaExpr, Literal, Name, ParsedExpr, Star};

impl Parser<'_> {
    pub fn operand(&mut self) -> Result<ParsedExpr> {
        let start = self.span();
        let mut kind = self.primary()?;
        loop {
            let value = self.node(start, kind)?;
            kind = match self.word {
                "::" => {
                    self.advance();
                    ExprKind::Cast { value: Box::new(value), to: Box::new(self.data_type()?), is_try: false }
                }
                "." => self.member(value)?,
                "[" => self.subscript(value)?,
                "!" => {
                    let span = self.span();
                    self.tighten();
                    self.advance();
                    own_syntax(Ident { value: "factorial".into(), span }, vec![value])
                }
                _ => return Ok(value),
            };
        }
    }

    /// A number, a text or a parameter, with nothing behind it.
    pub fn constant(&mut self) -> Result<ParsedExpr> {
        let start = self.span();
        if !matches!(self.token().kind, Kind::Number | Kind::Text | Kind::Parameter) {
            return self.expected("a constant");
        }
        Ok(ParsedExpr { kind: self.primary()?, span: self.since(start) })
    }

    fn primary(&mut self) -> Result<ExprKind> {
        let token = self.token();
        Ok(match token.kind {
            Kind::Number => ExprKind::Literal(Literal::Number(self.verbatim())),
            Kind::Text => ExprKind::Literal(match self.written().as_bytes()[0] {
                b'x' | b'X' => Literal::Hex(self.text()?),
                b'b' | b'B' => Literal::Bits(self.text()?),
                _ => Literal::Text(self.text()?),
            }),
            Kind::Parameter => ExprKind::Parameter(match self.verbatim().split_off(1) {
                name if name.is_empty() => token.link.to_string(),
                name => name,
            }),
            Kind::Word | Kind::QuotedName => return self.worded(),
            _ => return self.punctuated(),
        })
    }

    /// The primaries that start with a symbol.
    fn punctuated(&mut self) -> Result<ExprKind> {
        Ok(match self.word {
            "(" if self.token().holds_query => ExprKind::Subquery(self.bracketed(Self::query)?),
            "(" => self.nested_or_row()?,
            "[" => self.list_or_comprehension()?,
            "{" => ExprKind::Struct(self.pairs(Self::label)?),
            "*" if self.is("* COLUMNS (") => {
                self.advance();
                self.tighten();
                ExprKind::Unpack(Box::new(self.expr_above(Level::Sign)?))
            }
            "*" => self.star(Vec::new())?,
            "#" if self.token_at(1).kind == Kind::Number => {
                self.advance();
                self.tighten();
                ExprKind::Position(self.verbatim())
            }
            _ => return self.expected("an expression"),
        })
    }

    /// The primaries that start with a keyword or a name.
    fn worded(&mut self) -> Result<ExprKind> {
        match (self.word, self.word_at(1)) {
            ("NULL", _) => Ok(self.one_word(ExprKind::Literal(Literal::Null))),
            (truth @ ("TRUE" | "FALSE"), _) => Ok(self.one_word(ExprKind::Literal(Literal::Boolean(truth == "TRUE")))),
            ("DEFAULT", _) => Ok(self.one_word(ExprKind::Default)),
            ("CASE", _) => self.case(),
            ("LAMBDA", _) if self.is_ident(1) || self.is_text(1) => self.lambda(),
            ("INTERVAL", _) if self.is_interval() => self.interval(),
            ("EXISTS", "(") => {
                self.keyword();
                self.bracketed(Self::query).map(ExprKind::Exists)
            }
            ("ARRAY", "(" | "[") | ("MAP", "{") => self.collection(),
            (_, "(") if let Some(special) = self.special_call()? => Ok(special),
            _ if self.is_typed_literal() => {
                let (data_type, start) = (self.data_type()?, self.span());
                Ok(ExprKind::Typed(Box::new(data_type), self.text()?, self.since(start)))
            }
            (_, "(") if self.is_function_name(0) => {
                let name = self.label()?;
                self.call(name.into(), false).map(ExprKind::Call)
            }
            _ if self.is_ident(0) => self.named(),
            _ => self.expected("an expression"),
        }
    }

    fn one_word(&mut self, kind: ExprKind) -> ExprKind {
        self.keyword();
        kind
    }

    /// A column, `table.*`, or a call with a qualified name.
    fn named(&mut self) -> Result<ExprKind> {
        let name = self.name()?;
        if self.is(". *") {
            self.advance();
            let Name { mut qualifiers, last } = name;
            qualifiers.push(last);
            return self.star(qualifiers);
        }
        if self.word == "(" { self.call(name, true).map(ExprKind::Call) } else { Ok(ExprKind::Column(name)) }
    }

    fn member(&mut self, value: ParsedExpr) -> Result<ExprKind> {
        self.advance();
        let name = self.label()?;
        Ok(match self.word {
            "(" => ExprKind::Method(Box::new(value), self.call(name.into(), true)?),
            _ => ExprKind::Field(Box::new(value), name),
        })
    }

    /// `[index]` or `[start:end:step]`, in which `-` is an end that is left out.
    fn subscript(&mut self, value: ParsedExpr) -> Result<ExprKind> {
        self.tighten();
        self.advance();
        let (mut bounds, mut colons) = ([None, None, None], 0);
        loop {
            let is_left_out = colons == 1 && self.is("- :") && self.eat("-") || matches!(self.word, ":" | "::");
            if !is_left_out && (colons == 0 || self.word != "]") {
                bounds[colons] = Some(self.expr()?);
            }
            match (colons, self.word) {
                (0 | 1, ":") | (0, "::") => colons += self.word.len(),
                _ => break,
            }
            self.advance();
            self.tighten();
        }
        self.expect("]")?;
        Ok(match bounds {
            [Some(index), ..] if colons == 0 => ExprKind::Index(Box::new(value), Box::new(index)),
            bounds => ExprKind::Slice(Box::new(value), Box::new(bounds)),
        })
    }

    fn nested_or_row(&mut self) -> Result<ExprKind> {
        self.advance();
        if self.eat(")") {
            return Ok(ExprKind::Row(Vec::new()));
        }
        let first = self.expr()?;
        if self.eat(",") {
            return Ok(ExprKind::Row([first].into_iter().chain(self.list_until(")", Self::expr)?).collect()));
        }
        self.expect(")")?;
        Ok(ExprKind::Nested(Box::new(first)))
    }

    /// `ARRAY[...]`, `ARRAY(query)` or `MAP {...}`.
    fn collection(&mut self) -> Result<ExprKind> {
        self.keyword();
        if self.word == "{" {
            return self.pairs(Self::expr).map(ExprKind::Map);
        }
        self.tighten();
        if self.word == "[" {
            self.list_or_comprehension()
        } else {
            self.bracketed(Self::query).map(ExprKind::ListOfRows)
        }
    }

    /// `{key: value, ...}`.
    fn pairs<T>(&mut self, key: fn(&mut Self) -> Result<T>) -> Result<Vec<(T, ParsedExpr)>> {
        self.advance();
        self.list_until("}", |parser| {
            let key = key(parser)?;
            parser.expect(":")?;
            Ok((key, parser.expr()?))
        })
    }

    fn list_or_comprehension(&mut self) -> Result<ExprKind> {
        self.advance();
        if self.eat("]") {
            return Ok(ExprKind::List(Vec::new()));
        }
        let value = self.expr()?;
        if !self.eat("FOR") {
            if !self.eat(",") && self.word != "]" {
                return self.expected("a comma or ]");
            }
            return Ok(ExprKind::List([value].into_iter().chain(self.list_until("]", Self::expr)?).collect()));
        }
        let parameters = self.list(Self::ident_or_text)?;
        self.expect("IN")?;
        let (list, condition) = (self.expr()?, self.after("IF", Self::expr)?);
        self.expect("]")?;
        Ok(ExprKind::Comprehension(Box::new(Comprehension { value, parameters, list, condition })))
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.keyword();
        let operand = self.when(self.word != "WHEN", Self::expr)?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.word == "WHEN" {
            self.expect("WHEN")?;
            let condition = self.expr()?;
            self.expect("THEN")?;
            branches.push((condition, self.expr()?));
        }
        let otherwise = self.after("ELSE", Self::expr)?;
        self.expect("END")?;
        Ok(ExprKind::Case(Box::new(Case { operand, branches, otherwise })))
    }

    fn lambda(&mut self) -> Result<ExprKind> {
        self.advance();
        let parameters = self.list(Self::ident_or_text)?;
        self.expect(":")?;
        Ok(ExprKind::Lambda(Box::new(LambdaExpr { parameters, body: self.expr()? })))
    }

    /// Before anything but a count, `interval` is a name.
    fn is_interval(&self) -> bool {
        match self.word_at(1) {
            "(" => true,
            "-" | "+" => self.is_interval_unit(3),
            _ if self.is_ident(1) => self.is_interval_unit(2),
            _ => matches!(self.token_at(1).kind, Kind::Number | Kind::Text | Kind::Parameter),
        }
    }

    fn interval(&mut self) -> Result<ExprKind> {
        self.keyword();
        let count = match self.token().kind {
            Kind::Text => self.constant()?,
            _ => self.expr_above(Level::Sign)?,
        };
        Ok(ExprKind::Interval(Box::new(count), self.interval_units()?))
    }

    fn star(&mut self, qualifiers: Vec<Ident>) -> Result<ExprKind> {
        self.advance();
        let mut star = Star { qualifiers, ..Star::default() };
        let is_set_operator = || self.token_at(1).holds_query || self.word_at(1) != "(" && !self.is_ident(1);
        if self.word == "EXCLUDE" || self.word == "EXCEPT" && !is_set_operator() {
            self.keyword();
            star.exclude = self.one_or_bracketed(Self::name)?;
        }
        if self.eat("REPLACE") {
            star.replace = self.one_or_bracketed(|parser| parser.with_new_name(Self::expr))?;
        }
        if self.eat("RENAME") {
            star.rename = self.one_or_bracketed(|parser| parser.with_new_name(Self::name))?;
        }
        Ok(ExprKind::Star(Box::new(star)))
    }

    fn with_new_name<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<(T, Ident)> {
        let old = read(self)?;
        self.expect("AS")?;
        Ok((old, self.label()?))
    }

    pub fn one_or_bracketed<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let is_list = self.word == "(" && self.word_at(self.after_brackets(0)) != "AS";
        if is_list { self.bracketed_list(item) } else { Ok(vec![item(self)?]) }
    }
}
