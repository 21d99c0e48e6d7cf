//! The `query` shell.

fn main() {}
