//! A statement's text as tokens, with its brackets paired.

use crate::keywords::{self, Class};
use crate::lexer::{Kind, lexemes};
use crate::unquote::unquote;
use crate::{Error, Result, TextSpan, limits};

/// A lexeme that is not blank. The one [`Kind::Space`] is the empty token at the end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub class: Class,
    pub span: TextSpan,
    /// For an opening bracket, the position of the token that closes it. For `?`, its number.
    pub link: u32,
    /// Whether this is a `(` with a query in it, and nothing else.
    pub holds_query: bool,
    /// Whether the parser took it as a keyword.
    pub is_keyword: bool,
    /// Whether the next token belongs right behind it, as a call's bracket does behind its name.
    pub is_tight: bool,
}

impl Token {
    fn new(kind: Kind, class: Class, span: TextSpan) -> Self {
        Self { kind, class, span, link: 0, holds_query: false, is_keyword: false, is_tight: false }
    }
}

/// The text that the spans of a tree lie in.
#[derive(Debug, Default)]
pub struct Text {
    sql: String,
    pub(crate) tokens: Vec<Token>,
}

/// A longer text may be one literal.
const MOST_PRESIZED_TOKENS: usize = 4096;

impl Text {
    /// `upper` is `sql` with its ASCII letters in upper case.
    pub(crate) fn new(sql: &str, upper: &str, mut question_marks: u32) -> Result<Self> {
        if sql.len() > limits::TEXT_BYTES {
            return Err(Error::too_large("the statement has too many bytes", limits::TEXT_BYTES, TextSpan::NOWHERE));
        }
        let mut tokens = Vec::with_capacity((sql.len() / 3 + 2).min(MOST_PRESIZED_TOKENS));
        let mut end = 0;
        for lexeme in lexemes(sql) {
            let span = TextSpan { start: end, end: end + lexeme.text.len() as u32 };
            end = span.end;
            if lexeme.is_open {
                return Err(unterminated(lexeme.kind, span));
            }
            if !lexeme.is_blank() {
                let class =
                    if lexeme.kind == Kind::Word { keywords::class(&upper[span.range()]) } else { Class::Anything };
                question_marks += u32::from(lexeme.text == "?");
                tokens.push(Token { link: question_marks, ..Token::new(lexeme.kind, class, span) });
            }
        }
        let end = tokens.last().map_or(0, |last: &Token| last.span.end);
        tokens.push(Token::new(Kind::Space, Class::Anything, TextSpan { start: end, end }));
        let mut text = Self { sql: sql.to_owned(), tokens };
        text.pair_brackets(upper)?;
        Ok(text)
    }

    /// What is written at a place.
    pub fn at(&self, span: TextSpan) -> &str {
        self.sql.get(span.range()).unwrap_or_default()
    }

    /// Whether this word stands anywhere in the text, outside quotes and comments.
    pub fn has_word(&self, word: &str) -> bool {
        self.tokens
            .iter()
            .any(|token| token.span.range().len() == word.len() && self.at(token.span).eq_ignore_ascii_case(word))
    }

    /// What is written at a place, with keywords in upper case, no comments, and the usual spaces.
    pub fn tidy(&self, span: TextSpan) -> String {
        let first = self.tokens.partition_point(|token| token.span.start < span.start);
        let pairs = self.tokens[first..].windows(2).take_while(|pair| pair[0].span.end <= span.end);
        let (mut tidy, mut is_tight) = (String::new(), true);
        for (token, next) in pairs.map(|pair| (pair[0], self.at(pair[1].span))) {
            let written = self.at(token.span);
            if written == "," && matches!(next, ")" | "]" | "}") {
                continue;
            }
            if !is_tight && !matches!(written, ")" | "]" | "}" | "," | "." | ":" | "::") {
                tidy.push(' ');
            }
            is_tight = token.is_tight || matches!(written, "(" | "[" | "{" | "." | "::");
            let is_truth = || ["true", "false"].iter().any(|truth| written.eq_ignore_ascii_case(truth));
            match written {
                "!=" => tidy.push_str("<>"),
                "==" => tidy.push('='),
                "?" => tidy.push_str(&format!("${}", token.link)),
                _ if token.kind == Kind::Text && written.starts_with(['e', 'E']) => {
                    tidy.extend(["'", &unquote(written).unwrap_or_default().replace('\'', "''"), "'"]);
                }
                _ if token.is_keyword && !tidy.ends_with("IS ") && !tidy.ends_with("IS NOT ") && is_truth() => {
                    tidy.push_str(&written.to_ascii_lowercase());
                }
                _ if token.is_keyword => tidy.push_str(&written.to_ascii_uppercase()),
                _ => tidy.push_str(written),
            }
        }
        tidy
    }

