//! Operators, by precedence climbing.

use super::Parser;
use crate::tree::{ExprKind, ParsedExpr, PatternOperator, ValueTest};
use crate::{Result, TextSpan};

/// How tightly an operator binds, from the loosest up. All group from the left.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Whole,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// `BETWEEN`, `IN`, `LIKE` and its kin.
    Pattern,
    /// `||`, `->` and other symbols. DuckDB puts `->` below `OR`, where `j->'a' = 1` can only fail.
    Other,
    Bitwise,
    Sum,
    Product,
    Power,
    Collate,
    TimeZone,
    Sign,
}

/// The symbols that stand between two operands: the usual spelling and the level.
fn infix(symbol: &str) -> Option<(&'static str, Level)> {
    macro_rules! levels {
        ($($level:ident: $($symbol:literal)*;)*) => {
            match symbol {
                "==" => Some(("=", Level::Comparison)),
                "<>" => Some(("!=", Level::Comparison)),
                $($($symbol => Some(($symbol, Level::$level)),)*)*
                _ => None,
            }
        };
    }
    levels! {
        Comparison: "=" "!=" "<" "<=" ">" ">=";
        Pattern: "~~" "!~~" "~~*" "!~~*" "~~~" "~" "!~" "~*" "!~*";
        Other: "||" "->" "->>" "^@" "&&" "@>" "<@" "<->" "<=>" "<<=" ">>=";
        Bitwise: "&" "|" "<<" ">>";
        Sum: "+" "-";
        Product: "*" "/" "//" "%";
        Power: "^" "**";
    }
}

