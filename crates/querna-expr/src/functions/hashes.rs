//! Hashes whose values other systems know: Spark's, and the textbook Murmur3.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, new_empty_array};
use querna_kernels::hash;

use crate::function::{Call, Definition, cost, define};
use crate::{Error, Expr, Result, Type};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("spark_hash", "value, ...", "Spark's `hash()`: an INTEGER that is never NULL.", |call| {
        spark(call, 0, Type::Int32, hash::spark_hash)
    }),
    define("spark_xxhash64", "value, ...", "Spark's `xxhash64()`: a BIGINT that is never NULL.", |call| {
        spark(call, 0, Type::Int64, hash::spark_xxhash64)
    }),
    define(
        "spark_bucket",
        "buckets, value, ...",
        "The bucket, from 0, that Spark puts a row with these keys in.",
        bucket,
    ),
    define(
        "murmur3",
        "value [, seed]",
        "The textbook 32-bit Murmur3 of a value's bytes. The seed is 0 unless given.",
        murmur3,
    ),
];

/// Binds a hash of the arguments from `first` on.
fn spark<A: Array + 'static>(
    call: Call,
    first: usize,
    data_type: Type,
    kernel: impl Fn(&[&dyn Datum]) -> Result<A, querna_kernels::Error> + Send + Sync + 'static,
) -> Result<Expr> {
    let call = call.arity(first + 1..)?;
    for arg in &call.args[first..] {
        if !arg.data_type.computed().is_plain() {
            return Err(Error::Type(format!("Spark has no type for {}; cast it first", arg.data_type)));
        }
        hash::check_spark_type(&arg.data_type.physical()).map_err(|refusal| Error::Type(refusal.to_string()))?;
    }
    call.sees_nulls().costs(cost::SCALAR).returns(data_type, move |args| {
        let columns = (first..args.len()).map(|position| args.expanded(position)).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(kernel(&Vec::from_iter(columns.iter().map(|column| column as &dyn Datum)))?) as ArrayRef)
    })
}

fn bucket(call: Call) -> Result<Expr> {
    let call = call.arity(2..)?.expect(0, &Type::Int32)?;
    let buckets = call.args[0].constant().and_then(|buckets| buckets.stored_integer()).filter(|&buckets| buckets > 0);
    let invalid = || Error::Type("the first argument of spark_bucket must be a constant positive INTEGER".to_owned());
    let buckets = buckets.ok_or_else(invalid)? as i32;
    spark(call, 1, Type::Int32, move |columns| hash::spark_bucket(buckets, columns))
}

fn murmur3(call: Call) -> Result<Expr> {
    let mut call = call.arity(1..=2)?;
    if call.args.len() == 2 {
        call = call.expect(1, &Type::UInt32)?;
    }
    if hash::murmur3(&new_empty_array(&call.type_of(0).physical()), 0).is_err() {
        return Err(call.mismatch());
    }
    call.costs(cost::SCALAR).returns(Type::UInt32, |args| {
        let values = args.expanded(0)?;
        Ok(Arc::new(match args.len() {
            1 => hash::murmur3(&values, 0)?,
            _ => hash::murmur3_with_seeds(&values, args.expanded(1)?.as_primitive())?,
        }))
    })
}
