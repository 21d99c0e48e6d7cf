//! `CREATE`, `ALTER` and `DROP`.

use super::{Expr, Ident, Name, Query, Statement, Type};
use crate::Span;

/// A kind of thing in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Table,
    View,
    Macro,
    Sequence,
    Type,
    Schema,
}

impl Object {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Table => "TABLE",
            Self::View => "VIEW",
            Self::Macro => "MACRO",
            Self::Sequence => "SEQUENCE",
            Self::Type => "TYPE",
            Self::Schema => "SCHEMA",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Create {
    pub object: Object,
    pub or_replace: bool,
    pub is_temporary: bool,
    pub if_not_exists: bool,
    pub name: Name,
    pub definition: Definition,
    /// The place of clauses about storage, such as `PARTITIONED BY (...)`, which are not read.
    pub storage: Option<Span>,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Table(Vec<Column>, Vec<Constraint>),
    TableAs {
        columns: Vec<Ident>,
        rows: Statement,
        with_data: bool,
    },
    View {
        columns: Vec<Ident>,
        query: Box<Query>,
        recursive: bool,
    },
    /// One for each number or type of arguments.
    Macro(Vec<Macro>),
    Sequence(Vec<SequenceOption>),
    Type(Type),
    /// `ENUM (query)`.
    EnumOfRows(Box<Query>),
    Schema,
}

#[derive(Clone, Debug)]
pub struct Column {
    /// In `ADD COLUMN`, it may be a path to a new field.
    pub name: Name,
    /// A generated column needs none.
    pub data_type: Option<Type>,
    pub constraints: Vec<Constraint>,
}

/// What may follow a column's type, or stand among the columns.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub name: Option<Ident>,
    pub kind: ConstraintKind,
    pub span: Span,
}

/// The lists of a table's own columns are empty where the constraint follows one.
#[derive(Clone, Debug)]
pub enum ConstraintKind {
    Null,
    NotNull,
    Default(Expr),
    Generated { value: Expr, is_stored: bool },
    Collate(Name),
    Compression(Ident),
    Check(Expr),
    Unique(Vec<Ident>),
    PrimaryKey(Vec<Ident>),
    ForeignKey(ForeignKey),
}

#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub columns: Vec<Ident>,
    pub table: Name,
    pub referenced: Vec<Ident>,
    /// Words such as `CASCADE` or `SET NULL`.
    pub on_update: Option<&'static str>,
    pub on_delete: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Macro {
    pub parameters: Vec<MacroParameter>,
    pub body: MacroBody,
}

#[derive(Clone, Debug)]
pub struct MacroParameter {
    pub name: Ident,
    pub data_type: Option<Type>,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum MacroBody {
    Value(Expr),
    Table(Box<Query>),
}

#[derive(Clone, Debug)]
pub enum SequenceOption {
    Start(Expr),
    Increment(Expr),
    MinValue(Option<Expr>),
    MaxValue(Option<Expr>),
    Cycle(bool),
    OwnedBy(Name),
}

#[derive(Clone, Debug)]
pub struct Alter {
    pub object: Object,
    pub if_exists: bool,
    pub name: Name,
    pub alterations: Vec<(Alteration, Span)>,
}

#[derive(Clone, Debug)]
pub enum Alteration {
    Rename(Name),
    AddColumn {
        column: Column,
        if_not_exists: bool,
    },
    DropColumn {
        column: Name,
        if_exists: bool,
    },
    RenameColumn(Name, Ident),
    SetType {
        column: Name,
        to: Option<Type>,
        using: Option<Expr>,
    },
    /// With no value, `DROP DEFAULT`.
    SetDefault(Name, Option<Expr>),
    /// If false, `DROP NOT NULL`.
    SetNotNull(Name, bool),
    AddConstraint(Constraint),
    DropConstraint {
        name: Ident,
        if_exists: bool,
    },
    Sequence(Vec<SequenceOption>),
    /// `SET` or `RESET` of something about storage, which is not read.
    Storage,
}

#[derive(Clone, Debug)]
pub struct Drop {
    pub object: Object,
    pub if_exists: bool,
    pub names: Vec<Name>,
    pub cascade: bool,
}
