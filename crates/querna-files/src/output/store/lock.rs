//! Lets the writers of a folder in a store take turns.
//!
//! The lock is an object that names its holder and a lease. The holder rewrites it ten times in each lease. One that
//! stays the same for a whole lease, by the clock of whoever waits, is that of a writer that was killed, and is taken over.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::prefix::{PATIENCE, Prefix, Wait};
use crate::Access;
use crate::remote::server::Reply;
use crate::remote::store::{Condition, new_id};

pub(super) const LOCK: &str = ".querna-write/lock";

/// The first word of a lock, which is followed by its holder, its lease in milliseconds and its number of renewals.
const VERSION: &str = "1";

const SHORTEST_LEASE: Duration = Duration::from_secs(1);
const LONGEST_LEASE: Duration = Duration::from_secs(20);
const RENEWALS_PER_LEASE: u32 = 10;

const POLL: Duration = Duration::from_millis(100);

/// A server that refuses so many claims in a row, and shows no other holder, would refuse them all.
const MOST_REFUSALS: usize = 50;

pub(super) struct Lock {
    claim: Arc<Claim>,
    /// Dropping this ends the renewals.
    renewing: Option<mpsc::Sender<()>>,
}

struct Claim {
    folder: Prefix,
    holder: String,
    lease: Duration,
    is_lost: AtomicBool,
    /// Keeps a renewal from bringing back a lock that is being released.
    turn: Mutex<()>,
}

impl Lock {
    /// Waits for as long as another writer is alive.
    pub fn take(folder: &Prefix, access: &Access) -> io::Result<Self> {
        let lease = access.network().http_timeout.unwrap_or(LONGEST_LEASE).clamp(SHORTEST_LEASE, LONGEST_LEASE);
        let claim = Arc::new(Claim {
            folder: folder.clone(),
            holder: new_id(),
            lease,
            is_lost: false.into(),
            turn: Mutex::new(()),
        });
        claim.win(access)?;
        let ((renewing, ended), own) = (mpsc::channel(), claim.clone());
        thread::Builder::new().name("querna-lock".into()).spawn(move || {
            let is_held = || ended.recv_timeout(lease / RENEWALS_PER_LEASE) == Err(RecvTimeoutError::Timeout);
            // A failure is made up for by the next renewal, or shows when the lock is confirmed.
            (1..).take_while(|_| is_held()).for_each(|renewal| _ = own.renew(renewal));
        })?;
        Ok(Self { claim, renewing: Some(renewing) })
    }

    pub fn holder(&self) -> &str {
        &self.claim.holder
    }

    /// Fails if the lock is known to have been taken over. No server is asked.
    pub fn check(&self) -> io::Result<()> {
        if self.claim.is_lost.load(Ordering::Relaxed) {
            return Err(io::Error::new(ErrorKind::ResourceBusy, "another writer has taken the folder over"));
        }
        Ok(())
    }

    /// Fails unless the server still has this holder's lock.
    pub fn confirm(&self, wait: Wait) -> io::Result<()> {
        self.claim.own_lock(wait).and_then(|_| self.check())
    }

    /// Without this, the next writer waits for a lease.
    pub fn release(&mut self, wait: Wait) -> io::Result<()> {
        self.renewing = None;
        let _turn = self.claim.turn.try_lock_for(PATIENCE);
        self.confirm(wait)?;
        self.claim.folder.remove([LOCK], wait)
    }
}

impl Claim {
    fn win(&self, access: &Access) -> io::Result<()> {
        let (wait, mut watched, mut refusals) = (Wait::Query(access), None::<(Vec<u8>, Instant)>, 0);
        while refusals < MOST_REFUSALS {
            let found = self.folder.read(LOCK, wait)?;
            let is_free = match &found {
                None => true,
                Some(lock) if self.is_own(lock) => return Ok(()),
                Some(lock) => {
                    let since = watched.take().filter(|(seen, _)| *seen == lock.bytes).map(|(_, since)| since);
                    refusals = if since.is_some() { refusals } else { 0 };
                    let (_, since) = watched.insert((lock.bytes.clone(), since.unwrap_or_else(Instant::now)));
                    since.elapsed() >= self.lease_of(lock)?
                }
            };
            if is_free && self.put(0, found, wait)? {
                return Ok(());
            }
            refusals += usize::from(is_free);
            thread::sleep(POLL);
        }
        Err(io::Error::other(format!("the server does not let '{}{LOCK}' be written", self.folder.url())))
    }

    fn renew(&self, renewal: u64) -> io::Result<()> {
        let _turn = self.turn.lock();
        match self.own_lock(Wait::ToEnd)? {
            Some(lock) => self.put(renewal, Some(lock), Wait::ToEnd).map(drop),
            None => Ok(()),
        }
    }

    /// The lock as the server has it, unless it has been lost.
    fn own_lock(&self, wait: Wait) -> io::Result<Option<Reply>> {
        let lock = self.folder.read(LOCK, wait)?.filter(|lock| self.is_own(lock));
        self.is_lost.fetch_or(lock.is_none(), Ordering::Relaxed);
        Ok(lock)
    }

    /// Writes the lock, unless it has changed since it was `found`.
    fn put(&self, renewal: u64, found: Option<Reply>, wait: Wait) -> io::Result<bool> {
        let text = format!("{VERSION} {} {} {renewal}\n", self.holder, self.lease.as_millis()).into_bytes();
        let condition = match found.map(|lock| lock.version.tag) {
            None => Condition::Absent,
            Some(Some(tag)) => Condition::Tagged(tag),
            Some(None) => return self.folder.write(LOCK, text, wait).map(|()| true),
        };
        wait.on(&self.folder.store.put_if(&self.folder.key(LOCK), text, condition))
    }

    fn is_own(&self, lock: &Reply) -> bool {
        word(lock, 1) == Some(&self.holder)
    }

    fn lease_of(&self, lock: &Reply) -> io::Result<Duration> {
        let lease = word(lock, 2).and_then(|lease| lease.parse().ok()).filter(|_| word(lock, 0) == Some(VERSION));
        let unknown = || io::Error::other(format!("'{}{LOCK}' is damaged or needs a later querna", self.folder.url()));
        lease.map(|lease| Duration::from_millis(lease).min(LONGEST_LEASE)).ok_or_else(unknown)
    }
}

fn word(lock: &Reply, number: usize) -> Option<&str> {
    str::from_utf8(&lock.bytes).ok()?.split_whitespace().nth(number)
}
