//! Draws a figure as a Plotters chart, on any of its backends. Both axes run from 0 to 1, rightwards and upwards.

use std::collections::HashSet;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::figure::{Bar, Figure, MOST_SERIES, Marks};
use super::scale::{Scale, Tick};
use super::side::Side;

pub const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xe6, 0xe6, 0xe6);
pub const SERIES: [RGBColor; MOST_SERIES] = [
    RGBColor(0x1f, 0x77, 0xb4),
    RGBColor(0xff, 0x7f, 0x0e),
    RGBColor(0x2c, 0xa0, 0x2c),
    RGBColor(0xd6, 0x27, 0x28),
    RGBColor(0x94, 0x67, 0xbd),
    RGBColor(0x8c, 0x56, 0x4b),
    RGBColor(0xe3, 0x77, 0xc2),
    RGBColor(0x17, 0xbe, 0xcf),
];

/// The smallest picture whose parts all have room.
const SMALLEST: Size = (20, 8);

/// More points than this are drawn as small as they can be.
const FEW_POINTS: usize = 100;

/// The width of a sample in the legend, with its space.
const KEY: usize = 3;

/// Width and height, in characters and lines of text.
pub type Size = (usize, usize);

/// What sets the terminal and an image apart. Lengths are in pixels, across and down.
pub struct Medium {
    pub character: (i32, i32),
    /// The length of the ticks on the left and the bottom axis.
    pub tick: (i32, i32),
    /// The smallest patch of a heat map.
    pub patch: (u32, u32),
    pub has_grid: bool,
}

type Point = (f64, f64);
type Area<B> = DrawingArea<B, Shift>;
type Chart<'a, B> = ChartContext<'a, B, Cartesian2d<Axis, Axis>>;
type Drawn<B, T = ()> = Result<T, DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

/// The size of a figure that is offered this much. Bars take one line each, however many there are.
pub fn size(figure: &Figure, width: usize, height: usize) -> Size {
    let width = width.max(SMALLEST.0);
    let head = legend(figure, width).last().map_or(1, |(_, line, _)| line + 1);
    match &figure.marks {
        Marks::Bars(bars) => (width, head + bars.len() + foot(figure)),
        _ => (width, height.max(SMALLEST.1 + head - 1)),
    }
}

/// The lines below the marks: the axis, its labels and any title.
fn foot(figure: &Figure) -> usize {
    if matches!(figure.marks, Marks::Bars(_)) { 2 } else { 3 }
}

pub fn draw<B: DrawingBackend>(figure: &Figure, area: &Area<B>, medium: &Medium) -> Drawn<B> {
    let painter = Painter { figure, medium, width: area.dim_in_pixel().0 as usize / medium.character.0 as usize };
    let body = painter.head(area)?;
    match &figure.marks {
        Marks::Lines { x, series } => painter.lines(&body, *x, series),
        Marks::Points { x, series } => painter.points(&body, *x, series),
        Marks::Bars(bars) => painter.bars(&body, bars),
        Marks::Heat { x, y, cells } => painter.heat(&body, x, y, cells),
    }
}

/// The column, line and text of each entry. They follow the title of the y axis, and wrap.
fn legend(figure: &Figure, width: usize) -> Vec<(usize, usize, String)> {
    let title = cut(&figure.y_title, width / 3).width();
    let (mut left, mut line) = (if title > 0 { title + 3 } else { 0 }, 0);
    let place = |name: &String| {
        let name = cut(name, width / 3);
        if left + KEY + name.width() > width {
            (left, line) = (0, line + 1);
        }
        let start = left;
        left += KEY + name.width() + 2;
        (start, line, name)
    };
    figure.legend.iter().map(place).collect()
}

/// An axis with these ticks.
struct Axis(Vec<Tick>);

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, share: &f64, (from, to): (i32, i32)) -> i32 {
        from + (f64::from(to - from) * share.clamp(0.0, 1.0)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.0.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        0.0..1.0
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, share: &f64) -> String {
        self.0.iter().find(|tick| tick.0 == *share).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

fn lettering(side: HPos) -> TextStyle<'static> {
    ("sans-serif", 16).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
}

struct Painter<'a> {
    figure: &'a Figure,
    medium: &'a Medium,
    /// In characters.
    width: usize,
}

