//! `parquet_metadata` and its kin: what footers say, as tables with DuckDB's columns.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, RecordBatch};
use arrow::compute::concat_batches;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::Type as Node;
use querna_expr::types::leaves::with_leaf_fields;
use querna_expr::{Column, Expr, Scalar, Type, types};
use querna_files::{Access, Preload};
use querna_source::fileset::{Folders, Listing, open_each};
use querna_source::{Result, Workers};

use super::footer::{Footer, checked_bytes};
use super::retype::Bytes;
use crate::Format;
use crate::error::{InFile, guarded};
use crate::files::{InputFile, SharedQueue};
use crate::reader::judge;
use crate::report::Report;

/// What to tell of Parquet files.
#[derive(Clone, Copy, Debug)]
pub enum ParquetFacts {
    /// A row for each column of each row group.
    Chunks,
    /// A row for each node of the schema.
    Schema,
    /// A row for each file.
    Files,
    /// A row for each entry that the writer has added.
    KeyValues,
}

impl ParquetFacts {
    /// Reads the footers of files, folders or globs.
    pub fn of(self, access: &Access, workers: &dyn Workers, patterns: &[impl AsRef<Path>]) -> Result<RecordBatch> {
        let files =
            Listing::of(patterns, Folders::Of("parquet", &|path| judge(Format::Parquet, path)), access, workers)?;
        let queue = SharedQueue::default();
        let tables = open_each(
            files.files,
            |file| file,
            Preload::End,
            workers,
            |file| {
                let input = InputFile::new(&file, &queue)?;
                let (footer, name) = (Footer::of(&input, Bytes::AsBlobs)?, input.path().to_string_lossy());
                match self {
                    Self::Chunks => chunks(&name, &footer),
                    Self::Schema => schema(&name, &footer),
                    Self::Files => whole_file(&name, &footer, &input),
                    Self::KeyValues => key_values(&name, &footer),
                }
            },
        )?;
        Ok(concat_batches(&tables[0].schema(), &tables)?)
    }
}

fn whole_file(name: &str, footer: &Footer, input: &InputFile) -> Result<RecordBatch> {
    let footer_bytes = checked_bytes(&input.open()?).reading(input.path())?.len();
    Report::of(std::slice::from_ref(footer.metadata().file_metadata()))
        .text("file_name", |_| Some(name))
        .text("created_by", |file| file.created_by())
        .integer("num_rows", |file| Some(file.num_rows()))
        .integer("num_row_groups", |_| Some(footer.group_rows.len() as i64))
        .integer("format_version", |file| Some(file.version().into()))
        .count("file_size_bytes", |_| Some(input.len()))
        .count("footer_size", |_| Some(footer_bytes as u64))
        .finish()
}

fn key_values(name: &str, footer: &Footer) -> Result<RecordBatch> {
    let entries = footer.metadata().file_metadata().key_value_metadata().map_or(&[][..], Vec::as_slice);
    let keys: BinaryViewArray = entries.iter().map(|entry| Some(entry.key.as_bytes())).collect();
    let values: BinaryViewArray = entries.iter().map(|entry| entry.value.as_deref().map(str::as_bytes)).collect();
    Report::of(entries)
        .text("file_name", |_| Some(name))
        .column("key", Arc::new(keys))
        .column("value", Arc::new(values))
        .finish()
}

struct Chunk<'a> {
    group_id: usize,
    group: &'a RowGroupMetaData,
    column_id: usize,
    own: &'a ColumnChunkMetaData,
    /// The least and the greatest value, as text.
    bounds: [Option<String>; 2],
}

