//! As much of IMAP as it takes to wait for mail and read it. `imap_codec` decodes what the server reports; the
//! connection, its TLS and its limits are our own.

use std::time::Duration;

use imap_codec::ResponseCodec;
use imap_codec::decode::Decoder;
use imap_codec::imap_types::auth::AuthMechanism;
use imap_codec::imap_types::fetch::MessageDataItem;
use imap_codec::imap_types::response::{Capability, Code, Data, Response, Status};

use super::super::ChatError;
use super::super::api::{AFTER_BAD_TOKEN, loggable};
use super::super::line_connection::{AccountLogin, LineConnection, LineServer};
use crate::base::clock::Moment;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one IDLE lasts. Servers allow 29 minutes, but a router forgets a quiet connection sooner, and only the next
/// command shows that it has.
const IDLE_RENEWAL: Duration = Duration::from_secs(240);
/// So much of a mail is read, in bytes. Its text comes first, and a large attachment would not be read anyway.
pub const MOST_READ: usize = 512 * 1024;
/// In bytes, for all that one command returns.
const LARGEST_ANSWER: usize = 2 * MOST_READ;

/// Is given each untagged response that comes before a command ends.
type OnResponse<'a> = &'a mut dyn FnMut(Response);

/// How the server ended a command.
enum CommandStatus {
    Done,
    /// With the server's words.
    Refused(String),
}

/// A connection to the IMAP server.
pub struct ImapSession {
    connection: LineConnection,
    /// How many commands have been sent. It makes the tag of each.
    commands: u32,
    /// Whether the server has told of new mail since the last search.
    has_new_mail: bool,
    /// The last response to the present command that could not be decoded, for the log.
    undecoded: Option<String>,
}

/// The state of the mailbox when it was opened.
pub struct Mailbox {
    /// When this changes, the mails have been given new UIDs.
    pub validity: u32,
    pub next_uid: u32,
}

/// What the server has given out of one mail.
#[derive(Default)]
pub struct ImapMail {
    /// At most [`MOST_READ`] of them. There are none if the mail has been deleted meanwhile.
    pub bytes: Vec<u8>,
    /// When it reached the server, in seconds from 1970.
    pub arrived: Option<i64>,
}

fn quoted_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Whether a status like `OK done` is a success. The words after the first are free text, in any language.
fn is_ok(status: &str) -> bool {
    status
        .get(..2)
        .is_some_and(|word| word.eq_ignore_ascii_case("OK"))
}

/// If `line` ends like `{42}`, the number of raw bytes that follow it.
fn literal_length(line: &str) -> Option<usize> {
    line.strip_suffix('}')?.rsplit_once('{')?.1.parse().ok()
}

impl ImapSession {
    pub fn over(connection: LineConnection) -> Self {
        Self {
            connection,
            commands: 0,
            has_new_mail: false,
            undecoded: None,
        }
    }

    /// Reads the greeting, starts TLS, logs in, and checks that the server has IDLE.
    pub fn log_in(&mut self, server: &LineServer, login: &AccountLogin) -> Result<(), ChatError> {
        let greeting = self.connection.read_line(RESPONSE_TIMEOUT)?;
        if !greeting.strip_prefix("* ").is_some_and(is_ok) {
            return Err(ChatError::Temporary(format!(
                "that is no IMAP greeting ({}); check imap_url",
                loggable(&greeting)
            )));
        }
        if server.needs_starttls() {
            if let CommandStatus::Refused(_) = self.exchange("STARTTLS", &mut |_| ())? {
                return Err(ChatError::Temporary(
                    "the IMAP server offers no STARTTLS; use imaps:// in imap_url".into(),
                ));
            }
            self.connection = server.secure(&self.connection)?;
        }
        // PLAIN comes first, since LOGIN has no sure way to send a password that is not ASCII.
        let status = if self.offers(&Capability::Auth(AuthMechanism::Plain))? {
            self.send_command("AUTHENTICATE PLAIN")?;
            self.finish(Some(&login.plain()), &mut |_| ())?
        } else {
            let user = quoted_string(&login.user);
            let password = quoted_string(login.password.expose());
            self.exchange(&format!("LOGIN {user} {password}"), &mut |_| ())?
        };
        match status {
            // This is the code of RFC 5530 for a login that failed through no fault of ours.
            CommandStatus::Refused(why) if why.contains("[UNAVAILABLE]") => Err(
                ChatError::Temporary(format!("the IMAP server is down ({why})")),
            ),
            CommandStatus::Refused(why) => Err(ChatError::RetryAfter(
                AFTER_BAD_TOKEN,
                format!(
                    "the IMAP login was refused ({why}); check username and password, which may have to be an app password"
                ),
            )),
            CommandStatus::Done if self.offers(&Capability::Idle)? => Ok(()),
            CommandStatus::Done => Err(ChatError::RetryAfter(
                AFTER_BAD_TOKEN,
                "the IMAP server has no IDLE; use a mailbox on one that has".into(),
            )),
        }
    }

