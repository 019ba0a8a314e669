//! Inputs as they are written.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{Network, Packets, file, tcp, udp};
use crate::failure::{Notice, Notify, Outcome, refuse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Stdin,
    Path(PathBuf),
    /// A server's host and port.
    Connect(String),
    Listen(Local),
    Udp(Local),
    Mqtt(Subscription),
    Kafka(Subscription),
    #[cfg(feature = "parquet")]
    Lent(super::Lent),
}

/// The host and port to accept senders on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    host: String,
    port: u16,
    /// Port 0 picks one, by which messages then name it.
    bound_port: Arc<OnceLock<u16>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    /// The user and the password, as they are written in the URL.
    pub login: Option<String>,
    pub brokers: String,
    pub topic: String,
}

/// How to open a network input.
#[derive(Clone, Debug, Default)]
pub struct Dialling {
    /// Whether it ends at its first close.
    pub once: bool,
    pub greeting: Option<Vec<u8>>,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    pub kafka: Vec<(String, String)>,
    /// Where a checkpoint left each partition.
    pub offsets: BTreeMap<i32, Option<i64>>,
}

impl Source {
    pub fn parse(written: &Path) -> Outcome<Self> {
        let text = written.to_str().unwrap_or_default();
        let Some((scheme, address)) = scheme(text) else {
            return Ok(if text == "-" { Self::Stdin } else { Self::Path(written.into()) });
        };
        let endpoint = Local::parse(address.trim_end_matches('/'));
        match (scheme, endpoint) {
            ("listen", Some(local)) => Ok(Self::Listen(local)),
            ("udp", Some(local)) => Ok(Self::Udp(local)),
            ("listen" | "udp", None) => {
                refuse!("write {scheme}://:PORT or {scheme}://HOST:PORT, with a port up to 65535")
            }
            ("tcp", Some(server)) if !address.starts_with(':') => {
                Ok(Self::Connect(server.to_string()))
            }
            ("tcp", _) => refuse!("write tcp://HOST:PORT, with a port up to 65535"),
            ("mqtt", _) if cfg!(feature = "mqtt") => {
                Subscription::parse(scheme, address).map(Self::Mqtt)
            }
            ("kafka", _) if cfg!(feature = "kafka") => {
                match Subscription::parse(scheme, address)? {
                    Subscription { login: Some(_), .. } => refuse!(
                        "give Kafka's user and password with --kafka sasl.username=… and --kafka sasl.password=…"
                    ),
                    subscription => Ok(Self::Kafka(subscription)),
                }
            }
            ("mqtt" | "kafka", _) => {
                refuse!("this conjunct cannot read {scheme}://; build it with --features {scheme}")
            }
            _ => refuse!(
                "conjunct cannot read {scheme}://; an input is a path, -, tcp://, listen://, udp://, mqtt:// or kafka://"
            ),
        }
    }

    /// Whether records come when they will, rather than from a file that can be read ahead.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Path(path) => path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()),
            #[cfg(feature = "parquet")]
            Self::Lent(lent) => lent.is_live,
            _ => true,
        }
    }

    /// The size of a file; zero for anything else.
    pub fn bytes(&self) -> u64 {
        let Self::Path(path) = self else { return 0 };
        path.metadata().ok().filter(std::fs::Metadata::is_file).map_or(0, |file| file.len())
    }

    pub fn is_network(&self) -> bool {
        matches!(
            self,
            Self::Connect(_) | Self::Listen(_) | Self::Udp(_) | Self::Mqtt(_) | Self::Kafka(_)
        )
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Path(path) if path.is_dir())
    }

    /// Checks that the input is there, and starts it, without waiting for any of it.
    pub fn open(
        &self,
        dialling: &Dialling,
        network: &Network,
        notify: &Notify,
    ) -> Outcome<Box<dyn Packets>> {
        let packets = match self {
            Self::Stdin => Ok(file::stdin()),
            Self::Path(path) => file::open(path),
            Self::Connect(address) => Ok(tcp::connect(network, address, dialling, notify)),
            Self::Listen(address) => tcp::listen(network, address, dialling.once, notify),
            Self::Udp(address) => udp::listen(network, address, dialling.once, notify),
            #[cfg(feature = "mqtt")]
            Self::Mqtt(to) => {
                super::mqtt::subscribe(network, to, self.to_string(), dialling.once, notify)
            }
            #[cfg(feature = "kafka")]
            Self::Kafka(to) => {
                super::kafka::subscribe(network, to, self.to_string(), dialling, notify)
            }
            #[cfg(any(feature = "parquet", not(all(feature = "mqtt", feature = "kafka"))))]
            _ => refuse!("this conjunct was built without it"),
        };
        packets.map_err(|failure| failure.at(self))
    }
}

impl Local {
    /// `HOST:PORT`, where no host means this machine alone.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':').filter(|(host, _)| !host.contains(['@', '/']))?;
        let host = if host.is_empty() { "127.0.0.1" } else { host }.into();
        Some(Self { host, port: port.parse().ok()?, bound_port: Arc::default() })
    }

    pub(super) fn announce(&self, bound: SocketAddr, notify: &Notify) {
        _ = self.bound_port.set(bound.port());
        notify(Notice::Listening(bound));
    }
}

impl fmt::Display for Local {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.bound_port.get().unwrap_or(&self.port))
    }
}

impl Subscription {
    fn parse(scheme: &str, address: &str) -> Outcome<Self> {
        let (authority, topic) = address.split_once('/').unwrap_or((address, ""));
        let (login, brokers) =
            authority.rsplit_once('@').map_or((None, authority), |it| (Some(it.0), it.1));
        let is_sound = |broker: &str| {
            let port = broker.rsplit_once(':').map(|it| it.1).filter(|port| !port.ends_with(']'));
            !broker.is_empty() && port.is_none_or(|port| port.parse::<u16>().is_ok())
        };
        // A password with a slash in it would otherwise show up as part of the topic.
        if topic.is_empty()
            || topic.contains('@') && authority.contains(':') && login.is_none()
            || !brokers.split(',').all(is_sound)
        {
            refuse!(
                "write {scheme}://HOST:PORT/TOPIC; in a password or a topic, write / as %2F and @ as %40"
            );
        }
        Ok(Self { login: login.map(String::from), brokers: brokers.into(), topic: topic.into() })
    }
}

/// The scheme and the rest of `text`, if it is written as a URL.
pub fn scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| {
        scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+')
    })
}

/// No secret is shown.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdin => out.write_str("stdin"),
            Self::Path(path) => path.display().fmt(out),
            Self::Connect(address) => write!(out, "tcp://{address}"),
            Self::Listen(address) => write!(out, "listen://{address}"),
            Self::Udp(address) => write!(out, "udp://{address}"),
            Self::Mqtt(to) => write!(out, "mqtt://{}/{}", to.brokers, to.topic),
            Self::Kafka(to) => write!(out, "kafka://{}/{}", to.brokers, to.topic),
            #[cfg(feature = "parquet")]
            Self::Lent(lent) => out.write_str(&lent.name),
        }
    }
}
