//! The words that cannot be names everywhere, as `duckdb_keywords()` classes them.
//!
//! All other keywords, such as `MERGE` or `YEAR`, are keywords only where the grammar looks for them.

use crate::lexer::{Kind, lexemes};

/// What a word may name without quotes. After a dot or a select list's `AS`, any word is a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Anything,
    FunctionOrType,
    Reserved,
}

macro_rules! any_of {
    ($($word:ident)*) => { $(stringify!($word))|* };
}

/// The class of a word in upper case.
pub(crate) fn class(word: &str) -> Class {
    match word {
        any_of!(
            ALL ANALYSE ANALYZE AND ANY ARRAY AS ASC ASYMMETRIC BOTH CASE CAST CHECK COLLATE COLUMN CONSTRAINT CREATE
            DEFAULT DEFERRABLE DESC DESCRIBE DISTINCT DO ELSE END EXCEPT FALSE FETCH FOR FOREIGN FROM GROUP HAVING IN
            INITIALLY INTERSECT INTO LAMBDA LATERAL LEADING LIMIT NOT NULL OFFSET ON ONLY OR ORDER PIVOT PIVOT_LONGER
            PIVOT_WIDER PLACING PRIMARY QUALIFY REFERENCES RETURNING SELECT SHOW SOME SUMMARIZE SYMMETRIC TABLE THEN TO
            TRAILING TRUE UNION UNIQUE UNPIVOT USING VARIADIC WHEN WHERE WINDOW WITH
        ) => Class::Reserved,
        any_of!(
            ANTI ASOF AT AUTHORIZATION BINARY BY COLLATION CONCURRENTLY CROSS FREEZE FULL GLOB ILIKE INNER IS ISNULL
            JOIN LEFT LIKE NATURAL NOTNULL OUTER OVERLAPS POSITIONAL RIGHT SEMI SIMILAR TABLESAMPLE UNPACK VERBOSE
        ) => Class::FunctionOrType,
        _ => Class::Anything,
    }
}

/// Whether this can name a column or a table without quotes.
pub fn is_plain_name(name: &str) -> bool {
    let is_one_word = lexemes(name).next().is_some_and(|first| first.kind == Kind::Word && first.text == name);
    is_one_word && class(&name.to_ascii_uppercase()) == Class::Anything
}
