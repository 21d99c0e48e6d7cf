//! Writes values as text, the way DuckDB does.

use std::fmt::{self, Write};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use querna_time::{Calendar, SECOND, write};

use super::{cast, field, widen};
use crate::args::Args;
use crate::coerce::per_second;
use crate::list::Lists;
use crate::map::Entries;
use crate::texts::TextBuilder;
use crate::types::values;
use crate::{Error, Result, Type, time};

pub(super) fn to_text(args: &Args) -> Result<ArrayRef> {
    use Type::*;
    let array = &args.arrays[0];
    let each = |write: &dyn Fn(usize, &mut String) -> fmt::Result| {
        args.each_text(|row, out| {
            write(row, out).map_err(|_| Error::Value(format!("cannot write {} as text", args.types[0])))
        })
    };
    match &args.types[0] {
        Boolean => each(&|row, out| out.write_str(if array.as_boolean().value(row) { "true" } else { "false" })),
        Float32 | Coordinate => each(&|row, out| float(values::<f32>(array)[row], out)),
        Float64 => {
            let values = values::<f64>(array);
            each(&|row, out| float(values[row], out))
        }
        UInt64 => each(&|row, out| integer(values::<u64>(array)[row], out)),
        HugeInt => each(&|row, out| integer(values::<i128>(array)[row], out)),
        other if other.is_integer() => {
            let (values, mut texts) = (widen::<i64>(array)?, TextBuilder::new(args.rows));
            for (row, &value) in values.iter().enumerate() {
                if args.is_valid(row) { texts.push(itoa::Buffer::new().format(value))? } else { texts.push_null() }
            }
            Ok(texts.finish())
        }
        Decimal(precision, scale) if *scale >= 0 => {
            let values = widen::<i128>(array)?;
            each(&|row, out| decimal(values[row], *precision, *scale as u8, out))
        }
        Date => each(&|row, out| {
            write::day(values(array)[row], Calendar::Gregorian, out);
            Ok(())
        }),
        Time(unit) => {
            let values = widen::<i64>(array)?;
            each(&|row, out| {
                write::clock(values[row], per_second(*unit), out);
                Ok(())
            })
        }
        Timestamp(unit, label) => {
            let (zone, per_second, values) = (args.types[0].zone(), per_second(*unit), values::<i64>(array));
            each(&|row, out| {
                let ticks = values[row];
                let offset = zone.as_ref().map(|zone| zone.offset(ticks.div_euclid(per_second).saturating_mul(SECOND)));
                let offset = offset.or(label.as_ref().map(|_| 0));
                write::timestamp(ticks, per_second, Calendar::Gregorian, offset, out).ok_or(fmt::Error)
            })
        }
        CalendarTime(calendar) => {
            each(&|row, out| write::timestamp(values(array)[row], SECOND, *calendar, None, out).ok_or(fmt::Error))
        }
        Interval => each(&|row, out| {
            write::interval(time::interval(values(array)[row]), out);
            Ok(())
        }),
        // As an interval is written, though a duration can be longer than any.
        Duration(unit) => each(&|row, out| {
            let finer = (per_second(*unit) / SECOND).max(1);
            write::clock(values::<i64>(array)[row] / finer, per_second(*unit) / finer, out);
            Ok(())
        }),
        Blob => each(&|row, out| blob(array.as_binary_view().value(row), out)),
        FixedBlob(_) => each(&|row, out| blob(array.as_fixed_size_binary().value(row), out)),
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            let lists = Lists::of(array)?;
            // JSON needs no quotes to be read back as the items of a list.
            let item = item_writer(&lists.items, &Type::of(item), Type::of(item) != Json)?;
            each(&|row, out| {
                out.push('[');
                for position in lists.row(row) {
                    out.push_str(if position > lists.row(row).start { ", " } else { "" });
                    item(position, out);
                }
                out.write_char(']')
            })
        }
        Struct(fields) => {
            let items: Vec<_> = (0..fields.len())
                .map(|position| item_writer(&field(array, position)?, &Type::of(&fields[position]), true))
                .collect::<Result<_>>()?;
            let (is_tuple, tuple_end) = (args.types[0].is_tuple(), if fields.len() == 1 { ",)" } else { ")" });
            each(&|row, out| {
                out.push(if is_tuple { '(' } else { '{' });
                for (position, (field, item)) in fields.iter().zip(&items).enumerate() {
                    out.push_str(if position > 0 { ", " } else { "" });
                    if !is_tuple {
                        quoted(field.name(), out);
                        out.push_str(": ");
                    }
                    item(row, out);
                }
                out.write_str(if is_tuple { tuple_end } else { "}" })
            })
        }
        Union(_) => {
            let write = member_writer(array, &args.types[0], false)?;
            args.each_text(|row, out| {
                write(row, out);
                Ok(())
            })
        }
        map if let Some([key, value]) = map.entry() => {
            let Entries { offsets, keys, values } = Entries::of(array)?;
            let (key, value) = (item_writer(&keys, &key, true)?, item_writer(&values, &value, true)?);
            each(&|row, out| {
                out.push('{');
                for (count, entry) in (offsets[row] as usize..offsets[row + 1] as usize).enumerate() {
                    out.push_str(if count > 0 { ", " } else { "" });
                    key(entry, out);
                    out.push('=');
                    value(entry, out);
                }
                out.write_char('}')
            })
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"))?;
            args.each_text(|row, out| Ok(formatter.value(row).write(out)?))
        }
    }
}

