//! `remap_struct`, which brings nested values to a type whose fields were renamed, added or dropped.

use arrow::array::{Array, ArrayRef};

use crate::Type::{self, *};
use crate::function::{Call, Definition, define};
use crate::map::Entries;
use crate::{Error, Expr, Lists, Result, Scalar, cast, gather};

pub(super) const FUNCTIONS: &[Definition] = &[define(
    "remap_struct",
    "x, NULL::type, mapping, defaults",
    "`x` as that type. `mapping` names each field's source, or gives `(source, mapping)`; `defaults` fills the rest.",
    bind,
)];

/// How a value is made.
enum Remap {
    Cast(Type),
    /// A list's items, a map's keys and values, or a struct's fields.
    Parts(Vec<Part>),
}

enum Part {
    From(usize, Remap),
    Constant(Scalar),
}

fn bind(call: Call) -> Result<Expr> {
    let call = call.arity(4..=4)?;
    let constant = |position: usize| call.args[position].constant().ok_or_else(|| call.mismatch());
    let (to, mapping, defaults) = (call.type_of(1), constant(2)?, constant(3)?);
    let remap = planned(&call.type_of(0), &to, &mapping, &defaults)?;
    call.sees_nulls().fallible().returns(to, move |args| apply(&remap, &args.expanded(0)?, args.data_type))
}

fn named_parts(data_type: &Type) -> Option<Vec<(String, Type)>> {
    match data_type {
        Struct(fields) => Some(fields.iter().map(|field| (field.name().clone(), Type::of(field))).collect()),
        Map(..) => Some(["key".into(), "value".into()].into_iter().zip(data_type.entry()?).collect()),
        _ => Some(vec![("list".into(), data_type.item()?)]),
    }
}

/// A field of a constant struct, unless it has none of that name.
fn field(value: &Scalar, name: &str) -> Result<Option<Scalar>> {
    let Struct(fields) = value.data_type() else { return Ok(None) };
    let Some(position) = cast::position_of(fields, name) else { return Ok(None) };
    Ok(Some(Scalar::typed(&cast::field(value.array(), position)?, 0, Type::of(&fields[position]))))
}

fn planned(from: &Type, to: &Type, mapping: &Scalar, defaults: &Scalar) -> Result<Remap> {
    let fault = |what: String| Error::Type(format!("remap_struct cannot make {to} of {from}: {what}"));
    let is_alike = (from.is_list(), from.entry().is_some()) == (to.is_list(), to.entry().is_some());
    let parts = named_parts(from).zip(named_parts(to)).filter(|_| is_alike);
    let (given, wanted) = parts.ok_or_else(|| fault("both must be structs, lists or maps".into()))?;
    let part = |(name, part): &(String, Type)| {
        let (rule, default) = (field(mapping, name)?, field(defaults, name)?);
        let Some(rule) = rule else {
            let default = default.ok_or_else(|| fault(format!("{name} has no source and no default")))?;
            return Ok(Part::Constant(default.cast(part, false)?));
        };
        let (source, inner) = (field(&rule, "element1")?.unwrap_or(rule.clone()), field(&rule, "element2")?);
        let is_source = |own: &str| from.is_list() || source.as_str().is_some_and(|it| it.eq_ignore_ascii_case(own));
        let position = given.iter().position(|(own, _)| is_source(own));
        let position = position.ok_or_else(|| fault(format!("there is no field {source}")))?;
        let (own, default) = (&given[position].1, default.unwrap_or(Scalar::null(Null)));
        let remap = inner.map_or(Ok(Remap::Cast(own.clone())), |inner| planned(own, part, &inner, &default))?;
        Ok(Part::From(position, remap))
    };
    wanted.iter().map(part).collect::<Result<_>>().map(Remap::Parts)
}

fn apply(remap: &Remap, values: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let parts = match remap {
        Remap::Cast(from) => return cast::cast(values, from, to, false),
        Remap::Parts(parts) => parts,
    };
    let lists = (!matches!(to, Struct(_))).then(|| Lists::of(values)).transpose()?;
    let (rows, nulls) = (lists.as_ref().map_or(values, |lists| &lists.items), values.nulls().cloned());
    let column = |(part, (_, own)): (&Part, (String, Type))| match part {
        Part::From(_, remap) if to.is_list() => apply(remap, rows, &own),
        Part::From(position, remap) => apply(remap, &cast::field(rows, *position)?, &own),
        Part::Constant(value) => gather::array(value.array(), &vec![0; rows.len()]),
    };
    let columns = parts.iter().zip(named_parts(to).unwrap_or_default()).map(column).collect::<Result<Vec<_>>>()?;
    match (lists.map(|lists| lists.offsets), &columns[..]) {
        (Some(offsets), [items]) => cast::lists(to, Lists { offsets, items: items.clone() }, nulls, false),
        (Some(offsets), [keys, values]) => {
            Entries { offsets, keys: keys.clone(), values: values.clone() }.into_checked_maps(to, nulls, false)
        }
        _ => cast::structs(to, columns, nulls, values.len()),
    }
}
