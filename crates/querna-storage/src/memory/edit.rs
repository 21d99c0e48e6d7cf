//! Makes the next version of a table.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use querna_expr::{Batch, Column, Scalar, Type};
use querna_source::{Dependents, Result, Workers};

use super::chunk::{CHUNK_ROWS, Chunk};
use super::column::{ColumnChunk, Stored};
use super::dictionary::Dictionary;
use super::encode::{encode, overwrite};
use super::index::Index;
use super::pack::Group;
use super::segment::Segment;
use super::subset::RowIds;
use super::targets::{Target, ids_of};
use super::{MemoryTable, TableColumn, check_types, new_lineage, types_of};

/// A change to a table's rows. Ids are those of [`MemoryTable::with_row_ids`], in any order, and may repeat.
#[derive(Debug)]
pub enum Edit {
    /// Adds rows at the end.
    Insert(Vec<Batch>),
    /// Gives some columns of some rows new values. The rows keep their places.
    Update {
        /// The positions of the columns.
        columns: Vec<usize>,
        /// Their values, and last the id. Where an id repeats, the last row wins.
        rows: Vec<Batch>,
    },
    /// Removes the rows whose ids are the batches' one column.
    Delete(Vec<Batch>),
    /// Removes all rows, whatever they are by then.
    Clear,
}

impl Edit {
    /// Whether it is sure to change nothing.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Insert(rows) | Self::Update { rows, .. } | Self::Delete(rows) => count_rows(rows) == 0,
            Self::Clear => false,
        }
    }

    /// How many rows it adds, changes or removes, if it is made to `table`.
    pub fn count(&self, table: &MemoryTable) -> Result<usize> {
        Ok(match (self, self.old_ids()?) {
            (Self::Insert(rows), _) => count_rows(rows),
            (_, Some(RowIds::Listed(ids))) => ids.len(),
            _ => table.rows,
        })
    }

    /// The rows that it adds, changes or removes, if it is made to `table`.
    pub fn row_ids(&self, table: &MemoryTable) -> Result<RowIds> {
        Ok(self.old_ids()?.unwrap_or(RowIds::From(table.next_id)))
    }

    /// The rows that it changes or removes, unless it only adds some.
    pub fn old_ids(&self) -> Result<Option<RowIds>> {
        Ok(Some(match self {
            Self::Insert(_) => return Ok(None),
            Self::Update { rows, .. } | Self::Delete(rows) => {
                RowIds::of(rows.iter().map(ids_of).collect::<Result<Vec<_>>>()?.iter().flatten().copied())
            }
            Self::Clear => RowIds::ALL,
        }))
    }

    fn writes_any(&self, of: &[usize]) -> bool {
        match self {
            Self::Insert(_) => true,
            Self::Update { columns, .. } => columns.iter().any(|column| of.contains(column)),
            Self::Delete(_) | Self::Clear => false,
        }
    }
}

impl MemoryTable {
    /// The version after this one, with an edit that was worked out from `seen`, which is this or an earlier version.
    ///
    /// It is `None` if the edit has come too late: one of its rows, or the table's columns, have changed since. It
    /// fails if two rows would have the same key.
    pub fn edited(&self, mut edit: Edit, seen: &Self, workers: &dyn Workers) -> Result<Option<Self>> {
        let batches = match &mut edit {
            Edit::Clear => &mut Vec::new(),
            Edit::Insert(rows) if self.schema == seen.schema => rows,
            Edit::Update { rows, .. } | Edit::Delete(rows) if self.lineage == seen.lineage => rows,
            _ => return Ok(None),
        };
        batches.retain(|batch| batch.rows > 0);
        let rekeyed: Vec<_> = self.indexes.iter().map(|index| edit.writes_any(&index.columns)).collect();
        let written = if rekeyed.contains(&true) { edit.row_ids(self)? } else { RowIds::Listed(Vec::new()) };
        let mut next = self.successor();
        match edit {
            Edit::Insert(rows) => next.insert(rows, self, workers)?,
            Edit::Update { columns, rows } => {
                let values = columns.iter().map(|&column| self.schema.field(column).data_type());
                check_batches(values.chain([&DataType::Int64]), &rows)?;
                let Some(targets) = self.targets(rows, seen.version, workers)? else { return Ok(None) };
                next.update(&columns, &targets, workers)?;
            }
            Edit::Delete(rows) => {
                check_batches([&DataType::Int64].into_iter(), &rows)?;
                let Some(targets) = self.targets(rows, seen.version, workers)? else { return Ok(None) };
                next.delete(&targets, workers)?;
            }
            Edit::Clear => {
                (next.segments, next.rows) = (Vec::new(), 0);
                next.columns.fill_with(TableColumn::default);
            }
        }
        for column in 0..next.columns.len() {
            if next.is_stale(column, next.rows) {
                next.refresh(column, workers.unless_few(next.rows, CHUNK_ROWS))?;
            }
        }
        for (index, is_rekeyed) in self.indexes.iter().zip(rekeyed) {
            let mut index = index.clone();
            if index.is_stale(next.rows) {
                index = Index::build(&next, index.columns, workers)?;
            } else if is_rekeyed {
                index.add(&next, &written, workers)?;
            }
            next.indexes.push(index);
        }
        Ok(Some(next))
    }

