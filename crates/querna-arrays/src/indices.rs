//! A set of indices along one dimension, which costs what its runs cost and not what its length does.

use std::ops::Range;

/// Ascending runs of indices. The `n`th index in the set has rank `n`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Indices {
    runs: Vec<Range<u64>>,
    /// The rank that follows each run.
    ends: Vec<u64>,
}

impl FromIterator<Range<u64>> for Indices {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(runs: T) -> Self {
        let mut given: Vec<_> = runs.into_iter().filter(|run| !run.is_empty()).collect();
        given.sort_unstable_by_key(|run| run.start);
        let mut runs: Vec<Range<u64>> = Vec::new();
        for run in given {
            match runs.last_mut() {
                Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
                _ => runs.push(run),
            }
        }
        let ends = runs.iter().scan(0, |rank, run| {
            *rank += run.end - run.start;
            Some(*rank)
        });
        Self { ends: ends.collect(), runs }
    }
}

impl Indices {
    pub fn all(len: u64) -> Self {
        std::iter::once(0..len).collect()
    }

    pub fn len(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.runs.iter().chain(&other.runs).cloned().collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        other.runs.iter().flat_map(|run| self.runs(self.ranks(run.clone()))).collect()
    }

    /// The ranks of the members that lie in `indices`.
    pub fn ranks(&self, indices: Range<u64>) -> Range<u64> {
        let rank = |index| {
            let at = self.runs.partition_point(|run| run.end <= index);
            self.runs.get(at).map_or(self.len(), |run| self.ends[at] - (run.end - run.start.max(index)))
        };
        rank(indices.start)..rank(indices.end)
    }

    /// The member that has this rank.
    #[inline]
    pub fn nth(&self, rank: u64) -> u64 {
        let at = self.ends.partition_point(|&end| end <= rank);
        self.runs[at].end - (self.ends[at] - rank)
    }

    /// The members that have these ranks.
    pub fn runs(&self, ranks: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.ends.partition_point(|&end| end <= ranks.start);
        self.runs[first..].iter().zip(&self.ends[first..]).map_while(move |(run, &end)| {
            let start = end - (run.end - run.start);
            let (from, to) = (ranks.start.max(start), ranks.end.min(end));
            (from < to).then(|| run.start + (from - start)..run.start + (to - start))
        })
    }

    /// How many chunks of this length hold a member below `limit`.
    pub fn chunk_count(&self, chunk_len: u64, limit: u64) -> u64 {
        let chunks = self.runs(self.ranks(0..limit)).map(|run| run.start / chunk_len..run.end.div_ceil(chunk_len));
        chunks.collect::<Self>().len()
    }
}
