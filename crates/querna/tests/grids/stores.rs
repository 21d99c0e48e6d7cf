//! Writes small Zarr stores whose grids are awkward in every way that plain rows differ from arrays.

use std::fs;
use std::path::Path;

use fastrand::Rng;

/// A dimension and its coordinate.
#[derive(Clone)]
pub struct Axis {
    pub name: &'static str,
    pub values: Vec<f64>,
}

impl Axis {
    /// Whole numbers that ascend, descend or are shuffled. A few have a repeat or a NULL.
    pub fn random(rng: &mut Rng, name: &'static str, longest: usize) -> Self {
        let first = rng.i32(-2..=0);
        let mut values: Vec<f64> =
            (first..).take(rng.usize(1..=longest).max(rng.usize(1..=longest))).map(f64::from).collect();
        match rng.u8(..6) {
            0 | 1 => values.reverse(),
            2 => rng.shuffle(&mut values),
            _ => {}
        }
        let (place, other) = (rng.usize(..values.len()), rng.usize(..values.len()));
        match rng.u8(..10) {
            0 => values[place] = values[other],
            1 => values[place] = f64::NAN,
            _ => {}
        }
        Self { name, values }
    }

    pub fn is_unique(&self) -> bool {
        (1..self.values.len()).all(|place| !self.values[..place].contains(&self.values[place]))
    }
}

/// How an array's cells are stored.
pub struct Chunking {
    pub shape: Vec<usize>,
    /// The share of chunks that are there.
    pub stored: f64,
}

impl Chunking {
    fn random(rng: &mut Rng, axes: &[Axis], stored: f64) -> Self {
        Self { shape: axes.iter().map(|axis| rng.usize(1..=axis.values.len().min(5))).collect(), stored }
    }
}

/// A group with the DOUBLE `v` and the INTEGER `w` in chunks of their own, and `mask` on all dimensions but the first.
pub fn write_random(rng: &mut Rng, path: &Path, axes: &[Axis]) {
    write_group(path, axes);
    let stored = [1.0, 0.8, 0.2, 0.05][rng.usize(..4)];
    let double = |rng: &mut Rng| match rng.u8(..100) {
        0..8 => f64::NAN,
        8 => f64::INFINITY,
        _ => f64::from(rng.i8(-20..20)) / 4.0,
    };
    let fill = ["\"NaN\"", "0.0", "1.5"][rng.usize(..3)];
    let chunking = Chunking::random(rng, axes, stored);
    write_array(rng, &path.join("v"), axes, &chunking, ("float64", fill), |rng| double(rng).to_le_bytes());
    let chunking = if rng.bool() { chunking } else { Chunking::random(rng, axes, stored) };
    write_array(rng, &path.join("w"), axes, &chunking, ("int32", "2"), |rng| rng.i32(0..5).to_le_bytes());
    let chunking = Chunking::random(rng, &axes[1..], 0.9);
    write_array(rng, &path.join("mask"), &axes[1..], &chunking, ("int32", "1"), |rng| rng.i32(0..3).to_le_bytes());
}

/// A group with just its coordinates.
pub fn write_group(path: &Path, axes: &[Axis]) {
    fs::create_dir_all(path).unwrap();
    fs::write(path.join("zarr.json"), r#"{"zarr_format": 3, "node_type": "group"}"#).unwrap();
    for axis in axes {
        let (chunking, mut values) = (Chunking { shape: vec![axis.values.len()], stored: 1.0 }, axis.values.iter());
        let next = |_: &mut Rng| values.next().unwrap().to_le_bytes();
        let axes = std::slice::from_ref(axis);
        write_array(&mut Rng::with_seed(0), &path.join(axis.name), axes, &chunking, ("float64", "\"NaN\""), next);
    }
}

pub fn write_array<const N: usize>(
    rng: &mut Rng,
    path: &Path,
    axes: &[Axis],
    chunking: &Chunking,
    data_type_and_fill: (&str, &str),
    mut cell: impl FnMut(&mut Rng) -> [u8; N],
) {
    let (names, shape): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.name, axis.values.len())).unzip();
    write_metadata(path, &names, &shape, &chunking.shape, data_type_and_fill);
    let mut keys = vec!["c".to_owned()];
    for (length, side) in shape.iter().zip(&chunking.shape) {
        keys = keys
            .iter()
            .flat_map(|key| (0..length.div_ceil(*side)).map(move |index| format!("{key}.{index}")))
            .collect();
    }
    for key in keys {
        if rng.f64() < chunking.stored {
            let cells = (0..chunking.shape.iter().product()).flat_map(|_: usize| cell(rng));
            fs::write(path.join(key), cells.collect::<Vec<u8>>()).unwrap();
        }
    }
}

/// An array with no chunk yet. Their keys are such as `c.0.1`, and they are not compressed.
pub fn write_metadata(path: &Path, names: &[&str], shape: &[usize], chunks: &[usize], (data_type, fill): (&str, &str)) {
    let metadata = format!(
        r#"{{"zarr_format": 3, "node_type": "array", "shape": {shape:?}, "dimension_names": {names:?},
            "data_type": "{data_type}", "fill_value": {fill},
            "chunk_grid": {{"name": "regular", "configuration": {{"chunk_shape": {chunks:?}}}}},
            "chunk_key_encoding": {{"name": "default", "configuration": {{"separator": "."}}}},
            "codecs": [{{"name": "bytes", "configuration": {{"endian": "little"}}}}]}}"#
    );
    fs::create_dir_all(path).unwrap();
    fs::write(path.join("zarr.json"), metadata).unwrap();
}