    /// These rows with other columns: each is the one at a position in `seen`, or else NULL.
    ///
    /// It is `None` unless `seen` is a version of this table, with its columns.
    pub fn with_columns(&self, schema: SchemaRef, sources: &[Option<usize>], seen: &Self) -> Option<Self> {
        if self.lineage != seen.lineage {
            return None;
        }
        let nulls: Vec<_> = schema.fields().iter().map(|field| Scalar::null(Type::of(field))).collect();
        let reshaped = |chunk: &Arc<Chunk>| {
            let columns = sources.iter().zip(&nulls).map(|(source, null)| match source {
                Some(column) => chunk.columns[*column].clone(),
                None => {
                    Arc::new(Stored::Plain(Column::Constant { value: null.clone(), rows: chunk.stored_rows }).into())
                }
            });
            let columns = columns.chain(chunk.columns[chunk.id_column()..].iter().cloned()).collect();
            Arc::new(Chunk { columns, live: chunk.live.clone(), ..**chunk })
        };
        let kept = |source: &Option<usize>| source.map(|column| self.columns[column].inherited()).unwrap_or_default();
        let moved = |index: &Index| {
            let mut index = index.clone();
            for column in &mut index.columns {
                *column = sources.iter().position(|source| *source == Some(*column))?;
            }
            Some(index)
        };
        Some(Self {
            given: None,
            lineage: new_lineage(),
            indexes: self.indexes.iter().filter_map(moved).collect(),
            segments: Segment::cut(self.chunks().map(reshaped).collect()),
            columns: sources.iter().map(kept).collect(),
            schema,
            ..self.successor()
        })
    }

    /// The next version, as yet with the same rows and no index. Nothing may ask for its statistics before it is complete.
    fn successor(&self) -> Self {
        Self {
            is_unread: false.into(),
            schema: self.schema.clone(),
            given: self.given.clone(),
            version: self.version + 1,
            segments: self.segments.clone(),
            columns: self.columns.iter().map(TableColumn::inherited).collect(),
            indexes: Vec::new(),
            dependents: Dependents::default(),
            ..*self
        }
    }

    fn insert(&mut self, rows: Vec<Batch>, before: &Self, workers: &dyn Workers) -> Result<()> {
        check_batches(types_of(&self.schema), &rows)?;
        let table_rows = self.rows + count_rows(&rows);
        for column in 0..self.columns.len() {
            let parts = parts_of(&rows, column);
            self.expect(column, &parts, before.stays_unique(column, &parts)?, table_rows)?;
        }
        let last = self.segments.len().saturating_sub(1);
        let mut groups = self.segments.last().map(|segment| groups_of(segment)).unwrap_or_default();
        for (rows, columns) in rows.into_iter().map(ColumnChunk::of_batch) {
            groups.push(Group::fresh(Chunk::new(rows, columns, &mut self.next_id)));
        }
        self.repack(vec![(last, groups)], workers)
    }

    fn update(&mut self, columns: &[usize], targets: &[Target], workers: &dyn Workers) -> Result<()> {
        for (index, &column) in columns.iter().enumerate() {
            let parts: Vec<_> = targets.iter().flat_map(|target| parts_of(&target.rows, index)).collect();
            self.expect(column, &parts, false, self.rows)?;
        }
        let mut written = workers.map(targets, |target| self.updated_chunk(columns, target))?.into_iter();
        for targets in targets.chunk_by(|before, after| before.segment == after.segment) {
            let segment = &mut self.segments[targets[0].segment];
            let mut chunks = segment.chunks.clone();
            targets.iter().zip(&mut written).for_each(|(target, chunk)| chunks[target.place] = chunk);
            *segment = Segment::new(chunks);
        }
        Ok(())
    }

