//! Lists the stored chunks of a dataset from any of HDF5's six kinds of chunk index.

use rust_hdf5::format::messages::data_layout::{ChunkIndexType, DataLayoutMessage};

use super::file::{Cursor, File, defined};
use super::object::{tree_records, walk_old_tree};
use crate::error::{Fault, ensure, fault};
use crate::model::{Axis, StoredChunk, for_each_position, unravel};

pub(super) struct ChunkIndex {
    pub layout: DataLayoutMessage,
    pub axes: Vec<Axis>,
    /// The array indexes number chunks over the dataset's maximum shape, not its current one.
    pub max_shape: Vec<u64>,
    pub chunk_bytes: u64,
}

impl ChunkIndex {
    pub fn list(&self, file: &File) -> Result<Vec<StoredChunk>, Fault> {
        let (kind, address, single) = match &self.layout {
            DataLayoutMessage::ChunkedV4 { index_type, index_address, single_chunk_filter, .. } => {
                (Some(*index_type), *index_address, single_chunk_filter.as_ref())
            }
            DataLayoutMessage::ChunkedV3 { b_tree_address, .. } => (None, *b_tree_address, None),
            _ => return Err(fault!("the dataset is not chunked")),
        };
        let mut walk = Walk { file, index: self, chunks: Vec::new() };
        let Some(address) = defined(address, file.sizes()) else { return Ok(walk.chunks) };
        match kind {
            None => walk.old_tree(address)?,
            Some(ChunkIndexType::BTreeV2) => walk.new_tree(address)?,
            Some(ChunkIndexType::Implicit) => walk.implicit(address)?,
            Some(ChunkIndexType::FixedArray) => walk.fixed_array(address)?,
            Some(ChunkIndexType::ExtensibleArray) => walk.extensible_array(address)?,
            Some(ChunkIndexType::SingleChunk) => {
                let (size, skipped_codecs) = single.map_or((self.chunk_bytes, 0), |it| (it.nbytes, it.filter_mask));
                walk.chunks.push(StoredChunk {
                    position: vec![0; self.axes.len()],
                    offset: address,
                    size,
                    skipped_codecs,
                    ..StoredChunk::default()
                });
            }
        }
        Ok(walk.chunks)
    }

    fn max_grid(&self) -> Vec<u64> {
        self.axes.iter().zip(&self.max_shape).map(|(axis, len)| len.div_ceil(axis.chunk_len)).collect()
    }

    /// The position of the `number`th chunk of an array index, in which the unlimited axis varies slowest.
    fn position(&self, number: u64) -> Vec<u64> {
        let mut grid = self.max_grid();
        let Some(unlimited) = self.axes.iter().position(|axis| axis.unlimited) else { return unravel(number, &grid) };
        grid[..=unlimited].rotate_right(1);
        let mut position = unravel(number, &grid);
        position[..=unlimited].rotate_left(1);
        position
    }
}

struct Walk<'a> {
    file: &'a File,
    index: &'a ChunkIndex,
    chunks: Vec<StoredChunk>,
}

/// How the fixed and extensible arrays store their entries.
struct Entries {
    size: usize,
    /// A data block with more entries than this is split into pages.
    per_page: u64,
    /// The bytes of a data block before its contents.
    block_prefix: usize,
}

