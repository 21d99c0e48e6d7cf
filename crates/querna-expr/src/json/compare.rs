//! What is computed from two JSON values: whether one holds the other, and one patched by the other.

use hashbrown::{HashMap, HashSet};

use super::path::descendants;
use super::{Kind, compact, items, pairs, unquoted, value_of};
use crate::stop::checkpoint;
use crate::{Error, Result};

const MOST_LEVELS: usize = 256;

fn deeper(level: usize) -> Result<usize> {
    checkpoint();
    let too_deep = || Error::Value(format!("JSON that is compared or merged cannot be nested over {MOST_LEVELS} deep"));
    (level < MOST_LEVELS).then_some(level + 1).ok_or_else(too_deep)
}

/// Whether `whole`, or something within it, has all that `part` has.
pub(crate) fn contains(whole: &str, part: &str) -> Result<bool> {
    any(descendants(whole).into_iter(), |candidate| covers(candidate, part, 0))
}

fn any<T>(mut among: impl Iterator<Item = T>, test: impl Fn(T) -> Result<bool>) -> Result<bool> {
    among.try_fold(false, |found, candidate| Ok(found || test(candidate)?))
}

fn covers(whole: &str, part: &str, level: usize) -> Result<bool> {
    let level = deeper(level)?;
    Ok(match (Kind::of(whole), Kind::of(part)) {
        (Kind::Array, Kind::Array) => !any(items(part), |part| Ok(!any(items(whole), |it| covers(it, part, level))?))?,
        (Kind::Object, Kind::Object) => !any(pairs(part), |(key, part)| {
            value_of(whole, &unquoted(key)?).map_or(Ok(true), |whole| Ok(!covers(whole, part, level)?))
        })?,
        (Kind::Text, Kind::Text) => unquoted(whole)? == unquoted(part)?,
        _ if [whole, part].iter().all(|number| super::type_name(number) == "DOUBLE") => {
            whole.parse::<f64>() == part.parse()
        }
        _ => whole == part,
    })
}

/// Writes `target` as RFC 7396 changes it by `patch`. The keys that are left alone come first.
pub(crate) fn merge_patch(target: &str, patch: &str, level: usize, out: &mut String) -> Result<()> {
    if Kind::of(patch) != Kind::Object {
        compact(patch, out);
        return Ok(());
    }
    let level = deeper(level)?;
    let patched = pairs(patch).map(|(key, _)| unquoted(key)).collect::<Result<HashSet<_>>>()?;
    let mut old = HashMap::new();
    let mut before = '{';
    let mut start = |key: &str, out: &mut String| {
        out.push(std::mem::replace(&mut before, ','));
        out.extend([key, ":"]);
    };
    for (key, value) in pairs(target) {
        let name = unquoted(key)?;
        if patched.contains(&name) {
            old.entry(name).or_insert(value);
        } else {
            start(key, out);
            compact(value, out);
        }
    }
    for (key, value) in pairs(patch).filter(|(_, value)| *value != "null") {
        start(key, out);
        merge_patch(old.get(&unquoted(key)?).unwrap_or(&"null"), value, level, out)?;
    }
    out.push_str(if before == '{' { "{}" } else { "}" });
    Ok(())
}
