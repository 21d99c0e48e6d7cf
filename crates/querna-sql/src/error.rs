//! Mistakes in a statement, and where they stand.

use std::ops::Range;

use querna_parser::{Problem, TextSpan};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to parse or bind a statement.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    cause: Box<Reason>,
    span: TextSpan,
}

/// What went wrong.
#[derive(Debug, thiserror::Error)]
pub enum Reason {
    /// The text is not SQL.
    #[error("syntax error: {0}")]
    Syntax(String),
    /// The statement names something that does not exist, or breaks a rule of SQL.
    #[error("{0}")]
    Invalid(String),
    /// The statement is past one of the [limits](crate::limits).
    #[error("{0}")]
    TooLarge(String),
    /// Typing an expression or opening a table failed.
    #[error(transparent)]
    Plan(querna_source::Error),
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Reason::Invalid(message.into()).into()
    }

    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        querna_source::Error::unsupported(what).into()
    }

    pub(crate) fn too_large(what: &str, limit: usize) -> Self {
        Reason::TooLarge(format!("{what}: the limit is {limit}")).into()
    }

    /// Says that there is no such `kind` of thing, and suggests the nearest of the `known` names.
    pub fn unknown(kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let wanted = name.to_lowercase();
        let likeness = |known: &str| likeness(&wanted, &known.to_lowercase());
        let scored = known.into_iter().map(|known| (likeness(known.as_ref()), known.as_ref().to_owned()));
        let nearest = scored.filter(|(score, _)| *score >= 0.4).max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        let hint = nearest.map(|(_, nearest)| format!("; did you mean \"{nearest}\"?")).unwrap_or_default();
        Self::invalid(format!("there is no {kind} \"{name}\"{hint}"))
    }

    /// Sets the place, unless a more exact one is known.
    pub(crate) fn at(self, span: TextSpan) -> Self {
        if self.span == TextSpan::NOWHERE { Self { span, ..self } } else { self }
    }

    /// Forgets a place that lies in another text, such as a view's.
    pub(crate) fn elsewhere(self) -> Self {
        Self { span: TextSpan::NOWHERE, ..self }
    }

    /// The bytes of the statement's text that the error is about.
    pub fn place(&self) -> Option<Range<usize>> {
        (self.span != TextSpan::NOWHERE).then(|| self.span.range())
    }

    /// What went wrong.
    pub fn into_cause(self) -> Reason {
        *self.cause
    }
}

/// From 0 to 1. People often type a part of a name, as `fare` for `fare_amount`, which no count of edits finds near.
fn likeness(wanted: &str, known: &str) -> f64 {
    let by_edits = strsim::normalized_damerau_levenshtein(wanted, known);
    let is_part = wanted.len() >= 3 && known.contains(wanted) || known.split(['_', ' ']).any(|word| word == wanted);
    if is_part { 0.6 + 0.4 * by_edits } else { by_edits }
}

impl From<Reason> for Error {
    fn from(cause: Reason) -> Self {
        Self { cause: Box::new(cause), span: TextSpan::NOWHERE }
    }
}

impl From<querna_source::Error> for Error {
    fn from(error: querna_source::Error) -> Self {
        Reason::Plan(error).into()
    }
}

impl From<querna_source::Failure> for Error {
    fn from(failure: querna_source::Failure) -> Self {
        Reason::Plan(failure.into()).into()
    }
}

impl From<querna_expr::Error> for Error {
    fn from(error: querna_expr::Error) -> Self {
        Reason::Plan(error.into()).into()
    }
}

impl From<querna_parser::Error> for Error {
    fn from(error: querna_parser::Error) -> Self {
        match *error.problem {
            Problem::Syntax(message) => Reason::Syntax(message).into(),
            Problem::TooLarge(what, limit) => Self::too_large(what, limit),
        }
        .at(error.span)
    }
}

/// Gives a place to the error of a result.
pub(crate) trait At<T> {
    fn at(self, span: TextSpan) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, span: TextSpan) -> Result<T> {
        self.map_err(|error| error.into().at(span))
    }
}
