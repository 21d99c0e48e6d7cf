//! The items of `FROM`: tables, joins and samples.

use super::Parser;
use crate::lexer::Kind;
use crate::tree::{Alias, JoinClause, JoinKeyword, Nearest, Pairing, ParsedQuery, Sample, TableKind, TableRef};
use crate::{Error, Result, TextSpan};

impl Parser<'_> {
    /// A table with all the joins and pivots that follow it.
    pub fn table(&mut self) -> Result<TableRef> {
        self.measured(|parser| {
            let (start, mut table) = (parser.span(), parser.single_table()?);
            loop {
                let kind = match parser.word {
                    _ if parser.starts_join() => TableKind::Joined(Box::new(table), parser.joins()?),
                    "PIVOT" => TableKind::Pivot(parser.pivot_clause(table)?),
                    "UNPIVOT" => TableKind::Unpivot(parser.unpivot_clause(table)?),
                    _ => return Ok(table),
                };
                let (span, mut alias) = (parser.since(start), None);
                if !matches!(kind, TableKind::Joined(..)) {
                    parser.grow()?;
                    alias = parser.optional_alias()?;
                }
                table = TableRef { kind, alias, sample: None, span };
            }
        })
    }

    fn single_table(&mut self) -> Result<TableRef> {
        let prefix = self.prefix_alias()?.map(|name| Alias { name, columns: Vec::new() });
        self.eat("LATERAL");
        let start = self.span();
        let mut kind = match self.word {
            "(" if self.token().holds_query => TableKind::Query(self.bracketed(Self::query)?),
            "(" => TableKind::Joined(Box::new(self.bracketed(Self::table)?), Vec::new()),
            "VALUES" if self.word_at(1) == "(" => {
                let (body, span) = (self.values()?, self.since(start));
                TableKind::Query(Box::new(ParsedQuery {
                    with: None,
                    body,
                    order: Vec::new(),
                    limit: None,
                    offset: None,
                    span,
                }))
            }
            _ => self.named_table()?,
        };
        let span = self.since(start);
        let alias = if prefix.is_some() { prefix } else { self.optional_alias()? };
        if let TableKind::Named(_, version) = &mut kind {
            *version = self.after("AT", |parser| parser.bracketed(Self::argument))?.map(Box::new);
        }
        Ok(TableRef { kind, alias, sample: self.sample_of_table()?, span })
    }

    fn named_table(&mut self) -> Result<TableKind> {
        let is_call = self.word_at(1) == "(" && self.is_function_name(0);
        if !is_call && !self.is_ident(0) && !self.is_text(0) {
            return self.expected("a table's name");
        }
        let name = self.label().and_then(|first| self.name_from(first))?;
        Ok(match self.when(self.word == "(", Self::arguments)? {
            Some(arguments) => TableKind::Function { name, arguments, with_ordinality: self.eat("WITH ORDINALITY") },
            None => TableKind::Named(name, None),
        })
    }

    fn optional_alias(&mut self) -> Result<Option<Alias>> {
        let is_there = self.eat("AS") || self.is_ident(0) && !self.starts_nearest();
        self.when(is_there, Self::alias)
    }

    pub fn alias(&mut self) -> Result<Alias> {
        Ok(Alias { name: self.ident_or_text()?, columns: self.column_names()? })
    }

    fn starts_join(&self) -> bool {
        matches!(
            self.word,
            "JOIN"
                | "INNER"
                | "LEFT"
                | "RIGHT"
                | "FULL"
                | "SEMI"
                | "ANTI"
                | "CROSS"
                | "NATURAL"
                | "POSITIONAL"
                | "ASOF"
        )
    }

    fn joins(&mut self) -> Result<Vec<JoinClause>> {
        let mut joins = Vec::new();
        while self.starts_join() {
            joins.push(self.join()?);
        }
        Ok(joins)
    }

    fn join(&mut self) -> Result<JoinClause> {
        let start = self.span();
        let implied = self.choose([
            ("CROSS", Pairing::Cross),
            ("POSITIONAL", Pairing::Positional),
            ("NATURAL", Pairing::Natural),
        ]);
        let is_asof = implied.is_none() && self.eat("ASOF");
        let has_kind = matches!(implied, None | Some(Pairing::Natural));
        let mut kind = has_kind.then(|| self.join_kind()).flatten().unwrap_or(JoinKeyword::Inner);
        self.expect("JOIN")?;
        if self.eat("BY ( TYPE") {
            kind = JoinKeyword::Named(self.label()?);
            self.expect(")")?;
        }
        let span = self.since(start);
        let (right, pairing) = match implied {
            Some(pairing) => (self.single_table()?, pairing),
            // In `a JOIN b JOIN c ON x ON y`, the right side is a join.
            None => (self.nested(Self::table)?, self.pairing(span)?),
        };
        Ok(JoinClause { kind, is_asof, right, pairing, span })
    }

    fn join_kind(&mut self) -> Option<JoinKeyword> {
        use JoinKeyword::*;
        let kind = self.choose([
            ("INNER", Inner),
            ("LEFT SEMI", Semi),
            ("LEFT ANTI", Anti),
            ("RIGHT SEMI", RightSemi),
            ("RIGHT ANTI", RightAnti),
            ("LEFT", Left),
            ("RIGHT", Right),
            ("FULL", Full),
            ("SEMI", Semi),
            ("ANTI", Anti),
        ]);
        if matches!(kind, Some(Left | Right | Full)) {
            self.eat("OUTER");
        }
        kind
    }

    /// What follows the right side of the join at this place.
    pub fn pairing(&mut self, join: TextSpan) -> Result<Pairing> {
        if self.eat("ON") {
            self.expr().map(Pairing::On)
        } else if self.eat("USING") {
            self.tighten();
            self.bracketed_list(Self::ident).map(Pairing::Using)
        } else if self.starts_nearest() {
            self.nearest().map(|nearest| Pairing::Nearest(Box::new(nearest)))
        } else if self.ends_clause(0) || self.word == "," {
            Err(Error::syntax("this JOIN needs ON or USING", join))
        } else {
            self.expected("ON or USING")
        }
    }

    /// These words are not reserved, so they are an alias unless `BY` follows.
    fn starts_nearest(&self) -> bool {
        let ahead = usize::from(matches!(self.word, "APPROX" | "EXACT"));
        let has_count = self.token_at(ahead + 1).kind == Kind::Number;
        self.word_at(ahead) == "NEAREST" && self.word_at(ahead + 1 + usize::from(has_count)) == "BY"
    }

    fn nearest(&mut self) -> Result<Nearest> {
        let is_approximate = self.eat_any(&["APPROX", "EXACT"]) == Some("APPROX");
        self.keyword();
        let count = self.when(self.word != "BY", Self::constant)?;
        self.keyword();
        let is_similarity = self.choose([("DISTANCE", false), ("SIMILARITY", true)]);
        let is_similarity = is_similarity.ok_or_else(|| self.unexpected("DISTANCE or SIMILARITY"))?;
        Ok(Nearest { is_approximate, count, is_similarity, measure: self.expr()? })
    }

    /// At the end of `FROM`, `USING SAMPLE` is of the whole.
    fn sample_of_table(&mut self) -> Result<Option<Box<Sample>>> {
        if !self.is("USING SAMPLE") {
            return self.after("TABLESAMPLE", Self::sample);
        }
        let goes_on = |parser: &Self| parser.starts_join() || matches!(parser.word, "," | "ON" | "USING");
        self.if_followed(|parser| parser.expect("USING SAMPLE").and_then(|()| parser.sample()), goes_on)
    }

    /// `size [(method [, seed])]` or `[method](size)`, and then perhaps `REPEATABLE (seed)`.
    pub fn sample(&mut self) -> Result<Box<Sample>> {
        let mut method = self.when(self.is_ident(0) && self.word_at(1) == "(", Self::ident)?;
        let has_brackets = self.eat("(");
        if !matches!(self.token().kind, Kind::Number | Kind::Parameter) {
            return self.expected("a sample such as 100, 10% or 10% (bernoulli, seed)");
        }
        let (size, mut seed) = (self.constant()?, None);
        let is_percent = matches!(self.eat_any(&["%", "PERCENT", "ROWS"]), Some("%" | "PERCENT"));
        if has_brackets {
            self.expect(")")?;
        } else if self.eat("(") {
            (method, seed) = (Some(self.ident()?), self.after(",", Self::constant)?);
            self.expect(")")?;
        }
        if seed.is_none() {
            seed = self.after("REPEATABLE", |parser| parser.bracketed(Self::constant))?;
        }
        Ok(Box::new(Sample { size, is_percent, method, seed }))
    }
}
