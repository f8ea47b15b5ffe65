//! One model at the end of an HTTP connection, in any dialect.

use std::sync::{Arc, Mutex};

use serde_json::Value as Json;

use super::dialect::{Answer, Ask, merge};
use super::keys::Rotation;
use super::learnt::Learnt;
use super::retelling::{Retold, retell};
use super::site::Site;
use super::wire::{self, parse, read_text};
use super::{Caller, Completion, Prompt, Provider, ProviderError, ProviderSettings, history, llamacpp};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Message, Progress};
use crate::base::sync::lock;

pub struct Remote {
    site: Arc<Site>,
    pub(super) model: Option<String>,
    /// Marks the calls that it makes: a signature is good for one model of one vendor.
    author: String,
    keys: Rotation,
    learnt: Mutex<Learnt>,
}

impl Remote {
    pub fn new(site: Arc<Site>, model: Option<&str>) -> Self {
        let settings = &site.settings;
        let learnt = Learnt::new(settings);
        let author = format!("{} {} {}", settings.name, settings.server.address, model.unwrap_or_default());
        Self { site, model: model.map(String::from), author, keys: Rotation::default(), learnt: Mutex::new(learnt) }
    }

    pub(super) fn settings(&self) -> &ProviderSettings {
        &self.site.settings
    }

    pub(super) fn get(&self, path: &str, cancel: &Cancel) -> Result<Json, ProviderError> {
        let (settings, mut page) = (self.settings(), Json::Null);
        self.keys.run(settings, &mut |key| {
            wire::exchange(settings, key, path, None, cancel, &mut |response| {
                parse(&read_text(response.body, settings.server.timeout)?).map(|found| page = found)
            })
        })?;
        Ok(page)
    }

    /// Whether the server answers at all. It spends no tokens.
    pub(super) fn is_reachable(&self) -> bool {
        let settings = self.settings();
        let (_, path) = settings.dialect.models(&settings.server.address, &settings.base);
        let answer = wire::exchange(settings, settings.keys.first(), &path, None, &Cancel::default(), &mut |_| Ok(()));
        !matches!(answer, Err(ProviderError::Http(_)))
    }

    /// The body, and how many bytes of prompt it holds. `cured` are the faults of this request so far.
    fn encode(&self, prompt: &Prompt, cured: &[ProviderError]) -> (String, usize) {
        let (settings, learnt) = (self.settings(), *lock(&self.learnt));
        let max_tokens = prompt.max_tokens.map_or(settings.max_tokens, |most| most.min(settings.max_tokens));
        let now = Moment::now();
        let room = learnt.size.room_beside(max_tokens, now);
        let (tools, fixed) = history::tools_that_fit(prompt, room);
        let messages = history::prepare(prompt.messages, room.saturating_sub(fixed), &self.author);
        // Some vendors take no calls in a request that offers no tools.
        let all_retold = tools.is_empty() || cured.iter().any(|it| matches!(it, ProviderError::Unsigned(_)));
        let messages = retell(messages, if all_retold { Retold::All } else { learnt.retold });
        let sent = fixed + history::size(&messages);
        let mut body = settings.dialect.encode(&Ask {
            entry: &settings.entry,
            model: self.model.as_deref(),
            system: prompt.system,
            messages: &messages,
            tools,
            max_tokens: learnt.size.answer_tokens(max_tokens, sent, now),
            max_tokens_field: learnt.max_tokens_field,
            temperature: prompt.temperature.filter(|_| learnt.temperature),
            // Writing to the cache costs more than not, and a request with a limit of its own is never followed up.
            cache: settings.cache && learnt.adorned && prompt.max_tokens.is_none(),
            count: learnt.adorned && !settings.entry.no_options,
        });
        let grammar = prompt.grammar.filter(|_| settings.entry.llama_server);
        if let Some(grammar) = grammar {
            body["grammar"] = grammar.into();
        }
        if !learnt.thinking || cured.contains(&ProviderError::Empty { out_of_tokens: true }) || grammar.is_some() {
            merge(&mut body, &serde_json::from_str(settings.entry.thinking_off).unwrap_or_default());
        }
        (serde_json::to_string(&body).unwrap_or_default(), sent)
    }

