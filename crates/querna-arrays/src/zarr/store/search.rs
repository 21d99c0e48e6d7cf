//! Finds the wanted values of an array on a server, in few requests and fewer round trips.
//!
//! A listing gives a thousand keys for a request, but one page after another, and unwanted keys too. So a start of
//! keys that takes more than a page is split by its next character: `c/` into `c/0`, `c/1`, ..., and `c/1` into `c/1/`,
//! `c/10`, `c/11`, .... Those that can hold a wanted key are listed at once. Where few of the possible keys are wanted,
//! each is asked for by name.

use std::ops::Range;

use querna_files::Location;

use super::WantedValues;
use crate::error::{Fault, too_large};

const PAGE_KEYS: usize = 1000;

/// A request costs about as much as listing this many keys.
const KEYS_PER_REQUEST: u64 = 30;

/// So many keys may be asked for by name before a listing has shown that many are stored, and so many after.
const FEW_AT_FIRST: usize = 32;
const FEW_IF_DENSE: usize = 2048;

/// A server with no listing is asked for every wanted key.
const MOST_GUESSES: usize = 1 << 20;

pub(super) struct Search<'a> {
    /// The array's folder.
    pub folder: Location,
    pub wanted: &'a WantedValues<'a>,
}

/// The keys that have these indices on the first axes, and on the next an index that starts with these digits.
#[derive(Clone, Default)]
struct Start {
    fixed: Vec<u64>,
    digits: Option<u64>,
}

