//! Several files as one table, with their columns matched by name, and with columns taken from their paths.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashbrown::HashMap;
use querna_expr::{Batch, Column, Evaluator, Expr, Predicate, Scalar, Symbol, types};
use querna_source::{ColumnStatistics, Cursor, Error, Options, Pieces, Result, ScanRequest, Source, Span};

use super::partitions;
use crate::Format;
use crate::error::{InFile, cannot_read};
use crate::prune::{Pruner, Zone};

/// Which columns a table takes from the paths of its files.
pub(crate) struct PathColumns {
    filename: bool,
    partitions: bool,
}

impl PathColumns {
    pub(crate) fn take(options: &mut Options) -> Result<Self> {
        // Columns are always matched by name, so DuckDB's option for that has nothing left to do.
        options.flag("union_by_name")?;
        let filename = options.flag("filename")?.unwrap_or(false);
        Ok(Self { filename, partitions: options.flag("hive_partitioning")?.unwrap_or(true) })
    }

    /// Each column's name, and its value for each path.
    fn values(&self, paths: &[PathBuf]) -> Result<Vec<(String, ArrayRef)>> {
        let mut columns = if self.partitions { partitions::columns(paths)? } else { Vec::new() };
        if self.filename {
            let names = StringViewArray::from_iter_values(paths.iter().map(|path| path.to_string_lossy()));
            columns.push(("filename".to_owned(), Arc::new(names)));
        }
        Ok(columns)
    }
}

#[derive(Debug)]
pub(crate) struct FileSet {
    description: String,
    schema: SchemaRef,
    members: Vec<Member>,
}

#[derive(Debug)]
struct Member {
    path: PathBuf,
    table: Arc<dyn Source>,
    /// Where this file's rows get each column of the set.
    origins: Vec<Origin>,
}

#[derive(Clone, Debug)]
enum Origin {
    Stored(usize),
    /// A stored column of another type.
    Converted(usize),
    Constant(Scalar),
}

impl FileSet {
    pub(crate) fn combine(
        format: Format,
        paths: &[PathBuf],
        tables: Vec<Arc<dyn Source>>,
        path_columns: &PathColumns,
    ) -> Result<Arc<dyn Source>> {
        let from_paths = path_columns.values(paths)?;
        let description = match (paths, tables.as_slice()) {
            ([], _) => return Err(querna_expr::Error::Value(format!("read_{} needs a file", format.name())).into()),
            (_, [only]) if from_paths.is_empty() => return Ok(only.clone()),
            (_, [only]) => only.describe(),
            ([first, ..], _) => format!("{} '{}' and {} more", format.name(), first.display(), paths.len() - 1),
        };
        let mut fields = union_by_name(paths, &tables)?;
        if path_columns.filename && fields.iter().any(|field| field.name().eq_ignore_ascii_case("filename")) {
            return Err(cannot_read(&paths[0], "it has a column named filename already"));
        }
        let mut path_values = vec![None; fields.len()];
        for (name, values) in from_paths {
            // A column that the files store as well keeps its stored type and values.
            match fields.iter().position(|field| field.name().to_lowercase() == name.to_lowercase()) {
                Some(column) => path_values[column] = Some(values),
                None => {
                    fields.push(Field::new(name, values.data_type().clone(), true));
                    path_values.push(Some(values));
                }
            }
        }
        let members = paths.iter().zip(tables).enumerate().map(|(file, (path, table))| {
            let schema = table.schema();
            let stored: HashMap<_, _> =
                schema.fields().iter().map(|field| field.name().to_lowercase()).zip(0..).collect();
            let origins = fields.iter().zip(&path_values).map(|(field, values)| {
                Ok(match (stored.get(&field.name().to_lowercase()), values) {
                    (Some(&column), _) if schema.field(column).data_type() == field.data_type() => {
                        Origin::Stored(column)
                    }
                    (Some(&column), _) => Origin::Converted(column),
                    (None, None) => Origin::Constant(Scalar::null(field.data_type())),
                    (None, Some(values)) => {
                        let value = Expr::literal(Scalar::at(values, file)).cast(field.data_type());
                        Origin::Constant(value.and_then(|value| value.evaluate_constant()).reading(path)?)
                    }
                })
            });
            Ok(Member { path: path.clone(), origins: origins.collect::<Result<_>>()?, table })
        });
        let members = members.collect::<Result<_>>()?;
        Ok(Arc::new(Self { description, schema: Arc::new(Schema::new(fields)), members }))
    }
}

