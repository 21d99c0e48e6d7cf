//! Respells the short forms of DuckDB that sqlparser lacks, token by token. New tokens take the place of old ones.
//!
//! | Written | Parsed as |
//! | --- | --- |
//! | `FROM t WHERE ...` | `SELECT * FROM t WHERE ...` |
//! | `ASOF LEFT JOIN` | `GLOBAL LEFT JOIN` |
//! | `x ISNULL`, `FILTER (condition)` | `x IS NULL`, `FILTER (WHERE condition)` |
//! | `x IN list`, `x NOT IN text` | Operators of those names |
//! | `lambda x, y: ...`, `(x, y) -> ...`, `SELECT name: ...` | The names and a colon, after an operator of [`prefixes`] |
//! | `FROM a, b WHERE ... USING SAMPLE 10%` | ``FROM a, b, `*` TABLESAMPLE 10 PERCENT WHERE ...`` |
//! | `(DESCRIBE t)`, `WITH ... PIVOT ...` | ``(TABLE `DESCRIBE t`)``, whose name the binder parses as a statement |

use querna_expr::Lambda;
use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::{is_word, prefixes, samples};
use crate::error::byte_offset;
use crate::{Error, Result};

/// No name that a user writes has this quote.
const STATEMENT_QUOTE: char = '`';

/// Whether this name stands for all that comes before it in `FROM`.
pub(crate) fn is_whole_from(name: &Ident) -> bool {
    nested_statement(name) == Some("*")
}

/// The text of the statement that this name stands for, if it stands for one.
pub(crate) fn nested_statement(name: &Ident) -> Option<&str> {
    (name.quote_style == Some(STATEMENT_QUOTE)).then_some(&name.value)
}

/// What is known of the tokens within one pair of brackets, since the last `UNION` or its like.
#[derive(Default)]
struct Level {
    /// `FROM` starts no query here, as in `extract(year FROM day)`.
    is_call: bool,
    takes_lambda: bool,
    has_with: bool,
    has_select: bool,
    /// Where `SELECT *` was put in. A later `SELECT` takes it out again.
    added_select: Option<usize>,
    has_from: bool,
    /// Where the clause after `FROM` starts.
    end_of_from: Option<usize>,
}

