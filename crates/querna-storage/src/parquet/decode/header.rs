//! Parses page headers and the outline of a schema, which are Thrift structs in the compact protocol.

pub(super) const PLAIN: usize = 0;
pub(super) const PLAIN_DICTIONARY: usize = 2;
pub(super) const RLE: usize = 3;
pub(super) const DELTA_BINARY_PACKED: usize = 5;
pub(super) const DELTA_LENGTH_BYTE_ARRAY: usize = 6;
pub(super) const DELTA_BYTE_ARRAY: usize = 7;
pub(super) const RLE_DICTIONARY: usize = 8;
pub(super) const BYTE_STREAM_SPLIT: usize = 9;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PageHeader {
    pub kind: PageKind,
    /// The bytes that follow the header.
    pub stored_len: usize,
    pub uncompressed_len: usize,
    /// The rows of a flat column, or the entries of a dictionary.
    pub values: usize,
    pub encoding: usize,
    /// The CRC-32 of the bytes that follow.
    pub checksum: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum PageKind {
    Dictionary,
    /// Levels are compressed with the values.
    DataV1 {
        definition_encoding: usize,
        repetition_encoding: Option<usize>,
    },
    /// Levels come first and are not compressed.
    DataV2 {
        repetition_len: usize,
        definition_len: usize,
        compressed: bool,
    },
    #[default]
    Other,
}

impl PageHeader {
    /// The header at the front of `bytes` and its length, unless it is malformed or goes on beyond them.
    pub(super) fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let (mut header, mut thrift) = (Self::default(), Thrift(bytes));
        let (mut page_type, mut details) = (None, [None; 4]);
        thrift.fields(|thrift, id, kind| {
            match (id, kind) {
                (1, I32) => page_type = Some(thrift.size()?),
                (2, I32) => header.uncompressed_len = thrift.size()?,
                (3, I32) => header.stored_len = thrift.size()?,
                (4, I32) => header.checksum = Some(thrift.signed()? as u32),
                (5..=8, STRUCT) => details[id as usize - 5] = Some(thrift.numbers()?),
                _ => thrift.skip(kind, 0)?,
            }
            Some(())
        })?;
        if let Some(page_type @ (0 | 2 | 3)) = page_type {
            let fields = details[page_type]?;
            header.values = fields[1]?;
            (header.kind, header.encoding) = match page_type {
                0 => (PageKind::DataV1 { definition_encoding: fields[3]?, repetition_encoding: fields[4] }, fields[2]?),
                2 => (PageKind::Dictionary, fields[2]?),
                _ => {
                    let (definition_len, repetition_len, compressed) = (fields[5]?, fields[6]?, fields[7] != Some(0));
                    (PageKind::DataV2 { repetition_len, definition_len, compressed }, fields[4]?)
                }
            };
        }
        page_type.map(|_| (header, bytes.len() - thrift.0.len()))
    }
}

/// How deep the groups of a footer's schema go, unless the schema is malformed.
pub(in crate::parquet) fn schema_depth(footer: &[u8]) -> Option<usize> {
    let mut depth = None;
    // Failing at the schema spares a walk over the row groups.
    Thrift(footer).fields(|thrift, id, kind| {
        if id != 2 {
            return thrift.skip(kind, 0);
        }
        depth = thrift.tree_depth().filter(|_| kind == LIST);
        None
    });
    depth
}

/// Whether a footer names an algorithm of encryption.
pub(in crate::parquet) fn names_encryption(footer: &[u8]) -> bool {
    let mut is_named = false;
    Thrift(footer).fields(|thrift, id, kind| {
        is_named |= (id, kind) == (8, STRUCT);
        thrift.skip(kind, 0)
    });
    is_named
}

/// Takes an unsigned LEB128 number from the front of `bytes`.
#[inline(always)]
pub(in crate::parquet) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// A signed varint, whose lowest bit is its sign.
pub(super) fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|coded| (coded >> 1) as i64 ^ -((coded & 1) as i64))
}

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

const MAX_DEPTH: usize = 8;

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn signed(&mut self) -> Option<i64> {
        zigzag(&mut self.0)
    }

    /// An `i32` that may not be negative.
    fn size(&mut self) -> Option<usize> {
        i32::try_from(self.signed()?).ok()?.try_into().ok()
    }

    /// Calls `read` with the id and kind of each field of a struct. It must consume the value.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, i64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0i64;
        loop {
            let byte = *self.0.split_off_first()?;
            id = match byte >> 4 {
                _ if byte == 0 => return Some(()),
                0 => self.signed()?,
                delta => id.checked_add(delta.into())?,
            };
            read(self, id, byte & 0xF)?;
        }
    }

    /// The sizes and booleans of a struct, by field id.
    fn numbers(&mut self) -> Option<[Option<usize>; 8]> {
        let mut numbers = [None; 8];
        self.fields(|thrift, id, kind| {
            match (id, kind) {
                (0..8, I32) => numbers[id as usize] = Some(thrift.size()?),
                (0..8, TRUE | FALSE) => numbers[id as usize] = Some((kind == TRUE).into()),
                _ => thrift.skip(kind, 1)?,
            }
            Some(())
        })?;
        Some(numbers)
    }

    /// The kind and the number of a list's items.
    fn list(&mut self) -> Option<(u8, u64)> {
        let byte = *self.0.split_off_first()?;
        Some((byte & 0xF, if byte >> 4 == 0xF { varint(&mut self.0)? } else { (byte >> 4).into() }))
    }

    /// The depth of a list of schema elements, in which each group is followed by its children.
    fn tree_depth(&mut self) -> Option<usize> {
        let (STRUCT, count) = self.list()? else { return None };
        // How many children each open group still lacks.
        let (mut lacking, mut depth) = (Vec::<usize>::new(), 0);
        for _ in 0..count {
            let mut children = 0;
            self.fields(|thrift, id, kind| match (id, kind) {
                (5, I32) => thrift.size().map(|size| children = size),
                (1..=3 | 6..=9, I32) | (4, BINARY) | (10, STRUCT) | (11..=0x7FFF, _) => thrift.skip(kind, 1),
                _ => None,
            })?;
            if let Some(siblings) = lacking.last_mut() {
                *siblings -= 1;
            }
            lacking.push(children);
            depth = depth.max(lacking.len());
            while lacking.pop_if(|children| *children == 0).is_some() {}
        }
        lacking.is_empty().then_some(depth)
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let len = match kind {
            _ if depth > MAX_DEPTH => return None,
            TRUE | FALSE => 0,
            BYTE => 1,
            DOUBLE => 8,
            I16 | I32 | I64 => varint(&mut self.0).map(|_| 0)?,
            BINARY => varint(&mut self.0)?.try_into().ok()?,
            STRUCT => return self.fields(|thrift, _, kind| thrift.skip(kind, depth + 1)),
            LIST | SET => {
                let (kind, count) = self.list()?;
                // In a list, a boolean takes a byte.
                let kind = if matches!(kind, TRUE | FALSE) { BYTE } else { kind };
                return (0..count).try_for_each(|_| self.skip(kind, depth + 1));
            }
            _ => return None,
        };
        self.0.split_off(..len).map(drop)
    }
}
