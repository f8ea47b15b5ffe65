//! From a new mail in the mailbox to a message for the agent.

use std::time::{Duration, SystemTime};

use super::super::inbox::with_slash;
use super::super::line_connection::{LineConnection, fingerprint};
use super::super::{Attachment, ChatError, ChatInbox, ChatLocation, IncomingMessage};
use super::compose::thread_of;
use super::encoding::decode_words;
use super::header::{MailHeader, parse_date};
use super::imap::{ImapMail, ImapSession, MOST_READ};
use super::mime::{MailContent, MailFile};
use super::quoting::MailText;
use super::{Email, proof};
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::lock;
use crate::base::text::{hex, one_line, shorten};
use crate::messages::Words;
use crate::messages::mail::MailProblem;

/// Unread mail that is older is not even looked at.
const LOOK_BACK: Duration = Duration::from_secs(7 * 86_400);
const HOUR: Duration = Duration::from_secs(3600);
/// The most mails from one person in an hour. It ends a loop with a program that answers every mail, and does not mark
/// its answers as automatic.
const MOST_IN_AN_HOUR: usize = 30;
/// In bytes, for an attachment and for quoted text.
const LARGEST_EXTRA: usize = 16 * 1024;

/// How far the mailbox has been read. It outlasts a connection.
#[derive(Default)]
pub struct MailboxProgress {
    /// The mailbox's validity, and the first UID that has not been looked at.
    next: Option<(u32, u32)>,
    /// The sender and the time of each mail that was taken within the last hour.
    taken: Vec<(String, Moment)>,
}

/// A mail that has been downloaded.
struct FetchedMail {
    uid: u32,
    sender: String,
    header: MailHeader,
    bytes: Vec<u8>,
    /// When it reached the server, in seconds from 1970.
    arrived: Option<i64>,
}

impl FetchedMail {
    /// The age counts from when it was written or when it arrived, whichever is earlier, so that neither a delay nor a
    /// replay makes it pass for new.
    fn age(&self) -> Duration {
        let sent = parse_date(self.header.get("date"))
            .into_iter()
            .chain(self.arrived)
            .min();
        let seconds = sent.and_then(|sent| (unix_time() - sent).try_into().ok());
        Duration::from_secs(seconds.unwrap_or(0))
    }

    /// The same each time that this mail is seen.
    fn id(&self) -> String {
        let name = match self.header.get("message-id") {
            "" => format!("{} {}", self.uid, self.arrived.unwrap_or(0)),
            id => id.into(),
        };
        fingerprint(&format!("{} {name}", self.sender))
    }
}

fn attachment(MailFile { name, content }: MailFile) -> Attachment {
    match content.filter(|content| content.len() <= LARGEST_EXTRA) {
        Some(content) => Attachment {
            name,
            bytes: content.len() as u64,
            handle: hex(&content),
        },
        None => Attachment {
            name,
            bytes: u64::MAX,
            handle: String::new(),
        },
    }
}

impl MailboxProgress {
    /// Delivers a proven mail, or tells its sender why not. One that looks like part of a loop gets no answer.
    fn deliver(
        &mut self,
        inbox: &ChatInbox,
        message: IncomingMessage,
        problem: Option<MailProblem>,
    ) {
        let now = Moment::now();
        self.taken.retain(|(_, at)| now.since(*at) < HOUR);
        let earlier = self
            .taken
            .iter()
            .filter(|(sender, _)| *sender == message.user)
            .count();
        let too_many = MailProblem::TooMany {
            limit: MOST_IN_AN_HOUR,
        };
        // A stop always counts, even one in the subject of a mail that cannot be read, like a large photo of the flood.
        let problem = if inbox.is_urgent(&with_slash(&message.text)) {
            None
        } else if earlier > MOST_IN_AN_HOUR {
            // The sender has been told once, and the silence after that ends the loop.
            return inbox.ignore(&message.user, "sent too many mails", &too_many.words());
        } else if earlier == MOST_IN_AN_HOUR {
            Some(too_many)
        } else {
            problem
        };
        self.taken.push((message.user.clone(), now));
        match problem {
            Some(problem) => inbox.say(message.location, &problem.answer()),
            None => {
                inbox.deliver(message);
            }
        }
    }
}

