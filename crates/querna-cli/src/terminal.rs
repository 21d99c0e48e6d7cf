//! What the terminal offers.

/// The width and height to assume for a terminal that does not tell its own.
pub const USUAL_SIZE: (usize, usize) = (80, 24);

pub fn size() -> (usize, usize) {
    let size = crossterm::terminal::window_size().ok().filter(|size| size.columns > 0);
    size.map_or(USUAL_SIZE, |size| (size.columns.into(), size.rows.into()))
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
