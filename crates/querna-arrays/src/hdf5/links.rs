//! The members of a group, from any of the three ways that HDF5 stores them.

use rust_hdf5::format::dense_link::read_dense_links;
use rust_hdf5::format::messages::link::LinkMessage;
use rust_hdf5::format::messages::link_info::LinkInfoMessage;
use rust_hdf5::format::messages::{MSG_LINK, MSG_LINK_INFO, MSG_SYMBOL_TABLE};

use super::file::{File, name_at};
use super::object::{Object, walk_old_tree};
use crate::error::Fault;

/// The links of a group in their own order, which can also be found by name.
pub(super) struct Links {
    all: Vec<LinkMessage>,
    by_name: Vec<usize>,
}

impl Links {
    pub fn new(all: Vec<LinkMessage>) -> Self {
        let mut by_name = Vec::from_iter(0..all.len());
        by_name.sort_by_key(|&number| &all[number].name);
        Self { all, by_name }
    }

    pub fn iter(&self) -> impl Iterator<Item = &LinkMessage> {
        self.all.iter()
    }

    pub fn named(&self, name: &str) -> Option<&LinkMessage> {
        let first = self.by_name.partition_point(|&number| self.all[number].name.as_str() < name);
        self.by_name.get(first).map(|&number| &self.all[number]).filter(|link| link.name == name)
    }
}

pub(super) fn is_group(object: &Object) -> bool {
    object.has(MSG_SYMBOL_TABLE) || object.has(MSG_LINK_INFO)
}

/// In order of creation where the file records it, and otherwise by name.
pub(super) fn read(file: &File, group: &Object) -> Result<Vec<LinkMessage>, Fault> {
    let mut links = Vec::new();
    for message in group.all(file, MSG_LINK) {
        links.push(LinkMessage::decode(&message?, file.sizes())?.0);
    }
    if let Some(message) = group.first(file, MSG_LINK_INFO)? {
        let (info, _) = LinkInfoMessage::decode(&message, file.sizes())?;
        if info.is_dense() {
            links.extend(file.parse(|blocks| read_dense_links(&info, file.sizes(), blocks)?.whole())?);
        }
    }
    if let Some(message) = group.first(file, MSG_SYMBOL_TABLE)? {
        let mut cursor = file.cursor(&message);
        let (tree, names) = (cursor.required_address()?, file.local_heap(cursor.required_address()?)?);
        walk_old_tree(file, tree, file.length_size(), |_, node| read_symbols(file, node, &names, &mut links))?;
    }
    links.sort_by(|a, b| (a.creation_order, &a.name).cmp(&(b.creation_order, &b.name)));
    Ok(links)
}

fn read_symbols(file: &File, node: u64, names: &[u8], links: &mut Vec<LinkMessage>) -> Result<(), Fault> {
    const SOFT_LINK: u64 = 2;
    let count = file.cursor(&file.read_signed(node, 8, "SNOD")?[6..]).count(2)?;
    let entry_size = file.length_size() + file.address_size() + 24;
    for entry in file.read(node + 8, (count * entry_size) as u64)?.chunks_exact(entry_size) {
        let mut cursor = file.cursor(entry);
        let name = name_at(names, cursor.length()?)?;
        let (address, cache_type, _reserved) = (cursor.address()?, cursor.number(4)?, cursor.take(4)?);
        links.push(match address {
            Some(address) if cache_type != SOFT_LINK => LinkMessage::hard(&name, address),
            _ => LinkMessage::soft(&name, &name_at(names, cursor.number(4)?)?),
        });
    }
    Ok(())
}
