//! The fuzz targets in `tests/fuzz/`, briefly and with no guidance: their seeds, some mutants of each, and their past finds.

use fastrand::Rng;

use querna_harness::{Harness, Target};

/// Gives the names of the seeds that were refused. `QUERNA_MUTANTS` asks for more mutants of each.
fn survives(target: Target, mutants: usize) -> Vec<String> {
    let mutants = std::env::var("QUERNA_MUTANTS").map_or(mutants, |count| count.parse().unwrap());
    let (mut harness, mut bugs) = (Harness::new(target), Vec::new());
    let (seeds, mut refused_seeds, mut refused_mutants) = (harness.seeds(), Vec::new(), 0);
    let mut is_refused = |harness: &mut Harness, name: &str, input: &[u8]| match harness.run(input) {
        Ok(error) => error.is_some(),
        Err(find) => {
            let kept = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, input).unwrap();
            bugs.push(format!("{kept}: {find}"));
            false
        }
    };
    for (name, input) in target.stored("finds") {
        is_refused(&mut harness, &name, &input);
    }
    for (name, seed) in &seeds {
        refused_seeds.extend(is_refused(&mut harness, name, seed).then(|| name.clone()));
        let mut random = Rng::with_seed(seed.iter().map(|&byte| u64::from(byte)).sum());
        for number in 0..mutants {
            let mutant = harness.mutate(seed, &mut random);
            refused_mutants += usize::from(is_refused(&mut harness, &format!("{name}-mutant-{number}"), &mutant));
        }
    }
    assert!(bugs.is_empty(), "{}", bugs.join("\n"));
    assert!((1..seeds.len() * mutants).contains(&refused_mutants), "{refused_mutants} mutants were refused");
    refused_seeds
}

/// Many statements are meant to fail, or need what a confined session refuses. Most must find their tables.
#[test]
fn sql() {
    assert!(survives(Target::Sql, 3).len() < Harness::new(Target::Sql).seeds().len() / 2);
}

#[test]
fn text() {
    assert_eq!(survives(Target::Text, 40), [""; 0]);
}

#[test]
fn columns() {
    assert_eq!(survives(Target::Columns, 30), [""; 0]);
}

/// References are not supported.
#[test]
fn arrays() {
    assert_eq!(survives(Target::Arrays, 10), ["hdf5-types-reference"]);
}
