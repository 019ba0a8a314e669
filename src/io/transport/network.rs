//! TCP inputs, on a tokio runtime with a thread of its own.

use std::io::{self, ErrorKind};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::TcpListenerStream;

use super::{Packet, Packets, Sender};
use crate::failure::{Notice, Notify, Outcome};

const PACKET_BYTES: usize = 64 << 10;
/// When this many packets are waiting, sockets go unread, which slows their senders.
const BACKLOG: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A peer that vanished without closing is noticed by probes that start after this silence.
const KEEPALIVE: Duration = Duration::from_secs(30);

type Outbox = mpsc::Sender<(Sender, Packet)>;

/// The runtime, which stops when this is dropped.
pub struct Network {
    handle: Handle,
    _running: watch::Sender<()>,
}

impl Network {
    pub fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let (running, mut stopped) = watch::channel(());
        let handle = runtime.handle().clone();
        std::thread::Builder::new().name("network".into()).spawn(move || {
            _ = runtime.block_on(stopped.changed());
            runtime.shutdown_background();
        })?;
        Ok(Self { handle, _running: running })
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub(super) fn connect(&self, address: &str, once: bool, notify: &Notify) -> Packets {
        let (outbox, packets) = channel();
        self.handle.spawn(stay_connected(address.to_owned(), once, outbox, notify.clone()));
        packets
    }

    pub(super) fn listen(&self, address: &str, once: bool, notify: &Notify) -> Outcome<Packets> {
        let listener = self.handle.block_on(TcpListener::bind(address))?;
        notify(Notice::Listening(listener.local_addr()?));
        let (outbox, packets) = channel();
        self.handle.spawn(accept(listener, once, outbox, notify.clone()));
        Ok(packets)
    }
}

fn channel() -> (Outbox, Packets) {
    let (outbox, mut inbox) = mpsc::channel(BACKLOG);
    (outbox, Box::new(std::iter::from_fn(move || inbox.blocking_recv().map(Ok))))
}

async fn stay_connected(address: String, once: bool, outbox: Outbox, notify: Notify) {
    let (mut pause, mut has_warned) = (FIRST_PAUSE, false);
    for number in 0.. {
        let trouble = match TcpStream::connect(&address).await {
            Ok(socket) => {
                if relay(socket, Sender { number, address: None }, once, outbox.clone()).await {
                    (pause, has_warned) = (FIRST_PAUSE, false);
                }
                if once {
                    return;
                }
                "the connection closed".to_owned()
            }
            Err(error) => error.to_string(),
        };
        if outbox.is_closed() {
            return;
        }
        if !std::mem::replace(&mut has_warned, true) {
            notify(Notice::Warning(format!(
                "tcp://{address}: {trouble}; trying again until it answers"
            )));
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn accept(listener: TcpListener, once: bool, outbox: Outbox, notify: Notify) {
    let (mut sockets, mut senders) = (TcpListenerStream::new(listener), JoinSet::new());
    let mut has_warned = false;
    for number in 0.. {
        tokio::select! {
            Some(socket) = sockets.next() => match socket {
                Ok(socket) => {
                    let sender = Sender { number, address: socket.peer_addr().ok() };
                    senders.spawn(relay(socket, sender, once, outbox.clone()));
                    has_warned = false;
                }
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        notify(Notice::Warning(format!("a sender is kept waiting: {error}")));
                    }
                    tokio::time::sleep(FIRST_PAUSE).await;
                }
            },
            Some(_) = senders.join_next() => if once { return },
            () = outbox.closed() => return,
        }
    }
}

/// Passes on all that a socket sends, and returns whether that was anything. A sender that
/// is killed closes just as one that is done, so a close is trusted only if it `is_expected`.
async fn relay(socket: TcpStream, sender: Sender, is_expected: bool, outbox: Outbox) -> bool {
    // Without keep-alive the feed still works, so a refusal is no failure.
    _ = SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE));
    let mut has_sent = false;
    loop {
        // The buffer is made only when there is something to read, so silent senders are cheap.
        let read = socket.readable().await.and_then(|()| {
            let mut bytes = Vec::with_capacity(PACKET_BYTES);
            socket.try_read_buf(&mut bytes).map(|_| bytes)
        });
        let packet = match read {
            Ok(bytes) if !bytes.is_empty() => Packet::Bytes(bytes),
            Ok(_) if is_expected => Packet::Closed,
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            _ => Packet::Broken,
        };
        let is_last = !matches!(packet, Packet::Bytes(_));
        if outbox.send((sender, packet)).await.is_err() || is_last {
            return has_sent;
        }
        has_sent = true;
    }
}
