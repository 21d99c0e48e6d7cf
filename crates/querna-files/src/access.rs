//! Keeps paths inside named folders.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// The paths that a query may use. The default allows all.
#[derive(Clone, Debug, Default)]
pub struct Access(Option<Arc<Folders>>);

/// All of these paths are free of links.
#[derive(Debug, Default)]
struct Folders {
    allowed: Vec<PathBuf>,
    /// The folders that a path passes through on its way to those.
    approaches: Vec<PathBuf>,
}

impl Access {
    /// Allows what lies in these folders, at any depth. They must exist.
    pub fn within<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> io::Result<Self> {
        let mut all = Folders::default();
        for named in folders {
            all.add(named).map_err(|error| io::Error::new(error.kind(), format!("'{}': {error}", named.display())))?;
        }
        Ok(Self(Some(Arc::new(all))))
    }

    /// Whether [`check`](Self::check) passes.
    pub fn allows(&self, path: &Path) -> bool {
        self.check(path).is_ok()
    }

    /// Fails unless the path, which need not exist, leads to an allowed folder or into one.
    pub fn check(&self, path: &Path) -> io::Result<()> {
        self.check_real(path, |real| Some(real))
    }

    /// Fails unless the path can be replaced by a rename within an allowed folder, which that folder itself cannot.
    pub fn check_target(&self, path: &Path) -> io::Result<()> {
        self.check_real(path, Path::parent)
    }

    fn check_real(&self, path: &Path, used: fn(&Path) -> Option<&Path>) -> io::Result<()> {
        let Some(folders) = &self.0 else { return Ok(()) };
        if folders.resolve(path).as_deref().and_then(used).is_some_and(|real| folders.contain(real)) {
            return Ok(());
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "it is outside the folders that this session is confined to"))
    }

    /// Opens an allowed file for reading. It does not wait for a pipe's writer, so a path from a file cannot hang it.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        self.check(path)?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
        options.read(true).open(path)
    }
}

impl Folders {
    fn add(&mut self, named: &Path) -> io::Result<()> {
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
