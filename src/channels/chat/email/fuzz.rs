use std::io::Write;
use std::net::{Shutdown, TcpListener};

use super::super::line_connection::{AccountLogin, LineServer};
use super::super::{ChatLocation, OutgoingFile};
use super::compose::{compose, thread_of};
use super::encoding::decode_words;
use super::header::{MailHeader, parse_date};
use super::imap::ImapSession;
use super::mime::MailContent;
use super::proof;
use super::quoting::MailText;
use super::smtp::SmtpSession;
use crate::base::mutator;
use crate::base::text::one_line;
use crate::config::{Document, Home, Secret};

const HEAD: &str = "Authentication-Results: mx.example.org; dkim=pass (ok) header.d=example.org; dmarc=pass header.from=example.org\r\n\
    From: \"Ann, <a@b>\" <ann@example.org>\r\nTo: bot@example.org\r\nDate: Fri, 1 Jan 2027 14:00:00 +0100\r\n\
    Subject: Re: =?utf-8?q?S=C3=BCd?=\r\n =?iso-8859-1?b?/A==?=\r\nMessage-ID: <1@a>\r\nReferences: <0@a>\r\n";
const BODIES: [&str; 4] = [
    "Content-Type: multipart/mixed; boundary=z\r\n\r\n--z\r\nContent-Type: text/plain; charset=iso-2022-jp\r\n\r\n\x1b$B?e\x1b(B\r\n\
     --z\r\nContent-Type: text/plain; charset=utf-16\r\nContent-Transfer-Encoding: base64\r\n\r\n/v8AbwBu\r\n--z--\r\n",
    "Content-Type: text/plain; format=flowed; delsp=yes\r\n\r\npump \r\non\r\n\r\nOn 1 May 2027, B <b@c> wrote:\r\n> a\r\n-- \r\nAnn\r\n",
    "Content-Type: multipart/mixed; boundary=\"x\"\r\n\r\n--x\r\nContent-Type: text/html; charset=latin1\r\n\
     Content-Transfer-Encoding: quoted-printable\r\n\r\n<body>S=FC=\r\nd<blockquote>a</blockquote>b\r\n--x\r\n\
     Content-Disposition: attachment; filename*0*=utf-8''a%20; filename*1=b\r\nContent-Transfer-Encoding: base64\r\n\r\nYQ==\r\n--x--\r\n",
    "Content-Type: message/rfc822\r\n\r\nFrom: b@c\r\nContent-Type: multipart/alternative; boundary=y\r\n\r\n--y\r\n\r\na\r\n--y--",
];

#[test]
fn a_mail_gives_text_of_bounded_size_and_its_sender_cannot_vouch_for_it() {
    mutator::bytes(400, &BODIES.map(|body| format!("{HEAD}{body}")), |mail| {
        let (header, body) = MailHeader::parse(mail);
        let content = MailContent::of(&header, body, true);
        let subject = decode_words(header.get("subject"));
        assert!(
            content.text.len() + content.enclosed.len() <= 4 * mail.len() + 4096
                && content.files.len() <= 8
        );
        let _ = (
            parse_date(header.get("date")),
            proof::is_automatic(&header),
            proof::check_recipient(&header, "bot@example.org"),
        );
        let words = MailText::of(&subject, &content.text, false);
        assert!(
            words.own == subject || !words.own.lines().skip(1).any(|line| line.starts_with('>'))
        );

        let vouched = |header: &MailHeader| {
            proof::check_authentication(header, "mx.example.org", "ann@example.org").is_ok()
        };
        let delivered = [
            b"Authentication-Results: mx.example.org; dkim=none\r\nReceived: by mx\r\n",
            mail,
        ]
        .concat();
        assert!(!vouched(&MailHeader::parse(&delivered).0));
        vouched(&header) && content.problem.is_none()
    });
}

#[test]
fn a_subject_a_text_and_a_files_name_stay_text_in_a_mail_of_ours() {
    mutator::text(
        300,
        &[
            "Süd\r\nBcc: eve@example.org\r\n\r\n.\r\n--=_part\r\n=?utf-8?q?a?= \"; a=",
            HEAD,
        ],
        |text| {
            let subject = one_line(text);
            let place = ChatLocation {
                chat: "ann@example.org".into(),
                thread: None,
                reply_to: None,
            };
            let answer = ChatLocation {
                reply_to: Some(thread_of(&MailHeader::parse(text.as_bytes()).0, &subject)),
                ..place.clone()
            };
            let file = OutgoingFile {
                name: text.into(),
                mime: "text/csv".into(),
                content: Vec::new(),
            };
            for place in [place, answer] {
                let mail = compose("bot@example.org", &place, text, Some(&file))
                    .write_to_string()
                    .unwrap();
                let is_sound = |line: &str| {
                    line.len() <= 998
                        && line.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
                };
                assert!(mail.split("\r\n").all(is_sound), "{mail}");
                let (header, body) = MailHeader::parse(mail.as_bytes());
                let ours = "from to subject date message-id in-reply-to references mime-version auto-submitted \
                x-auto-response-suppress content-type";
                assert!(
                    header
                        .0
                        .iter()
                        .all(|(name, _)| ours.split(' ').any(|it| it == name)
                            && header.all(name).len() == 1)
                );
                let content = MailContent::of(&header, body, true);
                assert!(
                    content.text.split_whitespace().eq(text.split_whitespace())
                        && content.files.len() == 1
                );
            }
            true
        },
    );
}

