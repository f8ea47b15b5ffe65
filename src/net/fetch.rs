//! A request with any method to any URL, within one time limit. It never follows a redirect.

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use ureq::config::Config;
use ureq::http::{HeaderMap, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::http::{HttpError, Server, send};
use super::url::Url;
use crate::base::cancel::Cancel;
use crate::base::duration::show;

/// One HTTP request, ready to be sent.
pub struct Fetch {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
    /// From the lookup to the end of the answer.
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
    /// Connect to these alone. No lookup and no proxy can then lead elsewhere.
    pub fixed_addresses: Option<Vec<SocketAddr>>,
}

/// A response's status and headers.
pub struct ResponseHead {
    pub status: u16,
    headers: HeaderMap,
}

impl ResponseHead {
    /// A header's value, or an empty text if there is none.
    pub fn header(&self, name: &str) -> String {
        self.headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into())
            .unwrap_or_default()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// Answers every name lookup with the same addresses.
#[derive(Debug)]
struct FixedResolver(Vec<SocketAddr>);

impl Resolver for FixedResolver {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut found = self.empty();
        // The list has room for 16, and panics at one more.
        self.0
            .iter()
            .take(8)
            .for_each(|address| found.push(*address));
        if found.is_empty() {
            Err(ureq::Error::HostNotFound)
        } else {
            Ok(found)
        }
    }
}

type BodyReader<'a> = &'a mut dyn FnMut(&ResponseHead, &mut dyn BufRead) -> Result<(), HttpError>;

impl Fetch {
    pub fn get(url: Url, timeout: Duration) -> Self {
        Self {
            method: "GET".into(),
            url,
            headers: Vec::new(),
            body: None,
            timeout,
            ca_file: None,
            fixed_addresses: None,
        }
    }

    pub fn post(url: Url, timeout: Duration, body: String) -> Self {
        Self {
            method: "POST".into(),
            body: Some(body),
            ..Self::get(url, timeout)
        }
    }

    /// Adds a header.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The answer, with the first `most` bytes of its body.
    pub fn whole(
        &self,
        most: usize,
        cancel: &Cancel,
    ) -> Result<(ResponseHead, Vec<u8>), HttpError> {
        let mut bytes = Vec::new();
        let head = self.stream(cancel, &mut |_, body| {
            Ok(body.take(most as u64).read_to_end(&mut bytes).map(drop)?)
        })?;
        Ok((head, bytes))
    }

    /// Lets `read` consume the body as it arrives. It must set its own limit on the size.
    pub fn stream(&self, cancel: &Cancel, read: BodyReader) -> Result<ResponseHead, HttpError> {
        let server = Server {
            address: self.url.origin.clone(),
            ca_file: self.ca_file.clone(),
            timeout: self.timeout,
        };
        let config = server.config()?.timeout_global(Some(self.timeout));
        let agent = match self.fixed_addresses.clone() {
            Some(to) => ureq::Agent::with_parts(
                config.proxy(None).build(),
                DefaultConnector::default(),
                FixedResolver(to),
            ),
            None => config.build().into(),
        };
        let stopper = agent.clone();
        let work = || {
            let (parts, body) = self.send(&agent)?.into_parts();
            let head = ResponseHead {
                status: parts.status.as_u16(),
                headers: parts.headers,
            };
            read(&head, &mut BufReader::new(body.into_reader())).map(|()| head)
        };
        cancel.interruptible(move || stopper.shutdown(), work)?
    }

    fn send(&self, agent: &ureq::Agent) -> Result<ureq::http::Response<ureq::Body>, HttpError> {
        let url = match self.fixed_addresses {
            Some(_) => self.url.to_string(),
            None => self
                .url
                .origin
                .locate(&self.url.target())
                .map_err(HttpError::Unreachable)?,
        };
        let headers: Vec<_> = self
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        Ok(send(
            agent,
            &self.method,
            &url,
            &headers,
            self.body.as_deref().map(str::as_bytes),
        )?)
    }

    /// The error as a sentence. It names the host alone, since a path or a query may hold a key.
    pub fn explain(&self, error: &HttpError) -> String {
        let origin = &self.url.origin;
        match error {
            HttpError::Unreachable(cause) => {
                format!("{origin} cannot be reached ({cause}); check the network and the url")
            }
            HttpError::TimedOut => format!(
                "{origin} did not answer within {}; try again later",
                show(self.timeout)
            ),
            HttpError::Broken(cause) => format!("{origin} broke off ({cause}); try again later"),
            HttpError::Tls(cause) => format!("{origin}: {cause}"),
            HttpError::Cancelled => "the request was stopped".into(),
        }
    }
}
