//! A Plotters backend of characters: rules for axes, braille dots for lines, and blocks for bars and heat.

use std::convert::Infallible;
use std::fmt;

use nu_ansi_term::Color;
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::chart::{INK, Medium, SERIES, Size};
use super::figure::MOST_SERIES;

/// The pixels of a character: one across for each eighth of a block, and one down for each row of dots.
const WIDTH: i32 = 8;
const HEIGHT: i32 = 4;

pub const MEDIUM: Medium = Medium {
    character: (WIDTH, HEIGHT),
    tick: (WIDTH, HEIGHT / 2),
    patch: (WIDTH as u32, HEIGHT as u32),
    has_grid: false,
};

/// What stands for colours where there are none. The first series keeps its dots and blocks.
const SERIES_SIGNS: [char; MOST_SERIES - 1] = ['*', '+', 'o', 'x', '#', '=', '%'];
const HEAT_SIGNS: [char; 5] = ['·', '░', '▒', '▓', '█'];

const EIGHTHS: [char; 8] = ['▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'];

/// A braille character is U+2800 plus a bit for each dot. These are the bits, by row and column.
const BRAILLE: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

type Rgb = (u8, u8, u8);
type Drawn<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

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

    fn cell(&mut self, (x, y): BackendCoord) -> Option<&mut Cell> {
        self.lines.get_mut((y / HEIGHT) as usize)?.get_mut((x / WIDTH) as usize)
    }

    fn put(&mut self, at: BackendCoord, sign: char, colour: Option<Rgb>) {
        let colour = colour.filter(|_| self.has_colour).map(in_palette);
        if let Some(cell) = self.cell(at) {
            (cell.text, cell.colour) = (sign.into(), colour);
        }
    }

    fn sign_of(&self, colour: Rgb) -> Option<char> {
        series_of(colour)?.checked_sub(1).filter(|_| !self.has_colour).map(|index| SERIES_SIGNS[index])
    }

    /// Draws an axis, or a tick that meets one.
    fn rule(&mut self, (left, top): BackendCoord, (right, bottom): BackendCoord) {
        let is_tick =
            (right - left, bottom - top) == (MEDIUM.tick.0, 0) || (right - left, bottom - top) == (0, MEDIUM.tick.1);
        match (top == bottom, is_tick) {
            (true, true) => self.put((right, top), '┤', None),
            (false, true) => self.put((left, top), '┬', None),
            (true, false) => {
                (left..right).for_each(|x| self.put((x, top), '─', None));
                self.put((left - 1, top), '└', None);
            }
            (false, false) => (top..bottom).for_each(|y| self.put((left, y), '│', None)),
        }
    }
}

fn series_of(colour: Rgb) -> Option<usize> {
    SERIES.iter().position(|series| (series.0, series.1, series.2) == colour)
}

/// The nearest in the cube of the 256 colours that terminals share.
fn in_palette((red, green, blue): Rgb) -> u8 {
    let level = |part: u8| if part < 48 { 0 } else { ((part - 35) / 40).max(1) };
    16 + 36 * level(red) + 6 * level(green) + level(blue)
}

/// The colours of heat grow evenly in brightness, from 30 to 215.
fn shade((red, green, blue): Rgb) -> char {
    let brightness = 0.299 * f64::from(red) + 0.587 * f64::from(green) + 0.114 * f64::from(blue);
    HEAT_SIGNS[(((brightness - 30.0) / 185.0 * HEAT_SIGNS.len() as f64) as usize).min(HEAT_SIGNS.len() - 1)]
}

impl DrawingBackend for &mut Screen {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (self.lines[0].len() as u32 * WIDTH as u32, self.lines.len() as u32 * HEIGHT as u32)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, at: BackendCoord, colour: BackendColor) -> Drawn {
        let Some(cell) = self.cell(at) else { return Ok(()) };
        cell.dots |= BRAILLE[at.1.rem_euclid(HEIGHT) as usize][usize::from(at.0 % WIDTH >= WIDTH / 2)];
        let braille = char::from_u32(0x2800 + cell.dots).unwrap_or(' ');
        self.put(at, self.sign_of(colour.rgb).unwrap_or(braille), Some(colour.rgb));
        Ok(())
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        if style.color().rgb == (INK.0, INK.1, INK.2) {
            self.rule(from.min(to), from.max(to));
            return Ok(());
        }
        let steps = (to.0 - from.0).abs().max((to.1 - from.1).abs()).max(1);
        let between =
            |from: i32, to: i32, step| from + (f64::from((to - from) * step) / f64::from(steps)).round() as i32;
        (0..=steps).try_for_each(|step| {
            self.draw_pixel((between(from.0, to.0, step), between(from.1, to.1, step)), style.color())
        })
    }

    fn draw_circle<S: BackendStyle>(&mut self, centre: BackendCoord, radius: u32, style: &S, _: bool) -> Drawn {
        if radius == 1 {
            return self.draw_pixel(centre, style.color());
        }
        self.put(centre, self.sign_of(style.color().rgb).unwrap_or('•'), Some(style.color().rgb));
        Ok(())
    }

    /// Fills the characters whose middle it covers. A bar of blocks ends to an eighth of one.
    fn draw_rect<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S, _: bool) -> Drawn {
        let colour = style.color().rgb;
        let whole = match series_of(colour) {
            Some(_) => self.sign_of(colour),
            None => Some(if self.has_colour { '█' } else { shade(colour) }),
        };
        let edge = |x: i32| (x + WIDTH / 2) / WIDTH * WIDTH;
        let end = if whole.is_some() { edge(to.0) } else { to.0 };
        for y in (from.1..to.1).filter(|y| y % HEIGHT == 1) {
            for x in (edge(from.0)..end).step_by(WIDTH as usize) {
                self.put((x, y), whole.unwrap_or(EIGHTHS[(end - x).min(WIDTH) as usize - 1]), Some(colour));
            }
        }
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(&self, text: &str, _: &S) -> Drawn<(u32, u32)> {
        Ok((text.width() as u32 * WIDTH as u32, HEIGHT as u32))
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> Drawn {
        let width = text.width() as i32 * WIDTH;
        let start = match style.anchor().h_pos {
            HPos::Left => x,
            HPos::Center => x - width / 2,
            HPos::Right => x - width,
        };
        let mut x = (start + WIDTH / 2).min(self.get_size().0 as i32 - width).max(0);
        let (y, mut last) = (if matches!(style.anchor().v_pos, VPos::Bottom) { y - 1 } else { y }, x);
        for c in text.chars() {
            let width = c.width().unwrap_or(0) as i32;
            if width == 0 {
                self.cell((last, y)).into_iter().for_each(|cell| cell.text.push(c));
                continue;
            }
            self.put((x, y), c, None);
            if width > 1 {
                self.cell((x + WIDTH, y)).into_iter().for_each(|cell| cell.text.clear());
            }
            (last, x) = (x, x + width * WIDTH);
        }
        Ok(())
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
