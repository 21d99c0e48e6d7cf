//! The addresses of web servers.

use std::io;

use percent_encoding::percent_decode_str;
use url::Url;

use super::{Address, invalid};

pub(crate) fn parse(url: &str) -> io::Result<Url> {
    Url::parse(url).map_err(|error| invalid(&format!("it is not a valid URL: {error}")))
}

pub(crate) fn address(url: &Url) -> io::Result<Address> {
    let path = url.path().strip_prefix('/').unwrap_or(url.path());
    let key = percent_decode_str(path).decode_utf8().map_err(|_| invalid("its path is not UTF-8"))?.into_owned();
    Ok(Address { origin: url.origin().ascii_serialization(), key })
}
