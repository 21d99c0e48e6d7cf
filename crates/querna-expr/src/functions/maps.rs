//! Functions that build maps and look into them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{concat, nullif, take};

use crate::Type::{self, *};
use crate::args::{Args, row_mask};
use crate::coerce::common_of;
use crate::function::{Call, Definition, define};
use crate::map::Entries;
use crate::select::valid_rows;
use crate::stop::paced;
use crate::{Comparison, Error, Expr, Lists, Result, Scalar, cast, comparator, compare, gather};

const KEYS: usize = 0;
const VALUES: usize = 1;

pub(super) const FUNCTIONS: &[Definition] = &[
    define("map", "[keys, values]", "The map of two lists of one length: `MAP {key: value, ...}`.", of_lists),
    define("map_from_entries", "pairs", "The map of a list of structs, each a key and a value.", |call| {
        let call = call.arity(1..=1)?;
        let data_type = match call.type_of(0).item().unwrap_or(call.type_of(0)) {
            Struct(pair) if pair.len() == 2 && call.type_of(0).is_list() => {
                Type::map(&Type::of(&pair[0]), &Type::of(&pair[1]))
            }
            Null => Type::map(&Null, &Null),
            _ => return Err(call.mismatch()),
        };
        let call = call.convert(0, &Type::list(&Type::tuple(data_type.entry().into_iter().flatten())))?;
        call.fallible().returns(data_type, |args| {
            Entries::of(&args.arrays[0])?.into_checked_maps(args.data_type, args.nulls.clone(), false)
        })
    }),
    define("map_concat", "map, ...", "The entries of all maps that are not NULL. The last value of a key wins.", merge),
    define("map_entries", "map", "A list of structs with the fields `key` and `value`.", |call| {
        let (call, [key, value]) = opened(call.arity(1..=1)?)?;
        let pair = Struct(vec![key.field("key"), value.field("value")].into());
        call.returns(Type::list(&pair), move |args| {
            let Entries { offsets, keys, values } = Entries::of(&args.arrays[0])?;
            let count = keys.len();
            let items = cast::structs(&pair, vec![keys, values], None, count)?;
            Lists { offsets, items }.into_array(args.data_type, args.nulls.clone())
        })
    }),
    define("map_keys", "map", "A list of the keys.", listed::<KEYS>),
    define("map_values", "map", "A list of the values.", listed::<VALUES>),
    define("cardinality", "map", "The number of entries.", |call| {
        opened(call.arity(1..=1)?)?.0.returns(UInt64, |args| {
            args.finish(Lists::of(&args.arrays[0])?.offsets.lengths().map(|count| count as u64).collect())
        })
    }),
    define("map_extract_value", "map, key", "The key's value, or NULL: `map[key]`.", value),
    define(
        "map_extract element_at",
        "map, key",
        "A list of the key's value, which is empty if there is none.",
        |call| {
            let (call, [_, value]) = searching(call.arity(2..=2)?, KEYS)?;
            call.sees_nulls().returns(Type::list(&value), |args| {
                let (values, places) = find(args, KEYS)?;
                let offsets = OffsetBuffer::from_lengths(places.iter().map(|place| place.iter().len()));
                let items = gather::array(&values, &places.iter().flatten().collect::<Vec<_>>())?;
                let nulls = NullBuffer::new(valid_rows(&args.arrays[0], args.rows));
                Lists { offsets, items }.into_array(args.data_type, Some(nulls))
            })
        },
    ),
    define("map_contains", "map, key", "Whether the map has the key: `key IN map`.", has::<KEYS>),
    define("map_contains_value", "map, value", "Whether the map has the value.", has::<VALUES>),
    define("map_contains_entry", "map, key, value", "Whether the map has that value for the key.", |call| {
        let [map, key, value] = call.into_args()?;
        let has_key = Expr::call("map_contains", vec![map.clone(), key.clone()])?;
        let found = Expr::call("map_extract_value", vec![map.clone(), key])?;
        let matches = Expr::all([has_key, Expr::compare(Comparison::NotDistinct, found, value)?]);
        let null = Expr::literal(Scalar::null(Boolean));
        Expr::case(vec![(Expr::boolean(crate::Op::IsNull, vec![map]), null)], Some(matches))
    }),
    define(
        "is_histogram_other_bin",
        "key",
        "Whether a histogram counts the values with no bin under this key.",
        |call| {
            let [key] = call.into_args()?;
            match crate::aggregates::key_of_the_rest(&key.data_type)? {
                Some(rest) => Expr::compare(Comparison::Equal, key, Expr::literal(rest)),
                None => Expr::compare(Comparison::NotEqual, key.clone(), key),
            }
        },
    ),
];

