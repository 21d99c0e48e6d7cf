//! The crate against cftime, jiff, DuckDB and UDUNITS. SQL's use of it is tested in `sql-tests/`.

mod calendars;
mod text;
mod zones;
