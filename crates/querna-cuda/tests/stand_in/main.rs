//! Runs the real kernels and the real host code under the stand-in driver.
#![cfg(target_os = "linux")]

mod failures;
mod misuse;
mod planted;

use querna_cuda::Device;
use querna_cuda_testkit::{CHECKS, Outcome, StandIn, StandInSettings, Trial, kernel_names};

/// Enough for several blocks, and not a whole number of warps.
const ROWS: usize = 2501;

/// Runs one check on a fresh device, and makes sure that nothing is left behind, whether or not it passes.
fn run(stand_in: &StandIn, name: &str, settings: StandInSettings) -> Outcome {
    let (_, check) = CHECKS.iter().find(|(known, _)| *known == name).expect("the check exists");
    let seed = settings.seed;
    stand_in.reset(settings);
    let outcome = Device::open().map_err(Into::into).and_then(|device| check(&mut Trial::new(&device, ROWS, seed)));
    assert_nothing_leaked(stand_in);
    outcome
}

fn assert_nothing_leaked(stand_in: &StandIn) {
    let counts = stand_in.counts();
    assert_eq!((counts.live_bytes, counts.live_handles), (0, 0), "something leaked");
    assert_eq!(counts.contexts_entered, 0, "the caller's context was not put back");
}

#[test]
fn every_kernel_agrees_with_the_cpu_on_several_seeds() {
    let stand_in = StandIn::take();
    let mut unlaunched = kernel_names();
    for (name, _) in CHECKS {
        for seed in 1..=3 {
            let outcome = run(&stand_in, name, StandInSettings { seed, ..StandInSettings::default() });
            assert!(outcome.is_ok(), "{name}, seed {seed}: {outcome:?}");
            unlaunched.retain(|kernel| !stand_in.has_launched(kernel));
        }
    }
    assert!(unlaunched.is_empty(), "no check runs {unlaunched:?}");
}
