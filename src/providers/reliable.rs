//! The chain of providers and their models. It falls back one request at a time, so a turn that has already acted is
//! never replayed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value as Json;

use super::link::{Attempt, Link, Model};
use super::outage::Outage;
use super::routing::{Choice, Routing};
use super::site::Site;
use super::{Provider, ProviderError, ProviderSettings, Requester, Usage};
use crate::base::cancel::Cancelled;
use crate::base::clock::{Moment, Timestamp};
use crate::base::files;
use crate::base::message::Progress;
use crate::base::sync::lock;
use crate::events::{Bus, Event};
use crate::net::http::HttpError;

/// How long one command's timeout warns the commands after it.
const HANGS_KEPT: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub enum ChainError {
    Cancelled,
    /// Each provider's name and fault.
    Exhausted(Vec<String>),
}

impl From<Cancelled> for ChainError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// One model of one provider, in the order of one request.
struct Candidate {
    link: Arc<Link>,
    model: Arc<Model>,
    is_chosen: bool,
    fault: Option<ProviderError>,
}

pub struct ReliableProvider {
    links: Mutex<Vec<Arc<Link>>>,
    routing: Arc<Mutex<Routing>>,
    usage: Arc<Usage>,
    /// Where commands that run without a daemon tell each other which providers hang.
    hangs_file: Option<PathBuf>,
    bus: Bus,
}

impl ReliableProvider {
    pub fn new(
        settings: Vec<ProviderSettings>,
        routing: Routing,
        usage: Usage,
        hangs_file: Option<PathBuf>,
        bus: Bus,
    ) -> Self {
        let (routing, usage) = (Arc::new(Mutex::new(routing)), Arc::new(usage));
        let chain = Self {
            links: Mutex::default(),
            routing,
            usage,
            hangs_file,
            bus,
        };
        chain.reconfigure(settings);
        chain
    }

    /// Leaves the providers, their health and their servers as they are.
    pub fn reroute(&self, routing: Routing) {
        *lock(&self.routing) = routing;
    }

    /// A request in progress goes on with the providers that it began with.
    pub fn reconfigure(&self, settings: Vec<ProviderSettings>) {
        let site = |settings| Site::new(settings, self.routing.clone(), self.usage.clone());
        let links: Vec<_> = settings
            .into_iter()
            .map(|it| Arc::new(Link::new(Arc::new(site(it)))))
            .collect();
        let hangs = self.read_hangs();
        for link in &links {
            if let Some(age) = hangs
                .get(&link.url)
                .map(Timestamp::age)
                .filter(|age| *age < HANGS_KEPT)
            {
                lock(&link.health).outage = Outage::after(
                    &HttpError::TimedOut.into(),
                    None,
                    link.site.settings.cooldown,
                    Moment::now() - age,
                );
            }
        }
        let old = std::mem::replace(&mut *lock(&self.links), links);
        // Outside the lock, and first: a board has no memory for two servers.
        drop(old);
        // Only the daemon has no such file. A command starts its server when it first needs it.
        if self.hangs_file.is_none() {
            self.links()
                .iter()
                .flat_map(|link| &link.site.settings.supervisor)
                .for_each(|own| own.warm());
        }
    }

    fn links(&self) -> Vec<Arc<Link>> {
        lock(&self.links).clone()
    }

    fn settings(&self) -> Vec<ProviderSettings> {
        self.links()
            .iter()
            .map(|link| link.site.settings.clone())
            .collect()
    }

    /// What `choice` stands for now; see [`Routing::resolve`].
    pub fn resolve(&self, choice: &str) -> Result<Choice, String> {
        let providers = self.settings();
        lock(&self.routing).resolve(&providers, choice)
    }