    /// The token at a position if it is a word or a symbol, in upper case, and otherwise nothing.
    pub(crate) fn word<'a>(&self, upper: &'a str, position: usize) -> &'a str {
        match self.tokens.get(position) {
            Some(Token { kind: Kind::Word | Kind::Symbol, span, .. }) => &upper[span.range()],
            _ => "",
        }
    }

    /// Whether the token at a position is the first word of a query.
    pub(crate) fn starts_query(&self, upper: &str, position: usize) -> bool {
        match self.word(upper, position) {
            "SELECT" | "FROM" | "WITH" | "TABLE" | "DESCRIBE" | "DESC" | "SHOW" | "SUMMARIZE" => true,
            "PIVOT" | "PIVOT_WIDER" | "UNPIVOT" | "PIVOT_LONGER" => true,
            "VALUES" => self.word(upper, position + 1) == "(",
            _ => false,
        }
    }

    /// Brackets that do not match are left for the parser to complain of. The end closes all that are open.
    fn pair_brackets(&mut self, upper: &str) -> Result<()> {
        // Each open bracket, with the length of the run of tokens with no comma that it ends.
        let (mut open, mut run) = (Vec::new(), 0);
        for position in 0..self.tokens.len() {
            run += 1;
            match self.word(upper, position) {
                "(" | "[" | "{" => open.push((position, run)),
                ")" | "]" | "}" => {
                    if let Some((opening, outer_run)) = open.pop() {
                        self.close(upper, opening, position);
                        run = outer_run;
                    }
                }
                "," => run = open.last().map_or(0, |&(_, outer_run)| outer_run),
                _ => {}
            }
            let span = self.tokens[position].span;
            if open.len() > limits::NESTING {
                return Err(Error::too_large("brackets are nested too deeply", limits::NESTING, span));
            }
            if run > limits::CHAIN_TOKENS {
                return Err(Error::too_large("a chain of operators has too many tokens", limits::CHAIN_TOKENS, span));
            }
        }
        while let Some((opening, _)) = open.pop() {
            self.close(upper, opening, self.tokens.len() - 1);
        }
        Ok(())
    }

    /// `((SELECT 1) UNION ...)` holds a query, and `((SELECT 1) + 1)` does not.
    fn close(&mut self, upper: &str, opening: usize, closing: usize) {
        let first = self.tokens[opening + 1];
        let goes_on_as_query = || {
            let next = self.word(upper, first.link as usize + 1);
            matches!(next, ")" | "UNION" | "EXCEPT" | "INTERSECT" | "ORDER" | "LIMIT" | "OFFSET" | "FETCH")
        };
        let holds_query = self.word(upper, opening) == "("
            && (self.starts_query(upper, opening + 1) || first.holds_query && goes_on_as_query());
        self.tokens[opening] = Token { link: closing as u32, holds_query, ..self.tokens[opening] };
    }
}

fn unterminated(kind: Kind, span: TextSpan) -> Error {
    let what = match kind {
        Kind::Comment => "comment",
        Kind::QuotedName => "name in double quotes",
        _ => "string",
    };
    Error::syntax(format!("unterminated {what}"), TextSpan { end: span.start + 1, ..span })
}
