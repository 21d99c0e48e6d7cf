//! Statements, apart from those that define things.

use super::{
    Alter, Argument, Create, Drop, Ident, Item, Name, OrderKey, Pairing, ParsedExpr, ParsedQuery, TableRef, TypeName,
    With,
};
use crate::TextSpan;

#[derive(Clone, Debug)]
pub struct ParsedStatement {
    pub kind: StatementKind,
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Query(Box<ParsedQuery>),
    Change(Box<Change>),
    Create(Box<Create>),
    Alter(Box<Alter>),
    Drop(Drop),
    Copy(Box<Copy>),
    Explain {
        analyze: bool,
        options: Vec<Setting>,
        statement: Box<ParsedStatement>,
    },
    /// `SET`, or with no value `RESET`. `SET TIME ZONE`, `SET SCHEMA` and `USE` name the settings that they stand for.
    Set {
        is_variable: bool,
        setting: Box<Setting>,
    },
    Prepare {
        name: Ident,
        types: Vec<TypeName>,
        statement: Box<ParsedStatement>,
    },
    /// `CALL` of a table function.
    Call(Box<TableRef>),
    Execute(Ident, Vec<Argument>),
    Deallocate(Ident),
    Begin {
        read_only: bool,
    },
    Commit,
    Rollback,
    /// A statement about databases, extensions and the like. It is known by its first words, and not read.
    Other(String),
}

/// `name` or `name value`, in a list of options.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: Ident,
    pub value: Option<ParsedExpr>,
}

#[derive(Clone, Debug)]
pub struct Copy {
    pub rows: Copied,
    /// Whether the file is read, and not written.
    pub is_from: bool,
    pub path: ParsedExpr,
    /// The old forms with no brackets are given as the options that they stand for.
    pub options: Vec<Setting>,
    /// The option `ORDER_BY (...)`.
    pub order: Vec<OrderKey>,
}

#[derive(Clone, Debug)]
pub enum Copied {
    Table(Name, Vec<Ident>),
    Query(Box<ParsedQuery>),
}

/// A change to the rows of a table.
#[derive(Clone, Debug)]
pub struct Change {
    pub with: Option<With>,
    pub table: Name,
    pub alias: Option<Ident>,
    pub kind: ChangeKind,
    pub returning: Vec<Item>,
}

#[derive(Clone, Debug)]
pub enum ChangeKind {
    Insert(Insert),
    Update {
        assignments: Vec<Assignment>,
        from: Vec<TableRef>,
        filter: Option<ParsedExpr>,
    },
    /// `DELETE`, or `TRUNCATE`.
    Delete {
        using: Vec<TableRef>,
        filter: Option<ParsedExpr>,
    },
    Merge {
        source: TableRef,
        pairing: Pairing,
        branches: Vec<MergeBranch>,
    },
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub columns: Vec<Ident>,
    pub by_name: bool,
    /// `DEFAULT VALUES` has none.
    pub rows: Option<Box<ParsedQuery>>,
    pub on_conflict: Option<OnConflict>,
}

/// `column = value`, or `(a, b) = row`. A column may be followed by its fields.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub columns: Vec<Name>,
    pub value: ParsedExpr,
}

/// `ON CONFLICT`, `OR IGNORE` or `OR REPLACE`.
#[derive(Clone, Debug)]
pub struct OnConflict {
    pub key: Vec<Ident>,
    pub key_filter: Option<ParsedExpr>,
    pub constraint: Option<Ident>,
    pub action: ConflictAction,
    pub span: TextSpan,
}

#[derive(Clone, Debug)]
pub enum ConflictAction {
    Nothing,
    Replace,
    Update(Vec<Assignment>, Option<ParsedExpr>),
}

/// `WHEN ... THEN ...`.
#[derive(Clone, Debug)]
pub struct MergeBranch {
    pub rows: MergeRows,
    pub condition: Option<ParsedExpr>,
    pub action: MergeAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeRows {
    Matched,
    /// `NOT MATCHED [BY TARGET]`.
    OnlyInSource,
    /// `NOT MATCHED BY SOURCE`.
    OnlyInTarget,
}

#[derive(Clone, Debug)]
pub enum MergeAction {
    Update(Vec<Assignment>),
    /// Takes every column from the source.
    UpdateAll {
        by_name: bool,
    },
    /// `DEFAULT VALUES` has neither columns nor values.
    Insert {
        columns: Vec<Ident>,
        values: Vec<ParsedExpr>,
    },
    InsertAll {
        by_name: bool,
    },
    Delete,
    Nothing,
    Error(Option<ParsedExpr>),
}
