//! Functions that choose among their arguments.

use std::sync::Arc;

use crate::function::{Call, Definition, cost, define};
use crate::select::{select, valid_rows};
use crate::{Comparison, Error, Expr, Result, Scalar, Type, compare};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("coalesce ifnull", "a, ...", "The first argument that is not NULL.", |call| Expr::coalesce(call.args)),
    define("nullif", "a, b", "`a`, or NULL if it equals `b`.", |call| {
        let [a, b] = call.into_args()?;
        let null = Expr::literal(Scalar::null(&a.data_type));
        Expr::case(vec![(Expr::compare(Comparison::Equal, a.clone(), b)?, null)], Some(a))
    }),
    define("if", "condition, a, b", "`a` if the condition is true, and else `b`.", |call| {
        let [condition, a, b] = call.into_args()?;
        Expr::case(vec![(condition, a)], Some(b))
    }),
    define("greatest", "a, ...", "The greatest argument that is not NULL.", |call| extreme(call, true)),
    define("least", "a, ...", "The least argument that is not NULL.", |call| extreme(call, false)),
    define("typeof", "x", "The name of the type.", |call| {
        let [value] = call.into_args()?;
        Ok(Expr::literal(value.data_type.to_string().as_str()))
    }),
    define("error", "message", "Fails with a message.", |call| {
        call.takes(&[Type::Text])?.fallible().volatile().returns(Type::Null, |args| {
            match (0..args.rows).find(|&row| args.is_valid(row)) {
                Some(row) => Err(Error::Value(args.text(0)(row).into())),
                None => Ok(Arc::new(arrow::array::NullArray::new(args.rows))),
            }
        })
    }),
];

fn extreme(call: Call, greatest: bool) -> Result<Expr> {
    let data_type = call.common_type()?;
    call.arity(1..)?.convert_all(&data_type)?.sees_nulls().costs(cost::SCALAR).returns(data_type, move |args| {
        args.arrays[1..].iter().try_fold(args.expanded(0)?, |best, next| {
            let (low, high) = if greatest { (&best, next) } else { (next, &best) };
            let better = &compare::less(low, high, args.rows)? & &valid_rows(next, args.rows);
            select(&(&better | &!&valid_rows(&best, args.rows)), next, &best)
        })
    })
}
