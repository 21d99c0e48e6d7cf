//! Cuts text into tokens, and refuses what would make a tree too deep to walk or drop.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};

use super::dialect::Querna;
use super::{is_word, short_forms, words};
use crate::{Cause, Error, Result, limits};

/// A longer text may be one literal.
const MOST_PRESIZED_TOKENS: usize = 4096;

/// The tokens of `sql` without white space, and a bound on the height of their tree. `**` is one token, and each `?`
/// has become a numbered parameter.
pub(super) fn tokenize(sql: &str) -> Result<(Vec<TokenWithSpan>, usize)> {
    // Each space is a token too, and growing a list of tokens copies much.
    let mut raw = Vec::with_capacity((sql.len() / 2).min(MOST_PRESIZED_TOKENS));
    Tokenizer::new(&Querna, sql).tokenize_with_location_into_buf(&mut raw).map_err(|error| {
        Error::from(Cause::Syntax(error.message.to_lowercase())).at(Span::new(error.location, error.location))
    })?;
    let mut tokens: Vec<TokenWithSpan> = Vec::with_capacity(raw.len() / 2);
    let mut parameters = 0;
    for TokenWithSpan { token, span } in raw {
        match (token, tokens.last_mut()) {
            (Token::Whitespace(_), _) => {}
            (Token::Mul, Some(last)) if last.token == Token::Mul && last.span.end == span.start => {
                last.token = Token::CustomBinaryOperator("**".into());
            }
            (Token::Placeholder(name), _) if name == "?" => {
                parameters += 1;
                tokens.push(TokenWithSpan::new(Token::Placeholder(format!("${parameters}")), span));
            }
            (Token::EscapedStringLiteral(text), _) => {
                tokens.push(TokenWithSpan::new(Token::SingleQuotedString(text), span))
            }
            (token, _) => tokens.push(TokenWithSpan::new(token, span)),
        }
    }
    refuse_unparsed_forms(&tokens)?;
    words::free_names(&mut tokens);
    let height = checked_height(&tokens)?;
    Ok((short_forms::respell(sql, &tokens)?, height))
}

/// Names the forms of DuckDB that the parser would call a syntax error, or take for an alias.
fn refuse_unparsed_forms(tokens: &[TokenWithSpan]) -> Result<()> {
    const FORMS: &[[&str; 2]] = &[
        ["GLOBAL", "JOIN"],
        ["GLOBAL", "LEFT"],
        ["GLOBAL", "INNER"],
        ["GLOBAL", "RIGHT"],
        ["GLOBAL", "FULL"],
        ["POSITIONAL", "JOIN"],
        ["EXCLUDE", "CURRENT"],
        ["EXCLUDE", "GROUP"],
        ["EXCLUDE", "TIES"],
    ];
    for pair in tokens.windows(2) {
        if let Some(form) =
            FORMS.iter().find(|form| is_word(&pair[0].token, form[0]) && is_word(&pair[1].token, form[1]))
        {
            return Err(Error::unsupported(form.join(" ")).at(pair[0].span.union(&pair[1].span)));
        }
    }
    Ok(())
}

/// An upper bound on the height of the tree for the tokens within one pair of brackets.
#[derive(Default)]
struct Height {
    /// `UNION` and its like, which chain across commas.
    set_operators: usize,
    /// The greatest height among the items before the last comma.
    earlier_items: usize,
    /// The tokens since that comma.
    tokens: usize,
    /// The greatest height among the brackets since that comma.
    brackets: usize,
}

impl Height {
    fn of_items(&self) -> usize {
        self.earlier_items.max(self.tokens + self.brackets)
    }

    fn total(&self) -> usize {
        self.set_operators + self.of_items()
    }
}

/// The parser limits its own recursion, but builds `a + b + c + ...` in a loop, to any height.
fn checked_height(tokens: &[TokenWithSpan]) -> Result<usize> {
    let (mut enclosing, mut height, mut greatest) = (Vec::new(), Height::default(), 0);
    for token in tokens {
        height.tokens += 1;
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => enclosing.push(std::mem::take(&mut height)),
            Token::RParen | Token::RBracket | Token::RBrace => {
                if let Some(outer) = enclosing.pop() {
                    height = Height { brackets: outer.brackets.max(height.total()), ..outer };
                }
            }
            Token::Comma => height = Height { earlier_items: height.of_items(), tokens: 0, brackets: 0, ..height },
            Token::Word(word) if matches!(word.keyword, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT) => {
                height.set_operators += 1;
            }
            _ => {}
        }
        if enclosing.len() > limits::NESTING {
            return Err(Error::too_large("brackets are nested too deeply", limits::NESTING).at(token.span));
        }
        greatest = height.total().max(greatest);
        if greatest > limits::CHAIN_TOKENS {
            return Err(
                Error::too_large("a chain of operators has too many tokens", limits::CHAIN_TOKENS).at(token.span)
            );
        }
    }
    Ok(greatest)
}
