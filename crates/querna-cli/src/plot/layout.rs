//! Places a figure's legend, axes and marks. Lengths are in characters and lines of text, on any canvas.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::figure::{Bar, Figure, Marks, Side};
use super::scale::{Scale, Tick};

/// The smallest picture whose parts all have room.
const SMALLEST: Size = (20, 8);

/// The width of a sample in the legend, with its space.
const KEY: usize = 3;

/// The lines below the marks: the axis, its labels and its title.
const FOOT: usize = 3;

/// Width and height.
pub type Size = (usize, usize);

/// Right and down from the top left corner.
pub type Point = (f64, f64);

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
}

/// Where the marks go.
#[derive(Clone, Copy)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

pub trait Canvas {
    /// How many dots of a line fit across and down one character.
    fn dots(&self) -> Point;

    /// How many patches fit across and down one character.
    fn patches(&self) -> Point;

    /// Writes text whose middle is at the point's height.
    fn text(&mut self, at: Point, align: Align, text: &str);

    /// Draws axes just outside the left and the bottom of `area`, with ticks at these places.
    fn axes(&mut self, area: Area, across: &[f64], down: &[f64]);

    /// Joins the points, or marks the only one.
    fn line(&mut self, points: &[Point], series: usize);

    /// Draws a bar one line thick, from its base to `end`.
    fn bar(&mut self, base: Point, end: f64, series: usize);

    /// Fills an area with the colour for a `heat` between 0 and 1.
    fn patch(&mut self, area: Area, heat: f64);
}

/// The size of a figure that is offered this much. Bars take one line each, however many there are.
pub fn size(figure: &Figure, width: usize, height: usize) -> Size {
    let width = width.max(SMALLEST.0);
    let head = legend(figure, width).last().map_or(1, |(_, line, _)| line + 1);
    match &figure.marks {
        Marks::Bars(bars) => (width, head + bars.len() + FOOT - 1),
        _ => (width, height.max(SMALLEST.1 + head - 1)),
    }
}

pub fn draw(figure: &Figure, (width, height): Size, canvas: &mut dyn Canvas) {
    canvas.text((0.0, 0.5), Align::Left, &cut(&figure.y_title, width / 3));
    let mut top = 1.0;
    for (series, (left, line, name)) in legend(figure, width).into_iter().enumerate() {
        let (left, middle) = (left as f64, line as f64 + 0.5);
        top = line as f64 + 1.0;
        match figure.marks {
            Marks::Lines { .. } => canvas.line(&[(left, middle), (left + 1.9, middle)], series),
            Marks::Bars(_) => canvas.bar((left, middle), left + 2.0, series),
            Marks::Heat { .. } => {
                canvas.text((width as f64, middle), Align::Right, &name);
                continue;
            }
        }
        canvas.text((left + KEY as f64, middle), Align::Left, &name);
    }
    let area = Area { left: 0.0, top, right: width as f64, bottom: (height - FOOT) as f64 };
    let mut chart = Chart { canvas, area, width, scale: figure.scale };
    match &figure.marks {
        Marks::Lines { x, series } => chart.lines(*x, series),
        Marks::Bars(bars) => chart.bars(bars),
        Marks::Heat { x, y, cells } => chart.heat(x, y, cells),
    }
    let Area { left, right, bottom, .. } = chart.area;
    canvas.text(((left + right) / 2.0, bottom + 2.5), Align::Centre, &cut(&figure.x_title, (right - left) as usize));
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

struct Chart<'a> {
    canvas: &'a mut dyn Canvas,
    /// It shrinks as labels take their room.
    area: Area,
    width: usize,
    scale: Scale,
}

