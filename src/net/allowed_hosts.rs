//! Where a URL that a model or a page chose may lead. The board sits inside a network that trusts it, so the check is
//! made on the addresses themselves, and the connection is then held to those that passed.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc::channel;
use std::time::Duration;

use super::address::resolve_local;
use super::url::Url;
use crate::base::sync::spawn;
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};

const LOOKUP: Duration = Duration::from_secs(5);

/// Which part of the network an IP address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressScope {
    Public,
    Loopback,
    Private,
    /// A cloud's metadata service is here, so only an entry that names the address allows it.
    LinkLocal,
    /// Not the address of any one machine, like a multicast address.
    Reserved,
}

/// The IPv4 address that an IPv6 one only wraps: mapped, NAT64 or 6to4.
fn unwrapped(ip: IpAddr) -> IpAddr {
    let IpAddr::V6(six) = ip else { return ip };
    let four =
        |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into();
    match six.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => four(high, low),
        _ => ip,
    }
}

pub fn scope(ip: IpAddr) -> AddressScope {
    match unwrapped(ip) {
        IpAddr::V4(ip) => match ip.octets() {
            [127, ..] => AddressScope::Loopback,
            [169, 254, ..] | [100, 100, 100, 200] => AddressScope::LinkLocal,
            [10, ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            | [100, 64..=127, ..]
            | [198, 18 | 19, ..] => AddressScope::Private,
            [0 | 224.., ..] | [192, 0, 0, _] => AddressScope::Reserved,
            _ => AddressScope::Public,
        },
        IpAddr::V6(ip) => match ip.segments() {
            _ if ip.is_loopback() => AddressScope::Loopback,
            [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] => AddressScope::LinkLocal,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => AddressScope::Private,
            // Teredo, which hides an IPv4 address.
            [0x2001, 0, ..] => AddressScope::Reserved,
            [0x2000..=0x3fff, ..] => AddressScope::Public,
            _ => AddressScope::Reserved,
        },
    }
}

enum HostPattern {
    Name(String),
    /// With the number of leading bits that must match.
    Network(IpAddr, u32),
}

/// One entry of `allow_private`.
struct PrivateEntry {
    host: HostPattern,
    port: Option<u16>,
}

fn is_name(text: &str) -> bool {
    text.split('.').all(|part| {
        !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    })
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

impl PrivateEntry {
    fn parse(text: &str) -> Option<Self> {
        let width = |ip: IpAddr| if ip.is_ipv4() { 32 } else { 128 };
        if let Some((ip, bits)) = text.split_once('/') {
            let ip = address(ip)?;
            let bits = bits.parse().ok()?;
            return (bits <= width(ip)).then_some(Self {
                host: HostPattern::Network(ip, bits),
                port: None,
            });
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| address(text).is_none()) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        let name = || is_name(host).then(|| HostPattern::Name(host.to_lowercase()));
        Some(Self {
            host: address(host)
                .map(|ip| HostPattern::Network(ip, width(ip)))
                .or_else(name)?,
            port,
        })
    }

    fn covers(&self, host: &str, target: SocketAddr) -> bool {
        let is_there = match (&self.host, unwrapped(target.ip())) {
            (HostPattern::Name(name), ip) => name == host && scope(ip) != AddressScope::LinkLocal,
            (&HostPattern::Network(IpAddr::V4(net), bits), IpAddr::V4(ip)) => {
                (net.to_bits() ^ ip.to_bits()).leading_zeros() >= bits
            }
            (&HostPattern::Network(IpAddr::V6(net), bits), IpAddr::V6(ip)) => {
                (net.to_bits() ^ ip.to_bits()).leading_zeros() >= bits
            }
            _ => false,
        };
        is_there && self.port.is_none_or(|port| port == target.port())
    }
}

/// The domains and the private addresses that `[web]` lets a model reach.
pub struct AllowedHosts {
    /// In lower case. Each covers its subdomains.
    domains: Vec<String>,
    all_private: bool,
    private_entries: Vec<PrivateEntry>,
}

fn host_of(url: &Url) -> &str {
    url.origin.host.trim_end_matches('.')
}

impl AllowedHosts {
    /// From the keys `allowed_domains` and `allow_private`.
    pub fn read(keys: &Section) -> Result<Self, ConfigError> {
        let mut domains = Vec::new();
        for entry in keys.list("allowed_domains")? {
            let domain = entry
                .trim()
                .trim_start_matches("*.")
                .trim_matches('.')
                .to_lowercase();
            if domain != "*" && !is_name(&domain) && address(&domain).is_none() {
                let remedy = "write it like \"example.com\", with no scheme, port or path";
                return Err(keys.error(
                    "allowed_domains",
                    format!("{} is not a domain; {remedy}", quoted(entry)),
                ));
            }
            domains.push(domain);
        }
        if domains.is_empty() {
            let remedy = "add one like allowed_domains = [\"wikipedia.org\"], or [\"*\"] for every public site";
            return Err(keys.error("allowed_domains", format!("is missing or empty; {remedy}")));
        }
        // The key is either true or false, or a list.
        let all = keys.flag("allow_private");
        let listed = if all.is_ok() {
            Vec::new()
        } else {
            keys.list("allow_private")?
        };
        let mut private_entries = Vec::new();
        for entry in listed {
            let remedy = "write it like \"192.168.1.20\", \"192.168.1.0/24\" or \"nas.local:8080\"";
            let invalid = || {
                keys.error(
                    "allow_private",
                    format!("{} is no address; {remedy}", quoted(entry)),
                )
            };
            private_entries.push(
                PrivateEntry::parse(entry.trim())
                    .filter(|_| entry != "true")
                    .ok_or_else(invalid)?,
            );
        }
        Ok(Self {
            domains,
            all_private: matches!(all, Ok(Some(true))),
            private_entries,
        })
    }

    pub fn domains(&self) -> &[String] {
        &self.domains
    }

    /// Checks the host against `allowed_domains`. This comes before the lookup, since looking a name up already tells
    /// its owner something.
    pub fn check_domain(&self, url: &Url) -> Result<(), String> {
        let host = host_of(url);
        let covers = |domain: &String| match address(host) {
            _ if domain == "*" => true,
            Some(ip) => address(domain) == Some(ip),
            None => host
                .strip_suffix(domain.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
        };
        if self.domains.iter().any(covers) {
            return Ok(());
        }
        Err(format!(
            "{} is not allowed; the owner can add it to web.allowed_domains",
            quoted(host)
        ))
    }

    /// Those of the host's addresses that may be connected to, if there are any.
    pub fn check_addresses(
        &self,
        url: &Url,
        mut found: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, String> {
        let host = host_of(url);
        let first = found.first().map(|first| scope(first.ip()));
        found.retain(|target| match scope(target.ip()) {
            AddressScope::Public => true,
            AddressScope::Reserved => false,
            AddressScope::Loopback | AddressScope::Private if self.all_private => true,
            _ => self
                .private_entries
                .iter()
                .any(|entry| entry.covers(host, *target)),
        });
        let problem = match first {
            _ if !found.is_empty() => return Ok(found),
            Some(AddressScope::Loopback | AddressScope::Private) => {
                "a private address; the owner can list it in web.allow_private"
            }
            Some(AddressScope::LinkLocal) => {
                "a link-local address; the owner can list the address in web.allow_private"
            }
            _ => "a reserved address, which is always refused",
        };
        Err(format!("{} is {problem}", quoted(host)))
    }
}

/// The addresses of the URL's host. It gives up after a few seconds.
pub fn look_up(url: &Url) -> Result<Vec<SocketAddr>, String> {
    let host = url.origin.host.clone();
    let port = url.port();
    let (done, result) = channel();
    // On a thread of its own, as a lookup has no time limit.
    let _ = spawn("lookup", move || {
        let found = resolve_local(&host)
            .ok()
            .and_then(|host| format!("{host}:{port}").to_socket_addrs().ok());
        let _ = done.send(found.into_iter().flatten().collect::<Vec<_>>());
    });
    let found = result
        .recv_timeout(LOOKUP)
        .ok()
        .filter(|found| !found.is_empty());
    found.ok_or_else(|| {
        format!(
            "{} cannot be found; check the name and the network",
            quoted(host_of(url))
        )
    })
}

/// These only judge addresses. Nothing is looked up or connected to.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Document;

    fn read_keys(keys: &str) -> Result<AllowedHosts, String> {
        AllowedHosts::read(&Document::parse("config", keys).unwrap().root())
            .map_err(|error| error.to_string())
    }

    fn passes(allowed: &str, host: &str, ips: &str) -> Vec<String> {
        let keys = format!("allowed_domains = '*'\nallow_private = {allowed}");
        let url = format!("http://{host}");
        let allowed = read_keys(&keys).unwrap();
        let url = Url::parse(&url).unwrap();
        let found = ips
            .split(' ')
            .map(|ip| SocketAddr::new(ip.parse().unwrap(), url.port()))
            .collect();
        allowed
            .check_addresses(&url, found)
            .unwrap_or_default()
            .iter()
            .map(|it| it.ip().to_string())
            .collect()
    }

    #[test]
    fn every_address_has_its_scope_however_it_is_wrapped() {
        for (expected, ips) in [
            (
                AddressScope::Public,
                "93.184.216.34 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
            ),
            (
                AddressScope::Loopback,
                "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
            ),
            (
                AddressScope::Private,
                "10.0.0.1 172.16.0.1 172.31.9.9 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1",
            ),
            (
                AddressScope::LinkLocal,
                "169.254.0.9 fe80::1 ::ffff:169.254.0.9 2002:a9fe:9::",
            ),
            (
                AddressScope::Reserved,
                "0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 :: ::127.0.0.1 ff02::1 2001::1 64:ff9b:1::1",
            ),
        ] {
            ips.split(' ')
                .for_each(|ip| assert_eq!(scope(ip.parse().unwrap()), expected, "{ip}"));
        }
    }

    #[test]
    fn only_the_addresses_that_are_allowed_are_kept() {
        let all = "8.8.8.8 127.0.0.1 192.168.1.7 192.168.2.7 fd12::1 169.254.0.9 0.0.0.0";
        assert_eq!(passes("false", "a.example", all), ["8.8.8.8"]);
        assert_eq!(
            passes("true", "a.example", all).join(" "),
            "8.8.8.8 127.0.0.1 192.168.1.7 192.168.2.7 fd12::1"
        );
        assert_eq!(
            passes("['192.168.1.0/24', 'fd12::/16']", "a.example", all),
            ["8.8.8.8", "192.168.1.7", "fd12::1"]
        );
        assert_eq!(
            passes("['169.254.0.9', '0.0.0.0']", "a.example", all),
            ["8.8.8.8", "169.254.0.9"]
        );
        assert_eq!(
            passes("['NAS.local:81']", "nas.local.:81", "10.0.0.1 169.254.0.9"),
            ["10.0.0.1"]
        );
        assert!(passes("['nas.local:81']", "nas.local", "10.0.0.1").is_empty());
        assert!(passes("['nas.local']", "a.nas.local", "10.0.0.1").is_empty());
    }

    #[test]
    fn a_domain_covers_its_subdomains_and_nothing_that_only_looks_like_it() {
        let allowed =
            read_keys("allowed_domains = ['Good.example', '*.wild.example', '0.0.1', '::1']")
                .unwrap();
        let allows = |host: &str| {
            allowed
                .check_domain(&Url::parse(&format!("http://{host}")).unwrap())
                .is_ok()
        };
        assert!(
            [
                "good.example",
                "a.b.GOOD.example.",
                "x.wild.example",
                "[::1]:80"
            ]
            .into_iter()
            .all(allows)
        );
        assert!(
            ![
                "notgood.example",
                "good.example.bad",
                "bad?.good.example",
                "127.0.0.1"
            ]
            .into_iter()
            .any(allows)
        );
    }

    #[test]
    fn a_mistaken_entry_is_refused() {
        for keys in [
            "",
            "allowed_domains = []",
            "allowed_domains = ['https://a.example']",
            "allowed_domains = ['']",
        ] {
            assert!(
                read_keys(keys).err().unwrap().contains("allowed_domains"),
                "{keys}"
            );
        }
        for entry in ["'10.0.0.0/33'", "'a:b'", "['*']", "'true'", "5"] {
            let error = read_keys(&format!("allowed_domains = '*'\nallow_private = {entry}"))
                .err()
                .unwrap();
            assert!(error.contains("config:2: allow_private"), "{error}");
        }
    }
}
