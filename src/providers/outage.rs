//! What to do about a provider's fault: whether to try again now, and how long to stay away if not.

use std::time::Duration;

use super::ProviderError;
use crate::base::clock::Moment;
use crate::net::http::HttpError;

/// A person is waiting; a longer delay is better spent on the next provider.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
const FIRST_BACKOFF: Duration = Duration::from_millis(200);

/// The pause before retry number `done + 1`, if a retry can help. `jitter` is from 0 to 1.
pub fn retry_delay(error: &ProviderError, done: usize, jitter: f64) -> Option<Duration> {
    match error {
        ProviderError::RateLimited { wait: Some(wait) }
        | ProviderError::Server {
            wait: Some(wait), ..
        } => (done == 0 && *wait <= LONGEST_WAIT).then_some(*wait),
        ProviderError::Server { .. }
        | ProviderError::RateLimited { .. }
        | ProviderError::Http(HttpError::Broken(_)) => {
            Some((FIRST_BACKOFF * (1 << done.min(4))).mul_f64(1.0 + jitter / 4.0))
        }
        // The next attempt offers none.
        ProviderError::NoTools => (done == 0).then_some(Duration::ZERO),
        _ => None,
    }
}

/// A time during which a provider, a model or a key is passed over, and the fault that caused it.
#[derive(Clone)]
pub struct Outage {
    pub error: ProviderError,
    pub until: Moment,
    /// Timeouts in a row.
    hangs: u32,
}

impl Outage {
    /// `None` when the fault lies with one request, and says nothing about the next.
    pub fn after(
        error: &ProviderError,
        earlier: Option<&Self>,
        cooldown: Duration,
        now: Moment,
    ) -> Option<Self> {
        let mut hangs = 0;
        let length = match error {
            // A server can answer a probe and still hang on real work, and each such try costs a person a timeout.
            ProviderError::Http(HttpError::TimedOut) => {
                hangs = earlier.map_or(0, |earlier| earlier.hangs) + 1;
                cooldown * (1 << (hangs - 1).min(5))
            }
            ProviderError::RateLimited { wait: Some(wait) }
            | ProviderError::Server {
                wait: Some(wait), ..
            } => (*wait).min(Duration::from_secs(86_400)),
            ProviderError::OutOfQuota => cooldown * 60,
            ProviderError::KeyRefused(_) | ProviderError::NoKey(_) => cooldown * 20,
            ProviderError::Http(HttpError::Cancelled) => return None,
            ProviderError::Http(_)
            | ProviderError::RateLimited { .. }
            | ProviderError::Server { .. }
            | ProviderError::NoSuchModel(_)
            | ProviderError::Malformed(_) => cooldown,
            _ => return None,
        };
        Some(Self {
            error: error.clone(),
            until: now + length,
            hangs,
        })
    }

    /// Whether it began with a timeout. Testing with a real request whether it is over could cost another.
    pub fn is_timeout(&self) -> bool {
        self.hangs > 0
    }

    /// Whether the server itself said how long to stay away.
    pub fn is_requested_by_server(&self) -> bool {
        matches!(self.error, ProviderError::RateLimited { wait: Some(_) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COOLDOWN: Duration = Duration::from_secs(15);

    fn limited(seconds: u64) -> ProviderError {
        ProviderError::RateLimited {
            wait: Some(Duration::from_secs(seconds)),
        }
    }

    fn length(error: &ProviderError, earlier: Option<&Outage>) -> Option<u64> {
        Outage::after(error, earlier, COOLDOWN, Moment::BOOT)
            .map(|outage| outage.until.since(Moment::BOOT).as_secs())
    }

    #[test]
    fn only_a_passing_fault_or_a_short_delay_is_retried() {
        let server = ProviderError::Server {
            message: String::new(),
            wait: None,
        };
        assert_eq!(
            [0, 1].map(|done| retry_delay(&server, done, 0.0).unwrap().as_millis()),
            [200, 400]
        );
        assert_eq!(
            retry_delay(&limited(2), 0, 0.0),
            Some(Duration::from_secs(2))
        );
        for error in [
            limited(7200),
            HttpError::TimedOut.into(),
            HttpError::Unreachable(String::new()).into(),
            ProviderError::OutOfQuota,
            ProviderError::Rejected(String::new()),
        ] {
            assert_eq!(retry_delay(&error, 0, 0.0), None, "{error:?}");
        }
    }

    #[test]
    fn the_fault_sets_the_length_of_the_cooldown() {
        assert_eq!(length(&limited(7200), None), Some(7200));
        assert_eq!(length(&ProviderError::OutOfQuota, None), Some(900));
        assert_eq!(length(&ProviderError::Loading, None), None);
        let hang = HttpError::TimedOut.into();
        let first = Outage::after(&hang, None, COOLDOWN, Moment::BOOT);
        assert_eq!(
            [length(&hang, None), length(&hang, first.as_ref())],
            [Some(15), Some(30)]
        );
    }
}