/// Every column that some table has, in order of first appearance, with a type that holds it for all.
fn union_by_name(paths: &[PathBuf], tables: &[Arc<dyn Source>]) -> Result<Vec<Field>> {
    let (mut fields, mut positions) = (Vec::<Field>::new(), HashMap::new());
    for (path, table) in paths.iter().zip(tables) {
        for field in table.schema().fields() {
            let position = *positions.entry(field.name().to_lowercase()).or_insert_with(|| {
                fields.push(field.as_ref().clone());
                fields.len() - 1
            });
            let (before, here) = (fields[position].data_type(), field.data_type());
            let text = [before, here].contains(&&DataType::Utf8View).then_some(DataType::Utf8View);
            let common = text
                .or_else(|| Some(querna_expr::Type::from(before).common(&here.into())?.physical()))
                .ok_or_else(|| {
                    let (name, here, before) = (field.name(), types::sql_name(here), types::sql_name(before));
                    cannot_read(path, format!("the column {name:?} is {here} here, but {before} in an earlier file"))
                })?;
            fields[position].set_data_type(common);
        }
    }
    Ok(fields)
}

impl Member {
    fn statistics(&self, column: usize) -> ColumnStatistics {
        match &self.origins[column] {
            Origin::Stored(column) => self.table.statistics(*column),
            Origin::Converted(_) => ColumnStatistics::default(),
            Origin::Constant(value) => ColumnStatistics {
                range: value.stored_integer().map(|value| value..=value),
                never_null: !value.is_null(),
                distinct: Some(1.0),
                ..ColumnStatistics::default()
            },
        }
    }

    fn constant(&self, column: usize) -> Option<&Scalar> {
        if let Origin::Constant(value) = &self.origins[column] { Some(value) } else { None }
    }

    /// Whether the columns that are constant in this file leave its rows a chance.
    fn may_match(&self, request: &ScanRequest, pruner: &Pruner) -> bool {
        let constants =
            request.columns.iter().filter_map(|(column, symbol)| Some((*column, symbol, self.constant(*column)?)));
        let zones: HashMap<_, _> =
            constants.clone().map(|(column, _, value)| (column, Zone::constant(value))).collect();
        if !pruner.may_match(&|column| zones.get(&column)) {
            return false;
        }
        // Any other filter on constants alone, such as `month(day) = 3`, is simply run. The scan reports its errors.
        let (symbols, columns): (Vec<_>, Vec<_>) = constants
            .map(|(_, symbol, value)| (symbol.clone(), Column::Constant { value: value.clone(), rows: 1 }))
            .unzip();
        let row = Batch::new(columns, 1);
        let decided = |filter: &&Expr| filter.symbols().all(|symbol| symbols.contains(symbol)) && !filter.is_volatile();
        request.filters.iter().filter(decided).all(|filter| {
            Predicate::new(filter, &symbols).and_then(|mut filter| filter.test(&row)).map_or(true, |mask| mask.value(0))
        })
    }

    fn scan(&self, request: &ScanRequest) -> Result<MemberScan> {
        let mut inner = ScanRequest { columns: Vec::new(), weighted: false, ..request.clone() };
        let mut readings = Vec::new();
        for (column, symbol) in &request.columns {
            let position = inner.columns.len();
            readings.push(match &self.origins[*column] {
                Origin::Constant(value) => Reading::Constant(value.clone()),
                Origin::Stored(stored) => {
                    inner.columns.push((*stored, symbol.clone()));
                    Reading::Stored(position)
                }
                Origin::Converted(stored) => {
                    let own = Symbol::new(symbol.name(), self.table.schema().field(*stored).data_type().clone());
                    inner.columns.push((*stored, own.clone()));
                    let cast = Expr::column(&own).cast(symbol.data_type()).reading(&self.path)?;
                    Reading::Converted(position, Evaluator::new(&[cast], &[own])?)
                }
            });
        }
        Ok(MemberScan { path: self.path.clone(), pieces: self.table.clone().scan(inner)?, readings })
    }
}