impl Painter<'_> {
    fn across(&self, characters: usize) -> i32 {
        characters as i32 * self.medium.character.0
    }

    fn down(&self, lines: usize) -> i32 {
        lines as i32 * self.medium.character.1
    }

    /// Writes the legend above the marks, where it hides none, and gives the area below.
    fn head<B: DrawingBackend>(&self, area: &Area<B>) -> Drawn<B, Area<B>> {
        let (half, mut lines) = (self.down(1) / 2, 1);
        area.draw_text(&cut(&self.figure.y_title, self.width / 3), &lettering(HPos::Left), (0, half))?;
        for ((left, line, name), colour) in legend(self.figure, self.width).into_iter().zip(SERIES) {
            let (start, end, y) = (self.across(left), self.across(left + 2), self.down(line) + half);
            lines = line + 1;
            match self.figure.marks {
                Marks::Lines { .. } => area.draw(&PathElement::new([(start, y), (end - 1, y)], colour))?,
                Marks::Points { .. } => area.draw(&Circle::new(((start + end) / 2, y), 3, colour.filled()))?,
                Marks::Bars(_) => {
                    area.draw(&Rectangle::new([(start, y - half / 2), (end, y + half / 2)], colour.filled()))?
                }
                Marks::Heat { .. } => {
                    area.draw_text(&name, &lettering(HPos::Right), (self.across(self.width), y))?;
                    continue;
                }
            }
            area.draw_text(&name, &lettering(HPos::Left), (self.across(left + KEY), y))?;
        }
        // In an image, the highest label reaches half a line above the marks.
        Ok(area.margin(self.down(lines) + if self.medium.has_grid { half } else { 0 }, 0, 0, 0))
    }

    fn lines<B: DrawingBackend>(&self, area: &Area<B>, x: Scale, series: &[Vec<Point>]) -> Drawn<B> {
        let mut chart = self.chart(area, 1, self.value_ticks(area), &|parts| x.ticks(parts), &self.figure.x_title)?;
        let columns = f64::from(chart.plotting_area().dim_in_pixel().0);
        for (points, colour) in series.iter().zip(SERIES) {
            let placed = points.iter().map(|point| (x.share(point.0), self.figure.scale.share(point.1)));
            for stroke in strokes(placed, columns) {
                match stroke[..] {
                    [only] => chart.draw_series([Circle::new(only, 3, colour.filled())])?,
                    _ => chart.draw_series(LineSeries::new(stroke, colour))?,
                };
            }
        }
        Ok(())
    }

    fn points<B: DrawingBackend>(&self, area: &Area<B>, x: Scale, series: &[Vec<Point>]) -> Drawn<B> {
        let mut chart = self.chart(area, 1, self.value_ticks(area), &|parts| x.ticks(parts), &self.figure.x_title)?;
        let (width, height) = chart.plotting_area().dim_in_pixel();
        for (points, colour) in series.iter().zip(SERIES) {
            // A pixel shows only one.
            let mut taken = HashSet::new();
            let is_new = |point: &Point| {
                taken.insert(((point.0 * f64::from(width)) as u32, (point.1 * f64::from(height)) as u32))
            };
            let placed = points.iter().map(|point| (x.share(point.0), self.figure.scale.share(point.1)));
            let shown: Vec<_> = placed.filter(|point| !point.1.is_nan()).filter(is_new).collect();
            let radius = if shown.len() > FEW_POINTS { 1 } else { 3 };
            chart.draw_series(shown.into_iter().map(|point| Circle::new(point, radius, colour.filled())))?;
        }
        Ok(())
    }

    fn bars<B: DrawingBackend>(&self, area: &Area<B>, bars: &[Bar]) -> Drawn<B> {
        let (scale, height) =
            (self.figure.scale, |index: usize, part: f64| 1.0 - (index as f64 + part) / bars.len() as f64);
        let labelled = bars.iter().enumerate().filter(|(_, bar)| bar.series == 0);
        let up = labelled.map(|(index, bar)| (height(index, 0.5), bar.label.clone())).collect();
        let values = bars.iter().map(|bar| bar.value_label.width()).max().unwrap_or(0).min(self.width / 3);
        let mut chart = self.chart(area, values + 1, up, &|parts| scale.ticks(parts), "")?;
        chart.draw_series(bars.iter().enumerate().filter(|(_, bar)| !bar.value.is_nan()).map(|(index, bar)| {
            let corners = [(scale.share(0.0), height(index, 0.12)), (scale.share(bar.value), height(index, 0.88))];
            Rectangle::new(corners, SERIES[bar.series].filled())
        }))?;
        let labels = bars.iter().enumerate().map(|(index, bar)| {
            let label = Text::new(cut(&bar.value_label, values), (self.across(values + 1), 0), lettering(HPos::Right));
            EmptyElement::at((1.0, height(index, 0.5))) + label
        });
        chart.draw_series(labels).map(drop)
    }

    fn heat<B: DrawingBackend>(&self, area: &Area<B>, x: &Side, y: &Side, cells: &[(usize, usize, f64)]) -> Drawn<B> {
        let ticks = self.value_ticks(area);
        let (map, key) = area.split_horizontally(self.across(self.width - self.label_room(&ticks) - 3));
        let mut key = self.chart(&key.margin(0, 0, self.across(1), 0), 0, ticks, &|_| Vec::new(), "")?;
        let steps = self.patches(&key).1;
        let edges: Vec<f64> = (0..=steps).map(|step| step as f64 / steps as f64).collect();
        paint(&mut key, &[0.0, 1.0], &edges, |_, row| Some(row as f64 / (steps - 1) as f64))?;

        let up = y.ticks(if y.has_scale() { self.value_parts(area) } else { self.lines_of(area) });
        let mut chart = self.chart(&map, 0, up, &|count| x.ticks(count), &self.figure.x_title)?;
        let (across, up) = (x.bands(self.patches(&chart).0), y.bands(self.patches(&chart).1));
        // Cells that share a patch are averaged.
        let mut patches = vec![vec![(0.0, 0.0); across.edges.len()]; up.edges.len()];
        for &(column, row, value) in cells {
            let rows = patches[up.of_cell[row].clone()].iter_mut();
            for (sum, count) in rows.flat_map(|patches| &mut patches[across.of_cell[column].clone()]) {
                (*sum, *count) = (*sum + self.figure.scale.share(value), *count + 1.0);
            }
        }
        paint(&mut chart, &across.edges, &up.edges, |column, row| {
            let (sum, count) = patches[row][column];
            (count > 0.0).then(|| sum / count)
        })
    }

    /// How many patches fit across and down.
    fn patches<B: DrawingBackend>(&self, chart: &Chart<B>) -> (usize, usize) {
        let ((width, height), patch) = (chart.plotting_area().dim_in_pixel(), self.medium.patch);
        ((width / patch.0).max(1) as usize, (height / patch.1).max(2) as usize)
    }

    /// How many lines of text the marks are high.
    fn lines_of<B: DrawingBackend>(&self, area: &Area<B>) -> usize {
        area.dim_in_pixel().1 as usize / self.down(1) as usize - foot(self.figure)
    }

    fn value_ticks<B: DrawingBackend>(&self, area: &Area<B>) -> Vec<Tick> {
        self.figure.scale.ticks(self.value_parts(area))
    }

    /// Into how many parts the ticks may cut an upright scale.
    fn value_parts<B: DrawingBackend>(&self, area: &Area<B>) -> usize {
        (self.lines_of(area) / 2).clamp(4, 10)
    }

    /// The characters that the left axis takes with these labels.
    fn label_room(&self, ticks: &[Tick]) -> usize {
        ticks.iter().map(|(_, label)| label.width()).max().unwrap_or(0).min(self.width / 4) + 2
    }

    /// A chart with its axes, `spare` characters short of the right edge. `across` offers about so many ticks, and the
    /// most whose labels stay apart are taken.
    fn chart<'a, B: DrawingBackend + 'a>(
        &self,
        area: &Area<B>,
        spare: usize,
        up: Vec<Tick>,
        across: &dyn Fn(usize) -> Vec<Tick>,
        title: &str,
    ) -> Drawn<B, Chart<'a, B>> {
        let shortened =
            |ticks: Vec<Tick>, most| Vec::from_iter(ticks.into_iter().map(|tick| (tick.0, cut(&tick.1, most))));
        let left = self.label_room(&up);
        let length = (area.dim_in_pixel().0 as usize / self.across(1) as usize).saturating_sub(left + spare);
        let span = |(share, label): &Tick| {
            let half = label.width() as f64 / 2.0;
            let middle = (left as f64 + share * length as f64).clamp(half, self.width as f64 - half);
            (middle - half, middle + half)
        };
        let offers = (1..=self.width / 6).rev().map(|count| shortened(across(count), self.width / 3));
        let are_apart = |ticks: &Vec<Tick>| ticks.windows(2).all(|pair| span(&pair[0]).1 + 2.0 <= span(&pair[1]).0);
        let across = offers.into_iter().find(are_apart).unwrap_or_default();
        let has_ticks = !across.is_empty();

        let mut chart = ChartBuilder::on(area)
            .margin_right(self.across(spare))
            .y_label_area_size(self.across(left))
            .x_label_area_size(self.down(foot(self.figure)))
            .build_cartesian_2d(Axis(across), Axis(shortened(up, self.width / 4)))?;
        let mut mesh = chart.configure_mesh();
        mesh.set_tick_mark_size(LabelAreaPosition::Left, self.medium.tick.0)
            .set_tick_mark_size(LabelAreaPosition::Bottom, self.medium.tick.1)
            .label_style(lettering(HPos::Left))
            .axis_style(INK)
            .bold_line_style(GRID)
            .x_desc(cut(title, length));
        if !self.medium.has_grid {
            mesh.disable_mesh();
        }
        if !has_ticks {
            mesh.disable_x_axis();
        }
        mesh.draw()?;
        Ok(chart)
    }
}

