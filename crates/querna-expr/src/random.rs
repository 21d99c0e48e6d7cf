//! Random bits for volatile functions, which all threads share with no lock.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

/// Hashes a counter under keys that are drawn once.
#[derive(Default)]
pub(crate) struct RandomBits {
    keys: RandomState,
    drawn: AtomicU64,
}

impl RandomBits {
    /// So many fresh words, by their position.
    pub fn draw(&self, words: usize) -> impl Fn(usize) -> u64 {
        let first = self.drawn.fetch_add(words as u64, Ordering::Relaxed);
        move |position| self.keys.hash_one(first + position as u64)
    }
}
