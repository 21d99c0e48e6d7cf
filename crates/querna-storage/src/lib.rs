//! Tables in memory and in Parquet, CSV, JSON and Arrow files.
