//! Detects whether a daemon is listening, and when it ends. The SDK only retries in silence.

use std::io::{ErrorKind, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

/// Connecting to a stuck daemon whose queue is full would never end.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An idle connection, which closes when the daemon ends.
#[derive(Debug)]
pub struct Daemon(UnixStream);

impl Daemon {
    /// Tries the socket that the SDK will use. The error is a message for the user.
    pub fn find() -> Result<Self, String> {
        let usual = match Path::new("/run/perfetto/.").exists() {
            true => "/run/perfetto/traced-producer.sock",
            false => "/tmp/perfetto-producer",
        };
        Self::at(&env::var("PERFETTO_PRODUCER_SOCK_NAME").unwrap_or(usual.into()))
    }

    fn at(name: &str) -> Result<Self, String> {
        connect(name).map(Self).map_err(|error| format!("no traced listens at {name:?}: {error}"))
    }

    /// Never waits.
    pub fn has_ended(&self) -> bool {
        (&self.0)
            .read(&mut [0])
            .map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |n| n == 0)
    }
}

fn connect(name: &str) -> io::Result<UnixStream> {
    let address = match name.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(name)?,
    };
    let (answer, answered) = mpsc::channel();
    thread::Builder::new().spawn(move || answer.send(UnixStream::connect_addr(&address)))?;
    let stream = answered.recv_timeout(CONNECT_TIMEOUT).map_err(|_| ErrorKind::TimedOut)??;
    stream.set_nonblocking(true).map(|()| stream)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_socket_counts_only_while_someone_listens() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("producer").into_os_string().into_string().unwrap();
        let complaint = format!("no traced listens at \"{path}\": ");
        assert!(Daemon::at(&path).unwrap_err().starts_with(&complaint));
        let listener = UnixListener::bind(&path).unwrap();
        let daemon = Daemon::at(&path).unwrap();
        assert!(!daemon.has_ended());
        drop(listener);
        assert!(daemon.has_ended());
        assert!(Daemon::at(&path).unwrap_err().contains("refused"));

        let address = SocketAddr::from_abstract_name(&path).unwrap();
        let listener = UnixListener::bind_addr(&address).unwrap();
        let daemon = Daemon::at(&format!("@{path}")).unwrap();
        let accepted = listener.accept().unwrap();
        assert!(!daemon.has_ended());
        drop(accepted);
        assert!(daemon.has_ended());
    }
}
