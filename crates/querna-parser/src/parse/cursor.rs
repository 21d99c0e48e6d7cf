//! The parser's place among the tokens, and the steps that all parts of the grammar take.
//!
//! A phrase is words in upper case or symbols, with a space between them: `"GROUP BY"`, `"ROLLUP ("`.

use crate::keywords::Class;
use crate::lexer::Kind;
use crate::text::Token;
use crate::{Error, Result, Text, TextSpan, limits};

/// The most characters of a token that an error repeats.
const MOST_SHOWN: usize = 40;

pub(super) struct Parser<'a> {
    text: Text,
    upper: &'a str,
    position: usize,
    /// The next token in upper case if it is a word or a symbol, and otherwise nothing.
    pub word: &'a str,
    pub takes_lambda: fn(&str) -> bool,
    /// How many expressions and types are being read.
    depth: usize,
    /// The height of what the innermost of those has read so far.
    height: usize,
    /// How many joins and statements are being read, which can nest with no brackets.
    nesting: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: Text, upper: &'a str, takes_lambda: fn(&str) -> bool) -> Self {
        Self { word: text.word(upper, 0), text, upper, position: 0, takes_lambda, depth: 0, height: 0, nesting: 0 }
    }

    pub fn finish(mut self) -> Result<Text> {
        self.eat(";");
        if self.token().kind == Kind::Space { Ok(self.text) } else { self.expected("the end of the statement") }
    }

    pub fn token(&self) -> Token {
        self.token_at(0)
    }

    pub fn token_at(&self, ahead: usize) -> Token {
        self.text.tokens[(self.position + ahead).min(self.text.tokens.len() - 1)]
    }

    pub fn word_at(&self, ahead: usize) -> &'a str {
        self.text.word(self.upper, self.position + ahead)
    }

    /// How far ahead the token lies that follows the pair of brackets which opens so far ahead.
    pub fn after_brackets(&self, ahead: usize) -> usize {
        self.token_at(ahead).link as usize + 1 - self.position
    }

    /// The next token as it is written.
    pub fn written(&self) -> &str {
        self.text.at(self.span())
    }

    pub fn span(&self) -> TextSpan {
        self.token().span
    }

    /// From `start` to the last token that was taken.
    pub fn since(&self, start: TextSpan) -> TextSpan {
        TextSpan { end: self.text.tokens[self.position.saturating_sub(1)].span.end.max(start.end), ..start }
    }

    /// Whether a line ends between the last token and the next.
    pub fn is_on_new_line(&self) -> bool {
        let last = self.text.tokens[self.position.saturating_sub(1)].span;
        self.text.at(TextSpan { start: last.end, end: self.span().start }).contains('\n')
    }

    pub fn is_at_end(&self) -> bool {
        self.word == ";" || self.token().kind == Kind::Space
    }

    /// Whether a query's first word comes so far ahead.
    pub fn starts_query(&self, ahead: usize) -> bool {
        self.text.starts_query(self.upper, self.position + ahead)
    }

    pub fn advance(&mut self) {
        self.seek((self.position + 1).min(self.text.tokens.len() - 1));
    }

    fn seek(&mut self, position: usize) {
        (self.position, self.word) = (position, self.text.word(self.upper, position));
    }

    /// Takes the next token, whatever it is, as a keyword.
    pub fn keyword(&mut self) {
        self.text.tokens[self.position].is_keyword = true;
        self.advance();
    }

    /// Says that no space belongs between the last token and the next.
    pub fn tighten(&mut self) {
        self.text.tokens[self.position.saturating_sub(1)].is_tight = true;
    }

    #[inline]
    pub fn is(&self, phrase: &str) -> bool {
        self.word.as_bytes().first() == phrase.as_bytes().first() && self.is_at(0, phrase)
    }

    pub fn is_at(&self, ahead: usize, phrase: &str) -> bool {
        phrase.as_bytes().split(|&byte| byte == b' ').zip(ahead..).all(|(word, at)| self.word_at(at).as_bytes() == word)
    }

    /// Takes a phrase if it comes next.
    #[inline]
    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.is(phrase);
        if found {
            (0..=phrase.bytes().filter(|&byte| byte == b' ').count()).for_each(|_| self.keyword());
        }
        found
    }

    /// Takes the first of some phrases that comes next.
    pub fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    /// Like [`eat_any`](Self::eat_any), and gives what the phrase means.
    pub fn choose<T, const N: usize>(&mut self, meanings: [(&str, T); N]) -> Option<T> {
        meanings.into_iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| meaning)
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { self.expected(word) })
    }

    /// Fails at the next token.
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Err(self.unexpected(what))
    }

    #[cold]
    pub fn unexpected(&self, what: &str) -> Error {
        let found = match self.written().char_indices().nth(MOST_SHOWN) {
            _ if self.token().kind == Kind::Space => "the end".to_owned(),
            Some((cut, _)) => format!("{}...", &self.written()[..cut]),
            None => self.written().to_owned(),
        };
        let wants_name = what.ends_with("name") || what == "an expression";
        let is_keyword = wants_name && self.token().class != Class::Anything;
        let hint = if is_keyword { ", which as a name needs double quotes" } else { "" };
        Error::syntax(format!("expected {what}, found {found}{hint}"), self.span())
    }

    pub fn when<T>(&mut self, is_there: bool, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        is_there.then(|| read(self)).transpose()
    }

    /// What follows a phrase, if that comes next.
    pub fn after<T>(&mut self, phrase: &str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| read(self)).transpose()
    }

    /// Reads something of bounded length, and steps back before it unless the right thing follows.
    pub fn if_followed<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
        follows: impl FnOnce(&Self) -> bool,
    ) -> Result<Option<T>> {
        let start = self.position;
        let found = Some(read(self)?).filter(|_| follows(self));
        if found.is_none() {
            self.seek(start);
        }
        Ok(found)
    }

    /// One or more items with commas between them. A comma may follow the last.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") && !self.ends_clause(0) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The list that follows a phrase, if that comes next.
    pub fn list_after<T>(&mut self, phrase: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat(phrase) { self.list(item) } else { Ok(Vec::new()) }
    }

    /// Any number of items, and the bracket that closes them.
    pub fn list_until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && self.word != close {
                return self.expected(&format!("a comma or {close}"));
            }
        }
        Ok(items)
    }

    /// One or more items in round brackets.
    pub fn bracketed_list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        if self.word == ")" {
            // No item starts so, and its own error says best what is missing.
            item(self)?;
        }
        self.list_until(")", item)
    }

    pub fn bracketed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = read(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    /// Whether the token so far ahead ends a clause, and cannot start an item of one.
    pub fn ends_clause(&self, ahead: usize) -> bool {
        match self.word_at(ahead) {
            ";" | ")" | "]" | "}" | "SELECT" | "FROM" | "WHERE" | "GROUP" | "HAVING" | "WINDOW" | "QUALIFY" => true,
            "ORDER" | "LIMIT" | "OFFSET" | "FETCH" | "UNION" | "EXCEPT" | "INTERSECT" => true,
            "USING" | "ON" | "INTO" | "FOR" | "WHEN" | "WITH" | "RETURNING" => true,
            _ => self.token_at(ahead).kind == Kind::Space,
        }
    }

    /// Passes over the rest of the statement.
    pub fn skip_rest(&mut self) {
        while !self.is_at_end() {
            self.advance();
        }
    }

    /// Passes over a pair of round brackets.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let closing = self.token().link as usize;
        self.expect("(")?;
        self.seek(closing);
        self.expect(")")
    }

    /// Reads an expression or a type, whose levels [`grow`](Self::grow) counts.
    pub fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        self.check_depth(self.depth)?;
        let subtree = self.measured(read);
        self.depth -= 1;
        subtree
    }

    /// Reads a subtree that may grow at its top, as `a + b + c` does in a loop.
    pub fn measured<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let siblings = std::mem::take(&mut self.height);
        let subtree = read(self);
        self.height = self.height.max(siblings);
        subtree
    }

    /// Counts a node on top of all that the current subtree has read.
    pub fn grow(&mut self) -> Result<()> {
        self.height += 1;
        self.check_depth(self.height)
    }

    pub fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > limits::EXPRESSION_DEPTH {
            return Err(Error::too_large("the expression is nested too deeply", limits::EXPRESSION_DEPTH, self.span()));
        }
        Ok(())
    }

    /// Reads a table or a statement that stands inside another with no brackets.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= limits::NESTING {
            return Err(Error::too_large("the statement is nested too deeply", limits::NESTING, self.span()));
        }
        self.nesting += 1;
        let inner = read(self);
        self.nesting -= 1;
        inner
    }
}
