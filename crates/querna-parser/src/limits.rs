//! Bounds on the size of a statement, which keep the parser and every walk of its tree within a stack.

/// The most brackets inside one another, and likewise the most joins or statements.
pub const NESTING: usize = 200;

/// The greatest depth of an expression, to which each `+` of a chain adds one. `AND` and `OR` chains count once.
pub const EXPRESSION_DEPTH: usize = 500;

/// The most tokens in a row with no comma between them, counting those of enclosing brackets.
pub const CHAIN_TOKENS: usize = 50_000;

/// The longest text, so that a place in it takes 32 bits.
pub const TEXT_BYTES: usize = u32::MAX as usize - 1;
