//! Wraps pixels as a PNG file.

use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};

/// Eight bits for each of red, green and blue, with the standard compression and filters and no interlacing.
const PIXEL_FORMAT: [u8; 5] = [8, 2, 0, 0, 0];
const NO_FILTER: u8 = 0;

/// `pixels` has three bytes for each, row after row.
pub fn encode(pixels: &[u8], (width, height): (u32, u32)) -> io::Result<Vec<u8>> {
    let mut rows = ZlibEncoder::new(Vec::new(), Compression::default());
    for row in pixels.chunks(3 * width as usize) {
        rows.write_all(&[NO_FILTER])?;
        rows.write_all(row)?;
    }
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &PIXEL_FORMAT].concat();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in [(b"IHDR", header), (b"IDAT", rows.finish()?), (b"IEND", Vec::new())] {
        let mut sum = Crc::new();
        sum.update(name);
        sum.update(&data);
        file.extend([&(data.len() as u32).to_be_bytes()[..], name, &data, &sum.sum().to_be_bytes()].concat());
    }
    Ok(file)
}
