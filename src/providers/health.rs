//! One provider of the chain with its models, and what is known of their health.
//!
//! A fault of the connection or the key is held against the provider. Any other is held against one model alone, as
//! vendors limit, overload and retire each model by itself.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::client::ModelClient;
use super::outage::{Outage, retry_delay};
use super::runtime::ProviderRuntime;
use super::{Provider, ProviderError, Requester};
use crate::base::clock::Moment;
use crate::base::message::Progress;
use crate::base::sync::{lock, spawn};
use crate::base::{duration, oneshot};

/// How long a request waits to hear that a silent provider is back. The probe goes on without it.
const PROBE_WAIT: Duration = Duration::from_millis(300);
/// How many models that the config does not name keep what was learnt about them.
const MOST_UNLISTED: usize = 16;

/// A request, as it can be put to any model.
pub type Attempt<'a> = &'a mut dyn FnMut(&dyn Provider) -> Result<(), ProviderError>;

/// The state of the faults that concern all of a provider's models.
#[derive(Default)]
pub struct ProviderHealth {
    pub outage: Option<Outage>,
    /// A thread is asking whether the server is back.
    probing: bool,
    /// A probe was answered, so a real request is worth its risk.
    answered: bool,
}

/// One model, with the outage that concerns it alone.
pub struct TrackedModel {
    pub client: ModelClient,
    outage: Mutex<Option<Outage>>,
}

/// One provider of the chain, with its models and its health.
pub struct TrackedProvider {
    pub runtime: Arc<ProviderRuntime>,
    /// Tells two providers of one name apart.
    pub url: String,
    pub health: Mutex<ProviderHealth>,
    /// The config's models, in order. There is at least one, which may have no name.
    pub chain: Vec<Arc<TrackedModel>>,
    /// The models that were chosen by a name that the config lacks, the newest first.
    unlisted: Mutex<Vec<Arc<TrackedModel>>>,
}

fn model(runtime: &Arc<ProviderRuntime>, name: Option<&str>) -> Arc<TrackedModel> {
    Arc::new(TrackedModel {
        client: ModelClient::new(runtime.clone(), name),
        outage: Mutex::default(),
    })
}

impl TrackedProvider {
    pub fn new(runtime: Arc<ProviderRuntime>) -> Self {
        let mut chain: Vec<_> = runtime
            .settings
            .models
            .iter()
            .map(|name| model(&runtime, Some(name)))
            .collect();
        if chain.is_empty() {
            chain.push(model(&runtime, None));
        }
        Self {
            url: runtime.settings.server.address.to_string(),
            runtime,
            health: Mutex::default(),
            chain,
            unlisted: Mutex::default(),
        }
    }

    /// The model of this name, which is added if it is new.
    pub fn model(&self, name: &str) -> Arc<TrackedModel> {
        let mut unlisted = lock(&self.unlisted);
        if let Some(known) = self
            .chain
            .iter()
            .chain(&*unlisted)
            .find(|it| it.client.model.as_deref() == Some(name))
        {
            return known.clone();
        }
        let new = model(&self.runtime, Some(name));
        unlisted.insert(0, new.clone());
        unlisted.truncate(MOST_UNLISTED);
        new
    }

    /// What to call it in a message: with the model, unless that is the only one or makes no difference.
    pub fn title(&self, model: &TrackedModel, fault: Option<&ProviderError>) -> String {
        let is_only = matches!(self.chain.as_slice(), [only] if std::ptr::eq(&**only, model));
        match model
            .client
            .model
            .as_ref()
            .filter(|_| !is_only && !fault.is_some_and(ProviderError::is_provider_wide))
        {
            Some(name) => format!("{}/{name}", self.runtime.settings.id),
            None => self.runtime.settings.id.clone(),
        }
    }

    /// The provider's outage if it has one, else the model's.
    pub fn outage(&self, model: &TrackedModel) -> Option<Outage> {
        lock(&self.health)
            .outage
            .clone()
            .or_else(|| lock(&model.outage).clone())
    }

    /// Notes how a request went, and returns the outage before and after it.
    pub fn record(
        &self,
        model: &TrackedModel,
        fault: Option<&ProviderError>,
    ) -> (Option<Outage>, Option<Outage>) {
        let mut health = lock(&self.health);
        let before = health.outage.take().or(lock(&model.outage).take());
        let cooldown = self.runtime.settings.cooldown;
        let after =
            fault.and_then(|fault| Outage::after(fault, before.as_ref(), cooldown, Moment::now()));
        health.answered = false;
        if fault.is_some_and(ProviderError::is_provider_wide) {
            health.outage.clone_from(&after);
        } else {
            lock(&model.outage).clone_from(&after);
        }
        (before, after)
    }

