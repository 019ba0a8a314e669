//! Where bytes come from.

mod file;
mod network;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub use network::Network;

use crate::failure::{Failure, Notify, Outcome, refuse};

/// Tells an input's senders apart. Files and pipes have one, with no address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sender {
    pub number: u64,
    pub address: Option<SocketAddr>,
}

/// What one sender did.
#[derive(Debug)]
pub enum Packet {
    Bytes(Vec<u8>),
    Closed,
    /// It may have been cut off, perhaps within a record.
    Broken,
}

/// Blocks until a sender does something, and ends with the input.
pub type Packets = Box<dyn Iterator<Item = Outcome<(Sender, Packet)>> + Send>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Stdin,
    Path(PathBuf),
    /// A server's host and port.
    Connect(String),
    /// The host and port to accept senders on.
    Listen(String),
}

impl Source {
    pub fn parse(written: &Path) -> Outcome<Self> {
        let text = written.to_str().unwrap_or_default();
        let Some((scheme, address)) = scheme(text) else {
            return Ok(if text == "-" { Self::Stdin } else { Self::Path(written.into()) });
        };
        let endpoint = address.trim_end_matches('/').rsplit_once(':');
        match (scheme, endpoint.filter(|(_, port)| port.parse::<u16>().is_ok())) {
            ("listen", Some(("", port))) => Ok(Self::Listen(format!("127.0.0.1:{port}"))),
            ("listen", Some((host, port))) => Ok(Self::Listen(format!("{host}:{port}"))),
            ("listen", None) => {
                refuse!("write listen://:PORT or listen://HOST:PORT, with a port up to 65535")
            }
            ("tcp", Some((host, port))) if !host.is_empty() && !host.contains('@') => {
                Ok(Self::Connect(format!("{host}:{port}")))
            }
            ("tcp", _) => refuse!("write tcp://HOST:PORT, with a port up to 65535"),
            _ => refuse!(
                "conjunct cannot read {scheme}://; an input is a path, -, tcp://HOST:PORT or listen://:PORT"
            ),
        }
    }

    /// Whether records come when they will, rather than from a file that can be read ahead.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Path(path) => path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()),
            _ => true,
        }
    }

    /// The size of a file; zero for anything else.
    pub fn bytes(&self) -> u64 {
        let Self::Path(path) = self else { return 0 };
        path.metadata().map_or(0, |metadata| metadata.len())
    }

    pub fn is_network(&self) -> bool {
        matches!(self, Self::Connect(_) | Self::Listen(_))
    }

    /// Checks that the input is there, and starts it, without waiting for any of it. With `once`,
    /// a network input ends at the first close.
    pub fn open(&self, once: bool, network: &Network, notify: &Notify) -> Outcome<Packets> {
        let packets = match self {
            Self::Stdin => Ok(file::stdin()),
            Self::Path(path) => file::open(path),
            Self::Connect(address) => Ok(network.connect(address, once, notify)),
            Self::Listen(address) => network.listen(address, once, notify),
        };
        packets.map_err(|failure: Failure| failure.at(self))
    }
}

pub use file::open as open_file;

/// The scheme and the rest of `text`, if it is written as a URL.
pub fn scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://")
        .filter(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdin => out.write_str("stdin"),
            Self::Path(path) => path.display().fmt(out),
            Self::Connect(address) => write!(out, "tcp://{address}"),
            Self::Listen(address) => write!(out, "listen://{address}"),
        }
    }
}