fn chunks(name: &str, footer: &Footer) -> Result<RecordBatch> {
    let mut leaves = Vec::new();
    for field in footer.arrow.schema().fields() {
        with_leaf_fields(field, &mut |leaf| {
            leaves.push(leaf.clone());
            leaf.clone()
        });
    }
    let bounds = |group: &RowGroupMetaData, leaf: usize| {
        let converter =
            StatisticsConverter::from_column_index(leaf, leaves.get(leaf)?, footer.arrow.parquet_schema()).ok()?;
        let both = guarded(|| Ok([converter.row_group_mins([group])?, converter.row_group_maxes([group])?])).ok()?;
        Some(both.map(|bound| spelled(&bound, &Type::of(&types::internal_field(&leaves[leaf])))))
    };
    let mut chunks = Vec::new();
    for (group_id, group) in footer.metadata().row_groups().iter().enumerate() {
        let chunk = |(column_id, own)| Chunk {
            group_id,
            group,
            column_id,
            own,
            bounds: bounds(group, column_id).unwrap_or_default(),
        };
        chunks.extend(group.columns().iter().enumerate().map(chunk));
    }
    // The format has an old and a new pair of bounds.
    let old = |side: usize| move |it: &Chunk| it.bounds[side].clone();
    let new = |side: usize| {
        move |it: &Chunk| old(side)(it).filter(|_| it.own.statistics().is_some_and(|it| !it.is_min_max_deprecated()))
    };
    let encodings = |it: &Chunk| Some(Vec::from_iter(it.own.encodings().map(|it| it.to_string())).join(", "));
    Report::of(&chunks)
        .text("file_name", |_| Some(name))
        .integer("row_group_id", |it| Some(it.group_id as i64))
        .integer("row_group_num_rows", |it| Some(it.group.num_rows()))
        .integer("row_group_num_columns", |it| Some(it.group.num_columns() as i64))
        .integer("row_group_bytes", |it| Some(it.group.total_byte_size()))
        .integer("column_id", |it| Some(it.column_id as i64))
        .integer("file_offset", |it| Some(it.own.file_offset()))
        .integer("num_values", |it| Some(it.own.num_values()))
        .text("path_in_schema", |it| Some(it.own.column_path().parts().join(", ")))
        .text("type", |it| Some(it.own.column_type().to_string()))
        .text("stats_min", old(0))
        .text("stats_max", old(1))
        .integer("stats_null_count", |it| it.own.statistics()?.null_count_opt()?.try_into().ok())
        .integer("stats_distinct_count", |it| it.own.statistics()?.distinct_count_opt()?.try_into().ok())
        .text("stats_min_value", new(0))
        .text("stats_max_value", new(1))
        .text("compression", |it| Some(format!("{:?}", it.own.compression_codec())))
        .text("encodings", encodings)
        .integer("index_page_offset", |it| it.own.index_page_offset())
        .integer("dictionary_page_offset", |it| it.own.dictionary_page_offset())
        .integer("data_page_offset", |it| Some(it.own.data_page_offset()))
        .integer("total_compressed_size", |it| Some(it.own.compressed_size()))
        .integer("total_uncompressed_size", |it| Some(it.own.uncompressed_size()))
        .integer("bloom_filter_offset", |it| it.own.bloom_filter_offset())
        .integer("bloom_filter_length", |it| it.own.bloom_filter_length().map(i64::from))
        .flag("min_is_exact", |it| it.bounds[0].as_ref().and(it.own.statistics()).map(|it| it.min_is_exact()))
        .flag("max_is_exact", |it| it.bounds[1].as_ref().and(it.own.statistics()).map(|it| it.max_is_exact()))
        .integer("row_group_compressed_bytes", |it| {
            it.group.columns().iter().try_fold(0_i64, |sum, it| sum.checked_add(it.compressed_size()))
        })
        .integer("stats_nan_count", |it| it.own.statistics()?.nan_count_opt()?.try_into().ok())
        .integer("column_index_offset", |it| it.own.column_index_offset())
        .integer("column_index_length", |it| it.own.column_index_length().map(i64::from))
        .integer("offset_index_offset", |it| it.own.offset_index_offset())
        .integer("offset_index_length", |it| it.own.offset_index_length().map(i64::from))
        .finish()
}

/// The one value of an array as SQL spells it, if it is of this type.
fn spelled(value: &ArrayRef, data_type: &Type) -> Option<String> {
    let value = Column::import(value)
        .and_then(|value| value.to_array())
        .ok()
        .filter(|it| *it.data_type() == data_type.physical())?;
    let text = Expr::literal(Scalar::typed(&value, 0, data_type)).cast(Type::Text).ok()?.evaluate_constant().ok()?;
    text.as_str().map(str::to_owned)
}

