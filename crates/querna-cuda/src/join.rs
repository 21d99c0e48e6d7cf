//! Equi-joins, which give pairs of row numbers in bounded pieces.

use arrow::datatypes::DataType;

use crate::driver::{Buffer, Grid, Module, args};
use crate::keys::{KeyTable, Keys, Purpose};
use crate::rows::NO_ROW;
use crate::select::{Test, prefix_sums};
use crate::{DeviceColumn, DeviceRows, MAX_ROWS, Result};

/// Which probe rows a join gives, and with what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceJoinKind {
    /// Each pair of rows with equal keys.
    Inner,
    /// As `Inner`, and once more each probe row that has no partner.
    Left,
    /// Once each probe row that has a partner.
    Semi,
    /// Each probe row that has no partner, as `NOT EXISTS` does.
    Anti,
}

/// The build side of a join. It can be probed any number of times, so the probe side may come in pieces.
///
/// A key with a NULL matches nothing. The two zeros are one key, and so are all NaNs.
pub struct JoinTable {
    table: KeyTable,
    followers: Option<Followers>,
}

/// The rows that share each leader's key. Only a build side that repeats a key has these.
#[derive(Clone)]
struct Followers {
    counts: Buffer<u32>,
    starts: Buffer<u64>,
    rows: Buffer<u32>,
}

/// The result of a probe, not yet written out.
pub struct Matches {
    len: u64,
    shape: Shape,
}

enum Shape {
    /// No probe row comes twice, so the whole is no longer than the probe side.
    Listed(Pairs),
    Counted {
        leaders: Buffer<u32>,
        starts: Buffer<u64>,
        followers: Followers,
        has_gaps: bool,
    },
}

/// Rows of the two sides, to be gathered side by side. Probe rows are in order.
pub struct Pairs {
    /// Rows of the probe side.
    pub probe: DeviceRows,
    /// Rows of the build side, unless the join is semi or anti.
    pub build: Option<DeviceRows>,
}

impl JoinTable {
    /// Builds the table from up to [`MAX_KEYS`](crate::MAX_KEYS) columns of one length.
    pub fn build(keys: &[DeviceColumn]) -> Result<Self> {
        let (table, leaders) = KeyTable::build(Keys::new(keys)?, Purpose::Join)?;
        let followers = table.has_repeats.then(|| Followers::list(&leaders)).transpose()?;
        Ok(Self { table, followers })
    }

    /// One partner of each row, or no row. Rows with equal keys get the same one.
    pub fn first_partners(&self, keys: &[DeviceColumn]) -> Result<DeviceRows> {
        // SAFETY: A leader is a row of the build side, or `NO_ROW`.
        Ok(unsafe { DeviceRows::list(self.table.look_up(&Keys::new(keys)?)?, self.table.rows(), true) })
    }

    /// Finds the partners of rows whose keys have the build side's types.
    pub fn probe(&self, keys: &[DeviceColumn], kind: DeviceJoinKind) -> Result<Matches> {
        let leaders = self.table.look_up(&Keys::new(keys)?)?;
        if let (Some(followers), DeviceJoinKind::Inner | DeviceJoinKind::Left) = (&self.followers, kind) {
            return followers.count_pairs(leaders, kind == DeviceJoinKind::Left);
        }
        let found = DeviceColumn::over(DataType::UInt32, &leaders)?;
        let probe = match kind {
            DeviceJoinKind::Left => DeviceRows::range(leaders.context(), leaders.len(), 0, leaders.len()),
            DeviceJoinKind::Inner | DeviceJoinKind::Semi => DeviceRows::passing(&found, Test::Differs(NO_ROW.into()))?,
            DeviceJoinKind::Anti => DeviceRows::passing(&found, Test::Equals(NO_ROW.into()))?,
        };
        let build = match kind {
            DeviceJoinKind::Semi | DeviceJoinKind::Anti => None,
            // SAFETY: A leader is a row of the build side, and only a left join keeps the rows without one.
            _ => Some(unsafe {
                DeviceRows::list(found.gather(&probe)?.values.cast(), self.table.rows(), kind == DeviceJoinKind::Left)
            }),
        };
        Ok(Matches { len: probe.len() as u64, shape: Shape::Listed(Pairs { probe, build }) })
    }
}

impl Followers {
    fn list(leaders: &Buffer<u32>) -> Result<Self> {
        let (context, len) = (leaders.context(), leaders.len());
        let (counts, places) = (Buffer::filled(context, len, 0)?, Buffer::<u32>::new(context, len)?);
        let arguments = args![leaders.address(), len as u32, counts.address(), places.address()];
        // SAFETY: A leader is `NO_ROW` or one of the `len` rows.
        unsafe { context.launch(Module::Join, "count_followers", Grid::Tiles(len), arguments)? };
        let (starts, rows) = (prefix_sums(&counts)?, Buffer::new(context, len)?);
        let arguments = args![leaders.address(), places.address(), len as u32, starts.address(), rows.address()];
        // SAFETY: The counts sum to at most `len`, and each place is less than its leader's count.
        unsafe { context.launch(Module::Join, "list_followers", Grid::Tiles(len), arguments)? };
        Ok(Self { counts, starts, rows })
    }

    fn count_pairs(&self, leaders: Buffer<u32>, has_gaps: bool) -> Result<Matches> {
        let (context, len) = (leaders.context(), leaders.len());
        let counts = Buffer::new(context, len)?;
        let arguments =
            args![leaders.address(), len as u32, self.counts.address(), u32::from(has_gaps), counts.address()];
        // SAFETY: There is a count for each probe row, and one of ours for each leader.
        unsafe { context.launch(Module::Join, "count_pairs", Grid::Tiles(len), arguments)? };
        let starts = prefix_sums(&counts)?;
        Ok(Matches {
            len: starts.get(len)?,
            shape: Shape::Counted { leaders, starts, followers: self.clone(), has_gaps },
        })
    }
}

impl Matches {
    /// The number of pairs, which may be far more than would fit in memory.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// All the pairs, at most `max_pairs` at a time. There is always a first piece, even if it is empty.
    pub fn pieces(&self, max_pairs: usize) -> impl Iterator<Item = Result<Pairs>> {
        let step = max_pairs.clamp(1, MAX_ROWS);
        (0..self.len.max(1))
            .step_by(step)
            .map(move |first| self.piece(first, (self.len - first).min(step as u64) as usize))
    }

    fn piece(&self, first: u64, len: usize) -> Result<Pairs> {
        let (leaders, starts, followers, has_gaps) = match &self.shape {
            Shape::Counted { leaders, starts, followers, has_gaps } => (leaders, starts, followers, *has_gaps),
            Shape::Listed(Pairs { probe, build }) => {
                let slice = |rows: &DeviceRows| rows.slice(first as usize, len);
                return Ok(Pairs { probe: slice(probe), build: build.as_ref().map(slice) });
            }
        };
        let context = leaders.context();
        let (probe, build) = (Buffer::new(context, len)?, Buffer::new(context, len)?);
        let arguments = args![
            leaders.address(),
            starts.address(),
            leaders.len() as u32,
            followers.starts.address(),
            followers.rows.address(),
            first,
            len as u32,
            probe.address(),
            build.address(),
        ];
        // SAFETY: The pairs asked for were all counted, so each has a probe row, and a follower unless it is a gap.
        unsafe {
            context.launch(Module::Join, "write_pairs", Grid::Tiles(len), arguments)?;
            let build = DeviceRows::list(build, followers.rows.len(), has_gaps);
            Ok(Pairs { probe: DeviceRows::list(probe, leaders.len(), false), build: Some(build) })
        }
    }
}
