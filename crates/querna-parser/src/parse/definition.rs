//! `CREATE`, `ALTER` and `DROP`, apart from the columns of tables.

use super::Parser;
use crate::tree::{
    Alter, Alteration, Create, Drop, Macro, MacroBody, MacroParameter, Object, ObjectDefinition, SequenceOption,
    StatementKind,
};
use crate::{Result, TextSpan};

/// The kinds of thing whose statements are known by their first words alone.
const OTHER_OBJECTS: [&str; 7] =
    ["COLLATION", "DATABASE", "EXTERNAL RESOURCE", "MATERIALIZED VIEW", "SECRET", "SECURE VIEW", "TRIGGER"];

impl Parser<'_> {
    fn object(&mut self) -> Option<Object> {
        use Object::*;
        self.choose([
            ("TABLE", Table),
            ("VIEW", View),
            ("MACRO TABLE", Macro),
            ("MACRO", Macro),
            ("FUNCTION", Macro),
            ("SEQUENCE", Sequence),
            ("TYPE", Type),
            ("SCHEMA", Schema),
            ("INDEX", Index),
        ])
    }

    fn other_object(&mut self, verb: &str) -> Result<StatementKind> {
        self.eat_any(&["PERSISTENT", "TEMPORARY"]);
        let object = self.eat_any(&OTHER_OBJECTS).ok_or_else(|| self.unexpected("TABLE, VIEW or the like"))?;
        Ok(self.other(format!("{verb} {object}")))
    }

    pub fn create(&mut self) -> Result<StatementKind> {
        let or_replace = self.eat("OR REPLACE");
        let is_temporary = self.eat_any(&["TEMP", "TEMPORARY", "LOCAL TEMP", "LOCAL TEMPORARY"]).is_some();
        let recursive = self.word_at(1) == "VIEW" && self.eat("RECURSIVE");
        let is_unique = self.word_at(1) == "INDEX" && self.eat("UNIQUE");
        let Some(object) = self.object() else { return self.other_object("CREATE") };
        let (if_not_exists, name) = (!or_replace && self.eat("IF NOT EXISTS"), self.name()?);
        let mut storage = None;
        let definition = match object {
            Object::Table => self.table_definition(&mut storage)?,
            Object::View => {
                let columns = self.column_names()?;
                storage = self.storage_clauses()?;
                self.expect("AS")?;
                ObjectDefinition::View { columns, query: self.query()?, recursive }
            }
            Object::Macro => ObjectDefinition::Macro(self.list(Self::overload)?),
            Object::Sequence => ObjectDefinition::Sequence(self.sequence_options()?),
            Object::Type => self.type_definition()?,
            Object::Schema => ObjectDefinition::Schema,
            Object::Index => self.index_definition(is_unique, &mut storage)?,
        };
        let create = Create { object, or_replace, is_temporary, if_not_exists, name, definition, storage };
        Ok(StatementKind::Create(Box::new(create)))
    }

    /// Passes over clauses about storage, and gives their place.
    pub fn storage_clauses(&mut self) -> Result<Option<TextSpan>> {
        let (start, mut place) = (self.span(), None);
        loop {
            if self.eat_any(&["PARTITIONED BY", "SORTED BY", "WITH"]).is_some() {
                self.skip_brackets()?;
            } else if self.eat_any(&["ON COMMIT PRESERVE ROWS", "ON COMMIT DELETE ROWS"]).is_none() {
                return Ok(place);
            }
            place = Some(self.since(start));
        }
    }

    fn index_definition(&mut self, is_unique: bool, storage: &mut Option<TextSpan>) -> Result<ObjectDefinition> {
        self.expect("ON")?;
        let table = self.name()?;
        // The kind of index changes no answer.
        self.after("USING", Self::ident)?;
        let keys = self.bracketed_list(Self::order_key)?;
        *storage = self.storage_clauses()?;
        Ok(ObjectDefinition::Index { is_unique, table, keys, filter: self.after("WHERE", Self::expr)? })
    }

    fn type_definition(&mut self) -> Result<ObjectDefinition> {
        self.expect("AS")?;
        if self.token_at(1).holds_query && self.eat("ENUM") {
            return self.bracketed(Self::query).map(ObjectDefinition::EnumOfRows);
        }
        self.collated_type().map(ObjectDefinition::Type)
    }

    fn overload(&mut self) -> Result<Macro> {
        self.expect("(")?;
        let parameters = self.list_until(")", Self::macro_parameter)?;
        self.expect("AS")?;
        let body = if self.eat("TABLE") { MacroBody::Table(self.query()?) } else { MacroBody::Value(self.expr()?) };
        Ok(Macro { parameters, body })
    }

    fn macro_parameter(&mut self) -> Result<MacroParameter> {
        let (name, data_type) = (self.label()?, self.when(self.is_label(0), Self::data_type)?);
        let has_default = self.eat_any(&[":=", "=>"]).is_some();
        Ok(MacroParameter { name, data_type, default: self.when(has_default, Self::expr)? })
    }

    fn sequence_options(&mut self) -> Result<Vec<SequenceOption>> {
        use SequenceOption::*;
        let phrases = ["START WITH", "START", "INCREMENT BY", "INCREMENT", "MINVALUE", "MAXVALUE", "OWNED BY"];
        let mut options = Vec::new();
        loop {
            let plain = [
                ("CYCLE", Cycle(true)),
                ("NO CYCLE", Cycle(false)),
                ("NO MINVALUE", MinValue(None)),
                ("NO MAXVALUE", MaxValue(None)),
            ];
            options.push(match self.choose(plain) {
                Some(option) => option,
                None => match self.eat_any(&phrases) {
                    Some("START WITH" | "START") => Start(self.expr()?),
                    Some("INCREMENT BY" | "INCREMENT") => Increment(self.expr()?),
                    Some("MINVALUE") => MinValue(Some(self.expr()?)),
                    Some("MAXVALUE") => MaxValue(Some(self.expr()?)),
                    Some(_) => OwnedBy(self.name()?),
                    None => return Ok(options),
                },
            });
        }
    }

    pub fn alter(&mut self) -> Result<StatementKind> {
        let Some(object) = self.object() else { return self.other_object("ALTER") };
        let (if_exists, name) = (self.eat("IF EXISTS"), self.name()?);
        let alterations = self.list(|parser| {
            let start = parser.span();
            let alteration = match object {
                _ if parser.eat("RENAME TO") => Alteration::Rename(parser.name()?),
                Object::Table => parser.table_alteration()?,
                Object::Sequence => Alteration::Sequence(parser.sequence_options()?),
                _ => return parser.expected("RENAME TO"),
            };
            Ok((alteration, parser.since(start)))
        })?;
        Ok(StatementKind::Alter(Box::new(Alter { object, if_exists, name, alterations })))
    }

    pub fn drop(&mut self) -> Result<StatementKind> {
        let Some(object) = self.object() else { return self.other_object("DROP") };
        let (if_exists, names) = (self.eat("IF EXISTS"), self.list(Self::name)?);
        Ok(StatementKind::Drop(Drop { object, if_exists, names, cascade: self.cascade() }))
    }

    pub fn cascade(&mut self) -> bool {
        self.eat_any(&["CASCADE", "RESTRICT"]) == Some("CASCADE")
    }
}