    /// Whether `choice` names local models alone.
    pub fn is_local(&self, choice: &str) -> bool {
        let links = self.links();
        let is_local = |place: usize| {
            links
                .get(place)
                .is_some_and(|link| link.site.settings.is_local)
        };
        self.resolve(choice)
            .is_ok_and(|choice| choice.picks.iter().all(|(place, _)| is_local(*place)))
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
            ask(model).map(|value| answer = Some(value))
        })?;
        answer
            .map(|answer| (name, answer))
            .ok_or(ChainError::Exhausted(Vec::new()))
    }

    fn candidates(&self, choice: Option<&str>) -> Vec<Candidate> {
        let links = self.links();
        let chosen = choice.and_then(|text| {
            self.resolve(text)
                .inspect_err(|why| log::debug!("{why}"))
                .ok()
        });
        let mut picks = chosen.map(|choice| choice.picks).unwrap_or_default();
        let first_usual = picks.len();
        let stays_local = choice.is_some_and(|choice| self.is_local(choice));
        let usual = links
            .iter()
            .enumerate()
            .filter(|(_, link)| !stays_local || link.site.settings.is_local);
        picks.extend(usual.map(|(place, _)| (place, None)));
        let mut list: Vec<Candidate> = Vec::new();
        for (rank, (place, name)) in picks.into_iter().enumerate() {
            let Some(link) = links.get(place) else {
                continue;
            };
            for model in name.map_or_else(|| link.chain.clone(), |name| vec![link.model(&name)]) {
                if !list
                    .iter()
                    .any(|earlier| Arc::ptr_eq(&earlier.model, &model))
                {
                    list.push(Candidate {
                        link: link.clone(),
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
        let mut down: Vec<Arc<Link>> = Vec::new();
        // A cooldown only moves a model to the back: when all the others fail too, it may as well be tried.
        for last_resort in [false, true] {
            for Candidate {
                link,
                model,
                is_chosen,
                fault,
            } in &mut list
            {
                requester.cancel.check()?;
                *fault = fault.take().or_else(|| link.site.cap());
                let is_down = down.iter().any(|other| Arc::ptr_eq(other, link));
                if fault.is_some() || is_down || !link.is_worth_trying(model, last_resort) {
                    continue;
                }
                (requester.progress)(Progress::Waiting(format!(
                    "asking {}",
                    link.title(model, None)
                )));
                let result = link.try_patiently(model, requester, attempt);
                if let Some(cap) = link.site.cap() {
                    self.bus
                        .alert("provider", format!("{} {cap}", link.site.settings.id));
                }
                requester.cancel.check()?;
                self.record(link, model, result.as_ref().err());
                let Err(error) = result else {
                    return Ok(model.remote.name().into());
                };
                (requester.progress)(Progress::Draft(String::new()));
                if *is_chosen {
                    (requester.progress)(Progress::Notice(format!(
                        "{} {error}",
                        link.title(model, Some(&error))
                    )));
                }
                down.extend(error.is_provider_wide().then(|| link.clone()));
                *fault = Some(error);
            }
        }
        let mut faults: Vec<String> = Vec::new();
        for Candidate {
            link, model, fault, ..
        } in list
        {
            let Some(fault) = fault.or_else(|| Some(link.outage(&model)?.error)) else {
                continue;
            };
            let line = format!("{}: {fault}", link.title(&model, Some(&fault)));
            faults.extend((!faults.contains(&line)).then_some(line));
        }
        Err(ChainError::Exhausted(faults))
    }

    fn record(&self, link: &Link, model: &Model, fault: Option<&ProviderError>) {
        let (before, after) = link.record(model, fault);
        let name = link.title(model, fault.or(before.as_ref().map(|outage| &outage.error)));
        match (&before, &after, fault) {
            (None, Some(outage), _) => self
                .bus
                .alert("provider", format!("{name}: {}", outage.error)),
            (_, None, Some(fault)) => self.bus.emit(Event::Notice {
                device: None,
                text: format!("{name}: {fault}"),
            }),
            (Some(_), _, None) => self.bus.emit(Event::Notice {
                device: None,
                text: format!("{name} is back"),
            }),
            _ => {}
        }
        let [was_silent, is_silent] =
            [before, after].map(|outage| outage.is_some_and(|outage| outage.is_silent()));
        if let Some(file) = self.hangs_file.as_ref().filter(|_| was_silent || is_silent) {
            let mut hangs = self.read_hangs();
            hangs.retain(|url, stamp| *url != link.url && stamp.age() < HANGS_KEPT);
            hangs.extend(is_silent.then(|| (link.url.clone(), Timestamp::now())));
            // Losing this costs the next command one timeout, and no more.
            let _ = files::update(file, &serde_json::to_vec(&hangs).unwrap_or_default());
        }
    }

    fn read_hangs(&self) -> BTreeMap<String, Timestamp> {
        let bytes = self
            .hangs_file
            .as_ref()
            .and_then(|file| files::read(file).ok());
        bytes
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// The providers whose prompt cache is worth warming. A fault met through these is not held against them.
    pub fn for_each_llama_server(&self, visit: &dyn Fn(&dyn Provider)) {
        for link in self.links() {
            let settings = &link.site.settings;
            // One that is run on demand would be started by it, and lose the cache when it stops.
            let stays = settings
                .supervisor
                .as_ref()
                .is_none_or(|own| own.launch().idle.is_none());
            if let Some(model) = link
                .chain
                .first()
                .filter(|_| settings.entry.llama_server && stays)
            {
                visit(&model.remote);
            }
        }
    }

    /// What the last requests showed. It asks nobody.
    pub fn status(&self) -> Vec<Json> {
        self.links().iter().map(|link| link.status()).collect()
    }

    /// The tokens spent, by day and provider.
    pub fn usage(&self) -> Json {
        let routing = lock(&self.routing).clone();
        self.usage.report(&routing)
    }
}
