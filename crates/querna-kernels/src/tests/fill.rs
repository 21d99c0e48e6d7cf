use proptest::collection::vec;
use proptest::prelude::*;

use crate::fill::{Strided, is_fill, is_nan};
use crate::simd::at_every_level;

#[test]
fn one_changed_byte_is_found_at_any_width_and_place() {
    for width in [1, 2, 3, 4, 8, 10, 16, 64, 100] {
        let fill: Vec<u8> = (1..=width).collect();
        for elements in [0, 1, 2, 63, 64, 65, 200] {
            let mut bytes = fill.repeat(elements);
            assert!(is_fill(&bytes, &fill));
            for place in (0..bytes.len()).rev().step_by(1 + bytes.len() / 300) {
                bytes[place] ^= 0x80;
                assert!(!is_fill(&bytes, &fill), "width {width}, byte {place}");
                bytes[place] ^= 0x80;
            }
        }
    }
    assert!(!is_fill(&[0; 6], &[0; 4]));
    assert!(!is_fill(&[0; 6], &[]));
}

#[test]
fn every_nan_is_nan_and_infinity_is_not() {
    fn check<T: bytemuck::Pod>(nans: [T; 3], infinity: T) {
        let mut elements = nans.repeat(400);
        assert!(is_nan(bytemuck::cast_slice(&elements), size_of::<T>()));
        assert!(!is_fill(bytemuck::cast_slice(&elements), bytemuck::bytes_of(&nans[0])));
        elements[1199] = infinity;
        assert!(!is_nan(bytemuck::cast_slice(&elements), size_of::<T>()));
    }
    at_every_level(|| {
        check::<u16>([0x7e00, 0xfe00, 0x7c01], 0xfc00);
        check([f32::NAN, -f32::NAN, f32::from_bits(0x7f80_0001)], f32::INFINITY);
        check([f64::NAN, -f64::NAN, f64::from_bits(u64::MAX)], f64::NEG_INFINITY);
    });
}

#[test]
fn a_view_must_fit_its_buffer() {
    assert!(Strided::new(&[0; 24], 4, &[2, 3], &[3, 1]).is_ok());
    assert!(Strided::new(&[0; 23], 4, &[2, 3], &[3, 1]).is_err());
    assert!(Strided::new(&[0; 24], 4, &[3, 3], &[usize::MAX, 1]).is_err());
    assert!(Strided::new(&[0; 24], 4, &[2, 3], &[1]).is_err());
}

proptest! {
    #![proptest_config(super::seeded(500))]

    #[test]
    fn a_view_sees_only_its_elements(axes in vec((0..4usize, 0..7usize), 0..4), odd in 0..30usize, width in 1..5usize) {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let mut bytes = vec![7; 60 * width];
        bytes[odd * width + width - 1] = 8;
        let elements = axes.iter().fold(vec![0], |starts, &(length, stride)| {
            starts.iter().flat_map(|start| (0..length).map(move |index| start + index * stride)).collect()
        });
        let view = Strided::new(&bytes, width, &shape, &strides).unwrap();
        prop_assert_eq!(view.is_fill(&vec![7; width]), !elements.contains(&odd));
    }
}
