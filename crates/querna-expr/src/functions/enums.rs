//! Functions on ENUMs, and on unions, whose tags are such.

use std::sync::Arc;

use arrow::array::{Array, UInt8Array};
use arrow::buffer::OffsetBuffer;

use crate::Type::{self, *};
use crate::function::{Call, Definition, cost, define};
use crate::types::Labels;
use crate::{Error, Expr, Lists, Result, Scalar, cast, gather};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("enum_code", "enum", "The position of the label, from 0.", |call| {
        let codes = labels(&call)?.code_type();
        call.arity(1..=1)?.total().costs(cost::VECTOR).returns(codes, |args| args.expanded(0))
    }),
    define("enum_first", "enum", "The first label of the type.", |call| end(call, |labels| labels.iter().next())),
    define("enum_last", "enum", "The last label of the type.", |call| end(call, |labels| labels.iter().last())),
    define("enum_range", "enum", "A list of all labels of the type.", |call| {
        let unbounded = Expr::literal(Scalar::null(Enum(labels(&call)?)));
        call.arity(1..=1)?;
        Expr::call("enum_range_boundary", vec![unbounded; 2])
    }),
    define("enum_range_boundary", "first, last", "A list of the labels from one to another. NULL is no bound.", range),
    define("union_value", "tag := value", "A union with that one member.", |call| {
        let call = call.arity(1..=1)?;
        let (Struct(member), false) = (call.type_of(0), call.type_of(0).is_tuple()) else {
            return Err(call.mismatch());
        };
        let data_type = Some(&member).filter(|member| member.len() == 1).ok_or_else(|| call.mismatch())?;
        call.costs(cost::VECTOR).returns(Type::union(data_type)?, |args| {
            let tags = Arc::new(UInt8Array::new(vec![0; args.rows].into(), args.nulls.clone()));
            cast::unions(args.data_type, tags, |_, _| cast::field(&args.expanded(0)?, 0).map(Some))
        })
    }),
    define("union_tag", "union", "The name of the member that is held, as an ENUM.", |call| {
        part(call.arity(1..=1)?, 0)
    }),
    define("union_extract", "union, tag", "That member, or NULL if another is held: `union.tag`.", member),
];

fn labels(call: &Call) -> Result<Arc<Labels>> {
    if let Ok(Enum(labels)) = call.common_type() { Ok(labels) } else { Err(call.mismatch()) }
}

fn end(call: Call, pick: fn(&Labels) -> Option<&str>) -> Result<Expr> {
    let labels = labels(&call.arity(1..=1)?)?;
    Ok(Expr::literal(pick(&labels).map_or_else(|| Scalar::null(Text), Scalar::from)))
}

fn range(call: Call) -> Result<Expr> {
    let labels = labels(&call)?;
    let call = call.arity(2..=2)?.convert_all(&Enum(labels.clone()))?;
    call.sees_nulls().total().widens().returns(Type::list(&Text), move |args| {
        let (first, last) = (cast::widen::<i64>(&args.arrays[0])?, cast::widen::<i64>(&args.arrays[1])?);
        let count = labels.texts().len() as u32;
        let code = |codes: &[i64], position, row: usize| {
            (!args.is_null(position, row)).then(|| codes[row.min(codes.len() - 1)] as u32)
        };
        let end = |row| code(&last, 1, row).map_or(count, |last| last.saturating_add(1).min(count));
        let ranges = (0..args.rows).map(|row| code(&first, 0, row).unwrap_or(0)..end(row));
        let items = gather::array(labels.texts(), &ranges.clone().flatten().collect::<Vec<_>>())?;
        Lists { offsets: OffsetBuffer::from_lengths(ranges.map(|range| range.len())), items }
            .into_array(args.data_type, None)
    })
}

pub(super) fn member(call: Call) -> Result<Expr> {
    let call = call.arity(2..=2)?;
    let (name, union) = (call.constant_text(1, "tag")?, call.type_of(0));
    let position = cast::position_of(union.members().ok_or_else(|| call.mismatch())?, &name);
    part(call, 1 + position.ok_or_else(|| Error::Type(format!("{union} has no member {name}")))?)
}

fn part(call: Call, position: usize) -> Result<Expr> {
    let Union(fields) = call.type_of(0) else { return Err(call.mismatch()) };
    call.costs(cost::VECTOR).returns(Type::of(&fields[position]), move |args| cast::field(&args.expanded(0)?, position))
}