fn schema(name: &str, footer: &Footer) -> Result<RecordBatch> {
    let (root, mut nodes) = (footer.metadata().file_metadata().schema(), Vec::new());
    let columns = root.get_fields().iter().zip(footer.schema.fields()).rev();
    let mut pending: Vec<(&Node, _)> =
        columns.map(|(node, field)| (&**node, Some(Type::of(field)))).chain([(root, None)]).collect();
    while let Some((node, data_type)) = pending.pop() {
        if node.is_group() && !nodes.is_empty() {
            pending.extend(node.get_fields().iter().rev().map(|child| (&**child, None)));
        }
        nodes.push((nodes.len() as i64, node, data_type));
    }
    let converted = |node: &Node| Some(node.get_basic_info().converted_type()).filter(|it| *it != ConvertedType::NONE);
    let decimal = |node: &Node| node.is_primitive() && converted(node) == Some(ConvertedType::DECIMAL);
    let length = |node: &Node| match node {
        Node::PrimitiveType { physical_type: Physical::FIXED_LEN_BYTE_ARRAY, type_length, .. } => {
            Some(type_length.to_string())
        }
        _ => None,
    };
    let repetition = |node: &Node| match node.get_basic_info() {
        info if info.has_repetition() => info.repetition().to_string(),
        _ => "REQUIRED".into(),
    };
    Report::of(&nodes)
        .text("file_name", |_| Some(name))
        .text("name", |(_, node, _)| Some(node.name()))
        .text("type", |(_, node, _)| node.is_primitive().then(|| node.get_physical_type().to_string()))
        .text("type_length", |(_, node, _)| length(node))
        .text("repetition_type", |(_, node, _)| Some(repetition(node)))
        .integer("num_children", |(_, node, _)| node.is_group().then(|| node.get_fields().len() as i64))
        .text("converted_type", |(_, node, _)| converted(node).map(|it| it.to_string()))
        .integer("scale", |(_, node, _)| decimal(node).then(|| node.get_scale().into()))
        .integer("precision", |(_, node, _)| decimal(node).then(|| node.get_precision().into()))
        .integer("field_id", |(_, node, _)| node.get_basic_info().has_id().then(|| node.get_basic_info().id().into()))
        .text("logical_type", |(_, node, _)| node.get_basic_info().logical_type_ref().map(logical_type))
        .text("duckdb_type", |(_, _, data_type)| data_type.as_ref().map(Type::to_string))
        .integer("column_id", |(number, ..)| Some(*number))
        .finish()
}

/// A logical type as Thrift prints it.
fn logical_type(logical: &LogicalType) -> String {
    let time = |kind: &str, is_utc: bool, unit: &TimeUnit| {
        let units = [
            (TimeUnit::MILLIS, "MilliSeconds()"),
            (TimeUnit::MICROS, "MicroSeconds()"),
            (TimeUnit::NANOS, "NanoSeconds()"),
        ];
        let units = units.map(|(known, name)| format!("{known:?}={}", if known == *unit { name } else { "<null>" }));
        format!("{kind}Type(isAdjustedToUTC={}, unit=TimeUnit({}))", u8::from(is_utc), units.join(", "))
    };
    match logical {
        LogicalType::Decimal(it) => format!("DecimalType(scale={}, precision={})", it.scale, it.precision),
        LogicalType::Integer(it) => format!("IntType(bitWidth={}, isSigned={})", it.bit_width, u8::from(it.is_signed)),
        LogicalType::Time(it) => time("Time", it.is_adjusted_to_u_t_c, &it.unit),
        LogicalType::Timestamp(it) => time("Timestamp", it.is_adjusted_to_u_t_c, &it.unit),
        LogicalType::Uuid => "UUIDType()".into(),
        LogicalType::Unknown => "NullType()".into(),
        other => format!("{}Type()", format!("{other:?}").split(['(', ' ']).next().unwrap_or_default()),
    }
}
