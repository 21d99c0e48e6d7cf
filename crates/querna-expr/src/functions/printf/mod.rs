//! `printf` and `format`: values placed in a template.

mod slot;
mod syntax;

use self::slot::Slot;
use self::syntax::{Cursor, format_slot, printf_slot};
use super::text::within_limit;
use crate::Type::{self, Int64, Text};
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result, types};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "printf",
        "template, a, ...",
        "Fills in `%s`, `%d`, `%x`, `%o`, `%b`, `%c`, `%f`, `%e` and `%g`, with width and places as in `%-8.2f`.",
        |call| bind(call, '%', printf_slot),
    ),
    define(
        "format",
        "template, a, ...",
        "Fills in `{}`, with position, width and places as in `{0:>8,.2f}`.",
        |call| bind(call, '{', format_slot),
    ),
];

fn bind(call: Call, opener: char, read_slot: fn(&mut Cursor) -> Option<Slot>) -> Result<Expr> {
    if call.varies(0) {
        return call.for_each_value(0, Text);
    }
    let template = call.constant_text(0, "template")?;
    let unsupported =
        || Error::Type(format!("{} cannot fill the template '{template}' with these arguments", call.name));
    let (mut cursor, mut slots, mut literal, mut next) = (Cursor(&template), Vec::new(), String::new(), 0);
    let mut take_next = || {
        next += 1;
        next
    };
    while let Some(c) = cursor.character() {
        let is_doubled = (c == opener || c == '}' && opener == '{') && cursor.eat(c);
        if c != opener || is_doubled {
            literal.push(c);
            continue;
        }
        let slot = read_slot(&mut cursor).ok_or_else(unsupported)?;
        let width = slot.takes_width.then(&mut take_next);
        let position = slot.argument.unwrap_or_else(&mut take_next);
        if width.is_some_and(|width| !call.type_of(width).is_integer()) {
            return Err(unsupported());
        }
        let data_type = call.args.get(position).and_then(|arg| slot.reads(&arg.data_type)).ok_or_else(unsupported)?;
        slots.push(Filling { before: std::mem::take(&mut literal), slot, position, width, data_type });
    }
    within_limit(slots.iter().map(|filling| filling.slot.width).sum())?;
    call.fallible().returns(Text, move |args| {
        let columns = slots.iter().map(|filling| {
            let widths = filling.width.map(|position| args.cast(position, &Int64)).transpose()?;
            Ok((args.cast(filling.position, &filling.data_type)?, widths))
        });
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        args.each_text(|row, out| {
            for (Filling { before, slot, position, .. }, (values, widths)) in slots.iter().zip(&columns) {
                out.push_str(before);
                let width = widths.as_ref().map_or(slot.width as i64, |widths| types::values(widths)[row]);
                within_limit(width.unsigned_abs() as usize)?;
                let is_number = args.types[*position].is_numeric() || args.types[*position] == Type::UHugeInt;
                slot.write(values, row, is_number, width, out);
            }
            out.push_str(&literal);
            Ok(())
        })
    })
}

/// A slot, the text before it, and the arguments that fill it.
struct Filling {
    before: String,
    slot: Slot,
    position: usize,
    /// The position of the argument that gives the width.
    width: Option<usize>,
    /// The type that the value is read as.
    data_type: Type,
}
