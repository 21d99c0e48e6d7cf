//! An open HDF5 file: its superblock, and reads by address.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::ops::Range;

use querna_files::Location;
use rust_hdf5::format::checksum::checksum_metadata;
use rust_hdf5::format::superblock::{FLAG_SWMR_WRITE, FLAG_WRITE_ACCESS, SuperblockV0V1, SuperblockV2V3};
use rust_hdf5::format::{BlockReader, FormatContext, FormatError, FormatResult};

use crate::element::{Heap, Order, utf8_or_latin_1};
use crate::error::{Fault, ensure, fault, unsupported};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Formats that go by the same extensions, by their first bytes.
const OTHER_FORMATS: [(&[u8], &str); 2] =
    [(b"\x0e\x03\x13\x01", "HDF4"), (b"MATLAB 5.0 MAT-file", "a MATLAB file of a version before 7.3")];

/// What is needed to open a file again. Arrays keep this and no descriptor, so a table may span any number of files.
#[derive(Clone)]
pub(super) struct Superblock {
    pub file: Location,
    /// The size of the user block, from which all addresses count.
    pub base: u64,
    pub sizes: FormatContext,
    pub root: u64,
    pub extension: Option<u64>,
}

pub(super) struct File {
    pub superblock: Superblock,
    bytes: querna_files::File,
}

impl Superblock {
    pub fn reopen(&self) -> Result<File, Fault> {
        Ok(File { superblock: self.clone(), bytes: self.file.open()? })
    }
}

impl File {
    pub fn open(file: &Location) -> Result<Self, Fault> {
        let bytes = file.open()?;
        let mut base = 0;
        let block = loop {
            ensure!(base + 16 <= bytes.len(), "it is not an HDF5 or NetCDF file");
            let block = bytes.checked_bytes_at(base, (bytes.len() - base).min(256))?;
            if block.starts_with(SIGNATURE) {
                break block;
            }
            if let Some((_, format)) = OTHER_FORMATS.iter().find(|(start, _)| base == 0 && block.starts_with(start)) {
                return Err(unsupported!("it is {format}, which is not supported"));
            }
            base = (2 * base).max(512);
        };
        // A writer keeps chunks and their index in memory, and what it has not flushed would read as fill.
        if bytes.is_locked() {
            return Err(
                io::Error::new(io::ErrorKind::ResourceBusy, "it is locked by a program that is writing it").into()
            );
        }
        let (sizeof_addr, sizeof_size, root, extension) = if block[SIGNATURE.len()] < 2 {
            let old = SuperblockV0V1::decode(&block)?;
            (old.sizeof_offsets, old.sizeof_lengths, old.root_symbol_table_entry.obj_header_addr, u64::MAX)
        } else {
            let new = SuperblockV2V3::decode(&block)?;
            // Before version 3 these flags were left set in sound files.
            ensure!(
                new.version < 3 || new.file_consistency_flags & (FLAG_WRITE_ACCESS | FLAG_SWMR_WRITE) == 0,
                "its writer is still at work or never closed it, so cells may be missing; \
                 `h5clear -s` accepts what was written"
            );
            (
                new.sizeof_offsets,
                new.sizeof_lengths,
                new.root_group_object_header_address,
                new.superblock_extension_address,
            )
        };
        ensure!(
            [sizeof_addr, sizeof_size].iter().all(|size| matches!(size, 2 | 4 | 8)),
            unsupported!("addresses of {sizeof_addr} bytes with lengths of {sizeof_size} are not supported")
        );
        let sizes = FormatContext { sizeof_addr, sizeof_size };
        let extension = defined(extension, &sizes);
        Ok(Self { superblock: Superblock { file: file.clone(), base, sizes, root, extension }, bytes })
    }

    pub fn sizes(&self) -> &FormatContext {
        &self.superblock.sizes
    }

    pub fn address_size(&self) -> usize {
        self.sizes().sizeof_addr.into()
    }

