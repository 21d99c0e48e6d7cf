//! Typed expressions over Arrow columns, and their evaluator.
