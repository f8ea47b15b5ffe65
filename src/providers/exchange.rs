//! One HTTP exchange with a provider, and reading its answer, streamed or whole.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use serde_json::Value as Json;

use super::dialects::responses;
use super::dialects::{Format, StreamedAnswer};
use super::refusal::fault_in;
use super::{Malformation, Prompt, ProviderError, ProviderSettings, Requester};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::json::parse_json;
use crate::base::message::Progress;
use crate::config::Secret;
use crate::net::http::{HttpError, Request, Response};

const LARGEST_JSON: u64 = 1024 * 1024;

/// A response's body that times out at `until`, which its user moves on after each real event. The connection's own
/// timeout is not enough, because keep-alives and an event that never ends keep bytes coming.
struct DeadlineReader<'a> {
    body: &'a mut dyn BufRead,
    until: Moment,
}

impl<'a> DeadlineReader<'a> {
    fn new(body: &'a mut dyn BufRead, timeout: Duration) -> Self {
        Self {
            body,
            until: Moment::now() + timeout,
        }
    }
}

impl BufRead for DeadlineReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if Moment::now() > self.until {
            Err(io::ErrorKind::TimedOut.into())
        } else {
            self.body.fill_buf()
        }
    }

    fn consume(&mut self, bytes: usize) {
        self.body.consume(bytes);
    }
}

impl Read for DeadlineReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?
            .read(buffer)
            .inspect(|&bytes| self.consume(bytes))
    }
}

/// Sends one request: a POST if there is a `body`. `read` is given the response if its status is 200.
pub fn exchange(
    settings: &ProviderSettings,
    key: Option<&Secret>,
    path: &str,
    body: Option<&str>,
    cancel: &Cancel,
    read: &mut dyn FnMut(&mut Response) -> Result<(), ProviderError>,
) -> Result<(), ProviderError> {
    settings.check_sendable(key)?;
    let lease = settings
        .supervisor
        .as_ref()
        .map(|supervisor| supervisor.lease())
        .transpose()?;
    let server = lease
        .as_ref()
        .map_or(&settings.server, |lease| &lease.server);
    let headers = settings.dialect.headers(
        key,
        &server.address,
        &Request {
            path,
            headers: &[],
            body,
        },
    );
    let result = server.exchange(
        &Request {
            path,
            headers: &headers,
            body,
        },
        cancel,
        |mut response| {
            if response.status == 200 {
                return read(&mut response);
            }
            let body = read_text(response.body, server.timeout).unwrap_or_default();
            match ProviderError::from_answer(
                response.status,
                response.retry_after.as_deref(),
                &body,
                key,
            ) {
                ProviderError::Rejected(message)
                    if matches!(response.status, 404 | 405)
                        && path.ends_with(responses::ENDPOINT) =>
                {
                    Err(ProviderError::NoResponses(message))
                }
                other => Err(other),
            }
        },
    );
    if let (Some(lease), Err(ProviderError::Http(HttpError::TimedOut))) = (&lease, &result) {
        lease.report_timeout();
    }
    result
}

/// Reads a response into `answer`, and sends drafts to the requester on the way. After a fault, `answer` holds what had
/// come.
pub fn receive(
    format: &dyn Format,
    timeout: Duration,
    key: Option<&Secret>,
    response: &mut Response,
    prompt: &Prompt,
    requester: Requester,
    answer: &mut StreamedAnswer,
) -> Result<(), ProviderError> {
    let retry_after = response.retry_after.take();
    let absorb = |text: &str, answer: &mut StreamedAnswer| {
        let event = parse(text)?;
        if fault_in(&event).is_some() {
            return Err(ProviderError::from_answer(
                200,
                retry_after.as_deref(),
                text,
                key,
            ));
        }
        format.decode(&event, answer);
        if answer.is_too_large() {
            Err(ProviderError::Malformed(Malformation::Endless))
        } else {
            Ok(())
        }
    };
    let mut body = DeadlineReader::new(response.body, timeout);
    while body
        .fill_buf()?
        .first()
        .is_some_and(u8::is_ascii_whitespace)
    {
        body.consume(1);
    }
    if !body
        .fill_buf()?
        .first()
        .is_some_and(|first| format.is_stream(*first))
    {
        absorb(&read_text(body.body, timeout)?, answer)?;
        return if answer.finished {
            Ok(())
        } else {
            Err(ProviderError::Malformed(Malformation::NoAnswer))
        };
    }
    let mut drafted = 0;
    while !answer.finished {
        match format.next_event(&mut body)?.as_deref() {
            Some("[DONE]") => return Ok(()),
            Some(data) if data.is_empty() || data.len() < 32 && data.contains("\"ping\"") => {}
            Some(data) => {
                body.until = Moment::now() + timeout;
                absorb(data, answer)?;
            }
            None => return Err(HttpError::Broken("the answer ended early".into()).into()),
        }
        // Each draft is the whole text, so a long one is sent less often.
        if answer.text.len() > drafted + drafted / 1024 * 16 {
            drafted = answer.text.len();
            (requester.progress)(Progress::Draft(answer.draft(prompt.tools)));
        }
    }
    // The answer is whole. Whatever happens now, only its count is taken, or lost.
    let mut tail = StreamedAnswer {
        awaits_count: answer.awaits_count,
        tokens: answer.tokens,
        ..StreamedAnswer::default()
    };
    while tail.awaits_count
        && let Ok(Some(data)) = format.next_event(&mut body)
        && (data.is_empty() || absorb(&data, &mut tail).is_ok())
    {}
    answer.tokens = tail.tokens;
    Ok(())
}

pub fn read_text(body: &mut dyn BufRead, timeout: Duration) -> Result<String, ProviderError> {
    let mut bytes = Vec::new();
    DeadlineReader::new(body, timeout)
        .take(LARGEST_JSON)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub fn parse(text: &str) -> Result<Json, ProviderError> {
    let what = if text.trim_start().starts_with('<') {
        Malformation::WebPage
    } else {
        Malformation::NotJson
    };
    parse_json(text.as_bytes()).map_err(|_| ProviderError::Malformed(what))
}
