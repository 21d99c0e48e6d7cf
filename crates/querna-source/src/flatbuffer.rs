//! Reads FlatBuffers without generated code, for the formats of which only a few fields are needed.

/// A table of a FlatBuffer, whose fields are known by their numbers. What is damaged reads as absent.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    bytes: &'a [u8],
    start: usize,
}

impl<'a> Record<'a> {
    /// The table that a buffer starts with.
    pub fn root(bytes: &'a [u8]) -> Option<Self> {
        let buffer = Self { bytes, start: 0 };
        Some(Self { start: buffer.target(0)?, ..buffer })
    }

    fn at<const N: usize>(self, position: usize) -> Option<[u8; N]> {
        self.bytes.get(position..)?.first_chunk().copied()
    }

    fn target(self, position: usize) -> Option<usize> {
        position.checked_add(u32::from_le_bytes(self.at(position)?) as usize)
    }

    fn position(self, field: usize) -> Option<usize> {
        let slots = self.start.checked_sub_signed(i32::from_le_bytes(self.at(self.start)?) as isize)?;
        let slot = |offset: usize| self.at(slots + offset).map(|bytes| usize::from(u16::from_le_bytes(bytes)));
        let (slots_len, own) = (slot(0)?, 4 + 2 * field);
        slot(own).filter(|&offset| own < slots_len && offset > 0).map(|offset| self.start + offset)
    }

    /// The bytes of a number or a struct, if it is there.
    pub fn inline<const N: usize>(self, field: usize) -> Option<[u8; N]> {
        self.at(self.position(field)?)
    }

    /// The bytes of a number whose default is zero.
    pub fn scalar<const N: usize>(self, field: usize) -> [u8; N] {
        self.inline(field).unwrap_or([0; N])
    }

    /// A table within this one.
    pub fn record(self, field: usize) -> Option<Self> {
        Some(Self { start: self.target(self.position(field)?)?, ..self })
    }

    /// Where the items of a vector start, and how many there are.
    fn vector(self, field: usize) -> Option<(usize, usize)> {
        let start = self.target(self.position(field)?)?;
        Some((start + 4, u32::from_le_bytes(self.at(start)?) as usize))
    }

    /// The items of a vector of numbers or structs.
    pub fn items<const N: usize>(self, field: usize) -> Option<&'a [[u8; N]]> {
        let (start, len) = self.vector(field)?;
        self.bytes.get(start..)?.as_chunks().0.get(..len)
    }

    /// A vector of bytes.
    pub fn bytes(self, field: usize) -> Option<&'a [u8]> {
        self.items::<1>(field).map(<[_]>::as_flattened)
    }

    /// A string.
    pub fn text(self, field: usize) -> Option<&'a str> {
        str::from_utf8(self.bytes(field)?).ok()
    }

    /// A vector of tables.
    pub fn records(self, field: usize) -> Option<Vec<Self>> {
        let (start, len) = self.vector(field)?;
        (0..len).map(|item| Some(Self { start: self.target(start + 4 * item)?, ..self })).collect()
    }
}
