//! `INSERT`, `UPDATE`, `DELETE`, `TRUNCATE` and `MERGE`.

use super::Parser;
use crate::tree::{
    Assignment, Change, ChangeKind, ConflictAction, Insert, MergeAction, MergeBranch, MergeRows, OnConflict, With,
};
use crate::{Result, TextSpan};

impl Parser<'_> {
    pub fn change(&mut self, with: Option<With>) -> Result<Box<Change>> {
        let (start, verb) = (self.span(), self.word);
        self.keyword();
        let shorthand = if verb == "INSERT" { self.conflict_shorthand(start) } else { None };
        match verb {
            "INSERT" | "MERGE" => self.expect("INTO")?,
            "DELETE" => self.expect("FROM")?,
            "TRUNCATE" => _ = self.eat("TABLE"),
            _ => {}
        }
        let table = self.name()?;
        let has_alias = self.eat("AS") || verb != "INSERT" && self.is_ident(0) && self.word != "SET";
        let alias = self.when(has_alias, Self::ident_or_text)?;
        let kind = match verb {
            "INSERT" => ChangeKind::Insert(self.insert(shorthand)?),
            "UPDATE" => ChangeKind::Update {
                assignments: self.assignments()?,
                from: self.list_after("FROM", Self::table)?,
                filter: self.after("WHERE", Self::expr)?,
            },
            "DELETE" => ChangeKind::Delete {
                using: self.list_after("USING", Self::table)?,
                filter: self.after("WHERE", Self::expr)?,
            },
            "MERGE" => self.merge(start)?,
            _ => ChangeKind::Delete { using: Vec::new(), filter: None },
        };
        Ok(Box::new(Change { with, table, alias, kind, returning: self.list_after("RETURNING", Self::item)? }))
    }

    fn conflict_shorthand(&mut self, start: TextSpan) -> Option<OnConflict> {
        let action = self.choose([("OR REPLACE", ConflictAction::Replace), ("OR IGNORE", ConflictAction::Nothing)])?;
        Some(OnConflict { key: Vec::new(), key_filter: None, constraint: None, action, span: self.since(start) })
    }

    fn insert(&mut self, shorthand: Option<OnConflict>) -> Result<Insert> {
        let (by_name, columns) = (self.by_name(), self.column_names()?);
        let by_name = by_name || self.by_name();
        let rows = if self.eat("DEFAULT VALUES") { None } else { Some(self.query()?) };
        let on_conflict = self.when(shorthand.is_none() && self.word == "ON", Self::on_conflict)?.or(shorthand);
        Ok(Insert { columns, by_name, rows, on_conflict })
    }

    fn by_name(&mut self) -> bool {
        self.eat_any(&["BY NAME", "BY POSITION"]) == Some("BY NAME")
    }

    fn on_conflict(&mut self) -> Result<OnConflict> {
        let start = self.span();
        self.expect("ON CONFLICT")?;
        let (key, key_filter) = (self.column_names()?, self.after("WHERE", Self::expr)?);
        let constraint = self.after("ON CONSTRAINT", Self::ident_or_text)?;
        self.expect("DO")?;
        let action = match self.eat_any(&["NOTHING", "UPDATE"]) {
            Some("NOTHING") => ConflictAction::Nothing,
            Some(_) => ConflictAction::Update(self.assignments()?, self.after("WHERE", Self::expr)?),
            None => return self.expected("NOTHING or UPDATE"),
        };
        Ok(OnConflict { key, key_filter, constraint, action, span: self.since(start) })
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("SET")?;
        self.list(|parser| {
            let columns = parser.one_or_bracketed(Self::name)?;
            parser.expect("=")?;
            Ok(Assignment { columns, value: parser.expr()? })
        })
    }

    fn merge(&mut self, start: TextSpan) -> Result<ChangeKind> {
        self.expect("USING")?;
        let (source, pairing, mut branches) = (self.table()?, self.pairing(start)?, Vec::new());
        while branches.is_empty() || self.word == "WHEN" {
            branches.push(self.merge_branch()?);
        }
        Ok(ChangeKind::Merge { source, pairing, branches })
    }

    fn merge_branch(&mut self) -> Result<MergeBranch> {
        self.expect("WHEN")?;
        let rows = self.choose([
            ("MATCHED", MergeRows::Matched),
            ("NOT MATCHED BY SOURCE", MergeRows::OnlyInTarget),
            ("NOT MATCHED BY TARGET", MergeRows::OnlyInSource),
            ("NOT MATCHED", MergeRows::OnlyInSource),
        ]);
        let rows = rows.ok_or_else(|| self.unexpected("MATCHED or NOT MATCHED"))?;
        let condition = self.after("AND", Self::expr)?;
        self.expect("THEN")?;
        Ok(MergeBranch { rows, condition, action: self.merge_action()? })
    }

    fn merge_action(&mut self) -> Result<MergeAction> {
        let verbs = ["UPDATE SET *", "UPDATE", "INSERT DEFAULT VALUES", "INSERT", "DELETE", "DO NOTHING", "ERROR"];
        Ok(match self.eat_any(&verbs) {
            Some("UPDATE") if self.word == "SET" => MergeAction::Update(self.assignments()?),
            Some("UPDATE" | "UPDATE SET *") => MergeAction::UpdateAll { by_name: self.by_name() },
            Some("INSERT") if matches!(self.word, "(" | "VALUES") => {
                let columns = self.column_names()?;
                self.expect("VALUES")?;
                MergeAction::Insert { columns, values: self.bracketed_list(Self::expr)? }
            }
            Some("INSERT") => {
                let by_name = self.by_name();
                self.eat("*");
                MergeAction::InsertAll { by_name }
            }
            Some("INSERT DEFAULT VALUES") => MergeAction::Insert { columns: Vec::new(), values: Vec::new() },
            Some("DELETE") => MergeAction::Delete,
            Some("DO NOTHING") => MergeAction::Nothing,
            Some(_) => MergeAction::Error(self.when(!self.ends_clause(0), Self::expr)?),
            None => return self.expected("UPDATE, INSERT, DELETE, DO NOTHING or ERROR"),
        })
    }
}
