//! The opened files of a set as one table: its columns, and where each file gets them from.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use querna_expr::{Scalar, Type};

use super::schema::{Conversion, Matching, Namesakes, absent_value, numbered, unite};
use super::{FileSet, Opened};
use crate::{ColumnStatistics, Error, Failure, FailureKind, Result};

impl FileSet {
    /// The columns that a log declares, or else the union of those that these files store.
    pub(super) fn stored_columns(&self, opened: &[Opened]) -> Result<Fields> {
        if let Some(declared) = &self.declared {
            return Ok(declared.clone());
        }
        let union = unite(opened.iter().map(|opened| (self.path(opened.file), &opened.fields)))?;
        if let [first, others @ ..] = opened
            && !self.options.union_by_name
        {
            others.iter().try_for_each(|other| self.check_same_names(first, other))?;
        }
        Ok(union)
    }

    fn check_same_names(&self, first: &Opened, other: &Opened) -> Result<()> {
        for (has, lacks, verb) in [(first, other, "lacks"), (other, first, "adds")] {
            let positions = Matching::ByName.positions(&lacks.fields, &has.fields);
            if let Some(column) = positions.iter().position(Option::is_none) {
                let (name, first) = (has.fields[column].name(), self.path(first.file).display());
                let cause = format!("it {verb} the column {name:?}, unlike '{first}', and union_by_name is false");
                return Err(Failure::invalid(cause).reading(self.path(other.file)).into());
            }
        }
        Ok(())
    }

    /// The table's columns, and for each the path column that also gives it.
    ///
    /// A column that the files store as well keeps its stored type and values.
    pub(super) fn all_columns(&self, stored: &Fields) -> Result<(Fields, Vec<Option<usize>>)> {
        let (mut fields, mut from_path) = (stored.to_vec(), vec![None; stored.len()]);
        let path_fields: Fields = self.path_columns.iter().map(|column| column.field.clone()).collect();
        for (number, position) in Matching::ByName.positions(stored, &path_fields).into_iter().enumerate() {
            match position {
                Some(_) if self.options.filename.is_some() && number + 1 == path_fields.len() => {
                    let cause = format!("it has a column named {} already", path_fields[number].name());
                    return Err(Failure::invalid(cause).reading(self.path(0)).into());
                }
                Some(column) => from_path[column] = Some(number),
                None => {
                    fields.push(path_fields[number].clone());
                    from_path.push(Some(number));
                }
            }
        }
        Ok((fields.into(), from_path))
    }
}

#[derive(Clone, Debug)]
pub(super) struct FileTable {
    pub set: Arc<FileSet>,
    pub schema: SchemaRef,
    /// The path column that gives each column to the files that do not store it.
    pub from_path: Vec<Option<usize>>,
    pub members: Vec<Member>,
    pub statistics: Vec<OnceLock<ColumnStatistics>>,
    /// Whether it has just the files of some buckets.
    pub is_part: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub opened: Opened,
    /// For the columns of the table that it stores, in order. Files with the same columns share these.
    origins: Arc<[(usize, Origin)]>,
}

impl Member {
    pub fn origin(&self, column: usize) -> &Origin {
        let found = self.origins.binary_search_by_key(&column, |(column, _)| *column);
        found.map_or(&Origin::Constant, |at| &self.origins[at].1)
    }
}

#[derive(Debug)]
pub(super) enum Origin {
    Stored(usize),
    Converted(usize, Arc<Conversion>),
    /// It comes from the path, or is NULL.
    Constant,
}

impl FileTable {
    /// The table of these files alone. `stored` holds the columns of each.
    pub fn new(set: &Arc<FileSet>, opened: Vec<Opened>, stored: &Fields) -> Result<Self> {
        let stored: Fields = match set.reader.columns_of_empty()? {
            _ if !stored.is_empty() => stored.clone(),
            Some(columns) => columns,
            None => return Err(Failure::damaged("the file is empty").reading(set.path(0)).into()),
        };
        let (fields, from_path) = set.all_columns(&stored)?;
        if let Some(buckets) = set.buckets.iter().find(|buckets| buckets.columns(&fields).is_none()) {
            return Err(Failure::invalid(format!("it lacks a key of its buckets, {:?}", buckets.keys))
                .reading(set.path(0))
                .into());
        }
        let matching = if set.declared.is_some() { Matching::ById } else { Matching::ByName };
        let mut namesakes = Namesakes::default();
        fields.iter().enumerate().for_each(|(column, field)| namesakes.add(field, column));
        let origins = |own: &Fields| -> Arc<[(usize, Origin)]> {
            let origin = |(column, position): (usize, Option<usize>)| match position {
                // A log's partitions count, whatever the file stores.
                Some(position) if set.declared.is_none() || from_path[column].is_none() => {
                    match Conversion::matching(&own[position], &fields[column], matching) {
                        conversion if conversion.is_identity() => Origin::Stored(position),
                        conversion => Origin::Converted(position, Arc::new(conversion)),
                    }
                }
                _ => Origin::Constant,
            };
            let columns = if matching == Matching::ById { (0..fields.len()).collect() } else { namesakes.of(own) };
            let positions = matching.positions(own, &columns.iter().map(|&column| fields[column].clone()).collect());
            columns.into_iter().zip(positions).map(|found| (found.0, origin(found))).collect()
        };
        let mut members: Vec<Member> = Vec::with_capacity(opened.len());
        for opened in opened {
            let alike = members.last().filter(|last| last.opened.fields == opened.fields);
            let origins = alike.map_or_else(|| origins(&opened.fields), |last| last.origins.clone());
            members.push(Member { opened, origins });
        }
        let (schema, statistics) = (Arc::new(Schema::new(numbered(&fields))), vec![OnceLock::new(); fields.len()]);
        Ok(Self { set: set.clone(), schema, from_path, members, statistics, is_part: false })
    }

    pub fn path(&self, member: &Member) -> &Path {
        self.set.path(member.opened.file)
    }

    pub fn field(&self, column: usize) -> &Field {
        self.schema.field(column)
    }

    /// The value of a column in a file that does not store it.
    pub fn constant(&self, member: &Member, column: usize) -> Result<Scalar> {
        let Some(path_column) = self.from_path[column].map(|number| &self.set.path_columns[number]) else {
            let logged = self.set.files[member.opened.file].unstored.iter().find(|(at, _)| *at == column);
            let declared = self.set.declared.as_ref().and_then(|declared| declared.get(column));
            let absent = || absent_value(declared.map_or(self.field(column), |field| field));
            return logged.map_or_else(absent, |(_, value)| Ok(value.clone()));
        };
        let value = path_column.values.slice(member.opened.file, 1);
        let value = Conversion::new(&path_column.field, self.field(column)).apply(&value);
        Ok(Scalar::typed(&value.map_err(|error| self.misfit(member, column, error))?, 0, Type::of(self.field(column))))
    }

    /// The error for a value that the type of its column cannot hold.
    pub fn misfit(&self, member: &Member, column: usize, error: Error) -> Error {
        let place = format!("the column {:?}", self.field(column).name());
        Failure::of(error, FailureKind::Invalid).within(place).reading(self.path(member)).into()
    }

    /// The path columns that no opened file stores, each with its position in the table.
    pub fn unstored_path_columns(&self) -> Vec<(usize, usize)> {
        let is_unstored =
            |column: usize| self.members.iter().all(|member| matches!(member.origin(column), Origin::Constant));
        let path_columns = self.from_path.iter().enumerate().filter_map(|(column, number)| Some((column, (*number)?)));
        path_columns.filter(|(column, _)| is_unstored(*column)).collect()
    }
}
