//! Reads the schema of an Arrow file, which Parquet files hold too.
//!
//! Polars writes integers of 128 bits, which Arrow does not have. They are read as sixteen bytes, and then amended.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::{self, root_as_footer, root_as_message};
use querna_expr::types::leaves::children;
use querna_source::Failure;

use crate::amend::{Amendment, Amendments};
use crate::error::Attempt;

/// What a schema lies in.
#[derive(Clone, Copy)]
pub(crate) enum Holder {
    Footer,
    Message,
}

/// The columns as Arrow's decoders are to read them.
#[derive(Debug)]
pub(crate) struct Stored {
    pub schema: SchemaRef,
    /// For each leaf of each column.
    pub leaves: Vec<Vec<Option<Amendment>>>,
}

impl Holder {
    fn schema(self, bytes: &[u8]) -> Attempt<ipc::Schema<'_>> {
        let schema = match self {
            Self::Footer => root_as_footer(bytes).map(|footer| footer.schema()),
            Self::Message => root_as_message(bytes).map(|message| message.header_as_schema()),
        };
        Ok(schema.map_err(|error| format!("its schema is damaged: {error}"))?.ok_or("it has no schema")?)
    }

    /// Leaves `bytes` with a schema that Arrow's decoders take.
    pub(crate) fn read(self, bytes: &mut [u8]) -> Attempt<Stored> {
        let declared = self.schema(bytes)?;
        if !declared.endianness().equals_to_target_endianness() {
            return Err(Failure::unsupported("its byte order, big-endian, is not supported").into());
        }
        let (mut leaves, mut edits) = (Vec::new(), Vec::new());
        for field in declared.fields().into_iter().flatten() {
            leaves.push(Vec::new());
            find_wide_integers(field, leaves.last_mut().ok_or("it has no columns")?, &mut edits);
        }
        for (offset, byte) in edits {
            *bytes.get_mut(offset).ok_or("its schema is damaged")? = byte;
        }
        let schema = try_fb_to_schema(self.schema(bytes)?)?;
        if let Some(field) = schema.fields().iter().find(|field| !is_well_formed(field.data_type())) {
            return Err(format!("the type of column {:?} is damaged: {}", field.name(), field.data_type()).into());
        }
        Ok(Stored { schema: Arc::new(schema), leaves })
    }
}

impl Stored {
    /// For each column.
    pub(super) fn amendments(&self) -> Vec<Option<Amendments>> {
        let columns = self.schema.fields().iter().zip(&self.leaves);
        columns.map(|(field, leaves)| Amendments::of(field, leaves.clone())).collect()
    }
}

/// An integer's number of bits lies where a fixed binary's number of bytes does, so two edits make one the other.
fn find_wide_integers(field: ipc::Field, leaves: &mut Vec<Option<Amendment>>, edits: &mut Vec<(usize, u8)>) {
    let is_opaque =
        field.dictionary().is_some() || matches!(field.type_type(), ipc::Type::Union | ipc::Type::RunEndEncoded);
    if let Some(children) = field.children().filter(|children| !children.is_empty() && !is_opaque) {
        return children.iter().for_each(|child| find_wide_integers(child, leaves, edits));
    }
    let wide = field.type_as_int().filter(|integer| integer.bitWidth() == 128);
    leaves.push(wide.map(|integer| Amendment::WideInteger { is_signed: integer.is_signed() }));
    if let Some(integer) = wide {
        let kind = field._tab.loc() + usize::from(field._tab.vtable().get(ipc::Field::VT_TYPE_TYPE));
        let width = integer._tab.loc() + usize::from(integer._tab.vtable().get(ipc::Int::VT_BITWIDTH));
        edits.extend([(kind, ipc::Type::FixedSizeBinary.0), (width, 16)]);
    }
}

/// Whether a type keeps the rules of the format that Arrow's kernels assume, but its reader does not check.
fn is_well_formed(data_type: &DataType) -> bool {
    use DataType::*;
    let holds = |field: &FieldRef| is_well_formed(field.data_type());
    let is_sound = match data_type {
        Map(entries, _) => matches!(entries.data_type(), Struct(pair) if pair.len() == 2),
        RunEndEncoded(ends, values) => ends.data_type().is_run_ends_type() && holds(values),
        FixedSizeBinary(size) | FixedSizeList(_, size) => *size >= 0,
        Union(fields, _) => fields.iter().all(|(_, field)| holds(field)),
        Dictionary(_, values) => is_well_formed(values),
        _ => true,
    };
    is_sound && children(data_type).iter().all(holds)
}
