//! Functions that build structs and read their fields.

use std::sync::Arc;

use arrow::array::StructArray;
use arrow::datatypes::Fields;

use crate::function::{Call, Definition, cost, define};
use crate::{Error, Expr, Op, Result, Scalar, Type, cast};

const EXTRACT: &str = "struct_extract";

pub(super) const FUNCTIONS: &[Definition] = &[
    define("named_struct", "name, value, ...", "A struct of the values: `{'name': value, ...}`.", |mut call| {
        if call.args.is_empty() || call.args.len() % 2 == 1 {
            return Err(call.mismatch());
        }
        let names = (0..call.args.len()).step_by(2).map(|position| call.constant_text(position, "field name"));
        let names = names.collect::<Result<_>>()?;
        call.args = call.args.into_iter().skip(1).step_by(2).collect();
        pack(call, names)
    }),
    define("row", "value, ...", "A struct whose fields are named `v1`, `v2` and so on.", |call| {
        let names = (1..=call.args.len()).map(|number| format!("v{number}")).collect();
        pack(call.arity(1..)?, names)
    }),
    define(EXTRACT, "struct, field", "A field, by its name or its position from 1: `struct.field`.", extract),
];

fn pack(call: Call, names: Vec<String>) -> Result<Expr> {
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(name.to_ascii_lowercase())) {
        return Err(Error::Type(format!("a struct cannot have two fields named {name}")));
    }
    let fields: Fields = names.iter().zip(&call.args).map(|(name, arg)| arg.data_type.field(name)).collect();
    call.sees_nulls().total().costs(cost::VECTOR).returns(Type::Struct(fields.clone()), move |args| {
        let columns = (0..args.len()).map(|position| args.expanded(position)).collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new(fields.clone(), columns, None)?))
    })
}

impl Expr {
    /// The struct and the position of its field, if this takes one out.
    pub fn as_field(&self) -> Option<(&Expr, usize)> {
        let (Op::Call(function), [whole, key]) = (&self.op, &self.args[..]) else { return None };
        let (Type::Struct(fields), EXTRACT) = (&whole.data_type, function.name()) else { return None };
        Some((whole, position_of(fields, key.as_literal()?)?))
    }
}

/// A key is a field's name, or its position from 1.
fn position_of(fields: &Fields, key: &Scalar) -> Option<usize> {
    match key.as_str() {
        Some(name) => cast::position_of(fields, name),
        None => (0..fields.len())
            .find(|&position| key.data_type().is_integer() && key.stored_integer() == Some(position as i128 + 1)),
    }
}

pub(super) fn extract(call: Call) -> Result<Expr> {
    let call = call.arity(2..=2)?;
    let (Type::Struct(fields), Some(key)) = (call.type_of(0), call.args[1].constant()) else {
        return Err(call.mismatch());
    };
    let position = position_of(&fields, &key);
    let position = position.ok_or_else(|| Error::Type(format!("{} has no field {key}", call.type_of(0))))?;
    let data_type = Type::of(&fields[position]);
    call.costs(cost::VECTOR).returns(data_type, move |args| cast::field(&args.expanded(0)?, position))
}
