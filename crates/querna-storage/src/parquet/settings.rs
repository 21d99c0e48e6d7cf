//! The options that every Parquet output takes.

use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use querna_source::{Options, Result};

#[derive(Clone, Debug)]
pub(crate) struct WriterSettings {
    pub compression: Compression,
    pub(super) row_group_rows: Option<usize>,
    pub(super) row_group_bytes: Option<usize>,
    version: WriterVersion,
    metadata: Vec<KeyValue>,
}

impl WriterSettings {
    pub(crate) fn take(options: &mut Options) -> Result<Self> {
        let row_group_rows = match options.integer("row_group_size")? {
            None => None,
            Some(rows @ 1..=0x7FFF_FFFF) => Some(rows as usize),
            Some(_) => return Err(Options::invalid("row_group_size", "a number of rows from 1 to 2147483647")),
        };
        let version = match options.text("parquet_version")?.map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("v1") => WriterVersion::PARQUET_1_0,
            Some("v2") => WriterVersion::PARQUET_2_0,
            Some(_) => return Err(Options::invalid("parquet_version", "V1 or V2")),
        };
        let metadata = options.text_map("kv_metadata")?.unwrap_or_default();
        if metadata.iter().any(|(key, _)| key == ARROW_SCHEMA_META_KEY) {
            return Err(Options::invalid("kv_metadata", "other keys than that of Arrow's schema"));
        }
        Ok(Self {
            compression: take_compression(options)?,
            row_group_bytes: options.bytes("row_group_size_bytes")?,
            metadata: metadata.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect(),
            row_group_rows,
            version,
        })
    }

    pub(super) fn properties(&self) -> WriterPropertiesBuilder {
        WriterProperties::builder()
            .set_compression(self.compression)
            .set_writer_version(self.version)
            .set_key_value_metadata(Some(self.metadata.clone()))
    }
}

fn take_compression(options: &mut Options) -> Result<Compression> {
    options.merge_aliases("compression", &["codec"])?;
    let compression = match options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref() {
        None | Some("snappy") => Compression::SNAPPY,
        Some("zstd") => Compression::ZSTD(Default::default()),
        Some("gzip") => Compression::GZIP(Default::default()),
        Some("brotli") => Compression::BROTLI(Default::default()),
        Some("lz4" | "lz4_raw") => Compression::LZ4_RAW,
        Some("uncompressed" | "none") => Compression::UNCOMPRESSED,
        Some(_) => return Err(Options::invalid("compression", "snappy, zstd, gzip, brotli, lz4 or uncompressed")),
    };
    let Some(level) = options.integer("compression_level")? else { return Ok(compression) };
    let at_level = || match compression {
        Compression::ZSTD(_) => ZstdLevel::try_new(level.try_into().ok()?).ok().map(Compression::ZSTD),
        Compression::GZIP(_) => GzipLevel::try_new(level.try_into().ok()?).ok().map(Compression::GZIP),
        Compression::BROTLI(_) => BrotliLevel::try_new(level.try_into().ok()?).ok().map(Compression::BROTLI),
        _ => None,
    };
    at_level().ok_or_else(|| Options::invalid("compression_level", "up to 22 for zstd, 9 for gzip and 11 for brotli"))
}
