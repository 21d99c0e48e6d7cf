//! Checks of the tiles of grids.

use arrow::datatypes::DataType::Float64;
use querna_cuda::{Cycle, DeviceTiles};

use super::TYPES;
use crate::model::ModelValue;
use crate::trial::{Spread, expect, same};
use crate::{Outcome, Trial};

/// Tiles of one cell, of a few, and of many.
fn lengths(trial: &mut Trial) -> Vec<usize> {
    let longest = [1, 5, trial.rows / 4 + 1];
    (0..12).map(|tile| trial.random.usize(1..=longest[tile % 3])).collect()
}

pub fn cycles(trial: &mut Trial) -> Outcome {
    let (lengths, random) = (lengths(trial), &mut trial.random);
    let cycle = |_| Cycle { first: random.u32(..50), count: random.u32(1..=50), repeats: random.u32(1..9) };
    let cycles: Vec<_> = lengths.iter().map(cycle).collect();
    let of_tile = |(&length, cycle): (&usize, &Cycle)| {
        let (rows, repeats) = (cycle.first..cycle.first + cycle.count, cycle.repeats as usize);
        rows.cycle().flat_map(move |row| vec![ModelValue::Integer(row.into()); repeats]).take(length)
    };
    let expected = lengths.iter().zip(&cycles).flat_map(of_tile).collect();
    let tiles = DeviceTiles::new(&trial.device, lengths)?;
    expect("the picks of cycles", tiles.picks(&cycles, 100)?.to_column(), Some(expected))
}

pub fn fill(trial: &mut Trial) -> Outcome {
    for data_type in &TYPES {
        let (lengths, pool) = (lengths(trial), trial.pool(data_type, Spread::Narrow, 3));
        let (mut cells, mut expected) = (Vec::new(), Vec::new());
        for &length in &lengths {
            let mut tile = vec![trial.draw(&pool, 1, true).remove(0); length];
            tile[trial.random.usize(..length)] = trial.draw(&pool, 1, true).remove(0);
            expected.push(tile.iter().all(|cell| *cell == tile[0]));
            cells.extend(tile);
        }
        let column = trial.upload(data_type, cells)?.column;
        let found = DeviceTiles::new(&trial.device, lengths)?.are_fill(&[column])?;
        same(format_args!("the fill of {data_type}"), &found, &expected)?;
    }
    let floats = trial.upload(&Float64, [0.0, -0.0, f64::NAN, f64::NAN].map(ModelValue::float).into())?.column;
    same("the fill of zeros and NaNs", &DeviceTiles::new(&trial.device, [2, 2])?.are_fill(&[floats])?, &[false, true])
}
