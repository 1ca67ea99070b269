//! The server's address, read from the load command.

use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

const CONNECT_TIME: Duration = Duration::from_millis(250);

/// An address on this machine.
pub struct Address(Vec<SocketAddr>);

impl Address {
    /// The first loopback `host:port`, bare or in a URL. Any other host may not be the server,
    /// and only the load command should reach it.
    pub fn named_in(words: &[String]) -> Option<Self> {
        let parts = words
            .iter()
            .flat_map(|word| word.split([' ', '/', '=', '?', '@', '"', '\'']));
        parts.filter_map(Self::parse).next()
    }

    fn parse(text: &str) -> Option<Self> {
        let is_local = match text.parse::<SocketAddr>() {
            Ok(address) => address.ip().is_loopback() || address.ip().is_unspecified(),
            Err(_) => text.to_lowercase().starts_with("localhost:"),
        };
        Some(Self(
            is_local.then_some(text)?.to_socket_addrs().ok()?.collect(),
        ))
    }

    pub fn accepts(&self) -> bool {
        self.0
            .iter()
            .any(|address| TcpStream::connect_timeout(address, CONNECT_TIME).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(line: &str) -> Option<u16> {
        let address = Address::named_in(&shell_words::split(line).unwrap())?;
        Some(address.0[0].port())
    }

    #[test]
    fn only_an_address_on_this_machine_is_taken() {
        assert_eq!(port("wrk -d5s http://127.0.0.1:8080/orders"), Some(8080));
        assert_eq!(port("sh -c 'hit --url=http://me@[::1]:81?a=b'"), Some(81));
        assert_eq!(port("hit -H Retry:3 localhost:82"), Some(82));
        assert_eq!(
            port("hit http://192.0.2.1:80/ http://example.com:80/"),
            None
        );
    }
}