impl Search<'_> {
    /// The position and place of each wanted value that is stored or, where nothing can be listed, that may be.
    pub fn run(&self) -> Result<Vec<(Vec<u64>, Location)>, Fault> {
        if !self.folder.has_listing() {
            let positions = self.positions(&Start::default(), MOST_GUESSES).ok_or_else(|| {
                too_large!("a web server cannot list the stored chunks, and more than {MOST_GUESSES} are too many to ask for one by one; filter the dimensions, or use an s3:// URL")
            })?;
            let place = |position: Vec<u64>| (self.folder.join(&self.wanted.keys.spell(&position)), position);
            return Ok(positions.into_iter().map(place).map(|(place, position)| (position, place)).collect());
        }
        let (mut found, mut named, mut open) = (Vec::new(), Vec::new(), vec![Start::default()]);
        while !open.is_empty() {
            let mut listed = Vec::new();
            for start in open.drain(..).filter_map(|start| self.narrow(start)) {
                match self.few(&start, FEW_AT_FIRST) {
                    Some(positions) => named.extend(positions),
                    None => listed.push(start),
                }
            }
            let texts: Vec<_> = listed.iter().map(|start| self.spell(start)).collect();
            for (start, page) in listed.iter().zip(self.folder.objects_starting(&texts, PAGE_KEYS)?) {
                if let Some(objects) = page {
                    found.extend(objects.into_iter().filter_map(|(key, place)| Some((self.parse(&key)?, place))));
                } else if let Some(positions) = self.few(start, FEW_IF_DENSE) {
                    named.extend(positions);
                } else {
                    open.extend(self.longer(start));
                }
            }
        }
        let keys: Vec<_> = named.iter().map(|position| self.wanted.keys.spell(position)).collect();
        let places = self.folder.objects_at(&keys)?;
        found.extend(named.into_iter().zip(places).filter_map(|(position, place)| Some((position, place?))));
        Ok(found)
    }

    /// Whether no more than so many values are wanted.
    pub fn wants_at_most(&self, values: usize) -> bool {
        self.positions(&Start::default(), values).is_some()
    }

    fn spell(&self, start: &Start) -> String {
        let indices = start.fixed.iter().chain(&start.digits).copied().collect::<Vec<_>>();
        let is_empty = indices.is_empty() && !self.wanted.keys.prefixed;
        let text = if is_empty { String::new() } else { self.wanted.keys.spell(&indices) };
        if is_empty || start.digits.is_some() { text } else { text + self.wanted.keys.separator }
    }

    /// The position that a key spells, if that is wanted.
    fn parse(&self, key: &str) -> Option<Vec<u64>> {
        let is_wanted = |position: &Vec<u64>| position.len() == self.wanted.grid.len() && self.wanted.admits(position);
        self.wanted.keys.parse(key).filter(is_wanted)
    }

    fn any(&self, axis: usize, indices: Range<u64>) -> bool {
        let indices = indices.start..indices.end.min(self.wanted.grid[axis]);
        !indices.is_empty() && (self.wanted.along)(axis, indices)
    }

    /// The indices along an axis that the keys with this start have.
    fn indices(&self, start: &Start, axis: usize) -> Vec<Range<u64>> {
        let count = self.wanted.grid[axis];
        let (first, has_longer) = match (start.fixed.get(axis), start.digits.filter(|_| axis == start.fixed.len())) {
            (Some(&index), _) => (index..index + 1, false),
            (None, Some(digits)) => (digits..digits.saturating_add(1), digits > 0),
            (None, None) => (0..count, false),
        };
        let longer = |run: &Range<u64>| has_longer.then(|| run.start.saturating_mul(10)..run.end.saturating_mul(10));
        let runs = std::iter::successors(Some(first), longer).take_while(|run| run.start < count);
        runs.map(|run| run.start..run.end.min(count)).collect()
    }

    /// The starts of wanted keys that are one character longer.
    fn longer(&self, start: &Start) -> Vec<Start> {
        let (axis, mut longer) = (start.fixed.len(), Vec::new());
        if axis == self.wanted.grid.len() {
            return longer;
        }
        if let Some(digits) = start.digits.filter(|&digits| self.any(axis, digits..digits + 1)) {
            longer.push(Start { fixed: [&start.fixed[..], &[digits]].concat(), digits: None });
        }
        if start.digits != Some(0) {
            let tens = start.digits.unwrap_or(0).saturating_mul(10);
            let starts = (0..10).map(|digit| Start { digits: Some(tens.saturating_add(digit)), ..start.clone() });
            longer.extend(starts.filter(|start| self.indices(start, axis).into_iter().any(|run| self.any(axis, run))));
        }
        longer
    }

    /// The longest start that all the wanted keys with this one share, if there are any.
    fn narrow(&self, mut start: Start) -> Option<Start> {
        while start.fixed.len() < self.wanted.grid.len() {
            match &self.longer(&start)[..] {
                [] => return None,
                [only] => start = only.clone(),
                _ => break,
            }
        }
        Some(start)
    }

    /// The wanted positions with this start, if asking for each is cheaper than listing could be.
    fn few(&self, start: &Start, most: usize) -> Option<Vec<Vec<u64>>> {
        if start.fixed.len() == self.wanted.grid.len() {
            return Some(vec![start.fixed.clone()]);
        }
        let side = |axis| self.indices(start, axis).iter().map(|run| run.end - run.start).sum();
        let possible = (0..self.wanted.grid.len()).map(side).fold(1, u64::saturating_mul);
        let most = most.min((possible / KEYS_PER_REQUEST).try_into().unwrap_or(most));
        (possible > PAGE_KEYS as u64).then(|| self.positions(start, most))?
    }

    /// The wanted positions with this start, unless there are more than `most`.
    fn positions(&self, start: &Start, most: usize) -> Option<Vec<Vec<u64>>> {
        let mut positions = vec![Vec::new()];
        for axis in 0..self.wanted.grid.len() {
            let (mut wanted, mut runs) = (Vec::new(), self.indices(start, axis));
            while let Some(run) = runs.pop() {
                match run.end - run.start {
                    _ if !self.any(axis, run.clone()) => {}
                    1 if (wanted.len() + 1) * positions.len() > most => return None,
                    1 => wanted.push(run.start),
                    len => runs.extend([run.start + len / 2..run.end, run.start..run.start + len / 2]),
                }
            }
            let extended =
                |before: &Vec<u64>| wanted.iter().map(|&index| [&before[..], &[index]].concat()).collect::<Vec<_>>();
            positions = positions.iter().flat_map(extended).collect();
        }
        Some(positions)
    }
}
