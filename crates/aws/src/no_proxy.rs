//! The entries of `NO_PROXY` that Go reads and the SDK does not: `*.example.com`, `*`, and any with a port.

use std::env;
use std::net::IpAddr;

use http::Uri;

#[derive(Debug)]
pub(crate) struct NoProxy(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    /// With a leading dot, it stands for the subdomains alone.
    host: String,
    port: Option<u16>,
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

impl Entry {
    /// `None` for one that the SDK reads itself.
    fn read(text: &str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if address(text).is_none() => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        let suffix = host.strip_prefix('*').filter(|rest| rest.starts_with('.'));
        (port.is_some() || suffix.is_some() || host == "*")
            .then(|| Self { host: suffix.unwrap_or(host).to_ascii_lowercase(), port })
    }

    fn covers(&self, host: &str, port: u16) -> bool {
        let is_host = match (address(&self.host), address(host)) {
            _ if self.host == "*" => self.port.is_none(),
            (None, None) => host
                .strip_suffix(&self.host)
                .is_some_and(|front| front.is_empty() || front.ends_with('.') || self.host.starts_with('.')),
            (listed, asked) => listed == asked,
        };
        is_host && self.port.is_none_or(|listed| listed == port)
    }
}

impl NoProxy {
    pub fn from_environment() -> Self {
        let mut lists = ["NO_PROXY", "no_proxy"].into_iter().flat_map(env::var);
        Self::read(&lists.find(|list| !list.is_empty()).unwrap_or_default())
    }

    fn read(list: &str) -> Self {
        Self(list.split(',').map(str::trim).filter_map(Entry::read).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, uri: &str) -> bool {
        let Ok(uri) = uri.parse::<Uri>() else { return false };
        let host = uri.host().unwrap_or_default().to_ascii_lowercase();
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        self.0.iter().any(|entry| entry.covers(&host, port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_what_it_does_in_go() {
        for (entry, covered, others) in [
            ("*.aws.test", "https://ec2.eu.aws.test http://STS.aws.test:81", "https://aws.test https://notaws.test"),
            ("AWS.test:443", "https://aws.test https://ec2.aws.test:443", "http://aws.test https://notaws.test"),
            (".aws.test:80", "http://ec2.aws.test", "http://aws.test https://ec2.aws.test"),
            ("*.aws.test:8443", "https://ec2.aws.test:8443", "https://ec2.aws.test https://aws.test:8443"),
            ("192.0.2.1:443", "https://192.0.2.1", "http://192.0.2.1 https://192.0.2.11 https://a.test"),
            ("[2001:db8::1]:443", "https://[2001:db8:0::1]", "https://[2001:db8::1]:8443"),
            ("*", "https://aws.test https://192.0.2.1", ""),
            (":443", "", "https://aws.test"),
        ] {
            let list = NoProxy::read(&format!("other.test, {entry} ,"));
            covered.split_whitespace().for_each(|uri| assert!(list.covers(uri), "{entry} {uri}"));
            others.split_whitespace().for_each(|uri| assert!(!list.covers(uri), "{entry} {uri}"));
        }
    }

    #[test]
    fn other_entries_are_left_to_the_sdk() {
        assert!(NoProxy::read("aws.test,.aws.test,192.0.2.0/24,2001:db8::1,2001:db8::/32,aws.test:https,").is_empty());
    }
}
