//! Writes values as text, the way DuckDB does.

use std::fmt::{self, Write};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::IntervalMonthDayNano;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{cast, field, widen};
use crate::args::Args;
use crate::calendar::{self, Civil};
use crate::coerce::per_second;
use crate::list::Lists;
use crate::types::values;
use crate::{Error, Result, Type};

pub(super) fn to_text(args: &Args) -> Result<ArrayRef> {
    use Type::*;
    let array = &args.arrays[0];
    let each = |write: &dyn Fn(usize, &mut String) -> fmt::Result| {
        args.each_text(|row, out| {
            write(row, out).map_err(|_| Error::Value(format!("cannot write {} as text", args.types[0])))
        })
    };
    match &args.types[0] {
        Boolean => each(&|row, out| write!(out, "{}", array.as_boolean().value(row))),
        Float32 | Coordinate => each(&|row, out| float(values::<f32>(array)[row], out)),
        Float64 => each(&|row, out| float(values::<f64>(array)[row], out)),
        UInt64 => each(&|row, out| write!(out, "{}", values::<u64>(array)[row])),
        HugeInt => each(&|row, out| write!(out, "{}", values::<i128>(array)[row])),
        integer if integer.is_integer() => {
            let values = widen::<i64>(array)?;
            each(&|row, out| write!(out, "{}", values[row]))
        }
        Decimal(precision, scale) if *scale >= 0 => {
            let values = widen::<i128>(array)?;
            each(&|row, out| decimal(values[row], *precision, *scale as u8, out))
        }
        Date => each(&|row, out| date(values::<i32>(array)[row].into(), out)),
        Time(unit) => {
            let values = widen::<i64>(array)?;
            each(&|row, out| clock(values[row].unsigned_abs(), per_second(*unit), out))
        }
        Timestamp(unit, zone) => each(&|row, out| {
            let (ticks, day) = (values::<i64>(array)[row], 86_400 * per_second(*unit));
            date(ticks.div_euclid(day), out)?;
            out.push(' ');
            clock(ticks.rem_euclid(day) as u64, per_second(*unit), out)?;
            out.write_str(if zone.is_some() { "+00" } else { "" })
        }),
        Interval => each(&|row, out| interval(values(array)[row], out)),
        // As an interval is written, though a duration can be longer than any.
        Duration(unit) => each(&|row, out| {
            let finer = (per_second(*unit) / calendar::SECOND).max(1);
            let ticks = values::<i64>(array)[row] / finer;
            out.push_str(if ticks < 0 { "-" } else { "" });
            clock(ticks.unsigned_abs(), per_second(*unit) / finer, out)
        }),
        Blob => each(&|row, out| blob(array.as_binary_view().value(row), out)),
        FixedBlob(_) => each(&|row, out| blob(array.as_fixed_size_binary().value(row), out)),
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            let lists = Lists::of(array)?;
            let item = item_writer(&lists.items, &Type::of(item))?;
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
                .map(|position| item_writer(&field(array, position)?, &Type::of(&fields[position])))
                .collect::<Result<_>>()?;
            each(&|row, out| {
                out.push('{');
                for (position, (field, item)) in fields.iter().zip(&items).enumerate() {
                    out.push_str(if position > 0 { ", " } else { "" });
                    quoted(field.name(), out);
                    out.push_str(": ");
                    item(row, out);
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

/// Writes values within a list or struct, in quotes wherever they could be taken for its punctuation.
fn item_writer(items: &ArrayRef, data_type: &Type) -> Result<impl Fn(usize, &mut String) + use<>> {
    let (texts, is_nested) = (cast(items, data_type, &Type::Text, true)?, data_type.is_nested());
    Ok(move |position, out: &mut String| {
        let text = texts.as_string_view().value(position);
        let is_plain = !text.is_empty()
            && text.trim_ascii().len() == text.len()
            && !text.eq_ignore_ascii_case("null")
            && !text.contains(['"', '\'', '(', ')', ',', ':', '=', '[', ']', '{', '}']);
        match () {
            () if texts.is_null(position) => out.push_str("NULL"),
            () if is_nested || is_plain => out.push_str(text),
            () => quoted(text, out),
        }
    })
}

fn quoted(text: &str, out: &mut String) {
    out.extend(["'", &text.replace('\\', "\\\\").replace('\'', "\\'"), "'"]);
}

/// The shortest digits that read back as the same value, with an exponent of a sign and two digits at least.
fn float<F: fmt::Debug + Into<f64> + Copy>(value: F, out: &mut String) -> fmt::Result {
    if value.into().is_nan() {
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

fn date(days: i64, out: &mut String) -> fmt::Result {
    let Civil { year, month, day } = Civil::of(days.try_into().map_err(|_| fmt::Error)?);
    if year > 0 {
        write!(out, "{year:04}-{month:02}-{day:02}")
    } else {
        write!(out, "{:04}-{month:02}-{day:02} (BC)", 1 - year)
    }
}

fn clock(ticks: u64, per_second: i64, out: &mut String) -> fmt::Result {
    let (seconds, fraction) = (ticks / per_second as u64, ticks % per_second as u64);
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction > 0 {
        write!(out, ".{fraction:00$}", per_second.ilog10() as usize)?;
        out.truncate(out.trim_end_matches('0').len());
    }
    Ok(())
}

fn interval(value: IntervalMonthDayNano, out: &mut String) -> fmt::Result {
    let (months, days, micros) = calendar::parts(value);
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count != 0 {
            write!(out, "{count} {unit}{} ", if count.abs() == 1 { "" } else { "s" })?;
        }
    }
    if micros == 0 && out.pop().is_some() {
        return Ok(());
    }
    out.push_str(if micros < 0 { "-" } else { "" });
    clock(micros.unsigned_abs(), calendar::SECOND, out)
}

fn blob(bytes: &[u8], out: &mut String) -> fmt::Result {
    bytes.iter().try_for_each(|&byte| match byte {
        b' '..=b'~' if !b"\\'\"".contains(&byte) => out.write_char(byte.into()),
        _ => write!(out, "\\x{byte:02X}"),
    })
}