    fn offers(&mut self, wanted: &Capability<'static>) -> Result<bool, ChatError> {
        let mut is_offered = false;
        self.run("CAPABILITY", &mut |response| {
            if let Response::Data(Data::Capability(all)) = response {
                is_offered |= all.as_ref().contains(wanted);
            }
        })?;
        Ok(is_offered)
    }

    pub fn select(&mut self, name: &str) -> Result<Mailbox, ChatError> {
        let mut validity = 0;
        let mut next_uid = None;
        let status = self.exchange(
            &format!("SELECT {}", quoted_string(name)),
            &mut |response| {
                if let Response::Status(Status::Untagged(status)) = response {
                    match status.code {
                        Some(Code::UidValidity(number)) => validity = number.get(),
                        Some(Code::UidNext(number)) => next_uid = Some(number.get()),
                        _ => {}
                    }
                }
            },
        )?;
        if let CommandStatus::Refused(why) = status {
            return Err(ChatError::Temporary(format!(
                "the mailbox cannot be opened ({why}); check mailbox"
            )));
        }
        let next_uid = match next_uid {
            Some(next) => next,
            None => self
                .search("UID *")?
                .last()
                .map_or(1, |last| last.saturating_add(1)),
        };
        Ok(Mailbox { validity, next_uid })
    }

