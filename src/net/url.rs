//! A web address with its path and query. What is checked and what is connected to are the same parsed host.

use super::address::{Address, escape_all_but};
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};

const LONGEST: usize = 4096;

#[derive(Clone)]
pub struct Url {
    /// The scheme, the host and the port.
    pub origin: Address,
    /// The path and the query, escaped. It starts with a slash.
    pub target: String,
}

/// As in a query, or the body of a form.
pub fn form(fields: &[(&str, &str)]) -> String {
    let pair = |(name, value): &(&str, &str)| format!("{name}={}", escape_all_but("-._~,", value));
    fields.iter().map(pair).collect::<Vec<_>>().join("&")
}

impl Url {
    /// The error does not repeat the URL, which may hold a key.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!(
                "is over the limit of {LONGEST} bytes; use a shorter URL"
            ));
        }
        let text = text.trim().split('#').next().unwrap_or_default();
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (place, target) = rest
            .split_at_checked(rest.find(['/', '?']).unwrap_or(rest.len()))
            .unwrap_or_default();
        if place.contains('@') {
            return Err("must not hold a user or a password; send those in a header".into());
        }
        let origin = Address::parse(
            &format!("{scheme}://{place}"),
            &["http", "https"],
            "https://example.com/page",
        )?;
        let slash = if target.starts_with('/') { "" } else { "/" };
        Ok(Self {
            origin,
            target: format!(
                "{slash}{}",
                escape_all_but("-._~!$&'()*+,;=:@/?%[]", target)
            ),
        })
    }

    /// A service's endpoint from the key `url`, which may give the server alone or the whole of `path` too.
    pub fn of_service(
        keys: &Section,
        usual: Option<&str>,
        path: &str,
    ) -> Result<Self, ConfigError> {
        let missing = || {
            keys.error(
                "url",
                "is missing; add the server's, like url = \"http://192.168.1.5:8888\"",
            )
        };
        let text = keys.text("url")?.or(usual).ok_or_else(missing)?;
        let url = Self::parse(text).map_err(|problem| keys.error("url", problem))?;
        let given = url.target.trim_end_matches('/');
        let target = match given {
            _ if given.contains('?') => {
                return Err(keys.error("url", "must not have a query; remove it from the ?"));
            }
            _ if given.ends_with(path) => given.into(),
            _ if path.starts_with(&format!("{given}/")) => path.into(),
            _ => format!("{given}{path}"),
        };
        Ok(Self { target, ..url })
    }

    pub fn with_query(&self, fields: &[(&str, &str)]) -> Self {
        Self {
            origin: self.origin.clone(),
            target: format!("{}?{}", self.target, form(fields)),
        }
    }

    pub fn port(&self) -> u16 {
        self.origin
            .port
            .unwrap_or(if self.origin.scheme == "https" {
                443
            } else {
                80
            })
    }

    /// Where a link or a redirect on this page leads.
    pub fn join(&self, link: &str) -> Result<Self, String> {
        let link = link.trim().split('#').next().unwrap_or_default();
        let own_path = self.target.split('?').next().unwrap_or_default();
        let (path, query) = link
            .split_at_checked(link.find('?').unwrap_or(link.len()))
            .unwrap_or_default();
        let whole = match path {
            _ if link.is_empty() => self.to_string(),
            _ if path.starts_with("//") => format!("{}:{link}", self.origin.scheme),
            _ if path
                .split('/')
                .next()
                .is_some_and(|first| first.contains(':')) =>
            {
                link.into()
            }
            "" => format!("{}{own_path}{query}", self.origin),
            _ => {
                let folder = own_path
                    .rsplit_once('/')
                    .filter(|_| !path.starts_with('/'))
                    .unwrap_or_default()
                    .0;
                let mut steps: Vec<&str> = folder.split('/').skip(1).collect();
                for step in path.strip_prefix('/').unwrap_or(path).split('/') {
                    match step {
                        "." => {}
                        ".." => drop(steps.pop()),
                        _ => steps.push(step),
                    }
                }
                format!("{}/{}{query}", self.origin, steps.join("/"))
            }
        };
        Self::parse(&whole).map_err(|problem| format!("{} {problem}", quoted(link)))
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", self.origin, self.target)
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
                    .target,
                target
            );
        }
    }
}
