//! One-time codes from an authenticator app (RFC 6238: SHA-1, six digits, 30 seconds).

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ring::hmac;

use crate::base::clock::{Timestamp, calendar_is_set, unix_time};
use crate::base::sync::lock;
use crate::base::text::{quoted, suggest};
use crate::base::{files, secrets};
use crate::config::{ConfigError, Section};

pub const BASE32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const STEP_S: i64 = 30;
/// A code is still recognised in a message so many steps after its own.
const STEPS_RECOGNISED: i64 = 20;
/// Room for the largest that it can hold.
const FILE_BYTES: usize = 256;
const MOST_TRIES: u32 = 5;
/// After `MOST_TRIES` wrong codes. It doubles with each further one, up to about a day, until one is right.
const LOCKOUT: Duration = Duration::from_secs(300);

/// Why a code was not accepted.
pub enum CodeError {
    /// The config's secret is missing or cannot be read.
    NoSecret,
    NotSixDigits,
    ClockNotSet,
    /// It is right, but it or a later one has been accepted already.
    Used,
    Wrong,
    LockedOut {
        wrong: u32,
        left: Duration,
    },
}

/// The `[security.otp]` section.
#[derive(Clone, Default)]
pub struct OtpSettings {
    /// Empty while the config, or the secret in it, cannot be read.
    secret: Vec<u8>,
    resume: bool,
    devices: Vec<String>,
    tools: Vec<String>,
}

impl OtpSettings {
    /// `outputs` are the ids that `devices` may name.
    pub fn read(security: &Section, outputs: &[&str]) -> Result<Self, ConfigError> {
        security.allow(&["otp"])?;
        if !security.has("otp") {
            return Ok(Self::default());
        }
        let keys = security.section("otp")?;
        keys.allow(&["secret", "resume", "devices", "tools"])?;
        let devices = keys.list("devices")?;
        if let Some(id) = devices.iter().find(|id| !outputs.contains(id)) {
            return Err(keys.error(
                "devices",
                format!("{} is not an output; {}", quoted(id), suggest(id, outputs)),
            ));
        }
        let text = keys.text("secret")?.unwrap_or_default();
        secrets::register(text);
        let secret = from_base32(text).filter(|secret| secret.len() >= 10);
        let secret = secret
            .or_else(|| keys.lacks_a_secret().then(Vec::new))
            .ok_or_else(|| {
                keys.error(
                    "secret",
                    "must be at least 16 characters of base32; `pinward secrets otp` makes one",
                )
            })?;
        let owned = |list: Vec<&str>| list.into_iter().map(String::from).collect();
        let resume = keys.flag("resume")?.unwrap_or(true);
        Ok(Self {
            secret,
            resume,
            devices: owned(devices),
            tools: owned(keys.list("tools")?),
        })
    }
}

fn from_base32(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut held, mut bits) = (Vec::new(), 0u32, 0);
    for letter in text.bytes().filter(|letter| !b" -=".contains(letter)) {
        held = held << 5
            | BASE32
                .iter()
                .position(|digit| *digit == letter.to_ascii_uppercase())? as u32;
        bits += 5;
        if bits >= 8 {
            bits -= 8;
            bytes.push((held >> bits) as u8);
        }
    }
    Some(bytes)
}

fn code_at(secret: &[u8], step: i64) -> Option<u32> {
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret),
        &step.to_be_bytes(),
    );
    let start = usize::from(tag.as_ref().last()? & 15);
    Some((u32::from_be_bytes(*tag.as_ref().get(start..)?.first_chunk()?) & 0x7fff_ffff) % 1_000_000)
}

/// Six digits, with the space that apps show in the middle or without it.
pub fn as_code(text: &str) -> Option<u32> {
    let digits = text.replace(' ', "");
    digits
        .parse()
        .ok()
        .filter(|_| digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_digit()))
}

/// The step of the last right code, the wrong ones since, and when the last of those came.
type Tries = (i64, u32, Option<Timestamp>);

/// Knows what needs a code, and checks codes.
#[derive(Default)]
pub struct Otp {
    settings: Mutex<OtpSettings>,
    /// With their file, so that a restart forgives neither a used code nor wrong ones. Held during a check.
    tries: Mutex<(PathBuf, Tries)>,
    /// A number in a message has turned out to be no code, since the last right code.
    has_seen_a_miss: AtomicBool,
}

impl Otp {
    /// With no `settings`, the config cannot be read; the file then tells whether it asked for a code to resume.
    pub fn configure(&self, settings: Option<OtpSettings>, file: PathBuf) {
        let mark = file.with_extension("required");
        let settings = settings.unwrap_or_else(|| OtpSettings {
            resume: mark.exists(),
            ..OtpSettings::default()
        });
        let _ = if settings.resume {
            files::update(&mark, b"")
        } else {
            std::fs::remove_file(mark)
        };
        let stored = (!settings.secret.is_empty())
            .then(|| serde_json::from_slice(&files::read(&file).ok()?).ok());
        if !settings.secret.is_empty() && !file.exists() {
            // It takes its place on the disk now, so that it can be written when the disk is full.
            let _ = write(&file, &Tries::default());
        }
        *lock(&self.settings) = settings;
        let mut tries = lock(&self.tries);
        *tries = (file, stored.flatten().unwrap_or_else(|| tries.1.clone()));
    }

