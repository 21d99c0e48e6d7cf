//! A canvas of characters: braille dots for lines, and blocks for bars and heat.

use std::fmt;

use nu_ansi_term::Color;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::figure::MOST_SERIES;
use super::layout::{Align, Area, Canvas, Point, Size};

/// Of the 256 colours that terminals share.
const SERIES_COLOURS: [u8; MOST_SERIES] = [33, 208, 35, 160, 135, 130, 205, 37];
const HEAT_COLOURS: [u8; 13] = [53, 54, 60, 61, 31, 30, 36, 35, 71, 77, 149, 184, 226];

/// What stands for colours where there are none. The first series keeps its dots and blocks.
const SERIES_SIGNS: [char; MOST_SERIES - 1] = ['*', '+', 'o', 'x', '#', '=', '%'];
const HEAT_SIGNS: [char; 5] = ['·', '░', '▒', '▓', '█'];

const EIGHTHS: [char; 8] = ['▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'];

/// A braille character is U+2800 plus a bit for each dot. These are the bits, by row and column.
const BRAILLE: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

#[derive(Clone)]
struct Cell {
    /// Empty under the right half of a wide character.
    text: String,
    dots: u32,
    colour: Option<u8>,
}

pub struct Screen {
    lines: Vec<Vec<Cell>>,
    has_colour: bool,
}

impl Screen {
    pub fn new((width, height): Size, has_colour: bool) -> Self {
        Self { lines: vec![vec![Cell { text: " ".into(), dots: 0, colour: None }; width]; height], has_colour }
    }

    fn cell(&mut self, (x, y): Point) -> Option<&mut Cell> {
        self.lines.get_mut(y as usize)?.get_mut(x as usize)
    }

    fn put(&mut self, at: Point, sign: char, colour: Option<u8>) {
        let colour = colour.filter(|_| self.has_colour);
        if let Some(cell) = self.cell(at) {
            (cell.text, cell.colour) = (sign.into(), colour);
        }
    }

    fn sign_of(&self, series: usize) -> Option<char> {
        series.checked_sub(1).filter(|_| !self.has_colour).map(|index| SERIES_SIGNS[index])
    }

    fn dot(&mut self, at: Point, series: usize) {
        let Some(cell) = self.cell(at) else { return };
        cell.dots |= BRAILLE[(at.1 * 4.0) as usize % 4][(at.0 * 2.0) as usize % 2];
        let braille = char::from_u32(0x2800 + cell.dots).unwrap_or(' ');
        self.put(at, self.sign_of(series).unwrap_or(braille), Some(SERIES_COLOURS[series]));
    }
}

/// The whole characters between two edges.
fn between(start: f64, end: f64) -> impl Iterator<Item = f64> {
    (start.round() as usize..end.round() as usize).map(|place| place as f64)
}

impl Canvas for Screen {
    fn dots(&self) -> Point {
        (2.0, 4.0)
    }

    fn patches(&self) -> Point {
        (1.0, 1.0)
    }

    fn text(&mut self, (x, y): Point, align: Align, text: &str) {
        let mut x = match align {
            Align::Left => x,
            Align::Centre => (x - text.width() as f64 / 2.0).round(),
            Align::Right => x - text.width() as f64,
        };
        let mut last = x;
        for c in text.chars() {
            let width = c.width().unwrap_or(0);
            if width == 0 {
                self.cell((last, y)).into_iter().for_each(|cell| cell.text.push(c));
                continue;
            }
            self.put((x, y), c, None);
            if width > 1 {
                self.cell((x + 1.0, y)).into_iter().for_each(|cell| cell.text.clear());
            }
            (last, x) = (x, x + width as f64);
        }
    }

    fn axes(&mut self, Area { left, top, right, bottom }: Area, across: &[f64], down: &[f64]) {
        between(top, bottom).for_each(|y| self.put((left - 1.0, y), '│', None));
        between(left, right).for_each(|x| self.put((x, bottom), '─', None));
        down.iter().for_each(|&y| self.put((left - 1.0, y), '┤', None));
        across.iter().for_each(|&x| self.put((x, bottom), '┬', None));
        self.put((left - 1.0, bottom), '└', None);
    }

    fn line(&mut self, points: &[Point], series: usize) {
        if let [only] = points {
            return self.put(*only, self.sign_of(series).unwrap_or('•'), Some(SERIES_COLOURS[series]));
        }
        for (&(x, y), &(next_x, next_y)) in points.iter().zip(points.iter().skip(1)) {
            let steps = ((next_x - x).abs() * 2.0).max((next_y - y).abs() * 4.0).ceil().max(1.0);
            for share in between(0.0, steps + 1.0).map(|step| step / steps) {
                self.dot((x + (next_x - x) * share, y + (next_y - y) * share), series);
            }
        }
    }

    fn bar(&mut self, (base, y): Point, end: f64, series: usize) {
        let (sign, colour) = (self.sign_of(series), Some(SERIES_COLOURS[series]));
        if end < base || sign.is_some() {
            return between(base.min(end), base.max(end)).for_each(|x| self.put((x, y), sign.unwrap_or('█'), colour));
        }
        let eighths = ((end - base) * 8.0).round() as usize;
        for (offset, start) in (0..eighths).step_by(8).enumerate() {
            self.put((base.round() + offset as f64, y), EIGHTHS[(eighths - start).min(8) - 1], colour);
        }
    }

    fn patch(&mut self, area: Area, heat: f64) {
        let level = |levels: usize| ((heat * levels as f64) as usize).min(levels - 1);
        let sign = if self.has_colour { '█' } else { HEAT_SIGNS[level(HEAT_SIGNS.len())] };
        let colour = Some(HEAT_COLOURS[level(HEAT_COLOURS.len())]);
        for y in between(area.top, area.bottom) {
            between(area.left, area.right).for_each(|x| self.put((x, y), sign, colour));
        }
    }
}

impl fmt::Display for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in &self.lines {
            let end = line.iter().rposition(|cell| cell.text != " ").map_or(0, |last| last + 1);
            for run in line[..end].chunk_by(|a, b| a.colour == b.colour) {
                let text: String = run.iter().map(|cell| cell.text.as_str()).collect();
                match run[0].colour {
                    Some(colour) => write!(f, "{}", Color::Fixed(colour).paint(text))?,
                    None => f.write_str(&text)?,
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
