//! The chain of providers and their models. It falls back one request at a time, so a turn that has already acted is
//! never replayed.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value as Json;

use super::hangs::HangsFile;
use super::health::{Attempt, TrackedModel, TrackedProvider};
use super::outage::Outage;
use super::routing::{ChoiceError, ModelChoice, Routing};
use super::runtime::ProviderRuntime;
use super::{
    Provider, ProviderError, ProviderNotice, ProviderSettings, ProviderWording, Requester, Usage,
};
use crate::base::cancel::Cancelled;
use crate::base::clock::Moment;

use crate::base::message::Progress;
use crate::base::sync::lock;
use crate::events::AlertCause;
use crate::events::Bus;
use crate::net::http::HttpError;

/// Why no model answered.
#[derive(Debug)]
pub enum ChainError {
    Cancelled,
    /// Every model failed or was passed over. The list is empty if none is set up.
    Exhausted(Vec<ProviderFault>),
}

/// Why one provider or model of the chain gave no answer.
#[derive(Debug, PartialEq)]
pub struct ProviderFault {
    /// The provider's id, with the model's name if the fault is that model's alone and there are others.
    pub provider: String,
    pub error: ProviderError,
}

impl From<Cancelled> for ChainError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// One model of one provider, in the order of one request.
struct Candidate {
    provider: Arc<TrackedProvider>,
    model: Arc<TrackedModel>,
    is_chosen: bool,
    fault: Option<ProviderError>,
}

/// All the configured providers. A request goes to one model after another until one answers.
pub struct ReliableProvider {
    providers: Mutex<Vec<Arc<TrackedProvider>>>,
    routing: Arc<Mutex<Routing>>,
    usage: Arc<Usage>,
    /// `None` in the daemon, which remembers timeouts itself.
    hangs_file: Option<HangsFile>,
    bus: Bus,
    wording: &'static dyn ProviderWording,
}

impl ReliableProvider {
    pub fn new(
        settings: Vec<ProviderSettings>,
        routing: Routing,
        usage: Usage,
        hangs_file: Option<PathBuf>,
        bus: Bus,
        wording: &'static dyn ProviderWording,
    ) -> Self {
        let (routing, usage) = (Arc::new(Mutex::new(routing)), Arc::new(usage));
        let chain = Self {
            providers: Mutex::default(),
            routing,
            usage,
            hangs_file: hangs_file.map(HangsFile),
            bus,
            wording,
        };
        chain.reconfigure(settings);
        chain
    }

    /// Takes new routes and caps. The providers, their health and their servers stay as they are.
    pub fn reroute(&self, routing: Routing) {
        *lock(&self.routing) = routing;
    }

    /// Replaces the providers. A request in progress goes on with those that it began with.
    pub fn reconfigure(&self, settings: Vec<ProviderSettings>) {
        let runtime = |settings| {
            ProviderRuntime::new(
                settings,
                self.routing.clone(),
                self.usage.clone(),
                self.wording,
            )
        };
        let providers: Vec<_> = settings
            .into_iter()
            .map(|it| Arc::new(TrackedProvider::new(Arc::new(runtime(it)))))
            .collect();
        for provider in &providers {
            if let Some(hangs) = &self.hangs_file
                && let Some(age) = hangs.age(&provider.url)
            {
                lock(&provider.health).outage = Outage::after(
                    &HttpError::TimedOut.into(),
                    None,
                    provider.runtime.settings.cooldown,
                    Moment::now() - age,
                );
            }
        }
        let old = std::mem::replace(&mut *lock(&self.providers), providers);
        // This stops the old llama-server. It must come before the new one starts, as a board has no memory for two.
        drop(old);
        // Only the daemon has no such file. A command starts its server when it first needs it.
        if self.hangs_file.is_none() {
            for provider in self.providers() {
                if let Some(supervisor) = &provider.runtime.settings.supervisor {
                    supervisor.warm();
                }
            }
        }
    }

    fn providers(&self) -> Vec<Arc<TrackedProvider>> {
        lock(&self.providers).clone()
    }

