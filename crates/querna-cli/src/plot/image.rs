//! A canvas of pixels, drawn by the bitmap and SVG backends of Plotters.

use std::convert::Infallible;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};
use plotters_backend::text_anchor::{HPos, Pos, VPos};
use plotters_backend::{BackendColor, BackendCoord, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontFamily};
use plotters_bitmap::BitMapBackend;
use plotters_svg::SVGBackend;

use super::figure::{Figure, MOST_SERIES};
use super::layout::{self, Align, Area, Canvas, Point, Size};
use super::refusal;
use crate::failure::Failure;

/// In characters and lines.
const SIZE: Size = (108, 26);

/// In pixels.
const CHARACTER: Point = (9.0, 22.0);
const MARGIN: f64 = 14.0;
const TEXT_HEIGHT: f32 = 16.0;
const TICK: i32 = 5;
const SMALLEST_PATCH: f64 = 3.0;

const PAPER: u32 = 0xffffff;
const INK: u32 = 0x222222;
const GRID: u32 = 0xe6e6e6;
const SERIES: [u32; MOST_SERIES] = [0x1f77b4, 0xff7f0e, 0x2ca02c, 0xd62728, 0x9467bd, 0x8c564b, 0xe377c2, 0x17becf];

/// Evenly spaced colours of the viridis map.
const HEAT: [u32; 5] = [0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725];

pub fn png(figure: &Figure) -> Result<Vec<u8>, Failure> {
    let (width, height) = pixel_size(figure);
    let mut pixels = vec![0; 3 * (width * height) as usize];
    draw(figure, BitMapBackend::with_buffer(&mut pixels, (width, height)))?;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().and_then(|mut image| image.write_image_data(&pixels)).map_err(std::io::Error::from)?;
    Ok(file)
}

pub fn svg(figure: &Figure) -> Result<String, Failure> {
    let mut text = String::new();
    draw(figure, SVGBackend::with_string(&mut text, pixel_size(figure)))?;
    Ok(text)
}

fn pixel_size(figure: &Figure) -> (u32, u32) {
    let (width, height) = layout::size(figure, SIZE.0, SIZE.1);
    let (right, bottom) = pixel((width as f64, height as f64));
    (right as u32 + MARGIN as u32, bottom as u32 + MARGIN as u32)
}

fn pixel((x, y): Point) -> BackendCoord {
    ((MARGIN + x * CHARACTER.0).round() as i32, (MARGIN + y * CHARACTER.1).round() as i32)
}

fn colour(hex: u32) -> BackendColor {
    let [_, red, green, blue] = hex.to_be_bytes();
    BackendColor { alpha: 1.0, rgb: (red, green, blue) }
}

fn draw<B: DrawingBackend>(figure: &Figure, backend: B) -> Result<(), Failure> {
    let font = FontRef::try_from_slice(dejavu::sans::regular()).map_err(refusal)?;
    let (width, height) = backend.get_size();
    let mut image = Image { backend, font, failure: None };
    image.fill((0, 0), (width as i32, height as i32), PAPER);
    layout::draw(figure, layout::size(figure, SIZE.0, SIZE.1), &mut image);
    image.apply(B::present);
    image.failure.map_or(Ok(()), Err)
}

struct Image<B> {
    backend: B,
    font: FontRef<'static>,
    /// The first, after which nothing is drawn.
    failure: Option<Failure>,
}

impl<B: DrawingBackend> Image<B> {
    fn apply(&mut self, step: impl FnOnce(&mut B) -> Result<(), DrawingErrorKind<B::ErrorType>>) {
        if self.failure.is_none() {
            self.failure = step(&mut self.backend).err().map(refusal);
        }
    }

    fn fill(&mut self, from: BackendCoord, to: BackendCoord, hex: u32) {
        self.apply(|backend| backend.draw_rect(from, to, &colour(hex), true));
    }

    fn rule(&mut self, from: BackendCoord, to: BackendCoord, hex: u32) {
        self.apply(|backend| backend.draw_line(from, to, &colour(hex)));
    }
}

impl<B: DrawingBackend> Canvas for Image<B> {
    fn dots(&self) -> Point {
        CHARACTER
    }

    fn patches(&self) -> Point {
        (CHARACTER.0 / SMALLEST_PATCH, CHARACTER.1 / SMALLEST_PATCH)
    }

