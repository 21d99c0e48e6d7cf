//! `CREATE`, `ALTER` and `DROP`.

use super::{Ident, Name, OrderKey, ParsedExpr, ParsedQuery, ParsedStatement, TypeName};
use crate::TextSpan;

/// A kind of thing in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    Table,
    View,
    Macro,
    Sequence,
    Type,
    Schema,
    Index,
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
            Self::Index => "INDEX",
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
    pub definition: ObjectDefinition,
    /// The place of clauses about storage, such as `PARTITIONED BY (...)`, which are not read.
    pub storage: Option<TextSpan>,
}

#[derive(Clone, Debug)]
pub enum ObjectDefinition {
    Table(Vec<ColumnDefinition>, Vec<Constraint>),
    TableAs {
        columns: Vec<Ident>,
        rows: ParsedStatement,
        with_data: bool,
    },
    View {
        columns: Vec<Ident>,
        query: Box<ParsedQuery>,
        recursive: bool,
    },
    /// One for each number or type of arguments.
    Macro(Vec<Macro>),
    Sequence(Vec<SequenceOption>),
    Type(TypeName),
    /// `ENUM (query)`.
    EnumOfRows(Box<ParsedQuery>),
    Schema,
    Index {
        is_unique: bool,
        table: Name,
        keys: Vec<OrderKey>,
        filter: Option<ParsedExpr>,
    },
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    /// In `ADD COLUMN`, it may be a path to a new field.
    pub name: Name,
    /// A generated column needs none.
    pub data_type: Option<TypeName>,
    pub constraints: Vec<Constraint>,
}

/// What may follow a column's type, or stand among the columns.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub name: Option<Ident>,
    pub kind: ConstraintKind,
    pub span: TextSpan,
}

/// The lists of a table's own columns are empty where the constraint follows one.
#[derive(Clone, Debug)]
pub enum ConstraintKind {
    Null,
    NotNull,
    Default(ParsedExpr),
    Generated { value: ParsedExpr, is_stored: bool },
    Collate(Name),
    Compression(Ident),
    Check(ParsedExpr),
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
    pub data_type: Option<TypeName>,
    pub default: Option<ParsedExpr>,
}

#[derive(Clone, Debug)]
pub enum MacroBody {
    Value(ParsedExpr),
    Table(Box<ParsedQuery>),
}

#[derive(Clone, Debug)]
pub enum SequenceOption {
    Start(ParsedExpr),
    Increment(ParsedExpr),
    MinValue(Option<ParsedExpr>),
    MaxValue(Option<ParsedExpr>),
    Cycle(bool),
    OwnedBy(Name),
}

#[derive(Clone, Debug)]
pub struct Alter {
    pub object: Object,
    pub if_exists: bool,
    pub name: Name,
    pub alterations: Vec<(Alteration, TextSpan)>,
}

#[derive(Clone, Debug)]
pub enum Alteration {
    Rename(Name),
    AddColumn {
        column: ColumnDefinition,
        if_not_exists: bool,
    },
    DropColumn {
        column: Name,
        if_exists: bool,
    },
    RenameColumn(Name, Ident),
    SetType {
        column: Name,
        to: Option<TypeName>,
        using: Option<ParsedExpr>,
    },
    /// With no value, `DROP DEFAULT`.
    SetDefault(Name, Option<ParsedExpr>),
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
