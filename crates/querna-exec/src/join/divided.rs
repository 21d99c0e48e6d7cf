//! A join whose build side does not fit in memory.
//!
//! Both sides are divided by the hash of their keys, and each pair of parts is joined by itself. Where that cannot
//! help, because one key has most rows or there is no key, the build side is taken one block at a time.

use querna_expr::{Expr, Scalar, Symbol};
use querna_plan::{JoinKey, JoinKind};
use querna_source::Result;

use super::build::{JoinTable, index_bytes};
use super::tail::probe_all;
use crate::context::Context;
use crate::memory::Reservation;
use crate::physical::HashJoin;
use crate::pipeline::BatchStream;
use crate::pipeline::Pipeline;
use crate::spill::{MOST_ROUNDS, Store};

#[derive(Clone)]
struct Part {
    context: Context,
    spec: HashJoin,
    left: Store,
    right: Store,
}

pub(super) fn join(context: &Context, mut spec: HashJoin, left: Pipeline, right: Store) -> Result<Pipeline> {
    if spec.is_in_test {
        spec.null_key_elsewhere = Some(has_null(context, &right, &spec.keys[0].right)?);
    }
    let left = Store::collect(context, left, "a join")?;
    Part { context: context.clone(), spec, left, right }.divide(0)
}

