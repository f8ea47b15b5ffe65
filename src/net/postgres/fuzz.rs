use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::{hmac, pbkdf2};

use super::PostgresLogin;
use crate::base::mutator;
use crate::net::address::Address;

fn message(kind: &str, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [
        kind.as_bytes(),
        &(body.len() as u32 + 4).to_be_bytes(),
        &body,
    ]
    .concat()
}

fn sized(value: &str) -> Vec<u8> {
    [&(value.len() as u32).to_be_bytes(), value.as_bytes()].concat()
}

fn login() -> PostgresLogin {
    PostgresLogin {
        address: Address::parse("postgres://ann:dummy@127.0.0.1/notes", &["postgres"], "").unwrap(),
        tls: true,
        ca_file: None,
        timeout: Duration::from_secs(60),
    }
}

/// Says its bytes a few at a time, whatever it is told.
struct Server(Cursor<Vec<u8>>, usize);

impl Read for Server {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1 as u64).read(buffer)
    }
}

impl Write for Server {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn rows_are_the_same_however_the_stream_is_cut() {
    let ready = message("Z", &[b"I"]);
    let welcome = message("R", &[&[0; 4]]);
    let row = message("D", &[&[0, 3], &sized("Süd"), &[0xff; 4], &sized("7")]);
    let samples = [
        [
            &welcome[..],
            &message("S", &[b"a\0b\0"]),
            &ready,
            &message("1", &[]),
            &row,
            &row,
            &ready,
        ]
        .concat(),
        [
            &message("R", &[&[0, 0, 0, 3]])[..],
            &welcome,
            &ready,
            &row,
            &ready,
        ]
        .concat(),
        [&welcome[..], &ready, &message("N", &[b"Mnote\0\0"]), &ready].concat(),
        [
            &welcome[..],
            &ready,
            &message("E", &[b"SERROR\0C42501\0Mdenied\0\0"]),
        ]
        .concat(),
        [
            &message("R", &[&[0, 0, 0, 10], b"SCRAM-SHA-256\0\0"])[..],
            &welcome,
            &ready,
            &ready,
        ]
        .concat(),
    ];
    let login = login();
    mutator::bytes(500, &samples, |bytes| {
        let [rows, in_pieces] = [usize::MAX, 3].map(|most| {
            login
                .log_in(Box::new(Server(Cursor::new(bytes.into()), most)))
                .ok()?
                .query("SELECT $1", &["a"])
                .ok()
        });
        assert_eq!(rows, in_pieces);
        // No recorded reply can prove that it knows the password.
        assert!(rows.is_none() || !matches!(bytes, [b'R', _, _, _, _, 0, 0, 0, 10, ..]));
        rows.is_some()
    });
}

/// Makes the server's last SCRAM message, given all that the exchange has said before it.
type Prove = Box<dyn Fn(&str) -> String + Send>;

/// Asks for SCRAM, with the client's nonce in the place of `NONCE` in its challenge.
struct ScramServer {
    challenge: String,
    prove: Prove,
    /// The client's messages.
    heard: Arc<Mutex<Vec<String>>>,
    reply: Cursor<Vec<u8>>,
}

/// The nonce in the client's first SCRAM message.
fn nonce_of(first: &str) -> &str {
    first.split_once("n,,n=,r=").unwrap().1
}

impl Read for ScramServer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reply.read(buffer)
    }
}

impl Write for ScramServer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut heard = self.heard.lock().unwrap();
        heard.push(String::from_utf8_lossy(&bytes[5..]).into());
        let step = |code, text: &str| message("R", &[&[0, 0, 0, code], text.as_bytes()]);
        let challenge = |first: &str| self.challenge.replace("NONCE", nonce_of(first));
        self.reply = Cursor::new(match heard.as_slice() {
            [_, first] => step(11, &challenge(first)),
            [_, first, answer] => {
                let unproved = answer.rsplit_once(",p=").unwrap().0;
                let exchange = format!("n=,r={},{},{unproved}", nonce_of(first), challenge(first));
                [
                    step(12, &(self.prove)(&exchange)),
                    step(0, ""),
                    message("Z", &[b"I"]),
                ]
                .concat()
            }
            _ => step(10, "SCRAM-SHA-256\0\0"),
        });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether the client accepted the server, and the messages that it sent.
fn log_in_with_scram(challenge: &str, prove: Prove) -> (bool, Vec<String>) {
    let heard = Arc::<Mutex<Vec<String>>>::default();
    let server = ScramServer {
        challenge: challenge.into(),
        prove,
        heard: heard.clone(),
        reply: Cursor::default(),
    };
    let is_accepted = login().log_in(Box::new(server)).is_ok();
    (is_accepted, heard.lock().unwrap().clone())
}

/// The server's signature of RFC 5802, for the salt "salt" and two rounds.
fn proof_with(password: &'static str) -> Prove {
    Box::new(move |exchange| {
        let sign = |key: &[u8], text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
        };
        let mut salted = [0; 32];
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            2.try_into().unwrap(),
            b"salt",
            password.as_bytes(),
            &mut salted,
        );
        let signature = sign(sign(&salted, "Server Key").as_ref(), exchange);
        format!("v={}", BASE64_STANDARD.encode(signature))
    })
}

#[test]
fn only_a_server_that_knows_the_password_is_accepted() {
    let challenge = "r=NONCEmore,s=c2FsdA==,i=2";
    assert!(log_in_with_scram(challenge, proof_with("dummy")).0);
    assert!(!log_in_with_scram(challenge, proof_with("other")).0);
    for unanswered in [
        "r=another,s=c2FsdA==,i=2",
        "r=NONCEmore,s=c2FsdA==,i=100001",
    ] {
        let (is_accepted, heard) = log_in_with_scram(unanswered, proof_with("dummy"));
        assert!(!is_accepted && heard.len() == 2, "{unanswered}");
    }
}

#[test]
fn a_challenge_is_answered_only_with_our_nonce_and_is_no_proof() {
    mutator::text(300, &["r=NONCEmore,s=c2FsdA==,i=1"], |text| {
        // The rounds have a limit of their own, which is seconds of work.
        let is_slow = |field: &str| {
            field
                .strip_prefix("i=")
                .and_then(|it| it.parse().ok())
                .is_some_and(|it: u32| (300..=100_000).contains(&it))
        };
        if text.split(',').any(is_slow) {
            return false;
        }
        let echo = text.to_string();
        let (is_accepted, heard) = log_in_with_scram(text, Box::new(move |_| echo.clone()));
        assert!(!is_accepted);
        let [_, first, answer] = heard.as_slice() else {
            return false;
        };
        assert!(answer.starts_with(&format!("c=biws,r={}", nonce_of(first))));
        true
    });
}
