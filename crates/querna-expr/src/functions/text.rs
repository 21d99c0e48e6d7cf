//! Functions that measure, search and build text. Positions count characters from 1.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::NullBuffer;
use unicode_segmentation::UnicodeSegmentation;

use super::encodings::{bytes, each_blob};
use super::lambdas::with_value;
use super::lists;
use super::substring::boundary;
use crate::Type::*;
use crate::args::Args;
use crate::function::{Call, Definition, cost, define};
use crate::padded::{PaddedTexts, SLACK};
use crate::search::find_text;
use crate::stop::Pace;
use crate::texts::from_offsets;
use crate::{Error, Expr, Op, Result, lanes};

/// The most bytes in one value that `repeat` or a padding makes.
const LONGEST: usize = 1 << 30;

pub(super) const FUNCTIONS: &[Definition] = &[
    define("||", "a, b", "Joins two texts, BLOBs or lists. NULL if either is.", |call| {
        let call = call.arity(2..=2)?.total();
        if call.args.iter().any(|arg| arg.data_type.item().is_some()) {
            return lists::concat(call);
        }
        if call.args.iter().any(|arg| arg.data_type == Blob) {
            return call.takes(&[Blob, Blob])?.returns(Blob, |args| {
                let (a, b) = (args.expanded(0)?, args.expanded(1)?);
                let joined = a.as_binary_view().iter().zip(b.as_binary_view()).map(|(a, b)| Some([a?, b?].concat()));
                Ok(Arc::new(BinaryViewArray::from_iter(joined)))
            });
        }
        joined(call.convert_all(&Text)?)
    }),
    define("concat", "a, ...", "Joins the arguments as text, skipping NULLs.", |call| {
        if call.args.iter().any(|arg| arg.data_type.item().is_some()) {
            return lists::concat(call.sees_nulls());
        }
        call.arity(1..)?.convert_all(&Text)?.sees_nulls().returns(Text, |args| end_to_end(args, None))
    }),
    define(
        "concat_ws",
        "separator, a, ...",
        "Joins the arguments, and the items of lists, with a separator, skipping NULLs.",
        concat_ws,
    ),
    define(
        "length len char_length character_length",
        "text",
        "The number of characters, or of a list's items.",
        |call| {
            let call = call.total();
            if call.type_of(0).item().is_some() {
                return lists::length(call);
            }
            call.takes(&[Text])?.returns(Int64, |args| {
                let text = args.text(0);
                args.each(|row| Ok(characters(text(row)) as i64))
            })
        },
    ),
    define("strlen octet_length", "text", "The number of bytes in a text or a BLOB.", |call| {
        let call = if call.type_of(0) == Blob { call.arity(1..=1) } else { call.takes(&[Text]) }?;
        call.costs(cost::VECTOR).returns(Int64, |args| {
            let array = &args.arrays[0];
            let views = array.as_string_view_opt().map_or_else(|| array.as_binary_view().views(), |text| text.views());
            args.finish(lanes::map(views, |view| i64::from(view as u32)))
        })
    }),
    define("bit_length", "text", "The number of bits in a text.", |call| {
        Expr::call("*", vec![Expr::call("strlen", call.takes(&[Text])?.args)?, Expr::literal(8)])
    }),
    define("reverse", "text", "The characters in reverse order, each with its accents and modifiers.", |call| {
        call.takes(&[Text])?.returns(Text, |args| {
            write_each(args, |row, out| match args.text(0)(row) {
                ascii if ascii.is_ascii() => out.extend(ascii.bytes().rev().map(char::from)),
                text => out.extend(text.graphemes(true).rev()),
            })
        })
    }),
    define("strpos instr position", "text, part", "Where `part` first occurs, or 0.", |call| {
        call.takes(&[Text, Text])?.collated()?.returns(Int64, |args| {
            let (text, part) = (args.text(0), args.text(1));
            args.each(|row| {
                Ok(find_text(text(row), 0, part(row)).map_or(0, |at| characters(&text(row)[..at]) as i64 + 1))
            })
        })
    }),
    define("replace", "text, from, to", "Replaces every `from`.", |call| {
        call.takes(&[Text, Text, Text])?.returns(Text, |args| {
            let (text, from, to) = (args.text(0), args.text(1), args.text(2));
            write_each(args, |row, out| {
                let (text, from, mut start) = (text(row), from(row), 0);
                while let Some(found) = find_text(text, start, from).filter(|_| !from.is_empty()) {
                    out.push_str(&text[start..found]);
                    out.push_str(to(row));
                    start = found + from.len();
                }
                out.push_str(&text[start..]);
            })
        })
    }),
    define(
        "translate",
        "text, from, to",
        "Replaces each character of `from` by its match in `to`, or drops it.",
        |call| {
            call.takes(&[Text, Text, Text])?.returns(Text, |args| {
                let (text, from, to) = (args.text(0), args.text(1), args.text(2));
                let translated = |row, c| {
                    from(row).chars().position(|known| known == c).map_or(Some(c), |at| to(row).chars().nth(at))
                };
                write_each(args, |row, out| out.extend(text(row).chars().filter_map(|c| translated(row, c))))
            })
        },
    ),
    define("repeat", "text, count", "The text, BLOB or list so many times over.", |call| match call.type_of(0) {
        list if list.is_list() => super::list_shapes::repeat(call),
        Blob => call.takes(&[Blob, Int64])?.fallible().widens().returns(Blob, |args| {
            each_blob(args, |row, out| {
                let (bytes, count) = (bytes(args, 0)(row), args.get::<i64>(1)(row).max(0) as usize);
                *out = bytes.repeat(count.min(within_limit(bytes.len().saturating_mul(count))?));
                Ok(())
            })
        }),
        _ => call.takes(&[Text, Int64])?.fallible().widens().returns(Text, |args| {
            args.each_text(|row, out| {
                let (text, count) = (args.text(0)(row), args.get::<i64>(1)(row).max(0) as usize);
                let bytes = within_limit(text.len().saturating_mul(count))?;
                out.extend(std::iter::repeat_n(text, count.min(bytes)));
                Ok(())
            })
        }),
    }),
    define("lpad", "text, length, fill", "Pads on the left, or cuts, to a length.", |call| pad(call, true)),
    define("rpad", "text, length, fill", "Pads on the right, or cuts, to a length.", |call| pad(call, false)),
    define("ascii", "text", "The code point of the first character, or 0.", |call| first_code_point(call, 0)),
    define("unicode ord", "text", "The code point of the first character, or -1.", |call| first_code_point(call, -1)),
    define("chr", "code_point", "The character.", |call| {
        call.takes(&[Int32])?.fallible().returns(Text, |args| {
            args.each_text(|row, out| {
                let code = args.get::<i32>(0)(row);
                out.push(
                    char::from_u32(code as u32).ok_or_else(|| Error::Value(format!("{code} is not a code point")))?,
                );
                Ok(())
            })
        })
    }),
    define(
        "overlay",
        "text, part, start[, length]",
        "The text with `part` in place of as many characters, or `length`.",
        |call| {
            call.takes_up_to(3, &[Text, Text, Int64, Int64])?.returns(Text, |args| {
                write_each(args, |row, out| {
                    let (text, part, start) = (args.text(0)(row), args.text(1)(row), args.get::<i64>(2)(row));
                    let length = (args.len() == 4).then(|| args.get::<i64>(3)(row)).filter(|&length| length >= 0);
                    let end = start.saturating_add(length.unwrap_or_else(|| part.chars().count() as i64));
                    let before = |position: i64| boundary(text, position.max(1) - 1);
                    out.extend([&text[..before(start)], part, &text[before(end)..]]);
                })
            })
        },
    ),
    define("bar", "x, min, max[, width]", "A bar of blocks, `width` or 80 characters long at `max`.", |call| {
        call.takes_up_to(3, &[Float64, Float64, Float64, Float64])?.fallible().returns(Text, |args| {
            args.each_text(|row, out| {
                let arg = |position| if position < args.len() { args.get::<f64>(position)(row) } else { 80.0 };
                if !(1.0..=1000.0).contains(&arg(3)) {
                    return Err(Error::Value("the width of a bar is from 1 to 1000".into()));
                }
                let (x, min, max, width) = (arg(0), arg(1), arg(2), arg(3));
                let length = match () {
                    () if x <= min || min.is_nan() => 0.0,
                    () if x >= max => width,
                    () => width * (x - min) / (max - min),
                };
                let eighths = (8.0 * length.clamp(0.0, width)) as usize;
                let block = |place: usize| {
                    [' ', '▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'][eighths.saturating_sub(8 * place).min(8)]
                };
                out.extend((0..eighths.div_ceil(8).max(width as usize)).map(block));
                Ok(())
            })
        })
    }),
];

