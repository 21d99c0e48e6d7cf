//! What a plan's scans say of their fill.

use querna_source::{Backing, ScanRequest};

use crate::{Plan, Scan};

/// A grid is sparse if it has this many cells of fill for each one that is stored.
const SPARSE: u64 = 8;

impl Plan {
    pub(crate) fn has_grid(&self) -> bool {
        self.nodes().any(|node| matches!(node, Self::Scan(scan) if matches!(scan.source.backing(), Backing::Grid)))
    }

    /// Whether its rows are made of a scan that has been told that their number counts, and so may give weights.
    pub fn streams_weights(&self) -> bool {
        self.streams(&|scan| scan.usage.as_ref().is_some_and(|usage| !usage.ignores_repeats()))
    }

    /// Whether its rows are made of a grid that is mostly fill. This lists the stored chunks.
    pub(crate) fn streams_sparse_grid(&self) -> bool {
        self.streams(&|scan| {
            let (columns, filters) = (scan.columns.clone(), scan.filters.clone());
            let request =
                ScanRequest { columns, filters, limit: None, weighted: false, usage: None, batch_rows: 1, threads: 1 };
            // A store that cannot be listed fails the scan.
            scan.source.fill(&request).is_ok_and(|fill| fill.cells / SPARSE > fill.stored_cells)
        })
    }

    /// Whether such a scan lies below, with no operator between that gathers its rows.
    fn streams(&self, is_such: &dyn Fn(&Scan) -> bool) -> bool {
        match self {
            Self::Scan(scan) => matches!(scan.source.backing(), Backing::Grid) && is_such(scan),
            Self::Filter { .. } | Self::Project { .. } | Self::Join(_) | Self::Union { .. } => {
                self.inputs().into_iter().any(|input| input.streams(is_such))
            }
            Self::With { input, .. } => input.streams(is_such),
            _ => false,
        }
    }
}
