//! The columns that names can refer to, and how a name finds one.

use std::hash::{BuildHasher, Hasher};
use std::rc::Rc;
use std::sync::LazyLock;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use querna_expr::{Expr, Symbol};
use querna_parser::tree::Ident;
use querna_plan::Plan;
use smallvec::SmallVec;

use super::{Binder, Block, Clause, Context, named};
use crate::error::At;
use crate::{Error, Result};

/// A column of `FROM`.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub table: Option<Rc<str>>,
    /// That of its table, if that is in the catalog and has no alias.
    pub schema: Option<Rc<str>>,
    pub name: String,
    /// Another name that finds it.
    pub former_name: Option<String>,
    pub value: Expr,
    /// Whether it is known only by its table's name, as is a column that `USING` has merged.
    pub hidden: bool,
    /// Whether `*` may stand for it. An array outside the main table of its group is found only by name.
    pub is_in_star: bool,
}

impl Field {
    pub fn unqualified(name: &str, value: Expr) -> Self {
        Self {
            table: None,
            schema: None,
            name: name.to_owned(),
            former_name: None,
            value,
            hidden: false,
            is_in_star: true,
        }
    }

    /// Whether `table.name` or `table.*` reaches this, or with no table a bare name or `*`. `table` may start with a schema.
    pub fn is_in(&self, table: Option<&str>) -> bool {
        match table {
            Some(table) => {
                let is = |own: &Option<Rc<str>>, name| own.as_deref().is_some_and(|own| own.eq_ignore_ascii_case(name));
                let is_qualified = |(schema, table)| is(&self.schema, schema) && is(&self.table, table);
                is(&self.table, table) || table.split_once('.').is_some_and(is_qualified)
            }
            None => !self.hidden,
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.former_name)
    }

    fn full_name(&self) -> String {
        self.table.as_ref().map_or_else(|| self.name.clone(), |table| format!("{table}.{}", self.name))
    }
}

/// The columns of `FROM`, in the order of `*`.
#[derive(Debug, Default)]
pub(super) struct Scope {
    fields: Vec<Field>,
    /// Positions in `fields`, by a hash of the name.
    positions: HashMap<u64, SmallVec<[usize; 2]>>,
}

/// A hash that ignores letter case.
fn name_hash(name: &str) -> u64 {
    static STATE: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
    let mut hasher = STATE.build_hasher();
    name.bytes().for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
    hasher.finish()
}

impl Scope {
    pub fn of_table(table: Option<&str>, columns: &[Symbol]) -> Self {
        let table: Option<Rc<str>> = table.map(Into::into);
        let field = |(name, symbol)| Field {
            table: table.clone(),
            schema: None,
            name,
            former_name: None,
            value: Expr::column(symbol),
            hidden: false,
            is_in_star: true,
        };
        distinct_names(columns).into_iter().zip(columns).map(field).collect()
    }

    pub fn set_schema(&mut self, schema: &str) {
        let schema: Rc<str> = schema.into();
        self.fields.iter_mut().for_each(|field| field.schema = Some(schema.clone()));
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn into_fields(self) -> Vec<Field> {
        self.fields
    }

    pub fn visible(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_in_star && !field.hidden)
    }

    /// The column that `#2` stands for.
    pub fn numbered(&self, number: &str) -> Option<&Field> {
        self.visible().nth(number.parse::<usize>().ok()?.checked_sub(1)?)
    }

    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.fields.iter().flat_map(|field| field.value.symbols())
    }

    pub fn position(&self, table: Option<&str>, name: &str) -> Result<Option<usize>> {
        let same_hash = self.positions.get(&name_hash(name)).into_iter().flatten().copied();
        let is_meant = |field: &Field| field.is_in(table) && field.names().any(|own| own.eq_ignore_ascii_case(name));
        let mut matches = same_hash.filter(|&position| is_meant(&self.fields[position]));
        match (matches.next(), matches.next()) {
            (Some(first), Some(second)) => Err(Error::invalid(format!(
                "\"{name}\" is ambiguous: it could be \"{}\" or \"{}\"",
                self.fields[first].full_name(),
                self.fields[second].full_name()
            ))),
            (only, _) => Ok(only),
        }
    }

    /// The position of a column that must be here.
    pub fn require(&self, name: &Ident) -> Result<usize> {
        let unknown = || Error::unknown("column", &name.value, self.visible().map(|field| &field.name));
        self.position(None, &name.value).and_then(|found| found.ok_or_else(unknown)).at(name.span)
    }
}

impl Extend<Field> for Scope {
    fn extend<T: IntoIterator<Item = Field>>(&mut self, fields: T) {
        let fields = fields.into_iter();
        self.fields.reserve(fields.size_hint().0);
        self.positions.reserve(fields.size_hint().0);
        for field in fields {
            for name in field.names() {
                self.positions.entry(name_hash(name)).or_default().push(self.fields.len());
            }
            self.fields.push(field);
        }
    }
}

