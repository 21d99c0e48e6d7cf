//! `COPY`, and lists of options.

use super::Parser;
use crate::Result;
use crate::tree::{Copied, Copy, ExprKind, Ident, Literal, ParsedExpr, Setting, StatementKind};

impl Parser<'_> {
    pub fn copy(&mut self) -> Result<StatementKind> {
        let rows = match self.word {
            "(" => Copied::Query(self.bracketed(Self::query)?),
            _ => Copied::Table(self.name()?, self.column_names()?),
        };
        let is_from = matches!(rows, Copied::Table(..)) && self.eat("FROM");
        if !is_from {
            self.expect("TO")?;
        }
        let path = self.path()?;
        self.eat("WITH");
        let mut copy = Box::new(Copy { rows, is_from, path, options: Vec::new(), order: Vec::new() });
        if self.word != "(" {
            copy.options = self.old_options()?;
            return Ok(StatementKind::Copy(copy));
        }
        self.bracketed_list(|parser| {
            match parser.eat_any(&["ORDER_BY", "ORDER BY"]) {
                Some(_) => copy.order.extend(parser.one_or_bracketed(Self::order_key)?),
                None => copy.options.push(parser.option()?),
            }
            Ok(())
        })?;
        Ok(StatementKind::Copy(copy))
    }

    /// Any expression would take the options for the arguments of a call.
    fn path(&mut self) -> Result<ParsedExpr> {
        match self.word {
            "(" => self.bracketed(Self::expr),
            _ if self.is_ident(0) => {
                self.name().map(|name| ParsedExpr { span: name.span(), kind: ExprKind::Column(name) })
            }
            _ => self.constant(),
        }
    }

    /// `NAME`, `NAME value` or `NAME (value, ...)`. A name may be any word, even a reserved one.
    pub fn option(&mut self) -> Result<Setting> {
        let name = match self.renamed_option() {
            Some(name) => name,
            None => self.label()?,
        };
        self.eat("=");
        let start = self.span();
        let value = match self.word {
            "," | ")" => None,
            "(" if !self.token().holds_query && matches!(self.word_at(self.after_brackets(0)), "," | ")") => {
                let values = self.bracketed_list(Self::option_value)?;
                Some(self.one_or_row(start, values))
            }
            _ => Some(self.option_value()?),
        };
        Ok(Setting { name, value })
    }

    /// The name that an option of several words has in a list.
    fn renamed_option(&mut self) -> Option<Ident> {
        let start = self.span();
        let name = self.choose([
            ("PARTITION BY", "partition_by"),
            ("PARTITIONED BY", "partition_by"),
            ("FORCE QUOTE", "force_quote"),
            ("FORCE NOT NULL", "force_not_null"),
            ("FORCE NULL", "force_null"),
        ])?;
        Some(Ident { value: name.into(), span: self.since(start) })
    }

    /// A word that stands alone is a name, even if it is reserved.
    pub fn option_value(&mut self) -> Result<ParsedExpr> {
        let stands_alone = self.is_label(0) && (self.word_at(1) == "," || self.ends_clause(1));
        if stands_alone && !matches!(self.word, "TRUE" | "FALSE" | "NULL") {
            self.label().map(ParsedExpr::from)
        } else {
            self.expr()
        }
    }

    /// PostgreSQL's options with no brackets, as in `CSV HEADER DELIMITER '|'`.
    fn old_options(&mut self) -> Result<Vec<Setting>> {
        let mut options = Vec::new();
        while !self.is_at_end() {
            options.push(self.old_option()?);
            self.eat(",");
        }
        Ok(options)
    }

    fn old_option(&mut self) -> Result<Setting> {
        if let Some(name) = self.renamed_option() {
            let start = self.span();
            let columns = match self.word {
                "(" => self.bracketed_list(Self::option_value)?,
                _ => self.list(Self::expr)?,
            };
            return Ok(Setting { name, value: Some(self.one_or_row(start, columns)) });
        }
        Ok(match self.word {
            "CSV" | "BINARY" => {
                let Ident { value, span } = self.label()?;
                let format = ParsedExpr { kind: ExprKind::Literal(Literal::Text(value)), span };
                Setting { name: Ident { value: "format".into(), span }, value: Some(format) }
            }
            "HEADER" | "FREEZE" | "OIDS" => Setting { name: self.label()?, value: None },
            "NULL" | "DELIMITER" | "QUOTE" | "ESCAPE" | "ENCODING" => {
                let name = self.label()?;
                self.eat("AS");
                Setting { name, value: Some(self.constant()?) }
            }
            _ => return self.expected("options in brackets"),
        })
    }
}
