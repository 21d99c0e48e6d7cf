//! Frees the words that sqlparser keeps for other dialects, so that they can name columns as they can in DuckDB.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) fn free_names(tokens: &mut [TokenWithSpan]) {
    for position in 0..tokens.len() {
        let previous = position.checked_sub(1).map(|previous| &tokens[previous].token);
        let next = tokens.get(position + 1).map_or(&Token::EOF, |next| &next.token);
        let is_name = matches!(&tokens[position].token, Token::Word(word) if is_name(word.keyword, previous, next));
        if let (true, Token::Word(word)) = (is_name, &mut tokens[position].token) {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

fn is_name(keyword: Keyword, previous: Option<&Token>, next: &Token) -> bool {
    use Keyword::*;
    match keyword {
        CLUSTER | CONNECT | DISTRIBUTE | MINUS | SORT | TOP => true,
        EXCLUDE => previous != Some(&Token::Mul),
        VALUES => *next != Token::LParen,
        VIEW => {
            !matches!(previous, Some(Token::Word(word)) if matches!(word.keyword, CREATE | DROP | REPLACE | TEMP | TEMPORARY))
        }
        // Before anything but a value it is a name, or the type, which the binder knows by its name.
        INTERVAL => match next {
            Token::Word(word) => {
                matches!(
                    word.keyword,
                    AND | AS | ASC | BETWEEN | DESC | FROM | GROUP | IN | IS | LIMIT | OR | ORDER | WHERE
                )
            }
            Token::SingleQuotedString(_) | Token::Number(..) | Token::Placeholder(_) | Token::LParen | Token::Minus => {
                false
            }
            _ => true,
        },
        _ => false,
    }
}
