//! Chunks that are loaded for the first block that needs them, and freed after the last.

use std::hash::Hash;

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::Result;

/// Threads that would wait for each other load chunks of later blocks instead, up to this many bytes ahead.
const AHEAD_BYTES: usize = 64 << 20;

/// The chunks, known by keys of type `K`, that the blocks of one scan need. They are numbered in the order of first use.
pub struct SharedChunks<K, T> {
    keys: Vec<K>,
    slots: Vec<Mutex<Slot<T>>>,
    /// The chunks of each block.
    needs: Vec<Vec<usize>>,
    /// How many chunks a thread may load beyond those of its block.
    ahead: usize,
    peak_bytes: usize,
}

struct Slot<T> {
    chunk: Option<T>,
    /// How many blocks have yet to take it.
    uses: usize,
}

impl<K: Clone + Eq + Hash, T: Clone> SharedChunks<K, T> {
    /// `needs` has the chunks of each block, none twice. `bytes` tells the size of one when it is loaded.
    pub fn new(needs: impl Iterator<Item = Vec<K>>, bytes: impl Fn(&K) -> usize, threads: usize) -> Self {
        let (mut numbers, mut keys, mut uses) = (HashMap::new(), Vec::new(), Vec::new());
        let mut number = |key: K| {
            let number = *numbers.entry(key).or_insert_with_key(|key| {
                keys.push(key.clone());
                uses.push(0);
                keys.len() - 1
            });
            uses[number] += 1;
            number
        };
        let needs: Vec<Vec<usize>> = needs.map(|keys| keys.into_iter().map(&mut number).collect()).collect();
        let sizes: Vec<usize> = keys.iter().map(bytes).collect();
        let largest = sizes.iter().copied().max().unwrap_or(0);
        let others = threads.min(keys.len()).saturating_sub(1);
        Self {
            ahead: others.min(AHEAD_BYTES / largest.max(1)),
            // A chunk is held twice while it is loaded.
            peak_bytes: peak_bytes(&needs, &sizes, &uses) + largest * (2 * others + 1),
            slots: uses.into_iter().map(|uses| Mutex::new(Slot { chunk: None, uses })).collect(),
            keys,
            needs,
        }
    }

    /// The key of each chunk.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// The keys of a block's chunks.
    pub fn keys_of(&self, block: usize) -> impl Iterator<Item = &K> {
        self.needs[block].iter().map(|&number| &self.keys[number])
    }

    /// About the most bytes that are loaded at once.
    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes
    }

    /// The chunks of a block, each with its number. `load` makes one that is not there yet.
    pub fn take(&self, block: usize, load: impl Fn(usize) -> Result<T>) -> Result<Vec<(usize, T)>> {
        let load_unless_busy = |number: usize| -> Result<()> {
            querna_expr::stop::checkpoint();
            if let Some(mut slot) = self.slots[number].try_lock().filter(|slot| slot.chunk.is_none() && slot.uses > 0) {
                slot.chunk = Some(load(number)?);
            }
            Ok(())
        };
        let needs = &self.needs[block];
        needs.iter().try_for_each(|&number| load_unless_busy(number))?;

        let next = needs.iter().max().map_or(0, |last| last + 1);
        let mut later = (next..self.slots.len()).take(self.ahead);
        let take = |&number: &usize| {
            while self.slots[number].is_locked()
                && let Some(later) = later.next()
            {
                // The block that needs it will meet the same error.
                load_unless_busy(later).ok();
            }
            let mut slot = self.slots[number].lock();
            let chunk = slot.chunk.take().map_or_else(|| load(number), Ok)?;
            slot.uses = slot.uses.saturating_sub(1);
            slot.chunk = (slot.uses > 0).then(|| chunk.clone());
            Ok((number, chunk))
        };
        needs.iter().map(take).collect()
    }
}

/// For one thread that opens the blocks in order.
fn peak_bytes(needs: &[Vec<usize>], sizes: &[usize], uses: &[usize]) -> usize {
    let (mut left, mut held, mut peak) = (uses.to_vec(), 0, 0);
    for chunks in needs {
        held += chunks.iter().filter(|&&chunk| left[chunk] == uses[chunk]).map(|&chunk| sizes[chunk]).sum::<usize>();
        peak = peak.max(held);
        chunks.iter().for_each(|&chunk| left[chunk] -= 1);
        held -= chunks.iter().filter(|&&chunk| left[chunk] == 0).map(|&chunk| sizes[chunk]).sum::<usize>();
    }
    peak
}
