//! As much of IMAP as it takes to wait for mail and read it.

use std::collections::BinaryHeap;
use std::time::Duration;

use super::super::ChatError;
use super::super::api::{AFTER_BAD_TOKEN, reason};
use super::super::line_connection::{AccountLogin, LineConnection, LineServer};
use super::header::time_of;
use crate::base::clock::Moment;

const PATIENCE: Duration = Duration::from_secs(30);
/// Servers allow 29 minutes, but a router forgets a quiet connection sooner, and this is how we find out.
const IDLE: Duration = Duration::from_secs(240);
/// So much of a mail is read, in bytes. Its text comes first, and a large attachment would not be read anyway.
pub const MOST_READ: usize = 512 * 1024;
/// For all that one command returns.
const MOST_KEPT: usize = 2 * MOST_READ;

pub struct Imap {
    link: LineConnection,
    commands: u32,
    /// Whether the server has told of new mail since the last search.
    has_news: bool,
}

#[derive(Default)]
struct Response {
    /// Its untagged lines, in upper case.
    text: String,
    literal: Vec<u8>,
    /// The server's words, unless they are OK.
    refusal: Option<String>,
}

pub struct Mailbox {
    /// When this changes, the numbers of its mails have.
    pub validity: u32,
    pub next_uid: u32,
}

pub struct Fetched {
    pub bytes: Vec<u8>,
    /// In seconds from 1970.
    pub arrived: Option<i64>,
}