impl Parser<'_> {
    pub fn expr(&mut self) -> Result<ParsedExpr> {
        self.expr_above(Level::Whole)
    }

    /// An expression whose operators all bind tighter than `level`.
    pub fn expr_above(&mut self, level: Level) -> Result<ParsedExpr> {
        self.deeper(|parser| parser.prefixed().and_then(|first| parser.operators_after(first, level)))
    }

    /// Goes on from a left operand, for as long as the operators bind tighter than `level`.
    pub fn operators_after(&mut self, mut left: ParsedExpr, level: Level) -> Result<ParsedExpr> {
        while let Some(next) = self.next_level().filter(|&next| next > level) {
            let (start, kind) = (left.span, self.operator(left, next)?);
            left = self.node(start, kind)?;
        }
        Ok(left)
    }

    /// An expression that runs from `start` to here.
    pub fn node(&mut self, start: TextSpan, kind: ExprKind) -> Result<ParsedExpr> {
        self.grow()?;
        Ok(ParsedExpr { kind, span: self.since(start) })
    }

    fn prefixed(&mut self) -> Result<ParsedExpr> {
        let start = self.span();
        let symbol = match self.word {
            "NOT" => {
                self.keyword();
                let operand = self.expr_above(Level::Not)?;
                return self.node(start, ExprKind::Not(Box::new(operand)));
            }
            "-" | "+" | "~" => self.symbol()?,
            "OPERATOR" if self.is_spelt_operator() => self.symbol()?,
            "@" => {
                self.advance();
                "@"
            }
            _ => return self.operand(),
        };
        self.tighten();
        let operand = self.expr_above(Level::Sign)?;
        self.node(start, ExprKind::Prefix(symbol, Box::new(operand)))
    }

    /// Whether `OPERATOR(schema.+)` comes next, and not a call.
    fn is_spelt_operator(&self) -> bool {
        self.is("OPERATOR (") && infix(self.word_at(self.after_brackets(1) - 2)).is_some()
    }

    /// Takes an operator's symbol, bare or in `OPERATOR(...)`.
    fn symbol(&mut self) -> Result<&'static str> {
        let is_spelt = self.eat("OPERATOR (");
        while is_spelt && self.word_at(1) == "." {
            self.ident()?;
            self.advance();
        }
        let (symbol, _) = infix(self.word).ok_or_else(|| self.unexpected("an operator"))?;
        self.advance();
        self.when(is_spelt, |parser| parser.expect(")"))?;
        Ok(symbol)
    }

    /// The level of the operator that comes next, if one does.
    fn next_level(&self) -> Option<Level> {
        Some(match self.word {
            "" | "," | ")" => return None,
            "OR" => Level::Or,
            "AND" => Level::And,
            "IS" | "ISNULL" | "NOTNULL" => Level::Is,
            "NOT" if self.word_at(1) == "NULL" => Level::Is,
            "NOT" | "BETWEEN" | "IN" | "LIKE" | "ILIKE" | "GLOB" | "SIMILAR" => Level::Pattern,
            "COLLATE" => Level::Collate,
            "AT" if self.word_at(1) == "TIME" => Level::TimeZone,
            "OPERATOR" if self.is_spelt_operator() => Level::Other,
            // As in `LIMIT 10%`.
            "%" if self.ends_clause(1) => return None,
            symbol => infix(symbol)?.1,
        })
    }

    fn operator(&mut self, left: ParsedExpr, level: Level) -> Result<ExprKind> {
        Ok(match level {
            Level::Or => ExprKind::Or(self.chain(left, "OR", level)?),
            Level::And => ExprKind::And(self.chain(left, "AND", level)?),
            Level::Is => self.is_test(left)?,
            Level::Pattern if infix(self.word).is_none() => self.pattern_test(left)?,
            Level::Collate => {
                self.keyword();
                ExprKind::Collate(Box::new(left), Box::new(self.name()?))
            }
            Level::TimeZone => {
                self.expect("AT TIME ZONE")?;
                ExprKind::AtTimeZone(Box::new(left), Box::new(self.expr_above(level)?))
            }
            _ => {
                let symbol = self.symbol()?;
                if self.is_quantifier() {
                    return self.quantified(left, symbol);
                }
                ExprKind::Binary(Box::new(left), symbol, Box::new(self.expr_above(level)?))
            }
        })
    }

    fn chain(&mut self, first: ParsedExpr, word: &str, level: Level) -> Result<Vec<ParsedExpr>> {
        let mut terms = vec![first];
        while self.eat(word) {
            terms.push(self.expr_above(level)?);
        }
        Ok(terms)
    }

    fn is_quantifier(&self) -> bool {
        matches!(self.word, "ANY" | "SOME" | "ALL")
    }

    fn quantified(&mut self, left: ParsedExpr, operator: &'static str) -> Result<ExprKind> {
        let is_all = self.word == "ALL";
        self.keyword();
        if self.word == "(" {
            self.tighten();
        }
        let right = Box::new(self.expr_above(Level::Other)?);
        Ok(ExprKind::Quantified { left: Box::new(left), operator, is_all, right })
    }

    fn is_test(&mut self, value: ParsedExpr) -> Result<ExprKind> {
        if let Some(negated) = self.choose([("ISNULL", false), ("NOTNULL", true), ("NOT NULL", true)]) {
            return Ok(tested(value, negated, ValueTest::IsNull));
        }
        self.expect("IS")?;
        let negated = self.eat("NOT");
        let plain = [
            ("NULL", ValueTest::IsNull),
            ("UNKNOWN", ValueTest::IsUnknown),
            ("TRUE", ValueTest::Is(true)),
            ("FALSE", ValueTest::Is(false)),
        ];
        let test = match self.choose(plain) {
            Some(test) => test,
            None if self.eat("DISTINCT FROM") => ValueTest::IsDistinctFrom(self.expr_above(Level::Is)?),
            None => return self.expected("NULL, TRUE, FALSE or DISTINCT FROM"),
        };
        Ok(tested(value, negated, test))
    }

    fn pattern_test(&mut self, value: ParsedExpr) -> Result<ExprKind> {
        use PatternOperator::*;
        let negated = self.eat("NOT");
        if self.eat("IN") {
            return Ok(tested(value, negated, self.in_set()?));
        }
        if self.eat("BETWEEN") {
            let low = self.expr_above(Level::Pattern)?;
            self.expect("AND")?;
            return Ok(tested(value, negated, ValueTest::Between(low, self.expr_above(Level::Pattern)?)));
        }
        let kind = self.choose([("LIKE", Like), ("ILIKE", ILike), ("GLOB", Glob), ("SIMILAR TO", SimilarTo)]);
        let kind = kind.ok_or_else(|| self.unexpected("IN, BETWEEN, LIKE or the like"))?;
        if matches!(kind, Like | ILike) && self.is_quantifier() {
            let symbols = if kind == Like { ["~~", "!~~"] } else { ["~~*", "!~~*"] };
            return self.quantified(value, symbols[usize::from(negated)]);
        }
        let pattern = self.expr_above(Level::Pattern)?;
        let escape = self.after("ESCAPE", |parser| parser.expr_above(Level::Pattern))?;
        Ok(tested(value, negated, ValueTest::Matches { kind, pattern, escape }))
    }

    fn in_set(&mut self) -> Result<ValueTest> {
        Ok(if self.token().holds_query {
            ValueTest::InQuery(self.bracketed(Self::query)?)
        } else if self.eat("(") {
            ValueTest::InList(self.list_until(")", Self::expr)?)
        } else {
            ValueTest::InValue(self.expr_above(Level::Pattern)?)
        })
    }
}

fn tested(value: ParsedExpr, negated: bool, test: ValueTest) -> ExprKind {
    ExprKind::Test { value: Box::new(value), negated, test: Box::new(test) }
}
