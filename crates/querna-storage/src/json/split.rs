//! Finds the values of some keys in objects, and passes over all others.

use arrow::datatypes::Fields;
use hashbrown::HashMap;
use querna_expr::json::{Members, unquoted};

use crate::error::Attempt;

/// Tells the position of a key among the wanted ones.
pub(super) struct Splitter<'a> {
    positions: HashMap<&'a str, usize>,
    /// The keys of the latest objects as they were spelled, in their order, which the next is likely to repeat.
    latest: Vec<(&'a str, Option<usize>)>,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(fields: &'a Fields) -> Self {
        Self { positions: fields.iter().map(|field| field.name().as_str()).zip(0..).collect(), latest: Vec::new() }
    }

    /// Gives `found` each wanted value of an object, with the position of its key.
    #[inline(always)]
    pub(super) fn split(&mut self, object: &mut Members<'a>, mut found: impl FnMut(usize, &'a str)) -> Attempt<()> {
        for place in 0.. {
            let position = match self.latest.get(place) {
                Some(&(key, position)) if object.pass(key) => position,
                _ if let Some(key) = object.next() => self.look_up(place, key)?,
                _ => break,
            };
            if let (Some(value), Some(position)) = (object.next(), position) {
                found(position, value);
            }
        }
        Ok(())
    }

    fn look_up(&mut self, place: usize, key: &'a str) -> Attempt<Option<usize>> {
        let position = self.positions.get(&*unquoted(key)?).copied();
        match self.latest.get_mut(place) {
            Some(other) => *other = (key, position),
            None => self.latest.push((key, position)),
        }
        Ok(position)
    }
}
