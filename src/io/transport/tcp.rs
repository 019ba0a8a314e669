//! TCP, as a client and as a server.

use std::io::ErrorKind;
use std::sync::LazyLock;
use std::time::Duration;

use futures::FutureExt;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::TcpListenerStream;

use super::network::{Backoff, FIRST_PAUSE, Outbox, channel};
use super::{Dialling, Local, Network, Origin, Packet, Packets, Sender};
use crate::failure::{Notice, Notify, Outcome};

const PACKET_BYTES: usize = 64 << 10;
const BACKLOG: usize = 16;
/// Open files that senders must leave for outputs and checkpoints.
const SPARE_FILES: u64 = 64;
/// A peer that vanished without closing is noticed by probes that start after this silence.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// How many senders all the listeners of the process may have, and the places that are free.
static SEATS: LazyLock<(usize, Semaphore)> = LazyLock::new(|| {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
    let most = files.saturating_sub(SPARE_FILES).clamp(1, Semaphore::MAX_PERMITS as u64) as usize;
    (most, Semaphore::new(most))
});

pub fn connect(
    network: &Network,
    address: &str,
    dialling: &Dialling,
    notify: &Notify,
) -> Box<dyn Packets> {
    let (outbox, packets) = channel(BACKLOG);
    let backoff = Backoff::new(format!("tcp://{address}"), notify);
    network.handle().spawn(stay_connected(address.to_owned(), dialling.clone(), outbox, backoff));
    packets
}

pub fn listen(
    network: &Network,
    address: &Local,
    once: bool,
    notify: &Notify,
) -> Outcome<Box<dyn Packets>> {
    let listener = network.handle().block_on(TcpListener::bind(address.to_string()))?;
    address.announce(listener.local_addr()?, notify);
    let (outbox, packets) = channel(BACKLOG);
    network.handle().spawn(accept(listener, once, outbox, notify.clone()));
    Ok(packets)
}

async fn stay_connected(address: String, dialling: Dialling, outbox: Outbox, mut backoff: Backoff) {
    for number in 0.. {
        let trouble = match TcpStream::connect(&address).await {
            Ok(mut socket) => {
                // If the greeting cannot be sent, the next read fails too.
                _ = socket.write_all(dialling.greeting.as_deref().unwrap_or_default()).await;
                let sender = Sender { number, origin: Origin::Server };
                if relay(socket, sender, dialling.once, outbox.clone()).await {
                    backoff.reset();
                }
                if dialling.once {
                    return;
                }
                "the connection closed".to_owned()
            }
            Err(error) => error.to_string(),
        };
        if outbox.is_closed() {
            return;
        }
        backoff.wait(&trouble).await;
    }
}

async fn accept(listener: TcpListener, once: bool, outbox: Outbox, notify: Notify) {
    let (mut sockets, mut senders) = (TcpListenerStream::new(listener), JoinSet::new());
    let ((most, seats), mut has_warned) = (&*SEATS, false);
    for number in 0.. {
        tokio::select! {
            // With `once`, a sender that has left ends the input before the next is let in.
            biased;
            Some(_) = senders.join_next() => if once { return },
            () = outbox.closed() => return,
            Some(socket) = sockets.next() => match socket.map(|it| (it, seats.try_acquire())) {
                Ok((_, Err(_))) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        notify(Notice::Warning(format!(
                            "senders beyond {most} at once are turned away; raise the hard limit on open files, ulimit -Hn"
                        )));
                    }
                }
                Ok((socket, Ok(seat))) => {
                    let origin = socket.peer_addr().map_or(Origin::Sole, Origin::Address);
                    let sender = Sender { number, origin };
                    senders.spawn(relay(socket, sender, once, outbox.clone()).map(|_| drop(seat)));
                    has_warned = false;
                }
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        notify(Notice::Warning(format!("a sender is kept waiting: {error}")));
                    }
                    tokio::time::sleep(FIRST_PAUSE).await;
                }
            },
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
        // The buffer is made only when it can be filled and passed on, so any number may wait.
        let readable = socket.readable().await;
        let Ok(permit) = outbox.reserve().await else { return has_sent };
        let read = readable.and_then(|()| {
            let mut bytes = Vec::with_capacity(PACKET_BYTES);
            socket.try_read_buf(&mut bytes).map(|_| bytes)
        });
        let packet = match read {
            Ok(bytes) if !bytes.is_empty() => Packet::Bytes(bytes),
            Ok(_) => Packet::End(is_expected),
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            Err(_) => Packet::End(false),
        };
        let is_last = !matches!(packet, Packet::Bytes(_));
        permit.send(Ok((sender.clone(), packet)));
        if is_last {
            return has_sent;
        }
        has_sent = true;
    }
}
