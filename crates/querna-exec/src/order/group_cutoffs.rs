//! For each group, how good a row must be to count among its first few.
//!
//! Rows are judged by a leading word, which never contradicts their order. One whose word is worse than those of as many
//! rows as are wanted cannot be among the first. Ties stay, for the whole order to settle.

use querna_expr::gather;

pub(crate) struct GroupCutoffs {
    wanted: usize,
    /// Whether rows with equal words, other than the least and the greatest, are equal in the whole order.
    is_exact: bool,
    /// For each group a heap of the `wanted` best words, with the worst first.
    heaps: Vec<u64>,
    /// For each group, the worst word that a new row may have.
    cutoffs: Vec<u64>,
}

impl GroupCutoffs {
    /// `wanted` is at least one.
    pub(crate) fn new(wanted: usize, is_exact: bool) -> Self {
        Self { wanted, is_exact, heaps: Vec::new(), cutoffs: Vec::new() }
    }

    /// The rows that are among their group's best when they come, given the group and the word of each.
    pub(crate) fn admit(&mut self, groups: &[u32], group_count: usize, words: &[u64]) -> Vec<u32> {
        self.heaps.resize(group_count * self.wanted, u64::MAX);
        self.cutoffs.resize(group_count, u64::MAX);
        // Most rows fail this test, which has no branch.
        let (mut rows, mut count) = (vec![0; words.len()], 0);
        for ((&word, cutoff), row) in words.iter().zip(gather::values(&self.cutoffs, groups)).zip(0..) {
            rows[count] = row;
            count += usize::from(word <= cutoff);
        }
        rows.truncate(count);
        rows.retain(|&row| self.offer(groups[row as usize] as usize, words[row as usize]));
        rows
    }

    /// Whether a row that was admitted has not been beaten since.
    pub(crate) fn is_still_wanted(&self, group: u32, word: u64) -> bool {
        word <= self.heaps[group as usize * self.wanted]
    }

    #[inline]
    fn offer(&mut self, group: usize, word: u64) -> bool {
        if word > self.cutoffs[group] {
            return false;
        }
        let (heap, mut place) = (&mut self.heaps[group * self.wanted..][..self.wanted], 0);
        heap[0] = word;
        while 2 * place + 1 < heap.len() {
            let left = 2 * place + 1;
            let child = left + usize::from(heap.get(left + 1).is_some_and(|&right| right > heap[left]));
            // Sinking to the bottom with no early exit leaves no branch to mispredict.
            (heap[place], heap[child]) = (heap[place].max(heap[child]), heap[place].min(heap[child]));
            place = child;
        }
        let ties_lose = self.is_exact && (1..u64::MAX).contains(&heap[0]);
        self.cutoffs[group] = heap[0] - u64::from(ties_lose);
        true
    }
}
