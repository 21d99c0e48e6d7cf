//! What a query may read, how it reaches servers, and when it must stop.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::address::Address;
use crate::block_cache::BlockCache;
use crate::observed::Observed;
use crate::remote::overlay::Overlay;
use crate::{Network, is_url};

/// The paths and URLs that a query may use, and how. The default allows all.
#[derive(Clone, Default)]
pub struct Access {
    limits: Option<Arc<Folders>>,
    reading: Arc<Reading>,
}

#[derive(Default)]
struct Reading {
    network: Arc<Network>,
    checkpoint: Option<fn()>,
    blocks: BlockCache,
    observed: Observed,
    overlay: Overlay,
}

/// The paths are free of links.
#[derive(Debug, Default)]
struct Folders {
    allowed: Vec<PathBuf>,
    /// The folders that a path passes through on its way to those.
    approaches: Vec<PathBuf>,
    remote: Vec<Address>,
}

impl Access {
    /// Allows what lies in these folders and under these URLs, at any depth. The folders must exist.
    pub fn within<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> io::Result<Self> {
        let mut all = Folders::default();
        for named in folders {
            all.add(named).map_err(|error| {
                io::Error::new(error.kind(), format!("'{}': {error}", crate::shown(named).display()))
            })?;
        }
        Ok(Self { limits: Some(Arc::new(all)), reading: Arc::default() })
    }

    /// The same limits for one table, which gets a cache of its own.
    ///
    /// Threads call `checkpoint` before each read and often while they wait. It unwinds if their query has been stopped.
    pub fn for_table(&self, network: Arc<Network>, checkpoint: fn()) -> Self {
        self.reading_with(network, Some(checkpoint))
    }

    /// The same, with nothing remembered of what has been read.
    pub(crate) fn afresh(&self) -> Self {
        self.reading_with(self.reading.network.clone(), self.reading.checkpoint)
    }

    fn reading_with(&self, network: Arc<Network>, checkpoint: Option<fn()>) -> Self {
        let reading = Reading { network, checkpoint, observed: Observed::started(), ..Reading::default() };
        Self { limits: self.limits.clone(), reading: Arc::new(reading) }
    }

    /// What has been looked at since [`for_table`](Self::for_table).
    pub fn observed(&self) -> &Observed {
        &self.reading.observed
    }

    pub(crate) fn network(&self) -> &Network {
        &self.reading.network
    }

    pub(crate) fn blocks(&self) -> &BlockCache {
        &self.reading.blocks
    }

    pub(crate) fn overlay(&self) -> &Overlay {
        &self.reading.overlay
    }

    /// Unwinds if the query that this thread works for has been stopped.
    pub fn checkpoint(&self) {
        self.reading.checkpoint.inspect(|checkpoint| checkpoint());
    }

    /// Whether [`check`](Self::check) passes.
    pub fn allows(&self, path: &Path) -> bool {
        self.check(path).is_ok()
    }

    /// Fails unless the path or URL, which need not exist, leads to an allowed folder or into one.
    pub fn check(&self, path: &Path) -> io::Result<()> {
        match path.to_str().filter(|_| is_url(path)) {
            Some(url) => self.check_address(&Address::parse(url)?),
            None => self.check_local(path),
        }
    }

    pub(crate) fn check_address(&self, address: &Address) -> io::Result<()> {
        if self.limits.as_ref().is_none_or(|limits| limits.remote.iter().any(|allowed| allowed.contains(address))) {
            return Ok(());
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "it is outside the URLs that this session is confined to"))
    }

    pub(crate) fn check_local(&self, path: &Path) -> io::Result<()> {
        self.check_real(path, |real| Some(real))
    }

    /// Fails unless the path can be replaced by a rename within an allowed folder, which that folder itself cannot.
    pub(crate) fn check_target(&self, path: &Path) -> io::Result<()> {
        if is_url(path) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a URL is no path on a disk"));
        }
        self.check_real(path, Path::parent)
    }

    fn check_real(&self, path: &Path, used: fn(&Path) -> Option<&Path>) -> io::Result<()> {
        let Some(folders) = &self.limits else { return Ok(()) };
        if folders.resolve(path).as_deref().and_then(used).is_some_and(|real| folders.contain(real)) {
            return Ok(());
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "it is outside the folders that this session is confined to"))
    }

    /// Opens an allowed file for reading. It does not wait for a pipe's writer, so a path from a file cannot hang it.
    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        self.checkpoint();
        self.check_local(path)?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
        options.read(true).open(path)
    }
}

impl Folders {
    fn add(&mut self, named: &Path) -> io::Result<()> {
        if let Some(url) = named.to_str().filter(|_| is_url(named)) {
            self.remote.push(Address::parse(url)?);
            return Ok(());
        }
        let real = named.canonicalize()?;
        if !real.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
        for ancestor in std::path::absolute(named)?.ancestors().chain(real.ancestors()) {
            self.approaches.push(ancestor.canonicalize()?);
        }
        self.allowed.push(real);
        Ok(())
    }

    fn contain(&self, real: &Path) -> bool {
        self.allowed.iter().any(|folder| real.starts_with(folder))
    }

    /// Where a path leads, with links followed. It gives up at the first step into any other folder, or else
    /// `../secret/../data` would tell whether `secret` exists.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let mut real = if path.is_absolute() { PathBuf::new() } else { Path::new(".").canonicalize().ok()? };
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = real.pop(),
                Component::Prefix(_) => real.push(component),
                Component::RootDir => real = real.join(component).canonicalize().ok()?,
                Component::Normal(name) => {
                    real.push(name);
                    if real.is_symlink() {
                        real = real.canonicalize().ok()?;
                    }
                    if !self.contain(&real) && !self.approaches.contains(&real) {
                        return None;
                    }
                }
            }
        }
        Some(real)
    }
}
