//! How alike two texts are.

use crate::Type::{Float64, Int64, Text};
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("levenshtein editdist3", "a, b", "The fewest insertions, deletions and changes from `a` to `b`.", |call| {
        distance(call, strsim::levenshtein)
    }),
    define("damerau_levenshtein", "a, b", "Likewise, with a swap of neighbours as one step.", |call| {
        distance(call, strsim::damerau_levenshtein)
    }),
    define("hamming mismatches", "a, b", "In how many bytes two texts of one length differ.", |call| {
        call.takes(&[Text, Text])?.fallible().returns(Int64, |args| {
            args.each(|row| {
                let count = strsim::generic_hamming(args.text(0)(row).bytes(), args.text(1)(row).bytes());
                let unequal = |_| Error::Value(format!("{} differ in length", args.show(row, " and ")));
                count.map(|count| count as i64).map_err(unequal)
            })
        })
    }),
    define("jaccard", "a, b", "The share of their distinct characters that both texts have.", |call| {
        call.takes(&[Text, Text])?.fallible().returns(Float64, |args| {
            let mut sets = [Vec::new(), Vec::new()];
            args.each(|row| {
                for (position, set) in sets.iter_mut().enumerate() {
                    set.splice(.., args.text(position)(row).chars());
                    set.sort_unstable();
                    set.dedup();
                }
                let [a, b] = &sets;
                if a.is_empty() || b.is_empty() {
                    return Err(Error::Value("jaccard cannot take empty text".into()));
                }
                let shared = a.iter().filter(|c| b.binary_search(c).is_ok()).count();
                Ok(shared as f64 / (a.len() + b.len() - shared) as f64)
            })
        })
    }),
    define(
        "jaro_similarity",
        "a, b[, least]",
        "How alike two texts are, from 0 to 1, by their bytes. Less than `least` counts as 0.",
        |call| similarity(call, |a, b| strsim::generic_jaro(a, b)),
    ),
    define("jaro_winkler_similarity", "a, b[, least]", "Likewise, with more weight on a common start.", |call| {
        similarity(call, |a, b| strsim::generic_jaro_winkler(a, b))
    }),
];

fn distance(call: Call, measure: fn(&str, &str) -> usize) -> Result<Expr> {
    call.takes(&[Text, Text])?
        .returns(Int64, move |args| args.each(|row| Ok(measure(args.text(0)(row), args.text(1)(row)) as i64)))
}

/// Empty text is like nothing, not even itself.
fn similarity(call: Call, measure: fn(&Vec<u8>, &Vec<u8>) -> f64) -> Result<Expr> {
    call.takes_up_to(2, &[Text, Text, Float64])?.returns(Float64, move |args| {
        args.each(|row| {
            let [a, b] = [0, 1].map(|position| args.text(position)(row).as_bytes().to_vec());
            let score = if a.is_empty() { 0.0 } else { measure(&a, &b) };
            Ok(if args.len() == 3 && score < args.get(2)(row) { 0.0 } else { score })
        })
    })
}
