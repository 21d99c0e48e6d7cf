use std::fmt::Debug;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::simd::{Isa, Portable, at_every_level, dispatch, mask_of};

/// Compares and blends the `W` items that `line` holds.
fn check<T: Pod + Eq + Debug, const W: usize>(isa: impl Isa, line: &[u8; 64], kept: u64) {
    let items: [T; W] = pod_read_unaligned(line);
    let wanted = items[kept as usize % W];
    let expected: u64 = (0..W).filter(|&lane| items[lane] == wanted).map(|lane| 1 << lane).sum();
    assert_eq!(isa.equal(line, wanted), expected);

    let mut blended = items;
    isa.blend(&mut blended, kept, wanted);
    assert_eq!(blended, std::array::from_fn(|lane| if kept >> lane & 1 == 1 { items[lane] } else { wanted }));
}

fn check_expansion<T: Pod + Eq + Debug>(isa: impl Isa, mut items: [T; 8], mask: u8) {
    let (mut first, other) = (items.into_iter(), items[7]);
    isa.expand(&mut items, mask, other);
    assert_eq!(items, std::array::from_fn(|lane| if mask >> lane & 1 == 1 { first.next().unwrap() } else { other }));
}

fn check_every_width(isa: impl Isa, line: &[u8; 64], kept: u64) {
    check::<u8, 64>(isa, line, kept);
    check::<u16, 32>(isa, line, kept);
    check::<u32, 16>(isa, line, kept);
    check::<u64, 8>(isa, line, kept);
    check::<u128, 4>(isa, line, kept);
    check_expansion(isa, std::array::from_fn(|lane| lane as u16), kept as u8);
    check_expansion(isa, std::array::from_fn(|lane| lane as u32), kept as u8);
    check_expansion(isa, std::array::from_fn(|lane| kept.wrapping_mul(lane as u64)), kept as u8);
    assert_eq!(isa.pack_vector(std::array::from_fn(|lane| if kept >> lane & 1 == 1 { 0xFF } else { 0 })), kept as u16);
    assert_eq!(isa.pack(std::array::from_fn(|lane| if kept >> lane & 1 == 1 { 0xFF } else { 0 })), kept);
}

proptest! {
    #![proptest_config(super::seeded(100))]

    #[test]
    fn every_instruction_set_does_the_same(words in vec(prop_oneof![4 => Just(0x8000_00FF_u32), 1 => 0..2_u32], 16), kept: u64) {
        let line: &[u8; 64] = cast_slice(&words).try_into().unwrap();
        check_every_width(Portable, line, kept);
        at_every_level(|| dispatch!(isa => check_every_width(isa, line, kept)));
        assert_eq!(mask_of(|lane| kept >> lane & 1 == 1), kept);
    }
}
