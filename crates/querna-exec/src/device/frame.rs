//! Rows on the device.

use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_cuda::{DeviceColumn, DeviceRows};
use querna_expr::{Batch, Symbol, types};
use querna_source::Error;

use super::Attempt;

/// A column on the device. Text that its table codes stays coded, which makes it a small integer key.
#[derive(Clone)]
pub(super) struct Values {
    /// The values, or with a dictionary its codes, none of them NULL.
    pub(super) stored: DeviceColumn,
    pub(super) dictionary: Option<Arc<Dictionary>>,
}

/// Distinct values, so that rows are equal exactly when their codes are.
pub(super) struct Dictionary {
    pub(super) host: ArrayRef,
    pub(super) device: DeviceColumn,
}

impl From<DeviceColumn> for Values {
    fn from(stored: DeviceColumn) -> Self {
        Self { stored, dictionary: None }
    }
}

impl Values {
    pub(super) fn bytes(&self) -> usize {
        self.stored.bytes() + self.dictionary.as_ref().map_or(0, |dictionary| dictionary.device.bytes())
    }

    /// Other rows, stored in the same way.
    pub(super) fn with(&self, stored: DeviceColumn) -> Self {
        Self { stored, dictionary: self.dictionary.clone() }
    }

    pub(super) fn decoded(&self) -> Attempt<DeviceColumn> {
        Ok(match self.dictionary.as_deref() {
            Some(Dictionary { device, .. }) => device.gather(&self.stored.to_rows(device.len())?)?,
            None => self.stored.clone(),
        })
    }

    fn download(&self) -> Attempt<querna_expr::Column> {
        let array = self.stored.download()?;
        Ok(match self.dictionary.as_deref() {
            Some(Dictionary { host, .. }) => {
                querna_expr::Column::Dictionary { codes: types::storage(&array), entries: host.clone() }
            }
            None => querna_expr::Column::Flat(array),
        })
    }
}

/// A piece of an operator's output. Every piece has the same columns, stored in the same way.
#[derive(Clone)]
pub(super) struct Frame {
    pub(super) rows: usize,
    pub(super) columns: Vec<(Symbol, Values)>,
}

impl Frame {
    /// One or more pieces of one operator, end to end.
    pub(super) fn concat(pieces: &[Self]) -> Attempt<Self> {
        let first = pieces.first().ok_or_else(|| Error::internal("an operator gave no piece"))?;
        let join = |(symbol, values): &(Symbol, Values)| {
            let parts =
                pieces.iter().map(|piece| Ok(piece.get(symbol)?.stored.clone())).collect::<Attempt<Vec<_>>>()?;
            Ok((symbol.clone(), values.with(DeviceColumn::concat(&parts)?)))
        };
        let columns = first.columns.iter().map(join).collect::<Attempt<_>>()?;
        Ok(Self { rows: pieces.iter().map(|piece| piece.rows).sum(), columns })
    }

    pub(super) fn get(&self, symbol: &Symbol) -> Attempt<&Values> {
        let found = self.columns.iter().find(|(own, _)| own == symbol).map(|(_, values)| values);
        Ok(found.ok_or_else(|| Error::internal(format!("the column {} is not on the device", symbol.name())))?)
    }

    /// Applies `change` to each column that is in `wanted`, and drops the others.
    pub(super) fn map(
        &self,
        rows: usize,
        wanted: &[Symbol],
        change: impl Fn(&Values) -> Attempt<Values>,
    ) -> Attempt<Self> {
        let kept = self.columns.iter().filter(|(symbol, _)| wanted.contains(symbol));
        let columns = kept.map(|(symbol, values)| Ok((symbol.clone(), change(values)?))).collect::<Attempt<_>>()?;
        Ok(Self { rows, columns })
    }

    /// The picked rows of the columns in `wanted`. If any pick names no row, no column may be coded.
    pub(super) fn gather(&self, rows: &DeviceRows, wanted: &[Symbol]) -> Attempt<Self> {
        self.map(rows.len(), wanted, |values| Ok(values.with(values.stored.gather(rows)?)))
    }

    /// The columns in `wanted` with no dictionaries, which may have no code for the NULL that pads a row.
    pub(super) fn decoded(&self, wanted: &[Symbol]) -> Attempt<Self> {
        self.map(self.rows, wanted, |values| values.decoded().map(Values::from))
    }

    pub(super) fn slice(&self, start: usize, rows: usize, wanted: &[Symbol]) -> Attempt<Self> {
        self.map(rows, wanted, |values| Ok(values.with(values.stored.slice(start, rows)?)))
    }

    /// With the columns of another frame of as many rows.
    pub(super) fn beside(mut self, other: Self) -> Self {
        self.columns.extend(other.columns);
        self
    }

    pub(super) fn download(&self, columns: &[Symbol]) -> Attempt<Batch> {
        let columns = columns.iter().map(|symbol| self.get(symbol)?.download()).collect::<Attempt<_>>()?;
        Ok(Batch::new(columns, self.rows))
    }
}
