//! The optimiser's rewrites. Each keeps the rows of a plan, and the columns that are used.

pub(crate) mod aggregates;
pub(crate) mod aliases;
pub(crate) mod axes;
mod dependencies;
pub(crate) mod implied;
pub(crate) mod inline;
pub(crate) mod limits;
pub(crate) mod partial;
pub(crate) mod projections;
pub(crate) mod prune;
pub(crate) mod pushdown;
pub(crate) mod refine;
pub(crate) mod repeats;
pub(crate) mod row_tests;
pub(crate) mod semi_joins;
pub(crate) mod simplify;
pub(crate) mod totals;
pub(crate) mod usage;
