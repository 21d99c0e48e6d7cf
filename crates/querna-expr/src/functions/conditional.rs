//! Functions that choose among their arguments.

use std::sync::Arc;

use arrow::datatypes::Field;

use super::lambdas::with_value;
use crate::aggregates::is_present;
use crate::function::{Call, Definition, cost, define};
use crate::select::{select, valid_rows};
use crate::types::leaves::with_leaf_fields;
use crate::{Comparison, Error, Expr, Result, Scalar, Type, compare};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("coalesce ifnull", "a, ...", "The first argument that is not NULL.", |call| Expr::coalesce(call.args)),
    define("nullif", "a, b", "`a`, or NULL if it equals `b`.", |call| {
        let [a, b] = call.into_args()?;
        let null = Expr::literal(Scalar::null(&a.data_type));
        let unless_equal =
            |a: &Expr| Expr::case(vec![(Expr::compare(Comparison::Equal, a.clone(), b)?, null)], Some(a.clone()));
        // A small value is better left in sight of rewrites, and is still computed once.
        if a.nodes().nth(32).is_some() || a.is_volatile() { with_value(a, unless_equal) } else { unless_equal(&a) }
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
    define("cast_to_type", "x, other", "`x`, cast to the type of `other`.", |call| {
        let [value, other] = call.into_args()?;
        value.cast(other.data_type)
    }),
    define("replace_type", "x, old, new", "`x`, with the type of `new` wherever it has that of `old`.", |call| {
        let [value, old, new] = call.into_args()?;
        let data_type = replaced(&value.data_type, &old.data_type, &new.data_type);
        value.cast(data_type)
    }),
    define("can_cast_implicitly", "x, other", "Whether `x` takes the type of `other` with no cast.", |call| {
        let [from, to] = call.into_args()?.map(|arg| arg.data_type);
        Ok(Expr::literal(from.common(&to) == Some(to)))
    }),
    define("constant_or_null", "x, other, ...", "`x`, or NULL if any of the others is.", |call| {
        let mut args = call.arity(2..)?.args;
        Expr::case(vec![(Expr::all(args[1..].iter().map(is_present)), args.swap_remove(0))], None)
    }),
    define("try", "x", "`x`, or NULL in the rows where computing it fails.", |call| {
        let [value] = call.into_args()?;
        super::lambdas::attempt(value)
    }),
    define("assert_true", "condition[, message]", "NULL, or fails unless the condition is true.", |call| {
        let mut args = call.arity(1..=2)?.args;
        let message = args.get(1).map(|message| Expr::call("||", vec![Expr::literal("Assertion: "), message.clone()]));
        let message =
            Expr::coalesce(message.transpose()?.into_iter().chain([Expr::literal("Assertion failed")]).collect())?;
        let passes = (args.swap_remove(0), Expr::literal(Scalar::null(Type::Null)));
        Expr::case(vec![passes], Some(Expr::call("error", vec![message])?))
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

fn replaced(whole: &Type, old: &Type, new: &Type) -> Type {
    let mut replace = |leaf: &Field| if Type::of(leaf) == *old { new.field(leaf.name()) } else { leaf.clone() };
    if whole == old { new.clone() } else { Type::of(&with_leaf_fields(&whole.field(""), &mut replace)) }
}
