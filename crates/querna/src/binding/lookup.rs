//! What the names in a statement, or in one part of a dataframe, stand for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::iter::successors;
use std::sync::Arc;

use parking_lot::Mutex;
use querna_expr::{Batch, Expr, Symbol, stop};
use querna_files::Access;
use querna_plan::Plan;
use querna_source::fileset::FileSelection;
use querna_source::{Failure, FailureKind, OptionValue, Options};
use querna_sql::limits::PLAN_DEPTH;
use querna_sql::{
    Catalog, Clue, Environment, Error, HostFunction, QualifiedName, Reason, Relation, Result, StoredTable, TableRules,
    View,
};

use super::{Binding, Opening, Reading};
use crate::catalog::Entry;
use crate::environment::{GETENV, getenv};
use crate::frame::Recipe;
use crate::zone::OriginZone;
use crate::{DataFrame, Session, formats};

/// A session, before or after it was confined.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Standing {
    session: u64,
    is_confined: bool,
}

impl Standing {
    fn of(session: &Session) -> Self {
        Self { session: session.id(), is_confined: session.is_confined() }
    }
}

/// The session as it was when a statement or a part of a dataframe was made.
pub(crate) struct Origin {
    standing: Standing,
    reads: Access,
    environment: Environment,
    pub zone: OriginZone,
    pins: Mutex<Pins>,
}

/// What each name stood for when it was first looked up.
#[derive(Default)]
struct Pins {
    entries: BTreeMap<QualifiedName, Option<(QualifiedName, Entry)>>,
    functions: BTreeMap<String, HostFunction>,
    /// What the host has found for names that are in no catalog.
    found: BTreeMap<String, Arc<Recipe>>,
    /// The latest for each reading.
    openings: Vec<Arc<Opening>>,
}

impl Origin {
    pub fn now(session: &Session) -> Self {
        // Read after this, the rights are never wider than it says.
        let standing = Standing::of(session);
        let (environment, zone) = (session.environment(), OriginZone::of(session));
        Self { standing, reads: session.rights().reads, environment, zone, pins: Mutex::default() }
    }
}

/// What lies around a part of a dataframe.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    binding: &'a Binding<'a>,
    /// The part that reads this one.
    above: Option<&'a Lookup<'a>>,
    /// The name of the view that it is bound as, and the part that has named that view.
    view: Option<(&'a QualifiedName, &'a Lookup<'a>)>,
}

impl<'a> Surroundings<'a> {
    pub fn top(binding: &'a Binding<'a>) -> Self {
        Self { binding, above: None, view: None }
    }

    pub fn lookup(self, origin: &'a Origin, clue: Option<Clue<'a>>) -> Lookup<'a> {
        Lookup { around: self, origin, clue, views: RefCell::default() }
    }
}

/// The catalog of one statement, or of one part of a dataframe.
pub(crate) struct Lookup<'a> {
    around: Surroundings<'a>,
    origin: &'a Origin,
    clue: Option<Clue<'a>>,
    /// The views in SQL that it has named.
    views: RefCell<Vec<Arc<View>>>,
}