type ItemWriter = Box<dyn Fn(usize, &mut String)>;

/// Writes the member that each union holds.
fn member_writer(unions: &ArrayRef, data_type: &Type, quotes: bool) -> Result<ItemWriter> {
    let members = data_type.members().unwrap_or_default().iter().zip(1..);
    let members = members.map(|(member, position)| item_writer(&field(unions, position)?, &Type::of(member), quotes));
    let (members, tags) = (members.collect::<Result<Vec<_>>>()?, field(unions, 0)?);
    Ok(Box::new(move |row, out| match members.get(usize::from(values::<u8>(&tags)[row])) {
        Some(write) if tags.is_valid(row) => write(row, out),
        _ => out.push_str("NULL"),
    }))
}

/// Writes values within a list, struct or map. If it `quotes`, it does so wherever they could be taken for punctuation.
fn item_writer(items: &ArrayRef, data_type: &Type, quotes: bool) -> Result<ItemWriter> {
    if let Type::Union(_) = data_type {
        return member_writer(items, data_type, quotes);
    }
    let (texts, is_bare) = (cast(items, data_type, &Type::Text, true)?, data_type.is_nested() || !quotes);
    Ok(Box::new(move |position, out: &mut String| {
        let text = texts.as_string_view().value(position);
        let is_plain = !text.is_empty()
            && text.trim_ascii().len() == text.len()
            && !text.eq_ignore_ascii_case("null")
            && !text.contains(['"', '\'', '\\', '(', ')', ',', ':', '=', '[', ']', '{', '}']);
        match () {
            () if texts.is_null(position) => out.push_str("NULL"),
            () if is_bare || is_plain => out.push_str(text),
            () => quoted(text, out),
        }
    }))
}

fn quoted(text: &str, out: &mut String) {
    out.extend(["'", &text.replace('\\', "\\\\").replace('\'', "\\'"), "'"]);
}

fn integer(value: impl itoa::Integer, out: &mut String) -> fmt::Result {
    out.write_str(itoa::Buffer::new().format(value))
}

/// The shortest digits that read back as the same value, with an exponent of a sign and two digits at least.
fn float<F: fmt::Debug + Into<f64> + zmij::Float>(value: F, out: &mut String) -> fmt::Result {
    // Elsewhere, `zmij` has its own idea of when to write an exponent.
    if (1e-3..1e12).contains(&value.into().abs()) {
        return out.write_str(zmij::Buffer::new().format_finite(value));
    } else if value.into().is_nan() {
        return out.write_str("nan");
    }
    write!(out, "{value:?}")?;
    let Some(mark) = out.find('e') else { return Ok(()) };
    let exponent: i32 = out[mark + 1..].parse().map_err(|_| fmt::Error)?;
    out.truncate(mark + 1);
    write!(out, "{exponent:+03}")
}

fn decimal(value: i128, precision: u8, scale: u8, out: &mut String) -> fmt::Result {
    out.push_str(if value < 0 { "-" } else { "" });
    write!(out, "{:01$}", value.unsigned_abs(), usize::from(scale) + usize::from(precision > scale))?;
    if scale > 0 {
        out.insert(out.len() - usize::from(scale), '.');
    }
    Ok(())
}

fn blob(bytes: &[u8], out: &mut String) -> fmt::Result {
    bytes.iter().try_for_each(|&byte| match byte {
        b' '..=b'~' if !b"\\'\"".contains(&byte) => out.write_char(byte.into()),
        _ => write!(out, "\\x{byte:02X}"),
    })
}
