//! Seeded choices, with which tests shuffle a schedule.

use parking_lot::Mutex;

/// Without a seed, every choice is the usual one.
pub(crate) struct Dice(Option<Mutex<fastrand::Rng>>);

impl Dice {
    pub(super) fn new(seed: Option<u64>) -> Self {
        Self(seed.map(|seed| Mutex::new(fastrand::Rng::with_seed(seed))))
    }

    pub(crate) fn is_seeded(&self) -> bool {
        self.0.is_some()
    }

    /// Whether to do the unusual thing.
    pub(crate) fn upsets(&self) -> bool {
        self.0.as_ref().is_some_and(|rng| rng.lock().bool())
    }

    pub(crate) fn shuffle<T>(&self, items: &mut [T]) {
        if let Some(rng) = &self.0 {
            rng.lock().shuffle(items);
        }
    }
}
