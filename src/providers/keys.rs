//! Rotation among a provider's keys. One is used until it meets a limit or is refused, and then the next.

use std::sync::Mutex;

use super::outage::Outage;
use super::{ProviderError, ProviderSettings};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::config::Secret;

#[derive(Default)]
struct State {
    current: usize,
    /// By the key's place.
    rests: Vec<Option<Outage>>,
}

/// One for each model, as that is how vendors count their limits.
#[derive(Default)]
pub struct Rotation(Mutex<State>);

type Attempt<'a> = &'a mut dyn FnMut(Option<&Secret>) -> Result<(), ProviderError>;

impl State {
    /// The key that is free first, and what it waits for.
    fn soonest(&self) -> Option<(usize, &Outage)> {
        self.rests
            .iter()
            .enumerate()
            .filter_map(|(at, rest)| Some((at, rest.as_ref()?)))
            .min_by_key(|it| it.1.until)
    }

    /// The keys that are not resting, from the current one on; if all are, the one that is free first.
    fn order(&self, now: Moment) -> Vec<usize> {
        let is_free =
            |at: &usize| !matches!(self.rests.get(*at), Some(Some(rest)) if now < rest.until);
        let free: Vec<usize> = (self.current..self.rests.len())
            .chain(0..self.current)
            .filter(is_free)
            .collect();
        if free.is_empty() {
            self.soonest().map(|(at, _)| at).into_iter().collect()
        } else {
            free
        }
    }
}

impl Rotation {
    /// Runs `attempt` with one key after another, for as long as the fault is the key's.
    pub fn run(&self, settings: &ProviderSettings, attempt: Attempt) -> Result<(), ProviderError> {
        let keys = &settings.keys;
        if keys.len() < 2 {
            return attempt(keys.first());
        }
        let order = {
            let mut state = lock(&self.0);
            state.rests.resize(keys.len(), None);
            state.order(Moment::now())
        };
        let mut result = Ok(());
        for at in order {
            result = attempt(keys.get(at));
            let mut state = lock(&self.0);
            match &result {
                Err(
                    fault @ (ProviderError::RateLimited { .. }
                    | ProviderError::OutOfQuota
                    | ProviderError::KeyRefused(_)),
                ) => {
                    log::warn!(
                        "{}, with key {} of {}: {fault}",
                        settings.id,
                        at + 1,
                        keys.len()
                    );
                    if let Some(rest) = state.rests.get_mut(at) {
                        *rest = Outage::after(fault, None, settings.cooldown, Moment::now());
                    }
                }
                _ => {
                    state.current = at;
                    state.rests.get_mut(at).map(Option::take);
                    return result;
                }
            }
        }
        // The provider is usable again as soon as any of its keys is.
        match lock(&self.0).soonest() {
            Some((
                _,
                Outage {
                    error: ProviderError::RateLimited { wait: Some(_) },
                    until,
                    ..
                },
            )) => Err(ProviderError::RateLimited {
                wait: Some(until.since(Moment::now())),
            }),
            Some((_, rest)) => Err(rest.error.clone()),
            None => result,
        }
    }
}
