use std::{net::TcpListener, str::FromStr};

use anyhow::{Context, anyhow};

/// `host:port` in Go's syntax. An empty host means all interfaces; `0` disables the listener.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress(Option<(String, u16)>);

impl FromStr for BindAddress {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        if text == "0" || text.is_empty() {
            return Ok(Self(None));
        }
        // Splits at the last colon, since `$(POD_IP):8080` has no brackets around an IPv6 address.
        let to_address = |(host, port): (_, &str)| Some(Self::new(host, port.parse().ok()?));
        let address = text.rsplit_once(':').and_then(to_address);
        address.context("expected an address such as :8080 or 127.0.0.1:8080, or 0 to disable")
    }
}

impl BindAddress {
    pub fn new(host: &str, port: u16) -> Self {
        Self(Some((host.trim_matches(['[', ']']).into(), port)))
    }

    /// Binds a non-blocking listener, unless it is disabled. The error names `flag`.
    pub fn listen(&self, flag: &str) -> anyhow::Result<Option<TcpListener>> {
        let Some((host, port)) = &self.0 else { return Ok(None) };
        let bind = |host: &str| TcpListener::bind((host, *port));
        let result =
            if host.is_empty() { bind("::").or_else(|_| bind("0.0.0.0")) } else { bind(host) };
        let listener = result
            .map_err(|error| anyhow!("cannot listen on {host}:{port} ({error}); change {flag}"))?;
        listener.set_nonblocking(true)?;
        Ok(Some(listener))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_go_address_syntax() {
        let parse = |text: &str| text.parse::<BindAddress>().map(|address| address.0).ok();
        assert_eq!(parse(":8080"), Some(Some((String::new(), 8080))));
        assert_eq!(parse("[fd00::1]:80"), Some(Some(("fd00::1".into(), 80))));
        assert_eq!(parse("fd00::1:80"), Some(Some(("fd00::1".into(), 80))));
        assert_eq!(parse("0"), Some(None));
        assert_eq!(parse("8080"), None);
    }
}
