//! A server's URL, percent-encoding, and names that a static binary cannot look up by itself.

use std::net::{IpAddr, ToSocketAddrs};
use std::process::{Command, Stdio};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;

use crate::config::Secret;

/// A server's URL from the config, taken apart. Its `Display` leaves out the user and the password.
#[derive(Clone)]
pub struct Address {
    pub scheme: String,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: Option<u16>,
    /// Without a slash at the end.
    pub path: String,
}

impl Address {
    /// Reads a URL that has one of `schemes` and no query. The error does not repeat the URL, which may hold a
    /// password.
    pub fn parse(url: &str, schemes: &[&str], example: &str) -> Result<Self, String> {
        let invalid = || {
            format!(
                "must be a URL that starts with {}://, like \"{example}\"",
                schemes.join(":// or ")
            )
        };
        let uri: Uri = url.parse().map_err(|_| invalid())?;
        let scheme = uri
            .scheme_str()
            .map(str::to_lowercase)
            .filter(|scheme| schemes.contains(&scheme.as_str()));
        let (scheme, authority) = scheme.zip(uri.authority()).ok_or_else(invalid)?;
        let (login, place) = authority
            .as_str()
            .rsplit_once('@')
            .unwrap_or(("", authority.as_str()));
        // `Uri` also takes brackets that are not round the whole host, and then cuts the host short or lets more in.
        let inside = authority
            .host()
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'));
        let rest = place.strip_prefix(authority.host()).unwrap_or(place);
        let has_stray_bracket = [inside.unwrap_or(authority.host()), rest]
            .iter()
            .any(|part| part.contains(['[', ']']));
        if authority.host().is_empty() || has_stray_bracket || uri.query().is_some() {
            return Err(invalid());
        }
        if place != authority.host() && authority.port_u16().is_none() {
            return Err(format!(
                "the port must be a number up to 65535, like \"{example}\""
            ));
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Ok(Self {
            scheme,
            user: Some(unescape(user)).filter(|user| !user.is_empty()),
            password: Secret::new(&unescape(password)),
            host: authority.host().to_lowercase(),
            port: authority.port_u16(),
            path: uri.path().trim_end_matches('/').into(),
        })
    }

    /// The URL at which `path`, from the server's root, can be reached: see [`resolve_local`].
    pub(super) fn locate(&self, path: &str) -> Result<String, String> {
        Ok(Self {
            host: resolve_local(&self.host)?,
            path: path.into(),
            ..self.clone()
        }
        .to_string())
    }

    /// The host as an IP address, unless it is a name.
    pub fn ip(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok()
    }

    /// Whether it is this machine or the local network, which no proxy serves and where servers are slow.
    pub fn is_local(&self) -> bool {
        match self.ip() {
            Some(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
            Some(IpAddr::V6(ip)) => {
                ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local()
            }
            None => {
                !self.host.contains('.')
                    || [".local", ".lan", ".home.arpa"]
                        .iter()
                        .any(|end| self.host.ends_with(end))
            }
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        write!(out, "{}://{}{port}{}", self.scheme, self.host, self.path)
    }
}

/// Every byte but those that mean the same in all parts of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Percent-encodes one part of a path, a query or a form.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).collect()
}

/// A `%` that is not before two hexadecimal digits stays as it is.
pub fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// Encodes `fields` as a query, or as the body of a form. Commas are left as they are, since some APIs take lists.
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "only features send forms")
)]
pub fn form(fields: &[(&str, &str)]) -> String {
    const ESCAPED: &AsciiSet = &RESERVED.remove(b',');
    let pair =
        |(name, value): &(&str, &str)| format!("{name}={}", utf8_percent_encode(value, ESCAPED));
    fields.iter().map(pair).collect::<Vec<_>>().join("&")
}

/// The host to connect to. musl has no mDNS, so a `.local` name that it cannot find is put to the system's `getent`.
pub fn resolve_local(host: &str) -> Result<String, String> {
    resolve_with(host, &|host| (host, 0).to_socket_addrs().is_ok(), &|host| {
        let output = Command::new("getent")
            .args(["hosts", "--", host])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        String::from_utf8(output.stdout).ok()
    })
}

fn resolve_with(
    host: &str,
    is_known: &dyn Fn(&str) -> bool,
    getent: &dyn Fn(&str) -> Option<String>,
) -> Result<String, String> {
    if !host.ends_with(".local") || is_known(host) {
        return Ok(host.into());
    }
    match getent(host).and_then(|line| line.split_whitespace().next()?.parse().ok()) {
        Some(IpAddr::V4(ip)) => Ok(ip.to_string()),
        Some(IpAddr::V6(ip)) => Ok(format!("[{ip}]")),
        None => Err(format!(
            "{host} cannot be found, as .local names need mDNS (Avahi); use its IP address instead"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_unescaped_and_never_shown() {
        let address = Address::parse("mqtt://pi:p%40ss%@Broker:1884/", &["mqtt"], "").unwrap();
        assert_eq!(
            (
                address.user.as_deref(),
                address.password.as_ref().unwrap().expose()
            ),
            (Some("pi"), "p@ss%")
        );
        assert_eq!(address.to_string(), "mqtt://broker:1884");
    }

    #[test]
    fn only_two_hexadecimal_digits_make_an_escape() {
        assert_eq!(unescape("5%+5%zz%4%41%é"), "5%+5%zz%4A%é");
        assert_eq!(unescape(&escape("a/b é+%41")), "a/b é+%41");
    }

    #[test]
    fn a_bad_url_is_refused() {
        for url in [
            "broker:1883",
            "http://broker",
            "mqtt://broker:99999",
            "mqtt://",
            "mqtt://a b",
        ] {
            assert!(Address::parse(url, &["mqtt"], "").is_err(), "{url}");
        }
    }

    #[test]
    fn a_local_name_falls_back_to_getent_and_then_explains() {
        let found = resolve_with("hub.local", &|_| false, &|_| {
            Some("127.0.0.9    hub.local\n".into())
        });
        assert_eq!(found.as_deref(), Ok("127.0.0.9"));
        assert!(
            resolve_with("hub.local", &|_| false, &|_| None)
                .unwrap_err()
                .contains("IP address")
        );
        assert_eq!(
            resolve_with("hub.local", &|_| true, &|_| None).as_deref(),
            Ok("hub.local")
        );
    }
}
