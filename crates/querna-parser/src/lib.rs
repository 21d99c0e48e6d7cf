//! A lexer and a parser for DuckDB's dialect of SQL.
//!
//! ```
//! use querna_parser::tree::{Body, StatementKind};
//! use querna_parser::{Context, parse_statement};
//!
//! let sql = "FROM orders SELECT price * 2";
//! let (statement, _) = parse_statement(sql, Context::default())?;
//! let StatementKind::Query(query) = statement.unwrap().kind else { panic!() };
//! let Body::Select(select) = query.body else { panic!() };
//! assert_eq!(&sql[select.items[0].value.span.range()], "price * 2");
//! # Ok::<(), querna_parser::Error>(())
//! ```
//!
//! The [`lexer`] cuts any text into pieces. [`Text`] drops the blank ones and pairs the brackets, so that the parser
//! can see in one step what a bracket holds and what follows it. It descends with no second attempt at any subtree,
//! and so takes linear time. Long chains of `AND`, `UNION` or `JOIN` are flat in the [`tree`], whose height is
//! within the [`limits`].
//!
//! This crate knows no function, type or table, and nothing of what the engine can run.

mod error;
mod keywords;
pub mod lexer;
pub mod limits;
mod parse;
mod span;
mod text;
#[expect(missing_docs, reason = "a part that is named for its clause or its role needs no comment")]
pub mod tree;
mod unquote;

pub use error::{Error, Problem, Result};
pub use keywords::is_plain_name;
pub use parse::{Context, parse_expr, parse_statement};
pub use span::TextSpan;
pub use text::Text;
