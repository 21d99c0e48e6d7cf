//! One version of one object on a server.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::overlay::Fate;
use super::server::{InFlight, Part, Reply, Server, Version, other_bytes};
use crate::address::Address;
use crate::block_cache::{BLOCK, Shared};
use crate::{Access, Signal, Stamp};

pub(crate) struct Object {
    pub address: Address,
    pub access: Access,
    pub server: Arc<dyn Server>,
    /// What the cache knows it by.
    pub(super) number: u64,
    /// From a listing or the first reply.
    pub(super) version: OnceLock<Version>,
    /// All of it, if its server ignores ranges.
    pub(super) whole: OnceLock<Arc<Vec<u8>>>,
}

impl Object {
    pub fn new(url: &str, access: &Access) -> io::Result<Self> {
        let address = Address::parse(url)?;
        access.check_address(&address)?;
        Ok(Self::on(super::connect(url, &address, access.network())?, address, access))
    }

    fn on(server: Arc<dyn Server>, address: Address, access: &Access) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        Self { address, access: access.clone(), server, number, version: OnceLock::new(), whole: OnceLock::new() }
    }

    /// Another object on the same server.
    pub fn at(&self, key: String) -> Self {
        Self::on(self.server.clone(), Address { origin: self.address.origin.clone(), key }, &self.access)
    }

    /// This object in the version that a listing has shown.
    pub fn in_version(self, version: Version) -> Self {
        Self { version: version.into(), ..self }
    }

    pub(super) fn cached(&self, block: u64) -> Option<Shared> {
        self.access.blocks().get((self.number, block))
    }

    /// A part that lies inside the object, if all of it is in memory. Opening a small file has often fetched it whole.
    fn at_hand(&self, offset: u64, len: u64) -> Option<Vec<u8>> {
        if let Some(whole) = self.whole.get() {
            return Some(whole[offset as usize..][..len as usize].to_vec());
        }
        let (mut bytes, mut skip) = (Vec::new(), (offset % BLOCK) as usize);
        while (bytes.len() as u64) < len {
            let block = self.cached((offset + bytes.len() as u64) / BLOCK)?;
            let rest = &block[std::mem::take(&mut skip)..];
            bytes.extend_from_slice(&rest[..(len - bytes.len() as u64).min(rest.len() as u64) as usize]);
        }
        Some(bytes)
    }

    /// Asks for a part, and returns at once.
    pub(super) fn start(self: &Arc<Self>, part: Part) -> Fetch {
        let request = self.access.check_address(&self.address).and_then(|()| {
            let located = self.version.get().map(|version| part.locate(version.len)).transpose()?;
            Ok(match (located, located.and_then(|(offset, len)| self.at_hand(offset, len))) {
                (_, Some(bytes)) => Request::Needless(bytes),
                (Some((offset, len)), None) if !matches!(part, Part::Whole) => {
                    self.request(Part::Range { offset, len })
                }
                _ => self.request(part),
            })
        });
        Fetch { object: self.clone(), part, request }
    }

    fn request(&self, part: Part) -> Request {
        match self.access.overlay().fate(&self.address) {
            None => Request::Sent(self.server.get(&self.address.key, part, &self.access)),
            Some(Fate::Removed) => Request::Absent,
            Some(Fate::Staged(key, version)) => {
                // If its writer tidies it away meanwhile, that is a change, and not an object that is absent.
                self.version.get_or_init(|| version);
                Request::Sent(self.server.get(&key, part, &self.access))
            }
        }
    }
}

/// A read that has been started.
pub(super) struct Fetch {
    object: Arc<Object>,
    part: Part,
    request: io::Result<Request>,
}

enum Request {
    Needless(Vec<u8>),
    Absent,
    Sent(InFlight<Option<Reply>>),
}

impl Fetch {
    /// What tells that the reply has come, if a server was asked.
    pub fn ended(&self) -> Option<Arc<Signal>> {
        if let Ok(Request::Sent(pending)) = &self.request { Some(pending.ended.clone()) } else { None }
    }

    /// What the server sent, if it has the object and that is still the same.
    pub fn reply(self) -> io::Result<Option<Reply>> {
        let known = &self.object.version;
        let reply = match (self.request?, known.get()) {
            (Request::Sent(pending), _) => pending.wait(&self.object.access)?,
            (Request::Needless(bytes), Some(version)) => {
                Some(Reply { offset: self.part.locate(version.len)?.0, version: version.clone(), bytes })
            }
            (Request::Needless(_), None) | (Request::Absent, _) => None,
        };
        let has_changed = match &reply {
            Some(reply) => known.get_or_init(|| reply.version.clone()).contradicts(&reply.version),
            None => known.get().is_some(),
        };
        if has_changed { Err(Stamp::changed()) } else { Ok(reply) }
    }

    /// Exactly the part that was asked for.
    pub fn bytes(self) -> io::Result<Option<Vec<u8>>> {
        let part = self.part;
        let Some(Reply { version, offset: sent, bytes }) = self.reply()? else { return Ok(None) };
        let (offset, len) = part.locate(version.len)?;
        let part = offset.checked_sub(sent).and_then(|offset| Part::Range { offset, len }.cut(bytes).ok());
        part.map(Some).ok_or_else(other_bytes)
    }
}

pub(super) fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the server has no such object (404)")
}
