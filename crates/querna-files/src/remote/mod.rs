//! Objects on S3 and on web servers.
//!
//! A [`Server`] starts requests and returns at once, so one thread can have many in flight. An [`Object`] holds every
//! reply to one version. Reads of metadata go through `blocks`, a cache; a scan, which knows what it will need, gives
//! that list to a [`ReadAhead`]. Only `client` knows a protocol, and only it needs the feature `remote`.

mod address;
mod ahead;
mod blocks;
#[cfg(feature = "remote")]
mod client;
mod listing;
mod network;
mod object;
mod server;

pub(crate) use self::address::Address;
pub use self::ahead::{Extent, ReadAhead};
pub(crate) use self::blocks::{Blocks, Held, LONGEST_LOAD};
pub use self::blocks::{Preload, preloading};
#[cfg(feature = "remote")]
use self::client::{connect, web_address};
pub use self::network::{Credentials, Network};
pub(crate) use self::object::Object;
pub use self::server::Part;
#[cfg(not(feature = "remote"))]
use self::without_client::{connect, web_address};

#[cfg(not(feature = "remote"))]
mod without_client {
    use std::io;
    use std::sync::Arc;

    use super::server::Server;
    use super::{Address, Network};

    fn missing() -> io::Error {
        io::Error::new(
            io::ErrorKind::Unsupported,
            "this build reads no URLs: it lacks querna's cargo feature \"remote\"",
        )
    }

    pub(super) fn web_address(_: &str) -> io::Result<Address> {
        Err(missing())
    }

    pub(super) fn connect(_: &str, _: &Address, _: &Network) -> io::Result<Arc<dyn Server>> {
        Err(missing())
    }
}
