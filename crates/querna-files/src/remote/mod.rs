//! Objects in stores and on web servers.
//!
//! A [`Server`] starts requests and returns at once, so one thread can have many in flight. An [`Object`] holds every
//! reply to one version. Reads of metadata go through `blocks`, a cache; a scan, which knows what it will need, gives
//! that list to a [`ReadAhead`]. Only `client` knows a protocol, and only it needs the feature `remote`.

mod ahead;
mod blocks;
#[cfg(feature = "remote")]
mod client;
pub(crate) mod journal;
mod object;
pub(crate) mod overlay;
pub(crate) mod server;
pub(crate) mod store;

pub use self::ahead::{Extent, ReadAhead};
pub use self::blocks::Preload;
pub(crate) use self::blocks::{Held, LONGEST_LOAD, preload_all};
#[cfg(feature = "remote")]
use self::client::connect;
pub(crate) use self::object::Object;
pub use self::server::Part;

#[cfg(not(feature = "remote"))]
fn connect(
    _: &str,
    _: &crate::address::Address,
    _: &crate::Network,
) -> std::io::Result<std::sync::Arc<dyn server::Server>> {
    Err(crate::address::no_client())
}
