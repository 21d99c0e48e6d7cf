//! What has a name in a session: tables, views, schemas, macros and sequences.
//!
//! Every entry is immutable, so a copy of the catalog is cheap. A transaction works on such a copy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use querna_parser::tree::Object;
use querna_sql::{Defined, Definitions, IfTaken, QualifiedName, TableRules, View, schema_named};
use querna_storage::MemoryTable;

use crate::error::{IntoPublic, Public};
use crate::frame::Recipe;
use crate::{Error, ErrorKind, Result};

/// One version of a table.
#[derive(Clone)]
pub(crate) struct TableVersion {
    pub rows: Arc<MemoryTable>,
    pub rules: Option<Arc<TableRules>>,
}

impl TableVersion {
    pub fn new(rows: MemoryTable, rules: TableRules) -> Self {
        Self { rows: Arc::new(rows), rules: (!rules.is_empty()).then(|| Arc::new(rules)) }
    }

    pub fn has_same_rules(&self, other: &Self) -> bool {
        self.rules.as_ref().map(Arc::as_ptr) == other.rules.as_ref().map(Arc::as_ptr)
    }

    /// Whether it has a foreign key.
    pub fn has_references(&self) -> bool {
        self.rules.iter().any(|rules| rules.references().next().is_some())
    }
}

/// What the name of a table or a view stands for.
#[derive(Clone)]
pub(crate) enum Entry {
    Table(TableVersion),
    View(Arc<View>),
    /// A view of a dataframe or of the host's source.
    Frame(Arc<Recipe>),
}