/// The call, and the types of the keys and values of its first argument.
fn opened(call: Call) -> Result<(Call, [Type; 2])> {
    let call = if call.type_of(0).is_null() { call.convert(0, &Type::map(&Null, &Null))? } else { call };
    let entry = call.type_of(0).entry().ok_or_else(|| call.mismatch())?;
    Ok((call, entry))
}

/// Also converts the second argument to the type in which it meets the keys or the values.
fn searching(call: Call, part: usize) -> Result<(Call, [Type; 2])> {
    let (call, entry) = opened(call)?;
    let sought = common_of([&Expr::literal(Scalar::null(&entry[part])), &call.args[1]].into_iter(), call.name)?;
    let can_fail = sought != entry[part];
    Ok((call.convert(1, &sought)?.can_fail(can_fail), entry))
}

fn of_lists(mut call: Call) -> Result<Expr> {
    if call.args.is_empty() {
        call.args = vec![Expr::call("list_value", Vec::new())?; 2];
    }
    let call = call.arity(2..=2)?;
    let item = |position| call.type_of(position).item().or(call.type_of(position).is_null().then_some(Null));
    let (key, value) = item(0).zip(item(1)).ok_or_else(|| call.mismatch())?;
    let call = call.convert(0, &Type::list(&key))?.convert(1, &Type::list(&value))?;
    call.fallible().returns(Type::map(&key, &value), |args| {
        // A row that is NULL on one side must have no items on the other.
        let lists = |position| match &args.nulls {
            Some(nulls) => Lists::of(&nullif(&args.expanded(position)?, &(!nulls.inner()).into())?),
            None => Lists::of(&args.expanded(position)?),
        };
        let (keys, values) = (lists(0)?, lists(1)?);
        if let Some((keys, values)) = keys.offsets.lengths().zip(values.offsets.lengths()).find(|(a, b)| a != b) {
            return Err(Error::Value(format!("a map cannot be made of {keys} keys and {values} values")));
        }
        let entries = Entries { offsets: keys.offsets, keys: keys.items, values: values.items };
        entries.into_checked_maps(args.data_type, args.nulls.clone(), false)
    })
}

fn listed<const PART: usize>(call: Call) -> Result<Expr> {
    let (call, entry) = opened(call.arity(1..=1)?)?;
    call.returns(Type::list(&entry[PART]), |args| {
        let Lists { offsets, items } = Lists::of(&args.arrays[0])?;
        Lists { offsets, items: cast::field(&items, PART)? }.into_array(args.data_type, args.nulls.clone())
    })
}

pub(super) fn value(call: Call) -> Result<Expr> {
    let (call, [_, value]) = searching(call.arity(2..=2)?, KEYS)?;
    call.returns(value, |args| match find(args, KEYS)? {
        (values, _) if values.is_empty() => Ok(new_null_array(values.data_type(), args.rows)),
        (values, places) => Ok(take(&values, &places, None)?),
    })
}

pub(super) fn has_key(call: Call) -> Result<Expr> {
    has::<KEYS>(call)
}

fn has<const PART: usize>(call: Call) -> Result<Expr> {
    let (call, _) = searching(call.arity(2..=2)?, PART)?;
    call.sees_nulls().returns(Boolean, |args| {
        // An empty map lacks even what is unknown.
        let maps = Lists::of(&args.arrays[0])?;
        let is_known = |row| !args.is_null(0, row) && (!args.is_null(1, row) || maps.row(row).is_empty());
        let found = valid_rows(&find(args, PART)?.1, args.rows);
        Ok(Arc::new(BooleanArray::new(found, Some((0..args.rows).map(is_known).collect()))))
    })
}

