//! The buckets of a folder that is read: by our own record, or by options for a table that Spark wrote.

use querna_expr::Expr;
use querna_files::Location;
use querna_source::fileset::Bucketing;
use querna_source::{Failure, Options, Result};

use super::{names, record, spark};

/// Takes out the options `bucket_by` and `buckets`. With `buckets => 0`, a record is ignored.
pub(crate) fn bucketing(files: &[Location], options: &mut Options) -> Result<Option<Bucketing>> {
    let of_files: Vec<_> = files.iter().map(|file| names::bucket_of(file.path().file_name()?.to_str()?)).collect();
    let (keys, count) = match (options.texts("bucket_by")?, options.integer("buckets")?) {
        (Some(keys), Some(count @ 1..=spark::MOST_BUCKETS)) if !keys.is_empty() => (keys, count as i32),
        (None, Some(0)) => return Ok(None),
        (None, None) if of_files.iter().all(Option::is_none) => return Ok(None),
        (None, None) => match record::buckets_of(files)? {
            Some(recorded) => recorded,
            None => return Ok(None),
        },
        _ => {
            return Err(Options::invalid(
                "buckets",
                "a number beside bucket_by, as in bucket_by => ['id'], buckets => 16",
            ));
        }
    };
    if let Some(file) = of_files.iter().position(|bucket| bucket.is_some_and(|bucket| bucket >= count)) {
        return Err(Failure::invalid(format!("its name is of none of {count} buckets"))
            .reading(files[file].path())
            .into());
    }
    let function = |count: i32, keys| Expr::call("spark_bucket", [vec![Expr::literal(count)], keys].concat());
    Ok(Some(Bucketing { keys, count, of_files, function, is_by_name: true }))
}
