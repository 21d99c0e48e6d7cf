//! The kinds of output, as far as they decide how values are stored.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Medium {
    NetCdf,
    Zarr(ZarrVersion),
    /// A store that is there, and has settled all that.
    Appended,
    /// Arrow's arrays, which hold NULL and every type as they are.
    Memory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ZarrVersion {
    Two,
    Three,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
    /// Zstandard on shuffled bytes.
    Blosc,
}
