//! The JSON of a group's values.

use super::{Entry, Formula};
use crate::function::define;
use crate::{Expr, Type};

pub(super) const ENTRIES: &[Entry] = &[
    define("json_group_array", "x", "A JSON array of all values.", |call| {
        let args = call.arity(1..=1)?.args;
        Formula::of(|parts| Expr::call("to_json", vec![parts.add("list", args, None)?]))
    }),
    define("json_group_object", "key, value", "A JSON object of all pairs.", |call| {
        let object = Expr::call("json_object", call.arity(2..=2)?.convert(0, &Type::Text)?.args)?;
        let pair = Expr::call("list_slice", vec![object.coerce(&Type::Text)?, Expr::literal(2), Expr::literal(-2)])?;
        Formula::of(|parts| {
            let opened = Expr::call("||", vec![Expr::literal("{"), parts.add("string_agg", vec![pair], None)?])?;
            Expr::call("||", vec![opened, Expr::literal("}")])?.cast(Type::Json)
        })
    }),
];
