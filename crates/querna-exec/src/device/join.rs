//! Joins on the device.
//!
//! The table gives the pairs whose keys are equal, and with no keys all pairs. Where that is not yet the answer, the
//! pairs that pass the other conditions flag their rows, and each kind of join takes what it needs from the flags.

use querna_cuda::{DeviceColumn, DeviceJoinKind, Error as DeviceError, JoinTable, Matches, Pairs, RowFlags};
use querna_expr::{Expr, Scalar, Symbol, Type};
use querna_plan::{JoinKey, JoinKind};

use super::Attempt;
use super::fragment::{Emit, Fragment};
use super::frame::Frame;
use crate::physical::{HashJoin, Node};

/// Every pair with equal keys is tested, where the CPU can search sorted rows. So with more pairs than this for each row
/// of the two sides, the join is left to the CPU, unless they are few anyway.
const MOST_TESTS_PER_ROW: u64 = 256;
const FEW_TESTS: u64 = 1 << 20;

impl Fragment<'_> {
    pub(super) fn join(&self, node: &Node, join: &HashJoin, emit: Emit) -> Attempt {
        let read: Vec<_> = node.columns.iter().chain(join.pair_exprs().flat_map(Expr::symbols)).cloned().collect();
        let build = self.whole(node.inputs[1])?;
        let build_keys = self.join_keys(&build, join, |key| &key.right)?;
        let mut joiner = Joiner {
            fragment: self,
            join,
            output: &node.columns,
            table: JoinTable::build(&build_keys)?,
            build_keys,
            paired_build: join.has_tail().then(|| RowFlags::new(self.device, build.rows)).transpose()?,
            build: if join.pads_right() { build.decoded(&read)? } else { build },
            read: &read,
        };

        let mut last_probe = None;
        self.input(node.inputs[0], &mut |probe| {
            let keys = self.join_keys(&probe, join, |key| &key.left)?;
            let probe = if join.has_tail() && join.gives_pairs() { probe.decoded(&read)? } else { probe };
            joiner.probe(last_probe.insert(probe), &keys, emit)
        })?;
        last_probe.map_or(Ok(()), |probe| joiner.tail(&probe, emit))
    }

    fn join_keys(&self, frame: &Frame, join: &HashJoin, side: fn(&JoinKey) -> &Expr) -> Attempt<Vec<DeviceColumn>> {
        let mut columns = Vec::new();
        for key in &join.keys {
            let values = self.on(frame).column(side(key))?;
            if key.nulls_match {
                columns.extend([values.is_valid()?, values.zero_nulls()?]);
            } else {
                columns.push(values);
            }
        }
        if columns.is_empty() {
            columns.push(self.constant(false)?.broadcast(frame.rows)?);
        }
        Ok(columns)
    }
}

struct Joiner<'a> {
    fragment: &'a Fragment<'a>,
    join: &'a HashJoin,
    output: &'a [Symbol],
    /// The output, and what the conditions on pairs read.
    read: &'a [Symbol],
    table: JoinTable,
    build: Frame,
    build_keys: Vec<DeviceColumn>,
    /// If the join has a tail.
    paired_build: Option<RowFlags>,
}

