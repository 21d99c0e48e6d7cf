//! Finds the files of a set that one statement needs, and opens as few others as it can.
//!
//! To bind a statement takes the columns, and to know which files give those takes the statement's filters. So it is
//! bound against a *draft*, with the columns of one file that is likely to match. The filters that reach the draft
//! tell which files can match, and those are opened. If their columns differ, there is another draft. At last the
//! statement is bound against the [table](Selection::table) of those files alone, with their true statistics.
//!
//! A draft's last column stands for all that other files may have. A statement that reads it, as `SELECT *` does, needs
//! every file.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use querna_expr::{Comparison, Expr, Op, Scalar, Symbol, Type};

use super::pruning::{EVERYTHING, Reading};
use super::schema::{Conversion, Matching, has_clashes, numbered, supplemented};
use super::table::FileTable;
use super::{FileSet, ManifestSelection, Opened, open_each};
use crate::{Error, FailureKind, Morsels, Result, ScanRequest, Serial, Source, Workers};

/// No statement can spell this.
const OTHER_COLUMNS: &str = "\0other columns";

/// Whether this is the name of a draft's last column, or one made from it.
pub fn stands_for_other_columns(name: &str) -> bool {
    name.starts_with(OTHER_COLUMNS)
}

/// The files of a set that one statement has needed so far.
pub struct FileSelection {
    /// With manifests, it has the files of those that are needed.
    set: Arc<FileSet>,
    manifests: Option<ManifestSelection>,
    needed: BooleanBuffer,
    opened: Vec<Opened>,
    /// Files that were opened only to learn their columns.
    consulted: Vec<Opened>,
    /// Those to consult next: first the ones that are likely to match, and then the rest.
    queues: [VecDeque<usize>; 2],
    stored: Fields,
}

impl FileSelection {
    /// Starts with no file. `conditions` gives conditions over these columns that the statement probably applies.
    /// They decide only which file is opened first.
    pub fn new(set: Arc<FileSet>, conditions: impl FnOnce(&[Symbol]) -> Vec<Expr>) -> Self {
        let symbols: Vec<_> = set.path_columns.iter().map(|column| Symbol::of(&column.field)).collect();
        let known: Vec<_> = set.path_columns.iter().map(|column| column.values.clone()).enumerate().collect();
        let (count, conditions) = (set.files.len(), conditions(&symbols));
        let (columns, mut likely): (Vec<_>, _) =
            (symbols.into_iter().enumerate().collect(), BooleanBuffer::new_set(count));
        for condition in conditions.into_iter().filter(|_| set.declared.is_none()) {
            let narrowed = &likely & &set.may_match(&Fields::empty(), &columns, &[condition], &known);
            if narrowed.count_set_bits() > 0 {
                likely = narrowed;
            }
        }
        Self {
            queues: [likely.set_indices().collect(), (!&likely).set_indices().collect()],
            needed: BooleanBuffer::new_unset(count),
            opened: Vec::new(),
            consulted: Vec::new(),
            stored: set.declared.clone().unwrap_or_default(),
            manifests: ManifestSelection::new(&set),
            set,
        }
    }

    /// Whether every file is needed, so that no draft is.
    pub fn is_whole(&self) -> bool {
        self.manifests.as_ref().is_none_or(ManifestSelection::is_whole)
            && self.needed.count_set_bits() == self.needed.len()
    }

    /// A table with the columns that are known so far. It has no statistics, and cannot be scanned.
    pub fn draft(&mut self, workers: &dyn Workers) -> Result<Arc<dyn Source>> {
        if self.stored.is_empty() {
            self.consult_more(true, workers)?;
        }
        if self.stored.is_empty() {
            self.need_all(workers)?;
            return self.table();
        }
        let mut fields = numbered(&self.set.all_columns(&self.stored)?.0).to_vec();
        if self.set.declared.is_none() {
            fields.push(Arc::new(Field::new(OTHER_COLUMNS, DataType::Null, true)));
        }
        Ok(Arc::new(Draft(Arc::new(Schema::new(fields)))))
    }

    /// Opens files until one adds a column, and says whether one did. Those that cannot be read are passed over.
    ///
    /// Unless it `may_stray`, it keeps to the files that are likely to match.
    pub fn consult_more(&mut self, may_stray: bool, workers: &dyn Workers) -> Result<bool> {
        let before = self.stored.clone();
        let mut wave = 1;
        while self.set.declared.is_none()
            && self.stored == before
            && let Some(queue) = self.queues[..=usize::from(may_stray)].iter_mut().find(|queue| !queue.is_empty())
        {
            let files = queue.drain(..wave.min(queue.len())).filter(|&file| !self.needed.value(file));
            let files = files.map(|file| (file, self.set.files[file].location.clone())).collect();
            let tables = open_each(
                files,
                |(_, location)| location,
                self.set.reader.preload(),
                workers,
                |(file, _)| Ok(self.set.open_files(file..file + 1, &Serial).unwrap_or_default()),
            )?;
            for opened in tables.into_iter().flatten() {
                self.stored = supplemented(&self.stored, &opened.fields);
                self.consulted.push(opened);
            }
            wave *= 2;
        }
        Ok(self.stored != before)
    }

