//! Respells each of DuckDB's ways to write a sample as `TABLESAMPLE size PERCENT|ROWS [REPEATABLE (seed)]`.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::is_word;

/// The new tokens for those after `SAMPLE` or `TABLESAMPLE`, and how many they stand for. The old ones are
/// `size [(method [, seed])]` or `[method](size) [REPEATABLE (seed)]`. The method makes no difference.
pub(super) fn respell(tokens: &[TokenWithSpan]) -> Option<(Vec<Token>, usize)> {
    let mut rest = tokens;
    let mut take = |test: &dyn Fn(&Token) -> bool| {
        let (first, others) = rest.split_first().filter(|(first, _)| test(&first.token))?;
        rest = others;
        Some(first.token.clone())
    };
    let is = |wanted: Token| move |token: &Token| *token == wanted;
    let is_method = |token: &Token| ["BERNOULLI", "RESERVOIR", "SYSTEM"].iter().any(|method| is_word(token, method));
    let is_value = |token: &Token| matches!(token, Token::Number(..) | Token::Placeholder(_));

    take(&is_method);
    let has_brackets = take(&is(Token::LParen)).is_some();
    let size = take(&is_value)?;
    let unit = take(&|token| *token == Token::Mod || is_word(token, "PERCENT") || is_word(token, "ROWS"));
    let unit = if unit.is_none_or(|unit| is_word(&unit, "ROWS")) { "ROWS" } else { "PERCENT" };
    let mut seed = None;
    if has_brackets {
        take(&is(Token::RParen))?;
    } else if take(&is(Token::LParen)).is_some() {
        take(&is_method)?;
        if take(&is(Token::Comma)).is_some() {
            seed = Some(take(&is_value)?);
        }
        take(&is(Token::RParen))?;
    }
    if seed.is_none() && take(&|token| is_word(token, "REPEATABLE")).is_some() {
        take(&is(Token::LParen))?;
        seed = Some(take(&is_value)?);
        take(&is(Token::RParen))?;
    }
    let seed =
        seed.into_iter().flat_map(|seed| [Token::make_keyword("REPEATABLE"), Token::LParen, seed, Token::RParen]);
    let respelled = [Token::make_keyword("TABLESAMPLE"), size, Token::make_keyword(unit)].into_iter().chain(seed);
    Some((respelled.collect(), tokens.len() - rest.len()))
}
