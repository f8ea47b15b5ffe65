//! The servers that speak in lines. Each script gives its answers before it is asked.

use std::time::Duration;

use super::{capped_home, endless_server};
use crate::support::*;

const IMAP_OPEN: &str =
    "* OK\r\np1 OK\r\np2 OK\r\n* CAPABILITY IDLE\r\np3 OK\r\n* OK [UIDNEXT 9]\r\np4 OK\r\n";
const IRC_OPEN: &str = ":s 001 pinward :Welcome\r\n";
const SECRET: &str = "correct-horse-battery";

/// `imap` and `smtp` are what each server sends first, and what it then repeats.
fn email(imap: (&str, &[u8]), smtp: (&str, &[u8])) -> Home {
    let [imap, smtp] =
        [imap, smtp].map(|(start, filler)| endless_server(start, filler, Duration::ZERO));
    capped_home(&format!(
        "[scheduler]\ntrust_clock = 'always'\n[email]\naddress = 'bot@a.test'\npassword = 'dummy'\nsecret = '{SECRET}'\n\
         owners = ['ann@a.test']\nimap_url = 'imap://{imap}'\nsmtp_url = 'smtp://{smtp}'\n"
    ))
}

fn irc(start: impl Into<Vec<u8>>, filler: &str) -> Home {
    let server = endless_server(start, filler, Duration::ZERO);
    capped_home(&format!(
        "[irc]\nurl = 'irc://{server}'\nowners = ['ann!a@h']\npace = '1ms'\n"
    ))
}

/// Asserts that the daemon reports `problem`, and goes on working.
#[track_caller]
fn survives(home: &Home, problem: &str) {
    let mut daemon = home.daemon();
    let probe = || {
        assert!(
            daemon.is_running(),
            "it ended before {problem:?}:\n{}",
            daemon.err()
        );
        daemon.err().contains(problem).then_some(())
    };
    wait_for(|| format!("{problem:?} in {}", home.json("status")), probe);
    home.run("set pump on").exits(0);
    daemon.end(Signal::TERM).exits(0);
}

#[test]
fn an_imap_server_whose_answer_is_huge_or_has_no_end_is_left() {
    let searched = format!("{IMAP_OPEN}p5 OK\r\np6 OK\r\n");
    let literal = [&b"* 1 FETCH {500000}\r\n"[..], &[b'a'; 500_000]].concat();
    let backwards = (0..4)
        .map(|_| format!("* SEARCH{}\r\n", " 9 1".repeat(60_000)))
        .collect::<String>();
    for (start, filler, problem) in [
        ("* OK ", &[b'a'; 4096][..], "a line of over 256 KiB"),
        (
            IMAP_OPEN,
            &b"* OK more\r\n".repeat(1000),
            "over the limit of 1 MiB",
        ),
        (
            IMAP_OPEN,
            b"* 1 FETCH {18446744073709551615}\r\n",
            "over the limit of 1 MiB",
        ),
        (IMAP_OPEN, &literal, "over the limit of 1 MiB"),
        (
            &searched,
            &b"* OK not idle yet\r\n".repeat(1000),
            "refused IDLE",
        ),
        (
            &format!("{IMAP_OPEN}{backwards}p5 OK\r\n"),
            b"* BYE sorted\r\n",
            "sorted",
        ),
    ] {
        survives(&email((start, filler), ("", b"")), problem);
    }
}

#[test]
fn an_smtp_server_whose_reply_is_huge_or_has_no_end_is_left() {
    let long = [&b"220-"[..], &[0xff; 250_000], b"\r\n"].concat();
    for (filler, problem) in [
        (&[b'2'; 4096][..], "a line of over 256 KiB"),
        (&long, "reply has no end"),
    ] {
        email((IMAP_OPEN, b""), ("", filler))
            .run("doctor")
            .exits(1)
            .out
            .has(problem);
    }
}

#[test]
fn a_mail_that_is_too_deep_or_too_crowded_does_nothing_and_the_next_is_read() {
    let head = |subject: &str| {
        format!("From: ann@a.test\r\nTo: bot@a.test\r\nSubject: {subject} {SECRET}\r\n")
    };
    let mixed =
        |level| format!("Content-Type: multipart/mixed; boundary=b{level}\r\n\r\n--b{level}\r\n");
    let mails = [
        head("heater on") + &(0..9000).map(mixed).collect::<String>(),
        head("Fwd: a") + &"Content-Type: message/rfc822\r\n\r\n".repeat(15_000),
        head("Re: a") + &mixed(0) + &"\r\n--b0\r\n".repeat(60_000),
        "a: b\r\n".repeat(80_000) + &head("heater on") + "\r\n",
        head("Re: a") + "Content-Type: text/html\r\n\r\n" + &"<blockquote>".repeat(40_000),
        head("fan 40") + "\r\n",
    ];
    let (mut script, mut tags) = (format!("{IMAP_OPEN}* SEARCH 1 2 3 4 5 6\r\np5 OK\r\n"), 6..);
    for mail in &mails {
        // Its header, all of it, and the mark as read. A mail whose sender lies past the limit gets no further.
        let fetched = format!("* 1 FETCH (BODY[] {{{}}}\r\n{mail})\r\n", mail.len());
        let answers = if mail.starts_with("From") {
            &[&*fetched, &fetched, ""][..]
        } else {
            &[&*fetched]
        };
        script.extend(
            answers
                .iter()
                .zip(&mut tags)
                .map(|(answer, tag)| format!("{answer}p{tag} OK\r\n")),
        );
    }
    let home = email((&script, b""), ("", b""));
    let _daemon = home.daemon();
    home.await_value("fan", 40);
    assert_eq!(home.value("heater"), "off");
}

#[test]
fn an_irc_server_that_sends_huge_lines_or_has_no_end_takes_no_memory() {
    survives(&irc(IRC_OPEN, &"a".repeat(4096)), "a line of over 16 KiB");
    let heard = [
        &b":ann!a@h PRIVMSG pinward :"[..],
        &[0xff; 250_000],
        b"\r\n",
    ]
    .concat();
    survives(
        &irc([IRC_OPEN.as_bytes(), &heard.repeat(200)].concat(), ""),
        "a line of over 16 KiB",
    );

    let offers = ":s CAP * LS * :account-tag server-time\r\n".repeat(100_000);
    let joins: String = (0..8000)
        .map(|n| format!(":pinward!p@h JOIN #{n}{}\r\n", "a".repeat(15_000)))
        .collect();
    survives(
        &irc(
            format!("{offers}:s CAP * LS :batch\r\n{IRC_OPEN}{joins}ERROR :the end\r\n"),
            "",
        ),
        "the end",
    );
}