    pub fn guards_resume(&self) -> bool {
        lock(&self.settings).resume
    }

    pub fn guards_device(&self, id: &str) -> bool {
        lock(&self.settings)
            .devices
            .iter()
            .any(|guarded| guarded == id)
    }

    pub fn guards_tool(&self, name: &str) -> bool {
        super::is_listed(&lock(&self.settings).tools, name)
    }

    /// Accepts the code of this step or of one beside it, once.
    pub fn check(&self, code: &str) -> Result<(), CodeError> {
        let secret = lock(&self.settings).secret.clone();
        if secret.is_empty() {
            return Err(CodeError::NoSecret);
        }
        let code = as_code(code).ok_or(CodeError::NotSixDigits)?;
        if !calendar_is_set() {
            return Err(CodeError::ClockNotSet);
        }
        let (file, tries) = &mut *lock(&self.tries);
        let verdict = judge(&secret, code, unix_time() / STEP_S, tries);
        self.has_seen_a_miss
            .fetch_and(verdict.is_err(), Ordering::Relaxed);
        save(file, tries);
        verdict
    }

    /// Whether anything asks for codes.
    pub fn is_in_use(&self) -> bool {
        let settings = lock(&self.settings);
        !settings.secret.is_empty()
            || settings.resume
            || !settings.devices.is_empty()
            || !settings.tools.is_empty()
    }

    /// Whether a number in a message is a code of the last minutes. The sender may learn the answer, and this counts no
    /// wrong tries. So after one miss, a code that is recognised is also spent.
    pub fn recognises(&self, number: u32) -> bool {
        let (secret, now) = (lock(&self.settings).secret.clone(), unix_time() / STEP_S);
        let is_it = |step: &i64| !secret.is_empty() && code_at(&secret, *step) == Some(number);
        let Some(step) = (now - STEPS_RECOGNISED..=now + 1).rfind(is_it) else {
            self.has_seen_a_miss.store(true, Ordering::Relaxed);
            return false;
        };
        let (file, tries) = &mut *lock(&self.tries);
        if self.has_seen_a_miss.load(Ordering::Relaxed) && step > tries.0 {
            tries.0 = step;
            save(file, tries);
        }
        true
    }
}

fn write(file: &Path, tries: &Tries) -> std::io::Result<()> {
    let text = format!(
        "{:FILE_BYTES$}",
        serde_json::to_string(tries).unwrap_or_default()
    );
    files::update(file, text.as_bytes()).or_else(|_| files::overwrite(file, text.as_bytes()))
}

fn save(file: &Path, tries: &Tries) {
    if let Err(error) = write(file, tries) {
        log::warn!(
            "{} cannot be written: {error}; a restart will forget the codes tried",
            file.display()
        );
    }
}

fn judge(secret: &[u8], code: u32, now: i64, tries: &mut Tries) -> Result<(), CodeError> {
    let (used, wrong, last_wrong) = tries;
    let lockout = wrong
        .checked_sub(MOST_TRIES)
        .map_or(Duration::ZERO, |more| LOCKOUT * (1 << more.min(8)));
    let left = lockout.saturating_sub(last_wrong.as_ref().map_or(lockout, Timestamp::age));
    if !left.is_zero() {
        return Err(CodeError::LockedOut {
            wrong: *wrong,
            left,
        });
    }
    match (now - 1..=now + 1).rfind(|step| code_at(secret, *step) == Some(code)) {
        Some(step) if step <= *used => Err(CodeError::Used),
        Some(step) => {
            *tries = (step, 0, None);
            Ok(())
        }
        None => {
            (*wrong, *last_wrong) = (wrong.saturating_add(1), Some(Timestamp::now()));
            Err(CodeError::Wrong)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &[u8] = b"12345678901234567890";

    #[test]
    fn the_codes_are_those_of_rfc_6238() {
        assert_eq!(
            from_base32("gezd gnbv gy3t qojq GEZDGNBVGY3TQOJQ").unwrap(),
            SECRET
        );
        for (time, code) in [
            (59, 287_082),
            (1_111_111_109, 81_804),
            (20_000_000_000, 353_130),
        ] {
            assert_eq!(code_at(SECRET, time / STEP_S), Some(code));
        }
    }

    #[test]
    fn a_code_counts_once_and_guessing_locks_out_the_right_one() {
        let (mut tries, code) = (Tries::default(), |step| code_at(SECRET, step).unwrap());
        let mut attempt = |step| judge(SECRET, code(step), 100, &mut tries);
        assert!(attempt(99).is_ok());
        assert!(matches!(attempt(99), Err(CodeError::Used)));
        for stale in 90..95 {
            assert!(matches!(attempt(stale), Err(CodeError::Wrong)));
        }
        assert!(matches!(
            attempt(100),
            Err(CodeError::LockedOut { wrong: 5, .. })
        ));
    }
}