impl Chart<'_> {
    fn lines(&mut self, x: Scale, series: &[Vec<(f64, f64)>]) {
        let down = self.value_ticks();
        self.area.right -= 1.0;
        self.make_room_for(&down);
        self.axes(&down, &|parts| x.ticks(parts));
        let (area, scale, dots) = (self.area, self.scale, self.canvas.dots().0);
        for (number, points) in series.iter().enumerate() {
            let placed = points.iter().map(|point| (area.x(x.share(point.0)), area.y(1.0 - scale.share(point.1))));
            strokes(placed, dots).iter().for_each(|stroke| self.canvas.line(stroke, number));
        }
    }

    fn bars(&mut self, bars: &[Bar]) {
        // There is no title under the axis.
        self.area.bottom += 1.0;
        let middle = |index: usize| (index as f64 + 0.5) / bars.len() as f64;
        let labelled = bars.iter().enumerate().filter(|(_, bar)| bar.series == 0);
        let down: Vec<_> = labelled.map(|(index, bar)| (middle(index), bar.label.clone())).collect();
        self.make_room_for(&down);
        let values = bars.iter().map(|bar| bar.value_label.width()).max().unwrap_or(0).min(self.width / 3);
        self.area.right -= values as f64 + 1.0;
        let (area, scale) = (self.area, self.scale);
        self.axes(&down, &|parts| scale.ticks(parts));
        for (index, bar) in bars.iter().enumerate() {
            let y = area.y(middle(index));
            if !bar.value.is_nan() {
                self.canvas.bar((area.x(scale.share(0.0)), y), area.x(scale.share(bar.value)), bar.series);
            }
            self.canvas.text((self.width as f64, y), Align::Right, &cut(&bar.value_label, values));
        }
    }

    fn heat(&mut self, x: &Side, y: &Side, cells: &[(usize, usize, f64)]) {
        self.colour_key();
        let down = side_ticks(y, self.area.height() as usize);
        self.make_room_for(&down);
        self.axes(&down, &|count| side_ticks(x, count));

        // Cells that share a patch are averaged.
        let (area, (per_character, per_line)) = (self.area, self.canvas.patches());
        let columns = x.cells.min((area.width() * per_character) as usize).max(1);
        let rows = y.cells.min((area.height() * per_line) as usize).max(1);
        let mut patches = vec![(0.0, 0.0); columns * rows];
        for &(across, down, value) in cells {
            let (sum, count) = &mut patches[down * rows / y.cells * columns + across * columns / x.cells];
            (*sum, *count) = (*sum + self.scale.share(value), *count + 1.0);
        }
        for (index, (sum, count)) in patches.into_iter().enumerate().filter(|(_, (_, count))| *count > 0.0) {
            let [left, right] = [0, 1].map(|edge| area.x((index % columns + edge) as f64 / columns as f64));
            let [top, bottom] = [0, 1].map(|edge| area.y((index / columns + edge) as f64 / rows as f64));
            self.canvas.patch(Area { left, top, right, bottom }, sum / count);
        }
    }

    /// Draws the scale of colours at the right.
    fn colour_key(&mut self) {
        let ticks = self.value_ticks();
        let labels = self.label_width(&ticks);
        let right = self.area.right - labels as f64 - 1.0;
        let steps = (self.area.height() * self.canvas.patches().1) as usize;
        for step in 0..steps {
            let [top, bottom] = [step, step + 1].map(|edge| self.area.y(edge as f64 / steps as f64));
            self.canvas.patch(Area { left: right - 2.0, top, right, bottom }, 1.0 - step as f64 / (steps - 1) as f64);
        }
        for (share, label) in &ticks {
            self.canvas.text((right + 1.0, self.area.y(*share)), Align::Left, &cut(label, labels));
        }
        self.area.right = right - 4.0;
    }

    /// From the top.
    fn value_ticks(&self) -> Vec<Tick> {
        let ticks = self.scale.ticks((self.area.height() as usize / 2).clamp(4, 10));
        ticks.into_iter().map(|(share, label)| (1.0 - share, label)).collect()
    }

    fn label_width(&self, ticks: &[Tick]) -> usize {
        ticks.iter().map(|(_, label)| label.width()).max().unwrap_or(0).min(self.width / 4)
    }

    fn make_room_for(&mut self, down: &[Tick]) {
        self.area.left = self.label_width(down) as f64 + 2.0;
    }

    /// Draws both axes. `across` offers about so many ticks, and the most whose labels stay apart are taken.
    fn axes(&mut self, down: &[Tick], across: &dyn Fn(usize) -> Vec<Tick>) {
        let (area, width) = (self.area, self.width);
        let place = |(share, label): Tick| {
            let label = cut(&label, width / 3);
            let half = label.width() as f64 / 2.0;
            (area.x(share), area.x(share).clamp(half, width as f64 - half), half, label)
        };
        let mut placed: Vec<_> = Vec::new();
        for count in (1..=width / 6).rev() {
            placed = across(count).into_iter().map(place).collect();
            if placed.windows(2).all(|pair| pair[1].1 - pair[0].1 >= pair[0].2 + pair[1].2 + 2.0) {
                break;
            }
        }
        let xs: Vec<_> = placed.iter().map(|tick| tick.0).collect();
        let ys: Vec<_> = down.iter().map(|tick| area.y(tick.0)).collect();
        self.canvas.axes(area, &xs, &ys);
        for (_, middle, _, label) in placed {
            self.canvas.text((middle, area.bottom + 1.5), Align::Centre, &label);
        }
        for ((_, label), y) in down.iter().zip(ys) {
            // The highest label keeps clear of the title.
            self.canvas.text((area.left - 2.0, y.max(area.top + 0.25)), Align::Right, &cut(label, width / 4));
        }
    }
}

impl Area {
    /// Keeps the far edges within the last character.
    const INSIDE: f64 = 1.0 - 1e-9;

    fn width(self) -> f64 {
        self.right - self.left
    }

    fn height(self) -> f64 {
        self.bottom - self.top
    }

    fn x(self, share: f64) -> f64 {
        self.left + self.width() * share.clamp(0.0, Self::INSIDE)
    }

    fn y(self, share: f64) -> f64 {
        self.top + self.height() * share.clamp(0.0, Self::INSIDE)
    }
}

/// At most `count` labels, each at the middle of its cell.
fn side_ticks(side: &Side, count: usize) -> Vec<Tick> {
    let labels = side.labels.iter().step_by(side.labels.len().div_ceil(count));
    labels.map(|(index, label)| ((*index as f64 + 0.5) / side.cells as f64, label.clone())).collect()
}

/// Splits a line at its gaps. Of the points in each column of dots it keeps the first, the extremes and the last,
/// which give the same picture as all of them.
fn strokes(points: impl Iterator<Item = Point>, dots: f64) -> Vec<Vec<Point>> {
    let mut strokes: Vec<Vec<[Point; 4]>> = Vec::new();
    let (mut column, mut is_broken) = (None, true);
    for point in points {
        if point.1.is_nan() {
            is_broken = true;
            continue;
        }
        let is_new_column = column.replace((point.0 * dots) as usize) != column;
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