    fn settings(&self) -> Vec<ProviderSettings> {
        self.providers()
            .iter()
            .map(|provider| provider.runtime.settings.clone())
            .collect()
    }

    /// What `choice` stands for now; see [`Routing::resolve`].
    pub fn resolve(&self, choice: &str) -> Result<ModelChoice, ChoiceError> {
        let providers = self.settings();
        lock(&self.routing).resolve(&providers, choice)
    }

    /// Whether `choice` names local models alone.
    pub fn is_local(&self, choice: &str) -> bool {
        let providers = self.providers();
        let is_local = |index: usize| {
            providers
                .get(index)
                .is_some_and(|provider| provider.runtime.settings.is_local)
        };
        self.resolve(choice)
            .is_ok_and(|choice| choice.picks.iter().all(|(index, _)| is_local(*index)))
    }

    /// Whether the model that `choice` asks first is one that is not trusted.
    pub fn is_first_checked(&self, choice: Option<&str>) -> bool {
        self.candidates(choice)
            .first()
            .is_some_and(|first| !first.model.client.is_trusted())
    }

    /// The hints, providers and models that the config names.
    pub fn choices(&self) -> Vec<String> {
        let providers = self.settings();
        lock(&self.routing).listed(&providers)
    }

    /// Puts one request to each model in turn, and returns the first answer with its provider's name.
    ///
    /// What `choice` names goes first, and the usual chain stays behind it; one that names nothing is passed over.
    /// Behind a local choice stand only local models, since it may have been made to keep the words at home.
    /// `ask` may run several times, so it must change nothing.
    pub fn ask<T>(
        &self,
        choice: Option<&str>,
        requester: Requester,
        mut ask: impl FnMut(&dyn Provider) -> Result<T, ProviderError>,
    ) -> Result<(String, T), ChainError> {
        let mut answer = None;
        let name = self.first_to_answer(choice, requester, &mut |model| {
            answer = Some(ask(model)?);
            Ok(())
        })?;
        answer
            .map(|answer| (name, answer))
            .ok_or(ChainError::Exhausted(Vec::new()))
    }

    /// The models to try, in order: those that `choice` names, and then the usual chain.
    fn candidates(&self, choice: Option<&str>) -> Vec<Candidate> {
        let providers = self.providers();
        let chosen = choice.map(|text| self.resolve(text));
        if let (Some(text), Some(Err(_))) = (choice, &chosen) {
            log::debug!("the choice {text} names no model, so the usual ones are asked");
        }
        let chosen = chosen.and_then(Result::ok);
        let mut picks = chosen.map(|choice| choice.picks).unwrap_or_default();
        let first_usual = picks.len();
        let stays_local = choice.is_some_and(|choice| self.is_local(choice));
        let usual = providers
            .iter()
            .enumerate()
            .filter(|(_, provider)| !stays_local || provider.runtime.settings.is_local);
        picks.extend(usual.map(|(index, _)| (index, None)));
        let mut list: Vec<Candidate> = Vec::new();
        for (rank, (index, name)) in picks.into_iter().enumerate() {
            let Some(provider) = providers.get(index) else {
                continue;
            };
            for model in name.map_or_else(
                || provider.chain.clone(),
                |name| vec![provider.model(&name)],
            ) {
                if !list
                    .iter()
                    .any(|earlier| Arc::ptr_eq(&earlier.model, &model))
                {
                    list.push(Candidate {
                        provider: provider.clone(),
                        model,
                        is_chosen: rank < first_usual,
                        fault: None,
                    });
                }
            }
        }
        list
    }

