//! Object headers: the lists of messages that describe every group and dataset.

use std::collections::{HashSet, VecDeque};

use rust_hdf5::format::chunk_index::btree_v2::{Bt2Header, collect_btree_v2_records};
use rust_hdf5::format::fractal_heap::{FractalHeapHeader, HeapId, read_object};
use rust_hdf5::format::messages::{MSG_FLAG_SHARED, MSG_OBJ_HEADER_CONTINUATION, MSG_SHARED_MESSAGE_TABLE};
use rust_hdf5::format::sohm::{SharedLocation, SharedMessagePointer, SohmMasterTable};

use super::file::File;
use crate::error::{Fault, ensure, fault};

pub(super) struct Object {
    messages: Vec<Message>,
}

struct Message {
    kind: u16,
    is_shared: bool,
    body: Vec<u8>,
}

impl Object {
    pub fn read(file: &File, address: u64) -> Result<Self, Fault> {
        let prefix = file.read_up_to(address, 40)?;
        let mut cursor = file.cursor(&prefix);
        let is_old = !prefix.starts_with(b"OHDR");
        // `gap` is what lies between a message's flags and its body.
        let (first, gap) = if is_old {
            ensure!(cursor.take(8)?[0] == 1, "the object header at address {address} is damaged");
            (file.read(address + 16, cursor.number(4)?)?, 3)
        } else {
            let flags = cursor.take(6)?[5];
            cursor.take(if flags & 0x20 != 0 { 16 } else { 0 } + if flags & 0x10 != 0 { 4 } else { 0 })?;
            let len = usize::try_from(cursor.number(1 << (flags & 3))?)?;
            let start = prefix.len() - cursor.rest.len();
            let mut block = file.read_checked(address, start.saturating_add(len), "OHDR")?;
            (block.split_off(start), if flags & 4 != 0 { 2 } else { 0 })
        };
        let kind_size = if is_old { 2 } else { 1 };

        let (mut blocks, mut seen, mut messages) = (VecDeque::from([first]), HashSet::new(), Vec::new());
        while let Some(block) = blocks.pop_front() {
            let mut cursor = file.cursor(&block);
            while cursor.rest.len() >= kind_size + 3 + gap {
                let (kind, len, flags) = (cursor.number(kind_size)? as u16, cursor.count(2)?, cursor.take(1 + gap)?[0]);
                let body = cursor.take(len)?;
                if kind != MSG_OBJ_HEADER_CONTINUATION {
                    messages.push(Message { kind, is_shared: flags & MSG_FLAG_SHARED != 0, body: body.to_vec() });
                    continue;
                }
                let mut body = file.cursor(body);
                let (next, len) = (body.required_address()?, body.length()?);
                ensure!(seen.insert(next) && len >= 8, "the object header at address {address} is damaged");
                blocks.push_back(match is_old {
                    true => file.read(next, len)?,
                    false => file.read_checked(next, usize::try_from(len)? - 4, "OCHK")?.split_off(4),
                });
            }
        }
        Ok(Self { messages })
    }

    pub fn has(&self, kind: u16) -> bool {
        self.messages.iter().any(|message| message.kind == kind)
    }

    /// The bodies of the messages of one kind, fetched from elsewhere if they are shared.
    pub fn all<'a>(&'a self, file: &'a File, kind: u16) -> impl Iterator<Item = Result<Vec<u8>, Fault>> {
        self.messages.iter().filter(move |message| message.kind == kind).map(move |message| match message.is_shared {
            true => shared_message(file, kind, &message.body),
            false => Ok(message.body.clone()),
        })
    }

    pub fn first(&self, file: &File, kind: u16) -> Result<Option<Vec<u8>>, Fault> {
        self.all(file, kind).next().transpose()
    }

    /// The first message of a kind that is stored in place. Following only these keeps sharing free of cycles.
    fn into_own(self, kind: u16) -> Result<Vec<u8>, Fault> {
        let message = self.messages.into_iter().find(|message| message.kind == kind && !message.is_shared);
        message.map(|message| message.body).ok_or_else(|| fault!("a shared message of type {kind} is missing"))
    }
}

/// Follows a pointer to a named datatype, or into the file's table of shared messages.
pub(super) fn shared_message(file: &File, kind: u16, pointer: &[u8]) -> Result<Vec<u8>, Fault> {
    let pointer = SharedMessagePointer::decode(pointer, file.sizes())?;
    match pointer.location {
        SharedLocation::Sohm => message_from_table(file, kind, &pointer.heap_id),
        _ => Object::read(file, pointer.oh_addr)?.into_own(kind),
    }
}

pub(super) fn message_from_table(file: &File, kind: u16, id: &[u8]) -> Result<Vec<u8>, Fault> {
    let missing = || fault!("the table of shared messages is missing");
    let extension = Object::read(file, file.superblock.extension.ok_or_else(missing)?)?;
    let message = extension.into_own(MSG_SHARED_MESSAGE_TABLE)?;
    let mut cursor = file.cursor(&message);
    let (_version, address, indexes) = (cursor.take(1)?, cursor.required_address()?, cursor.take(1)?[0]);
    let table = file.read_up_to(address, 8 + 32 * u64::from(indexes))?;
    let heap = SohmMasterTable::decode(&table, file.sizes(), indexes)?.heap_addr(kind).ok_or_else(missing)?;
    heap_object(file, &file.parse(|blocks| FractalHeapHeader::read(heap, file.sizes(), blocks))?, id)
}

pub(super) fn heap_object(file: &File, heap: &FractalHeapHeader, id: &[u8]) -> Result<Vec<u8>, Fault> {
    file.parse(|blocks| read_object(&HeapId::parse(id, heap, file.sizes())?, heap, file.sizes(), blocks))
}

/// The records of a version 2 B-tree, end to end, and the size of each.
pub(super) fn tree_records(file: &File, address: u64) -> Result<(Vec<u8>, usize), Fault> {
    let header = Bt2Header::decode(&file.read(address, Bt2Header::disk_size(file.sizes()) as u64)?, file.sizes())?;
    ensure!(header.record_size > 0, "the B-tree at address {address} is damaged");
    Ok((file.parse(|blocks| collect_btree_v2_records(&header, file.sizes(), blocks))?, header.record_size.into()))
}

/// Calls `visit` with the key and the address of each leaf entry of a version 1 B-tree, in order.
pub(super) fn walk_old_tree(
    file: &File,
    root: u64,
    key_size: usize,
    mut visit: impl FnMut(&[u8], u64) -> Result<(), Fault>,
) -> Result<(), Fault> {
    const TYPICAL_ENTRIES: usize = 64;
    let (header_size, entry_size) = (8 + 2 * file.address_size(), key_size + file.address_size());
    let (mut pending, mut seen) = (vec![root], HashSet::new());
    while let Some(address) = pending.pop() {
        ensure!(seen.insert(address), "the B-tree at address {root} has a cycle");
        let header = file.read_signed(address, header_size, "TREE")?;
        let (is_leaf, count) = (header[5] == 0, file.cursor(&header[6..]).count(2)?);
        let entries = file.read(address + header_size as u64, (count * entry_size) as u64)?;
        let first_child = pending.len();
        for entry in entries.chunks_exact(entry_size) {
            let child = file.cursor(&entry[key_size..]).required_address()?;
            if is_leaf { visit(&entry[..key_size], child)? } else { pending.push(child) }
        }
        file.expect(&pending[first_child..], (header_size + TYPICAL_ENTRIES * entry_size) as u64)?;
        pending[first_child..].reverse();
    }
    Ok(())
}