#[inline(always)]
fn characters(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// A chain of `||` is one call, so that its start is not copied at each link.
fn joined(mut call: Call) -> Result<Expr> {
    if matches!(&call.args[0].op, Op::Call(function) if function.name() == call.name) {
        let start = call.args.remove(0).args;
        call.args.splice(..0, start);
    }
    call.returns(Text, |args| end_to_end(args, args.nulls.clone()))
}

/// The arguments of each row, one after another. A NULL adds nothing.
fn end_to_end(args: &Args, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let columns = (0..args.len()).map(|position| args.expanded(position)).collect::<Result<Vec<_>>>()?;
    let parts: Vec<_> = columns.iter().map(|column| PaddedTexts::new(column.as_string_view())).collect();
    let mut bytes = Vec::with_capacity(parts.iter().map(PaddedTexts::total_len).sum::<usize>() + SLACK);
    let (mut offsets, mut pace) = (vec![0; args.rows + 1], Pace::default());
    for (row, end) in offsets[1..].iter_mut().enumerate() {
        pace.step();
        parts.iter().for_each(|part| part.get(row).append_to(&mut bytes));
        *end = bytes.len();
    }
    from_offsets(bytes, &offsets, nulls).ok_or_else(|| Error::Value("a text of 2 GiB or more is too long".into()))
}

fn concat_ws(call: Call) -> Result<Expr> {
    let call = call.arity(2..)?.convert(0, &Text)?;
    if call.args.iter().any(|arg| arg.data_type.is_list()) {
        return with_value(call.args[0].clone(), |separator| {
            let as_text = |arg: &Expr| match arg.data_type.item() {
                None => Ok(arg.clone()),
                Some(item) if item.is_list() => Err(call.mismatch()),
                Some(_) => {
                    let args = vec![arg.clone(), separator.clone()];
                    lists::join_items(Call::new("join_items", "list, separator", args), false)
                }
            };
            let args = std::iter::once(separator).chain(&call.args[1..]).map(as_text);
            Expr::call("concat_ws", args.collect::<Result<_>>()?)
        });
    }
    call.convert_all(&Text)?.sees_nulls().returns(Text, |args| {
        args.each_text_or_null(&mut |row, out| {
            for (place, text) in present(args, row).skip(1).enumerate() {
                out.extend([if place > 0 { args.text(0)(row) } else { "" }, text]);
            }
            Ok(!args.is_null(0, row))
        })
    })
}

/// [`Args::each_text`] for a kernel that cannot fail.
pub(super) fn write_each(args: &Args, mut write: impl FnMut(usize, &mut String)) -> Result<ArrayRef> {
    args.each_text(|row, out| {
        write(row, out);
        Ok(())
    })
}

/// The text arguments that are not NULL in a row.
fn present<'a>(args: &'a Args, row: usize) -> impl Iterator<Item = &'a str> {
    (0..args.len()).filter(move |&position| !args.is_null(position, row)).map(move |position| args.text(position)(row))
}

