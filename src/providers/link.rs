//! One provider of the chain with its models, and what is known of their health.
//!
//! A fault of the connection or the key is held against the provider. Any other is held against one model alone, as
//! vendors limit, overload and retire each model by itself.

use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::outage::{Outage, retry_delay};
use super::remote::Remote;
use super::site::Site;
use super::{Provider, ProviderError, Requester};
use crate::base::clock::Moment;
use crate::base::duration;
use crate::base::message::Progress;
use crate::base::sync::{lock, spawn};

/// How long a request waits to hear that a silent provider is back. The probe goes on without it.
const PROBE_PATIENCE: Duration = Duration::from_millis(300);
/// Of the models that the config does not name, so many keep what was learnt about them.
const MOST_GUESTS: usize = 16;

pub type Attempt<'a> = &'a mut dyn FnMut(&dyn Provider) -> Result<(), ProviderError>;

#[derive(Default)]
pub struct Health {
    pub outage: Option<Outage>,
    probing: bool,
    /// A probe was answered, so a real request is worth its risk.
    answered: bool,
}

pub struct Model {
    pub remote: Remote,
    outage: Mutex<Option<Outage>>,
}

pub struct Link {
    pub site: Arc<Site>,
    /// Tells two providers of one name apart.
    pub url: String,
    pub health: Mutex<Health>,
    /// The config's, in order. There is at least one, which may have no name.
    pub chain: Vec<Arc<Model>>,
    guests: Mutex<Vec<Arc<Model>>>,
}

fn model(site: &Arc<Site>, name: Option<&str>) -> Arc<Model> {
    Arc::new(Model {
        remote: Remote::new(site.clone(), name),
        outage: Mutex::default(),
    })
}

impl Link {
    pub fn new(site: Arc<Site>) -> Self {
        let mut chain: Vec<_> = site
            .settings
            .models
            .iter()
            .map(|name| model(&site, Some(name)))
            .collect();
        if chain.is_empty() {
            chain.push(model(&site, None));
        }
        Self {
            url: site.settings.server.address.to_string(),
            site,
            health: Mutex::default(),
            chain,
            guests: Mutex::default(),
        }
    }

    pub fn model(&self, name: &str) -> Arc<Model> {
        let mut guests = lock(&self.guests);
        if let Some(known) = self
            .chain
            .iter()
            .chain(&*guests)
            .find(|it| it.remote.model.as_deref() == Some(name))
        {
            return known.clone();
        }
        let new = model(&self.site, Some(name));
        guests.insert(0, new.clone());
        guests.truncate(MOST_GUESTS);
        new
    }

    /// What to call it in a message: with the model, unless that is the only one or makes no difference.
    pub fn title(&self, model: &Model, fault: Option<&ProviderError>) -> String {
        let is_only = matches!(self.chain.as_slice(), [only] if std::ptr::eq(&**only, model));
        match model
            .remote
            .model
            .as_ref()
            .filter(|_| !is_only && !fault.is_some_and(ProviderError::is_provider_wide))
        {
            Some(name) => format!("{}/{name}", self.site.settings.id),
            None => self.site.settings.id.clone(),
        }
    }

    /// The provider's, else the model's.
    pub fn outage(&self, model: &Model) -> Option<Outage> {
        lock(&self.health)
            .outage
            .clone()
            .or_else(|| lock(&model.outage).clone())
    }

    /// Notes how a request went, and returns the outage before and after it.
    pub fn record(
        &self,
        model: &Model,
        fault: Option<&ProviderError>,
    ) -> (Option<Outage>, Option<Outage>) {
        let mut health = lock(&self.health);
        let before = health.outage.take().or(lock(&model.outage).take());
        let cooldown = self.site.settings.cooldown;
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

    pub fn is_worth_trying(self: &Arc<Self>, model: &Arc<Model>, last_resort: bool) -> bool {
        let outages = [
            lock(&self.health).outage.clone(),
            lock(&model.outage).clone(),
        ];
        let bars = |outage: &Outage| {
            Moment::now() < outage.until && (!last_resort || outage.is_demanded())
        };
        !outages.iter().flatten().any(bars)
            && (!outages.iter().flatten().any(Outage::is_silent) || self.probe(model))
    }

    /// Asks on another thread whether the server is back, so that nobody waits out a second timeout.
    fn probe(self: &Arc<Self>, model: &Arc<Model>) -> bool {
        let mut health = lock(&self.health);
        if health.answered || health.probing {
            return health.answered;
        }
        let (link, model, (done, result)) = (self.clone(), model.clone(), sync_channel(1));
        let probe = move || {
            let answered = model.remote.is_reachable();
            let mut health = lock(&link.health);
            (health.probing, health.answered) = (false, answered);
            if let Some(outage) = &mut health.outage {
                outage.until = Moment::now()
                    + if answered {
                        Duration::ZERO
                    } else {
                        link.site.settings.cooldown
                    };
            }
            let _ = done.send(answered);
        };
        health.probing = spawn("probe", probe).is_ok();
        drop(health);
        result.recv_timeout(PROBE_PATIENCE).unwrap_or(false)
    }

    pub fn try_patiently(
        &self,
        model: &Model,
        requester: Requester,
        attempt: Attempt,
    ) -> Result<(), ProviderError> {
        // One that is known to be down gets a single try.
        let retries = if self.outage(model).is_some() {
            0
        } else {
            self.site.settings.retries
        };
        let mut done = 0;
        loop {
            let Err(error) = attempt(&model.remote) else {
                return Ok(());
            };
            let allowed = done < retries || error == ProviderError::NoTools;
            let Some(delay) = retry_delay(&error, done, fastrand::f64()).filter(|_| allowed) else {
                return Err(error);
            };
            log::debug!("{}: {error}; trying again", self.title(model, None));
            (requester.progress)(Progress::Draft(String::new()));
            requester.cancel.sleep(delay)?;
            done += 1;
        }
    }

    /// What the last requests showed. The provider has a problem only if none of its models is free of one.
    pub fn status(&self) -> Json {
        let settings = &self.site.settings;
        let outages: Option<Vec<Outage>> =
            self.chain.iter().map(|model| self.outage(model)).collect();
        let outage = outages.and_then(|all| all.into_iter().min_by_key(|outage| outage.until));
        let refusal = outage
            .iter()
            .map(|it| it.error.clone())
            .find(|it| matches!(it, ProviderError::KeyRefused(_)));
        let describe = |model: &Arc<Model>| {
            let problem = lock(&model.outage)
                .as_ref()
                .map(|outage| outage.error.to_string());
            json!({"name": model.remote.model, "problem": problem})
        };
        let capped = self.site.cap();
        json!({
            "has_key": settings.has_key(),
            "key_problem": settings.missing_key.map(ProviderError::NoKey).or(refusal).map(|error| error.to_string()),
            "name": settings.name,
            "id": settings.id,
            "url": self.url,
            "local": settings.is_local,
            "healthy": outage.is_none() && settings.missing_key.is_none(),
            "capped": capped.map(|cap| cap.to_string()),
            "models": self.chain.iter().map(describe).collect::<Json>(),
            "server": settings.supervisor.as_ref().map(|supervisor| supervisor.status()),
            "problem": outage.as_ref().map(|outage| outage.error.to_string()),
            "retry_in_s": outage.map(|outage| duration::to_json(outage.until.since(Moment::now()))),
        })
    }
}