    /// Whether to send `model` a request now. As a `last_resort`, a cooldown is ignored unless the server asked for it.
    /// After a timeout, the server must first answer a probe.
    pub fn should_try(self: &Arc<Self>, model: &Arc<TrackedModel>, last_resort: bool) -> bool {
        let outages = [
            lock(&self.health).outage.clone(),
            lock(&model.outage).clone(),
        ];
        let bars = |outage: &Outage| {
            Moment::now() < outage.until && (!last_resort || outage.is_requested_by_server())
        };
        !outages.iter().flatten().any(bars)
            && (!outages.iter().flatten().any(Outage::is_timeout) || self.probe(model))
    }

    /// Asks on another thread whether the server is back, so that nobody waits out a second timeout.
    fn probe(self: &Arc<Self>, model: &Arc<TrackedModel>) -> bool {
        let mut health = lock(&self.health);
        if health.answered || health.probing {
            return health.answered;
        }
        let (provider, model) = (self.clone(), model.clone());
        let (done, result) = oneshot::channel();
        let probe = move || {
            let answered = model.client.is_reachable();
            let mut health = lock(&provider.health);
            health.probing = false;
            health.answered = answered;
            if let Some(outage) = &mut health.outage {
                let cooldown = if answered {
                    Duration::ZERO
                } else {
                    provider.runtime.settings.cooldown
                };
                outage.until = Moment::now() + cooldown;
            }
            done.send(answered);
        };
        health.probing = spawn("probe", probe).is_ok();
        drop(health);
        result.recv_timeout(PROBE_WAIT).unwrap_or(false)
    }

    /// Puts `attempt` to `model`, and again after a fault that may pass.
    pub fn try_with_retries(
        &self,
        model: &TrackedModel,
        requester: Requester,
        attempt: Attempt,
    ) -> Result<(), ProviderError> {
        // One that is known to be down gets a single try.
        let retries = if self.outage(model).is_some() {
            0
        } else {
            self.runtime.settings.retries
        };
        let mut done = 0;
        loop {
            let Err(error) = attempt(&model.client) else {
                return Ok(());
            };
            let allowed = done < retries || error == ProviderError::NoTools;
            let Some(delay) = retry_delay(&error, done, fastrand::f64()).filter(|_| allowed) else {
                return Err(error);
            };
            log::debug!(
                "{}: {}; trying again",
                self.title(model, None),
                self.runtime.wording.error(&error)
            );
            (requester.progress)(Progress::Draft(String::new()));
            requester.cancel.sleep(delay)?;
            done += 1;
        }
    }

    /// What the last requests showed. The provider has a problem only if none of its models is free of one.
    pub fn status(&self) -> Json {
        let words = |error: &ProviderError| self.runtime.wording.error(error);
        let settings = &self.runtime.settings;
        let outages: Option<Vec<Outage>> =
            self.chain.iter().map(|model| self.outage(model)).collect();
        let outage = outages.and_then(|all| all.into_iter().min_by_key(|outage| outage.until));
        let refusal = outage
            .iter()
            .map(|it| it.error.clone())
            .find(|it| matches!(it, ProviderError::KeyRefused(_)));
        let describe = |model: &Arc<TrackedModel>| {
            let problem = lock(&model.outage)
                .as_ref()
                .map(|outage| words(&outage.error));
            json!({"name": model.client.model, "problem": problem})
        };
        let capped = self.runtime.cap();
        json!({
            "has_key": settings.has_key(),
            "key_problem": settings.missing_key.map(ProviderError::NoKey).or(refusal).as_ref().map(words),
            "name": settings.name,
            "id": settings.id,
            "url": self.url,
            "local": settings.is_local,
            "healthy": outage.is_none() && settings.missing_key.is_none(),
            "capped": capped.as_ref().map(words),
            "models": self.chain.iter().map(describe).collect::<Json>(),
            "server": settings.supervisor.as_ref().map(|supervisor| supervisor.status()),
            "problem": outage.as_ref().map(|outage| words(&outage.error)),
            "retry_in_s": outage.map(|outage| duration::to_json(outage.until.since(Moment::now()))),
        })
    }
}