/// Runs `client` against a server on loopback that says `script`, whatever it is told, and then no more.
fn against(script: &[u8], client: impl FnOnce(&LineServer, &AccountLogin) -> bool) -> bool {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let keys = Document::parse(
        "config.toml",
        &format!("url = 'plain://{}'", listener.local_addr().unwrap()),
    )
    .unwrap();
    let home = Home::find(Some("unused".into())).unwrap();
    let server = LineServer::read(&keys.root(), &home, "url", ["secure", "plain"], [0, 0]).unwrap();
    std::thread::scope(|scope| {
        // It is open until the client has ended, since a reset would discard what that has not read yet.
        let serving = scope.spawn(|| {
            let (mut socket, _) = listener.accept().unwrap();
            let _ = socket
                .write_all(script)
                .and_then(|()| socket.shutdown(Shutdown::Write));
            let _ = std::io::copy(&mut socket, &mut std::io::sink());
        });
        let is_done = client(
            &server,
            &AccountLogin {
                user: "bot".into(),
                password: Secret::new("dummy").unwrap(),
            },
        );
        serving.join().unwrap();
        is_done
    })
}

#[test]
fn imap_gives_only_bytes_that_the_server_sent() {
    let script = "* OK\r\n* CAPABILITY IDLE\r\np1 OK\r\np2 OK\r\n* CAPABILITY IDLE\r\np3 OK\r\n\
        * OK [UIDVALIDITY 7]\r\n* OK [UIDNEXT 9]\r\np4 OK\r\n+ idling\r\n* 2 EXISTS\r\np5 OK\r\n* SEARCH 9 8\r\np6 OK\r\n\
        * 1 FETCH (INTERNALDATE \"01-Jan-2027 14:00:00 +0100\" BODY[]<0> {7}\r\np7 NO\r\n)\r\np7 OK\r\n";
    mutator::bytes(150, &[script], |script| {
        against(script, |server, login| {
            let mut imap = ImapSession::over(server.connect().unwrap());
            let found = imap
                .log_in(server, login)
                .and_then(|()| imap.select("INBOX"))
                .and_then(|_| imap.idle());
            let Ok(uids) = found.and_then(|()| imap.search("UNSEEN")) else {
                return false;
            };
            let Ok(mail) = imap.fetch_mail(9) else {
                return false;
            };
            assert!(uids.is_sorted());
            assert!(
                mail.bytes.is_empty()
                    || script
                        .windows(mail.bytes.len())
                        .any(|bytes| bytes == mail.bytes)
            );
            mail.arrived.is_some() && !mail.bytes.is_empty()
        })
    });
}

#[test]
fn imap_reads_a_time_with_its_zone_and_outlasts_what_it_cannot_decode() {
    let nested = format!("BODYSTRUCTURE {}", "(".repeat(100_000));
    for (item, time) in [
        (
            "INTERNALDATE \" 1-Jan-2027 23:34:00 -0330\"",
            Some(1_798_859_040),
        ),
        ("INTERNALDATE \"31-Feb-2027 03:04:00 +0000\"", None),
        ("INTERNALDATE NIL", None),
        (&nested, None),
    ] {
        let script = format!(
            "* OK gepr\u{fc}ft\r\n* 1 FETCH ({item} BODY[] {{1}}\r\na)\r\np1 OK gepr\u{fc}ft\r\n\
             * 1 FETCH (BODY[] {{1}}\r\na)\r\np2 OK\r\n"
        );
        assert!(against(script.as_bytes(), |server, _| {
            let mut imap = ImapSession::over(server.connect().unwrap());
            imap.fetch_mail(1)
                .is_ok_and(|mail| mail.arrived == time && mail.bytes == b"a")
        }));
    }
}

#[test]
fn smtp_counts_a_mail_as_sent_only_if_the_server_asked_for_it() {
    let script = "220 mx\r\n250-mx\r\n250-SIZE 1000\r\n250-AUTH=LOGIN\r\n250-X-OTHER a\r\n250 AUTH LOGIN\r\n334 a\r\n334 b\r\n235 ok\r\n250 ok\r\n250 ok\r\n354 go\r\n250 ok\r\n";
    mutator::bytes(150, &[script], |script| {
        against(script, |server, login| {
            let to = ChatLocation::of_chat("ann@example.org");
            let mail = compose("bot@example.org", &to, "dry", None);
            let sent = SmtpSession::open(server, login, "bot@example.org")
                .and_then(|smtp| smtp.send("ann@example.org", mail));
            assert!(sent.is_err() || script.windows(2).any(|start| start == b"\n3"));
            sent.is_ok()
        })
    });
}