/// Covers a chart with patches between these edges, counted from its bottom left, in the colours of heats from 0 to 1.
fn paint<B: DrawingBackend>(
    chart: &mut Chart<B>,
    across: &[f64],
    up: &[f64],
    heat: impl Fn(usize, usize) -> Option<f64>,
) -> Drawn<B> {
    let places = (0..up.len() - 1).flat_map(|row| (0..across.len() - 1).map(move |column| (column, row)));
    let patches = places.filter_map(|(column, row)| {
        let colour = ViridisRGB::get_color(heat(column, row)?.clamp(0.0, 1.0));
        Some(Rectangle::new([(across[column], up[row + 1]), (across[column + 1], up[row])], colour.filled()))
    });
    chart.draw_series(patches).map(drop)
}

/// Splits a line at its gaps. Of the points in each of the `columns` it keeps the first, the extremes and the last,
/// which give the same picture as all of them.
fn strokes(points: impl Iterator<Item = Point>, columns: f64) -> Vec<Vec<Point>> {
    let mut strokes: Vec<Vec<[Point; 4]>> = Vec::new();
    let (mut column, mut is_broken) = (None, true);
    for point in points {
        if point.1.is_nan() {
            is_broken = true;
            continue;
        }
        let is_new_column = column.replace((point.0 * columns) as usize) != column;
        if std::mem::take(&mut is_broken) && is_new_column {
            strokes.push(Vec::new());
        }
        let Some(stroke) = strokes.last_mut() else { continue };
        match stroke.last_mut() {
            Some([_, least, most, last]) if !is_new_column => {
                (least.1, most.1, *last) = (least.1.min(point.1), most.1.max(point.1), point);
            }
            _ => stroke.push([point; 4]),
        }
    }
    let flatten = |stroke: Vec<[Point; 4]>| {
        let mut points = stroke.into_flattened();
        points.dedup();
        points
    };
    strokes.into_iter().map(flatten).collect()
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
