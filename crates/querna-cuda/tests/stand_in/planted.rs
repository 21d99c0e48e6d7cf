//! Shows that the stand-in catches faults, by planting them in the real kernels.

use querna_cuda_testkit::{StandIn, StandInSettings, plant};

use crate::run;

/// The check must fail on every seed, with a message that holds `symptom`.
fn assert_caught(module: &str, right: &str, wrong: &str, check: &str, symptom: &str) {
    let stand_in = StandIn::take();
    let planted = Some(plant(module, right, wrong));
    for seed in 1..=3 {
        let outcome =
            run(&stand_in, check, StandInSettings { seed, planted: planted.clone(), ..StandInSettings::default() });
        let message = outcome.expect_err("the planted fault should show").to_string();
        assert!(message.contains(symptom), "seed {seed}: {message}");
    }
}

#[test]
fn an_insert_that_is_not_atomic() {
    let right = "held = atomicCAS(slots + at * SLOTS + index, EMPTY, key);";
    let wrong = "held = slots[at * SLOTS + index]; if (held == EMPTY) slots[at * SLOTS + index] = key;";
    assert_caught("set", right, wrong, "set", "wrong answer");
}

#[test]
fn a_missing_barrier() {
    assert_caught("group", "#undef RUN\n  __syncthreads();", "#undef RUN", "group keys", "");
}

#[test]
fn a_write_past_the_end() {
    let right = "EACH(k) if (tile.live(k)) ((T*)out)[tile.row(k)] = picked[k];";
    assert_caught("rows", right, "EACH(k) ((T*)out)[tile.position(k)] = picked[k];", "filters", "ILLEGAL_ADDRESS");
}

#[test]
fn a_vector_load_out_of_alignment() {
    let right = "u32 skew = (u64)values / sizeof(T) % LENGTH;";
    assert_caught("reduce", right, "u32 skew = 0;", "whole reductions", "_ADDRESS");
}