fn string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Imap {
    pub fn over(link: LineConnection) -> Self {
        Self {
            link,
            commands: 0,
            has_news: false,
        }
    }

    pub fn log_in(&mut self, server: &LineServer, login: &AccountLogin) -> Result<(), ChatError> {
        let greeting = self.link.line(PATIENCE)?;
        if !greeting.to_ascii_uppercase().starts_with("* OK") {
            return Err(ChatError::Temporary(format!(
                "that is no IMAP greeting ({}); check imap_url",
                reason(&greeting)
            )));
        }
        if server.needs_starttls() {
            if self.exchange("STARTTLS", None)?.refusal.is_some() {
                return Err(ChatError::Temporary(
                    "the IMAP server offers no STARTTLS; use imaps:// in imap_url".into(),
                ));
            }
            self.link = server.secure(&self.link)?;
        }
        // LOGIN has no sure way to send a password that is not ASCII.
        let response = match self.can("AUTH=PLAIN")? {
            true => self.exchange("AUTHENTICATE PLAIN", Some(&login.plain()))?,
            false => self.exchange(
                &format!(
                    "LOGIN {} {}",
                    string(&login.user),
                    string(login.password.expose())
                ),
                None,
            )?,
        };
        match response.refusal {
            Some(why) if why.contains("[UNAVAILABLE]") => Err(ChatError::Temporary(format!(
                "the IMAP server is down ({why})"
            ))),
            Some(why) => Err(ChatError::RetryAfter(
                AFTER_BAD_TOKEN,
                format!(
                    "the IMAP login was refused ({why}); check username and password, which may have to be an app password"
                ),
            )),
            None if self.can("IDLE")? => Ok(()),
            None => Err(ChatError::RetryAfter(
                AFTER_BAD_TOKEN,
                "the IMAP server has no IDLE; use a mailbox on one that has".into(),
            )),
        }
    }

    fn can(&mut self, capability: &str) -> Result<bool, ChatError> {
        Ok(self
            .run("CAPABILITY")?
            .text
            .split_whitespace()
            .any(|word| word == capability))
    }

    fn begin(&mut self, command: &str) -> Result<(), ChatError> {
        self.commands = self.commands.wrapping_add(1);
        self.link.say(&format!("p{} {command}", self.commands))
    }

    fn note(&mut self, line: &str) -> Result<(), ChatError> {
        let upper = line.to_ascii_uppercase();
        self.has_news |= upper.starts_with("* ") && upper.ends_with(" EXISTS");
        match upper.starts_with("* BYE") {
            true => Err(ChatError::Temporary(format!(
                "the IMAP server closed the connection ({})",
                reason(line)
            ))),
            false => Ok(()),
        }
    }

    /// Reads to the end of the command. `more` is what to say if the server asks for more.
    fn finish(&mut self, mut more: Option<&str>) -> Result<Response, ChatError> {
        let (mut response, mut taken, tag) =
            (Response::default(), 0_usize, format!("p{} ", self.commands));
        loop {
            let line = self.link.line(PATIENCE)?;
            if let Some(status) = line.strip_prefix(&tag) {
                response.refusal =
                    (!status.to_ascii_uppercase().starts_with("OK")).then(|| reason(status));
                return Ok(response);
            }
            if line.starts_with('+') {
                self.link.say(more.take().unwrap_or("*"))?;
            }
            self.note(&line)?;
            response.text += &(line.to_ascii_uppercase() + "\n");
            let length = line
                .strip_suffix('}')
                .and_then(|line| line.rsplit_once('{')?.1.parse::<usize>().ok());
            taken = taken
                .saturating_add(line.len() + 1)
                .saturating_add(length.unwrap_or(0));
            if taken > MOST_KEPT {
                return Err(ChatError::Temporary(
                    "the IMAP server's answer is over the limit of 1 MiB; check imap_url".into(),
                ));
            }
            if let Some(length) = length {
                response.literal = self.link.bytes(length)?;
            }
        }
    }

    fn exchange(&mut self, command: &str, more: Option<&str>) -> Result<Response, ChatError> {
        self.begin(command).and_then(|()| self.finish(more))
    }

    fn run(&mut self, command: &str) -> Result<Response, ChatError> {
        let response = self.exchange(command, None)?;
        match &response.refusal {
            Some(why) => Err(ChatError::Temporary(format!(
                "the IMAP server refused {command} ({why})"
            ))),
            None => Ok(response),
        }
    }

    pub fn select(&mut self, name: &str) -> Result<Mailbox, ChatError> {
        let response = self.exchange(&format!("SELECT {}", string(name)), None)?;
        if let Some(why) = response.refusal {
            return Err(ChatError::Temporary(format!(
                "the mailbox cannot be opened ({why}); check mailbox"
            )));
        }
        let number = |code: &str| {
            response
                .text
                .split_once(code)?
                .1
                .split(']')
                .next()?
                .parse()
                .ok()
        };
        let next_uid = match number("[UIDNEXT ") {
            Some(next) => next,
            None => self
                .search("UID *")?
                .last()
                .map_or(1, |last| last.saturating_add(1)),
        };
        Ok(Mailbox {
            validity: number("[UIDVALIDITY ").unwrap_or(0),
            next_uid,
        })
    }

    /// The numbers of the mails that match, oldest first.
    pub fn search(&mut self, criteria: &str) -> Result<Vec<u32>, ChatError> {
        self.has_news = false;
        let text = self.run(&format!("UID SEARCH {criteria}"))?.text;
        let words = text
            .lines()
            .filter_map(|line| line.strip_prefix("* SEARCH"))
            .flat_map(str::split_whitespace);
        // A heap takes far less code than a sort.
        let mut uids = words
            .filter_map(|word| word.parse().ok())
            .collect::<BinaryHeap<u32>>()
            .into_sorted_vec();
        uids.dedup();
        Ok(uids)
    }

    /// `section` is `HEADER`, or empty for all. It leaves the mail unread. One that has gone meanwhile has no bytes.
    pub fn fetch(&mut self, uid: u32, section: &str) -> Result<Fetched, ChatError> {
        let command = format!("UID FETCH {uid} (INTERNALDATE BODY.PEEK[{section}]<0.{MOST_READ}>)");
        let response = self.exchange(&command, None)?;
        let arrived = response
            .text
            .split_once("INTERNALDATE \"")
            .and_then(|(_, rest)| time_of(rest.split('"').next()?));
        Ok(Fetched {
            bytes: response.literal,
            arrived,
        })
    }

    pub fn mark_read(&mut self, uid: u32) -> Result<(), ChatError> {
        self.exchange(&format!("UID STORE {uid} +FLAGS.SILENT (\\Seen)"), None)
            .map(drop)
    }

    /// Returns when there may be new mail.
    pub fn idle(&mut self) -> Result<(), ChatError> {
        if self.has_news {
            return Ok(());
        }
        self.begin("IDLE")?;
        let (mut line, mut taken) = (String::from("*"), 0);
        while line.starts_with('*') && taken < MOST_KEPT {
            line = self.link.line(PATIENCE)?;
            taken += line.len();
            self.note(&line)?;
        }
        if !line.starts_with('+') {
            return Err(ChatError::Temporary(format!(
                "the IMAP server refused IDLE ({})",
                reason(&line)
            )));
        }
        let deadline = Moment::now() + IDLE;
        while !self.has_news && Moment::now() < deadline {
            let line = self.link.line_within(deadline.since(Moment::now()))?;
            self.note(&line.unwrap_or_default())?;
        }
        self.link.say("DONE")?;
        self.finish(None).map(drop)
    }
}
