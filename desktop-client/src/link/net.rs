//! Looking a name up, and opening a TCP connection to one of its addresses.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::LinkError;

const MAX_ADDRESSES: usize = 8;
/// The system resends a lost SYN ever more slowly, so a new attempt notices sooner that the network
/// is back. Earlier attempts carry on beside it, for the sake of slow links.
const NEXT_ATTEMPT_AFTER: Duration = Duration::from_secs(1);

/// Gives at least one address.
pub(super) async fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, LinkError> {
    let failed = |cause: &dyn std::fmt::Display| LinkError::Broken(format!("cannot look up {host}: {cause}"));
    let found = tokio::net::lookup_host((host, port)).await.map_err(|error| failed(&error))?;
    // Clear text may go to this name, whatever a resolver makes of it.
    let allowed = found.filter(|address| host != "localhost" || address.ip().is_loopback());
    let addresses: Vec<_> = allowed.take(MAX_ADDRESSES).collect();
    if addresses.is_empty() { Err(failed(&"it has no address")) } else { Ok(addresses) }
}

/// Takes the addresses in turn, and fails once each has refused. The caller sets the deadline.
pub(super) async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (mut attempts, mut refused) = (FuturesUnordered::new(), Vec::new());
    let mut last_error = io::Error::from(io::ErrorKind::AddrNotAvailable);
    for &address in addresses.iter().cycle() {
        if addresses.iter().all(|address| refused.contains(address)) {
            break;
        }
        if refused.contains(&address) {
            continue;
        }
        attempts.push(async move { (address, TcpStream::connect(address).await) });
        match timeout(NEXT_ATTEMPT_AFTER, attempts.next()).await {
            Ok(Some((_, Ok(tcp)))) => return tcp.set_nodelay(true).map(|()| tcp),
            Ok(Some((address, Err(error)))) => {
                refused.push(address);
                last_error = error;
            }
            Ok(None) | Err(_) => {}
        }
    }
    Err(last_error)
}