impl Source for FileSet {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.members.iter().map(|member| member.table.estimated_rows()).sum()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let each = self.members.iter().map(|member| member.statistics(column));
        let merged = each.reduce(|a, b| {
            let ranges = a.range.zip(b.range);
            let apart = ranges.as_ref().is_some_and(|(a, b)| a.end() < b.start() || b.end() < a.start());
            ColumnStatistics {
                range: ranges.map(|(a, b)| *a.start().min(b.start())..=*a.end().max(b.end())),
                never_null: a.never_null && b.never_null,
                distinct: a.distinct.zip(b.distinct).map(|(a, b)| if apart { a + b } else { a.max(b) }),
                ..ColumnStatistics::default()
            }
        });
        merged.unwrap_or_default()
    }

    fn scan(self: Arc<Self>, mut request: ScanRequest) -> Result<Arc<dyn Pieces>> {
        let pruner = Pruner::new(&request);
        let members: Vec<_> = self.members.iter().filter(|member| member.may_match(&request, &pruner)).collect();
        request.threads = request.threads.div_ceil(members.len().max(1));
        let members = members.iter().map(|member| member.scan(&request)).collect::<Result<Vec<_>>>()?;
        let pieces = members.iter().enumerate();
        let pieces = pieces.flat_map(|(member, scan)| (0..scan.pieces.count()).map(move |piece| (member, piece)));
        Ok(Arc::new(SetScan { pieces: pieces.collect(), pruned: self.members.len() - members.len(), members }))
    }
}

struct SetScan {
    members: Vec<MemberScan>,
    /// Each piece's member, and its number there.
    pieces: Vec<(usize, usize)>,
    pruned: usize,
}

struct MemberScan {
    path: PathBuf,
    pieces: Arc<dyn Pieces>,
    readings: Vec<Reading>,
}

/// How to get a requested column. Positions are those of the file's own request.
#[derive(Clone)]
enum Reading {
    Stored(usize),
    Converted(usize, Evaluator),
    Constant(Scalar),
}

impl Pieces for SetScan {
    fn count(&self) -> usize {
        self.pieces.len()
    }

    fn cursor_bytes(&self) -> usize {
        self.members.iter().map(|member| member.pieces.cursor_bytes()).max().unwrap_or(0)
    }

    fn open(self: Arc<Self>, piece: usize) -> Result<Box<dyn Cursor>> {
        let (member, piece) = self.pieces[piece];
        let MemberScan { path, pieces, readings } = &self.members[member];
        let inner = pieces.clone().open(piece)?;
        Ok(Box::new(SetCursor { path: path.clone(), inner, readings: readings.clone(), rows: 0 }))
    }

    fn range(&self, piece: usize, column: usize) -> Option<RangeInclusive<i128>> {
        let (member, piece) = self.pieces[piece];
        match &self.members[member].readings[column] {
            Reading::Stored(position) => self.members[member].pieces.range(piece, *position),
            Reading::Constant(value) => value.stored_integer().map(|value| value..=value),
            Reading::Converted(..) => None,
        }
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let mut totals = vec![("files read", self.members.len() as u64), ("files pruned", self.pruned as u64)];
        for (name, count) in self.members.iter().flat_map(|member| member.pieces.counters()) {
            match totals.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total += count,
                None => totals.push((name, count)),
            }
        }
        totals
    }

    fn warnings(&self) -> Vec<String> {
        self.members.iter().flat_map(|member| member.pieces.warnings()).collect()
    }
}

struct SetCursor {
    path: PathBuf,
    inner: Box<dyn Cursor>,
    readings: Vec<Reading>,
    rows: usize,
}

impl Cursor for SetCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        Ok(self.inner.advance()?.inspect(|span| self.rows = span.rows))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let count = rows.map_or(self.rows, <[u32]>::len);
        match &mut self.readings[column] {
            Reading::Stored(position) => self.inner.read(*position, rows),
            Reading::Constant(value) => Ok(Column::Constant { value: value.clone(), rows: count }),
            Reading::Converted(position, cast) => {
                let stored = Batch::new(vec![self.inner.read(*position, rows)?], count);
                cast.evaluate(&stored)
                    .reading(&self.path)?
                    .pop()
                    .ok_or_else(|| Error::internal("a cast gave no column"))
            }
        }
    }
}
