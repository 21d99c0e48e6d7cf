//! How one cell is stored, and the Arrow type that it is read as.

mod decode;
mod float;
pub(crate) mod numpy;
mod text;

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};

pub(crate) use self::float::Float;
pub(crate) use self::text::utf8_or_latin_1;
pub(crate) use self::text::{Heap, NoHeap};

/// A fill value is built whenever an array is listed, so an element is bounded far below a chunk.
pub(crate) const MAX_ELEMENT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Little,
    Big,
}

impl Order {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// Reads up to 16 bytes as an unsigned number.
    pub fn read(self, bytes: &[u8]) -> u128 {
        let append = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, append),
            Self::Big => bytes.iter().fold(0, append),
        }
    }

    /// Puts numbers of `size` bytes, which are in the host's order, in this one.
    pub fn arrange(self, mut bytes: Vec<u8>, size: usize) -> Vec<u8> {
        if self != Self::NATIVE {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        bytes
    }

    /// The low `size` bytes of `bits`.
    pub fn write(self, bits: u128, size: usize) -> Vec<u8> {
        match self {
            Self::Little => bits.to_le_bytes()[..size].to_vec(),
            Self::Big => bits.to_be_bytes()[16 - size..].to_vec(),
        }
    }
}

/// An integer of `precision` bits, `offset` bits up in a word of at most 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Integer {
    pub size: usize,
    pub order: Order,
    pub signed: bool,
    pub offset: u32,
    pub precision: u32,
}

impl Integer {
    pub fn new(size: usize, order: Order, signed: bool) -> Self {
        Self { size, order, signed, offset: 0, precision: 8 * size as u32 }
    }

    pub fn read(&self, bytes: &[u8]) -> i128 {
        let spare = 128 - self.precision;
        let top_aligned = self.order.read(bytes) >> self.offset << spare;
        if self.signed { top_aligned as i128 >> spare } else { (top_aligned >> spare) as i128 }
    }

    fn data_type(&self) -> DataType {
        match (self.size, self.signed) {
            (1, true) => DataType::Int8,
            (2, true) => DataType::Int16,
            (3 | 4, true) => DataType::Int32,
            (_, true) => DataType::Int64,
            (1, false) => DataType::UInt8,
            (2, false) => DataType::UInt16,
            (3 | 4, false) => DataType::UInt32,
            (_, false) => DataType::UInt64,
        }
    }
}

/// What fills a fixed-length string after its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Padding {
    /// A zero byte, then anything.
    Terminated,
    Zeros,
    Spaces,
}

/// The step of a NumPy `datetime64` or `timedelta64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tick {
    Nanoseconds(i128),
    Months(i128),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub name: String,
    pub offset: usize,
    pub element: Element,
}

/// A stored type. Sizes are never zero, and members lie within their compound.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Element {
    Boolean,
    Integer(Integer),
    Float(Float),
    Complex(Float),
    /// A count of ticks since 1970, decoded as that integer.
    Instant(Order, Tick),
    /// A count of ticks, decoded as that integer.
    Duration(Order, Tick),
    Text {
        size: usize,
        padding: Padding,
    },
    Utf32 {
        size: usize,
        order: Order,
    },
    Opaque {
        size: usize,
    },
    /// Names, sorted by value.
    Enum {
        base: Integer,
        names: Vec<(i128, String)>,
    },
    Compound {
        size: usize,
        members: Vec<Member>,
    },
    Repeated {
        count: usize,
        item: Box<Element>,
    },
    /// For this and the next two, `size` is that of the reference which stands in the chunk.
    VariableText {
        size: usize,
    },
    VariableBytes {
        size: usize,
    },
    VariableList {
        size: usize,
        item: Box<Element>,
    },
    /// Text of fixed or variable length whose bytes are ISO 8859-1 rather than UTF-8.
    Latin1(Box<Element>),
    Unsupported {
        size: usize,
        description: String,
    },
}