impl Walk<'_> {
    fn old_tree(&mut self, root: u64) -> Result<(), Fault> {
        let (file, axes) = (self.file, &self.index.axes);
        walk_old_tree(file, root, 8 + 8 * (axes.len() + 1), |key, offset| {
            let mut key = file.cursor(key);
            let (size, skipped_codecs) = (key.number(4)?, key.number(4)? as u32);
            let position = axes.iter().map(|axis| {
                let start = key.number(8)?;
                ensure!(start.is_multiple_of(axis.chunk_len), "a chunk starts at {start}, which is off the grid");
                Ok(start / axis.chunk_len)
            });
            self.chunks.push(StoredChunk {
                position: position.collect::<Result<_, _>>()?,
                offset,
                size,
                skipped_codecs,
                ..StoredChunk::default()
            });
            Ok(())
        })
    }

    fn new_tree(&mut self, root: u64) -> Result<(), Fault> {
        let (records, size) = tree_records(self.file, root)?;
        let rank = self.index.axes.len();
        for record in records.chunks_exact(size) {
            let mut cursor = self.file.cursor(record);
            if let Some(chunk) = self.entry(cursor.take(size.saturating_sub(8 * rank))?)? {
                let position = (0..rank).map(|_| cursor.number(8)).collect::<Result<_, _>>()?;
                self.chunks.push(StoredChunk { position, ..chunk });
            }
        }
        Ok(())
    }

    fn implicit(&mut self, address: u64) -> Result<(), Fault> {
        let (grid, size) = (self.index.max_grid(), self.index.chunk_bytes);
        let end = grid.iter().fold(size, |bytes, &side| bytes.saturating_mul(side)).saturating_add(address);
        ensure!(end <= self.file.len(), "the chunks lie beyond the end of the file: it is cut short or damaged");
        let current: Vec<_> =
            self.index.axes.iter().zip(&grid).map(|(axis, &side)| 0..axis.chunk_count().min(side)).collect();
        for_each_position(&current, |position| {
            let number = position.iter().zip(&grid).fold(0, |number, (index, side)| number * side + index);
            let offset = address + number * size;
            self.chunks.push(StoredChunk { position: position.to_vec(), offset, size, ..StoredChunk::default() });
        });
        Ok(())
    }

    fn fixed_array(&mut self, address: u64) -> Result<(), Fault> {
        let file = self.file;
        let header = file.read_checked(address, 8 + file.length_size() + file.address_size(), "FAHD")?;
        let entries = Entries::new(header[6], header[7], 6 + file.address_size())?;
        let mut cursor = file.cursor(&header[8..]);
        let (count, Some(block)) = (cursor.length()?, cursor.address()?) else { return Ok(()) };
        if count <= entries.per_page {
            return self.data_block(&entries, block, "FADB", 0, count);
        }
        let prefix_size = entries.block_prefix + usize::try_from(count.div_ceil(entries.per_page).div_ceil(8))?;
        let prefix = file.read_checked(block, prefix_size, "FADB")?;
        let is_written = |page| bit(&prefix[entries.block_prefix..], page);
        self.pages(&entries, block + prefix_size as u64 + 4, 0, count, &is_written)
    }

    /// The entries lie in the index block, then in ever larger data blocks. Those come in groups: the index block
    /// points to the blocks of the first few groups, and to a super block for each of the rest.
    fn extensible_array(&mut self, address: u64) -> Result<(), Fault> {
        let (file, address_size) = (self.file, self.file.address_size());
        let header = file.read_checked(address, 12 + 6 * file.length_size() + address_size, "EAHD")?;
        let [max_bits, inline, min_entries, min_pointers] = [7, 8, 9, 10].map(|at| usize::from(header[at]));
        ensure!(
            min_entries.is_power_of_two() && min_pointers.is_power_of_two() && (8..=56).contains(&max_bits),
            "the chunk index at address {address} is damaged"
        );
        let entries = Entries::new(header[6], header[11], 6 + address_size + max_bits.div_ceil(8))?;
        let Some(index_block) = file.cursor(&header[header.len() - address_size..]).address()? else { return Ok(()) };

        let groups = 1 + max_bits - min_entries.ilog2() as usize;
        let direct_groups = 2 * min_pointers.ilog2() as usize;
        let pointers = 2 * (min_pointers - 1) + groups.saturating_sub(direct_groups);
        let index_block =
            file.read_checked(index_block, 6 + (1 + pointers) * address_size + inline * entries.size, "EAIB")?;
        let mut cursor = file.cursor(&index_block[6 + address_size..]);
        self.numbered(&entries, cursor.take(inline * entries.size)?, 0)?;

        let mut first = inline as u64;
        for group in 0..groups {
            let (blocks, per_block) = (1usize << (group / 2), (min_entries as u64) << group.div_ceil(2));
            if group < direct_groups {
                self.data_blocks(&entries, &mut cursor, first, (blocks, per_block), &|_| true)?;
            } else if let Some(super_block) = cursor.address()? {
                let pages = if per_block > entries.per_page { (per_block / entries.per_page) as usize } else { 0 };
                let bitmap_size = blocks * pages.div_ceil(8);
                let bytes =
                    file.read_checked(super_block, entries.block_prefix + bitmap_size + blocks * address_size, "EASB")?;
                let (bitmap, addresses) = bytes[entries.block_prefix..].split_at(bitmap_size);
                self.data_blocks(&entries, &mut file.cursor(addresses), first, (blocks, per_block), &|page| {
                    bit(bitmap, page)
                })?;
            }
            first += blocks as u64 * per_block;
        }
        Ok(())
    }

    fn data_blocks(
        &mut self,
        entries: &Entries,
        addresses: &mut Cursor,
        first: u64,
        (blocks, per_block): (usize, u64),
        is_written: &dyn Fn(u64) -> bool,
    ) -> Result<(), Fault> {
        for block in 0..blocks as u64 {
            let Some(address) = addresses.address()? else { continue };
            let first = first + block * per_block;
            if per_block <= entries.per_page {
                self.data_block(entries, address, "EADB", first, per_block)?;
            } else {
                let (start, first_page) =
                    (address.saturating_add(entries.block_prefix as u64 + 4), block * (per_block / entries.per_page));
                self.pages(entries, start, first, per_block, &|page| is_written(first_page + page))?;
            }
        }
        Ok(())
    }

    fn data_block(
        &mut self,
        entries: &Entries,
        address: u64,
        signature: &str,
        first: u64,
        count: u64,
    ) -> Result<(), Fault> {
        let block = self.file.read_checked(
            address,
            entries.block_prefix + usize::try_from(count)? * entries.size,
            signature,
        )?;
        self.numbered(entries, &block[entries.block_prefix..], first)
    }

    fn pages(
        &mut self,
        entries: &Entries,
        start: u64,
        first: u64,
        count: u64,
        is_written: &dyn Fn(u64) -> bool,
    ) -> Result<(), Fault> {
        let page_size = entries.per_page * entries.size as u64 + 4;
        for page in (0..count.div_ceil(entries.per_page)).filter(|&page| is_written(page)) {
            let before = page * entries.per_page;
            let len = usize::try_from(entries.per_page.min(count - before))? * entries.size;
            let bytes = self.file.read_checked(start.saturating_add(page.saturating_mul(page_size)), len, "")?;
            self.numbered(entries, &bytes, first + before)?;
        }
        Ok(())
    }

    fn numbered(&mut self, entries: &Entries, bytes: &[u8], first: u64) -> Result<(), Fault> {
        for (number, entry) in (first..).zip(bytes.chunks_exact(entries.size)) {
            if let Some(chunk) = self.entry(entry)? {
                self.chunks.push(StoredChunk { position: self.index.position(number), ..chunk });
            }
        }
        Ok(())
    }

    /// An address, then a size and a filter mask if the dataset has filters.
    fn entry(&self, entry: &[u8]) -> Result<Option<StoredChunk>, Fault> {
        let mut cursor = self.file.cursor(entry);
        let Some(offset) = cursor.address()? else { return Ok(None) };
        let (size, skipped_codecs) = match cursor.rest.len() {
            0 => (self.index.chunk_bytes, 0),
            len => (cursor.number(len.saturating_sub(4))?, cursor.number(4)? as u32),
        };
        Ok(Some(StoredChunk { position: Vec::new(), offset, size, skipped_codecs, ..StoredChunk::default() }))
    }
}

impl Entries {
    fn new(size: u8, page_bits: u8, block_prefix: usize) -> Result<Self, Fault> {
        ensure!(size > 0 && page_bits <= 32, "the chunk index is damaged");
        Ok(Self { size: size.into(), per_page: 1 << page_bits, block_prefix })
    }
}

fn bit(bitmap: &[u8], number: u64) -> bool {
    bitmap[(number / 8) as usize] & 0x80 >> (number % 8) != 0
}
