//! `DESCRIBE`, `SHOW` and `information_schema`: the catalog as tables.

use querna_expr::{Expr, Scalar, Symbol, Type};
use querna_parser::tree::{Ident, Name, Object, TableKind, TableRef};
use querna_plan::Plan;

use super::Binder;
use crate::names::{DATABASE, names_of};
use crate::rules::Fill;
use crate::{ColumnRules, Demand, Error, QualifiedName, Relation, Result, TableRules, schema_named};

/// A value for each of a table's first columns, or after a name, for the column of that name. The rest are NULL.
#[derive(Default)]
struct Row(Vec<(&'static str, Expr)>);

/// The columns of each table of `information_schema`. They are text unless a type follows.
const INFORMATION: [(&str, &str); 6] = [
    (
        "columns",
        "table_catalog table_schema table_name column_name ordinal_position:INTEGER column_default is_nullable \
         data_type character_maximum_length:INTEGER character_octet_length:INTEGER numeric_precision:INTEGER \
         numeric_precision_radix:INTEGER numeric_scale:INTEGER datetime_precision:INTEGER interval_type \
         interval_precision:INTEGER character_set_catalog character_set_schema character_set_name collation_catalog \
         collation_schema collation_name domain_catalog domain_schema domain_name udt_catalog udt_schema udt_name \
         scope_catalog scope_schema scope_name maximum_cardinality:BIGINT dtd_identifier is_self_referencing:BOOLEAN \
         is_identity:BOOLEAN identity_generation identity_start identity_increment identity_maximum identity_minimum \
         identity_cycle:BOOLEAN is_generated generation_expression is_updatable:BOOLEAN COLUMN_COMMENT",
    ),
    (
        "key_column_usage",
        "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name column_name \
         ordinal_position:BIGINT position_in_unique_constraint:BIGINT",
    ),
    (
        "schemata",
        "catalog_name schema_name schema_owner default_character_set_catalog default_character_set_schema \
         default_character_set_name sql_path",
    ),
    (
        "table_constraints",
        "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name constraint_type \
         is_deferrable initially_deferred enforced nulls_distinct",
    ),
    (
        "tables",
        "table_catalog table_schema table_name table_type self_referencing_column_name reference_generation \
         user_defined_type_catalog user_defined_type_schema user_defined_type_name is_insertable_into is_typed \
         commit_action TABLE_COMMENT",
    ),
    (
        "views",
        "table_catalog table_schema table_name view_definition check_option is_updatable is_insertable_into \
         is_trigger_updatable is_trigger_deletable is_trigger_insertable_into",
    ),
];

impl Row {
    fn of<'t>(texts: impl IntoIterator<Item = &'t str>) -> Self {
        Self(texts.into_iter().map(|text| ("", Expr::literal(text))).collect())
    }

    fn with(mut self, column: &'static str, value: Option<impl Into<Scalar>>) -> Self {
        self.0.extend(value.map(|value| (column, Expr::literal(value))));
        self
    }
}

fn table_of(columns: &str, rows: impl IntoIterator<Item = Row>) -> Result<Plan> {
    let column = |spelled: &str| {
        let (name, data_type) = spelled.split_once(':').unwrap_or((spelled, "VARCHAR"));
        let item = Type::named(data_type.trim_end_matches("[]"), &[])?.unwrap_or(Type::Text);
        Ok(Symbol::new(name, if data_type.ends_with("[]") { Type::list(&item) } else { item }))
    };
    let columns = columns.split(' ').map(column).collect::<Result<Vec<_>>>()?;
    let nulls: Vec<_> = columns.iter().map(|column| Expr::literal(Scalar::null(column.data_type()))).collect();
    let values = |Row(given)| {
        let mut values = nulls.clone();
        for (position, (name, value)) in given.into_iter().enumerate() {
            values[columns.iter().position(|column| column.name() == name).unwrap_or(position)] = value;
        }
        values
    };
    let rows = rows.into_iter().map(values).collect();
    Ok(Plan::Values { columns, rows })
}

/// The database, the schema and the name. As in DuckDB, what is temporary lies in a database of its own.
fn parts(name: &QualifiedName) -> [&str; 3] {
    match name.is_in(QualifiedName::TEMP) {
        true => [QualifiedName::TEMP, QualifiedName::MAIN, &name.name],
        false => [DATABASE, &name.schema, &name.name],
    }
}

fn takes_null(rules: &TableRules, column: &ColumnRules) -> &'static str {
    if rules.has(column, |demand| matches!(demand, Demand::NotNull)) { "NO" } else { "YES" }
}

