//! Datagrams, each of which is a message.

use tokio::net::UdpSocket;

use super::network::channel;
use super::{Local, Network, Origin, Packet, Packets, Sender};
use crate::failure::{Notify, Outcome};

/// Nothing slows a sender of datagrams, so a burst has to be held: this many of them, and then as
/// many bytes as the system will allow of this.
const BACKLOG: (usize, usize) = (1 << 14, 16 << 20);

/// With `once`, an empty datagram ends the input.
pub fn listen(
    network: &Network,
    address: &Local,
    once: bool,
    notify: &Notify,
) -> Outcome<Box<dyn Packets>> {
    let runtime = network.apart("udp")?;
    let socket = runtime.block_on(UdpSocket::bind(address.to_string()))?;
    _ = socket2::SockRef::from(&socket).set_recv_buffer_size(BACKLOG.1);
    address.announce(socket.local_addr()?, notify);
    let (outbox, packets) = channel(BACKLOG.0);
    runtime.spawn(async move {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let item = match socket.recv_from(&mut buffer).await {
                Ok((0, _)) if once => return,
                Ok((len, from)) => {
                    let sender = Sender { number: 0, origin: Origin::Address(from) };
                    Ok((sender, Packet::Messages(vec![buffer[..len].into()])))
                }
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
                Err(error) => Err(error.into()),
            };
            if outbox.send(item).await.is_err() {
                return;
            }
        }
    });
    Ok(packets)
}