    /// One request of `sent` bytes of prompt, with as many keys as it takes. An answer that breaks off is paid for too.
    fn post(&self, body: &str, sent: usize, prompt: &Prompt, caller: Caller) -> Result<Answer, ProviderError> {
        let (settings, mut answer) = (self.settings(), Answer::default());
        let path = settings.dialect.endpoint(&settings.base, self.model.as_deref().unwrap_or_default());
        self.keys.run(settings, &mut |key| {
            answer = Answer::default();
            let result = wire::exchange(settings, key, &path, Some(body), caller.cancel, &mut |response| {
                wire::receive(settings, key, response, prompt, caller, &mut answer)
            });
            self.site.count(&answer, sent);
            result
        })?;
        if settings.entry.think_tags && answer.text.contains("</think>") {
            answer.kept.insert("content".into(), answer.text.as_str().into());
        }
        answer.fault.take().map_or(Ok(answer), Err)
    }

    /// One request, and once more for each kind of fault that a changed request can cure.
    fn negotiate(&self, prompt: &Prompt, caller: Caller) -> Result<Completion, ProviderError> {
        let mut cured: Vec<ProviderError> = Vec::new();
        let mut previous = String::new();
        loop {
            let out_of_tokens = ProviderError::Empty { out_of_tokens: true };
            let (body, sent) = self.encode(prompt, &cured);
            if let Some(fault) = cured.pop_if(|_| body == previous) {
                return Err(fault);
            }
            let fault = match llamacpp::once_loaded(self, caller, || self.post(&body, sent, prompt, caller)) {
                Ok(answer) => {
                    lock(&self.learnt).size.fitted(sent);
                    let empty = ProviderError::Empty { out_of_tokens: answer.out_of_tokens };
                    let is_cut = answer.out_of_tokens && prompt.grammar.is_none();
                    let mut completion = answer.complete(prompt.tools, &self.author);
                    if is_cut && !completion.text.is_empty() {
                        completion.text += " [cut off at the token limit]";
                    }
                    // After its tools have run, a model may well have nothing to add.
                    let may_be_silent =
                        matches!(prompt.messages.last(), Some(Message::Result { .. })) && empty != out_of_tokens;
                    if may_be_silent || !completion.text.is_empty() || !completion.proposals.is_empty() {
                        return Ok(completion);
                    }
                    empty
                }
                // This server knows no way to turn thinking off.
                Err(ProviderError::Rejected(_) | ProviderError::Unsigned(_)) if cured.contains(&out_of_tokens) => {
                    return Err(out_of_tokens);
                }
                Err(fault) => fault,
            };
            let again = cured.iter().any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&fault));
            if !lock(&self.learnt).learn(&fault, sent, self.settings().max_tokens, again, Moment::now()) || again {
                return Err(fault);
            }
            if fault == out_of_tokens {
                let notice =
                    format!("{} ran out of its token budget while thinking; asking again without", self.name());
                (caller.progress)(Progress::Notice(notice));
            }
            cured.push(fault);
            previous = body;
        }
    }
}

impl Provider for Remote {
    fn name(&self) -> &str {
        &self.settings().name
    }

    fn has_tools(&self, caller: Caller) -> Result<bool, ProviderError> {
        let mut offered = true;
        if self.settings().entry.llama_server {
            let properties = llamacpp::once_loaded(self, caller, || llamacpp::properties(self, caller))?;
            lock(&self.learnt).size.hear_context(properties.context);
            offered = properties.tools;
        }
        Ok(self.settings().tools.unwrap_or(offered && lock(&self.learnt).takes_tools(Moment::now())))
    }

    fn complete(&self, prompt: &Prompt, caller: Caller) -> Result<Completion, ProviderError> {
        let _occupancy = self.settings().entry.serial.then(|| self.site.take_turn(caller)).transpose()?;
        self.negotiate(prompt, caller)
    }

    fn room(&self) -> usize {
        lock(&self.learnt).size.room_beside(self.settings().max_tokens, Moment::now())
    }
}
