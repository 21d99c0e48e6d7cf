//! Paths into JSON: a bare key, a pointer such as `/a/0`, or `$.a[0]` with its wildcards.

use std::borrow::Cow;

use super::{Kind, children, first_value, from_value_of, items, pairs};
use crate::stop::checkpoint;
use crate::{Error, Result};

pub(crate) struct JsonPath<'a>(Vec<Step<'a>>);

enum Step<'a> {
    /// What to take from an object, and what from an array. A negative index counts from the end.
    One { key: Option<Cow<'a, str>>, index: Option<i64> },
    /// `.*`
    Values,
    /// `[*]`
    Items,
    /// `.**` or `..`: all that lies within a value, level by level. Before another step, the value itself too.
    Within,
}

impl<'a> JsonPath<'a> {
    pub fn parse(path: &'a str) -> Result<Self> {
        if let Some(pointer) = path.strip_prefix('/') {
            let step = |part: &str| Step::One {
                key: Some(part.replace("~1", "/").replace("~0", "~").into()),
                index: part.parse::<u32>().ok().map(i64::from),
            };
            return Ok(Self(pointer.split('/').map(step).collect()));
        }
        let Some(mut rest) = path.strip_prefix('$') else {
            return Ok(Self(vec![Step::One { key: Some(path.into()), index: None }]));
        };
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step;
            (step, rest) = first_step(rest).ok_or_else(|| Error::Value(format!("'{path}' is not a JSON path")))?;
            steps.push(step);
        }
        Ok(Self(steps))
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(|step| !matches!(step, Step::One { .. }))
    }

    /// The value that a path with no wildcard leads to.
    #[inline]
    pub fn one<'j>(&self, mut json: &'j str) -> Option<&'j str> {
        for step in &self.0 {
            json = step.follow(json)?;
        }
        Some(first_value(json))
    }

    /// All the values that the path leads to.
    pub fn all<'j>(&self, json: &'j str) -> Vec<&'j str> {
        let mut found = vec![json];
        for (position, step) in self.0.iter().enumerate() {
            let from = found.into_iter();
            found = match step {
                Step::One { .. } => from.filter_map(|json| step.follow(json)).map(first_value).collect(),
                Step::Values => from.flat_map(pairs).map(|(_, value)| value).collect(),
                Step::Items => from.flat_map(items).collect(),
                Step::Within => {
                    let skipped = usize::from(position + 1 == self.0.len());
                    from.flat_map(|json| descendants(json).into_iter().skip(skipped)).collect()
                }
            };
        }
        found
    }
}

impl Step<'_> {
    /// Where it leads. Other text may follow the value, both here and there.
    #[inline(always)]
    fn follow<'j>(&self, json: &'j str) -> Option<&'j str> {
        let Self::One { key, index } = self else { return None };
        if Kind::of(json) != Kind::Array {
            return from_value_of(json, key.as_ref()?);
        }
        let from = if (*index)? < 0 { items(json).count() as i64 } else { 0 };
        items(json).nth(usize::try_from(from + (*index)?).ok()?)
    }
}

/// A value and all that lies within it, level by level.
pub(super) fn descendants(json: &str) -> Vec<&str> {
    let (mut found, mut next) = (vec![json], 0);
    while let Some(&json) = found.get(next) {
        checkpoint();
        found.extend(children(json));
        next += 1;
    }
    found
}

/// `.key`, `."key"`, `[index]`, `[#-index]` or a wildcard, and what follows it.
fn first_step(path: &str) -> Option<(Step<'_>, &str)> {
    if let Some((index, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        let index = match index {
            "*" => return Some((Step::Items, rest)),
            // The place after the last item.
            "#" => None,
            _ => Some(index.strip_prefix('#').filter(|index| index.starts_with('-')).unwrap_or(index).parse().ok()?),
        };
        return Some((Step::One { key: None, index }, rest));
    }
    let path = path.strip_prefix('.')?;
    if let Some(after) = path.strip_prefix('.') {
        return Some((Step::Within, if after.starts_with('[') { after } else { path }));
    }
    let (key, rest) = match path.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?,
        None => match path.split_at(path.find(['.', '[']).unwrap_or(path.len())) {
            ("", _) => return None,
            ("*", rest) => return Some((Step::Values, rest)),
            ("**", rest) => return Some((Step::Within, rest)),
            bare => bare,
        },
    };
    Some((Step::One { key: Some(key.into()), index: None }, rest))
}
