//! Joins the harness to libFuzzer.
//!
//! Only the macro names `libfuzzer_sys`, so that this crate builds without a sanitizer.

use std::cell::RefCell;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::{Harness, Target, root};

thread_local! {
    static HARNESS: RefCell<Option<Harness>> = const { RefCell::new(None) };
}

/// Defines libFuzzer's entry points for a [`Target`].
#[macro_export]
macro_rules! target {
    ($target:ident) => {
        libfuzzer_sys::fuzz_target!(init: $crate::libfuzzer::start($crate::Target::$target), |input: &[u8]| {
            $crate::libfuzzer::run(input)
        });
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, most: usize, seed: u32| {
            $crate::libfuzzer::mutate(buffer, len, most, seed).unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(buffer, len, most))
        });
    };
}

/// Adds the target's seeds to its corpus, which libFuzzer reads next.
pub fn start(target: Target) {
    let (harness, corpus) = (Harness::new(target), root().join("tests/fuzz/corpus").join(target.name()));
    fs::create_dir_all(&corpus).unwrap();
    for (name, input) in harness.seeds() {
        fs::write(corpus.join(name), input).unwrap();
    }
    HARNESS.set(Some(harness));
}

/// A find ends the process, unless `QUERNA_FINDS` names a folder. That gets the shortest input for each kind of find.
pub fn run(input: &[u8]) {
    let Err(find) = HARNESS.with_borrow_mut(|harness| harness.as_mut().unwrap().run(input)) else { return };
    let Some(folder) = std::env::var_os("QUERNA_FINDS") else { panic!("{find}") };
    let words = find.what.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let path = Path::new(&folder).join(words.collect::<Vec<_>>().join("-").chars().take(120).collect::<String>());
    if !path.metadata().is_ok_and(|known| known.len() <= input.len() as u64) {
        fs::write(&path, input).unwrap();
        fs::write(path.with_extension("txt"), format!("{find}\n")).unwrap();
    }
}

/// Gives the new length, or leaves the turn to libFuzzer. Its mutations know the values that the code compares with,
/// and the harness's keep more inputs well formed.
pub fn mutate(buffer: &mut [u8], len: usize, most: usize, seed: u32) -> Option<usize> {
    let mut random = Rng::with_seed(seed.into());
    if random.u8(..3) == 0 {
        return None;
    }
    let mutant = HARNESS.with_borrow(|harness| harness.as_ref().unwrap().mutate(&buffer[..len], &mut random));
    let len = mutant.len().min(most);
    buffer[..len].copy_from_slice(&mutant[..len]);
    Some(len)
}
