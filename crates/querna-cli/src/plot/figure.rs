//! Decides what a result's columns mean, and gathers the values to draw.

use std::collections::HashSet;

use querna::arrow::datatypes::{Field, Schema};
use querna::text::type_name;

use super::column::{Levels, PlotColumn};
use super::refusal;
use super::scale::{Scale, Unit};
use super::side::Side;
use crate::failure::ShellError;

/// More lines or sets of bars than this cannot be told apart.
pub const MOST_SERIES: usize = 8;
const MOST_BARS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum PlotKind {
    #[value(alias = "line")]
    Lines,
    #[value(alias = "points")]
    Scatter,
    #[value(alias = "bar")]
    Bars,
    #[value(alias = "hist")]
    Histogram,
    #[value(alias = "heatmap")]
    Heat,
}

pub struct Figure {
    /// The name of each series. A heat map has one, for its values.
    pub legend: Vec<String>,
    pub x_title: String,
    pub y_title: String,
    /// The range of the values.
    pub scale: Scale,
    pub marks: Marks,
}

pub enum Marks {
    /// Each series has its points from left to right. A NaN value is a gap.
    Lines { x: Scale, series: Vec<Vec<(f64, f64)>> },
    /// Likewise, with no line between the points.
    Points { x: Scale, series: Vec<Vec<(f64, f64)>> },
    /// From top to bottom.
    Bars(Vec<Bar>),
    /// Each cell has its index along `x`, its index along `y`, and its value.
    Heat { x: Side, y: Side, cells: Vec<(usize, usize, f64)> },
}

pub struct Bar {
    pub label: String,
    pub series: usize,
    pub value: f64,
    pub value_label: String,
}

/// Whether some plot might take a result with these columns.
pub fn may_fit(schema: &Schema) -> bool {
    let types = || schema.fields().iter().map(|field| field.data_type());
    types().len() <= 1 + MOST_SERIES
        && types().skip(if types().len() == 3 { 3 } else { 1 }).all(|it| it.is_numeric())
        && !types().any(|it| it.is_nested())
}

pub fn wrong_shape<'a>(fields: impl Iterator<Item = &'a Field>, kind: Option<PlotKind>) -> ShellError {
    let shapes = [
        (
            PlotKind::Lines,
            format!("lines need a number or a time, then 1 to {MOST_SERIES} numbers, or a label and a number"),
        ),
        (PlotKind::Bars, format!("bars need a label, then 1 to {MOST_SERIES} numbers")),
        (PlotKind::Scatter, "scatter needs two numbers, which more numbers or a label may follow".to_owned()),
        (PlotKind::Histogram, "histogram needs one column of numbers or times".to_owned()),
        (PlotKind::Heat, "heat needs three columns: y, x and a number".to_owned()),
    ];
    let types: Vec<_> = fields.map(type_name).collect();
    let needs = shapes.iter().filter(|(it, _)| kind.is_none_or(|kind| kind == *it));
    let needs: Vec<_> = needs.map(|(_, need)| need.as_str()).collect();
    refusal(format!("the columns are {}\n  {}", types.join(", "), needs.join("\n  ")))
}