    /// Opens the files that can match one of these scans of the last draft.
    /// Says whether that has shown the draft to be right.
    pub fn need(&mut self, scans: &[Reading], workers: &dyn Workers) -> Result<bool> {
        self.read_manifests(scans, workers)?;
        let (before, known) = (self.stored.clone(), self.known_values()?);
        let (mut needed, (fields, _)) = (self.needed.clone(), self.set.all_columns(&self.stored)?);
        for (columns, filters) in scans {
            needed = &needed | &self.set.may_match(&fields, columns, filters, &known);
        }
        if needed == self.needed {
            return Ok(true);
        }
        match self.open(needed, workers) {
            // What an option names, or what makes a value clear, may be in the other files.
            Err(Error::Failed(failure)) if failure.kind() == FailureKind::Invalid => self.need_all(workers)?,
            opened => opened?,
        }
        // Which of `p` and `P` gets a number goes by the order of all files.
        if has_clashes(&self.stored) {
            self.need_all(workers)?;
        }
        Ok(self.is_whole() || self.stored == before && self.known_values()?.len() == known.len())
    }

    /// Opens every file.
    pub fn need_all(&mut self, workers: &dyn Workers) -> Result<()> {
        self.read_manifests(&[EVERYTHING], workers)?;
        if self.is_whole() { Ok(()) } else { self.open(BooleanBuffer::new_set(self.needed.len()), workers) }
    }

    /// If these scans need more manifests, the choice of files starts over.
    fn read_manifests(&mut self, scans: &[Reading], workers: &dyn Workers) -> Result<()> {
        if let Some(manifests) = &mut self.manifests
            && let Some(set) = manifests.need(&self.set, scans, workers)?
        {
            (self.needed, self.opened) = (BooleanBuffer::new_unset(set.files.len()), Vec::new());
            self.set = set;
        }
        Ok(())
    }

    fn open(&mut self, needed: BooleanBuffer, workers: &dyn Workers) -> Result<()> {
        let files: Vec<_> = needed.set_indices().collect();
        let opened = self.set.open_files(files.into_iter(), workers)?;
        let mut stored = self.set.stored_columns(&opened)?;
        self.consulted.retain(|consulted| !needed.value(consulted.file));
        for consulted in &self.consulted {
            stored = supplemented(&stored, &consulted.fields);
        }
        (self.needed, self.opened, self.stored) = (needed, opened, stored);
        Ok(())
    }

    /// The table of the needed files.
    pub fn table(&self) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(FileTable::new(&self.set, self.opened.clone(), &self.stored)?))
    }

    /// Each file's value for the columns that its path decides, by their positions in the draft.
    ///
    /// Files may store such a column too, with finer values than their folder's name. So the path then decides only as
    /// long as the statistics of each file that has been opened bear it out.
    fn known_values(&self) -> Result<Vec<(usize, ArrayRef)>> {
        let (fields, from_path) = self.set.all_columns(&self.stored)?;
        let known = from_path.into_iter().enumerate().filter_map(|(column, number)| {
            let (own, field) = (&self.set.path_columns[number?], &fields[column]);
            let values = Conversion::new(&own.field, field).apply(&own.values).ok()?;
            let is_stored = column < self.stored.len() && self.set.declared.is_none();
            let agrees = |opened: &Opened| {
                let value = Scalar::typed(&values, opened.file, Type::of(field));
                holds_only(opened, field, &value).unwrap_or(false)
            };
            (!is_stored || self.opened.iter().chain(&self.consulted).all(agrees)).then_some((column, values))
        });
        Ok(known.collect())
    }
}

/// Whether a file lacks a column, or has statistics that rule out all values but one.
fn holds_only(opened: &Opened, column: &Field, value: &Scalar) -> Result<bool> {
    let [Some(position)] = Matching::ByName.positions(&opened.fields, &vec![column.clone()].into())[..] else {
        return Ok(true);
    };
    let stored = Symbol::of(&opened.fields[position]);
    let differs = match value.is_null() {
        true => Expr::boolean(Op::Not, vec![Expr::boolean(Op::IsNull, vec![Expr::column(&stored)])]),
        false => Expr::compare(Comparison::Distinct, Expr::column(&stored), Expr::literal(value.clone()))?,
    };
    let (columns, filters) = (vec![(position, stored)], vec![differs]);
    let request =
        ScanRequest { columns, filters, weighted: false, usage: None, batch_rows: 1, threads: 1, limit: None };
    Ok(opened.table.clone().scan(request)?.count() == 0)
}

#[derive(Debug)]
struct Draft(SchemaRef);

impl Source for Draft {
    fn describe(&self) -> String {
        "files that are not opened yet".to_owned()
    }

    fn schema(&self) -> SchemaRef {
        self.0.clone()
    }

    fn estimated_rows(&self) -> f64 {
        f64::from(u32::MAX)
    }

    fn scan(self: Arc<Self>, _: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Err(Error::internal("a draft of a table was scanned"))
    }
}
