//! Casts to a union: from one of its members, from another union, and from the struct that DuckDB writes one as.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt8Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::nullif;
use arrow::datatypes::FieldRef;

use super::nested::{NestedConversion, field_as, structs, unexpected};
use super::{cast, is_possible, position_of};
use crate::args::Args;
use crate::types::values;
use crate::{Error, Result, Type, lanes};

pub(super) fn conversion(from: &Type, to: &Type) -> Option<NestedConversion> {
    let members = to.members()?;
    let fits = |from: &FieldRef, to: &FieldRef| is_possible(&Type::of(from), &Type::of(to));
    let has_twin = |own: &FieldRef| position_of(members, own.name()).is_some_and(|twin| fits(own, &members[twin]));
    let is_same =
        |(own, member): (&FieldRef, &FieldRef)| own.name().eq_ignore_ascii_case(member.name()) && fits(own, member);
    match from {
        Type::Union(fields) if fields[1..].iter().all(has_twin) => Some(of_unions),
        Type::Struct(fields)
            if fields.len() == members.len() + 1
                && Type::of(&fields[0]) == Type::UInt8
                && fields[1..].iter().zip(members).all(is_same) =>
        {
            Some(of_structs)
        }
        _ => to.member_for(from).map(|_| of_member as NestedConversion),
    }
}

/// The unions with these tags. `member` gives the values of each member that has any.
pub(crate) fn unions(
    to: &Type,
    tags: ArrayRef,
    mut member: impl FnMut(usize, &Type) -> Result<Option<ArrayRef>>,
) -> Result<ArrayRef> {
    let (rows, mut columns) = (tags.len(), vec![tags.clone()]);
    for (position, field) in to.members().unwrap_or_default().iter().enumerate() {
        let own = Type::of(field);
        columns.push(member(position, &own)?.unwrap_or_else(|| new_null_array(&own.physical(), rows)));
    }
    structs(to, columns, tags.nulls().cloned(), rows)
}

fn of_member(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let chosen = args.data_type.member_for(&args.types[0]).ok_or_else(|| unexpected(args))?;
    let tags = Arc::new(UInt8Array::new(vec![chosen as u8; args.rows].into(), args.nulls.clone()));
    unions(args.data_type, tags, |position, to| {
        (position == chosen).then(|| cast(&args.arrays[0], &args.types[0], to, lenient)).transpose()
    })
}

fn of_unions(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let (Type::Union(from), Type::Union(to)) = (&args.types[0], args.data_type) else { return Err(unexpected(args)) };
    let twins: Vec<_> = from[1..].iter().map(|member| position_of(&to[1..], member.name())).collect();
    let old = super::field(&args.arrays[0], 0)?;
    let new = |&tag: &u8| twins.get(usize::from(tag)).copied().flatten().unwrap_or(0) as u8;
    let tags = UInt8Array::new(values::<u8>(&old).iter().map(new).collect(), args.nulls.clone());
    unions(args.data_type, Arc::new(tags), |position, to| {
        let source = twins.iter().position(|&twin| twin == Some(position));
        source.map(|source| field_as(args, source + 1, to, lenient)).transpose()
    })
}

fn of_structs(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let (given, count) = (super::field(&args.arrays[0], 0)?, args.data_type.members().map_or(0, <[_]>::len));
    let tags = crate::types::storage::<u8>(&given);
    let is_known = NullBuffer::new(lanes::test(&tags, |tag| usize::from(tag) < count));
    let nulls = NullBuffer::union(given.nulls(), Some(&is_known));
    if !lenient && nulls.as_ref().map_or(0, NullBuffer::null_count) > args.arrays[0].null_count() {
        return Err(Error::Value(format!("a struct's tag names no member of {}", args.data_type)));
    }
    unions(args.data_type, Arc::new(UInt8Array::new(tags.clone(), nulls)), |position, to| {
        let is_other = lanes::test(&tags, |tag| usize::from(tag) != position);
        Ok(Some(nullif(&field_as(args, position + 1, to, lenient)?, &is_other.into())?))
    })
}
