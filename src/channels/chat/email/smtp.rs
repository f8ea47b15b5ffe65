//! Handing one mail to the account's server. `smtp_proto` reads the replies; the connection and its TLS are our own.

use std::io::{self, Write};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mail_builder::MessageBuilder;
use smtp_proto::response::parser::ResponseReceiver;
use smtp_proto::{AUTH_PLAIN, EXT_AUTH, EhloResponse};

use super::super::ChatError;
use super::super::api::{AFTER_BAD_TOKEN, loggable};
use super::super::line_connection::{
    AccountLogin, LineConnection, LineServer, encoded_secret, io_error,
};
use crate::base::text::truncate;

/// A server may scan a mail before it accepts it. If we gave up sooner, we would send the mail twice.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_REPLY_LINES: usize = 100;
/// What is kept of each line of a reply, in bytes. RFC 5321 allows no more.
const LONGEST_REPLY_LINE: usize = 512;

/// The kinds of reply that let a session go on, each as the first digit of its code.
#[derive(Clone, Copy)]
enum Expected {
    Done = 2,
    SendMore = 3,
}

/// A session with the server in which the sender has been accepted.
pub struct SmtpSession(LineConnection);

/// For a refusal that no mail can get past until the config is mended. The mail itself is sound, so it is kept and tried
/// again.
fn misconfigured(what: &'static str, remedy: &'static str) -> impl Fn(ChatError) -> ChatError {
    move |error| match error {
        ChatError::Refused(why) => {
            ChatError::RetryAfter(AFTER_BAD_TOKEN, format!("{what} ({why}); {remedy}"))
        }
        other => other,
    }
}

impl SmtpSession {
    /// Connects, starts TLS, logs in and names the sender.
    pub fn open(server: &LineServer, login: &AccountLogin, from: &str) -> Result<Self, ChatError> {
        let mut smtp = Self(server.connect()?);
        let domain = from.rsplit('@').next().unwrap_or_default();
        let mut offers = smtp
            .read_reply(Expected::Done)
            .and_then(|_| smtp.say_hello(domain))
            .map_err(misconfigured("the SMTP server refused", "check smtp_url"))?;
        if server.needs_starttls() {
            smtp.run("STARTTLS", Expected::Done).map_err(misconfigured(
                "the SMTP server offers no STARTTLS",
                "use smtps:// in smtp_url",
            ))?;
            smtp.0 = server.secure(&smtp.0)?;
            offers = smtp.say_hello(domain)?;
        }
        smtp.log_in(&offers, login).map_err(misconfigured(
            "the SMTP login was refused",
            "check username and password",
        ))?;
        smtp.run(&format!("MAIL FROM:<{from}>"), Expected::Done)
            .map_err(misconfigured(
                "the SMTP server refused the sender",
                "check address",
            ))?;
        Ok(smtp)
    }

    /// Returns the extensions that the server offers.
    fn say_hello(&mut self, domain: &str) -> Result<EhloResponse<String>, ChatError> {
        let reply = self.run(&format!("EHLO {domain}"), Expected::Done)?;
        EhloResponse::parse(&mut reply.as_bytes().iter()).map_err(|_| {
            ChatError::Temporary(format!(
                "that is no answer to EHLO ({}); check smtp_url",
                loggable(&reply)
            ))
        })
    }

    fn log_in(
        &mut self,
        offers: &EhloResponse<String>,
        login: &AccountLogin,
    ) -> Result<(), ChatError> {
        // A relay on the local network may ask for no login.
        if offers.capabilities & EXT_AUTH == 0 {
            return Ok(());
        }
        if offers.auth_mechanisms & AUTH_PLAIN != 0 {
            self.run(&format!("AUTH PLAIN {}", login.plain()), Expected::Done)?;
        } else {
            self.run("AUTH LOGIN", Expected::SendMore)?;
            self.run(&BASE64_STANDARD.encode(&login.user), Expected::SendMore)?;
            self.run(&encoded_secret(login.password.expose()), Expected::Done)?;
        }
        Ok(())
    }

    /// Returns the reply's lines, if it is of the `expected` kind.
    fn read_reply(&mut self, expected: Expected) -> Result<String, ChatError> {
        let mut receiver = ResponseReceiver::default();
        let mut reply = String::new();
        for _ in 0..MOST_REPLY_LINES {
            let line = self.0.read_line(REPLY_TIMEOUT)?;
            let kept = format!("{}\r\n", truncate(&line, LONGEST_REPLY_LINE));
            reply += &kept;
            match receiver.parse(&mut kept.as_bytes().iter()) {
                Err(smtp_proto::Error::NeedsMoreData { .. }) => {}
                Err(smtp_proto::Error::ResponseTooLong) => break,
                Ok(response) if response.code / 100 == expected as u16 => return Ok(reply),
                Ok(response) if response.code / 100 == 5 => {
                    return Err(ChatError::Refused(loggable(&line)));
                }
                _ => {
                    let why = loggable(&line);
                    return Err(ChatError::Temporary(format!(
                        "the SMTP server cannot take it now ({why})"
                    )));
                }
            }
        }
        Err(ChatError::Temporary(
            "the SMTP server's reply has no end; check smtp_url".into(),
        ))
    }

    fn run(&mut self, command: &str, expected: Expected) -> Result<String, ChatError> {
        self.0.send_line(command)?;
        self.read_reply(expected)
    }

    pub fn send(mut self, to: &str, mail: MessageBuilder) -> Result<(), ChatError> {
        self.run(&format!("RCPT TO:<{to}>"), Expected::Done)?;
        self.run("DATA", Expected::SendMore)?;
        // The mail is encoded as it is written, so that a large file is not in memory twice.
        let mut data = DotStuffing::new(self.0.stream());
        mail.write_to(&mut data)
            .and_then(|()| data.finish())
            .map_err(io_error)?;
        self.read_reply(Expected::Done)?;
        self.quit();
        Ok(())
    }

    pub fn quit(self) {
        let _ = self.0.send_line("QUIT");
    }
}

/// Writes the content of a mail. A line of one dot ends that, so each dot that begins a line of it is doubled.
struct DotStuffing<W> {
    out: W,
    at_line_start: bool,
}

impl<W: Write> DotStuffing<W> {
    fn new(out: W) -> Self {
        Self {
            out,
            at_line_start: true,
        }
    }

    /// Writes the line that ends the mail.
    fn finish(mut self) -> io::Result<()> {
        let end = if self.at_line_start {
            ".\r\n"
        } else {
            "\r\n.\r\n"
        };
        self.out.write_all(end.as_bytes())
    }
}

impl<W: Write> Write for DotStuffing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut stuffed = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            if self.at_line_start && byte == b'.' {
                stuffed.push(b'.');
            }
            stuffed.push(byte);
            self.at_line_start = byte == b'\n';
        }
        self.out.write_all(&stuffed)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_a_mail_ends_it_however_it_is_cut() {
        let mail = b".\r\na.\r\n..b\r\n.";
        for size in 1..=mail.len() {
            let mut sent = Vec::new();
            let mut data = DotStuffing::new(&mut sent);
            for piece in mail.chunks(size) {
                data.write_all(piece).unwrap();
            }
            data.finish().unwrap();
            assert_eq!(sent, b"..\r\na.\r\n...b\r\n..\r\n.\r\n");
        }
    }
}
