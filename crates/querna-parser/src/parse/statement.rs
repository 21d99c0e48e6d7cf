//! Tells statements apart, and reads the short ones.

use super::Parser;
use crate::tree::{ExprKind, Ident, Literal, ParsedExpr, ParsedStatement, Setting, StatementKind, TableKind, TableRef};
use crate::{Result, TextSpan};

/// The statements that are known by their first words alone.
const OTHERS: [&str; 17] = [
    "ANALYSE",
    "ANALYZE",
    "ATTACH",
    "CHECKPOINT",
    "COMMENT",
    "CONNECT",
    "COPY FROM DATABASE",
    "DETACH",
    "DISCONNECT",
    "EXPORT",
    "FORCE CHECKPOINT",
    "FORCE INSTALL",
    "IMPORT",
    "INSTALL",
    "LOAD",
    "PRAGMA",
    "VACUUM",
];

impl Parser<'_> {
    pub fn statement(&mut self) -> Result<ParsedStatement> {
        if self.starts_query(0) || self.word == "(" {
            return self.query_or_change();
        }
        let start = self.span();
        if let Some(words) = self.eat_any(&OTHERS) {
            return Ok(ParsedStatement { kind: self.other(words.into()), span: self.since(start) });
        }
        let rest: fn(&mut Self) -> Result<StatementKind> = match self.word {
            "INSERT" | "UPDATE" | "DELETE" | "TRUNCATE" | "MERGE" => return self.query_or_change(),
            "CREATE" => Self::create,
            "ALTER" => Self::alter,
            "DROP" => Self::drop,
            "COPY" => Self::copy,
            "EXPLAIN" => Self::explain,
            "SET" => |parser| parser.set(true),
            "RESET" => |parser| parser.set(false),
            "USE" => Self::use_schema,
            "CALL" => Self::call_statement,
            "PREPARE" => Self::prepare,
            "EXECUTE" => Self::execute,
            "DEALLOCATE" => Self::deallocate,
            "BEGIN" | "START" => Self::begin,
            "COMMIT" | "END" => |parser| Ok(parser.transaction(StatementKind::Commit)),
            "ROLLBACK" | "ABORT" => |parser| Ok(parser.transaction(StatementKind::Rollback)),
            _ => return self.expected("a statement"),
        };
        self.keyword();
        Ok(ParsedStatement { kind: rest(self)?, span: self.since(start) })
    }

    /// The statements that `WITH` may start.
    fn query_or_change(&mut self) -> Result<ParsedStatement> {
        let (start, with) = (self.span(), self.with()?);
        let kind = match self.word {
            "INSERT" | "UPDATE" | "DELETE" | "TRUNCATE" | "MERGE" => StatementKind::Change(self.change(with)?),
            _ => StatementKind::Query(self.query_after(start, with)?),
        };
        Ok(ParsedStatement { kind, span: self.since(start) })
    }

    /// Passes over the rest of a statement that starts with these words.
    pub fn other(&mut self, words: String) -> StatementKind {
        self.skip_rest();
        StatementKind::Other(words)
    }

    fn explain(&mut self) -> Result<StatementKind> {
        let analyze = self.eat_any(&["ANALYZE", "ANALYSE"]).is_some();
        let has_options = self.word == "(" && self.is_label(1) && !self.token().holds_query;
        let options = self.when(has_options, |parser| parser.bracketed_list(Self::option))?.unwrap_or_default();
        Ok(StatementKind::Explain { analyze, options, statement: Box::new(self.nested(Self::statement)?) })
    }

    fn set(&mut self, has_value: bool) -> Result<StatementKind> {
        let has_scope = self.is_label(1) && self.word_at(1) != "TO";
        let scope = has_scope.then(|| self.eat_any(&["VARIABLE", "GLOBAL", "SESSION", "LOCAL"])).flatten();
        let start = self.span();
        let name = if self.eat("TIME ZONE") {
            Ident { value: "TimeZone".into(), span: self.since(start) }
        } else {
            let has_sign = has_value && !(self.word == "SCHEMA" && self.is_text(1));
            let name = self.label()?;
            if has_sign && self.eat_any(&["=", "TO"]).is_none() {
                return self.expected("= or TO");
            }
            name
        };
        let has_value = has_value && !self.eat("DEFAULT") && !(name.is("TimeZone") && self.eat("LOCAL"));
        let setting = Setting { name, value: self.when(has_value, Self::setting_value)? };
        Ok(StatementKind::Set { is_variable: scope == Some("VARIABLE"), setting: Box::new(setting) })
    }

    fn use_schema(&mut self) -> Result<StatementKind> {
        let schema = self.name()?;
        let value = ParsedExpr { span: schema.span(), kind: ExprKind::Literal(Literal::Text(schema.to_string())) };
        let setting = Setting { name: Ident::new("schema"), value: Some(value) };
        Ok(StatementKind::Set { is_variable: false, setting: Box::new(setting) })
    }

    fn call_statement(&mut self) -> Result<StatementKind> {
        let (start, name, arguments) = (self.span(), self.name()?, self.arguments()?);
        let kind = TableKind::Function { name, arguments, with_ordinality: false };
        Ok(StatementKind::Call(Box::new(TableRef { kind, alias: None, sample: None, span: self.since(start) })))
    }

    /// Several values are a row.
    fn setting_value(&mut self) -> Result<ParsedExpr> {
        let (start, values) = (self.span(), self.list(Self::option_value)?);
        Ok(self.one_or_row(start, values))
    }

    pub fn one_or_row(&self, start: TextSpan, values: Vec<ParsedExpr>) -> ParsedExpr {
        match <[ParsedExpr; 1]>::try_from(values) {
            Ok([value]) => value,
            Err(values) => ParsedExpr { kind: ExprKind::Row(values), span: self.since(start) },
        }
    }

    fn prepare(&mut self) -> Result<StatementKind> {
        let name = self.ident()?;
        let types = self.when(self.word == "(", |parser| parser.bracketed_list(Self::data_type))?.unwrap_or_default();
        self.expect("AS")?;
        Ok(StatementKind::Prepare { name, types, statement: Box::new(self.nested(Self::statement)?) })
    }

    fn execute(&mut self) -> Result<StatementKind> {
        Ok(StatementKind::Execute(self.ident()?, self.when(self.word == "(", Self::arguments)?.unwrap_or_default()))
    }

    fn deallocate(&mut self) -> Result<StatementKind> {
        self.eat("PREPARE");
        self.ident().map(StatementKind::Deallocate)
    }

    fn begin(&mut self) -> Result<StatementKind> {
        self.eat_any(&["TRANSACTION", "WORK"]);
        Ok(StatementKind::Begin { read_only: self.eat_any(&["READ ONLY", "READ WRITE"]) == Some("READ ONLY") })
    }

    fn transaction(&mut self, ending: StatementKind) -> StatementKind {
        self.eat_any(&["TRANSACTION", "WORK"]);
        ending
    }
}