fn default_of(column: &ColumnRules) -> Option<&str> {
    if let Fill::Default(sql) = &column.fill { Some(&sql.text) } else { None }
}

impl Binder<'_> {
    pub(super) fn describe(&mut self, table: &TableRef) -> Result<Plan> {
        let mut rules = TableRules::of(&self.relation(table)?.output());
        if let TableKind::Named(name, _) = &table.kind
            && !self.common_table_names().any(|common| name.last.is(&common))
            && let Ok(stored) = self.stored_table(name)
        {
            rules = TableRules::clone(&stored.rules);
        }
        let row = |column: &ColumnRules| {
            let is_primary = rules.has(column, |demand| matches!(demand, Demand::PrimaryKey));
            let is_unique = rules.has(column, |demand| matches!(demand, Demand::Unique));
            Row::of([&column.name, &column.symbol.data_type().to_string(), takes_null(&rules, column)])
                .with("key", is_primary.then_some("PRI").or(is_unique.then_some("UNI")))
                .with("default", default_of(column))
        };
        table_of("column_name column_type null key default extra", rules.columns.iter().map(row))
    }

    pub(super) fn show(&self, list: &str, schema: Option<&Name>) -> Result<Plan> {
        let (environment, tables) = (self.environment(), self.catalog().table_names());
        match (list, schema) {
            ("TABLES", _) => {
                let schema = schema.map(|it| schema_named(&environment.definitions, &it.last.value)).transpose()?;
                let is_listed = |table: &&QualifiedName| match schema {
                    Some(schema) => table.is_in(schema),
                    None => self.candidates(&Ident::new(&table.name).into()).contains(table),
                };
                table_of("name", tables.iter().filter(is_listed).map(|table| Row::of([table.name.as_str()])))
            }
            ("ALL TABLES", None) => {
                let rows = tables.iter().map(|table| self.overview(table)).collect::<Result<Vec<_>>>()?;
                table_of("database schema name column_names:VARCHAR[] column_types:VARCHAR[] temporary:BOOLEAN", rows)
            }
            ("DATABASES", None) => table_of("database_name", [Row::of([DATABASE])]),
            ("SCHEMAS", None) => {
                let row = |name| Row::of([DATABASE, name]).with("current", Some(name == environment.current_schema()));
                table_of("database_name schema_name current:BOOLEAN", self.schemas().map(row))
            }
            ("VARIABLES", None) => {
                let row = |(name, value): (&String, &Scalar)| {
                    Ok(Row::of([name.as_str(), &value.to_text()?, &value.data_type().to_string()]))
                };
                table_of("name value type", environment.locals.variables.iter().map(row).collect::<Result<Vec<_>>>()?)
            }
            _ => Err(Error::unsupported(format!("SHOW {list} FROM"))),
        }
    }

    fn schemas(&self) -> impl Iterator<Item = &str> {
        let made = names_of(&self.environment().definitions, Object::Schema).map(|schema| schema.name.as_str());
        [QualifiedName::MAIN].into_iter().chain(made)
    }

    /// The columns of a table or a view. A view that no longer binds has none.
    fn rules_of(&self, name: &QualifiedName) -> TableRules {
        match self.catalog().stored_table(name) {
            Some(table) => TableRules::clone(&table.rules),
            None => self.named_table(name).map(|view| TableRules::of(&view.output())).unwrap_or_default(),
        }
    }

    fn overview(&self, table: &QualifiedName) -> Result<Row> {
        let (mut row, rules) = (Row::of(parts(table)), self.rules_of(table));
        let spellings: [fn(&ColumnRules) -> String; 2] = [|it| it.name.clone(), |it| it.symbol.data_type().to_string()];
        for spell in spellings {
            let items = rules.columns.iter().map(|column| Expr::literal(spell(column).as_str())).collect();
            row.0.push(("", Expr::call("list_value", items)?.cast(Type::list(&Type::Text))?));
        }
        Ok(row.with("temporary", Some(table.is_in(QualifiedName::TEMP))))
    }

    /// A table of `information_schema`.
    pub(super) fn information(&self, name: &Ident) -> Result<Plan> {
        let unknown = || Error::unknown("table of information_schema", &name.value, INFORMATION.map(|(name, _)| name));
        let (name, columns) = INFORMATION.into_iter().find(|(known, _)| name.is(known)).ok_or_else(unknown)?;
        if name == "schemata" {
            let all = self.schemas().map(|it| [DATABASE, it]).chain([[QualifiedName::TEMP, QualifiedName::MAIN]]);
            return table_of(columns, all.map(Row::of));
        }
        let mut rows = Vec::new();
        for table in &self.catalog().table_names() {
            match (name, self.catalog().stored_table(table)) {
                ("columns", _) => rows.extend(column_rows(table, &self.rules_of(table))),
                ("tables", stored) => rows.push(table_row(table, stored.is_none())),
                ("views", None) => rows.push(self.view_row(table)),
                ("table_constraints", Some(stored)) => rows.extend(constraint_rows(table, &stored.rules, false)),
                ("key_column_usage", Some(stored)) => rows.extend(constraint_rows(table, &stored.rules, true)),
                _ => {}
            }
        }
        table_of(columns, rows)
    }

    fn view_row(&self, name: &QualifiedName) -> Row {
        let definition = match self.catalog().table(name) {
            Some(Ok(Relation::View(view))) => format!("CREATE VIEW {name} AS {};", view.sql),
            _ => String::new(),
        };
        Row::of(parts(name).into_iter().chain([&definition, "NONE", "NO", "NO", "NO", "NO", "NO"]))
    }
}

