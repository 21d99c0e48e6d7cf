//! One cache line of a table, and the memory that lines live in.

use std::marker::PhantomData;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use super::Key;
use crate::simd::Isa;

/// Where the two 16-bit masks lie. Keys, then values, fill the bytes before them.
const USED: usize = 60;
const PASSED: usize = 62;

/// A few keys and their values. Slots fill from the first.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Line<K, V> {
    bytes: [u8; 64],
    entries: PhantomData<(K, V)>,
}

impl<K: Key, V: Pod> Line<K, V> {
    pub(super) const EMPTY: Self = Self { bytes: [0; 64], entries: PhantomData };

    pub(super) const SLOTS: usize = {
        let slots = USED / (size_of::<K>() + size_of::<V>());
        assert!(slots > 0, "a key and its value must fit in 60 bytes");
        slots
    };

    /// A bit for each slot that holds `key`.
    #[inline(always)]
    pub(super) fn slots_of(&self, isa: impl Isa, key: K) -> u32 {
        isa.equal(&self.bytes, key) as u32 & self.mask(USED)
    }

    /// The value in the lowest of `slots`, or any value if there is none.
    #[inline(always)]
    pub(super) fn first_value(&self, slots: u32) -> V {
        self.value((slots | 1 << (Self::SLOTS - 1)).trailing_zeros() as usize)
    }

    #[inline(always)]
    pub(super) fn key(&self, slot: usize) -> K {
        self.read(slot * size_of::<K>())
    }

    #[inline(always)]
    pub(super) fn value(&self, slot: usize) -> V {
        self.read(Self::value_offset(slot))
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        (self.mask(USED) + 1).trailing_zeros() as usize
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.mask(USED) >> (Self::SLOTS - 1) != 0
    }

    /// Adds an entry to a line that is not full.
    #[inline(always)]
    pub(super) fn push(&mut self, key: K, value: V) {
        let used = self.mask(USED);
        let slot = (!used | 1 << (Self::SLOTS - 1)).trailing_zeros() as usize;
        self.write(slot * size_of::<K>(), key);
        self.write(Self::value_offset(slot), value);
        self.write(USED, (used << 1 | 1) as u16);
    }

    /// Whether a key with this tag may have found the line full and moved on.
    #[inline(always)]
    pub(super) fn was_passed_by(&self, tag: u16) -> bool {
        self.mask(PASSED) as u16 & tag != 0
    }

    #[inline(always)]
    pub(super) fn mark_passed_by(&mut self, tag: u16) {
        self.write(PASSED, self.mask(PASSED) as u16 | tag);
    }

    #[inline(always)]
    const fn value_offset(slot: usize) -> usize {
        Self::SLOTS * size_of::<K>() + slot * size_of::<V>()
    }

    #[inline(always)]
    fn mask(&self, offset: usize) -> u32 {
        let mask: &u16 = &bytemuck::cast_slice(&self.bytes)[offset / 2];
        // SAFETY: the pointer comes from a reference. A volatile read stays one scalar load, where the compiler would
        // otherwise extract the mask from the vector that holds the line, at three times the instructions.
        unsafe { std::ptr::read_volatile(mask) }.into()
    }

    #[inline(always)]
    fn read<T: Pod>(&self, offset: usize) -> T {
        pod_read_unaligned(&self.bytes[offset..offset + size_of::<T>()])
    }

    #[inline(always)]
    fn write<T: Pod>(&mut self, offset: usize, item: T) {
        self.bytes[offset..offset + size_of::<T>()].copy_from_slice(bytes_of(&item));
    }
}

/// Allocates `count` empty lines, or none if memory is short.
pub(super) fn allocate<K: Key, V: Pod>(count: usize) -> Option<Vec<Line<K, V>>> {
    let mut lines = Vec::new();
    lines.try_reserve_exact(count).ok()?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(lines.spare_capacity_mut());
    lines.resize(count, Line::EMPTY);
    Some(lines)
}

/// With small pages, nearly every probe of a large table also misses the address translation cache.
#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `memory`, and this advice leaves its contents alone. A refusal is harmless.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}
