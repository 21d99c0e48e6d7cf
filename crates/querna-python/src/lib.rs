//! The native module of querna's Python package.
