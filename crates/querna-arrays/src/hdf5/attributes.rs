//! The attributes of an object, in its header or in a heap of their own.

use arrow::array::{ArrayRef, AsArray};
use rust_hdf5::format::fractal_heap::FractalHeapHeader;
use rust_hdf5::format::messages::attr_info::AttributeInfoMessage;
use rust_hdf5::format::messages::dataspace::DataspaceMessage;
use rust_hdf5::format::messages::{MSG_ATTR_INFO, MSG_ATTRIBUTE, MSG_DATASPACE, MSG_DATATYPE, MSG_FLAG_SHARED};

use super::datatype;
use super::file::{File, GlobalHeap, name_at};
use super::object::{Object, heap_object, message_from_table, shared_message, tree_records};
use crate::element::{Element, Heap};
use crate::error::{Fault, unsupported};
use crate::model::{Attribute, AttributeKind, Attributes};
use crate::values;

/// Attributes that only record which dimensions an array has. `arrays()` shows those by name.
const BOOKKEEPING: [&str; 4] = ["DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"];

/// An object's attributes, parsed only as far as their names.
pub(super) struct StoredAttributes<'a> {
    file: &'a File,
    attributes: Vec<Stored>,
}

struct Stored {
    name: String,
    flags: u8,
    datatype: Vec<u8>,
    dataspace: Vec<u8>,
    data: Vec<u8>,
}

impl<'a> StoredAttributes<'a> {
    pub fn read(file: &'a File, object: &Object) -> Result<Self, Fault> {
        let mut messages = object.all(file, MSG_ATTRIBUTE).collect::<Result<Vec<_>, _>>()?;
        if let Some(message) = object.first(file, MSG_ATTR_INFO)?
            && let (info, _) = AttributeInfoMessage::decode(&message, file.sizes())?
            && info.is_dense()
        {
            let heap = file.parse(|blocks| FractalHeapHeader::read(info.fractal_heap_address, file.sizes(), blocks))?;
            let (records, size) = tree_records(file, info.name_btree_address)?;
            for record in records.chunks_exact(size) {
                let mut cursor = file.cursor(record);
                let (id, is_shared) = (cursor.take(8)?, cursor.take(1)?[0] & MSG_FLAG_SHARED != 0);
                messages.push(match is_shared {
                    true => message_from_table(file, MSG_ATTRIBUTE, id)?,
                    false => heap_object(file, &heap, id)?,
                });
            }
        }
        let mut attributes =
            messages.iter().map(|message| Stored::parse(file, message)).collect::<Result<Vec<_>, _>>()?;
        attributes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { file, attributes })
    }

    /// An attribute that cannot be decoded says so in place of its value, and spoils no other.
    pub fn decode(&self) -> Attributes {
        let mut heap = GlobalHeap::new(self.file);
        let shown = self.attributes.iter().filter(|stored| !BOOKKEEPING.contains(&stored.name.as_str()));
        let decode = |stored: &Stored| {
            let name = || stored.name.clone();
            let decoded = stored.values(self.file, &mut heap).and_then(|cells| values::attribute(name(), &cells));
            let failed = |fault| Attribute {
                kind: AttributeKind::Unreadable,
                ..Attribute::of_text(name(), format!("<{fault}>"))
            };
            decoded.unwrap_or_else(failed)
        };
        Attributes(shown.map(decode).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn integers(&self, name: &str) -> Result<Vec<i128>, Fault> {
        let numbers = self.values(name)?.map(|cells| values::numbers(&cells)).unwrap_or_default();
        Ok(numbers.into_iter().filter_map(|number| number.as_integer()).collect())
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>, Fault> {
        let cells = self.values(name)?;
        let texts = cells.as_ref().and_then(|cells| cells.as_string_view_opt());
        Ok(texts.into_iter().flatten().flatten().map(str::to_owned).collect())
    }

    /// The address of the first dimension scale attached to each axis.
    pub fn scales(&self) -> Result<Vec<Option<u64>>, Fault> {
        let Some(stored) = self.get("DIMENSION_LIST") else { return Ok(Vec::new()) };
        let (Element::VariableList { size, item }, lists) = stored.cells(self.file)? else { return Ok(Vec::new()) };
        if item.size() != self.file.address_size() {
            return Err(unsupported!("dimension scales attached by HDF5 1.12's references are not supported"));
        }
        let mut heap = GlobalHeap::new(self.file);
        let first = |list| Ok(self.file.cursor(heap.follow(list, item.size())?).address().ok().flatten());
        lists.chunks_exact(size).map(first).collect()
    }

    /// The address of each dataset that this scale is attached to, with the number of its axis.
    pub fn attached(&self) -> Result<Vec<(u64, usize)>, Fault> {
        let Some(stored) = self.get("REFERENCE_LIST") else { return Ok(Vec::new()) };
        let (Element::Compound { size, members }, entries) = stored.cells(self.file)? else { return Ok(Vec::new()) };
        let [dataset, axis] = &members[..] else { return Ok(Vec::new()) };
        let Element::Integer(number) = axis.element else { return Ok(Vec::new()) };
        let user = |entry: &[u8]| {
            let address = self.file.cursor(&entry[dataset.offset..]).address().ok()??;
            Some((address, usize::try_from(number.read(&entry[axis.offset..][..number.size])).ok()?))
        };
        Ok(entries.chunks_exact(size).filter_map(user).collect())
    }

    fn get(&self, name: &str) -> Option<&Stored> {
        self.attributes.iter().find(|stored| stored.name == name)
    }

    fn values(&self, name: &str) -> Result<Option<ArrayRef>, Fault> {
        self.get(name).map(|stored| stored.values(self.file, &mut GlobalHeap::new(self.file))).transpose()
    }
}

impl Stored {
    fn parse(file: &File, message: &[u8]) -> Result<Self, Fault> {
        let mut cursor = file.cursor(message);
        let (version, flags) = (cursor.take(1)?[0], cursor.take(1)?[0]);
        let sizes = [cursor.count(2)?, cursor.count(2)?, cursor.count(2)?];
        cursor.take(usize::from(version >= 3))?;
        let (alignment, flags) = if version == 1 { (8, 0) } else { (1, flags) };
        let [name, datatype, dataspace] = sizes.map(|size| cursor.take(size.next_multiple_of(alignment)));
        let (datatype, dataspace) = (datatype?.to_vec(), dataspace?.to_vec());
        Ok(Self { name: name_at(name?, 0)?, flags, datatype, dataspace, data: cursor.rest.to_vec() })
    }

    fn cells(&self, file: &File) -> Result<(Element, &[u8]), Fault> {
        let message = |body: &[u8], shared_flag: u8, kind| match self.flags & shared_flag {
            0 => Ok(body.to_vec()),
            _ => shared_message(file, kind, body),
        };
        let element = datatype::parse(file.cursor(&message(&self.datatype, 1, MSG_DATATYPE)?))?;
        let (space, _) = DataspaceMessage::decode(&message(&self.dataspace, 2, MSG_DATASPACE)?, file.sizes())?;
        let count = space.dims.iter().fold(u64::from(!space.is_null()), |count, &len| count.saturating_mul(len));
        let bytes = file.cursor(&self.data).take(usize::try_from(count)?.saturating_mul(element.size()))?;
        Ok((element, bytes))
    }

    fn values(&self, file: &File, heap: &mut GlobalHeap) -> Result<ArrayRef, Fault> {
        let (element, bytes) = self.cells(file)?;
        match element.unsupported() {
            Some(description) => Err(unsupported!("{description}")),
            None => element.decode_metadata(bytes.to_vec(), heap),
        }
    }
}
