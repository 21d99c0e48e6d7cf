//! From text to sqlparser's tree.

mod dialect;
pub(crate) mod naming;
pub(crate) mod place;
mod prefixes;
mod samples;
pub(crate) mod short_forms;
pub(crate) mod split;
mod tokens;
mod words;

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::{Result, limits, stack};

/// Gives `read` a parser at the start of one statement or expression, on a stack that is deep enough for its tree.
pub(crate) fn parse<T>(sql: &str, read: impl FnOnce(&mut Parser<'static>) -> Result<T>) -> Result<T> {
    let (tokens, height) = tokens::tokenize(sql)?;
    // A level of SQL costs the parser up to two of its own.
    let parser = Parser::new(&dialect::Querna).with_recursion_limit(2 * limits::NESTING + 8);
    stack::with_room_for_tree(height, || read(&mut parser.with_tokens_with_locations(tokens)))?
}

/// Whether a token is this word, unquoted.
#[inline]
pub(crate) fn is_word(token: &Token, text: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
}

/// Takes a semicolon if one is next, and tells whether nothing is left.
pub(crate) fn is_at_end(parser: &mut Parser) -> bool {
    let _ = parser.consume_token(&Token::SemiColon);
    parser.peek_token_ref().token == Token::EOF
}

/// Fails unless nothing is left but a semicolon.
pub(crate) fn expect_end(parser: &mut Parser) -> Result<()> {
    if is_at_end(parser) {
        Ok(())
    } else {
        Ok(parser.expected_ref("the end of the statement", parser.peek_token_ref())?)
    }
}