impl Element {
    pub fn size(&self) -> usize {
        match self {
            Self::Boolean => 1,
            Self::Latin1(text) => text.size(),
            Self::Integer(integer) | Self::Enum { base: integer, .. } => integer.size,
            Self::Float(float) => float.size,
            Self::Complex(float) => 2 * float.size,
            Self::Instant(..) | Self::Duration(..) => 8,
            Self::Repeated { count, item } => count * item.size(),
            Self::Text { size, .. }
            | Self::Utf32 { size, .. }
            | Self::Opaque { size }
            | Self::Compound { size, .. }
            | Self::VariableText { size }
            | Self::VariableBytes { size }
            | Self::VariableList { size, .. }
            | Self::Unsupported { size, .. } => *size,
        }
    }

    /// The type of what [`Element::decode`] gives.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer(integer) => integer.data_type(),
            Self::Float(float) => float.data_type(),
            Self::Complex(float) => DataType::Struct(fields(&complex_members(float))),
            Self::Instant(..) | Self::Duration(..) => DataType::Int64,
            Self::Text { .. }
            | Self::Utf32 { .. }
            | Self::Enum { .. }
            | Self::VariableText { .. }
            | Self::Latin1(_) => DataType::Utf8View,
            Self::Opaque { .. } | Self::VariableBytes { .. } => DataType::BinaryView,
            Self::Compound { members, .. } => DataType::Struct(fields(members)),
            Self::Repeated { item, .. } | Self::VariableList { item, .. } => DataType::List(item_field(item)),
            Self::Unsupported { .. } => DataType::Null,
        }
    }

    /// This type with all its text in Latin-1.
    pub fn in_latin_1(self) -> Self {
        match self {
            Self::Text { .. } | Self::VariableText { .. } => Self::Latin1(Box::new(self)),
            Self::Compound { size, members } => {
                let members = members.into_iter().map(|it| Member { element: it.element.in_latin_1(), ..it });
                Self::Compound { size, members: members.collect() }
            }
            Self::Repeated { count, item } => Self::Repeated { count, item: Box::new(item.in_latin_1()) },
            Self::VariableList { size, item } => Self::VariableList { size, item: Box::new(item.in_latin_1()) },
            other => other,
        }
    }

    /// The description of a part of this type that cannot be read, if it has one.
    pub fn unsupported(&self) -> Option<&str> {
        match self {
            Self::Unsupported { description, .. } => Some(description),
            Self::Compound { members, .. } => members.iter().find_map(|member| member.element.unsupported()),
            Self::Repeated { item, .. } | Self::VariableList { item, .. } => item.unsupported(),
            _ => None,
        }
    }
}

fn complex_members(float: &Float) -> [Member; 2] {
    [("re", 0), ("im", float.size)].map(|(name, offset)| Member {
        name: name.into(),
        offset,
        element: Element::Float(*float),
    })
}

fn fields(members: &[Member]) -> Fields {
    members.iter().map(|member| Field::new(&member.name, member.element.data_type(), true)).collect()
}

fn item_field(item: &Element) -> Arc<Field> {
    Arc::new(Field::new_list_field(item.data_type(), true))
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => write!(f, "bool"),
            Self::Integer(integer) => write!(f, "{}int{}", if integer.signed { "" } else { "u" }, integer.precision),
            Self::Float(float) => write!(f, "float{}", float.precision()),
            Self::Complex(float) => write!(f, "complex{}", 2 * float.precision()),
            Self::Instant(..) => write!(f, "datetime64"),
            Self::Duration(..) => write!(f, "timedelta64"),
            Self::Text { size, .. } => write!(f, "string({size})"),
            Self::Utf32 { size, .. } => write!(f, "string({})", size / 4),
            Self::Opaque { size } => write!(f, "bytes({size})"),
            Self::Enum { names, .. } => {
                write!(f, "enum({})", names.iter().map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", "))
            }
            Self::Compound { members, .. } => {
                let members: Vec<_> =
                    members.iter().map(|member| format!("{} {}", member.name, member.element)).collect();
                write!(f, "compound({})", members.join(", "))
            }
            Self::Repeated { count, item } => write!(f, "{item}[{count}]"),
            Self::Latin1(text) => text.fmt(f),
            Self::VariableText { .. } => write!(f, "string"),
            Self::VariableBytes { .. } => write!(f, "bytes"),
            Self::VariableList { item, .. } => write!(f, "{item}[]"),
            Self::Unsupported { description, .. } => write!(f, "unsupported: {description}"),
        }
    }
}