/// The values of all entries, and for each row the entry whose key or value equals the second argument.
fn find(args: &Args, part: usize) -> Result<(ArrayRef, UInt32Array)> {
    let Entries { offsets, keys, values } = Entries::of(&args.arrays[0])?;
    let (sought, own) = (&args.arrays[1], args.types[0].entry().map_or(Null, |entry| entry[part].clone()));
    let held = cast::cast(if part == KEYS { &keys } else { &values }, &own, &args.types[1], false)?;
    let (count, is_present) = (held.len(), valid_rows(&held, held.len()));
    let is_sought = |row: &usize| count > 0 && !args.is_null(1, *row);
    let rows = (0..args.rows).map(paced(|row| Some(row).filter(is_sought)));
    if args.arrays[0].len() < args.rows {
        // One map serves all rows, as a table to look things up in.
        let (within, against) = (comparator(&held, &held)?, comparator(&held, sought)?);
        let mut sorted: Vec<_> = is_present.set_indices().collect();
        sorted.sort_unstable_by(|&a, &b| within(a, b));
        let place = |row: usize| sorted.binary_search_by(|&entry| against(entry, row & row_mask(sought))).ok();
        return Ok((values, rows.map(|row| Some(sorted[place(row?)?] as u32)).collect()));
    }
    let owners = offsets.lengths().zip(0..).flat_map(|(length, row)| std::iter::repeat_n(row, length));
    let repeated = if sought.len() == 1 { sought.clone() } else { gather::array(sought, &Vec::from_iter(owners))? };
    let is_match = if count == 0 { is_present } else { &compare::equal(&held, &repeated, count)? & &is_present };
    let place =
        |row: usize| (offsets[row] as u32..offsets[row + 1] as u32).find(|&entry| is_match.value(entry as usize));
    Ok((values, rows.map(|row| place(row?)).collect()))
}

fn merge(call: Call) -> Result<Expr> {
    let data_type = Some(call.common_type()?).filter(|common| !common.is_null()).unwrap_or(Type::map(&Null, &Null));
    let call = opened(call.arity(1..)?.convert_all(&data_type)?)?.0;
    // A map from a file may be laid out otherwise.
    let data_type = data_type.entry().map_or(data_type, |[key, value]| Type::map(&key, &value));
    call.sees_nulls().returns(data_type, |args| {
        let maps = args.arrays.iter().map(Entries::of).collect::<Result<Vec<_>>>()?;
        let all = |part: fn(&Entries) -> &dyn Array| concat(&maps.iter().map(part).collect::<Vec<_>>());
        let (keys, values) = (all(|map| &map.keys)?, all(|map| &map.values)?);
        let order = comparator(&keys, &keys)?;
        let (mut places, mut kept, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for row in (0..args.rows).map(paced(|row| row)) {
            places.clear();
            let mut first = 0;
            for (map, array) in maps.iter().zip(args.arrays) {
                let row = row & row_mask(array);
                places.extend(first + map.offsets[row] as u32..first + map.offsets[row + 1] as u32);
                first += map.keys.len() as u32;
            }
            // A key keeps its first place and takes its last value.
            places.sort_by(|&a, &b| order(a as usize, b as usize));
            let start = kept.len();
            let runs = places.chunk_by(|&a, &b| order(a as usize, b as usize).is_eq());
            kept.extend(runs.map(|run| (run[0], run[run.len() - 1])));
            kept[start..].sort_unstable();
            counts.push(kept.len() - start);
        }
        let (key_places, value_places): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
        let entries = Entries {
            offsets: OffsetBuffer::from_lengths(counts),
            keys: gather::array(&keys, &key_places)?,
            values: gather::array(&values, &value_places)?,
        };
        let nulls = (0..args.rows).map(|row| (0..args.len()).any(|position| !args.is_null(position, row)));
        entries.into_maps(args.data_type, Some(nulls.collect()))
    })
}
