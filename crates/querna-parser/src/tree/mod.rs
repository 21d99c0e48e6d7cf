//! The syntax tree. It holds what was written, and leaves out only words that mean nothing, such as `OUTER`.

mod definition;
mod expr;
mod query;
mod statement;

pub use self::definition::*;
pub use self::expr::*;
pub use self::query::*;
pub use self::statement::*;
use crate::TextSpan;

/// One name, without its quotes.
#[derive(Clone, Debug)]
pub struct Ident {
    pub value: String,
    pub span: TextSpan,
}

impl Ident {
    /// A name that stands in no text.
    pub fn new(value: impl Into<String>) -> Self {
        Self { value: value.into(), span: TextSpan::NOWHERE }
    }

    /// Names ignore the case of ASCII letters, in quotes too.
    pub fn is(&self, name: &str) -> bool {
        self.value.eq_ignore_ascii_case(name)
    }
}

/// A name with dots in it, such as `schema.table`.
#[derive(Clone, Debug)]
pub struct Name {
    pub qualifiers: Vec<Ident>,
    pub last: Ident,
}

impl Name {
    pub fn span(&self) -> TextSpan {
        self.qualifiers.first().unwrap_or(&self.last).span.to(self.last.span)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Ident> {
        self.qualifiers.iter().chain([&self.last])
    }

    /// The name, if it has one part.
    pub fn as_single(&self) -> Option<&Ident> {
        self.qualifiers.is_empty().then_some(&self.last)
    }
}

impl From<Ident> for Name {
    fn from(last: Ident) -> Self {
        Self { qualifiers: Vec::new(), last }
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.qualifiers.iter().try_for_each(|qualifier| write!(formatter, "{}.", qualifier.value))?;
        formatter.write_str(&self.last.value)
    }
}

/// A type as it is written.
#[derive(Clone, Debug)]
pub struct TypeName {
    pub kind: TypeKind,
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    /// `DECIMAL(4, 1)` or `ENUM('a', 'b')`. A name of several words has one space between them.
    Named(Name, Vec<ParsedExpr>),
    /// `INT[]`.
    List(Box<TypeName>),
    /// `INT[3]`.
    Array(Box<TypeName>, Box<ParsedExpr>),
    Struct(Vec<(Ident, TypeName)>),
    Union(Vec<(Ident, TypeName)>),
    Tuple(Vec<TypeName>),
    Map(Vec<TypeName>),
    Collated(Box<TypeName>, Name),
}
