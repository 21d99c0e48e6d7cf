//! Functions that build structs and read their fields.

use arrow::datatypes::{FieldRef, Fields};

use super::lambdas::with_value;
use crate::function::{Call, Definition, cost, define};
use crate::{Comparison, Error, Expr, Op, Result, Scalar, Type, cast};

const EXTRACT: &str = "struct_extract";

pub(super) const FUNCTIONS: &[Definition] = &[
    define("named_struct", "name, value, ...", "A struct of the values: `{'name': value, ...}`.", |mut call| {
        if call.args.len() % 2 == 1 {
            return Err(call.mismatch());
        }
        let names = (0..call.args.len()).step_by(2).map(|position| call.constant_text(position, "field name"));
        let names = names.collect::<Result<Vec<_>>>()?;
        call.args = call.args.into_iter().skip(1).step_by(2).collect();
        let fields = names.iter().zip(&call.args).map(|(name, arg)| arg.data_type.field(name)).collect();
        pack(call, Type::structure(fields)?)
    }),
    define("row", "value, ...", "A struct whose fields have no names: `(value, ...)`.", |call| {
        let data_type = Type::tuple(call.args.iter().map(|arg| arg.data_type.clone()));
        pack(call, data_type)
    }),
    define(
        "struct_extract struct_extract_at",
        "struct, field",
        "A field, by its name or its position from 1: `struct.field`.",
        extract,
    ),
    define("struct_concat", "struct, ...", "A struct with the fields of all.", |call| joined(call.arity(1..)?, false)),
    define("struct_insert", "struct, name := value, ...", "The struct with more fields.", |call| {
        joined(call.arity(2..=2)?, false)
    }),
    define("struct_update", "struct, name := value, ...", "The struct with those fields changed or added.", |call| {
        joined(call.arity(2..=2)?, true)
    }),
    define("struct_keys", "struct", "A list of the names of the fields.", |call| {
        let (fields, [whole]) = (fields_of(&call)?, call.into_args()?);
        let names =
            Expr::call("list_value", fields.iter().map(|field| Expr::literal(field.name().as_str())).collect())?;
        unless_null(whole, names.cast(Type::list(&Type::Text))?)
    }),
    define("struct_values", "struct", "The fields, as a struct with no names.", |call| {
        let (fields, [whole]) = (fields_of(&call)?, call.into_args()?);
        if fields.is_empty() { Ok(whole) } else { whole.cast(Type::tuple(fields.iter().map(|field| Type::of(field)))) }
    }),
    define("struct_contains struct_has", "struct, value", "Whether a field equals the value.", |call| {
        search(call, |whole, value, tests| {
            let found = Expr::any(tests);
            unless_null(whole.clone(), unless_null(value.clone(), found)?)
        })
    }),
    define(
        "struct_position struct_indexof",
        "struct, value",
        "The first field that equals the value, or NULL.",
        |call| {
            search(call, |whole, _, tests| {
                let branches: Vec<_> = tests.into_iter().zip((1_i32..).map(Expr::literal)).collect();
                let null = Expr::literal(Scalar::null(Type::Int32));
                if branches.is_empty() {
                    Ok(null)
                } else {
                    unless_null(whole.clone(), Expr::case(branches, Some(null))?)
                }
            })
        },
    ),
    define("array_value", "a, ...", "An array of the arguments, whose length is part of its type.", |call| {
        let call = call.arity(1..=100_000)?;
        let data_type = Type::array(&call.common_type()?, call.args.len() as i32);
        Expr::call("list_value", call.args)?.cast(data_type)
    }),
];

fn pack(call: Call, data_type: Type) -> Result<Expr> {
    call.sees_nulls().total().costs(cost::VECTOR).returns(data_type, |args| {
        let columns = (0..args.len()).map(|position| args.expanded(position)).collect::<Result<_>>()?;
        cast::structs(args.data_type, columns, None, args.rows)
    })
}

/// The fields of the first argument. A bare NULL has none.
fn fields_of(call: &Call) -> Result<Fields> {
    match call.type_of(0) {
        Type::Struct(fields) => Ok(fields),
        Type::Null => Ok(Fields::empty()),
        _ => Err(call.mismatch()),
    }
}

fn unless_null(tested: Expr, value: Expr) -> Result<Expr> {
    let null = Expr::literal(Scalar::null(&value.data_type));
    Expr::case(vec![(Expr::boolean(Op::IsNull, vec![tested]), null)], Some(value))
}

/// The fields of all arguments. If it `replaces`, a later field takes the place of an earlier one of its name.
fn joined(call: Call, replaces: bool) -> Result<Expr> {
    let (mut fields, mut sources) = (Vec::<FieldRef>::new(), Vec::new());
    let is_tuple = call.type_of(0).is_tuple();
    for (position, arg) in call.args.iter().enumerate() {
        let (Type::Struct(own), true) = (&arg.data_type, arg.data_type.is_tuple() == is_tuple) else {
            return Err(call.mismatch());
        };
        for (place, field) in own.iter().enumerate() {
            let field = Type::of(field).field(field.name());
            match cast::position_of(&fields, field.name()).filter(|_| replaces) {
                Some(old) => (fields[old], sources[old]) = (field.into(), (position, place)),
                None => {
                    fields.push(field.into());
                    sources.push((position, place));
                }
            }
        }
    }
    let data_type =
        if is_tuple { Type::tuple(fields.iter().map(|it| Type::of(it))) } else { Type::structure(fields.into())? };
    call.sees_nulls().total().costs(cost::VECTOR).returns(data_type, move |args| {
        let columns = sources.iter().map(|&(position, place)| cast::field(&args.expanded(position)?, place));
        cast::structs(args.data_type, columns.collect::<Result<_>>()?, None, args.rows)
    })
}

/// `result` gets the struct, the value, and for each field whether it is the same. One of another kind never is.
fn search(call: Call, result: fn(&Expr, &Expr, Vec<Expr>) -> Result<Expr>) -> Result<Expr> {
    let (fields, [whole, value]) = (fields_of(&call)?, call.into_args()?);
    let tested = |whole: &Expr, value: &Expr| {
        let test = |position: i64| {
            let field = Expr::call(EXTRACT, vec![whole.clone(), Expr::literal(position)])?;
            let is_alike = field.data_type.common(&value.data_type).is_some();
            if is_alike {
                Expr::compare(Comparison::NotDistinct, field, value.clone())
            } else {
                Ok(Expr::literal(false))
            }
        };
        result(whole, value, (1..=fields.len() as i64).map(test).collect::<Result<_>>()?)
    };
    with_value(whole, |whole| with_value(value, |value| tested(whole, value)))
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