    pub fn length_size(&self) -> usize {
        self.sizes().sizeof_size.into()
    }

    pub fn len(&self) -> u64 {
        self.bytes.len() - self.superblock.base.min(self.bytes.len())
    }

    pub fn read(&self, address: u64, len: u64) -> Result<Vec<u8>, Fault> {
        Ok(self.bytes.checked_bytes_at(address.saturating_add(self.superblock.base), len)?)
    }

    /// Says that structures of about `len` bytes at these addresses are about to be read.
    pub fn expect(&self, addresses: &[u64], len: u64) -> Result<(), Fault> {
        let offsets: Vec<_> = addresses.iter().map(|address| address.saturating_add(self.superblock.base)).collect();
        Ok(self.bytes.expect(&offsets, len)?)
    }

    /// Reads `len` bytes, or as many as the file has.
    pub fn read_up_to(&self, address: u64, len: u64) -> Result<Vec<u8>, Fault> {
        self.read(address, len.min(self.len().saturating_sub(address)))
    }

    /// Reads a structure of `len` bytes that starts with `signature`.
    pub fn read_signed(&self, address: u64, len: usize, signature: &str) -> Result<Vec<u8>, Fault> {
        let bytes = self.read(address, len as u64)?;
        ensure!(bytes.starts_with(signature.as_bytes()), "the {signature} block at address {address} is damaged");
        Ok(bytes)
    }

    /// Reads a structure of `len` bytes that a checksum follows.
    pub fn read_checked(&self, address: u64, len: usize, signature: &str) -> Result<Vec<u8>, Fault> {
        let mut bytes = self.read_signed(address, len.saturating_add(4), signature)?;
        let stored = bytes.split_off(len);
        ensure!(
            stored == checksum_metadata(&bytes).to_le_bytes(),
            "the metadata at address {address} fails its checksum"
        );
        Ok(bytes)
    }

    /// Runs one of the library's parsers that read further blocks as they go.
    pub fn parse<T>(&self, parser: impl FnOnce(&mut Blocks) -> FormatResult<T>) -> Result<T, Fault> {
        let mut blocks = Blocks { file: self, fault: None };
        parser(&mut blocks).map_err(|error| blocks.fault.unwrap_or_else(|| error.into()))
    }

    pub fn cursor<'a>(&self, bytes: &'a [u8]) -> Cursor<'a> {
        Cursor { rest: bytes, sizes: *self.sizes() }
    }

    /// The data segment of a local heap, which holds names.
    pub fn local_heap(&self, address: u64) -> Result<Vec<u8>, Fault> {
        let header = self.read_signed(address, 8 + 2 * self.length_size() + self.address_size(), "HEAP")?;
        let mut cursor = self.cursor(&header[8..]);
        let (len, _free_list) = (cursor.length()?, cursor.length()?);
        self.read(cursor.required_address()?, len)
    }
}

/// A file as the library's parsers read it. Their errors hold only text, so ours is kept aside.
pub(super) struct Blocks<'a> {
    file: &'a File,
    fault: Option<Fault>,
}

impl BlockReader for Blocks<'_> {
    fn read_block(&mut self, address: u64, len: u64) -> FormatResult<Vec<u8>> {
        let read = self.file.read_up_to(address, len);
        read.map_err(|fault| FormatError::InvalidData(self.fault.insert(fault).to_string()))
    }
}

/// An address of all ones points nowhere.
pub(super) fn defined(address: u64, sizes: &FormatContext) -> Option<u64> {
    (address < u64::MAX >> (64 - 8 * u32::from(sizes.sizeof_addr))).then_some(address)
}

/// Reads the little-endian fields of a structure in turn.
pub(super) struct Cursor<'a> {
    pub rest: &'a [u8],
    sizes: FormatContext,
}

impl<'a> Cursor<'a> {
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Fault> {
        self.rest.split_off(..len).ok_or_else(|| fault!("a metadata structure is cut short"))
    }

