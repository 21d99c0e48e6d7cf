//! The words of SQL that the shell looks for, and their quotes.

use querna::text::lexemes;

/// The words that are highlighted and completed as keywords.
pub const KEYWORDS: &str = "ALL ANALYZE AND ANTI ANY AS ASC BETWEEN BIGINT BOOLEAN BY CASE CAST COPY CREATE CROSS CUBE \
    CURRENT DATE DECIMAL DESC DESCRIBE DISTINCT DOUBLE DROP ELSE END EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FILTER FIRST \
    FOLLOWING FORMAT FROM FULL GROUP GROUPING HAVING IF ILIKE IN INNER INSERT INTEGER INTERSECT INTERVAL INTO IS JOIN \
    LAST LATERAL LEFT LIKE LIMIT NATURAL NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER PARTITION PIVOT PRECEDING QUALIFY \
    RANGE RENAME REPLACE RESET RIGHT ROLLUP ROW ROWS SELECT SEMI SET SETS SHOW SUMMARIZE TABLE TABLES THEN TIMESTAMP TO \
    TRUE TRY_CAST UNBOUNDED UNION UNPIVOT USING VALUES VARCHAR VIEW WHEN WHERE WINDOW WITH";

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// The first piece of SQL that is neither white space nor a comment.
pub fn first_word(sql: &str) -> Option<&str> {
    lexemes(sql).find(|lexeme| !lexeme.is_blank()).map(|lexeme| lexeme.text)
}

/// A name as SQL needs it, in quotes unless it is a plain word.
pub fn quoted_name(name: &str) -> String {
    if querna::text::is_plain_name(name) { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// An argument without the quotes around it, if it has any.
pub fn unquoted(argument: &str) -> &str {
    let within = |quote| argument.strip_prefix(quote)?.strip_suffix(quote);
    within('\'').or_else(|| within('"')).unwrap_or(argument)
}

/// What a name or a text stands for, with no quotes around it and none doubled within.
pub fn plain(word: &str) -> String {
    match unquoted(word) {
        inner if inner.len() < word.len() => inner.replace(&word[..1].repeat(2), &word[..1]),
        bare => bare.to_owned(),
    }
}