fn has_null(context: &Context, rows: &Store, key: &Expr) -> Result<bool> {
    for batch in BatchStream::new(context, rows.clone().into_pipeline(context).compute([key])?, None) {
        if batch?.columns[0].nulls().is_some_and(|nulls| nulls.null_count() > 0) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Part {
    fn run(self, round: u32) -> Result<Pipeline> {
        if self.left.rows() == 0 && !self.spec.has_tail() {
            return Ok(Pipeline::empty(self.spec.output()));
        }
        if let Some(memory) = self.try_reserve()? {
            return self.within(memory);
        }
        if let Some(mirrored) = self.mirrored()
            && let Some(memory) = mirrored.try_reserve()?
        {
            return mirrored.within(memory)?.select(&self.spec.output());
        }
        self.divide(round)
    }

    /// Room for the table of the right side, if that fits.
    fn try_reserve(&self) -> Result<Option<Reservation>> {
        self.right.try_reserve_work(index_bytes(&self.spec, &self.right))
    }

    /// Joins a right side that cannot be made smaller.
    fn in_memory(self) -> Result<Pipeline> {
        let memory = self.right.reserve_work(index_bytes(&self.spec, &self.right))?;
        self.within(memory)
    }

    fn within(self, memory: Reservation) -> Result<Pipeline> {
        let table = JoinTable::build(&self.context, self.spec, self.right, memory)?;
        probe_all(&self.context, table, self.left.into_pipeline(&self.context))
    }

    fn divide(self, round: u32) -> Result<Pipeline> {
        if self.spec.keys.is_empty() || round == MOST_ROUNDS {
            return self.in_blocks();
        }
        let Self { context, spec, left, right } = self;
        let (count, rows) = (right.parts_to_make(), right.rows());
        let (left_keys, right_keys): (Vec<_>, Vec<_>) =
            spec.keys.iter().map(|key| (key.left.clone(), key.right.clone())).unzip();
        let rights = right.divide_by_hash(&context, &right_keys, count, round)?;
        let lefts = left.divide_by_hash(&context, &left_keys, count, round)?;
        Ok(lefts.into_iter().zip(rights).fold(Pipeline::empty(spec.output()), |earlier, (left, right)| {
            let round = if right.rows() > rows / 10 * 9 { MOST_ROUNDS } else { round + 1 };
            let part = Self { context: context.clone(), spec: spec.clone(), left, right };
            earlier.chain(Pipeline::deferred(spec.output(), move || part.run(round)))
        }))
    }

    /// Blocks of the right side are independent only if no left row's fate depends on all of them. Joins in which it
    /// does are turned round first.
    fn in_blocks(self) -> Result<Pipeline> {
        let output = self.spec.output();
        if self.spec.drops_unpaired_left() && self.spec.kind != JoinKind::Semi {
            return Ok(self.right.blocks().into_iter().fold(Pipeline::empty(output.clone()), |earlier, right| {
                let block = Self { right, ..self.clone() };
                earlier.chain(Pipeline::deferred(output.clone(), move || block.in_memory()))
            }));
        }
        if self.spec.kind == JoinKind::Full {
            let as_kind = |kind, right| Self { spec: HashJoin { kind, right, ..self.spec.clone() }, ..self.clone() };
            let pairs = as_kind(JoinKind::Right, self.spec.right.clone()).in_blocks()?;
            let own = self.spec.left.iter().map(|symbol| (symbol.clone(), Expr::column(symbol)));
            let padding =
                self.spec.right.iter().map(|symbol| (symbol.clone(), Expr::literal(Scalar::null(symbol.data_type()))));
            return Ok(pairs.chain(as_kind(JoinKind::Anti, Vec::new()).in_blocks()?.project(own.chain(padding))?));
        }
        match (self.mirrored(), &self.spec.kind) {
            (Some(mirrored), _) => mirrored.in_blocks()?.select(&output),
            (None, JoinKind::Mark { mark, .. }) => self.marked_in_blocks(mark)?.select(&output),
            (None, _) => self.single_in_blocks(),
        }
    }

    /// A mark is the OR of those for each block, so the left rows carry it from one block to the next.
    fn marked_in_blocks(&self, mark: &Symbol) -> Result<Pipeline> {
        let own: Vec<_> = self.left.columns.iter().map(|symbol| (symbol.clone(), Expr::column(symbol))).collect();
        let with_mark = |value| own.iter().cloned().chain([(mark.clone(), value)]);
        let mut marked = self.left.clone().into_pipeline(&self.context).project(with_mark(Expr::literal(false)))?;
        for right in self.right.blocks() {
            let left = Store::collect(&self.context, marked, "a join")?;
            let (mut spec, in_block) = (HashJoin { left: left.columns.clone(), ..self.spec.clone() }, mark.fresh());
            if let JoinKind::Mark { mark, .. } = &mut spec.kind {
                mark.clone_from(&in_block);
            }
            let either = Expr::any([mark, &in_block].map(Expr::column));
            marked =
                Self { context: self.context.clone(), spec, left, right }.in_memory()?.project(with_mark(either))?;
        }
        Ok(marked)
    }

    /// A scalar subquery is a left join, once it is known that there are no more pairs than left rows that have one.
    fn single_in_blocks(self) -> Result<Pipeline> {
        let count = |kind, enough: usize| -> Result<usize> {
            let spec = HashJoin { kind, left: Vec::new(), right: Vec::new(), ..self.spec.clone() };
            let rows = Self { spec, ..self.clone() }.in_blocks()?;
            let (mut batches, mut count) = (BatchStream::new(&self.context, rows, Some(enough)), 0);
            while let Some(batch) = (count < enough).then(|| batches.next()).flatten() {
                count += batch?.rows;
            }
            Ok(count)
        };
        let paired = count(JoinKind::Semi, usize::MAX)?;
        if count(JoinKind::Inner, paired + 1)? > paired {
            return Err(querna_expr::Error::Value("a subquery used as a value gave more than one row".into()).into());
        }
        Self { spec: HashJoin { kind: JoinKind::Left, ..self.spec.clone() }, ..self }.in_blocks()
    }

    fn mirrored(&self) -> Option<Self> {
        let HashJoin { kind, keys, left, right, .. } = self.spec.clone();
        let keys = keys.into_iter().map(|key| JoinKey { left: key.right, right: key.left, ..key }).collect();
        let spec = HashJoin { kind: kind.mirrored()?, keys, left: right, right: left, ..self.spec.clone() };
        Some(Self { context: self.context.clone(), spec, left: self.right.clone(), right: self.left.clone() })
    }
}