    fn updated_chunk(&self, columns: &[usize], target: &Target) -> Result<Arc<Chunk>> {
        let old = &*self.segments[target.segment].chunks[target.place];
        let stamps = vec![Column::Constant { value: self.version.into(), rows: target.positions.len() }];
        let values = columns.iter().enumerate().map(|(index, &column)| (column, parts_of(&target.rows, index)));
        let mut chunk = old.clone();
        for (column, parts) in values.chain([(old.stamp_column(), stamps)]) {
            chunk.columns[column] =
                overwrite((old, column), &target.positions, &parts, self.dictionary(column))?.into();
        }
        Ok(Arc::new(chunk))
    }

    fn delete(&mut self, targets: &[Target], workers: &dyn Workers) -> Result<()> {
        let deleted: usize = targets.iter().map(|target| target.positions.len()).sum();
        self.columns.iter_mut().for_each(|column| column.changed_rows += deleted);
        let segment = |targets: &[Target]| {
            let segment = &self.segments[targets[0].segment];
            let mut groups = groups_of(segment);
            for Target { place, positions, .. } in targets {
                groups[*place] = Group::existing(segment.chunks[*place].without(positions).into());
            }
            (targets[0].segment, groups)
        };
        let segments = targets.chunk_by(|before, after| before.segment == after.segment).map(segment).collect();
        self.repack(segments, workers)
    }

    /// Readies a column's dictionary and statistics for these values, after which the table will have `rows`.
    fn expect(&mut self, column: usize, parts: &[Column], stays_unique: bool, rows: usize) -> Result<()> {
        let state = &mut self.columns[column];
        state.changed_rows += parts.iter().map(Column::rows).sum::<usize>();
        state.known = state.known.inherited(stays_unique);
        if let Some(dictionary) = self.complete_dictionary(column).filter(|_| !self.is_stale(column, rows))
            && let Some(extended) = dictionary.extended(parts, rows)?
        {
            self.columns[column].dictionary = Some(Arc::new(extended));
        }
        Ok(())
    }

    /// Whether so much of a column has changed that to go over all of it costs no more than those changes did.
    fn is_stale(&self, column: usize, rows: usize) -> bool {
        2 * self.columns[column].changed_rows > rows
    }

    /// Chooses a column's dictionary anew, which frees unused entries, and has its values counted again.
    fn refresh(&mut self, column: usize, workers: &dyn Workers) -> Result<()> {
        if self.schema.field(column).data_type() != &DataType::Utf8View {
            self.columns[column] = TableColumn::default();
            return Ok(());
        }
        let entries = self.dictionary(column).map(Dictionary::entries);
        let parts = workers.map(self.chunks(), |chunk| Ok(vec![chunk.read(column, None, entries)?]))?;
        let (dictionary, encoded) = match Dictionary::build(&parts, workers)? {
            Some((dictionary, coded)) => (Some(dictionary), coded),
            None if entries.is_some() => (None, workers.map(parts, |parts| encode(&parts, None))?),
            None => (None, Vec::new()),
        };
        self.columns[column] = TableColumn::new(dictionary, self.chunks().map(|chunk| chunk.stored_rows).sum());
        if !encoded.is_empty() {
            let chunks = self.chunks().zip(encoded).map(|(old, encoded)| {
                let mut chunk = Chunk::clone(old);
                chunk.columns[column] = Arc::new(encoded);
                Arc::new(chunk)
            });
            self.segments = Segment::cut(chunks.collect());
        }
        Ok(())
    }
}

impl TableColumn {
    /// For a later version that has these values or some of them.
    fn inherited(&self) -> Self {
        let known = self.known.inherited(self.known.is_unique());
        Self { dictionary: self.dictionary.clone(), changed_rows: self.changed_rows, known }
    }
}

fn count_rows(batches: &[Batch]) -> usize {
    batches.iter().map(|batch| batch.rows).sum()
}

fn parts_of(batches: &[Batch], column: usize) -> Vec<Column> {
    batches.iter().map(|batch| batch.columns[column].clone()).collect()
}

fn groups_of(segment: &Segment) -> Vec<Group> {
    segment.chunks.iter().cloned().map(Group::existing).collect()
}

fn check_batches<'a>(expected: impl Iterator<Item = &'a DataType> + Clone, batches: &'a [Batch]) -> Result<()> {
    batches.iter().try_for_each(|batch| check_types(expected.clone(), batch.columns.iter().map(Column::data_type)))
}
