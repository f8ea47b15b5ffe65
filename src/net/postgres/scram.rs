//! The client's side of SCRAM-SHA-256 (RFC 5802 and RFC 7677), without channel binding.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::{digest, hmac, pbkdf2};

use crate::base::random;

/// The server chooses the number, and could keep a small board busy for hours. Its default is 4,096.
const MOST_ROUNDS: u32 = 1_000_000;

pub struct Scram {
    /// PostgreSQL takes the user from the start-up message, and ignores this one.
    user: &'static str,
    nonce: String,
    /// What the server must answer to the proof.
    expected: Option<String>,
}

fn sign(key: &[u8], text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
}

impl Scram {
    pub fn new() -> Option<Self> {
        let nonce = random::bytes::<18>().ok()?;
        Some(Self {
            user: "",
            nonce: STANDARD.encode(nonce),
            expected: None,
        })
    }

    pub fn first(&self) -> String {
        format!("n,,n={},r={}", self.user, self.nonce)
    }

    pub fn answer(&mut self, challenge: &str, password: &str) -> Option<String> {
        let field = |name| {
            challenge
                .split(',')
                .find_map(|field| field.strip_prefix(name))
        };
        let nonce = field("r=").filter(|nonce| nonce.starts_with(&self.nonce))?;
        let rounds = field("i=")?
            .parse()
            .ok()
            .filter(|rounds: &NonZeroU32| rounds.get() <= MOST_ROUNDS)?;
        let (salt, mut salted) = (STANDARD.decode(field("s=")?).ok()?, [0; 32]);
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            rounds,
            &salt,
            password.as_bytes(),
            &mut salted,
        );
        let transcript = format!(
            "n={},r={},{challenge},c=biws,r={nonce}",
            self.user, self.nonce
        );
        let key = sign(&salted, "Client Key");
        let signature = sign(
            digest::digest(&digest::SHA256, key.as_ref()).as_ref(),
            &transcript,
        );
        let proof: Vec<u8> = key
            .as_ref()
            .iter()
            .zip(signature.as_ref())
            .map(|(one, other)| one ^ other)
            .collect();
        self.expected = Some(format!(
            "v={}",
            STANDARD.encode(sign(sign(&salted, "Server Key").as_ref(), &transcript))
        ));
        Some(format!("c=biws,r={nonce},p={}", STANDARD.encode(proof)))
    }

    pub fn is_proved(&self, last: &str) -> bool {
        self.expected.as_deref() == Some(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_7677() {
        let mut scram = Scram {
            user: "user",
            nonce: "rOprNGfwEbeRWgbNEkqO".into(),
            expected: None,
        };
        assert!(!scram.is_proved(""));
        assert_eq!(
            scram.answer("r=another,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096", "pencil"),
            None
        );
        let challenge = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
        assert!(
            scram
                .answer(challenge, "pencil")
                .unwrap()
                .ends_with("p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
        );
        assert!(scram.is_proved("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
        assert!(!scram.is_proved("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
    }
}