fn table_row(table: &QualifiedName, is_view: bool) -> Row {
    let is_temporary = table.is_in(QualifiedName::TEMP) && !is_view;
    let kind = if is_temporary { "LOCAL TEMPORARY" } else { "BASE TABLE" };
    Row::of(parts(table))
        .with("table_type", Some(if is_view { "VIEW" } else { kind }))
        .with("is_insertable_into", Some(if is_view { "NO" } else { "YES" }))
        .with("is_typed", Some("NO"))
        .with("commit_action", is_temporary.then_some("PRESERVE"))
}

fn column_rows(table: &QualifiedName, rules: &TableRules) -> Vec<Row> {
    let row = |(column, position): (&ColumnRules, i32)| {
        let data_type = column.symbol.data_type();
        let digits = match data_type {
            Type::Decimal(precision, scale) => Some((i32::from(*precision), 10, i32::from(*scale))),
            Type::Float32 => Some((24, 2, 0)),
            Type::Float64 => Some((53, 2, 0)),
            signed if signed.is_signed_integer() => signed.physical().primitive_width().map(|it| (8 * it as i32, 2, 0)),
            _ => None,
        };
        let generated = if let Fill::Generated { written, .. } = &column.fill { Some(written.as_str()) } else { None };
        Row::of(parts(table).into_iter().chain([column.name.as_str()]))
            .with("ordinal_position", Some(position))
            .with("column_default", default_of(column).or(generated))
            .with("is_nullable", Some(takes_null(rules, column)))
            .with("data_type", Some(data_type.to_string().as_str()))
            .with("numeric_precision", digits.map(|(precision, ..)| precision))
            .with("numeric_precision_radix", digits.map(|(_, radix, _)| radix))
            .with("numeric_scale", digits.map(|(.., scale)| scale))
            .with("is_generated", Some(if generated.is_some() { "ALWAYS" } else { "NEVER" }))
            .with("generation_expression", generated)
    };
    rules.columns.iter().zip(1..).map(row).collect()
}

/// A row for each constraint, or for each column of each key.
fn constraint_rows(table: &QualifiedName, rules: &TableRules, by_column: bool) -> Vec<Row> {
    let ([database, schema, name], mut rows) = (parts(table), Vec::new());
    for constraint in &rules.constraints {
        let kind = match constraint.demand {
            Demand::NotNull | Demand::Check { .. } => "CHECK",
            Demand::PrimaryKey => "PRIMARY KEY",
            Demand::Unique => "UNIQUE",
            Demand::ForeignKey { .. } => "FOREIGN KEY",
            Demand::Index { .. } => continue,
        };
        let start = [database, schema, &constraint.name, database, schema, name].into_iter();
        if !by_column {
            rows.push(Row::of(start.chain([kind, "NO", "NO", "YES", "YES"])));
        } else if kind != "CHECK" {
            rows.extend(rules.names(&constraint.columns).into_iter().zip(1_i64..).map(|(column, position)| {
                Row::of(start.clone().chain([column]))
                    .with("ordinal_position", Some(position))
                    .with("position_in_unique_constraint", (kind == "FOREIGN KEY").then_some(position))
            }));
        }
    }
    rows
}
