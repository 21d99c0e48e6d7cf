//! Why a text does not parse, and where.

use crate::TextSpan;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to parse.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct Error {
    /// What is wrong.
    pub problem: Box<Problem>,
    /// The first token that cannot be right.
    pub span: TextSpan,
}

/// What is wrong with a text.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// It is not SQL.
    #[error("syntax error: {0}")]
    Syntax(String),
    /// It is past one of the [limits](crate::limits).
    #[error("{0}: the limit is {1}")]
    TooLarge(&'static str, usize),
}

impl Error {
    pub(crate) fn syntax(message: impl Into<String>, span: TextSpan) -> Self {
        Self { problem: Box::new(Problem::Syntax(message.into())), span }
    }

    pub(crate) fn too_large(what: &'static str, limit: usize, span: TextSpan) -> Self {
        Self { problem: Box::new(Problem::TooLarge(what, limit)), span }
    }
}