pub(super) fn within_limit(bytes: usize) -> Result<usize> {
    if bytes <= LONGEST { Ok(bytes) } else { Err(Error::Value(format!("a text of {bytes} bytes is too long"))) }
}

fn pad(call: Call, on_left: bool) -> Result<Expr> {
    call.takes(&[Text, Int32, Text])?.fallible().widens().returns(Text, move |args| {
        let (text, length, fill) = (args.text(0), args.get::<i32>(1), args.text(2));
        args.each_text(|row, out| {
            let length = within_limit(length(row).max(0) as usize)?;
            let missing = length.saturating_sub(characters(text(row)));
            if missing > 0 && fill(row).is_empty() {
                return Err(Error::Value("cannot pad with empty text".into()));
            }
            let (text, fill) = (text(row), fill(row));
            let kept = if missing > 0 { text } else { &text[..boundary(text, length as i64)] };
            out.push_str(if on_left { "" } else { kept });
            fill.chars().cycle().take(missing).for_each(|character| out.push(character));
            out.push_str(if on_left { kept } else { "" });
            Ok(())
        })
    })
}

fn first_code_point(call: Call, if_empty: i32) -> Result<Expr> {
    call.takes(&[Text])?.returns(Int32, move |args| {
        args.each(|row| Ok(args.text(0)(row).chars().next().map_or(if_empty, |c| c as i32)))
    })
}
