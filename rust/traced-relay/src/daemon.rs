//! Whether a daemon listens. The SDK does not tell: it keeps trying in silence.

use std::env;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

/// Tries the socket that the SDK will use. The error is a message for the user.
pub fn probe() -> Result<(), String> {
    let usual = match Path::new("/run/perfetto/.").exists() {
        true => "/run/perfetto/traced-producer.sock",
        false => "/tmp/perfetto-producer",
    };
    connect(&env::var("PERFETTO_PRODUCER_SOCK_NAME").unwrap_or(usual.into()))
}

fn connect(name: &str) -> Result<(), String> {
    let address = match name.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(name),
    };
    let stream = address.and_then(|address| UnixStream::connect_addr(&address));
    stream.map(drop).map_err(|error| format!("no traced listens at {name:?}: {error}"))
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
        assert!(connect(&path).unwrap_err().starts_with(&complaint));
        let listener = UnixListener::bind(&path).unwrap();
        assert_eq!(connect(&path), Ok(()));
        drop(listener);
        assert!(connect(&path).unwrap_err().contains("refused"));

        let address = SocketAddr::from_abstract_name(&path).unwrap();
        let _listener = UnixListener::bind_addr(&address).unwrap();
        assert_eq!(connect(&format!("@{path}")), Ok(()));
    }
}