    fn first_to_answer(
        &self,
        choice: Option<&str>,
        requester: Requester,
        attempt: Attempt,
    ) -> Result<String, ChainError> {
        let mut list = self.candidates(choice);
        let mut down: Vec<Arc<TrackedProvider>> = Vec::new();
        // A cooldown only moves a model to the back: when all the others fail too, it may as well be tried.
        for last_resort in [false, true] {
            for Candidate {
                provider,
                model,
                is_chosen,
                fault,
            } in &mut list
            {
                requester.cancel.check()?;
                *fault = fault.take().or_else(|| provider.runtime.cap());
                let is_down = down.iter().any(|other| Arc::ptr_eq(other, provider));
                if fault.is_some() || is_down || !provider.should_try(model, last_resort) {
                    continue;
                }
                let asking = self
                    .wording
                    .notice(ProviderNotice::Asking(&provider.title(model, None)));
                (requester.progress)(Progress::Waiting(asking));
                let result = provider.try_with_retries(model, requester, attempt);
                if let Some(cap) = provider.runtime.cap() {
                    self.bus.alert(
                        AlertCause::Provider,
                        self.wording.notice(ProviderNotice::PassedOver(
                            &provider.runtime.settings.id,
                            &cap,
                        )),
                    );
                }
                requester.cancel.check()?;
                self.record(provider, model, result.as_ref().err());
                let Err(error) = result else {
                    return Ok(model.client.name().into());
                };
                (requester.progress)(Progress::Draft(String::new()));
                if *is_chosen {
                    let name = provider.title(model, Some(&error));
                    provider
                        .runtime
                        .notify(requester, ProviderNotice::PassedOver(&name, &error));
                }
                if error.is_provider_wide() {
                    down.push(provider.clone());
                }
                *fault = Some(error);
            }
        }
        let mut faults = Vec::new();
        for Candidate {
            provider,
            model,
            fault,
            ..
        } in list
        {
            let Some(fault) = fault.or_else(|| Some(provider.outage(&model)?.error)) else {
                continue;
            };
            let fault = ProviderFault {
                provider: provider.title(&model, Some(&fault)),
                error: fault,
            };
            if !faults.contains(&fault) {
                faults.push(fault);
            }
        }
        Err(ChainError::Exhausted(faults))
    }

    /// Notes how a request went, and tells of an outage that begins or ends with it.
    fn record(
        &self,
        provider: &TrackedProvider,
        model: &TrackedModel,
        fault: Option<&ProviderError>,
    ) {
        let (before, after) = provider.record(model, fault);
        let name = provider.title(model, fault.or(before.as_ref().map(|outage| &outage.error)));
        match (&before, &after, fault) {
            (None, Some(outage), _) => self.bus.alert(
                AlertCause::Provider,
                self.wording
                    .notice(ProviderNotice::Failed(&name, &outage.error)),
            ),
            (_, None, Some(fault)) => self
                .bus
                .notice(self.wording.notice(ProviderNotice::Failed(&name, fault))),
            (Some(_), _, None) => self
                .bus
                .notice(self.wording.notice(ProviderNotice::Recovered(&name))),
            _ => {}
        }
        let [was_timeout, is_timeout] =
            [before, after].map(|outage| outage.is_some_and(|outage| outage.is_timeout()));
        if let Some(hangs) = &self.hangs_file
            && (was_timeout || is_timeout)
        {
            hangs.record(&provider.url, is_timeout);
        }
    }

    /// The providers whose prompt cache is worth warming. A fault met through these is not held against them.
    pub fn for_each_llama_server(&self, visit: &dyn Fn(&dyn Provider)) {
        for provider in self.providers() {
            let settings = &provider.runtime.settings;
            // One that is run on demand would be started by it, and lose the cache when it stops.
            let stays = settings
                .supervisor
                .as_ref()
                .is_none_or(|own| own.launch().idle.is_none());
            if let Some(model) = provider
                .chain
                .first()
                .filter(|_| settings.entry.llama_server && stays)
            {
                visit(&model.client);
            }
        }
    }

    /// What the last requests showed. It asks nobody.
    pub fn status(&self) -> Vec<Json> {
        self.providers()
            .iter()
            .map(|provider| provider.status())
            .collect()
    }

    /// The tokens spent, by day and provider.
    pub fn usage(&self) -> Json {
        let routing = lock(&self.routing).clone();
        self.usage.report(&routing)
    }
}
