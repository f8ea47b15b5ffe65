//! Handing one mail to the account's server.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::super::ChatError;
use super::super::api::{AFTER_BAD_TOKEN, reason};
use super::super::line_connection::{
    self, AccountLogin, LineConnection, LineServer, encoded_secret,
};
use super::compose::Mail;
use crate::base::text::truncate;

/// A server may scan a mail before it accepts it, and to give up sooner would send it twice.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_LINES: usize = 100;
/// What is kept of each, in bytes. RFC 5321 allows no more.
const LONGEST_REPLY: usize = 512;
/// The bytes that make one line of base64.
const LINE: usize = 57;

pub struct Smtp(LineConnection);

/// For what no mail can get past. The mail is sound, so it waits.
fn misconfigured(what: &'static str, remedy: &'static str) -> impl Fn(ChatError) -> ChatError {
    move |fault| match fault {
        ChatError::Refused(why) => {
            ChatError::RetryAfter(AFTER_BAD_TOKEN, format!("{what} ({why}); {remedy}"))
        }
        other => other,
    }
}

impl Smtp {
    /// Goes as far as naming the sender.
    pub fn open(server: &LineServer, login: &AccountLogin, from: &str) -> Result<Self, ChatError> {
        let mut smtp = Self(server.connect()?);
        let hello = format!("EHLO {}", from.rsplit('@').next().unwrap_or_default());
        let offers = smtp.reply(2).and_then(|_| smtp.run(&hello, 2));
        let mut offers =
            offers.map_err(misconfigured("the SMTP server refused", "check smtp_url"))?;
        if server.needs_starttls() {
            smtp.run("STARTTLS", 2).map_err(misconfigured(
                "the SMTP server offers no STARTTLS",
                "use smtps:// in smtp_url",
            ))?;
            smtp.0 = server.secure(&smtp.0)?;
            offers = smtp.run(&hello, 2)?;
        }
        smtp.log_in(&offers, login).map_err(misconfigured(
            "the SMTP login was refused",
            "check username and password",
        ))?;
        let sender = smtp.run(&format!("MAIL FROM:<{from}>"), 2);
        sender.map(|_| smtp).map_err(misconfigured(
            "the SMTP server refused the sender",
            "check address",
        ))
    }

    fn log_in(&mut self, offers: &str, login: &AccountLogin) -> Result<(), ChatError> {
        // A relay on the local network may ask for none.
        let Some(methods) = offers.lines().find_map(|line| line.strip_prefix("AUTH ")) else {
            return Ok(());
        };
        if methods.split(' ').any(|method| method == "PLAIN") {
            return self
                .run(&format!("AUTH PLAIN {}", login.plain()), 2)
                .map(drop);
        }
        self.run("AUTH LOGIN", 3)?;
        self.run(&BASE64_STANDARD.encode(&login.user), 3)?;
        self.run(&encoded_secret(login.password.expose()), 2)
            .map(drop)
    }

    /// Its lines without their code, in upper case, if the code starts with the digit `class`.
    fn reply(&mut self, class: u16) -> Result<String, ChatError> {
        let mut text = String::new();
        for _ in 0..MOST_LINES {
            let line = self.0.line(PATIENCE)?;
            text += &(truncate(&line, LONGEST_REPLY)
                .get(4..)
                .unwrap_or_default()
                .to_ascii_uppercase()
                + "\n");
            match line
                .get(..3)
                .and_then(|code| code.parse::<u16>().ok())
                .map(|code| code / 100)
            {
                Some(_) if line.get(3..4) == Some("-") => {}
                Some(found) if found == class => return Ok(text),
                Some(5) => return Err(ChatError::Refused(reason(&line))),
                _ => {
                    return Err(ChatError::Temporary(format!(
                        "the SMTP server cannot take it now ({})",
                        reason(&line)
                    )));
                }
            }
        }
        Err(ChatError::Temporary(
            "the SMTP server's reply has no end; check smtp_url".into(),
        ))
    }

    fn run(&mut self, command: &str, class: u16) -> Result<String, ChatError> {
        self.0.say(command).and_then(|()| self.reply(class))
    }

    pub fn send(mut self, to: &str, mail: &Mail) -> Result<(), ChatError> {
        self.run(&format!("RCPT TO:<{to}>"), 2)?;
        self.run("DATA", 3)?;
        // A line of one dot would end the mail.
        line_connection::write(self.0.stream(), &mail.opening.replace("\n.", "\n.."))?;
        // Piece by piece, so that a file is not in memory twice.
        for piece in mail.file.chunks(LINE * 256) {
            let lines: String = piece
                .chunks(LINE)
                .map(|line| BASE64_STANDARD.encode(line) + "\r\n")
                .collect();
            line_connection::write(self.0.stream(), &lines)?;
        }
        self.run(&format!("{}.", mail.ending), 2)?;
        self.quit();
        Ok(())
    }

    pub fn quit(self) {
        let _ = self.0.say("QUIT");
    }
}
