//! Compression of whole text files.

use std::io::{self, Read, Write};
use std::path::Path;

use querna_source::{Failure, FailureKind, Options, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
}

impl Compression {
    fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "none" | "uncompressed" => Some(Self::None),
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            "bz2" | "bzip2" => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Takes the `compression` option.
    pub(crate) fn take(options: &mut Options) -> Result<Option<Self>> {
        let name = options
            .text("compression")?
            .filter(|name| !["auto", "auto_detect", "infer"].contains(&&*name.to_ascii_lowercase()));
        let invalid = || Options::invalid("compression", "'none', 'gzip', 'zstd' or 'bzip2'");
        name.map(|name| Self::from_name(&name).ok_or_else(invalid)).transpose()
    }

    /// What a file's name ends with.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::Bzip2 => ".bz2",
        }
    }

    pub(crate) fn from_path(path: &Path) -> Self {
        path.extension().and_then(|extension| Self::from_name(extension.to_str()?)).unwrap_or(Self::None)
    }

    /// How many first bytes [`Self::of`] needs.
    pub(crate) const MARK_BYTES: u64 = 10;

    /// The compression that a file's first bytes show, or else its name. Fails for one that is not supported.
    pub(crate) fn of(path: &Path, head: &[u8]) -> Result<Self, Failure> {
        let extension = path.extension().and_then(|extension| extension.to_str());
        let foreign = match (head, extension) {
            ([0x1F, 0x8B, ..], _) => return Ok(Self::Gzip),
            ([0x28, 0xB5, 0x2F, 0xFD, ..], _) => return Ok(Self::Zstd),
            ([b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..], _) => return Ok(Self::Bzip2),
            ([0xFD, b'7', b'z', b'X', b'Z', ..], _) => "xz",
            ([b'P', b'K', 3, 4, ..], _) => "ZIP",
            (_, Some(name @ ("lz4" | "snappy" | "deflate" | "br" | "lzo" | "lzma"))) => name,
            _ => return Ok(Self::from_path(path)),
        };
        Err(Failure::unsupported(format!(
            "it is compressed as {foreign}, and text is read only from gzip, zstd and bzip2"
        )))
    }

    /// The extension before that of the compression, in lower case: `csv` for `a.CSV.gz`.
    pub(crate) fn inner_extension(path: &Path) -> Option<String> {
        let inner = if Self::from_path(path) == Self::None { path } else { Path::new(path.file_stem()?) };
        Some(inner.extension()?.to_str()?.to_ascii_lowercase())
    }

    pub(crate) fn decoder(self, compressed: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(compressed),
            Self::Gzip => Box::new(Decoder(flate2::read::MultiGzDecoder::new(Marked(compressed)))),
            Self::Zstd => Box::new(Decoder(zstd::Decoder::new(Marked(compressed))?)),
            Self::Bzip2 => Box::new(Decoder(bzip2::read::MultiBzDecoder::new(Marked(compressed)))),
        })
    }

    /// Compresses one part of a file. Each format allows such parts to follow each other.
    pub(crate) fn compress(self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(bytes),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&bytes)?;
                encoder.finish()
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::default());
                encoder.write_all(&bytes)?;
                encoder.finish()
            }
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.set_parameter(zstd::zstd_safe::CParameter::ChecksumFlag(true))?;
                compressor.compress(&bytes)
            }
        }
    }
}

/// Gives the errors of a disk or a server their kind before a decompressor passes them on among its own.
struct Marked<R>(R);

impl<R: Read> Read for Marked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| io::Error::new(error.kind(), Failure::of(error, FailureKind::Io)))
    }
}

/// Whatever else a decompressor fails with is damage.
struct Decoder<R>(R);

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.get_ref() {
            Some(cause) if cause.is::<Failure>() => error,
            _ => io::Error::new(io::ErrorKind::InvalidData, Failure::caused_by(FailureKind::Damaged, error)),
        })
    }
}
