//! Logical plans, their rewrites, and the traits that tables implement.
