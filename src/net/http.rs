//! One HTTP exchange that can time out on silence and be cancelled from another thread.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use super::address::Address;
use super::tls;
use crate::base::cancel::{Cancel, Cancelled};

/// A cancel cannot interrupt a lookup or a connect, so these are short.
const CONNECT: Duration = Duration::from_secs(5);
const LARGEST_BODY: u64 = 16 * 1024 * 1024;
/// ureq's own 128 KiB each way would be a sixth of the process's memory.
const BUFFER: usize = 16 * 1024;

/// Why an HTTP exchange gave no complete response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HttpError {
    /// Nothing was reached, and that was known at once.
    Unreachable(String),
    TimedOut,
    /// The exchange began and broke off.
    Broken(String),
    Tls(String),
    Cancelled,
}

impl From<Cancelled> for HttpError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<ureq::Error> for HttpError {
    fn from(error: ureq::Error) -> Self {
        use io::ErrorKind::*;
        match error {
            ureq::Error::Timeout(_) => Self::TimedOut,
            ureq::Error::Rustls(error) => Self::Tls(tls::explain(&error)),
            ureq::Error::Io(error) => match (tls::cause(&error), error.kind()) {
                (Some(cause), _) => Self::Tls(tls::explain(cause)),
                (_, TimedOut | WouldBlock) => Self::TimedOut,
                (_, ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof) => {
                    Self::Broken(error.to_string())
                }
                _ => Self::Unreachable(error.to_string()),
            },
            ureq::Error::Protocol(_) | ureq::Error::BodyExceedsLimit(_) => {
                Self::Broken(error.to_string())
            }
            other => Self::Unreachable(other.to_string()),
        }
    }
}

impl From<io::Error> for HttpError {
    fn from(error: io::Error) -> Self {
        // Unwraps ureq's own error, which its body reader hands out inside an I/O error.
        ureq::Error::from(error).into()
    }
}

/// An HTTP server from the config, with how to trust it and how long to wait for it.
#[derive(Clone)]
pub struct Server {
    pub address: Address,
    /// The authorities to trust in place of the usual ones.
    pub ca_file: Option<PathBuf>,
    /// The longest silence. A whole answer may take ten times that, and at least five minutes.
    pub timeout: Duration,
}

/// A request to a [`Server`].
pub struct Request<'a> {
    /// From the server's root.
    pub path: &'a str,
    pub headers: &'a [(&'a str, String)],
    /// JSON to post; without it the request is a GET.
    pub body: Option<&'a str>,
}

/// A [`Server`]'s response, whose body is read as it arrives.
pub struct Response<'a> {
    pub status: u16,
    pub retry_after: Option<String>,
    pub body: &'a mut dyn BufRead,
}

pub(super) fn send(
    agent: &ureq::Agent,
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: Option<&[u8]>,
) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    let mut builder = ureq::http::Request::builder().method(method).uri(url);
    for (name, value) in headers {
        builder = builder.header(*name, *value);
    }
    match body {
        Some(body) => agent.run(builder.body(body)?),
        None => agent.run(builder.body(())?),
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Server {
    /// ureq's settings for this server: TLS, the proxy and the time limits.
    pub(super) fn config(&self) -> Result<ConfigBuilder<AgentScope>, HttpError> {
        let mut secure = TlsConfig::builder();
        if self.address.scheme == "https" {
            secure = secure.unversioned_rustls_crypto_provider(tls::provider());
            if let Some(roots) =
                tls::authorities(self.ca_file.as_deref()).map_err(HttpError::Tls)?
            {
                secure = secure.root_certs(RootCerts::from(
                    roots
                        .iter()
                        .map(|der| Certificate::from_der(der).to_owned()),
                ));
            }
        }
        // ureq would send even loopback traffic to a proxy named in the environment.
        let proxy = if self.address.is_local() {
            None
        } else {
            ureq::Proxy::try_from_env()
        };
        let needs_lookup = proxy.is_some() || self.address.ip().is_none();
        let config = ureq::Agent::config_builder()
            .tls_config(secure.build())
            .proxy(proxy)
            .http_status_as_error(false)
            // A redirect would carry a vendor's own key header to another host.
            .max_redirects(0)
            .user_agent(concat!("pinward/", env!("CARGO_PKG_VERSION")))
            .input_buffer_size(BUFFER)
            .output_buffer_size(BUFFER)
            // ureq starts a thread for a lookup that has a time limit, so an IP address gets none.
            .timeout_resolve(needs_lookup.then_some(CONNECT.min(self.timeout)))
            .timeout_connect(Some(CONNECT.min(self.timeout)))
            .timeout_per_read(Some(self.timeout))
            .timeout_per_write(Some(self.timeout))
            .timeout_recv_response(Some(self.timeout))
            .timeout_recv_body(Some((self.timeout * 10).max(Duration::from_secs(300))));
        Ok(config)
    }

    /// Sends `request`, and lets `read` consume the answer as it arrives.
    pub fn exchange<T, E: From<HttpError>>(
        &self,
        request: &Request,
        cancel: &Cancel,
        read: impl FnOnce(Response) -> Result<T, E>,
    ) -> Result<T, E> {
        self.exchange_by("POST", request, cancel, read)
    }

    /// Sends `request`, and returns the status and the whole body. `method` is for a request that has a body.
    pub fn ask(
        &self,
        method: &str,
        request: &Request,
        cancel: &Cancel,
    ) -> Result<(u16, String), HttpError> {
        self.exchange_by(method, request, cancel, |response| {
            let mut bytes = Vec::new();
            response.body.read_to_end(&mut bytes)?;
            // A body that is not UTF-8 is only quoted in an error, and could triple in size as text, so its start is enough.
            let start = |bytes: &[u8]| {
                String::from_utf8_lossy(bytes.get(..BUFFER).unwrap_or(bytes)).into_owned()
            };
            Ok((
                response.status,
                String::from_utf8(bytes).unwrap_or_else(|error| start(error.as_bytes())),
            ))
        })
    }

    fn exchange_by<T, E: From<HttpError>>(
        &self,
        method: &str,
        request: &Request,
        cancel: &Cancel,
        read: impl FnOnce(Response) -> Result<T, E>,
    ) -> Result<T, E> {
        // Each exchange has its own agent, because cancelling shuts the agent down for good.
        let agent = ureq::Agent::from(self.config()?.build());
        let stopper = agent.clone();
        let work = || {
            let (status, retry_after, body) = self.begin(&agent, method, request)?;
            let mut body = BufReader::new(body.into_with_config().limit(LARGEST_BODY).reader());
            read(Response {
                status,
                retry_after,
                body: &mut body,
            })
        };
        cancel
            .interruptible(move || stopper.shutdown(), work)
            .map_err(HttpError::from)?
    }

    fn begin(
        &self,
        agent: &ureq::Agent,
        method: &str,
        request: &Request,
    ) -> Result<(u16, Option<String>, ureq::Body), HttpError> {
        let url = self
            .address
            .locate(request.path)
            .map_err(HttpError::Unreachable)?;
        let mut headers: Vec<_> = request
            .headers
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        headers.extend(request.body.map(|_| ("content-type", "application/json")));
        let method = if request.body.is_some() {
            method
        } else {
            "GET"
        };
        let response = send(
            agent,
            method,
            &url,
            &headers,
            request.body.map(str::as_bytes),
        )?;
        let retry_after = header(response.headers(), "retry-after").map(String::from);
        Ok((
            response.status().as_u16(),
            retry_after,
            response.into_body(),
        ))
    }
}
