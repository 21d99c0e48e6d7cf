//! Operators that order rows: sort, top-k and windows.
//!
//! A sort moves no rows. It finds their order from [`words`] that compare as the keys do, and the next pipeline
//! gathers them a batch at a time.

mod external;
mod group_cutoffs;
mod items;
mod key;
mod permutation;
mod rows;
mod sort;
mod sorted;
mod top;
mod top_in_groups;
mod window;
mod words;

pub(crate) use self::group_cutoffs::GroupCutoffs;
pub(crate) use self::permutation::ascending;
pub(crate) use self::rows::ordered_bytes;
pub(crate) use self::sort::sort;
pub(crate) use self::window::window;
pub(crate) use self::words::leading as leading_words;
