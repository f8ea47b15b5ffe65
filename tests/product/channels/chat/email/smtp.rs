//! An SMTP server that holds a client to RFC 5321, and a mail to RFC 5322. A fault in either fails the test.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::dovecot::{ADDRESS, PASSWORD};

#[derive(Default)]
pub struct State {
    /// The recipient and the mail.
    pub mails: Vec<(String, String)>,
    pub is_down: bool,
    /// Whether it takes mail with no login, from Dovecot's submission service.
    pub is_relay: bool,
    /// For the next recipients, in place of a yes.
    pub replies: Vec<&'static str>,
    pub faults: Vec<String>,
}

pub fn serve(host: &str, port: u16) -> Arc<Mutex<State>> {
    let listener = TcpListener::bind((host, port)).unwrap();
    let state = Arc::<Mutex<State>>::default();
    let shared = state.clone();
    std::thread::spawn(move || {
        for stream in listener
            .incoming()
            .flatten()
            .filter(|_| !shared.lock().unwrap().is_down)
        {
            let state = shared.clone();
            std::thread::spawn(move || {
                serve_connection(&stream, &state)
                    .map_err(|fault| state.lock().unwrap().faults.push(fault))
            });
        }
    });
    state
}

fn check(mail: &str) -> Result<(), String> {
    let (head, _) = mail.split_once("\r\n\r\n").ok_or("no body")?;
    let count = |name: &str| {
        head.lines()
            .filter(|line| line.starts_with(&format!("{name}: ")))
            .count()
    };
    let is_field = |line: &str| {
        line.starts_with([' ', '\t'])
            || line
                .split_once(": ")
                .is_some_and(|(name, _)| !name.contains(' '))
    };
    let has_all = [
        "From",
        "To",
        "Date",
        "Subject",
        "Message-ID",
        "Auto-Submitted",
    ]
    .iter()
    .all(|name| count(name) == 1);
    (has_all && head.lines().all(is_field))
        .then_some(())
        .ok_or(format!("a bad header:\n{head}"))
}

fn serve_connection(mut stream: &TcpStream, state: &Mutex<State>) -> Result<(), String> {
    let (mut reader, is_relay) = (BufReader::new(stream), state.lock().unwrap().is_relay);
    let mut reply = "220-mail.test\r\n220 ready";
    let mut step = "hello";
    let mut recipient = String::new();
    let mut mail = String::new();
    loop {
        let _ = stream
            .write_all(format!("{reply}{}", if reply.is_empty() { "" } else { "\r\n" }).as_bytes());
        let mut whole = String::new();
        if reader.read_line(&mut whole).unwrap_or(0) == 0 {
            return Ok(());
        }
        let line = whole
            .strip_suffix("\r\n")
            .filter(|line| line.len() < 999 && line.is_ascii() && !line.contains(['\r', '\0']));
        let line = line.ok_or(format!("a bad line: {whole:?}"))?;
        let is = |text: &str| line == BASE64_STANDARD.encode(text);
        (reply, step) = match step {
            "text" if line == "." => {
                check(&mail)?;
                state
                    .lock()
                    .unwrap()
                    .mails
                    .push((recipient.clone(), std::mem::take(&mut mail)));
                ("250 queued", "sender")
            }
            "text" => {
                mail += whole.strip_prefix('.').unwrap_or(&whole);
                ("", "text")
            }
            _ if line == "QUIT" => return stream.write_all(b"221 bye\r\n").or(Ok(())),
            "hello" if line.starts_with("EHLO ") => (
                "250-mail.test\r\n250 AUTH LOGIN",
                if is_relay { "sender" } else { "login" },
            ),
            "login" if line == "STARTTLS" => ("502 not here", "login"),
            "login" if line == "AUTH LOGIN" => ("334 VXNlcm5hbWU6", "user"),
            "user" if is(ADDRESS) => ("334 UGFzc3dvcmQ6", "password"),
            "password" if is(PASSWORD) => ("235 welcome", "sender"),
            "password" => ("535 5.7.8 no", "login"),
            "sender" if line.split(" AUTH=").next() == Some(&format!("MAIL FROM:<{ADDRESS}>")) => {
                ("250 ok", "recipient")
            }
            "recipient" if line.starts_with("RCPT TO:<") && line.ends_with('>') => {
                recipient = line
                    .trim_start_matches("RCPT TO:<")
                    .trim_end_matches('>')
                    .into();
                state
                    .lock()
                    .unwrap()
                    .replies
                    .pop()
                    .map_or(("250 ok", "data"), |reply| (reply, "recipient"))
            }
            "data" if line == "DATA" => ("354 go on", "text"),
            _ if is_relay && line == "RSET" => ("250 ok", "sender"),
            _ => return Err(format!("{line:?} in place of the {step}")),
        };
    }
}

fn unquoted(text: &str) -> String {
    let text = text.replace("=\r\n", "");
    let mut pieces = text.split('=');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for (hex, rest) in pieces.map(|piece| piece.split_at(2)) {
        bytes.push(u8::from_str_radix(hex, 16).unwrap());
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes)
        .unwrap()
        .replace("\r\n", "\n")
        .trim_end()
        .into()
}

/// The text of a mail, and its file.
pub fn read(mail: &str) -> (String, Option<(String, Vec<u8>)>) {
    let after = |text: &str, mark: &str| text.split_once(mark).unwrap().1.to_string();
    let Some((_, rest)) = mail.split_once("boundary=\"") else {
        return (unquoted(&after(mail, "\r\n\r\n")), None);
    };
    let parts: Vec<&str> = rest
        .split(&format!("\r\n--{}", rest.split('"').next().unwrap()))
        .collect();
    assert_eq!((parts.len(), parts[3]), (4, "--\r\n"));
    let name = after(parts[2], "filename=\"")
        .split('"')
        .next()
        .unwrap()
        .into();
    let content = BASE64_STANDARD
        .decode(after(parts[2], "\r\n\r\n").replace("\r\n", ""))
        .unwrap();
    (
        unquoted(&after(parts[1], "\r\n\r\n")),
        Some((name, content)),
    )
}
