use std::io::{self, Cursor, Read, Write};
use std::time::Duration;

use super::scram::Scram;
use super::{Login, message, sized};
use crate::base::mutator;
use crate::net::address::Address;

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
    let (ready, welcome) = (message("Z", &[b"I"]), message("R", &[&[0; 4]]));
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
    let address =
        Address::parse("postgres://ann:dummy@127.0.0.1/notes", &["postgres"], "").unwrap();
    let login = Login {
        address,
        tls: true,
        ca_file: None,
        timeout: Duration::from_secs(60),
    };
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

#[test]
fn a_challenge_is_answered_only_with_our_nonce_and_is_no_proof() {
    mutator::text(300, &["r=NONCEmore,s=c2FsdA==,i=1"], |text| {
        let mut scram = Scram::new().unwrap();
        let nonce = scram.first().rsplit('=').next().unwrap().to_string();
        // The rounds have a limit of their own, which is seconds of work.
        let is_slow = |field: &str| {
            field
                .strip_prefix("i=")
                .and_then(|it| it.parse().ok())
                .is_some_and(|it: u32| (300..=1_000_000).contains(&it))
        };
        let answer = (!text.split(',').any(is_slow))
            .then(|| scram.answer(&text.replace("NONCE", &nonce), "dummy"));
        assert!(!scram.is_proved(text));
        answer
            .flatten()
            .inspect(|answer| assert!(answer.starts_with(&format!("c=biws,r={nonce}"))))
            .is_some()
    });
}