impl FromIterator<Field> for Scope {
    fn from_iter<T: IntoIterator<Item = Field>>(fields: T) -> Self {
        let mut scope = Self::default();
        scope.extend(fields);
        scope
    }
}

/// The columns' names, with repeats numbered: `a`, `a_1`, `a_2`.
fn distinct_names(columns: &[Symbol]) -> Vec<String> {
    let mut hashes = HashSet::with_capacity(columns.len());
    if columns.iter().all(|column| hashes.insert(name_hash(column.name()))) {
        return columns.iter().map(|column| column.name().to_owned()).collect();
    }
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let distinct = |column: &Symbol| {
        let mut name = column.name().to_owned();
        while !taken.insert(name.to_ascii_lowercase()) {
            let repeat = repeats.entry(column.name().to_ascii_lowercase()).and_modify(|n| *n += 1).or_insert(1_usize);
            name = format!("{}_{repeat}", column.name());
        }
        name
    };
    columns.iter().map(distinct).collect()
}

/// Numbers the columns whose names repeat, as a table or a file needs.
pub fn with_distinct_names(plan: Plan) -> Plan {
    let columns = plan.output();
    let names = distinct_names(&columns);
    if columns.iter().zip(&names).all(|(column, name)| column.name() == name) {
        return plan;
    }
    plan.project(names.into_iter().zip(&columns).map(|(name, column)| named(name, Expr::column(column))).collect())
}

impl Block {
    /// A column comes before an alias, except in `HAVING` if the column is not a key.
    fn resolve(&mut self, context: &Context, table: Option<&str>, name: &Ident) -> Result<Option<Expr>> {
        let column = self.scope.position(table, &name.value)?.map(|position| &self.scope.fields[position].value);
        let per_group = self.clause.allow_aggregate().is_ok();
        let out_of_reach = |column: &Expr| {
            self.clause == Clause::Having && self.grouped.as_ref().is_some_and(|keys| !keys.contains(column))
        };
        if table.is_none()
            && column.is_none_or(out_of_reach)
            && let Some(value) = self.alias(context, name)?
        {
            return Ok(Some(value));
        }
        for symbol in column.iter().filter(|_| per_group).flat_map(|column| column.symbols()) {
            self.mentions.entry(symbol.clone()).or_insert(name.span);
        }
        Ok(column.cloned())
    }

    /// The item of the select list that has this alias.
    pub fn alias(&self, context: &Context, name: &Ident) -> Result<Option<Expr>> {
        let Some(value) = self.aliases.get(&name.value.to_ascii_lowercase()) else { return Ok(None) };
        if value.is_volatile() {
            return Err(Error::unsupported(format!("reusing \"{}\", which differs at each call,", name.value)));
        }
        self.check_clause(value)?;
        context.copy(value).map(Some)
    }

    pub fn unknown_alias(&self, name: &Ident) -> Error {
        Error::unknown("alias", &name.value, self.aliases.keys()).at(name.span)
    }

    /// Fails if an item of the select list holds what the current clause may not.
    pub fn check_clause(&self, value: &Expr) -> Result<()> {
        if self.clause != Clause::Output {
            if self.steps.has_window(value) {
                self.clause.allow_window()?;
            }
            if self.has_aggregate(value) {
                self.clause.allow_aggregate()?;
            }
        }
        Ok(())
    }

    pub fn has_aggregate(&self, value: &Expr) -> bool {
        let read = self.steps.sources([value]);
        read.iter().any(|symbol| self.aggregates.gives(symbol))
            || self.groupings.iter().any(|(symbol, _)| read.contains(symbol))
    }
}

impl Binder<'_> {
    /// Looks for a column in this block, then in those around it.
    pub(super) fn find_column(&mut self, table: Option<&str>, name: &Ident) -> Result<Option<Expr>> {
        for block in std::iter::once(&mut self.block).chain(self.enclosing.iter_mut().rev()) {
            if let Some(value) = block.resolve(self.context, table, name).at(name.span)? {
                self.datasets.iter_mut().for_each(|naming| naming.name(&value));
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub(super) fn unknown_column(&self, table: Option<&Ident>, name: &Ident) -> Error {
        let fields = || self.enclosing.iter().chain([&self.block]).flat_map(|block| &block.scope.fields);
        let in_table = |field: &&Field| field.is_in(table.map(|table| table.value.as_str()));
        match table {
            Some(table) if !fields().any(|field| in_table(&field)) => {
                Error::unknown("table in FROM named", &table.value, fields().filter_map(|field| field.table.as_deref()))
                    .at(table.span)
            }
            _ => {
                let names = fields().filter(in_table).map(|field| &field.name).chain(self.block.aliases.keys());
                Error::unknown("column", &name.value, names).at(name.span)
            }
        }
    }
}
