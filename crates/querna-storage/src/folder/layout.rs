//! Which columns choose a row's folder, its bucket and its place in a file.

use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, Schema};
use parquet::basic::Compression;
use querna_expr::{Expr, Symbol, Type, types};
use querna_source::{Arrangement, Options, Result};

use super::spark;
use crate::error::Attempt;

/// The options of a folder, checked. Columns are named by their position in the query's result.
pub(crate) struct Layout {
    /// Every column, in the type that it is written as.
    pub fields: Vec<Field>,
    /// The columns that the files hold: all but the partitions, unless those are asked for.
    pub stored: Vec<usize>,
    pub partitions: Vec<usize>,
    pub(super) buckets: Option<Buckets>,
    pub sort: Vec<usize>,
}

pub(super) struct Buckets {
    pub count: i32,
    pub keys: Vec<usize>,
}

impl Layout {
    pub(super) fn new(fields: Vec<Field>, partitions: Vec<usize>, buckets: Option<Buckets>, sort: Vec<usize>) -> Self {
        let stored = (0..fields.len()).filter(|column| !partitions.contains(column)).collect();
        Self { fields, stored, partitions, buckets, sort }
    }

    /// Only Parquet has a `compression`.
    pub(super) fn take(schema: &Schema, options: &mut Options, compression: Option<Compression>) -> Attempt<Self> {
        let partitions = take_columns(schema, options, "partition_by")?;
        let keys = take_columns(schema, options, "bucket_by")?;
        let sort = take_columns(schema, options, "sort_by")?;
        let buckets = match (options.integer("buckets")?, keys.is_empty()) {
            (None, true) => None,
            (Some(count @ 1..=spark::MOST_BUCKETS), false) => Some(Buckets { count: count as i32, keys }),
            (Some(_), false) => return Err(format!("BUCKETS takes a number from 1 to {}", spark::MOST_BUCKETS).into()),
            _ => return Err("BUCKET_BY and BUCKETS go together, as in (BUCKET_BY (id), BUCKETS 16)".into()),
        };
        let fields = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
        let mut layout = Self::new(fields, partitions, buckets, sort);
        if layout.buckets.is_some() {
            layout.conform_to_spark(compression.ok_or("only Parquet can have buckets")?)?;
        }
        if options.flag("write_partition_columns")? == Some(true) {
            layout.stored = (0..layout.fields.len()).collect();
        }
        layout.check_partitions()?;
        Ok(layout)
    }

    /// Gives each column of a bucketed table the type that Spark reads and hashes it as, and refuses what Spark would get
    /// wrong.
    fn conform_to_spark(&mut self, compression: Compression) -> Attempt<()> {
        self.fields = spark::fields(&self.fields, compression)?;
        // Spark puts NULLs first at every depth, and the engine only at the top.
        match self.sort.iter().map(|&column| &self.fields[column]).find(|field| field.data_type().is_nested()) {
            Some(field) => {
                Err(format!("SORT_BY cannot take the nested column {:?}; sort by its parts", field.name()).into())
            }
            None => Ok(()),
        }
    }

    pub(super) fn stores_partitions(&self) -> bool {
        self.partitions.iter().any(|column| self.stored.contains(column))
    }

    pub(super) fn partition_fields(&self) -> Vec<Field> {
        self.partitions.iter().map(|&column| self.fields[column].clone()).collect()
    }

    pub(super) fn bucket_keys(&self) -> impl Iterator<Item = &Field> {
        self.buckets.iter().flat_map(|buckets| &buckets.keys).map(|&key| &self.fields[key])
    }