impl<'a> Lookup<'a> {
    /// The surroundings of the parts that this one reads.
    pub fn below(&'a self) -> Surroundings<'a> {
        Surroundings { above: Some(self), ..self.around }
    }

    pub fn note_memory(&self) {
        self.around.binding.reads_memory.set(true);
    }

    fn session(&self) -> &Session {
        self.around.binding.session
    }

    fn enclosing_views(&self) -> impl Iterator<Item = &QualifiedName> {
        successors(self.around.view, |(_, user)| user.around.view).map(|(name, _)| name)
    }

    /// A dataframe keeps its tables, and as a view it has those of the query that uses it.
    ///
    /// A view keeps what it has taken the place of, though. So does one that may read more files than that query, which
    /// could otherwise lead it to any.
    fn entry(&self, name: &QualifiedName) -> Option<(QualifiedName, Entry)> {
        if let Some(user) = self.user().filter(|_| !self.enclosing_views().any(|view| view == name)) {
            return user.entry(name);
        }
        let entries = &mut self.origin.pins.lock().entries;
        if let Some(pinned) = entries.get(name) {
            return pinned.clone();
        }
        let is_at_home = self.origin.standing == Standing::of(self.session());
        let current = self.around.binding.entries.read().get(name).map(|(name, entry)| (name.clone(), entry.clone()));
        entries.entry(name.clone()).or_insert(current.filter(|_| is_at_home)).clone()
    }

    /// The dataframe that the host has for a name which is no table's, as Python has its variables.
    fn found_by_host(&self, name: &str) -> Option<querna_source::Result<Arc<Recipe>>> {
        if let Some(pinned) = self.origin.pins.lock().found.get(name) {
            return Some(Ok(pinned.clone()));
        }
        let recipe = self.session().table_finder()?(name)?.and_then(DataFrame::into_recipe);
        let recipe = recipe.map_err(|error| Failure::caused_by(FailureKind::Invalid, error).into());
        Some(recipe.inspect(|recipe| _ = self.origin.pins.lock().found.insert(name.to_owned(), recipe.clone())))
    }

    /// The part that uses this one as a view, if it has the same rights.
    fn user(&self) -> Option<&'a Lookup<'a>> {
        self.around.view.map(|(_, user)| user).filter(|user| user.origin.standing == self.origin.standing)
    }

    /// The conditions on columns of these names, here and in the parts above.
    fn conditions(&self, columns: &[Symbol]) -> Vec<Expr> {
        let mut conditions = Vec::new();
        for part in successors(Some(self), |part| part.around.above) {
            let views = part.views.borrow();
            let clues = views.iter().map(|view| Clue::View(view)).chain(part.clue);
            conditions.extend(clues.flat_map(|clue| clue.conditions(columns)));
        }
        conditions
    }

    /// Lists a table's files, and opens them unless a query could rule some out. Gives its place in the binding, or
    /// `None` if there is no such format or function.
    pub fn open(&self, reading: &Reading) -> querna_source::Result<Option<usize>> {
        let (binding, is_confined) = (self.around.binding, self.origin.standing.is_confined);
        let is_same = |opening: &Opening| opening.reading == *reading && opening.is_confined == is_confined;
        let known = binding.tables.borrow().iter().position(|table| is_same(&table.opening));
        let earlier = self.origin.pins.lock().openings.iter().find(|opening| is_same(opening)).cloned();
        if known.is_some() {
            return Ok(known);
        } else if let Some(opening) = earlier.filter(|it| binding.trusts_openings.get() || it.is_current()) {
            return Ok(Some(binding.add(opening, false)));
        }
        let network = self.session().configuration().read().network.clone();
        let access = self.origin.reads.for_table(network, stop::checkpoint);
        let found = self.session().as_query(|workers| match reading.clone() {
            Reading::Path(path, options) => formats::open(&access, workers, &path, options),
            Reading::Call(name, arguments, options) => {
                formats::call(&access, workers, &name, arguments, options).transpose()
            }
        });
        let Some(found) = found? else { return Ok(None) };
        if let formats::Found::Rejecting(_, log) = &found {
            self.session().keep_rejects(log)?;
        }
        let opening = Arc::new(Opening::new(reading.clone(), is_confined, found, access));
        let openings = &mut self.origin.pins.lock().openings;
        openings.retain(|earlier| !is_same(earlier));
        openings.push(opening.clone());
        Ok(Some(binding.add(opening, true)))
    }

    pub fn read(&self, reading: &Reading) -> Option<Result<Plan>> {
        let select = |set| FileSelection::new(set, |columns| self.conditions(columns));
        let table = self.open(reading).transpose()?;
        Some(self.for_good(table.and_then(|table| self.around.binding.scan(table, select))))
    }

    /// Fails if a plan that is to run now reads a draft of a table. The statement is then bound again, with all its files.
    fn refuse_drafts(&self, plan: &Plan) -> Result<()> {
        if self.for_good(self.around.binding.has_to_start_over(plan))? {
            return Err(querna_source::Error::internal("a draft of a table was to be scanned").into());
        }
        Ok(())
    }

    /// Marks an error as one that binding again would not mend.
    fn for_good<T>(&self, result: querna_source::Result<T>) -> Result<T> {
        Ok(result.inspect_err(|_| self.around.binding.has_failed.set(true))?)
    }
}

impl Catalog for Lookup<'_> {
    fn table(&self, name: &QualifiedName) -> Option<Result<Relation>> {
        Some(match self.entry(name)?.1 {
            Entry::Table(table) => {
                self.note_memory();
                Ok(Relation::Plan(Plan::scan(table.rows)))
            }
            Entry::Frame(_) if self.enclosing_views().count() >= PLAN_DEPTH => {
                Err(Reason::TooLarge(format!("views are nested too deeply: the limit is {PLAN_DEPTH}")).into())
            }
            Entry::Frame(recipe) => {
                let around = Surroundings { view: Some((name, self)), ..self.below() };
                recipe.bind(around).map(if recipe.is_arrays() { Relation::Arrays } else { Relation::Plan })
            }
            Entry::View(view) => {
                self.views.borrow_mut().push(view.clone());
                Ok(Relation::View(view))
            }
        })
    }

