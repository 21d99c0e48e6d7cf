//! Turns a term that chooses several columns into one term for each.

use querna_expr::{Expr, Symbol};

use super::term::{Form, Selector, Term};
use crate::{Error, Result};

/// Each of `terms`, once for each column that it chooses. `*` and patterns pass over the `keys` of a grouping.
pub(super) fn expanded(terms: &[Term], columns: &[Symbol], keys: &[Term]) -> Result<Vec<Term>> {
    let mut all = Vec::new();
    for term in terms {
        all.append(&mut versions(term, columns, keys)?);
    }
    Ok(all)
}

/// Arguments that choose several columns go through them side by side.
fn versions(term: &Term, columns: &[Symbol], keys: &[Term]) -> Result<Vec<Term>> {
    let (form, args) = term.parts();
    let rebuilt = |args| Term::new(form.clone(), args);
    match (form, args) {
        (Form::Columns(selector), _) => Ok(selector.names(columns, keys)?.into_iter().map(Term::column).collect()),
        (_, []) => Ok(vec![term.clone()]),
        (Form::Across(_), _) => Ok(vec![rebuilt(expanded(args, columns, keys)?)]),
        (Form::Over { order, .. }, [value, by @ ..]) if order.is_empty() => {
            let by = expanded(by, columns, &[])?;
            Ok(versions(value, columns, keys)?.into_iter().map(|value| rebuilt([&[value], &by[..]].concat())).collect())
        }
        _ => {
            let choices = args.iter().map(|arg| versions(arg, columns, keys)).collect::<Result<Vec<_>>>()?;
            let mut counts = choices.iter().map(Vec::len).filter(|&count| count != 1);
            let count = counts.next().unwrap_or(1);
            if counts.any(|other| other != count) {
                return Err(Error::invalid("the parts of an expression choose different numbers of columns"));
            }
            let nth = |nth: usize| choices.iter().map(|own| own[nth.min(own.len() - 1)].clone()).collect();
            Ok((0..count).map(nth).map(rebuilt).collect())
        }
    }
}

impl Selector {
    /// Whether a text stands for more than the column of that name.
    pub fn is_pattern(text: &str) -> bool {
        text == "*" || text.starts_with('^') && text.ends_with('$')
    }

    fn names(&self, columns: &[Symbol], keys: &[Term]) -> Result<Vec<String>> {
        let is_key = |name: &str| keys.iter().any(|key| key.name().eq_ignore_ascii_case(name));
        let is_candidate = |column: &&Symbol| {
            !is_key(column.name()) && (self.types.is_empty() || self.types.contains(column.data_type()))
        };
        let mut names = Vec::new();
        for pattern in &self.patterns {
            // A column may have a name that looks like a pattern.
            if !Self::is_pattern(pattern) || pattern != "*" && columns.iter().any(|it| it.name() == pattern) {
                names.push(pattern.clone());
                continue;
            }
            for column in columns.iter().filter(is_candidate) {
                names.extend(is_match(pattern, column.name())?.then(|| column.name().to_owned()));
            }
        }
        let mut kept = Vec::new();
        for name in names {
            let matches = self.excluded.iter().map(|pattern| is_match(pattern, &name)).collect::<Result<Vec<_>>>()?;
            kept.extend((!matches.contains(&true)).then_some(name));
        }
        Ok(kept)
    }
}

fn is_match(pattern: &str, name: &str) -> Result<bool> {
    if pattern == "*" || !Selector::is_pattern(pattern) {
        return Ok(pattern == "*" || pattern.eq_ignore_ascii_case(name));
    }
    let test = Expr::call("regexp_matches", vec![Expr::literal(name), Expr::literal(pattern)])?;
    Ok(test.evaluate_constant()?.as_bool() == Some(true))
}
