//! What is said of files, keys and statements, and of the functions that the manual of functions leaves to other pages.

use querna::text::ManualEntry;

pub const TOPICS: [(&str, &str); 6] = [
    (
        "files",
        "A path stands where a table would:
  FROM 'sales.parquet';
  SELECT count(*) FROM 'logs/*.csv.gz';
  DESCRIBE 'weather.nc';
  SUMMARIZE 'trips.csv';
Parquet, CSV, JSON, Arrow, HDF5, NetCDF and Zarr are read, from files, folders, globs and URLs. For options, call a reader:
  FROM read_csv('a.csv', delim = ';', store_rejects = true);
  FROM reject_errors;
See .help read_csv, read_json, read_parquet, read_text, glob and copy.",
    ),
    (
        "copy",
        "COPY writes a table or a query, in the format that the extension names:
  COPY (FROM 'a.csv' WHERE n > 0) TO 'a.parquet';
  COPY t TO 'a.csv' (DELIMITER ';', HEADER false);
  COPY t TO 'out' (FORMAT parquet, PARTITION_BY (year), APPEND);
  COPY t TO 'out.zarr' (DIMS (time, lat, lon));",
    ),
    (
        "sql",
        "The dialect is DuckDB's. A statement ends with a semicolon.
  SELECT shop, sum(price) FROM orders GROUP BY ALL ORDER BY 2 DESC;
  SELECT * EXCLUDE (id) FROM orders JOIN shops USING (shop);
  CREATE TABLE t AS FROM 'a.csv';
  PIVOT orders ON shop USING sum(price);
  EXPLAIN ANALYZE SELECT count(DISTINCT shop) FROM orders;
  FROM _;    -- the last result
Tables last until you leave. See .help copy for how to keep them.",
    ),
    (
        "keys",
        "Enter      runs an entry that ends with a semicolon
Alt-Enter  starts a new line
Tab        completes names, options and paths
Up, Down   walk the history, and Ctrl-R searches it
Ctrl-C     drops the entry, or cancels the query
Ctrl-D     leaves",
    ),
    (
        "scripts",
        "A script takes values from the command line and the environment:
  query -f report.sql --param day=2024-05-01
  FROM read_csv(getenv('INPUT')) WHERE day = $day;
Both are text, so cast them where a number is meant: $n::INTEGER.",
    ),
    (
        "settings",
        "SET changes a setting, and RESET restores it:
  SET memory_limit = '2GB';
  RESET threads;",
    ),
];

const fn entry(names: &'static str, parameters: &'static str, help: &'static str) -> ManualEntry {
    ManualEntry { names, parameters, help }
}

pub const FUNCTIONS: &[ManualEntry] = &[
    entry("read_csv read_csv_auto", "paths, option = value, ...", "The rows of CSV or TSV files."),
    entry(
        "read_json read_json_auto read_ndjson read_ndjson_auto",
        "paths, option = value, ...",
        "A row for each object in JSON files.",
    ),
    entry(
        "read_json_objects read_json_objects_auto read_ndjson_objects",
        "paths, option = value, ...",
        "Each object in JSON files, as one value.",
    ),
    entry("read_parquet parquet_scan", "paths, option = value, ...", "The rows of Parquet files."),
    entry("read_arrow", "paths, option = value, ...", "The rows of Arrow or Feather files."),
    entry(
        "read_hdf5",
        "paths [, object], option = value, ...",
        "A row for each cell of the arrays in HDF5 or NetCDF files.",
    ),
    entry("read_zarr", "paths [, object], option = value, ...", "A row for each cell of the arrays in Zarr stores."),
    entry("read_text", "paths", "A row for each file, with its content as text."),
    entry("read_blob", "paths", "A row for each file, with its content as bytes."),
    entry("glob", "patterns", "The paths of the files that match."),
    entry("arrays", "path", "The arrays in a file, with their types and dimensions."),
    entry("attributes", "path", "The attributes of the groups and arrays in a file."),
    entry("parquet_metadata", "paths", "The size and statistics of each column in each row group."),
    entry("parquet_schema", "paths", "The nodes of the schemas of Parquet files."),
    entry("parquet_file_metadata", "paths", "The writer, rows and size of each Parquet file."),
    entry("parquet_kv_metadata", "paths", "The keys and values in the footers of Parquet files."),
    entry(
        "interpolate",
        "grid, onto = table, dims = names, method = name",
        "A grid's values at points or on another grid.",
    ),
    entry("getenv", "name", "An environment variable, or empty text."),
    entry("row_number", "", "With OVER: the row's number in its partition, from 1."),
    entry("rank", "", "With OVER: the rank, with gaps after ties."),
    entry("dense_rank rank_dense", "", "With OVER: the rank, with no gaps."),
    entry("percent_rank", "", "With OVER: the rank, from 0 to 1."),
    entry("cume_dist", "", "With OVER: the share of the rows up to this one and its peers."),
    entry("ntile", "n", "With OVER: which of n even parts the row is in."),
    entry("lag", "x [, rows [, default]]", "With OVER: the value in an earlier row."),
    entry("lead", "x [, rows [, default]]", "With OVER: the value in a later row."),
    entry("first_value", "x", "With OVER: the value in the frame's first row."),
    entry("last_value", "x", "With OVER: the value in the frame's last row."),
    entry("nth_value", "x, n", "With OVER: the value in the frame's nth row."),
];

const OF_SETS: &str = "filename hive_partitioning hive_types hive_types_autocast union_by_name";

/// The options of a table function, or of `copy`.
pub fn options(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    let lists = match name.to_ascii_lowercase().as_str() {
        "read_csv" | "read_csv_auto" => [
            "all_varchar allow_quoted_nulls auto_detect auto_type_candidates columns comment compression dateformat \
             decimal_separator delim encoding escape force_not_null header ignore_errors keep_empty_rows names \
             normalize_names null_padding nullstr quote rejects_limit rejects_scan rejects_table sample_size skip \
             store_rejects strict_mode thousands timestampformat types",
            OF_SETS,
        ],
        "read_json" | "read_json_auto" | "read_ndjson" | "read_ndjson_auto" => [
            "columns compression dateformat encoding format ignore_errors maximum_depth records timestampformat",
            OF_SETS,
        ],
        "read_parquet" | "parquet_scan" => ["binary_as_string file_row_number", OF_SETS],
        "read_arrow" => [OF_SETS, ""],
        "read_hdf5" | "read_zarr" => ["dims filename indices object raw", ""],
        "interpolate" => ["dims method onto", ""],
        "copy" => [
            "APPEND ARRAY ATTRIBUTES BUCKET_BY BUCKETS CHUNKS COMPRESSION COMPRESSION_LEVEL DATEFORMAT DELIMITER DIMS \
             ESCAPE FILENAME_PATTERN FILL_VALUE FORCE_QUOTE FORMAT HEADER KV_METADATA NEW_LINE NULLSTR OVERWRITE \
             OVERWRITE_OR_IGNORE PARTITION_BY QUOTE ROW_GROUP_SIZE SORT_BY TIMESTAMPFORMAT WRITE_PARTITION_COLUMNS",
            "",
        ],
        _ => [""; 2],
    };
    lists.into_iter().flat_map(str::split_whitespace)
}
