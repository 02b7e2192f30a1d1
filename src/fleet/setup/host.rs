//! Where a server is.

use std::net::IpAddr;
use std::num::NonZeroU16;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// NATS's own, for clients and for the other servers of a cluster.
const DEFAULT_PORTS: [u16; 2] = [4222, 6222];

/// Written `NAME`, `NAME:PORT` or `NAME:PORT:ROUTE_PORT`, with an IPv6 address in brackets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub port: u16,
    pub route_port: u16,
}

fn malformed(text: &str) -> Error {
    let hint = "write a DNS name or an IP address, as in hub.example.org or 10.0.0.5:4222";
    Error::invalid(format!("{text:?} is not a host"), hint)
}

/// An address or a DNS name, and so nothing that a configuration file could take for more.
pub fn checked_name(text: &str) -> Result<String> {
    let name = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let label = |label: &str| {
        (1..64).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let sound = name.parse::<IpAddr>().is_ok() || (name.len() < 254 && name.split('.').all(label));
    if sound { Ok(name.into()) } else { Err(malformed(text)) }
}

pub fn address(name: &str, port: u16) -> String {
    if name.contains(':') { format!("[{name}]:{port}") } else { format!("{name}:{port}") }
}

impl Host {
    pub fn url(&self) -> String {
        format!("tls://{}", address(&self.name, self.port))
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let end = match text.find(']') {
            _ if text.parse::<IpAddr>().is_ok() => None,
            Some(bracket) => Some(bracket + 1),
            None => text.find(':'),
        };
        let (name, rest) = text.split_at(end.unwrap_or(text.len()));
        let (mut ports, mut given) = (DEFAULT_PORTS, rest.split(':'));
        let nothing_before = given.next() == Some("");
        for (port, given) in ports.iter_mut().zip(&mut given) {
            *port = given.parse::<NonZeroU16>().map_err(|_| malformed(text))?.get();
        }
        if !nothing_before || given.next().is_some() {
            return Err(malformed(text));
        }
        Ok(Self { name: checked_name(name)?, port: ports[0], route_port: ports[1] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_read_or_refused() {
        let url = |text: &str| text.parse::<Host>().map(|host| host.url()).ok();
        assert_eq!(url("hub.example.org").unwrap(), "tls://hub.example.org:4222");
        assert_eq!(url("10.0.0.5:1:2").unwrap(), "tls://10.0.0.5:1");
        assert_eq!(url("::1").unwrap(), "tls://[::1]:4222");
        assert_eq!(url("[::1]:7").unwrap(), "tls://[::1]:7");
        for bad in ["", "a\"\nhttp: 80", "a:0", "a:1:2:3", "[::1]x", "$HOME", "tls://a"] {
            assert_eq!(url(bad), None, "{bad}");
        }
    }
}