    /// The UIDs of the mails that match, the oldest first.
    pub fn search(&mut self, criteria: &str) -> Result<Vec<u32>, ChatError> {
        self.has_new_mail = false;
        let mut uids = Vec::new();
        self.run(&format!("UID SEARCH {criteria}"), &mut |response| {
            if let Response::Data(Data::Search(found, ..)) = response {
                uids.extend(found.iter().map(|uid| uid.get()));
            }
        })?;
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    /// Downloads the header of a mail, which stays unread.
    pub fn fetch_header(&mut self, uid: u32) -> Result<Vec<u8>, ChatError> {
        let header = self.fetch(uid, &format!("BODY.PEEK[HEADER]<0.{MOST_READ}>"))?;
        Ok(header.bytes)
    }

    /// Downloads a mail, which stays unread.
    pub fn fetch_mail(&mut self, uid: u32) -> Result<ImapMail, ChatError> {
        let body = format!("BODY.PEEK[]<0.{MOST_READ}>");
        let mail = self.fetch(uid, &format!("INTERNALDATE {body}"))?;
        // A malformed date makes the whole response undecodable. The mail is worth reading without it.
        if mail.bytes.is_empty() && self.undecoded.is_some() {
            return self.fetch(uid, &body);
        }
        Ok(mail)
    }

    fn fetch(&mut self, uid: u32, item_names: &str) -> Result<ImapMail, ChatError> {
        let mut mail = ImapMail::default();
        self.exchange(
            &format!("UID FETCH {uid} ({item_names})"),
            &mut |response| {
                let Response::Data(Data::Fetch { items, .. }) = response else {
                    return;
                };
                for item in items {
                    match item {
                        MessageDataItem::BodyExt { data, .. } => {
                            mail.bytes = data.into_option().unwrap_or_default().into_owned();
                        }
                        MessageDataItem::InternalDate(time) => {
                            mail.arrived = Some(time.as_ref().timestamp())
                        }
                        _ => {}
                    }
                }
            },
        )?;
        if let Some(response) = self.undecoded.as_ref().filter(|_| mail.bytes.is_empty()) {
            log::warn!("email: the IMAP server's answer for mail {uid} is malformed ({response})");
        }
        Ok(mail)
    }

    pub fn mark_read(&mut self, uid: u32) -> Result<(), ChatError> {
        self.exchange(
            &format!("UID STORE {uid} +FLAGS.SILENT (\\Seen)"),
            &mut |_| (),
        )?;
        Ok(())
    }

    /// Returns when there may be new mail.
    pub fn idle(&mut self) -> Result<(), ChatError> {
        if self.has_new_mail {
            return Ok(());
        }
        self.send_command("IDLE")?;
        let mut budget = LARGEST_ANSWER;
        let mut line = self.connection.read_line(RESPONSE_TIMEOUT)?;
        // Responses may come before the server's go-ahead, but not for ever.
        while line.starts_with('*') && line.len() < budget {
            self.read_response(line, &mut budget, &mut |_| ())?;
            line = self.connection.read_line(RESPONSE_TIMEOUT)?;
        }
        if !line.starts_with('+') {
            return Err(ChatError::Temporary(format!(
                "the IMAP server refused IDLE ({})",
                loggable(&line)
            )));
        }
        let deadline = Moment::now() + IDLE_RENEWAL;
        while !self.has_new_mail && Moment::now() < deadline {
            let line = self
                .connection
                .read_line_within(deadline.since(Moment::now()))?;
            if let Some(line) = line.filter(|line| line.starts_with('*')) {
                // Each response here has a budget of its own, since the deadline bounds how many there are.
                let mut budget = LARGEST_ANSWER;
                self.read_response(line, &mut budget, &mut |_| ())?;
            }
        }
        self.connection.send_line("DONE")?;
        self.finish(None, &mut |_| ())?;
        Ok(())
    }

    /// As [`Self::exchange`], with a refusal as an error.
    fn run(&mut self, command: &str, on_response: OnResponse) -> Result<(), ChatError> {
        match self.exchange(command, on_response)? {
            CommandStatus::Done => Ok(()),
            CommandStatus::Refused(why) => Err(ChatError::Temporary(format!(
                "the IMAP server refused {command} ({why})"
            ))),
        }
    }

    /// Sends a command, and reads to its end.
    fn exchange(
        &mut self,
        command: &str,
        on_response: OnResponse,
    ) -> Result<CommandStatus, ChatError> {
        self.send_command(command)?;
        self.finish(None, on_response)
    }

    fn send_command(&mut self, command: &str) -> Result<(), ChatError> {
        self.commands = self.commands.wrapping_add(1);
        self.undecoded = None;
        self.connection
            .send_line(&format!("p{} {command}", self.commands))
    }

    /// Reads to the end of the last command. `continuation` is sent if the server asks for more.
    fn finish(
        &mut self,
        mut continuation: Option<&str>,
        on_response: OnResponse,
    ) -> Result<CommandStatus, ChatError> {
        let tag = format!("p{} ", self.commands);
        let mut budget = LARGEST_ANSWER;
        loop {
            let line = self.connection.read_line(RESPONSE_TIMEOUT)?;
            match line.strip_prefix(&tag) {
                Some(status) if is_ok(status) => return Ok(CommandStatus::Done),
                Some(status) => return Ok(CommandStatus::Refused(loggable(status))),
                None if line.starts_with('+') => {
                    spend(&mut budget, line.len())?;
                    // A lone `*` cancels the command.
                    self.connection
                        .send_line(continuation.take().unwrap_or("*"))?;
                }
                None => self.read_response(line, &mut budget, on_response)?,
            }
        }
    }

    /// Reads the rest of the untagged response that begins with `first_line`, and decodes it. One that cannot be decoded
    /// is passed over, as servers send many that we have no use for.
    fn read_response(
        &mut self,
        first_line: String,
        budget: &mut usize,
        on_response: OnResponse,
    ) -> Result<(), ChatError> {
        let mut bytes = Vec::new();
        let mut line = first_line.clone();
        loop {
            spend(budget, line.len() + 1)?;
            bytes.extend(line.bytes().chain(*b"\r\n"));
            let Some(length) = literal_length(&line) else {
                break;
            };
            spend(budget, length)?;
            bytes.extend(self.connection.read_bytes(length)?);
            line = self.connection.read_line(RESPONSE_TIMEOUT)?;
        }
        match ResponseCodec::default().decode(&bytes) {
            Ok((_, Response::Status(Status::Bye(_)))) => {
                let why = loggable(&first_line);
                return Err(ChatError::Temporary(format!(
                    "the IMAP server closed the connection ({why})"
                )));
            }
            Ok((_, Response::Data(Data::Exists(_)))) => self.has_new_mail = true,
            Ok((_, response)) => on_response(response),
            Err(_) => self.undecoded = Some(loggable(&first_line)),
        }
        Ok(())
    }
}

/// Takes `bytes` off what the server may still send, so that it can neither fill our memory nor keep a command going for ever.
fn spend(budget: &mut usize, bytes: usize) -> Result<(), ChatError> {
    *budget = budget.checked_sub(bytes).ok_or_else(|| {
        ChatError::Temporary(
            "the IMAP server's answer is over the limit of 1 MiB; check imap_url".into(),
        )
    })?;
    Ok(())
}
