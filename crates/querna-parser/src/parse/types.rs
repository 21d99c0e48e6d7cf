//! Types.

use super::Parser;
use crate::Result;
use crate::tree::{Ident, ParsedExpr, TypeKind, TypeName};

/// The names of several words, each before those that it starts with.
const PHRASES: [&str; 9] = [
    "DOUBLE PRECISION",
    "CHARACTER VARYING",
    "CHAR VARYING",
    "NATIONAL CHARACTER VARYING",
    "NATIONAL CHARACTER",
    "NATIONAL CHAR VARYING",
    "NATIONAL CHAR",
    "NCHAR VARYING",
    "BIT VARYING",
];

/// The names that keep their case in the name of a column.
const AS_WRITTEN: [&str; 9] =
    ["BPCHAR", "INT1", "LOGICAL", "LONG", "SHORT", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMP_S", "TIMESTAMP_US"];

const INTERVAL_UNITS: [&str; 15] = [
    "MICROSECOND",
    "MILLISECOND",
    "SECOND",
    "MINUTE",
    "HOUR",
    "DAY",
    "WEEK",
    "MONTH",
    "QUARTER",
    "YEAR",
    "DECADE",
    "CENTURY",
    "CENTURIE",
    "MILLENNIUM",
    "MILLENNIA",
];

impl Parser<'_> {
    pub fn data_type(&mut self) -> Result<TypeName> {
        self.deeper(|parser| {
            let start = parser.span();
            let mut kind = parser.item_type()?;
            loop {
                parser.grow()?;
                let item = TypeName { kind, span: parser.since(start) };
                let is_array = parser.eat("ARRAY");
                kind = match parser.word {
                    "[" => parser.dimension(item)?,
                    _ if is_array => TypeKind::List(Box::new(item)),
                    _ => return Ok(item),
                };
            }
        })
    }

    /// A type in a place where `COLLATE` after it is no operator.
    pub fn collated_type(&mut self) -> Result<TypeName> {
        let plain = self.data_type()?;
        let Some(collation) = self.after("COLLATE", Self::name)? else { return Ok(plain) };
        Ok(TypeName { span: self.since(plain.span), kind: TypeKind::Collated(Box::new(plain), collation) })
    }

    fn dimension(&mut self, item: TypeName) -> Result<TypeKind> {
        self.tighten();
        self.advance();
        let length = self.when(self.word != "]", Self::expr)?;
        self.expect("]")?;
        Ok(match length {
            Some(length) => TypeKind::Array(Box::new(item), Box::new(length)),
            None => TypeKind::List(Box::new(item)),
        })
    }

    fn item_type(&mut self) -> Result<TypeKind> {
        let field = |parser: &mut Self| Ok((parser.label()?, parser.collated_type()?));
        Ok(match (self.word, self.word_at(1)) {
            // DuckDB takes this word of PostgreSQL's, and gives it no meaning.
            ("SETOF", _) if self.is_label(1) && self.eat("SETOF") => self.data_type()?.kind,
            ("STRUCT" | "ROW", "(") => TypeKind::Struct(self.members(field)?),
            ("UNION", "(") => TypeKind::Union(self.members(field)?),
            ("TUPLE", "(") => TypeKind::Tuple(self.members(Self::collated_type)?),
            ("MAP", "(") => TypeKind::Map(self.members(Self::collated_type)?),
            _ if self.is_function_name(0) => self.named_type()?,
            _ => return self.expected("a type"),
        })
    }

    fn members<T>(&mut self, member: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.keyword();
        self.tighten();
        self.bracketed_list(member)
    }

    fn named_type(&mut self) -> Result<TypeKind> {
        let (start, word) = (self.span(), self.word);
        let first = match self.eat_any(&PHRASES) {
            Some(phrase) => Ident { value: phrase.into(), span: self.since(start) },
            None if AS_WRITTEN.contains(&word) || self.word_at(1) == "." => self.label()?,
            None => self.keyword_as_name()?,
        };
        let mut name = self.name_from(first)?;
        let modifiers = self.when(self.word == "(", Self::modifiers)?.unwrap_or_default();
        match word {
            "TIME" | "TIMESTAMP"
                if self.eat_any(&["WITH TIME ZONE", "WITHOUT TIME ZONE"]) == Some("WITH TIME ZONE") =>
            {
                name.last.value += " WITH TIME ZONE";
            }
            // The units do not change the type.
            "INTERVAL" => _ = self.interval_units()?,
            _ => {}
        }
        Ok(TypeKind::Named(name, modifiers))
    }

    fn modifiers(&mut self) -> Result<Vec<ParsedExpr>> {
        self.tighten();
        self.advance();
        self.list_until(")", |parser| {
            parser.tighten();
            parser.expr()
        })
    }

    /// Whether a type comes next, and then a text, as in `DATE '2024-01-31'`.
    pub fn is_typed_literal(&self) -> bool {
        let phrase = PHRASES.iter().find(|phrase| self.is(phrase));
        let mut ahead = phrase.map_or(1, |phrase| phrase.split(' ').count());
        while self.word_at(ahead) == "." {
            ahead += 2;
        }
        while matches!(self.word_at(ahead), "(" | "[") {
            ahead = self.after_brackets(ahead);
        }
        if matches!(self.word_at(ahead), "WITH" | "WITHOUT") && self.is_at(ahead + 1, "TIME ZONE") {
            ahead += 3;
        }
        self.is_text(ahead) && self.is_function_name(0)
    }

    pub fn is_interval_unit(&self, ahead: usize) -> bool {
        let word = self.word_at(ahead);
        INTERVAL_UNITS.contains(&word.strip_suffix('S').unwrap_or(word))
    }

    /// Nothing, `DAY` or `DAY TO SECOND`.
    pub fn interval_units(&mut self) -> Result<Vec<Ident>> {
        let first = self.when(self.is_interval_unit(0), Self::keyword_as_name)?;
        let has_last = first.is_some() && self.is_interval_unit(1) && self.eat("TO");
        Ok(first.into_iter().chain(self.when(has_last, Self::keyword_as_name)?).collect())
    }
}
