//! Runs of chunks, so that neither an edit nor a narrow scan has to visit every chunk of a large table.

use std::sync::{Arc, OnceLock};

use querna_source::prune::Zone;

use super::chunk::Chunk;
use super::column::Stored;
use super::encode::either;

/// A segment has fewer than twice this many chunks. An edit copies one such list, and the list of segments.
const SEGMENT_CHUNKS: usize = 32;

pub(super) struct Segment {
    /// There is at least one.
    pub chunks: Vec<Arc<Chunk>>,
    pub chunk_rows: Vec<usize>,
    pub rows: usize,
    summaries: Vec<OnceLock<Summary>>,
    bytes: OnceLock<usize>,
}

/// One column of a segment.
pub(super) struct Summary {
    /// Each chunk's zone. They lie side by side, so that pruning does not miss the cache for every chunk.
    pub zones: Vec<Zone>,
    pub overall: Zone,
    /// Whether every chunk holds codes.
    pub is_coded: bool,
}

impl Segment {
    /// The last one is long, so that the small chunks at a table's end stay together, and can be merged.
    pub(super) fn cut(chunks: Vec<Arc<Chunk>>) -> Vec<Arc<Self>> {
        let (mut segments, mut rest) = (Vec::new(), chunks.into_iter());
        while rest.len() > 0 {
            let count = if rest.len() < 2 * SEGMENT_CHUNKS { rest.len() } else { SEGMENT_CHUNKS };
            segments.push(Self::new(rest.by_ref().take(count).collect()));
        }
        segments
    }

    pub(super) fn new(chunks: Vec<Arc<Chunk>>) -> Arc<Self> {
        let chunk_rows: Vec<_> = chunks.iter().map(|chunk| chunk.rows).collect();
        let summaries = chunks[0].columns.iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self { rows: chunk_rows.iter().sum(), chunk_rows, chunks, summaries, bytes: OnceLock::new() })
    }

    pub(super) fn last_id(&self) -> i64 {
        self.chunks[self.chunks.len() - 1].last_id
    }

    pub(super) fn bytes(&self) -> usize {
        *self
            .bytes
            .get_or_init(|| self.chunks.iter().flat_map(|chunk| &chunk.columns).map(|column| column.bytes()).sum())
    }

    pub(super) fn summary(&self, column: usize) -> &Summary {
        self.summaries[column].get_or_init(|| {
            let zones: Vec<_> = self.chunks.iter().map(|chunk| chunk.zone(column).clone()).collect();
            let is_coded = self.chunks.iter().all(|chunk| matches!(chunk.columns[column].stored, Stored::Coded(_)));
            Summary { overall: either(&zones), zones, is_coded }
        })
    }
}
