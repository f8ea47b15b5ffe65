//! One model at the end of an HTTP connection, in any dialect, and what it has taught us about itself.

use std::sync::{Arc, Mutex};

use serde_json::Value as Json;

use super::dialect::{Answer, Ask, merge};
use super::keys::Rotation;
use super::retelling::{Retold, retell};
use super::settings::MAX_TOKENS_FIELDS;
use super::site::Site;
use super::wire::{self, parse, read_text};
use super::{
    BYTES_PER_TOKEN, Caller, Completion, Prompt, Provider, ProviderError, ProviderSettings, history, llamacpp,
};
use crate::base::cancel::Cancel;
use crate::base::message::{Message, Progress};
use crate::base::sync::lock;

/// For a model whose context is not known.
const DEFAULT_ROOM: usize = 256 * 1024;

/// What the server has taught us about itself.
#[derive(Clone, Copy)]
struct Learnt {
    max_tokens_field: &'static str,
    context: Option<usize>,
    bytes_per_token: f64,
    /// The most bytes to send, after an overflow that its figures did not explain.
    room: usize,
    tools: bool,
    thinking: bool,
    /// It takes `stream_options` and cache marks.
    adorned: bool,
    temperature: bool,
    retold: Retold,
}

impl Learnt {
    fn tokens(&self, bytes: usize) -> usize {
        (bytes as f64 / self.bytes_per_token) as usize
    }

    /// How many of the `most` tokens to ask for after `sent` bytes. Some servers refuse a request whose longest answer
    /// would not fit.
    fn answer_tokens(&self, most: usize, sent: usize) -> usize {
        self.context.map_or(most, |context| most.min(context.saturating_sub(self.tokens(sent)).max(context / 4)))
    }
}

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
        let learnt = Learnt {
            max_tokens_field: settings.max_tokens_field,
            context: settings.context,
            bytes_per_token: BYTES_PER_TOKEN,
            room: DEFAULT_ROOM,
            tools: true,
            thinking: true,
            adorned: true,
            temperature: true,
            retold: if settings.entry.signed { Retold::Foreign } else { Retold::None },
        };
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

    fn within_config(&self, context: Option<usize>) -> Option<usize> {
        context.into_iter().chain(self.settings().context).min()
    }

    /// In bytes of prompt, with `max_tokens` left for the answer.
    fn room_beside(&self, max_tokens: usize) -> usize {
        let learnt = *lock(&self.learnt);
        let in_context =
            |tokens: usize| ((tokens - max_tokens.min(tokens / 4)) as f64 * learnt.bytes_per_token) as usize;
        learnt.context.map_or(usize::MAX, in_context).min(learnt.room)
    }

    /// The body, and how many bytes of prompt it holds. `cured` are the faults of this request so far.
    fn encode(&self, prompt: &Prompt, cured: &[ProviderError]) -> (String, usize) {
        let (settings, learnt) = (self.settings(), *lock(&self.learnt));
        let max_tokens = prompt.max_tokens.map_or(settings.max_tokens, |most| most.min(settings.max_tokens));
        let room = self.room_beside(max_tokens);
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
            max_tokens: learnt.answer_tokens(max_tokens, sent),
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
        (body.to_string(), sent)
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
            if !self.learn(&fault, sent, again, caller) || again {
                return Err(fault);
            }
            cured.push(fault);
            previous = body;
        }
    }

    /// Whether the next request will differ in a way that may cure `fault`.
    fn learn(&self, fault: &ProviderError, sent: usize, again: bool, caller: Caller) -> bool {
        let mut learnt = lock(&self.learnt);
        match *fault {
            // A second refusal swaps the name back: the fault was not in the name.
            ProviderError::WrongMaxTokensField => {
                let other = MAX_TOKENS_FIELDS.iter().find(|(name, _)| *name != learnt.max_tokens_field);
                learnt.max_tokens_field = other.map_or(learnt.max_tokens_field, |(name, _)| name);
            }
            ProviderError::Overflow { context, tokens } => {
                let asked = learnt.tokens(sent) + learnt.answer_tokens(self.settings().max_tokens, sent);
                match tokens {
                    Some(tokens) => learnt.bytes_per_token = (sent as f64 / tokens as f64).clamp(0.5, BYTES_PER_TOKEN),
                    // By our estimate it did fit.
                    None if context.is_none_or(|context| asked <= context) => learnt.room = sent / 2,
                    None => {}
                }
                learnt.context = self.within_config(context).or(learnt.context);
            }
            ProviderError::Empty { out_of_tokens: true } if !again => {
                let notice = format!(
                    "{} ran out of its token budget while thinking; asking again without",
                    self.settings().name
                );
                (caller.progress)(Progress::Notice(notice));
            }
            ProviderError::ToolsWhileThinking => learnt.thinking = again,
            ProviderError::FixedTemperature => learnt.temperature = false,
            ProviderError::Unadorned(_) => learnt.adorned = false,
            ProviderError::Unsigned(_) => learnt.retold = Retold::Stale,
            ProviderError::NoTools => {
                learnt.tools = false;
                return false;
            }
            _ => return false,
        }
        true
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
            let mut learnt = lock(&self.learnt);
            learnt.context = self.within_config(properties.context).or(learnt.context);
            offered = properties.tools;
        }
        Ok(self.settings().tools.unwrap_or(offered && lock(&self.learnt).tools))
    }

    fn complete(&self, prompt: &Prompt, caller: Caller) -> Result<Completion, ProviderError> {
        let _occupancy = self.settings().entry.serial.then(|| self.site.take_turn(caller)).transpose()?;
        self.negotiate(prompt, caller)
    }

    fn room(&self) -> usize {
        self.room_beside(self.settings().max_tokens)
    }
}
