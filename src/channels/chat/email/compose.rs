//! Writing a mail. Nothing from a person or a model gets into a header unless it is encoded or checked.

use encodify::{Fold, qp, rfc2047};
use mail_builder::MessageBuilder;
use mail_builder::headers::HeaderType;
use mail_builder::headers::content_type::ContentType;
use mail_builder::headers::raw::Raw;
use mail_builder::headers::text::Text;
use mail_builder::mime::MimePart;

use super::super::{ChatLocation, OutgoingFile};
use super::header::MailHeader;
use super::quoting::subject_mark;
use crate::base::text::{one_line, random_id, shorten, truncate};
use crate::messages::mail::new_subject;

const MOST_REFERENCES: usize = 10;

/// What an answer needs to join the thread of a mail, as [`ChatLocation::reply_to`] carries it: the ids of the thread's
/// mails with spaces between and this one's last, then a line break and the subject.
pub fn thread_of(header: &MailHeader, subject: &str) -> String {
    let is_id =
        |id: &&str| (1..250).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let earlier = if header.get("references").is_empty() {
        "in-reply-to"
    } else {
        "references"
    };
    let ids = [earlier, "message-id"]
        .map(|name| header.get(name))
        .join(" ");
    let ids = ids
        .split('<')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('>')?.0))
        .filter(is_id);
    let mut ids: Vec<&str> = ids.collect();
    // The first id is kept, since mail programs know the thread by it.
    while ids.len() > MOST_REFERENCES {
        ids.remove(1);
    }
    format!("{}\n{}", ids.join(" "), shorten(subject, 200))
}

/// A mail from the bot's address `from`, with `text` and perhaps a file.
pub fn compose<'a>(
    from: &'a str,
    to: &'a ChatLocation,
    text: &str,
    file: Option<&'a OutgoingFile>,
) -> MessageBuilder<'a> {
    let thread = to.reply_to.as_deref();
    let (ids, subject) = thread
        .and_then(|thread| thread.split_once('\n'))
        .unwrap_or_default();
    let subject = match subject_mark(subject).as_deref() {
        _ if subject.is_empty() => new_subject(text),
        Some("re") => subject.into(),
        _ => format!("Re: {subject}"),
    };
    let domain = from.rsplit('@').next().unwrap_or_default();
    let automatic = if thread.is_some() {
        "auto-replied"
    } else {
        "auto-generated"
    };
    let mut mail = MessageBuilder::new()
        .from(("Pinward", from))
        .to(to.chat.as_str())
        .header("Subject", subject_field(one_line(&subject)))
        .message_id(format!("{}@{domain}", random_id(24)))
        // These two ask other programs not to answer.
        .header("Auto-Submitted", Raw::new(automatic))
        .header("X-Auto-Response-Suppress", Raw::new("All"));
    let ids: Vec<&str> = ids.split_whitespace().collect();
    if let Some(&last) = ids.last() {
        mail = mail.in_reply_to(last).references(ids);
    }
    mail.body(match file {
        Some(file) => MimePart::new("multipart/mixed", vec![text_part(text), file_part(file)]),
        None => text_part(text),
    })
}

/// `mail_builder` encodes a subject that is not ASCII. One that holds `=?` must be encoded too, or a mail program would
/// take that part of it for an encoded word.
fn subject_field(subject: String) -> HeaderType<'static> {
    if !subject.contains("=?") {
        return Text::new(subject).into();
    }
    let mut encoded = String::new();
    let mut column = "Subject: ".len();
    rfc2047::Q_TEXT.encode_words("utf-8", &subject, &mut column, Fold::HEADER, &mut encoded);
    Raw::new(encoded).into()
}

/// The text is always quoted-printable, so that no control character in it reaches the server as it is.
fn text_part(text: &str) -> MimePart<'static> {
    let lines: String = text
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect();
    let kind = ContentType::new("text/plain").attribute("charset", "utf-8");
    MimePart::new(kind, qp::BODY.encode(lines)).transfer_encoding("quoted-printable")
}

fn file_part(file: &OutgoingFile) -> MimePart<'_> {
    let is_type = file
        .mime
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/+-.".contains(&byte));
    let kind = if is_type {
        &file.mime
    } else {
        "application/octet-stream"
    };
    // With its type as a raw field, even a text file is sent as Base64, and so arrives byte for byte.
    MimePart::raw(file.content.as_slice())
        .header("Content-Type", Raw::new(kind))
        .attachment(truncate(&file.name, 255))
}

#[cfg(test)]
mod tests {
    use super::super::encoding::decode_words;
    use super::super::mime::{MailContent, MailFile};
    use super::*;

    #[test]
    fn a_file_adds_no_header_whatever_it_is_called() {
        let name = "grün\"\r\nBcc: e@e.org".to_string();
        let mime = "a/b\r\nBcc: e@e.org".into();
        let file = OutgoingFile {
            name: name.clone(),
            mime,
            content: Vec::new(),
        };
        let to = ChatLocation::default();
        let whole = compose("bot@a.org", &to, &name, Some(&file))
            .write_to_string()
            .unwrap();
        let (header, body) = MailHeader::parse(whole.as_bytes());
        assert!(whole.is_ascii() && header.all("bcc").is_empty() && !whole.contains("a/b"));
        assert_eq!(
            MailContent::of(&header, body, true).files,
            [MailFile {
                name: name.replace("\r\n", " "),
                content: Some(Vec::new())
            }]
        );
    }

    #[test]
    fn a_subject_that_looks_encoded_is_read_back_as_it_was() {
        let to = ChatLocation::of_chat("ann@a.org");
        for text in ["=?utf-8?q?a?=".into(), "=?utf-8?q?a?= ü ".repeat(3) + "b"] {
            let mail = compose("bot@a.org", &to, &text, None)
                .write_to_vec()
                .unwrap();
            let subject = decode_words(MailHeader::parse(&mail).0.get("subject"));
            assert_eq!(subject, format!("Pinward: {text}"));
        }
    }
}
