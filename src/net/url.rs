//! A web address with its path and query. The host that is checked and the host that is connected to are the same
//! parsed value.

use std::cell::Cell;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{ParseError, Position, SyntaxViolation};

use super::address::{Address, form};
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};

/// In bytes.
const LONGEST: usize = 4096;
const EXAMPLE: &str = "https://example.com/page";
/// A browser leaves these as they are in a path or a query, but RFC 3986 forbids them, and so do strict servers.
const FORBIDDEN_IN_TARGET: &AsciiSet = &CONTROLS.add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// An `http` or `https` URL with no user or password. It is shown and sent without its fragment.
#[derive(Clone)]
pub struct Url {
    /// The scheme, the host and the port.
    pub origin: Address,
    whole: url::Url,
}

impl Url {
    /// The error does not repeat the URL, which may hold a key.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::resolve(text, None)
    }

    /// Where a link or a redirect on this page leads.
    pub fn join(&self, link: &str) -> Result<Self, String> {
        Self::resolve(link, Some(&self.whole))
            .map_err(|problem| format!("{} {problem}", quoted(link)))
    }

    /// Reads `text` as a browser does, but refuses the spellings that hide the host from a person who is asked to
    /// approve the request.
    fn resolve(text: &str, base: Option<&url::Url>) -> Result<Self, String> {
        let too_long = || format!("is over the limit of {LONGEST} bytes; use a shorter URL");
        if text.len() > LONGEST {
            return Err(too_long());
        }
        // A browser would take a backslash for a slash, and skip the others. Escaped, none of them fits in a host.
        let text = text
            .trim()
            .replace('\\', "%5C")
            .replace('\t', "%09")
            .replace('\n', "%0A")
            .replace('\r', "%0D");
        let has_login = Cell::new(false);
        let has_odd_slashes = Cell::new(false);
        let note = |violation| match violation {
            SyntaxViolation::EmbeddedCredentials => has_login.set(true),
            SyntaxViolation::ExpectedDoubleSlash => has_odd_slashes.set(true),
            _ => {}
        };
        let parsed = url::Url::options()
            .base_url(base)
            .syntax_violation_callback(Some(&note))
            .parse(&text);
        if has_login.get() {
            return Err("must not hold a user or a password; send those in a header".into());
        }
        let whole = match parsed {
            Ok(whole) if matches!(whole.scheme(), "http" | "https") && !has_odd_slashes.get() => {
                whole
            }
            Err(ParseError::InvalidPort) => {
                return Err(format!(
                    "the port must be a number up to 65535, like \"{EXAMPLE}\""
                ));
            }
            _ => {
                return Err(format!(
                    "must be a URL that starts with http:// or https://, like \"{EXAMPLE}\""
                ));
            }
        };
        // Escaping makes a URL up to three times as long. A short link on a page with a long URL may not go beyond that.
        if whole.as_str().len() > 3 * LONGEST {
            return Err(too_long());
        }
        let origin = Address::parse(&whole[..Position::BeforePath], &["http", "https"], EXAMPLE)?;
        Ok(Self { origin, whole })
    }

    /// A service's endpoint from the key `url`, which may give the server alone or the whole of `path` too.
    pub fn of_service(
        keys: &Section,
        default: Option<&str>,
        path: &str,
    ) -> Result<Self, ConfigError> {
        let missing = || {
            keys.error(
                "url",
                "is missing; add the server's, like url = \"http://192.168.1.5:8888\"",
            )
        };
        let text = keys.text("url")?.or(default).ok_or_else(missing)?;
        let mut url = Self::parse(text).map_err(|problem| keys.error("url", problem))?;
        if url.whole.query().is_some() {
            return Err(keys.error("url", "must not have a query; remove it from the ?"));
        }
        let given = url.whole.path().trim_end_matches('/');
        let endpoint = if given.ends_with(path) {
            given.into()
        } else if path.starts_with(&format!("{given}/")) {
            path.into()
        } else {
            format!("{given}{path}")
        };
        url.whole.set_path(&endpoint);
        Ok(url)
    }

    pub fn with_query(&self, fields: &[(&str, &str)]) -> Self {
        let mut url = self.clone();
        url.whole.set_query(Some(&form(fields)));
        url
    }

    /// The port that is connected to, whether or not the URL names it.
    pub fn port(&self) -> u16 {
        self.whole.port_or_known_default().unwrap_or_default()
    }

    /// The path and the query, escaped, as they stand in the request line. It starts with a slash.
    pub fn target(&self) -> String {
        utf8_percent_encode(
            &self.whole[Position::BeforePath..Position::AfterQuery],
            FORBIDDEN_IN_TARGET,
        )
        .collect()
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", self.origin, self.target())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Document;

    #[test]
    fn what_people_write_is_escaped_and_what_hides_its_host_is_refused() {
        let url = Url::parse(" HTTPS://Example.com:8443?q=grüne bohnen%21#top").unwrap();
        assert_eq!(
            url.to_string(),
            "https://example.com:8443/?q=gr%C3%BCne%20bohnen%21"
        );
        let hidden = [
            "http://good.example@bad.example/",
            "http://bad.example\\.good.example/",
            "http://a b/",
            "http://good.example\t.bad.example/",
            "http:bad.example",
            "http:///bad.example",
            "http://g\u{43e}\u{43e}d.example/",
        ];
        for text in hidden.into_iter().chain([
            "file:///etc/passwd",
            "example.com",
            "http://",
            "http://a:99999",
            "",
        ]) {
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn links_are_joined_as_a_browser_would() {
        let page = Url::parse("https://a.example/b/c/d?e").unwrap();
        for (link, whole) in [
            ("g", "https://a.example/b/c/g"),
            ("../../../g/?h=/..", "https://a.example/g/?h=/.."),
            ("/g", "https://a.example/g"),
            ("\\\\g.example", "https://a.example/b/c/%5C%5Cg.example"),
            ("/a|b?c={d}", "https://a.example/a%7Cb?c=%7Bd%7D"),
            ("?y", "https://a.example/b/c/d?y"),
            ("#s", "https://a.example/b/c/d?e"),
            ("//g.example", "https://g.example/"),
            ("http://g.example/x", "http://g.example/x"),
        ] {
            assert_eq!(page.join(link).unwrap().to_string(), whole);
        }
        assert!(page.join("javascript:go()").is_err());
    }

    #[test]
    fn a_service_is_named_by_its_server_or_its_endpoint() {
        for (given, target) in [
            ("", "/v1/x"),
            ("/v1", "/v1/x"),
            ("/v1/x/", "/v1/x"),
            ("/proxy/", "/proxy/v1/x"),
        ] {
            let document =
                Document::parse("", &format!("url = 'http://a.example{given}'")).unwrap();
            assert_eq!(
                Url::of_service(&document.root(), None, "/v1/x")
                    .unwrap()
                    .target(),
                target
            );
        }
    }
}
