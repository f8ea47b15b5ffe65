//! The limit on requests: a minute's allowance may be spent at once, and comes back evenly.

use std::sync::Mutex;
use std::time::Duration;

use super::response::WebResponse;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::sync::lock;

const MINUTE: Duration = Duration::from_secs(60);

/// When each account's allowance is whole again. There are two for each token, and one for all strangers, whose
/// addresses a tunnel hides.
#[derive(Default)]
pub struct Rates(Mutex<Vec<(String, Moment)>>);

impl Rates {
    pub fn spend(&self, account: &str, per_minute: u32, now: Moment) -> Result<(), WebResponse> {
        let mut accounts = lock(&self.0);
        let whole = accounts
            .iter()
            .find(|(name, _)| name == account)
            .map_or(now, |(_, whole)| now.max(*whole));
        let whole = whole + MINUTE / per_minute;
        let wait = whole.since(now).saturating_sub(MINUTE);
        if !wait.is_zero() {
            let wait = Duration::from_secs(wait.as_secs() + 1);
            let text = format!(
                "over {per_minute} requests a minute (gateway.rate_limit); try again in {}",
                show(wait)
            );
            return Err(WebResponse::error(429, text).retry_after(wait));
        }
        accounts.retain(|(name, whole)| name != account && *whole > now);
        accounts.push((account.into(), whole));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_comes_back_evenly_and_is_each_accounts_own() {
        let rates = Rates::default();
        let granted = |account, second| {
            (0..100)
                .filter(|_| {
                    rates
                        .spend(account, 6, Moment::BOOT + Duration::from_secs(second))
                        .is_ok()
                })
                .count()
        };
        assert_eq!(
            [
                granted("a", 0),
                granted("a", 9),
                granted("b", 9),
                granted("a", 20)
            ],
            [6, 0, 6, 2]
        );
        assert_eq!(granted("a", 3600), 6);
    }
}
