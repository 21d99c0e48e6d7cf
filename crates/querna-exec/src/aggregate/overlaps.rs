//! Lets frames that slide forward share their work, so that each costs two merges however long it is.
//!
//! A series of such frames has a core that all of them hold. Each is then a head before the core, and the core with a
//! tail. One scan backward gives the states of all heads, and one forward those of all tails:
//!
//! ```text
//! rows     0 1 2 3 4 5 6      places   0   1  2   3    4     5
//! frames   [-------]          states   01  1  .   234  2345  23456
//!            [-------]
//!              [-------]      frames   0 and 3, 1 and 4, 2 and 5
//! ```

use querna_expr::aggregates::PrefixScan;

use super::Part;

/// The states to make, each known by its place, and which two of them make each frame.
#[derive(Default)]
pub(super) struct Overlaps {
    /// The frames that share nothing.
    pub apart: Vec<Part>,
    pub places: usize,
    /// Strips of rows, which start as one state each.
    pub leaves: Vec<Part>,
    pub cores: Vec<Part>,
    pub scans: Vec<PrefixScan>,
    /// The other frames: their groups, and the places of their sides.
    pub groups: Vec<u32>,
    pub heads: Vec<u32>,
    pub tails: Vec<u32>,
}

impl Overlaps {
    /// Frames that are not `long`, or that leap so far, are cheaper by themselves.
    pub(super) fn among(mut frames: &[Part], long: usize) -> Self {
        let [groups, heads, tails] = [frames.len(); 3].map(Vec::with_capacity);
        let mut overlaps = Self { groups, heads, tails, ..Self::default() };
        while let Some((_, first)) = frames.first() {
            let slides = |[(_, before), (_, frame)]: &[Part; 2]| {
                let step = frame.start.wrapping_sub(before.start).max(frame.end.wrapping_sub(before.end));
                step < long && frame.start <= first.end && frame.len() >= long
            };
            let followers =
                if first.len() < long { 0 } else { frames.array_windows().take_while(|it| slides(it)).count() };
            let series;
            (series, frames) = frames.split_at(1 + followers);
            match series {
                [only] => overlaps.apart.push(only.clone()),
                _ => overlaps.add(series),
            }
        }
        overlaps
    }

    fn add(&mut self, series: &[Part]) {
        let (first, last) = (&series[0].1, &series[series.len() - 1].1);
        let (head, core, tail) = (first.start..last.start, last.start..first.end, first.end..last.end);
        // The last head is empty, and the first tail is the core alone.
        let (first_head, first_tail) = (self.places, self.places + head.len() + 1);
        self.places = first_tail + tail.len() + 1;
        self.groups.extend(series.iter().map(|(group, _)| group));
        self.heads.extend(series.iter().map(|(_, frame)| (first_head + frame.start - head.start) as u32));
        self.tails.extend(series.iter().map(|(_, frame)| (first_tail + frame.end - tail.start) as u32));
        self.leaves.extend([(first_head as u32, head), (first_tail as u32 + 1, tail)]);
        self.cores.push((first_tail as u32, core));
        self.scans.push(PrefixScan { groups: first_head..first_tail, is_backward: true });
        self.scans.push(PrefixScan { groups: first_tail..self.places, is_backward: false });
    }
}