    fn check_partitions(&self) -> Attempt<()> {
        if self.stored.is_empty() {
            return Err("PARTITION_BY takes every column, which leaves none for the files".into());
        }
        for column in &self.partitions {
            let (name, data_type) = (self.fields[*column].name(), Type::of(&self.fields[*column]));
            if self.sort.contains(column) || self.buckets.iter().any(|buckets| buckets.keys.contains(column)) {
                return Err(format!("the partition column {name:?} cannot also be in BUCKET_BY or SORT_BY").into());
            }
            // Other types have equal values with different texts, or no text that reads back.
            let has_one_text = matches!(data_type, Type::Text | Type::Boolean | Type::Uuid);
            if !has_one_text && !types::is_stored_as_integer(&data_type.physical()) {
                return Err(format!("the partition column {name:?} is {data_type}; cast it to VARCHAR").into());
            }
        }
        Ok(())
    }

    pub(super) fn names(&self, columns: &[usize]) -> Vec<&str> {
        columns.iter().map(|&column| self.fields[column].name().as_str()).collect()
    }

    pub(super) fn stored_schema(&self) -> Schema {
        Schema::new(Vec::from_iter(self.stored.iter().map(|&column| self.fields[column].clone())))
    }

    /// The stored columns, then the partitions and the bucket, with each file's rows together and in Spark's order.
    pub(super) fn arrangement(&self, columns: &[Symbol]) -> Result<Arrangement> {
        let typed = columns.iter().zip(&self.fields).map(|(column, field)| convert(column, field));
        let typed: Vec<Expr> = typed.collect::<Result<_>>()?;
        let pick = |columns: &[usize]| Vec::from_iter(columns.iter().map(|&column| typed[column].clone()));
        let mut exprs = [pick(&self.stored), pick(&self.partitions)].concat();
        if let Some(Buckets { count, keys }) = &self.buckets {
            exprs.push(Expr::call("spark_bucket", [vec![Expr::literal(*count)], pick(keys)].concat())?);
        }
        let names = self.stored.iter().chain(&self.partitions).map(|&column| self.fields[column].name().as_str());
        let symbols = names.chain(["bucket"]).zip(&exprs).map(|(name, expr)| Symbol::new(name, expr.data_type.clone()));
        let symbols: Vec<_> = symbols.collect();

        let within_file = self.sort.iter().filter_map(|column| self.stored.iter().position(|stored| stored == column));
        let order = (self.stored.len()..symbols.len()).chain(within_file).collect();
        Ok(Arrangement { columns: symbols.into_iter().zip(exprs).collect(), order })
    }
}

/// The positions of the columns that an option names.
fn take_columns(schema: &Schema, options: &mut Options, option: &'static str) -> Attempt<Vec<usize>> {
    let Some(names) = options.texts(option)? else { return Ok(Vec::new()) };
    let (option, mut columns) = (option.to_uppercase(), Vec::new());
    if names.is_empty() {
        return Err(format!("{option} needs a column").into());
    }
    for name in names {
        let is_named = |column: &usize| schema.field(*column).name().to_lowercase() == name.to_lowercase();
        match Vec::from_iter((0..schema.fields().len()).filter(is_named))[..] {
            [column] if !columns.contains(&column) => columns.push(column),
            [_] => return Err(format!("{option} names the column {name:?} twice").into()),
            [] => {
                let known = Vec::from_iter(schema.fields().iter().map(|field| field.name()));
                return Err(format!("{option} names {name:?}, but the columns are {known:?}").into());
            }
            _ => return Err(format!("{option} names {name:?}, and several columns have that name").into()),
        }
    }
    Ok(columns)
}

/// A column in the type of `field`. This is Arrow's cast, which also reaches types that SQL has no name for.
fn convert(column: &Symbol, field: &Field) -> Result<Expr> {
    let to = field.data_type().clone();
    if column.data_type().physical() == to {
        // A HUGEINT may have a digit too many for the decimal that holds it.
        return Ok(Expr::column(column).cast(Type::of(field))?);
    }
    Ok(Expr::custom("to_spark_type", vec![Expr::column(column)], to.clone(), move |arrays, _| {
        Ok(cast_with_options(&arrays[0], &to, &CastOptions { safe: false, ..CastOptions::default() })?)
    }))
}