impl Figure {
    pub fn new(columns: &[PlotColumn], kind: Option<PlotKind>) -> Result<Self, ShellError> {
        if kind == Some(PlotKind::Scatter) {
            return Self::scatter(columns);
        }
        let allows = |wanted| kind.is_none_or(|kind| kind == wanted);
        let are_numbers = |columns: &[PlotColumn]| !columns.is_empty() && columns.iter().all(PlotColumn::is_number);
        if let [first, second, value] = columns
            && value.is_number()
            && !matches!(kind, Some(PlotKind::Bars | PlotKind::Histogram))
        {
            let (down, across) = (first.levels()?, second.levels()?);
            let split = match (first.unit, second.unit) {
                (Some(_), None) => Some((first, second, &across)),
                (None, Some(_)) if !second.is_number() || is_grid(&down, &across) => Some((second, first, &down)),
                (None, Some(_)) if kind == Some(PlotKind::Lines) => Some((second, first, &down)),
                _ => None,
            };
            if let Some((x, label, levels)) = split.filter(|_| allows(PlotKind::Lines)) {
                if levels.examples.len() <= MOST_SERIES {
                    return Self::lines_by_label(x, label, levels, value);
                } else if kind.is_some() {
                    return Err(refusal(format!("{} has over {MOST_SERIES} values, one for each line", label.title())));
                }
            }
            if kind == Some(PlotKind::Heat) || (kind.is_none() && (!second.is_number() || is_grid(&down, &across))) {
                return Self::heat((first, &down), (second, &across), value);
            }
        }
        match columns {
            [_] if are_numbers(columns) && allows(PlotKind::Lines) => Self::lines(None, columns),
            [_] if are_numbers(columns) && allows(PlotKind::Bars) => Self::bars(None, columns),
            [x, values @ ..] if are_numbers(values) && x.unit.is_some() && allows(PlotKind::Lines) => {
                Self::lines(Some(x), values)
            }
            [label, values @ ..] if are_numbers(values) && allows(PlotKind::Bars) => Self::bars(Some(label), values),
            _ => Err(wrong_shape(columns.iter().map(PlotColumn::field), kind)),
        }
    }

    fn scatter(columns: &[PlotColumn]) -> Result<Self, ShellError> {
        let figure = match columns {
            [x, y, label] | [x, label, y] | [label, x, y]
                if x.unit.is_some() && y.is_number() && label.unit.is_none() =>
            {
                let levels = label.levels()?;
                if levels.examples.len() > MOST_SERIES {
                    return Err(refusal(format!(
                        "{} has over {MOST_SERIES} values, one for each colour",
                        label.title()
                    )));
                }
                Self::lines_by_label(x, label, &levels, y)?
            }
            [x, values @ ..] if x.unit.is_some() && !values.is_empty() && values.iter().all(PlotColumn::is_number) => {
                Self::lines(Some(x), values)?
            }
            _ => return Err(wrong_shape(columns.iter().map(PlotColumn::field), Some(PlotKind::Scatter))),
        };
        let Marks::Lines { x, series } = figure.marks else { return Ok(figure) };
        Ok(Self { marks: Marks::Points { x, series }, ..figure })
    }

    /// One line for each column of `values`, against `x` or else the row's number.
    fn lines(x: Option<&PlotColumn>, values: &[PlotColumn]) -> Result<Self, ShellError> {
        let rows = x.map_or_else(|| (0..values[0].rows()).collect(), PlotColumn::ascending_rows);
        let place = |row: usize| x.map_or(row as f64 + 1.0, |x| x.numbers[row]);
        let points = |column: &PlotColumn| rows.iter().map(|&row| (place(row), column.numbers[row])).collect();
        Self::from_lines(x, values, values.iter().map(PlotColumn::title).collect(), values.iter().map(points).collect())
    }

    fn lines_by_label(
        x: &PlotColumn,
        label: &PlotColumn,
        levels: &Levels,
        value: &PlotColumn,
    ) -> Result<Self, ShellError> {
        let mut series = vec![Vec::new(); levels.examples.len()];
        for row in x.ascending_rows() {
            if let Some(level) = levels.of_row[row] {
                series[level].push((x.numbers[row], value.numbers[row]));
            }
        }
        let legend = levels.examples.iter().map(|&row| label.label(row)).collect::<Result<_, _>>()?;
        let figure = Self::from_lines(Some(x), std::slice::from_ref(value), legend, series)?;
        Ok(Self { y_title: value.title(), ..figure })
    }

