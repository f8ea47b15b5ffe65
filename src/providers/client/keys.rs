//! Rotation among a provider's keys. One is used until it meets a limit or is refused, and then the next.

use std::sync::Mutex;

use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::config::Secret;
use crate::providers::ProviderError;
use crate::providers::outage::Outage;
use crate::providers::runtime::ProviderRuntime;

#[derive(Default)]
struct State {
    current: usize,
    /// One for each key, in the config's order.
    cooldowns: Vec<Option<Outage>>,
}

/// Which of a provider's keys is in use, and which are cooling down. Each model has its own, because that is how
/// vendors count their limits.
#[derive(Default)]
pub struct KeyRotation(Mutex<State>);

type KeyAttempt<'a> = &'a mut dyn FnMut(Option<&Secret>) -> Result<(), ProviderError>;

impl State {
    /// The key that is free first, and what it waits for.
    fn soonest(&self) -> Option<(usize, &Outage)> {
        self.cooldowns
            .iter()
            .enumerate()
            .filter_map(|(index, cooldown)| Some((index, cooldown.as_ref()?)))
            .min_by_key(|it| it.1.until)
    }

    /// The keys that are not cooling down, from the current one on. If all of them are, the one that is free first.
    fn order(&self, now: Moment) -> Vec<usize> {
        let is_free = |index: &usize| !matches!(self.cooldowns.get(*index), Some(Some(cooldown)) if now < cooldown.until);
        let free: Vec<usize> = (self.current..self.cooldowns.len())
            .chain(0..self.current)
            .filter(is_free)
            .collect();
        if free.is_empty() {
            self.soonest().map(|(index, _)| index).into_iter().collect()
        } else {
            free
        }
    }
}

impl KeyRotation {
    /// Runs `attempt` with one key after another, for as long as the fault is the key's.
    pub fn run(&self, runtime: &ProviderRuntime, attempt: KeyAttempt) -> Result<(), ProviderError> {
        let settings = &runtime.settings;
        let keys = &settings.keys;
        if keys.len() < 2 {
            return attempt(keys.first());
        }
        let order = {
            let mut state = lock(&self.0);
            state.cooldowns.resize(keys.len(), None);
            state.order(Moment::now())
        };
        let mut result = Ok(());
        for index in order {
            result = attempt(keys.get(index));
            let mut state = lock(&self.0);
            match &result {
                Err(
                    fault @ (ProviderError::RateLimited { .. }
                    | ProviderError::OutOfQuota
                    | ProviderError::KeyRefused(_)),
                ) => {
                    log::warn!(
                        "{}, with key {} of {}: {}",
                        settings.id,
                        index + 1,
                        keys.len(),
                        runtime.wording.error(fault)
                    );
                    if let Some(cooldown) = state.cooldowns.get_mut(index) {
                        *cooldown = Outage::after(fault, None, settings.cooldown, Moment::now());
                    }
                }
                _ => {
                    state.current = index;
                    if let Some(cooldown) = state.cooldowns.get_mut(index) {
                        *cooldown = None;
                    }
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
            Some((_, cooldown)) => Err(cooldown.error.clone()),
            None => result,
        }
    }
}
