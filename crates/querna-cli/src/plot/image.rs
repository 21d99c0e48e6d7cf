//! PNG and SVG files.

use plotters::prelude::*;
use plotters::style::register_font;

use super::chart::{self, Medium, Size};
use super::figure::Figure;
use super::refusal;
use crate::failure::ShellError;

const SIZE: Size = (105, 26);
const MEDIUM: Medium = Medium { character: (9, 22), tick: (5, 5), patch: (3, 3), has_grid: true };

/// In pixels. The last label of the x axis may reach into the one on the right.
const MARGIN: u32 = 14;
const RIGHT_MARGIN: u32 = 41;

pub fn png(figure: &Figure) -> Result<Vec<u8>, ShellError> {
    let (width, height) = pixel_size(figure);
    let mut pixels = vec![0; 3 * (width * height) as usize];
    draw(figure, BitMapBackend::with_buffer(&mut pixels, (width, height)))?;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().and_then(|mut image| image.write_image_data(&pixels)).map_err(std::io::Error::from)?;
    Ok(file)
}

pub fn svg(figure: &Figure) -> Result<String, ShellError> {
    let mut text = String::new();
    draw(figure, SVGBackend::with_string(&mut text, pixel_size(figure)))?;
    Ok(text)
}

fn pixel_size(figure: &Figure) -> (u32, u32) {
    let ((width, height), (across, down)) = (chart::size(figure, SIZE.0, SIZE.1), MEDIUM.character);
    (MARGIN + width as u32 * across as u32 + RIGHT_MARGIN, 2 * MARGIN + height as u32 * down as u32)
}

fn draw(figure: &Figure, backend: impl DrawingBackend) -> Result<(), ShellError> {
    // The font is built in, so that a PNG needs none from the system.
    register_font("sans-serif", FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| refusal("the font is damaged"))?;
    let paper = backend.into_drawing_area();
    paper.fill(&WHITE).map_err(refusal)?;
    chart::draw(figure, &paper.margin(MARGIN, MARGIN, MARGIN, RIGHT_MARGIN), &MEDIUM).map_err(refusal)?;
    paper.present().map_err(refusal)
}