    fn from_lines(
        x: Option<&PlotColumn>,
        values: &[PlotColumn],
        legend: Vec<String>,
        series: Vec<Vec<(f64, f64)>>,
    ) -> Result<Self, ShellError> {
        let points = || series.iter().flatten();
        let scale = value_scale(values, points().map(|point| point.1))?;
        let x_scale = Scale::over(x.and_then(|x| x.unit).unwrap_or(Unit::Whole), points().map(|point| point.0));
        let marks = Marks::Lines { x: x_scale.ok_or_else(no_values)?, series };
        Ok(Self { legend, x_title: x.map_or("row".into(), PlotColumn::title), y_title: String::new(), scale, marks })
    }

    fn bars(label: Option<&PlotColumn>, values: &[PlotColumn]) -> Result<Self, ShellError> {
        let count = values[0].rows() * values.len();
        if count > MOST_BARS {
            return Err(refusal(format!("{count} bars are more than {MOST_BARS}; use GROUP BY or LIMIT")));
        }
        let mut bars = Vec::new();
        for row in 0..values[0].rows() {
            let mut label = label.map_or_else(|| Ok((row + 1).to_string()), |label| label.label(row))?;
            for (series, column) in values.iter().enumerate() {
                let (value, exact) = (column.numbers[row], column.label(row)?);
                let value_label = if exact.len() > 12 { six_digits(value) } else { exact };
                bars.push(Bar { label: std::mem::take(&mut label), series, value, value_label });
            }
        }
        let lengths = || bars.iter().map(|bar| bar.value);
        value_scale(values, lengths())?;
        Ok(Self {
            legend: values.iter().map(PlotColumn::title).collect(),
            x_title: String::new(),
            y_title: label.map_or("row".into(), PlotColumn::title),
            scale: value_scale(values, lengths().chain([0.0]))?,
            marks: Marks::Bars(bars),
        })
    }

    fn heat(
        (y, down): (&PlotColumn, &Levels),
        (x, across): (&PlotColumn, &Levels),
        value: &PlotColumn,
    ) -> Result<Self, ShellError> {
        if let Some(row) = repeated_cell(down, across) {
            let place = format!("{} = {} and {} = {}", y.title(), y.label(row)?, x.title(), x.label(row)?);
            return Err(refusal(format!("heat needs one row for each cell, but several have {place}; use GROUP BY")));
        }
        let cell = |row: usize| Some((across.of_row[row]?, down.of_row[row]?, value.numbers[row]));
        let cells: Vec<_> = (0..value.rows()).filter_map(cell).filter(|cell| !cell.2.is_nan()).collect();
        let scale = value_scale(std::slice::from_ref(value), cells.iter().map(|cell| cell.2))?;
        let marks = Marks::Heat { x: Side::new(x, across)?, y: Side::new(y, down)?.upright(), cells };
        Ok(Self { legend: vec![value.title()], x_title: x.title(), y_title: y.title(), scale, marks })
    }
}

fn six_digits(value: f64) -> String {
    format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value))
}

pub fn no_values() -> ShellError {
    refusal("every row has a NULL, a NaN or an infinity")
}

fn value_scale(columns: &[PlotColumn], values: impl Iterator<Item = f64>) -> Result<Scale, ShellError> {
    let is_whole = columns.iter().all(|column| column.unit == Some(Unit::Whole));
    Scale::over(if is_whole { Unit::Whole } else { Unit::Real }, values).ok_or_else(no_values)
}

/// Whether both columns repeat their values, and the rows fill at least a quarter of the cells that they span.
fn is_grid(down: &Levels, across: &Levels) -> bool {
    let (rows, height, width) = (down.of_row.len(), down.examples.len(), across.examples.len());
    let placed = down.of_row.iter().zip(&across.of_row).filter(|(y, x)| y.is_some() && x.is_some()).count();
    height.min(width) > 1 && height.max(width) < placed && height.saturating_mul(width) <= 4 * rows
}

fn repeated_cell(down: &Levels, across: &Levels) -> Option<usize> {
    let mut seen = HashSet::new();
    down.of_row.iter().zip(&across.of_row).position(|(y, x)| y.zip(*x).is_some_and(|cell| !seen.insert(cell)))
}
