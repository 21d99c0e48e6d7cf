//! `.plot`: the last result as a picture.
//!
//! Kept rows become a [`Figure`], which [`chart`] draws with Plotters: on the terminal's screen, or in an image.

mod chart;
mod column;
mod figure;
mod histogram;
mod image;
mod scale;
mod screen;
mod side;

use std::io::Write;
use std::path::Path;

use clap::ValueEnum;
use plotters::drawing::IntoDrawingArea;
use querna::arrow::compute::concat_batches;

use self::chart::Size;
use self::column::PlotColumn;
use self::figure::Figure;
pub use self::figure::PlotKind;
use self::screen::Screen;
use crate::failure::ShellError;
use crate::kept::Kept;
use crate::terminal::{USUAL_SIZE, wants_colour};
use crate::words::unquoted;

/// A taller plot is no easier to read.
const MOST_LINES: usize = 24;

/// Runs `.plot [KIND] [FILE]`. The size of the `terminal` is known if `out` is one.
pub fn plot(result: &Kept, arguments: &str, terminal: Option<Size>, out: &mut dyn Write) -> Result<(), ShellError> {
    let (word, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    let kind = PlotKind::from_str(word, true).ok();
    let path = unquoted(if kind.is_some() { rest.trim() } else { arguments });
    let figure = || match (kind, &columns(result, kind)?[..]) {
        (Some(PlotKind::Histogram), [only]) if only.unit.is_some() => histogram::of(only),
        (_, columns) => Figure::new(columns, kind),
    };
    let has_extension = |wanted| Path::new(path).extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
    let bytes = match path {
        "" => return show(&figure()?, terminal, out),
        _ if has_extension("png") => image::png(&figure()?)?,
        _ if has_extension("svg") => image::svg(&figure()?)?.into_bytes(),
        _ => {
            return Err(refusal(format!(
                "'{path}' is neither lines, scatter, bars, histogram or heat, nor a .png or .svg file"
            )));
        }
    };
    std::fs::write(path, bytes).map_err(|error| ShellError::Shell(format!("cannot write '{path}': {error}")))
}

/// The columns, which have at least one row.
fn columns(result: &Kept, kind: Option<PlotKind>) -> Result<Vec<PlotColumn>, ShellError> {
    let (schema, batches) = result.rows().map_err(refusal)?;
    if !figure::may_fit(schema) {
        return Err(figure::wrong_shape(schema.fields().iter().map(AsRef::as_ref), kind));
    } else if batches.is_empty() {
        return Err(refusal("the last result has no rows"));
    }
    let rows = concat_batches(schema, batches).map_err(refusal)?;
    schema.fields().iter().zip(rows.columns()).map(|(field, array)| PlotColumn::new(field, array)).collect()
}

fn show(figure: &Figure, terminal: Option<Size>, out: &mut dyn Write) -> Result<(), ShellError> {
    let (width, height) = terminal.unwrap_or(USUAL_SIZE);
    // The command and the next prompt stay in sight.
    let size = chart::size(figure, width, height.saturating_sub(2).min(MOST_LINES));
    let mut screen = Screen::new(size, terminal.is_some() && wants_colour());
    chart::draw(figure, &(&mut screen).into_drawing_area(), &screen::MEDIUM).map_err(refusal)?;
    write!(out, "{screen}")?;
    Ok(out.flush()?)
}

fn refusal(reason: impl std::fmt::Display) -> ShellError {
    ShellError::Shell(format!("cannot plot: {reason}"))
}
