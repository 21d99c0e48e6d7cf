//! Operators that order rows: sort and top-k.
//!
//! A sort moves no rows. It finds their order from [`words`] that compare as the keys do, and the next pipeline
//! gathers them a batch at a time.

pub(crate) mod external;
mod group_cutoffs;
mod items;
pub(crate) mod key;
pub(crate) mod permutation;
mod rows;
mod sort;
pub(crate) mod sorted;
mod top;
pub(crate) mod top_in_groups;
mod words;

pub(crate) use self::group_cutoffs::GroupCutoffs;
pub(crate) use self::permutation::ascending;
pub(crate) use self::rows::ordered_bytes;
pub(crate) use self::sort::sort;
pub(crate) use self::words::{exact as exact_words, leading as leading_words};
