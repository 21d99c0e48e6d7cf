//! Cuts half-typed SQL into pieces for highlighting, completion and the like. It never fails, and loses no byte.

/// The words that are highlighted and completed as keywords.
pub const KEYWORDS: &str = "ALL ANALYZE AND ANTI ANY AS ASC BETWEEN BIGINT BOOLEAN BY CASE CAST COPY CREATE CROSS CUBE \
    CURRENT DATE DECIMAL DESC DESCRIBE DISTINCT DOUBLE DROP ELSE END EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FILTER FIRST \
    FOLLOWING FORMAT FROM FULL GROUP GROUPING HAVING IF ILIKE IN INNER INSERT INTEGER INTERSECT INTERVAL INTO IS JOIN \
    LAST LATERAL LEFT LIKE LIMIT NATURAL NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER PARTITION PIVOT PRECEDING QUALIFY \
    RANGE RENAME REPLACE RESET RIGHT ROLLUP ROW ROWS SELECT SEMI SET SETS SHOW SUMMARIZE TABLE TABLES THEN TIMESTAMP TO \
    TRUE TRY_CAST UNBOUNDED UNION UNPIVOT USING VALUES VARCHAR VIEW WHEN WHERE WINDOW WITH";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    QuotedName,
    Text,
    Number,
    Comment,
    Other,
}

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}

pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The first piece of SQL that is neither white space nor a comment.
pub fn first_word(sql: &str) -> Option<&str> {
    lexemes(sql).find(|(kind, text)| *kind != Kind::Comment && !text.trim().is_empty()).map(|(_, text)| text)
}

/// A quote or a comment that is not closed runs to the end.
pub fn lexemes(mut sql: &str) -> impl Iterator<Item = (Kind, &str)> {
    std::iter::from_fn(move || {
        let through = |start: usize, end: &str| sql[start..].find(end).map(|position| start + position + end.len());
        let (kind, length) = match sql.chars().next()? {
            '\'' => (Kind::Text, through(1, "'")),
            '"' => (Kind::QuotedName, through(1, "\"")),
            '-' if sql.starts_with("--") => (Kind::Comment, sql.find('\n')),
            '/' if sql.starts_with("/*") => (Kind::Comment, through(2, "*/")),
            '0'..='9' => (Kind::Number, sql.find(|c| !is_in_word(c) && c != '.')),
            c if is_in_word(c) => (Kind::Word, sql.find(|c| !is_in_word(c))),
            c => (Kind::Other, Some(c.len_utf8())),
        };
        let (lexeme, rest) = sql.split_at(length.unwrap_or(sql.len()));
        sql = rest;
        Some((kind, lexeme))
    })
}
