//! ENUM: one of a fixed list of labels, held as its position in that list, by which it also orders.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, UInt32Array};
use arrow::compute::{TakeOptions, take};
use arrow::datatypes::DataType;
use hashbrown::HashMap;

use super::field::Mark;
use super::{Rules, Type};
use crate::args::Args;
use crate::cast::{self, Conversion};
use crate::{Error, Result};

/// The labels of an ENUM, in their order.
#[derive(Debug)]
pub struct Labels {
    texts: ArrayRef,
    codes: OnceLock<HashMap<Box<str>, u32, ahash::RandomState>>,
}

impl Type {
    /// The ENUM of these labels, which must be distinct.
    pub fn enumeration<'a>(labels: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let labels = Labels::new(labels);
        let repeated = labels.iter().zip(0..).find(|&(label, code)| labels.code(label) != Some(code));
        if let Some((label, _)) = repeated {
            return Err(Error::Type(format!("an ENUM cannot have the label '{label}' twice")));
        }
        Ok(Self::Enum(labels.into()))
    }
}

impl Labels {
    fn new<'a>(labels: impl IntoIterator<Item = &'a str>) -> Self {
        Self { texts: Arc::new(StringViewArray::from_iter_values(labels)), codes: OnceLock::new() }
    }

    /// The labels, as an array of text.
    pub(crate) fn texts(&self) -> &ArrayRef {
        &self.texts
    }

    /// The labels, in their order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.texts.as_string_view().iter().flatten()
    }

    /// The position of a label.
    pub(crate) fn code(&self, label: &str) -> Option<u32> {
        self.codes.get_or_init(|| self.iter().map(Box::from).zip(0..).collect()).get(label).copied()
    }

    /// The type of the positions.
    pub(crate) fn code_type(&self) -> Type {
        match self.texts.len() {
            ..=0xFF => Type::UInt8,
            0x100..=0xFFFF => Type::UInt16,
            _ => Type::UInt32,
        }
    }

    /// Each label after its number of bytes and a semicolon, as Polars writes them.
    pub(super) fn encoded(&self) -> String {
        self.iter().map(|label| format!("{};{label}", label.len())).collect()
    }

    pub(super) fn decode(mut encoded: &str) -> Option<Self> {
        let mut labels = Vec::new();
        while !encoded.is_empty() {
            let (length, rest) = encoded.split_once(';')?;
            let label;
            (label, encoded) = rest.split_at_checked(length.parse().ok()?)?;
            labels.push(label);
        }
        Some(Self::new(labels))
    }
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.iter().eq(other.iter())
    }
}

impl Eq for Labels {}

impl Hash for Labels {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.texts.len().hash(state);
    }
}

impl Rules for Labels {
    fn name(&self) -> Cow<'static, str> {
        let quoted: Vec<_> = self.iter().map(|label| format!("'{}'", label.replace('\'', "''"))).collect();
        format!("ENUM({})", quoted.join(", ")).into()
    }

    fn physical(&self) -> DataType {
        self.code_type().physical()
    }

    fn mark(&self) -> Mark {
        Mark::Labels(self.encoded())
    }

    fn cast_to(&self, to: &Type) -> Option<Conversion> {
        cast::is_possible(&Type::Text, to).then_some(by_label)
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        (*from == Type::Text).then_some(from_text)
    }

    fn meets(&self, other: &Type) -> Option<Type> {
        other.is_textual().then_some(Type::Text)
    }

    fn stand_in(&self) -> Option<Type> {
        Some(Type::Text)
    }
}

fn labels_of(data_type: &Type) -> Result<&Labels> {
    if let Type::Enum(labels) = data_type {
        Ok(labels)
    } else {
        Err(Error::Internal(format!("{data_type} is no ENUM")))
    }
}

/// Converts the labels or the rows, whichever are fewer.
fn by_label(args: &Args) -> Result<ArrayRef> {
    let texts = labels_of(&args.types[0])?.texts();
    // Codes may come from a damaged file.
    let of_rows = |values: &ArrayRef| take(values, &args.arrays[0], Some(TakeOptions { check_bounds: true }));
    let convert = |texts: &ArrayRef| cast::cast(texts, &Type::Text, args.data_type, true);
    if texts.len() <= args.rows { Ok(of_rows(&convert(texts)?)?) } else { convert(&of_rows(texts)?) }
}

fn from_text(args: &Args) -> Result<ArrayRef> {
    let labels = labels_of(args.data_type)?;
    let codes: UInt32Array = args.arrays[0].as_string_view().iter().map(|text| labels.code(text?)).collect();
    Ok(arrow::compute::cast(&codes, &labels.physical())?)
}
