//! Where bytes come from.

mod file;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "parquet")]
mod lent;
#[cfg(feature = "mqtt")]
mod mqtt;
mod network;
mod source;
mod tcp;
mod udp;

use std::fmt;
use std::fs::File;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

pub use file::{files_in, open as open_file};
#[cfg(feature = "parquet")]
pub use lent::Lent;
pub use network::Network;
pub use source::{Dialling, Local, Source, scheme};

use crate::failure::Outcome;

/// Who sent something, as far as messages can say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// The input has only one sender.
    #[default]
    Sole,
    /// The same, over one connection after another.
    Server,
    Address(SocketAddr),
    /// A file's name within its folder.
    File(Arc<Path>),
    /// It has a clock of its own.
    Partition(i32),
}

impl Origin {
    /// The sender within its input.
    pub fn within(&self, input: impl fmt::Display) -> String {
        match self {
            Self::Sole | Self::Server => input.to_string(),
            Self::Address(address) => format!("{input}, sender {address}"),
            Self::File(name) => Path::new(&input.to_string()).join(name).display().to_string(),
            Self::Partition(number) => format!("{input}, partition {number}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sender {
    /// Tells an input's streams of bytes apart.
    pub number: u64,
    pub origin: Origin,
}

/// What one sender did.
#[derive(Debug)]
pub enum Packet {
    /// A partition has sent all that comes before this offset; with none, it is at its beginning.
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    Reached(Option<i64>),
    Bytes(Vec<u8>),
    /// The end of those, and whether it is sure that none was lost.
    End(bool),
    /// Each is whole by itself.
    Messages(Vec<Vec<u8>>),
}

pub trait Packets: Send {
    /// Waits until a sender does something, or the input ends.
    fn next(&mut self) -> Outcome<Option<(Sender, Packet)>>;

    /// The file that the last packet came from.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// That file, if it is a plain one. The rest of its bytes are then passed over.
    fn take_file(&mut self) -> Option<File> {
        None
    }
}
