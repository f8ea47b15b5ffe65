//! The one-time code for pairing. Six digits are few, so wrong guesses are counted for everyone together.

use std::time::Duration;

use ring::digest::{SHA256, digest};

use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::random;
use crate::base::text::hex;
use crate::policy::Role;

const LIFETIME: Duration = Duration::from_secs(15 * 60);
pub const GUESSES: u32 = 5;
pub const LOCKOUT: Duration = Duration::from_secs(5 * 60);

/// A code that can be traded for a token.
pub struct Code {
    hash: String,
    /// `None` is the config's.
    pub role: Option<Role>,
    ends: Moment,
}

/// The present code, if there is one, and the wrong guesses so far.
#[derive(Default)]
pub struct Pairing {
    code: Option<Code>,
    wrong: u32,
    locked_until: Option<Moment>,
    pub has_invited: bool,
}

/// Why a guess has got no token.
pub enum BadGuess {
    /// Whether this guess began a lockout while there was a code to guess.
    Wrong {
        alarming: bool,
    },
    Locked(Duration),
}

impl Pairing {
    /// Makes a new code, and returns its digits. It replaces any other, and ends a lockout.
    pub fn invite(&mut self, role: Option<Role>) -> Result<String, String> {
        let digits = format!("{:06}", u64::from_le_bytes(random::bytes()?) % 1_000_000);
        let code = Code {
            hash: hash(&digits),
            role,
            ends: Moment::now() + LIFETIME,
        };
        *self = Self {
            code: Some(code),
            has_invited: true,
            ..Self::default()
        };
        Ok(digits)
    }

    /// For a code that was right, but could not be given its token.
    pub fn put_back(&mut self, code: Code) {
        self.code.get_or_insert(code);
    }

    pub fn redeem(&mut self, guess: &str, now: Moment) -> Result<Code, BadGuess> {
        if let Some(until) = self.locked_until.filter(|until| *until > now) {
            return Err(BadGuess::Locked(until.since(now)));
        }
        self.code.take_if(|code| code.ends <= now);
        if let Some(code) = self.code.take_if(|code| code.hash == hash(guess)) {
            self.wrong = 0;
            return Ok(code);
        }
        self.wrong = (self.wrong + 1) % GUESSES;
        self.locked_until = (self.wrong == 0).then(|| now + LOCKOUT);
        Err(BadGuess::Wrong {
            alarming: self.wrong == 0 && self.code.is_some(),
        })
    }
}

/// Comparing hashes takes a time that says nothing of the secret.
pub fn hash(secret: &str) -> String {
    hex(digest(&SHA256, secret.as_bytes()).as_ref())
}

pub fn invitation(code: &str) -> String {
    format!(
        "Pairing code: {code} (good once, for {}; `pinward gateway pair` makes another)",
        show(LIFETIME)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairing() -> Pairing {
        Pairing {
            code: Some(Code {
                hash: hash("123456"),
                role: None,
                ends: Moment::BOOT + LIFETIME,
            }),
            ..Pairing::default()
        }
    }

    #[test]
    fn a_code_admits_fifteen_guesses_in_its_life() {
        let mut pairing = pairing();
        let heard = (0..LIFETIME.as_secs())
            .map(|second| pairing.redeem("000000", Moment::BOOT + Duration::from_secs(second)))
            .filter(|verdict| matches!(verdict, Err(BadGuess::Wrong { .. })));
        assert_eq!(heard.count(), 15);
    }

    #[test]
    fn the_right_code_works_after_a_lockout_but_not_after_its_time() {
        let mut locked = pairing();
        (0..GUESSES).for_each(|_| drop(locked.redeem("000000", Moment::BOOT)));
        assert!(matches!(
            locked.redeem("123456", Moment::BOOT),
            Err(BadGuess::Locked(LOCKOUT))
        ));
        assert!(locked.redeem("123456", Moment::BOOT + LOCKOUT).is_ok());
        assert!(pairing().redeem("123456", Moment::BOOT + LIFETIME).is_err());
    }
}
