//! What all threads of one group-by share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::calls::Calls;
use crate::context::Context;
use crate::keys::Encoder;
use crate::memory::Reservation;

pub(super) const OPERATOR: &str = "a group-by";
/// More partitions would make each chunk's share of one too short to be worth a call. Measured on 4 million groups: 64
/// and 1,024 are within 4%.
pub(super) const MOST_PARTITION_BITS: u32 = 8;

#[derive(Clone)]
pub(super) struct Spec {
    pub(super) context: Context,
    pub(super) key_count: usize,
    pub(super) encoder: Encoder,
    /// Charged for the texts that it has numbered.
    pub(super) texts_memory: Arc<Mutex<Reservation>>,
    pub(super) calls: Arc<Calls>,
    pub(super) expected_rows: usize,
    /// For the chunks that stay in memory.
    pub(super) partition_bits: u32,
    /// Charged for those.
    pub(super) memory: Arc<Reservation>,
}
