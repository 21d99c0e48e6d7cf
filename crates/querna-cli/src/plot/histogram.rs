//! Counts the values of a column in bins with round edges, as bars.

use super::column::PlotColumn;
use super::figure::{Bar, Figure, Marks, no_values};
use super::scale::{Scale, Unit};
use crate::failure::ShellError;

/// Each takes a line of a terminal.
const MOST_BINS: usize = 20;

/// An edge such as 3 × 0.1 is computed a little above the 0.3 that it stands for.
const SLACK: f64 = 1e-12;

pub fn of(column: &PlotColumn) -> Result<Figure, ShellError> {
    let values = || column.numbers.iter().copied().filter(|value| !value.is_nan());
    let range = Scale::over(column.unit.unwrap_or(Unit::Real), values()).ok_or_else(no_values)?;
    let edges = range.ticks(values().count().isqrt().clamp(5, MOST_BINS));
    let mut counts = vec![0_usize; edges.len() + 1];
    for value in values() {
        counts[edges.partition_point(|(edge, _)| *edge <= range.share(value) + SLACK)] += 1;
    }
    let label = |bin: usize| match (edges[..bin].last(), edges.get(bin)) {
        (Some((_, low)), Some(_)) if matches!(column.unit, Some(Unit::Date | Unit::Time(_))) => format!("≥ {low}"),
        (Some((_, low)), Some((_, high))) => format!("[{low}, {high})"),
        (Some((_, low)), None) => format!("≥ {low}"),
        (None, Some((_, high))) => format!("< {high}"),
        (None, None) => "all".to_owned(),
    };
    let has_values = |&count: &usize| count > 0;
    let filled = counts.iter().position(has_values).unwrap_or(0)..=counts.iter().rposition(has_values).unwrap_or(0);
    let bar = |bin: usize| Bar {
        label: label(bin),
        series: 0,
        value: counts[bin] as f64,
        value_label: counts[bin].to_string(),
    };
    let bars: Vec<_> = filled.map(bar).collect();
    Ok(Figure {
        legend: vec!["rows".into()],
        x_title: String::new(),
        y_title: column.title(),
        scale: Scale::over(Unit::Whole, bars.iter().map(|bar| bar.value).chain([0.0])).ok_or_else(no_values)?,
        marks: Marks::Bars(bars),
    })
}