pub(super) fn respell(sql: &str, tokens: &[TokenWithSpan]) -> Result<Vec<TokenWithSpan>> {
    let is = |position: Option<usize>, words: &[&str]| {
        let token = position.and_then(|position| tokens.get(position));
        token.is_some_and(|token| words.iter().any(|word| is_word(&token.token, word)))
    };
    let mut output: Vec<Option<TokenWithSpan>> = Vec::with_capacity(tokens.len());
    let mut level =
        Level { is_call: is(Some(0), &["COPY"]), has_select: is(Some(0), &["UPDATE", "DELETE"]), ..Level::default() };
    let (mut enclosing, mut position) = (Vec::new(), 0);
    while let Some(TokenWithSpan { token, span }) = tokens.get(position) {
        let here = |words: &[&str]| is(Some(position), words);
        let before = |distance: usize, words: &[&str]| is(position.checked_sub(distance), words);
        let previous = |distance: usize| position.checked_sub(distance).map(|position| &tokens[position].token);
        let opens_brackets = tokens.get(position + 1).is_some_and(|next| next.token == Token::LParen);
        let is_comparison = || before(1, &["DISTINCT"]) && before(2, &["IS", "NOT"]);
        let starts_query = || match previous(1) {
            Some(Token::LParen) => before(2, &["FROM", "JOIN", "AS", "MATERIALIZED"]),
            Some(Token::RParen) => level.has_with && !level.has_select,
            _ => false,
        };
        if level.has_from && here(&["SELECT", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY"]) {
            level.end_of_from.get_or_insert(output.len());
        }
        level.has_from |= here(&["FROM"]) && !is_comparison();
        let is_whole = level.has_from && here(&["USING"]) && is(Some(position + 1), &["SAMPLE"]);
        if is_whole || here(&["TABLESAMPLE"]) {
            position += 1 + usize::from(is_whole);
            let unknown = || Error::invalid("a sample is written as 100, 10% or 10% (bernoulli, seed)").at(*span);
            let (sample, length) = samples::respell(&tokens[position..]).ok_or_else(unknown)?;
            let table = is_whole.then(|| [Token::Comma, Token::make_word("*", Some(STATEMENT_QUOTE))]);
            let at = level.end_of_from.filter(|_| is_whole).unwrap_or(output.len());
            let added = table.into_iter().flatten().chain(sample);
            output.splice(at..at, added.map(|token| Some(TokenWithSpan::new(token, *span))));
            position += length;
            continue;
        }
        let starts_item = matches!(previous(1), Some(Token::LParen | Token::Comma));
        if let Some((names, length)) =
            (level.takes_lambda && starts_item).then(|| lambda_head(&tokens[position..])).flatten()
        {
            let [marker, colon] = [Token::CustomBinaryOperator(prefixes::LAMBDA.into()), Token::Colon];
            output.push(Some(TokenWithSpan::new(marker, *span)));
            output.extend(names.iter().cloned().chain([TokenWithSpan::new(colon, *span)]).map(Some));
            position += length;
            continue;
        }
        let (mut token, mut add) = (token.clone(), |token| output.push(Some(TokenWithSpan::new(token, *span))));
        match token {
            Token::LParen => {
                let is_call = before(1, &["EXTRACT", "SUBSTRING", "SUBSTR", "TRIM", "OVERLAY", "POSITION"]);
                let takes_lambda = before(1, &["COLUMNS"])
                    || previous(2) != Some(&Token::RParen)
                        && matches!(previous(1), Some(Token::Word(name)) if Lambda::is_taken_by(&name.value));
                enclosing.push(std::mem::replace(&mut level, Level { is_call, takes_lambda, ..Level::default() }));
                if before(1, &["FILTER"]) && previous(2) == Some(&Token::RParen) && !is(Some(position + 1), &["WHERE"])
                {
                    add(std::mem::replace(&mut token, Token::make_keyword("WHERE")));
                }
            }
            Token::LBracket | Token::LBrace => enclosing.push(std::mem::take(&mut level)),
            Token::RParen | Token::RBracket | Token::RBrace => level = enclosing.pop().unwrap_or_default(),
            Token::Word(_)
                if level.has_select
                    && tokens.get(position + 1).is_some_and(|next| next.token == Token::Colon)
                    && (before(1, &["SELECT", "DISTINCT"]) || previous(1) == Some(&Token::Comma)) =>
            {
                add(Token::CustomBinaryOperator(prefixes::ALIAS.into()));
            }
            Token::Word(_)
                if here(&["ASOF"]) && is(Some(position + 1), &["JOIN", "INNER", "LEFT", "RIGHT", "FULL"]) =>
            {
                token = Token::make_keyword("GLOBAL");
            }
            Token::Word(_) if here(&["WITH"]) => level.has_with = true,
            Token::Word(_) if here(&["ISNULL"]) && !before(1, &["AS"]) => {
                add(Token::make_keyword("IS"));
                token = Token::make_keyword("NULL");
            }
            Token::Word(_) if here(&["IN"]) && !level.is_call && !before(1, &["AS"]) && !opens_brackets => {
                let negated = before(1, &["NOT"]) && output.pop().is_some();
                token = Token::CustomBinaryOperator(if negated { "NOT IN" } else { "IN" }.into());
            }
            Token::Word(_) if here(&["UNION", "EXCEPT", "INTERSECT"]) => level = Level::default(),
            Token::Word(_) if here(&["SELECT"]) => {
                level.has_select = true;
                level.added_select.take().into_iter().for_each(|added| output[added..added + 2].fill(None));
            }
            Token::Word(_) if here(&["FROM"]) && !level.has_select && !level.is_call && !is_comparison() => {
                add(Token::make_keyword("SELECT"));
                add(Token::Mul);
                (level.has_select, level.added_select) = (true, Some(output.len() - 2));
            }
            Token::Word(_) if here(&["DESCRIBE", "SHOW", "SUMMARIZE", "PIVOT", "UNPIVOT"]) && starts_query() => {
                let statement = rest_of_brackets(&tokens[position..]);
                add(Token::make_keyword("TABLE"));
                output.push(Some(as_name(sql, statement)?));
                position += statement.len();
                continue;
            }
            _ => {}
        }
        output.push(Some(TokenWithSpan::new(token, *span)));
        position += 1;
    }
    let mut respelt = Vec::with_capacity(output.len());
    respelt.extend(output.into_iter().flatten());
    Ok(respelt)
}

/// The names and commas in `lambda x, y:`, `x ->` or `(x, y) ->`, and the length of the whole.
fn lambda_head(tokens: &[TokenWithSpan]) -> Option<(&[TokenWithSpan], usize)> {
    let (start, end): (_, &[_]) = match &tokens[0].token {
        Token::LParen => (1, &[Token::RParen, Token::Arrow]),
        word if is_word(word, "LAMBDA") => (1, &[Token::Colon]),
        _ => (0, &[Token::Arrow]),
    };
    let is_name = |token: &&TokenWithSpan| matches!(token.token, Token::Word(_) | Token::Comma);
    let names =
        &tokens[start..][..tokens[start..].iter().take(if start == 0 { 1 } else { 7 }).take_while(is_name).count()];
    let length = start + names.len() + end.len();
    let ends = tokens.get(length - end.len()..length)?.iter().map(|token| &token.token).eq(end);
    (ends && !names.is_empty()).then_some((names, length))
}

fn rest_of_brackets(tokens: &[TokenWithSpan]) -> &[TokenWithSpan] {
    let mut depth = 0;
    let ends = |token: &TokenWithSpan| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth < 0 || token.token == Token::SemiColon
    };
    &tokens[..tokens.iter().position(ends).unwrap_or(tokens.len())]
}

fn as_name(sql: &str, statement: &[TokenWithSpan]) -> Result<TokenWithSpan> {
    let span = Span::union_iter(statement.iter().map(|token| token.span));
    // Parsed again, each `?` would be counted from one.
    if statement.iter().any(|token| matches!(token.token, Token::Placeholder(_))) {
        return Err(Error::unsupported(format!("a parameter in a nested {}", statement[0].token)).at(span));
    }
    let text = &sql[byte_offset(sql, span.start)..byte_offset(sql, span.end)];
    Ok(TokenWithSpan::new(Token::make_word(text, Some(STATEMENT_QUOTE)), span))
}