    fn text(&mut self, at: Point, align: Align, text: &str) {
        let style = Lettering { font: self.font.clone(), align };
        if !text.is_empty() {
            self.apply(|backend| backend.draw_text(text, &style, pixel(at)));
        }
    }

    fn axes(&mut self, area: Area, across: &[f64], down: &[f64]) {
        let ((left, top), (right, bottom)) = (pixel((area.left, area.top)), pixel((area.right, area.bottom)));
        let (left, bottom) = (left - TICK, bottom + TICK);
        for (x, _) in across.iter().map(|&x| pixel((x, 0.0))) {
            self.rule((x, top), (x, bottom), GRID);
            self.rule((x, bottom), (x, bottom + TICK), INK);
        }
        for (_, y) in down.iter().map(|&y| pixel((0.0, y))) {
            self.rule((left, y), (right, y), GRID);
            self.rule((left - TICK, y), (left, y), INK);
        }
        self.rule((left, top), (left, bottom), INK);
        self.rule((left, bottom), (right, bottom), INK);
    }

    fn line(&mut self, points: &[Point], series: usize) {
        let style = colour(SERIES[series]);
        self.apply(|backend| match points {
            [only] => backend.draw_circle(pixel(*only), 3, &style, true),
            _ => backend.draw_path(points.iter().copied().map(pixel), &style),
        });
    }

    fn bar(&mut self, (base, y): Point, end: f64, series: usize) {
        self.fill(pixel((base.min(end), y - 0.38)), pixel((base.max(end), y + 0.38)), SERIES[series]);
    }

    fn patch(&mut self, area: Area, heat: f64) {
        let place = heat * (HEAT.len() - 1) as f64;
        let stop = (place as usize).min(HEAT.len() - 2);
        let [cool, warm] = [HEAT[stop], HEAT[stop + 1]].map(|hex| hex.to_be_bytes().map(f64::from));
        let mixed = std::array::from_fn(|part| (cool[part] + (warm[part] - cool[part]) * (place - stop as f64)) as u8);
        self.fill(pixel((area.left, area.top)), pixel((area.right, area.bottom)), u32::from_be_bytes(mixed));
    }
}

/// Text in a font that is built in, so that a PNG needs none from the system.
struct Lettering {
    font: FontRef<'static>,
    align: Align,
}

impl Lettering {
    /// The glyphs in their places, and their width.
    fn glyphs(&self, text: &str) -> (Vec<Glyph>, f32) {
        let (font, mut width) = (self.font.as_scaled(TEXT_HEIGHT), 0.0);
        let place = |c| {
            let glyph = Glyph { position: point(width, font.ascent().round()), ..font.scaled_glyph(c) };
            width += font.h_advance(glyph.id);
            glyph
        };
        (text.chars().map(place).collect(), width)
    }
}

impl BackendTextStyle for Lettering {
    type FontError = Infallible;

    fn color(&self) -> BackendColor {
        colour(INK)
    }

    fn size(&self) -> f64 {
        TEXT_HEIGHT.into()
    }

    fn anchor(&self) -> Pos {
        let side = match self.align {
            Align::Left => HPos::Left,
            Align::Centre => HPos::Center,
            Align::Right => HPos::Right,
        };
        Pos::new(side, VPos::Center)
    }

    fn family(&self) -> FontFamily<'_> {
        FontFamily::SansSerif
    }

    fn layout_box(&self, text: &str) -> Result<(BackendCoord, BackendCoord), Infallible> {
        Ok(((0, 0), (self.glyphs(text).1 as i32, TEXT_HEIGHT as i32)))
    }

    fn draw<E, F: FnMut(i32, i32, BackendColor) -> Result<(), E>>(
        &self,
        text: &str,
        (left, top): BackendCoord,
        mut draw: F,
    ) -> Result<Result<(), E>, Infallible> {
        let mut pixels = Vec::new();
        for outline in self.glyphs(text).0.into_iter().filter_map(|glyph| self.font.outline_glyph(glyph)) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| pixels.push((corner.x as i32 + x as i32, corner.y as i32 + y as i32, cover)));
        }
        let ink = |cover: f32| BackendColor { alpha: cover.min(1.0).into(), ..colour(INK) };
        Ok(pixels.into_iter().try_for_each(|(x, y, cover)| draw(left + x, top + y, ink(cover))))
    }
}