impl Email {
    /// Logs in, looks at the unread mail that is waiting, and then at each new mail, until the connection ends.
    pub(super) fn watch(
        &self,
        connection: LineConnection,
        inbox: &ChatInbox,
    ) -> Result<(), ChatError> {
        let mut imap = ImapSession::over(connection);
        imap.log_in(&self.imap, &self.login)?;
        let mailbox = imap.select(&self.mailbox)?;
        let mut progress = lock(&self.progress);
        inbox.connected();
        let mut next = match progress.next {
            Some((validity, next)) if validity == mailbox.validity => next,
            _ => {
                // From `Fri, 01 Jan 2027 14:00:00 GMT` to IMAP's `01-Jan-2027`.
                let date = httpdate::fmt_http_date(SystemTime::now() - LOOK_BACK);
                let day = date.get(5..16).unwrap_or_default().replace(' ', "-");
                for uid in imap
                    .search(&format!("UNSEEN SINCE {day}"))?
                    .into_iter()
                    .filter(|uid| *uid < mailbox.next_uid)
                {
                    self.take(&mut imap, uid, inbox, &mut progress)?;
                }
                mailbox.next_uid
            }
        };
        // From here on mail is found by its UID, since a phone that shows the same mailbox may mark it as read first.
        progress.next = Some((mailbox.validity, next));
        loop {
            for uid in imap.search(&format!("UID {next}:*"))? {
                // A range that ends in `*` always holds the last mail, even if that is below its start.
                if uid >= next {
                    self.take(&mut imap, uid, inbox, &mut progress)?;
                    next = uid.saturating_add(1);
                    progress.next = Some((mailbox.validity, next));
                }
            }
            imap.idle()?;
        }
    }

    /// Looks at one mail. It is marked as read only if its sender is proven.
    fn take(
        &self,
        imap: &mut ImapSession,
        uid: u32,
        inbox: &ChatInbox,
        progress: &mut MailboxProgress,
    ) -> Result<(), ChatError> {
        // The header comes first, so that a stranger's mail is never downloaded.
        let header = MailHeader::parse(&imap.fetch_header(uid)?).0;
        let Ok([sender]) = <[String; 1]>::try_from(header.addresses("from")) else {
            return Ok(());
        };
        if sender.is_empty() || sender == self.address {
            return Ok(());
        }
        if !inbox.admits(&sender) {
            inbox.ignore_stranger(&sender);
            return Ok(());
        }
        if proof::is_automatic(&header) {
            inbox.ignore(
                &sender,
                "sent an automatic mail",
                "the mail is marked as automatic, or as a list's",
            );
            return Ok(());
        }
        let ImapMail { bytes, arrived } = imap.fetch_mail(uid)?;
        let mail = FetchedMail {
            uid,
            sender,
            header,
            bytes,
            arrived,
        };
        match self.decode(&mail) {
            Ok((message, problem)) => {
                progress.deliver(inbox, message, problem);
                imap.mark_read(uid)
            }
            // There is no answer, since it would go to somebody who may have sent nothing.
            Err(why) => {
                inbox.ignore(
                    &mail.sender,
                    "was named in a mail with no proof",
                    &format!("the mail may be forged: {why}"),
                );
                Ok(())
            }
        }
    }

    /// The message in a mail, and why it cannot be acted on, if so. The error tells the log what proof the mail lacks.
    fn decode(&self, mail: &FetchedMail) -> Result<(IncomingMessage, Option<MailProblem>), String> {
        let header = &mail.header;
        proof::check_recipient(header, &self.address)?;
        if let Some(server) = &self.authserv_id {
            proof::check_authentication(header, server, &mail.sender)?;
        }
        // With no bytes at all, the server has not given the mail out, and its subject alone may mislead.
        let is_whole = (1..MOST_READ).contains(&mail.bytes.len());
        let content = MailContent::of(header, MailHeader::parse(&mail.bytes).1, is_whole);
        let mut subject = decode_words(header.get("subject"));
        let mut text = content.text;
        if let Some(secret) = self.secret.as_ref().map(|secret| secret.expose()) {
            if !subject.contains(secret) && !text.contains(secret) {
                return Err("the secret is in neither its subject nor its text".into());
            }
            subject = subject.replace(secret, "");
            text = text.replace(secret, "");
        }
        let subject = one_line(&subject);
        let is_reply = !header.get("in-reply-to").is_empty();
        let words = MailText::of(&subject, &text.replace('\u{feff}', ""), is_reply);
        let quoted = Some(shorten(&(words.quoted + &content.enclosed), LARGEST_EXTRA))
            .filter(|text| !text.is_empty());
        let is_empty = words.own.is_empty() && quoted.is_none() && content.files.is_empty();
        let message = IncomingMessage {
            id: mail.id(),
            user: mail.sender.clone(),
            // The answer goes to the sender, and never to a Reply-To, which nothing proves.
            location: ChatLocation {
                reply_to: Some(thread_of(header, &subject)),
                ..ChatLocation::of_chat(&mail.sender)
            },
            text: words.own,
            quoted,
            attachments: content.files.into_iter().map(attachment).collect(),
            age: mail.age(),
            ..IncomingMessage::default()
        };
        Ok((
            message,
            content
                .problem
                .or(is_empty.then_some(MailProblem::NoOwnWords)),
        ))
    }
}