impl Entry {
    fn object(&self) -> Object {
        if matches!(self, Self::Table(_)) { Object::Table } else { Object::View }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Table(a), Self::Table(b)) => Arc::ptr_eq(&a.rows, &b.rows),
            (Self::View(a), Self::View(b)) => Arc::ptr_eq(a, b),
            (Self::Frame(a), Self::Frame(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

#[derive(Clone)]
struct Slot {
    entry: Entry,
    /// Held by whoever is making the table's next version. Readers never wait for it.
    turn: Arc<Mutex<()>>,
}

/// The catalog.
#[derive(Clone, Default)]
pub(crate) struct Entries {
    tables: BTreeMap<QualifiedName, Slot>,
    definitions: Arc<Definitions>,
    /// Measured when a query first asks, after each change.
    table_bytes: OnceLock<usize>,
    /// Held after its own turn by whoever changes a table at either end of a foreign key.
    pub references_turn: Arc<Mutex<()>>,
    /// Whether this is the copy of a transaction that has ended, so that a change to it would be lost.
    is_closed: bool,
}

impl Entries {
    /// An entry, and its name as it was spelled when it was made.
    pub fn get(&self, name: &QualifiedName) -> Option<(&QualifiedName, &Entry)> {
        self.tables.get_key_value(name).map(|(name, slot)| (name, &slot.entry))
    }

    /// The tables and views that a connection sees.
    pub fn names(&self, connection: u64) -> Vec<QualifiedName> {
        self.tables.keys().filter(|name| name.is_seen_by(connection)).cloned().collect()
    }

    pub fn definitions(&self) -> Arc<Definitions> {
        self.definitions.clone()
    }

    /// About the memory that the tables hold.
    pub fn table_bytes(&self) -> usize {
        *self.table_bytes.get_or_init(|| self.versions().map(|(_, table)| table.rows.bytes()).sum())
    }

    fn versions(&self) -> impl Iterator<Item = (&QualifiedName, &TableVersion)> {
        self.tables.iter().filter_map(|(name, slot)| match &slot.entry {
            Entry::Table(table) => Some((name, table)),
            _ => None,
        })
    }

    /// The latest version of a table.
    pub fn latest(&self, name: &QualifiedName) -> Option<&TableVersion> {
        if let (_, Entry::Table(table)) = self.get(name)? { Some(table) } else { None }
    }

    /// The other tables that have a foreign key to this one.
    pub fn referrers(&self, name: &QualifiedName) -> impl Iterator<Item = (&QualifiedName, &TableVersion)> {
        let refers = move |rules: &Arc<TableRules>| rules.references().any(|(_, parent, _)| parent == name);
        self.versions().filter(move |(other, table)| table.rules.as_ref().is_some_and(refers) && *other != name)
    }

    /// The lock at which the writers of a table take turns.
    pub fn turn(&self, name: &QualifiedName) -> Option<Arc<Mutex<()>>> {
        self.tables.get(name).map(|slot| slot.turn.clone())
    }

    /// The full name for a table or a view that the host makes, which takes the place of any that SQL would find.
    pub fn host_name(&self, name: &str, connection: u64) -> QualifiedName {
        let temporary = QualifiedName::new(QualifiedName::TEMP, name).for_connection(connection);
        if self.tables.contains_key(&temporary) { temporary } else { QualifiedName::new(QualifiedName::MAIN, name) }
    }

    /// Whether a new table or view is to be stored under this name.
    pub fn admits(&self, name: &QualifiedName, if_taken: IfTaken) -> Result<bool> {
        admits(self.get(name).map(|(_, entry)| entry.object()), name, if_taken)
    }

    fn begin_change(&mut self, name: &QualifiedName) -> Result<()> {
        self.table_bytes.take();
        if self.is_closed { Err(conflict(name)) } else { Ok(()) }
    }

    pub fn create(&mut self, name: QualifiedName, entry: Entry, if_taken: IfTaken) -> Result<()> {
        self.begin_change(&name)?;
        if self.admits(&name, if_taken)? {
            schema_named(&self.definitions, &name.schema).public()?;
            self.require_no_referrer(&name)?;
            if let Entry::Table(table) = &entry {
                self.require_parents(&name, table)?;
            }
            self.tables.remove(&name);
            self.tables.insert(name, Slot { entry, turn: Arc::default() });
        }
        Ok(())
    }

    pub fn define(&mut self, object: Object, name: QualifiedName, defined: Defined, if_taken: IfTaken) -> Result<()> {
        self.begin_change(&name)?;
        let is_taken = match object {
            Object::Schema => schema_named(&self.definitions, &name.name).is_ok() || is_reserved(&name.name),
            _ => schema_named(&self.definitions, &name.schema).map(|_| self.defines(object, &name)).public()?,
        };
        if admits(is_taken.then_some(object), &name, if_taken)? {
            if is_taken {
                self.remove_one(object, &name, false)?;
            }
            Arc::make_mut(&mut self.definitions).insert((object, name), Arc::new(defined));
        }
        Ok(())
    }

    fn defines(&self, object: Object, name: &QualifiedName) -> bool {
        self.definitions.contains_key(&(object, name.clone()))
    }

    /// Drops all of these or none, and gives the catalog as it was.
    pub fn remove(&mut self, object: Object, names: &[QualifiedName], if_exists: bool, cascade: bool) -> Result<Self> {
        let mut next = self.clone();
        for name in names {
            next.begin_change(name)?;
            let found = match object {
                Object::Table | Object::View => next.get(name).map(|(_, entry)| entry.object()),
                Object::Schema if is_reserved(&name.name) => Some(object),
                _ => next.defines(object, name).then_some(object),
            };
            match found {
                Some(found) if found == object => next.remove_one(object, name, cascade)?,
                Some(found) => {
                    return Err(Error::invalid(format!("\"{name}\" is a {}, not a {}", noun(found), noun(object))));
                }
                None if if_exists => {}
                None => return Err(next.unknown(object, name)),
            }
        }
        self.tables
            .keys()
            .filter(|name| next.get(name).is_none())
            .try_for_each(|name| next.require_no_referrer(name))?;
        Ok(std::mem::replace(self, next))
    }

    fn remove_one(&mut self, object: Object, name: &QualifiedName, cascade: bool) -> Result<()> {
        if matches!(object, Object::Table | Object::View) {
            self.tables.remove(name);
            return Ok(());
        }
        let definitions = Arc::make_mut(&mut self.definitions);
        if object == Object::Schema {
            let mut all = self.tables.keys().chain(definitions.keys().map(|(_, name)| name));
            if is_reserved(&name.name) {
                return Err(Error::invalid(format!("the schema \"{name}\" is built in")));
            } else if let Some(held) = all.find(|held| held.is_in(&name.name)).filter(|_| !cascade) {
                return Err(Error::invalid(format!(
                    "the schema \"{name}\" holds \"{}\"; CASCADE drops both",
                    held.name
                )));
            }
            self.tables.retain(|held, _| !held.is_in(&name.name));
            definitions.retain(|(_, held), _| !held.is_in(&name.name));
        }
        definitions.remove(&(object, name.clone()));
        Ok(())
    }

    fn unknown(&self, object: Object, name: &QualifiedName) -> Error {
        let tables = self.tables.iter().filter(|(_, slot)| slot.entry.object() == object).map(|(name, _)| name);
        let others = self.definitions.keys().filter(|(kind, _)| *kind == object).map(|(_, name)| name);
        let is_shared = |name: &&QualifiedName| !name.is_in(QualifiedName::TEMP);
        querna_sql::Error::unknown(
            &noun(object),
            &name.to_string(),
            tables.chain(others).filter(is_shared).map(ToString::to_string),
        )
        .into_public()
    }

    pub fn rename_view(&mut self, name: &QualifiedName, new_name: QualifiedName) -> Result<()> {
        match self.get(name) {
            Some((_, Entry::Table(_))) => Err(Error::invalid(format!("\"{name}\" is a table, not a view"))),
            Some((_, view)) => self.put(name, new_name, view.clone()),
            None => Err(conflict(name)),
        }
    }

    /// Puts `table` in the place of `old`, unless that has been dropped or replaced.
    pub fn replace(
        &mut self,
        name: &QualifiedName,
        old: &TableVersion,
        new_name: QualifiedName,
        table: TableVersion,
    ) -> Result<()> {
        if !self.latest(name).is_some_and(|latest| Arc::ptr_eq(&latest.rows, &old.rows)) {
            return Err(conflict(name));
        }
        if !table.has_same_rules(old) {
            self.require_parents(&new_name, &table)?;
            let breaks = |child: &TableVersion| *name != new_name || !has_keys_for(child, name, Some(&table));
            if let Some((child, _)) = self.referrers(name).find(|(_, child)| breaks(child)) {
                return Err(referred(name, child));
            }
        }
        self.put(name, new_name, Entry::Table(table))
    }

    fn put(&mut self, name: &QualifiedName, new_name: QualifiedName, entry: Entry) -> Result<()> {
        self.begin_change(name)?;
        if *name != new_name {
            self.admits(&new_name, IfTaken::Fail)?;
        }
        let turn = self.tables.remove(name).map(|slot| slot.turn).unwrap_or_default();
        self.tables.insert(new_name, Slot { entry, turn });
        Ok(())
    }

    fn require_no_referrer(&self, name: &QualifiedName) -> Result<()> {
        self.referrers(name).next().map_or(Ok(()), |(child, _)| Err(referred(name, child)))
    }

    /// Fails if a key that a table refers to has gone since its statement was bound.
    fn require_parents(&self, name: &QualifiedName, table: &TableVersion) -> Result<()> {
        let mut parents = table.rules.iter().flat_map(|rules| rules.references()).map(|(_, parent, _)| parent);
        let version = |parent| if parent == name { Some(table) } else { self.latest(parent) };
        parents
            .find(|parent| !has_keys_for(table, parent, version(parent)))
            .map_or(Ok(()), |it| Err(referred(it, name)))
    }

    /// Ends the transaction whose copy this is.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// Drops the temporary things of a connection, and gives its tables.
    pub fn take_temporary(&mut self, connection: u64) -> Vec<Entry> {
        if self.definitions.keys().any(|(_, name)| name.belongs_to(connection)) {
            Arc::make_mut(&mut self.definitions).retain(|(_, name), _| !name.belongs_to(connection));
        }
        self.table_bytes.take();
        self.tables.extract_if(.., |name, _| name.belongs_to(connection)).map(|(_, slot)| slot.entry).collect()
    }

    /// The tables and views that are not as they were in `base`, in order.
    pub fn changed_since<'a>(&'a self, base: &'a Self) -> BTreeSet<&'a QualifiedName> {
        let differs = |name: &&QualifiedName| match (self.get(name), base.get(name)) {
            (Some((_, now)), Some((_, before))) => !now.is_same(before),
            _ => true,
        };
        self.tables.keys().chain(base.tables.keys()).filter(differs).collect()
    }

    /// Sets a table's version with no check, in a copy that is about to be committed.
    pub fn set_version(&mut self, name: &QualifiedName, table: TableVersion) {
        self.tables.get_mut(name).into_iter().for_each(|slot| slot.entry = Entry::Table(table.clone()));
    }

    /// This catalog with what a transaction has changed since `base`, unless one of those names has changed here too.
    pub fn with_changes(&self, base: &Self, changed: &Self) -> Result<Self> {
        let tables = merged(&self.tables, &base.tables, &changed.tables, |a, b| a.entry.is_same(&b.entry));
        let definitions = merged(&self.definitions, &base.definitions, &changed.definitions, Arc::ptr_eq);
        let (tables, definitions) = (tables.map_err(conflict)?, definitions.map_err(|(_, name)| conflict(name))?);
        let all = Self { tables, definitions: Arc::new(definitions), table_bytes: OnceLock::new(), ..self.clone() };
        // One side may have dropped what the other has built on.
        if let Some(name) = all.tables.keys().find(|name| schema_named(&all.definitions, &name.schema).is_err()) {
            return Err(conflict(name));
        }
        all.versions().try_for_each(|(name, table)| all.require_parents(name, table).map_err(|_| conflict(name)))?;
        Ok(all)
    }
}

/// `current` with the differences of `changed` from `base`, or else a key at which both differ from that.
fn merged<'a, K: Ord + Clone, V: Clone>(
    current: &BTreeMap<K, V>,
    base: &'a BTreeMap<K, V>,
    changed: &'a BTreeMap<K, V>,
    is_same: impl Fn(&V, &V) -> bool,
) -> Result<BTreeMap<K, V>, &'a K> {
    let differs = |map: &BTreeMap<K, V>, key| match (map.get(key), base.get(key)) {
        (Some(a), Some(b)) => !is_same(a, b),
        (a, b) => a.is_some() || b.is_some(),
    };
    let mut merged = current.clone();
    for key in base.keys().chain(changed.keys()).filter(|key| differs(changed, key)) {
        if differs(current, key) {
            return Err(key);
        }
        merged.remove(key);
        merged.extend(changed.get_key_value(key).map(|(key, value)| (key.clone(), value.clone())));
    }
    Ok(merged)
}

/// Whether this version of the table `name` has each key that `child` refers to there.
fn has_keys_for(child: &TableVersion, name: &QualifiedName, parent: Option<&TableVersion>) -> bool {
    let has_key = |columns| parent.and_then(|parent| parent.rules.as_ref()?.key_named(columns)).is_some();
    child.rules.iter().flat_map(|rules| rules.references()).all(|(_, table, columns)| table != name || has_key(columns))
}

fn admits(taken_by: Option<Object>, name: &QualifiedName, if_taken: IfTaken) -> Result<bool> {
    match (taken_by, if_taken) {
        (None, _) | (_, IfTaken::Replace) => Ok(true),
        (Some(_), IfTaken::Keep) => Ok(false),
        (Some(object), IfTaken::Fail) => Err(Error::invalid(format!("a {} \"{name}\" exists already", noun(object)))),
    }
}

fn is_reserved(schema: &str) -> bool {
    [QualifiedName::MAIN, QualifiedName::TEMP, "information_schema"].iter().any(|it| it.eq_ignore_ascii_case(schema))
}

fn noun(object: Object) -> String {
    object.keyword().to_ascii_lowercase()
}

fn referred(parent: &QualifiedName, child: &QualifiedName) -> Error {
    Error::invalid(format!("a foreign key of \"{child}\" needs \"{parent}\" and its key as they are"))
}

pub(crate) fn conflict(name: &QualifiedName) -> Error {
    Error::new(ErrorKind::Conflict, format!("another statement changed \"{name}\" meanwhile, so this one did not"))
}
