//! Trading a one-time code for a token. Six digits are few, so guesses are counted for everyone together.

use std::sync::Arc;
use std::time::Duration;

use super::front::apart;
use super::keys::hash;
use super::{Call, Keys, Page, Site};
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::random;
use crate::base::sync::lock;
use crate::events::AlertCause;
use crate::policy::{Role, audit};

const LIFETIME: Duration = Duration::from_secs(15 * 60);
const GUESSES: u32 = 5;
const LOCKOUT: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
struct Code {
    hash: String,
    /// `None` is the config's.
    role: Option<Role>,
    ends: Moment,
}

#[derive(Default)]
pub struct Pairing {
    code: Option<Code>,
    wrong: u32,
    locked_until: Option<Moment>,
    has_invited: bool,
}

enum Refusal {
    /// Whether this guess began a lockout while there was a code to guess.
    Wrong {
        alarming: bool,
    },
    Locked(Duration),
}

impl Pairing {
    fn redeem(&mut self, guess: &str, now: Moment) -> Result<Code, Refusal> {
        if let Some(until) = self.locked_until.filter(|until| *until > now) {
            return Err(Refusal::Locked(until.since(now)));
        }
        self.code.take_if(|code| code.ends <= now);
        if let Some(code) = self.code.take_if(|code| code.hash == hash(guess)) {
            self.wrong = 0;
            return Ok(code);
        }
        self.wrong = (self.wrong + 1) % GUESSES;
        self.locked_until = (self.wrong == 0).then(|| now + LOCKOUT);
        Err(Refusal::Wrong {
            alarming: self.wrong == 0 && self.code.is_some(),
        })
    }
}

impl Keys {
    /// A code for the log, while nothing is paired. A reload makes none.
    pub(super) fn first_invitation(&self) -> Option<String> {
        let is_first = self.tokens().is_empty() && !lock(&self.pairing).has_invited;
        is_first.then(|| self.invite(None).ok()).flatten()
    }

    /// A new code. It replaces any other, and ends a lockout.
    pub fn invite(&self, role: Option<Role>) -> Result<String, String> {
        let digits = format!("{:06}", u64::from_le_bytes(random::bytes()?) % 1_000_000);
        let code = Code {
            hash: hash(&digits),
            role,
            ends: Moment::now() + LIFETIME,
        };
        *lock(&self.pairing) = Pairing {
            code: Some(code),
            has_invited: true,
            ..Pairing::default()
        };
        Ok(digits)
    }
}

pub fn invitation(code: &str) -> String {
    format!(
        "Pairing code: {code} (good once, for {}; `pinward gateway pair` makes another)",
        show(LIFETIME)
    )
}

pub(super) async fn pair(site: &Arc<Site>, call: &Call) -> Result<Page, Page> {
    let fields = call.fields(&["code", "name"])?;
    let guess = call
        .header("x-pairing-code")
        .map_or_else(|| fields.required("code"), |code| Ok(code.into()))?;
    // As a JSON number it has lost its leading zeros.
    let guess = format!("{:0>6}", guess.replace([' ', '-'], ""));
    let name = fields.word("name")?.unwrap_or_default();
    let verdict = lock(&site.keys.pairing).redeem(&guess, Moment::now());
    let (site, remedy) = (
        site.clone(),
        "`pinward gateway pair` on the board makes a new one",
    );
    let code = verdict.map_err(|refusal| match refusal {
        Refusal::Locked(wait) => {
            let text = format!(
                "too many wrong codes, so pairing is locked for {}; {remedy}",
                show(wait)
            );
            Page::error(429, text).retry_after(wait)
        }
        Refusal::Wrong { alarming } => {
            audit::record(audit::Kind::Refusal, super::NAME, "a wrong pairing code");
            if alarming {
                let text = format!(
                    "Pairing with the gateway is locked for {}, after {GUESSES} wrong codes.",
                    show(LOCKOUT)
                );
                site.services.bus.alert(AlertCause::Pairing, text);
            }
            Page::error(
                403,
                format!("that code is wrong, used or expired; {remedy}"),
            )
        }
    })?;
    apart(Box::new(move || {
        let issued = site
            .keys
            .issue(&name, code.role.unwrap_or(site.gateway.settings.role));
        let (token, secret) = issued.map_err(|problem| {
            lock(&site.keys.pairing).code.get_or_insert(code);
            Page::error(422, problem)
        })?;
        let text = format!(
            "A client has paired with the gateway, and has the token {}.",
            token.id
        );
        token.sender(None).audit(audit::Kind::Change, &text);
        site.services.bus.notice(text);
        let mut json = token.to_json();
        json["token"] = secret.into();
        Ok(Page::json(200, &json))
    }))
    .await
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
            .filter(|verdict| matches!(verdict, Err(Refusal::Wrong { .. })));
        assert_eq!(heard.count(), 15);
    }

    #[test]
    fn the_right_code_works_after_a_lockout_but_not_after_its_time() {
        let mut locked = pairing();
        (0..GUESSES).for_each(|_| drop(locked.redeem("000000", Moment::BOOT)));
        assert!(matches!(
            locked.redeem("123456", Moment::BOOT),
            Err(Refusal::Locked(LOCKOUT))
        ));
        assert!(locked.redeem("123456", Moment::BOOT + LOCKOUT).is_ok());
        assert!(pairing().redeem("123456", Moment::BOOT + LIFETIME).is_err());
    }
}
