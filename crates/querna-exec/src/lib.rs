//! Runs logical plans as parallel pipelines.
