//! The binder from SQL text to logical plans.