    pub fn number(&mut self, size: usize) -> Result<u64, Fault> {
        Ok(Order::Little.read(self.take(size)?) as u64)
    }

    /// A number of at most four bytes.
    pub fn count(&mut self, size: usize) -> Result<usize, Fault> {
        Ok(self.number(size)? as usize)
    }

    pub fn length(&mut self) -> Result<u64, Fault> {
        self.number(self.sizes.sizeof_size.into())
    }

    pub fn address(&mut self) -> Result<Option<u64>, Fault> {
        Ok(defined(self.number(self.sizes.sizeof_addr.into())?, &self.sizes))
    }

    pub fn required_address(&mut self) -> Result<u64, Fault> {
        self.address()?.ok_or_else(|| fault!("a metadata structure lacks an address"))
    }

    /// A zero-terminated name, padded to a multiple of `alignment`.
    pub fn name(&mut self, alignment: usize) -> Result<String, Fault> {
        let name = name_at(self.rest, 0)?;
        let len = self.rest.iter().take_while(|&&byte| byte != 0).count();
        self.take((len + 1).next_multiple_of(alignment))?;
        Ok(name)
    }
}

/// The zero-terminated name at `offset`.
pub(super) fn name_at(bytes: &[u8], offset: u64) -> Result<String, Fault> {
    let rest = bytes.get(usize::try_from(offset)?..).ok_or_else(|| fault!("a name lies outside its heap"))?;
    Ok(utf8_or_latin_1(std::ffi::CStr::from_bytes_until_nul(rest)?.to_bytes()))
}

/// The global heap, which holds values of variable length. Each collection is read once.
pub(super) struct GlobalHeap<'a> {
    file: &'a File,
    collections: HashMap<u64, Collection>,
}

struct Collection {
    bytes: Vec<u8>,
    objects: HashMap<u64, Range<usize>>,
}

impl<'a> GlobalHeap<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, collections: HashMap::new() }
    }

    pub fn object(&mut self, address: u64, index: u64) -> Result<&[u8], Fault> {
        let collection = match self.collections.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Collection::read(self.file, address)?),
        };
        let place =
            collection.objects.get(&index).ok_or_else(|| fault!("the heap at {address} lacks object {index}"))?;
        Ok(&collection.bytes[place.clone()])
    }
}

impl Collection {
    fn read(file: &File, address: u64) -> Result<Self, Fault> {
        // The collection and each object have a header of this size.
        let header_size = (8 + file.length_size()).next_multiple_of(8);
        let header = file.read_signed(address, header_size, "GCOL")?;
        let bytes = file.read(address, file.cursor(&header[8..]).length()?)?;
        let mut objects = HashMap::new();
        let mut cursor = file.cursor(&bytes);
        cursor.take(header_size)?;
        while let Ok(header) = cursor.take(header_size) {
            let index = file.cursor(header).number(2)?;
            if index == 0 {
                break;
            }
            let (start, len) = (bytes.len() - cursor.rest.len(), usize::try_from(file.cursor(&header[8..]).length()?)?);
            cursor.take(len)?;
            cursor.take((len.next_multiple_of(8) - len).min(cursor.rest.len()))?;
            objects.insert(index, start..start + len);
        }
        Ok(Self { bytes, objects })
    }
}

impl Heap for GlobalHeap<'_> {
    fn follow(&mut self, reference: &[u8], item_size: usize) -> Result<&[u8], Fault> {
        let mut cursor = self.file.cursor(reference);
        match (cursor.count(4)?, cursor.address()?, cursor.number(4)?) {
            (count @ 1.., Some(address @ 1..), index) => self
                .object(address, index)?
                .get(..count.saturating_mul(item_size))
                .ok_or_else(|| fault!("a value in the heap at {address} is cut short")),
            _ => Ok(&[]),
        }
    }
}
