//! An open-addressing set of 32- or 64-bit integers. `kernels/set.cuh` describes its layout.

use std::sync::Arc;

use arrow::datatypes::DataType;
use bytemuck::{Pod, Zeroable};

use crate::driver::{Address, BLOCK, Buffer, Context, Grid, Module, address_of, args};
use crate::error::require;
use crate::rows::gather;
use crate::select::{Test, prefix_sums};
use crate::storage::Storage;
use crate::{Device, DeviceColumn, DeviceRows, Error, MAX_ROWS, Result};

const BUCKET_BYTES: usize = 32;
/// A key lies within this many buckets of its home, which bounds the work of a set that is nearly full.
const REACH: usize = 4096;
/// Mirrors `BATCH` in `set.cu`.
const BATCH: usize = 16 * BLOCK;
/// The share of the cache that one region of a large table aims for. Several are in use at once.
const REGIONS_PER_CACHE: usize = 8;

/// A set of keys on the device, with bulk operations. Every key value is legal, but NULL is not.
pub struct DeviceSet {
    /// The buckets, and after them the slot for the key that marks empty slots.
    slots: DeviceColumn,
    buckets: usize,
    len: usize,
}

/// Where [`DeviceSet::insert_and_find`] put each key.
pub struct Placed {
    /// Each key's slot. Equal keys have one slot, which stays the same until a rehash.
    pub slots: DeviceRows,
    /// True for exactly one occurrence of each key that the set did not hold before.
    pub is_new: DeviceColumn,
}

/// Mirrors `Set` in `set.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SetArg {
    slots: Address,
    buckets: u32,
    reach: u32,
}

/// Buffers for what a kernel reports of each key.
struct Answers {
    slots: Option<Buffer<u32>>,
    flags: Option<Buffer<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Nothing,
    Slots,
    Flags,
    Both,
}

impl DeviceSet {
    /// An empty set with at least `capacity` slots, for keys stored as 32- or 64-bit integers.
    ///
    /// It does not grow by itself, and is quickest up to half full.
    pub fn new(device: &Device, key_type: &DataType, capacity: usize) -> Result<Self> {
        Self::in_context(&device.context, key_type, capacity)
    }

