//! AND, OR, CASE and COALESCE, whose arguments matter only in the rows that reach them.
//!
//! Picking those rows out costs more than a few vectorised operations on all rows. So a cheap argument runs on all of
//! them, and only if that fails does it run again on the rows that count.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::frame::{Frame, Memory, operand};
use super::program::{Node, NodeId, Step};
use crate::lanes::{self, expand_bits};
use crate::select::{select, valid_rows};
use crate::{Column, Op, Result, Scalar, gather};

/// What it costs to pick a row out and put its result back, in units of one vectorised operation on a row. Measured on
/// branches that 2% to 70% of the rows reach: within 2% of the better of always and never picking.
const NARROWING_COST: u64 = 24;

impl Frame<'_> {
    /// Runs `compute` on all rows, or on the `active` ones and then has `spread` move the results to their places.
    /// The results in other rows are arbitrary.
    fn reaching<T>(
        &self,
        id: NodeId,
        active: &BooleanBuffer,
        memories: &mut [Memory],
        compute: impl Fn(&Frame, &mut [Memory]) -> Result<T>,
        spread: impl FnOnce(T, &[u32]) -> Result<T>,
    ) -> Result<T> {
        let count = active.count_set_bits();
        if count == self.rows {
            return compute(self, memories);
        }
        let waste = self.cost(id, memories) * (self.rows - count) as u64;
        if waste <= NARROWING_COST * count as u64 && !memories[id].needs_exact_rows {
            match compute(self, memories) {
                Ok(result) => return Ok(result),
                Err(_) => memories[id].needs_exact_rows = true,
            }
        }
        let rows = gather::set_rows(active);
        spread(compute(&self.within(&rows), memories)?, &rows)
    }

    /// The value in the `active` rows, of which there is at least one, as a constant or an array for all rows.
    fn value_in(&self, id: NodeId, active: &BooleanBuffer, memories: &mut [Memory]) -> Result<ArrayRef> {
        let spread = |values: ArrayRef, rows: &[u32]| {
            if values.len() == 1 {
                return Ok(values);
            }
            let mut places = vec![0; self.rows];
            rows.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
            gather::array(&values, &places)
        };
        self.reaching(id, active, memories, |frame, memories| operand(&frame.value(id, memories)?), spread)
    }

    /// Those of the `active` rows in which a condition is true.
    fn holds_in(&self, id: NodeId, active: &BooleanBuffer, memories: &mut [Memory]) -> Result<BooleanBuffer> {
        let spread = |bits: BooleanBuffer, rows: &[u32]| {
            let mut words = vec![0_u64; self.rows.div_ceil(64)];
            bits.set_indices().map(|place| rows[place]).for_each(|row| words[row as usize / 64] |= 1 << (row % 64));
            Ok(lanes::bitmap(words, self.rows))
        };
        Ok(&self.reaching(id, active, memories, |frame, memories| frame.holds(id, memories), spread)? & active)
    }

    /// The rows in which a condition is true. Unlike its value, this need not tell false from NULL.
    pub(super) fn holds(&self, id: NodeId, memories: &mut [Memory]) -> Result<BooleanBuffer> {
        let node = &self.program.nodes[id];
        let is_or = matches!(node.step, Step::Op(Op::Or));
        if (is_or || matches!(node.step, Step::Op(Op::And))) && !self.is_looked_up(id, memories) {
            let mut open = BooleanBuffer::new_set(self.rows);
            for &term in &node.args {
                let held = self.holds_in(term, &open, memories)?;
                open = if is_or { &open ^ &held } else { held };
                if is_empty(&open) {
                    break;
                }
            }
            return Ok(if is_or { !&open } else { open });
        }
        let column = self.value(id, memories)?;
        let values = column.values().as_boolean();
        let bits = values.nulls().map_or_else(|| values.values().clone(), |nulls| values.values() & nulls.inner());
        Ok(if let Column::Dictionary { codes, .. } = &column {
            gather::bits(&bits, codes)
        } else {
            expand_bits(&bits, self.rows)
        })
    }

    /// AND, which a false term decides, or OR, which a true one does.
    pub(super) fn connect(&self, terms: &[NodeId], deciding: bool, memories: &mut [Memory]) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(self.rows);
        let mut known = open.clone();
        for &term in terms {
            let value = self.value_in(term, &open, memories)?;
            let (bits, valid) = (expand_bits(value.as_boolean().values(), self.rows), valid_rows(&value, self.rows));
            let decided = &valid & &if deciding { bits } else { !&bits };
            open = &open & &!&decided;
            known = &known & &valid;
            if is_empty(&open) {
                break;
            }
        }
        let decided = !&open;
        let nulls = Some(NullBuffer::new(&known | &decided)).filter(|nulls| nulls.null_count() > 0);
        Ok(Column::Flat(Arc::new(BooleanArray::new(if deciding { decided } else { open }, nulls))))
    }

    pub(super) fn case(&self, node: &Node, memories: &mut [Memory]) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(self.rows);
        let mut result = None;
        for branch in node.args.chunks(2) {
            let taken = if let [when, _] = branch { self.holds_in(*when, &open, memories)? } else { open.clone() };
            if !is_empty(&taken) {
                let value = self.value_in(branch[branch.len() - 1], &taken, memories)?;
                result = Some(overlay(result, &taken, value)?);
                open = &open ^ &taken;
                if is_empty(&open) {
                    break;
                }
            }
        }
        Ok(self.column(result.unwrap_or_else(|| new_null_array(&node.data_type.physical(), 1))))
    }

    /// A CASE over constant text gives a dictionary, so that no text is copied here or hashed later.
    pub(super) fn label(&self, conditions: &[NodeId], labels: &ArrayRef, memories: &mut [Memory]) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(self.rows);
        let mut codes = vec![conditions.len() as u32; self.rows];
        for (&condition, code) in conditions.iter().zip(0..) {
            let taken = self.holds_in(condition, &open, memories)?;
            codes = lanes::select(&taken, &[code], &codes);
            open = &open ^ &taken;
            if is_empty(&open) {
                break;
            }
        }
        Ok(Column::Dictionary { codes: codes.into(), entries: labels.clone() })
    }

    pub(super) fn coalesce(&self, node: &Node, memories: &mut [Memory]) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(self.rows);
        let mut result = None;
        for &arg in &node.args {
            let value = self.value_in(arg, &open, memories)?;
            let still_open = &open & &!&valid_rows(&value, self.rows);
            result = Some(overlay(result, &open, value)?);
            open = still_open;
            if is_empty(&open) {
                break;
            }
        }
        Ok(self.column(result.unwrap_or_else(|| new_null_array(&node.data_type.physical(), 1))))
    }

    fn column(&self, operand: ArrayRef) -> Column {
        if operand.len() == self.rows {
            Column::Flat(operand)
        } else {
            Column::Constant { value: Scalar::at(&operand, 0), rows: self.rows }
        }
    }
}

/// The result so far, with `value` in the rows of `mask`.
fn overlay(result: Option<ArrayRef>, mask: &BooleanBuffer, value: ArrayRef) -> Result<ArrayRef> {
    result.map_or(Ok(value.clone()), |result| select(mask, &value, &result))
}

fn is_empty(rows: &BooleanBuffer) -> bool {
    rows.set_indices().next().is_none()
}
