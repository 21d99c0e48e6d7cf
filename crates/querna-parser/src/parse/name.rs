//! Names, and which words may be one where.

use super::Parser;
use crate::keywords::Class;
use crate::lexer::Kind;
use crate::tree::{Ident, Name};
use crate::unquote::unquote;
use crate::{Error, Result};

impl Parser<'_> {
    /// Whether the token so far ahead is a word, even a reserved one, or a name in quotes.
    pub fn is_label(&self, ahead: usize) -> bool {
        matches!(self.token_at(ahead).kind, Kind::Word | Kind::QuotedName)
    }

    /// Whether it can name a column or a table.
    pub fn is_ident(&self, ahead: usize) -> bool {
        self.is_label(ahead) && self.token_at(ahead).class == Class::Anything
    }

    /// Whether it can name a function, a parameter or a type.
    pub fn is_function_name(&self, ahead: usize) -> bool {
        self.is_label(ahead) && self.token_at(ahead).class != Class::Reserved
    }

    pub fn is_text(&self, ahead: usize) -> bool {
        self.token_at(ahead).kind == Kind::Text
    }

    pub fn ident(&mut self) -> Result<Ident> {
        if self.is_ident(0) { self.label() } else { self.expected("a name") }
    }

    /// A name, which may be in single quotes too.
    pub fn ident_or_text(&mut self) -> Result<Ident> {
        if self.is_text(0) { self.label() } else { self.ident() }
    }

    /// Any word, or anything in quotes, as a name.
    pub fn label(&mut self) -> Result<Ident> {
        let span = self.span();
        let value = match self.token().kind {
            Kind::Word => self.verbatim(),
            Kind::QuotedName | Kind::Text => self.unquoted()?,
            _ => return self.expected("a name"),
        };
        Ok(Ident { value, span })
    }

    /// A word that is one of a set, such as a unit, in upper case. In quotes it keeps its case.
    pub fn keyword_as_name(&mut self) -> Result<Ident> {
        if self.token().kind != Kind::Word {
            return self.label();
        }
        let name = Ident { value: self.word.to_owned(), span: self.span() };
        self.keyword();
        Ok(name)
    }

    /// Takes the next token as it is written.
    pub fn verbatim(&mut self) -> String {
        let written = self.written().to_owned();
        self.advance();
        written
    }

    fn unquoted(&mut self) -> Result<String> {
        let invalid = || Error::syntax("the escapes in this string are not UTF-8", self.span());
        let value = unquote(self.written()).ok_or_else(invalid)?;
        self.advance();
        Ok(value)
    }

    /// A text in quotes, with those that continue it on the next lines.
    pub fn text(&mut self) -> Result<String> {
        if !self.is_text(0) {
            return self.expected("a string in single quotes");
        }
        let mut text = self.unquoted()?;
        while self.written().starts_with('\'') && self.is_on_new_line() {
            text += &self.unquoted()?;
        }
        Ok(text)
    }

    /// The name of a table or the like, with its schema, or a path in quotes.
    pub fn name(&mut self) -> Result<Name> {
        let first = self.ident_or_text()?;
        self.name_from(first)
    }

    /// The parts that follow a first one, up to a dot that no name follows.
    pub fn name_from(&mut self, first: Ident) -> Result<Name> {
        let mut name = Name::from(first);
        while self.word == "." && (self.is_label(1) || self.is_text(1)) {
            // Each part may be a field of the one before.
            self.check_depth(name.qualifiers.len())?;
            self.advance();
            name.qualifiers.push(std::mem::replace(&mut name.last, self.label()?));
        }
        Ok(name)
    }

    /// `(a, b, ...)` if a bracket comes next, and it holds no query.
    pub fn column_names(&mut self) -> Result<Vec<Ident>> {
        if self.word == "(" && !self.token().holds_query {
            self.bracketed_list(Self::ident_or_text)
        } else {
            Ok(Vec::new())
        }
    }

    /// The name in `name: ...`, if that comes next.
    pub fn prefix_alias(&mut self) -> Result<Option<Ident>> {
        let alias = self.when(self.word_at(1) == ":" && (self.is_ident(0) || self.is_text(0)), Self::label)?;
        Ok(alias.inspect(|_| self.advance()))
    }
}