    fn has_table(&self, name: &QualifiedName) -> bool {
        self.entry(name).is_some()
    }

    fn stored_table(&self, name: &QualifiedName) -> Option<StoredTable> {
        let (name, Entry::Table(table)) = self.entry(name)? else { return None };
        self.around.binding.targets.borrow_mut().push((name.clone(), table.clone()));
        let rows = Plan::scan(table.rows.with_row_ids());
        let columns = rows.output();
        let rules = table.rules.unwrap_or_else(|| Arc::new(TableRules::of(&columns[..columns.len() - 1])));
        Some(StoredTable { name, rows, rules })
    }

    fn table_names(&self) -> Vec<QualifiedName> {
        self.around.binding.entries.read().names(self.environment().connection)
    }

    fn environment(&self) -> Environment {
        self.user().map_or_else(|| self.origin.environment.clone(), Catalog::environment)
    }

    fn rows_to_load(&self, path: &str, options: Options, columns: &[Symbol]) -> Result<Plan> {
        let reading = Reading::Path(path.to_owned(), formats::load_options(path, options, columns)?);
        self.read(&reading).unwrap_or_else(|| Err(crate::frame::unknown_format(&reading)))
    }

    fn file(&self, path: &str) -> Option<Result<Plan>> {
        if let Some(recipe) = self.found_by_host(path) {
            return Some(self.for_good(recipe).and_then(|recipe| recipe.bind(self.below())));
        }
        let unknown_format = || {
            let message = format!("the format of '{path}' is not known; call a reader, such as read_csv('{path}')");
            let is_file = self.origin.reads.allows(path.as_ref()) && std::path::Path::new(path).is_file();
            is_file.then(|| Err(querna_expr::Error::Type(message).into()))
        };
        self.read(&Reading::Path(path.to_owned(), Options::new())).or_else(unknown_format)
    }

    fn table_function(&self, name: &str, arguments: Vec<OptionValue>, options: Options) -> Result<Plan> {
        let unknown = || Err(Error::unknown("table function", name, formats::table_function_names()));
        self.read(&Reading::Call(name.to_owned(), arguments, options)).unwrap_or_else(unknown)
    }

    fn interpolate(&self, grid: Plan, onto: Plan, options: Options) -> Result<Plan> {
        self.refuse_drafts(&grid).and(self.refuse_drafts(&onto))?;
        self.for_good(self.session().interpolate(grid, onto, options))
    }

    fn function(&self, name: &str) -> Option<HostFunction> {
        if name == GETENV && !self.session().functions().read().contains_key(name) {
            return Some(getenv(self.session().is_confined()));
        }
        let functions = &mut self.origin.pins.lock().functions;
        if !functions.contains_key(name) {
            functions.insert(name.to_owned(), self.session().functions().read().get(name)?.clone());
        }
        functions.get(name).cloned()
    }

    fn run(&self, plan: Plan) -> Result<Vec<Batch>> {
        self.refuse_drafts(&plan)?;
        self.for_good(self.session().run(plan, querna_exec::Query::collect))
    }
}
