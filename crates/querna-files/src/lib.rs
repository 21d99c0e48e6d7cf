//! What all readers and writers need of disks and servers: leave to use a path, globs, one version of a file, and
//! output that appears whole.
//!
//! Every read goes from an [`Access`] to a [`Location`] to a [`File`], be it of a path or a URL. A scan of remote files
//! also tells a [`ReadAhead`] which [`Extent`]s it will need. Every write goes to an [`Output`].
//!
//! This crate knows nothing of formats or Arrow. Its errors give a cause, to which the caller adds the path.

mod absence;
mod access;
mod address;
mod block_cache;
mod damage;
mod file;
mod folder;
mod listing;
mod location;
mod network;
mod observed;
mod output;
mod remote;
mod secrets;
mod signal;
mod stamp;
mod wildcards;

pub use absence::if_present;
pub use access::Access;
pub use damage::guarded;
pub use file::{File, FileStream};
pub use folder::{Entry, EntryKind};
pub use location::{Location, preloading};
pub use network::{Credentials, Network};
pub use observed::Observed;
pub use output::{
    Amendment, DiskOutput, Keep, NewFile, NewFolder, Output, Replacing, SeekableFile, Sign, StoreOutput, UploadRoom,
};
pub use remote::{Extent, Part, Preload, ReadAhead};
pub use secrets::{is_url, shown, without_secrets};
pub use signal::{RaiseOnDrop, Signal};
pub use stamp::Stamp;
pub use wildcards::Wildcard;
