//! From a new mail in the mailbox to a message for the agent.

use std::time::{Duration, SystemTime};

use super::super::inbox::with_slash;
use super::super::line_connection::{LineConnection, fingerprint};
use super::super::{Attachment, ChatError, ChatInbox, ChatLocation, IncomingMessage};
use super::compose::thread_of;
use super::header::{Header, decoded, time_of};
use super::imap::{Fetched, Imap, MOST_READ};
use super::mime::Content;
use super::words::Words;
use super::{Email, proof};
use crate::agent::is_urgent;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::lock;
use crate::base::text::{hex, one_line, shorten};

/// Unread mail that is older is not even looked at.
const LOOK_BACK: Duration = Duration::from_secs(7 * 86_400);
const HOUR: Duration = Duration::from_secs(3600);
/// From one person. It ends a loop with a program that answers every mail and does not mark its answers.
const MOST_IN_AN_HOUR: usize = 30;
const LARGEST_EXTRA: usize = 16 * 1024;

/// What outlasts a connection.
#[derive(Default)]
pub struct Progress {
    /// The mailbox's validity, and the first number that has not been looked at.
    next: Option<(u32, u32)>,
    taken: Vec<(String, Moment)>,
}

/// By the earlier of when it was written and when it arrived, so that neither a delay nor a replay passes for new.
fn age(header: &Header, arrived: Option<i64>) -> Duration {
    let sent = time_of(header.get("date")).into_iter().chain(arrived).min();
    Duration::from_secs(
        sent.and_then(|sent| (unix_time() - sent).try_into().ok())
            .unwrap_or(0),
    )
}

fn attachment((name, content): (String, Option<Vec<u8>>)) -> Attachment {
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

impl Email {
    pub(super) fn watch(&self, link: LineConnection, inbox: &ChatInbox) -> Result<(), ChatError> {
        let mut imap = Imap::over(link);
        imap.log_in(&self.imap, &self.login)?;
        let (mailbox, mut progress) = (imap.select(&self.mailbox)?, lock(&self.progress));
        inbox.connected();
        let mut next = match progress.next {
            Some((validity, next)) if validity == mailbox.validity => next,
            _ => {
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
        // From here on it goes by number, as a phone that shows the same mailbox may mark a mail as read first.
        progress.next = Some((mailbox.validity, next));
        loop {
            for uid in imap.search(&format!("UID {next}:*"))? {
                // Such a range always holds the last mail.
                if uid >= next {
                    self.take(&mut imap, uid, inbox, &mut progress)?;
                    next = uid.saturating_add(1);
                    progress.next = Some((mailbox.validity, next));
                }
            }
            imap.idle()?;
        }
    }

    fn take(
        &self,
        imap: &mut Imap,
        uid: u32,
        inbox: &ChatInbox,
        progress: &mut Progress,
    ) -> Result<(), ChatError> {
        // A stranger's mail is never downloaded.
        let header = Header::parse(&imap.fetch(uid, "HEADER")?.bytes).0;
        let Ok([user]) = <[String; 1]>::try_from(header.addresses("from")) else {
            return Ok(());
        };
        if user.is_empty() || user == self.address {
            return Ok(());
        }
        if !inbox.admits(&user) {
            inbox.note_stranger(&user);
            return Ok(());
        }
        if proof::is_automatic(&header) {
            inbox.turn_away(
                &user,
                "sent an automatic mail",
                "the mail is marked as automatic, or as a list's",
            );
            return Ok(());
        }
        let (message, problem) = match self.read(&imap.fetch(uid, "")?, &header, &user, uid) {
            Ok(read) => read,
            // With no answer, which would go to somebody who may have sent nothing.
            Err(why) => {
                inbox.turn_away(
                    &user,
                    "was named in a mail with no proof",
                    &format!("the mail may be forged: {why}"),
                );
                return Ok(());
            }
        };
        progress
            .taken
            .retain(|(_, at)| Moment::now().since(*at) < HOUR);
        let count = progress
            .taken
            .iter()
            .filter(|(other, _)| *other == user)
            .count();
        // A stop in the subject counts even if the rest, like a large photo of the flood, cannot be read.
        let is_stop = is_urgent(&with_slash(&message.text));
        let (is_too_many, problem) = (
            count >= MOST_IN_AN_HOUR && !is_stop,
            problem.filter(|_| !is_stop),
        );
        let looping = format!(
            "more than {MOST_IN_AN_HOUR} in an hour looks like a loop, so only stops are taken for now"
        );
        // The sender is told once, and the silence after that ends the loop.
        if is_too_many && count > MOST_IN_AN_HOUR {
            inbox.turn_away(&user, "sent too many mails", &looping);
        } else {
            progress.taken.push((user, Moment::now()));
            match is_too_many.then_some(looping).or(problem) {
                Some(problem) => inbox.say(
                    message.location,
                    &format!("Your mail was not read: {problem}."),
                ),
                None => drop(inbox.deliver(message)),
            }
        }
        imap.mark_read(uid)
    }

    /// The message, and why it cannot be acted on. The error says what proof it lacks.
    fn read(
        &self,
        mail: &Fetched,
        header: &Header,
        user: &str,
        uid: u32,
    ) -> Result<(IncomingMessage, Option<String>), String> {
        proof::is_meant_for(header, &self.address)?;
        if let Some(server) = &self.authserv_id {
            proof::is_vouched_for(header, server, user)?;
        }
        // With no bytes, the server has not given it out, and its subject alone may mislead.
        let is_whole = (1..MOST_READ).contains(&mail.bytes.len());
        let content = Content::of(header, Header::parse(&mail.bytes).1, is_whole);
        let (mut subject, mut text) = (decoded(header.get("subject")), content.text);
        if let Some(secret) = self.secret.as_ref().map(|secret| secret.expose()) {
            if !subject.contains(secret) && !text.contains(secret) {
                return Err("the secret is in neither its subject nor its text".into());
            }
            (subject, text) = (subject.replace(secret, ""), text.replace(secret, ""));
        }
        let subject = one_line(&subject);
        let words = Words::of(
            &subject,
            &text.replace('\u{feff}', ""),
            !header.get("in-reply-to").is_empty(),
        );
        let quoted = Some(shorten(&(words.quoted + &content.enclosed), LARGEST_EXTRA))
            .filter(|text| !text.is_empty());
        let is_empty = words.own.is_empty() && quoted.is_none() && content.files.is_empty();
        let name = match header.get("message-id") {
            "" => format!("{uid} {}", mail.arrived.unwrap_or(0)),
            id => id.into(),
        };
        let message = IncomingMessage {
            id: fingerprint(&format!("{user} {name}")),
            user: user.into(),
            // Never its Reply-To, which nothing proves.
            location: ChatLocation {
                chat: user.into(),
                thread: None,
                reply_to: Some(thread_of(header, &subject)),
            },
            text: words.own,
            quoted,
            attachments: content.files.into_iter().map(attachment).collect(),
            age: age(header, mail.arrived),
            ..IncomingMessage::default()
        };
        Ok((
            message,
            content
                .problem
                .or(is_empty.then(|| "it has no words of your own; write them at the top".into())),
        ))
    }
}
