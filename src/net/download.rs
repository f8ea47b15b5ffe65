//! Opening a large file on a web server, from some byte on, through its redirects.

use std::io::Read;
use std::time::Duration;

use super::address::Address;
use super::http::{self, HttpError, Server};

const MOST_REDIRECTS: usize = 10;
/// The longest silence. The whole file may take any time.
const SILENCE: Duration = Duration::from_secs(30);

/// A response whose body is a file, or the rest of one.
pub struct Download {
    pub status: u16,
    /// Where in the file the body starts. A server may ignore the range that it was asked for.
    pub start: u64,
    /// The size of the whole file.
    pub total: Option<u64>,
    /// The SHA-256 that the Hugging Face hub puts on its redirect to a large file.
    pub sha256: Option<String>,
    /// It changes when the file does.
    pub version: Option<String>,
    pub body: Box<dyn Read>,
}

/// The part of `url` that may be shown, which is not its query or its password.
pub fn parse_address(url: &str) -> Result<Address, String> {
    let plain = url.split(['?', '#']).next().unwrap_or_default();
    Address::parse(plain, &["https", "http"], "https://example.com/model.gguf")
}

/// `text` as a SHA-256 in lower case, if it is one. It may be quoted, as an ETag is.
pub fn as_sha256(text: &str) -> Option<String> {
    let text = text.trim().trim_start_matches("W/").trim_matches('"');
    (text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit()))
        .then(|| text.to_lowercase())
}

/// Starts to download `url` from the byte `from`.
pub fn open(url: &str, from: u64) -> Result<Download, HttpError> {
    let mut url = url.to_string();
    let mut sha256 = None;
    let rest = format!("bytes={from}-");
    for _ in 0..=MOST_REDIRECTS {
        let address = parse_address(&url)
            .map_err(|problem| HttpError::Unreachable(format!("a redirect {problem}")))?;
        let server = Server {
            address: address.clone(),
            ca_file: None,
            timeout: SILENCE,
        };
        let agent = server.config()?.timeout_recv_body(None).build().into();
        let response = http::send(
            &agent,
            "GET",
            &url,
            (from > 0).then_some(("range", &*rest)).as_slice(),
            None,
        )?;
        let header = |name: &str| http::header(response.headers(), name);
        let status = response.status().as_u16();
        sha256 = sha256.or_else(|| as_sha256(header("x-linked-etag")?));
        if let Some(location) = header("location").filter(|_| (300..400).contains(&status)) {
            url = follow(&address, location)?;
            continue;
        }
        // Like `bytes 100-999/1000`.
        let range = || {
            let (span, total) = header("content-range")?
                .strip_prefix("bytes ")?
                .split_once('/')?;
            Some((span.split_once('-')?.0.parse().ok()?, total.parse().ok()))
        };
        let (start, total) = match status {
            206 => range().ok_or_else(|| {
                HttpError::Broken("a part of the file came without its position".into())
            })?,
            _ => (
                0,
                header("content-length").and_then(|length| length.parse().ok()),
            ),
        };
        let version = header("etag").or(header("last-modified")).map(String::from);
        let body = Box::new(response.into_body().into_reader());
        return Ok(Download {
            status,
            start,
            total,
            sha256,
            version,
            body,
        });
    }
    Err(HttpError::Unreachable("it redirects without end".into()))
}

/// The URL to which a redirect leads. One that would drop TLS is refused.
fn follow(from: &Address, location: &str) -> Result<String, HttpError> {
    let root = Address {
        path: String::new(),
        ..from.clone()
    };
    match location
        .split_once("://")
        .map(|(scheme, _)| scheme)
        .filter(|scheme| !scheme.contains(['/', '?']))
    {
        Some(scheme) if from.scheme == "https" && !scheme.eq_ignore_ascii_case("https") => {
            Err(HttpError::Tls(
                "it redirects to an address without TLS, where the file could be swapped".into(),
            ))
        }
        Some(_) => Ok(location.into()),
        None if location.starts_with("//") => Ok(format!("{}:{location}", from.scheme)),
        None if location.starts_with('/') => Ok(format!("{root}{location}")),
        None => Ok(format!(
            "{root}{}/{location}",
            from.path.rsplit_once('/').map_or("", |(folder, _)| folder)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_may_be_relative_but_never_drops_tls() {
        let from = parse_address("https://hub:8/a/b.gguf?x=1").unwrap();
        for (location, url) in [
            ("/c?next=http://d", "https://hub:8/c?next=http://d"),
            ("c", "https://hub:8/a/c"),
            ("//cdn/c", "https://cdn/c"),
            ("https://cdn/c?s=1", "https://cdn/c?s=1"),
        ] {
            assert_eq!(follow(&from, location).as_deref(), Ok(url));
        }
        assert!(follow(&from, "http://cdn/c").is_err());
    }
}