impl Joiner<'_> {
    fn has_only_keys(&self) -> bool {
        self.join.pair_exprs().next().is_none()
    }

    fn probe(&mut self, probe: &Frame, keys: &[DeviceColumn], emit: Emit) -> Attempt {
        let kind = match (&self.join.kind, self.has_only_keys()) {
            (JoinKind::Inner, _) => DeviceJoinKind::Inner,
            (JoinKind::Left, true) => DeviceJoinKind::Left,
            (JoinKind::Semi, true) => DeviceJoinKind::Semi,
            (JoinKind::Anti, true) => DeviceJoinKind::Anti,
            (JoinKind::Mark { mark, .. }, true) => return emit(self.mark_by_keys(probe, keys, mark)?),
            (JoinKind::RightSemi | JoinKind::RightAnti, true) => {
                let partners = self.table.first_partners(keys)?;
                return Ok(self.paired_build.iter_mut().try_for_each(|flags| flags.set(&partners))?);
            }
            _ => return self.probe_by_flags(probe, keys, emit),
        };
        for pairs in self.candidates(keys, kind)?.pieces(self.fragment.piece_rows()) {
            self.fragment.context.check_cancelled()?;
            let pairs = self.passing(probe, pairs?)?;
            emit(self.gather(probe, &pairs, self.output)?)?;
        }
        Ok(())
    }

    fn candidates(&self, keys: &[DeviceColumn], kind: DeviceJoinKind) -> Attempt<Matches> {
        let (matches, rows) = (self.table.probe(keys, kind)?, (keys[0].len() + self.build.rows) as u64);
        if !self.has_only_keys() && matches.len() > FEW_TESTS.max(MOST_TESTS_PER_ROW * rows) {
            return Err(DeviceError::Unsupported(format!("a join that tests {} pairs", matches.len())).into());
        }
        Ok(matches)
    }

    fn gather(&self, probe: &Frame, pairs: &Pairs, wanted: &[Symbol]) -> Attempt<Frame> {
        let left = probe.gather(&pairs.probe, wanted)?;
        Ok(match &pairs.build {
            Some(rows) => left.beside(self.build.gather(rows, wanted)?),
            None => left,
        })
    }

    /// An expression on each pair. Only the columns that it reads are gathered.
    fn test(&self, probe: &Frame, pairs: &Pairs, test: &Expr) -> Attempt<DeviceColumn> {
        let read: Vec<_> = test.symbols().cloned().collect();
        self.fragment.on(&self.gather(probe, pairs, &read)?).column(test)
    }

    /// The pairs that meet the further conditions.
    fn passing(&self, probe: &Frame, pairs: Pairs) -> Attempt<Pairs> {
        let Some(residual) = &self.join.residual else { return Ok(pairs) };
        let kept = self.test(probe, &pairs, residual)?.true_rows()?;
        Ok(Pairs { probe: pairs.probe.gather(&kept)?, build: pairs.build.map(|rows| rows.gather(&kept)).transpose()? })
    }

    fn probe_by_flags(&mut self, probe: &Frame, keys: &[DeviceColumn], emit: Emit) -> Attempt {
        let (device, join) = (self.fragment.device, self.join);
        let (mut paired, mut unknown) = (RowFlags::new(device, probe.rows)?, RowFlags::new(device, probe.rows)?);
        let mut pair_count = 0;
        for pairs in self.candidates(keys, DeviceJoinKind::Inner)?.pieces(self.fragment.piece_rows()) {
            self.fragment.context.check_cancelled()?;
            let pairs = self.passing(probe, pairs?)?;
            pair_count += pairs.probe.len();
            if let Some(test) = &join.test {
                let outcomes = self.test(probe, &pairs, test)?;
                paired.set(&pairs.probe.gather(&outcomes.true_rows()?)?)?;
                unknown.set(&pairs.probe.gather(&outcomes.is_valid()?.not()?.true_rows()?)?)?;
            } else {
                paired.set(&pairs.probe)?;
            }
            self.paired_build.iter_mut().zip(&pairs.build).try_for_each(|(flags, rows)| flags.set(rows))?;
            if join.gives_pairs() {
                emit(self.gather(probe, &pairs, self.output)?)?;
            }
        }

        let paired = paired.finish()?;
        match &join.kind {
            JoinKind::Mark { mark, .. } => emit(self.marked(probe, mark, &paired, &unknown.finish()?)?),
            JoinKind::Semi => emit(probe.gather(&paired.true_rows()?, self.output)?),
            JoinKind::Anti => emit(probe.gather(&paired.not()?.true_rows()?, self.output)?),
            _ if join.pads_right() => {
                let alone = paired.not()?.true_rows()?;
                // The CPU has the error for it.
                if join.kind == JoinKind::Single && pair_count + alone.len() > probe.rows {
                    return Err(DeviceError::Unsupported("a scalar subquery of several rows".into()).into());
                }
                let build = Some(device.no_rows(self.build.rows, alone.len())?);
                emit(self.gather(probe, &Pairs { probe: alone, build }, self.output)?)
            }
            _ => Ok(()),
        }
    }

    fn mark_by_keys(&self, probe: &Frame, keys: &[DeviceColumn], mark: &Symbol) -> Attempt<Frame> {
        let paired = self.table.first_partners(keys)?.to_column()?.is_valid()?;
        // `IN` is unknown for a row that has no partner, if a NULL on either side could have been one.
        let unknown = match self.join.is_in_test && self.build.rows > 0 {
            false => self.fragment.constant(false)?,
            true if self.build_keys[0].is_valid()?.true_rows()?.len() < self.build.rows => {
                self.fragment.constant(true)?
            }
            true => keys[0].is_valid()?.not()?,
        };
        self.marked(probe, mark, &paired, &unknown)
    }

    fn marked(&self, probe: &Frame, mark: &Symbol, paired: &DeviceColumn, unknown: &DeviceColumn) -> Attempt<Frame> {
        let marks = paired.or(&unknown.and(&self.fragment.constant(Scalar::null(Type::Boolean))?)?)?;
        let marks = Frame { rows: probe.rows, columns: vec![(mark.clone(), marks.into())] };
        Ok(probe.slice(0, probe.rows, self.read)?.beside(marks))
    }

    /// The build rows that come out by themselves. `probe` is any piece of the probe side.
    fn tail(&mut self, probe: &Frame, emit: Emit) -> Attempt {
        let Some(flags) = self.paired_build.take() else { return Ok(()) };
        let mut paired = flags.finish()?;
        if self.has_only_keys() && !self.join.gives_pairs() {
            // Only one row of each key was flagged.
            paired = paired.gather(&self.table.first_partners(&self.build_keys)?)?.zero_nulls()?;
        }
        let rows = if self.join.kind == JoinKind::RightSemi { paired } else { paired.not()? }.true_rows()?;
        if !self.join.gives_pairs() {
            return emit(self.build.gather(&rows, self.output)?);
        }
        let padded = Pairs { probe: self.fragment.device.no_rows(probe.rows, rows.len())?, build: Some(rows) };
        emit(self.gather(probe, &padded, self.output)?)
    }
}