    pub(crate) fn in_context(context: &Arc<Context>, key_type: &DataType, capacity: usize) -> Result<Self> {
        let storage = Storage::of(key_type)?;
        if !matches!(storage, Storage::U32 | Storage::I32 | Storage::U64 | Storage::I64) {
            return Err(Error::Unsupported(format!("a set of {key_type}")));
        }
        require(capacity <= MAX_ROWS - BUCKET_BYTES, "a set has too many slots")?;
        let buckets = (capacity * storage.width()).div_ceil(BUCKET_BYTES).max(1);
        let bytes = Buffer::<u8>::filled(context, buckets * BUCKET_BYTES + storage.width(), 0xff)?;
        Ok(Self { slots: DeviceColumn::over(key_type.clone(), &bytes)?, buckets, len: 0 })
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of slots.
    pub fn capacity(&self) -> usize {
        self.slots.len() - 1
    }

    /// Adds keys, and returns how many were new. After [`Error::TableFull`] the set holds some of them.
    pub fn insert(&mut self, keys: &DeviceColumn) -> Result<usize> {
        let before = self.len;
        self.add(keys, Wanted::Nothing)?;
        Ok(self.len - before)
    }

    /// Adds keys, and says where each lies. After [`Error::TableFull`] the set holds some of them.
    pub fn insert_and_find(&mut self, keys: &DeviceColumn) -> Result<Placed> {
        let Answers { slots: Some(slots), flags: Some(flags) } = self.add(keys, Wanted::Both)? else { unreachable!() };
        // SAFETY: The insert succeeded, so each key has a slot.
        let slots = unsafe { DeviceRows::list(slots, self.slots.len(), false) };
        Ok(Placed { slots, is_new: DeviceColumn::over(DataType::Boolean, &flags)? })
    }

    /// Whether each key is in the set.
    pub fn contains(&self, keys: &DeviceColumn) -> Result<DeviceColumn> {
        DeviceColumn::over(DataType::Boolean, &self.look_up(keys, Wanted::Flags)?.flags.expect("flags were asked for"))
    }

    /// The slot of each key, or no row for one that is absent.
    pub fn find(&self, keys: &DeviceColumn) -> Result<DeviceRows> {
        let slots = self.look_up(keys, Wanted::Slots)?.slots.expect("slots were asked for");
        // SAFETY: The kernel gives a slot or `NO_ROW`.
        Ok(unsafe { DeviceRows::list(slots, self.slots.len(), true) })
    }

    /// Every key, in the order of their slots.
    pub fn retrieve_all(&self) -> Result<DeviceColumn> {
        Ok(self.occupied()?.1)
    }

    /// Moves the keys to a table of at least `capacity` slots. If that fails, the set is unchanged.
    pub fn rehash(&mut self, capacity: usize) -> Result<()> {
        let mut larger = self.empty_like(capacity)?;
        larger.insert(&self.retrieve_all()?)?;
        *self = larger;
        Ok(())
    }

    pub(crate) fn empty_like(&self, capacity: usize) -> Result<Self> {
        Self::in_context(self.slots.context(), &self.slots.data_type, capacity)
    }

    /// The slots in use, and their keys.
    pub(crate) fn occupied(&self) -> Result<(DeviceRows, DeviceColumn)> {
        let width = self.slots.storage.width();
        let is_u32 = self.slots.storage == Storage::U32;
        let slots = DeviceRows::passing(&self.slots, Test::Differs(if is_u32 { u32::MAX.into() } else { u64::MAX }))?;
        let mut keys = self.slots.gather(&slots)?;
        if slots.len() == self.slots.len() {
            // Gathering every row shares the memory, which later inserts and the fill below would change.
            keys = keys.copy()?;
        }
        if self.slots.values.get(self.capacity() * width)? == 0 {
            keys.values.slice(keys.values.len() - width, width).fill(0xff)?;
        }
        Ok((slots, keys))
    }

    fn add(&mut self, keys: &DeviceColumn, wanted: Wanted) -> Result<Answers> {
        let status = Buffer::<[u32; 2]>::filled(self.slots.context(), 1, 0)?;
        let answers = self.run(keys, wanted, Some(&status))?;
        let [added, full] = status.get(0)?;
        self.len += added as usize;
        if full == 0 { Ok(answers) } else { Err(Error::TableFull { keys: self.len, capacity: self.capacity() }) }
    }

    fn look_up(&self, keys: &DeviceColumn, wanted: Wanted) -> Result<Answers> {
        self.run(keys, wanted, None)
    }

    /// Inserts if there is a `status` to report to, and otherwise looks up.
    fn run(&self, keys: &DeviceColumn, wanted: Wanted, status: Option<&Buffer<[u32; 2]>>) -> Result<Answers> {
        let (context, rows) = (self.slots.context(), keys.len());
        keys.require_in(context)?;
        require(keys.data_type == self.slots.data_type, "the keys are not of the set's type")?;
        require(keys.validity.is_none(), "a set cannot hold NULL")?;

        let (ordered, places) = self.order_by_region(keys, wanted != Wanted::Nothing)?;
        let slots = matches!(wanted, Wanted::Slots | Wanted::Both).then(|| Buffer::new(context, rows)).transpose()?;
        let flags = matches!(wanted, Wanted::Flags | Wanted::Both).then(|| Buffer::new(context, rows)).transpose()?;
        let set = self.arg(REACH);
        let (keys, count, answers) = (ordered.address(), rows as u32, [address_of(&slots), address_of(&flags)]);
        let grid = Grid::Tiles(rows);
        // SAFETY: The kernels suit the keys' width, there is an answer for each key, and `add` holds `self` uniquely.
        unsafe {
            match status {
                Some(status) => {
                    let arguments = args![set, keys, count, answers, status.address()];
                    context.launch(Module::Set, self.kernel("insert_u32", "insert_u64"), grid, arguments)?;
                }
                None => {
                    let arguments = args![set, keys, count, answers];
                    context.launch(Module::Set, self.kernel("find_u32", "find_u64"), grid, arguments)?;
                }
            }
        }

        let Some(places) = places else { return Ok(Answers { slots, flags }) };
        // SAFETY: The places are a permutation of the rows.
        let restore = |answers: Buffer<u8>, width| unsafe { gather(&answers, width, &places) };
        Ok(Answers {
            slots: slots.map(|slots| restore(slots.cast(), 4).map(|slots| slots.cast())).transpose()?,
            flags: flags.map(|flags| restore(flags, 1)).transpose()?,
        })
    }

    /// Reorders many keys for a table that outgrows the cache, so that each region is fetched once and not once a
    /// key. Returns the keys, and if they moved and `track` is set, where each went.
    fn order_by_region(&self, keys: &DeviceColumn, track: bool) -> Result<(Buffer<u8>, Option<Buffer<u32>>)> {
        let (context, rows) = (self.slots.context(), keys.len());
        let bytes = self.buckets * BUCKET_BYTES;
        if bytes <= context.cache_bytes || rows < self.buckets {
            return Ok((keys.values.clone(), None));
        }
        let regions = (bytes * REGIONS_PER_CACHE / context.cache_bytes.max(1)).min(BLOCK);
        let counts = Buffer::<u32>::filled(context, regions, 0)?;
        let (source, count, regions) = (keys.values.address(), rows as u32, regions as u32);
        let (kernel, grid) = (self.kernel("count_regions_u32", "count_regions_u64"), Grid::Resident(rows));
        // SAFETY: There is a count for each region.
        unsafe { context.launch(Module::Set, kernel, grid, args![source, count, regions, counts.address()])? };

        let cursors = prefix_sums(&counts)?;
        let ordered = Buffer::new(context, keys.values.len())?;
        let places = track.then(|| Buffer::new(context, rows)).transpose()?;
        let kernel = self.kernel("order_by_region_u32", "order_by_region_u64");
        let arguments = args![source, count, regions, cursors.address(), ordered.address(), address_of(&places)];
        // SAFETY: Each region has room for the keys counted, and each block has at least one key.
        unsafe { context.launch(Module::Set, kernel, Grid::Blocks(rows.div_ceil(BATCH)), arguments)? };
        Ok((ordered, places))
    }

    /// The set as a kernel takes it, with keys at most `reach` buckets from their homes.
    pub(crate) fn arg(&self, reach: usize) -> SetArg {
        let (buckets, reach) = (self.buckets as u32, reach.min(self.buckets) as u32);
        SetArg { slots: self.slots.values.address(), buckets, reach }
    }

    fn kernel(&self, narrow: &'static str, wide: &'static str) -> &'static str {
        if self.slots.storage.width() == 4 { narrow } else { wide }
    }
}
