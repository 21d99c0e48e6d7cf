//! Statements: the binder, the planner, the operators, and casts and formats of text.

#![no_main]

querna_harness::target!(Sql);
