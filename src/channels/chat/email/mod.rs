//! Email: mail arrives by IMAP IDLE, is heard only with proof of its sender, and is answered by SMTP.

mod compose;
mod encoding;
#[cfg(test)]
mod fuzz;
mod header;
mod imap;
mod mime;
mod proof;
mod quoting;
mod receive;
mod smtp;

use std::sync::Mutex;

use super::line_connection::{AccountLogin, LineServer, line_setting};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::base::calendar;
use crate::base::text::{from_hex, quoted};
use crate::config::{ConfigError, Home, Secret, Section};
use compose::compose;
use imap::ImapSession;
use smtp::SmtpSession;

pub const SERVICE: ChatService = ChatService {
    name: "email",
    keys: &[
        "address",
        "imap_url",
        "smtp_url",
        "ca_file",
        "username",
        "password",
        "smtp_username",
        "smtp_password",
        "mailbox",
        "authserv_id",
        "secret",
    ],
    user: address,
    // Mail is often some minutes on its way.
    max_age: MAX_AGE.saturating_mul(5),
    open,
};

const SHORTEST_SECRET: usize = 16;

struct Email {
    address: String,
    imap: LineServer,
    smtp: LineServer,
    login: AccountLogin,
    smtp_login: AccountLogin,
    mailbox: String,
    /// At least one of these two is set, and a mail must satisfy each that is.
    authserv_id: Option<String>,
    secret: Option<Secret>,
    progress: Mutex<receive::MailboxProgress>,
}

/// Whether `text` is not empty, and holds only letters, digits and the characters in `marks`.
fn is_made_of(text: &str, marks: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Checks an address, and puts it in lower case. One that passes can go into a header or an SMTP command as it is.
fn address(text: &str) -> Result<String, String> {
    match text.split_once('@') {
        Some((name, domain)) if is_made_of(name, ".-_+='#&~") && is_made_of(domain, ".-") => {
            Ok(text.to_ascii_lowercase())
        }
        _ => Err("is not one whole address in ASCII; write it like \"ann@example.org\"".into()),
    }
}

/// Reads `authserv_id` and `secret`.
fn read_proofs(keys: &Section) -> Result<(Option<String>, Option<Secret>), ConfigError> {
    let server = line_setting(keys, "authserv_id")?.map(|name| name.trim().to_ascii_lowercase());
    if server.as_ref().is_some_and(|name| !is_made_of(name, ".-_")) {
        return Err(keys.error(
            "authserv_id",
            "must be the first word of the header, like \"mx.google.com\"",
        ));
    }
    let secret = line_setting(keys, "secret")?;
    // A mail program may wrap a line at a space, or change other characters as they are typed.
    if secret.is_some_and(|secret| secret.len() < SHORTEST_SECRET || !is_made_of(secret, "-_")) {
        return Err(keys.error(
            "secret",
            format!("must be at least {SHORTEST_SECRET} letters, digits, - and _"),
        ));
    }
    let lists = [
        keys.ids("owners")?,
        keys.ids("members")?,
        keys.ids("guests")?,
    ];
    let problem = match (&server, secret) {
        (None, None) => {
            "is missing, and a From header proves nothing; set it to the name in your mail server's \
             Authentication-Results header, like \"mx.google.com\", or set a secret that each mail must hold"
        }
        (None, Some(_)) if lists.iter().filter(|list| !list.is_empty()).count() > 1 => {
            "is missing, and whoever knows the secret could write as an owner; set it, or give everybody the same role"
        }
        _ => return Ok((server, secret.and_then(Secret::new))),
    };
    Err(keys.error("authserv_id", problem))
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let own = keys.parsed("address", address)?;
    let own = own.ok_or_else(|| {
        keys.error(
            "address",
            "is missing; add the bot's own, like \"pinward@example.org\"",
        )
    })?;
    for key in ["owners", "members", "guests", "alerts"] {
        for id in keys.ids(key)? {
            let checked = address(&id)
                .map_err(|problem| keys.error(key, format!("{} {problem}", quoted(&id))))?;
            if checked == own && key != "alerts" {
                return Err(keys.error(
                    key,
                    "has the bot's own address; give the bot a mailbox of its own",
                ));
            }
        }
    }
    let password = line_setting(keys, "password")?.and_then(Secret::new);
    let password = password.ok_or_else(|| {
        keys.error(
            "password",
            "is missing; add the mailbox's, or an app password",
        )
    })?;
    let login = AccountLogin {
        user: line_setting(keys, "username")?.unwrap_or(&own).into(),
        password,
    };
    let smtp_login = AccountLogin {
        user: line_setting(keys, "smtp_username")?
            .unwrap_or(&login.user)
            .into(),
        password: line_setting(keys, "smtp_password")?
            .and_then(Secret::new)
            .unwrap_or(login.password.clone()),
    };
    let mailbox = line_setting(keys, "mailbox")?.unwrap_or("INBOX");
    if !mailbox.is_ascii() {
        return Err(keys.error("mailbox", "must have a name in ASCII; rename it"));
    }
    let (authserv_id, secret) = read_proofs(keys)?;
    Ok(Box::new(Email {
        address: own,
        imap: LineServer::read(keys, home, "imap_url", ["imaps", "imap"], [993, 143])?,
        smtp: LineServer::read(keys, home, "smtp_url", ["smtps", "smtp"], [465, 587])?,
        login,
        smtp_login,
        // In IMAP's encoding of names an `&` starts an escape, so it is escaped itself.
        mailbox: mailbox.replace('&', "&-"),
        authserv_id,
        secret,
        progress: Mutex::default(),
    }))
}

impl Email {
    fn send_mail(
        &self,
        to: &ChatLocation,
        text: &str,
        file: Option<&OutgoingFile>,
    ) -> Result<(), ChatError> {
        let recipient = address(&to.chat)
            .map_err(|problem| ChatError::Refused(format!("the recipient {problem}")))?;
        SmtpSession::open(&self.smtp, &self.smtp_login, &self.address)?
            .send(&recipient, compose(&self.address, to, text, file))
    }

    /// Logs in to both servers, and returns the address.
    fn try_logins(&self) -> Result<String, ChatError> {
        let mut imap = ImapSession::over(self.imap.connect()?);
        imap.log_in(&self.imap, &self.login)?;
        imap.select(&self.mailbox)?;
        SmtpSession::open(&self.smtp, &self.smtp_login, &self.address)?.quit();
        Ok(self.address.clone())
    }
}

impl Adapter for Email {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            longest: 100_000,
            largest_file: 10_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        // IMAP does not tell the server's time. After a power cut, an order from that hour would pass for new.
        if calendar::time_source(true).is_none() {
            let problem = "the clock may be wrong, so old mail could pass for new; this ends when the time is synchronised";
            return Err(ChatError::Temporary(problem.into()));
        }
        let connection = self.imap.connect()?;
        let stream = connection.stream();
        inbox
            .closing()
            .interruptible(move || stream.close(), || self.watch(connection, inbox))
            .unwrap_or(Ok(()))
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(self.try_logins())
    }

    fn send(&self, to: &ChatLocation, text: &str, _: Option<&str>) -> Result<String, ChatError> {
        self.send_mail(to, text, None).map(|()| String::new())
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        self.send_mail(to, &file.name, Some(file))
    }

    /// An attachment is downloaded with its mail, so its handle is its content, in hex.
    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        Ok(from_hex(&attachment.handle).unwrap_or_default())
    }
}
