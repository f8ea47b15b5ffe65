//! One model at the end of an HTTP connection, in any dialect.

mod fitting;
mod keys;
mod learnt;
mod llamacpp;
mod retelling;
pub mod truncating;

use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value as Json;

use self::keys::KeyRotation;
use self::learnt::LearntQuirks;
use self::retelling::{CallsAsText, retell};
use self::truncating::{TruncatingServer, USUAL_CONTEXT};
use super::dialects::responses::Responses;
use super::dialects::{ChatRequest, Format, StreamedAnswer};
use super::exchange::{self, parse, read_text};
use super::runtime::ProviderRuntime;
use super::{
    Completion, Prompt, Provider, ProviderError, ProviderNotice, ProviderSettings, Requester,
};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::Message;
use crate::base::sync::lock;

const OUT_OF_TOKENS: ProviderError = ProviderError::Empty {
    out_of_tokens: true,
};

/// A request, ready to send.
struct Encoded<'a> {
    format: &'a dyn Format,
    path: String,
    body: String,
    /// The bytes of prompt that it holds.
    sent: usize,
}

/// The [`Provider`] for one model on one server. It fits each prompt to the model, and when the server refuses a
/// request for a reason that can be mended, it sends a mended one.
pub struct ModelClient {
    runtime: Arc<ProviderRuntime>,
    pub model: Option<String>,
    /// Identifies this model in the calls that it makes, because a call's signature is good for one model of one
    /// vendor.
    author: String,
    truncating_server: OnceLock<TruncatingServer>,
    /// The size of the context that the truncating server last reported.
    reported_context: Mutex<Option<usize>>,
    keys: KeyRotation,
    learnt: Mutex<LearntQuirks>,
}

impl ModelClient {
    pub fn new(runtime: Arc<ProviderRuntime>, model: Option<&str>) -> Self {
        let settings = &runtime.settings;
        let learnt = LearntQuirks::new(settings);
        let author = format!(
            "{} {} {}",
            settings.name,
            settings.server.address,
            model.unwrap_or_default()
        );
        let truncating_server = TruncatingServer::find(
            &settings.name,
            &settings.server.address,
            model.unwrap_or_default(),
        );
        Self {
            runtime,
            model: model.map(String::from),
            author,
            truncating_server: truncating_server.map(OnceLock::from).unwrap_or_default(),
            reported_context: Mutex::default(),
            keys: KeyRotation::default(),
            learnt: Mutex::new(learnt),
        }
    }

    pub fn settings(&self) -> &ProviderSettings {
        &self.runtime.settings
    }

    /// A page of the server's own API, which lies beside `/v1`. With a `body`, it is a POST.
    pub fn native_api(
        &self,
        path: &str,
        body: Option<&str>,
        cancel: &Cancel,
    ) -> Result<Json, ProviderError> {
        let (settings, mut page) = (self.settings(), Json::Null);
        let path = format!("{}{path}", settings.base.trim_end_matches("/v1"));
        self.keys.run(&self.runtime, &mut |key| {
            exchange::exchange(settings, key, &path, body, cancel, &mut |response| {
                page = parse(&read_text(response.body, settings.server.timeout)?)?;
                Ok(())
            })
        })?;
        Ok(page)
    }

    /// Whether the server answers at all. It spends no tokens.
    pub fn is_reachable(&self) -> bool {
        let settings = self.settings();
        let (_, path) = settings
            .dialect
            .models(&settings.server.address, &settings.base);
        let answer = exchange::exchange(
            settings,
            settings.keys.first(),
            &path,
            None,
            &Cancel::default(),
            &mut |_| Ok(()),
        );
        !matches!(answer, Err(ProviderError::Http(_)))
    }

    /// Writes the request for `prompt`. `cured` lists the faults that earlier tries of it have met.
    fn encode(
        &self,
        prompt: &Prompt,
        cured: &[ProviderError],
    ) -> Result<Encoded<'_>, ProviderError> {
        let (settings, learnt) = (self.settings(), *lock(&self.learnt));
        let max_tokens = prompt
            .max_tokens
            .map_or(settings.max_tokens, |most| most.min(settings.max_tokens));
        let now = Moment::now();
        let room = learnt.size.room_beside(max_tokens, now);
        let (tools, fixed) = fitting::tools_that_fit(prompt, room);
        let mut messages =
            fitting::prepare(prompt.messages, room.saturating_sub(fixed), &self.author);
        if self.truncating_server.get().is_some() {
            let excess = (fixed + fitting::size(&messages)).saturating_sub(room);
            fitting::shorten_results(&mut messages, excess);
        }
        // Some vendors take no calls in a request that offers no tools.
        let all_retold = tools.is_empty()
            || cured
                .iter()
                .any(|it| matches!(it, ProviderError::Unsigned(_)));
        let messages = retell(
            messages,
            if all_retold {
                CallsAsText::All
            } else {
                learnt.retold
            },
        );
        let sent = fixed + fitting::size(&messages);
        if self.truncating_server.get().is_some() && learnt.size.surely_overflows(sent, now) {
            return Err(ProviderError::Overflow {
                context: learnt.size.context(),
                tokens: None,
            });
        }
        let (dialect, model) = (
            &*settings.dialect,
            self.model.as_deref().unwrap_or_default(),
        );
        let (format, path): (&dyn Format, _) = match dialect.responses_endpoint(&settings.base) {
            Some(path) if learnt.uses_responses(now) => (&Responses, path),
            _ => (dialect, dialect.endpoint(&settings.base, model)),
        };
        let mut body = format.encode(&ChatRequest {
            entry: &settings.entry,
            model: self.model.as_deref(),
            system: prompt.system,
            messages: &messages,
            tools,
            max_tokens: learnt.size.answer_tokens(max_tokens, sent, now),
            max_tokens_field: learnt.max_tokens_field,
            temperature: prompt.temperature.filter(|_| learnt.temperature),
            // Writing to the cache costs more than not, and a request with a limit of its own is never followed up.
            cache: settings.cache && learnt.takes_extras && prompt.max_tokens.is_none(),
            extras: learnt.takes_extras && !settings.entry.no_options,
        });
        // OpenAI may store chat completions too, by a setting of the account.
        if settings.prefers_responses {
            body["store"] = false.into();
        }
        // Allowed several calls, a small model goes on through all the devices until it runs out of tokens.
        if settings.entry.llama_server && !tools.is_empty() && !self.is_trusted() {
            body["parallel_tool_calls"] = false.into();
        }
        let grammar = prompt.grammar.filter(|_| settings.entry.llama_server);
        if let Some(grammar) = grammar {
            body["grammar"] = grammar.into();
        }
        if (!learnt.thinking || cured.contains(&OUT_OF_TOKENS) || grammar.is_some())
            && let Some(members) = settings.entry.thinking_limit(learnt.refused_limits)
        {
            format.limit_thinking(&mut body, &members);
        }
        Ok(Encoded {
            format,
            path,
            body: serde_json::to_string(&body).unwrap_or_default(),
            sent,
        })
    }

    /// Sends one request, with as many keys as it takes. Its tokens are counted even if the answer breaks off, because
    /// the vendor charges for them.
    fn post(
        &self,
        request: &Encoded,
        prompt: &Prompt,
        requester: Requester,
    ) -> Result<StreamedAnswer, ProviderError> {
        let (settings, mut answer) = (self.settings(), StreamedAnswer::default());
        self.keys.run(&self.runtime, &mut |key| {
            answer = StreamedAnswer::default();
            let result = exchange::exchange(
                settings,
                key,
                &request.path,
                Some(&request.body),
                requester.cancel,
                &mut |response| {
                    exchange::receive(
                        request.format,
                        settings.server.timeout,
                        key,
                        response,
                        prompt,
                        requester,
                        &mut answer,
                    )
                },
            );
            self.runtime.count(&answer, request.sent);
            result
        })?;
        if settings.entry.think_tags && answer.text.contains("</think>") {
            answer
                .kept
                .insert("content".into(), answer.text.as_str().into());
        }
        answer.fault.take().map_or(Ok(answer), Err)
    }

    /// Asks a truncating server for the size of its context. Asking may load the model. A model with no tools is sent
    /// little, and often nothing, so its server is not asked.
    fn learn_context(&self, has_tools: bool, requester: Requester) -> Result<(), ProviderError> {
        if let Some(server) = self.truncating_server.get() {
            let known = *lock(&self.reported_context);
            let told = if has_tools {
                server.context(self, known, requester)?
            } else {
                None
            };
            *lock(&self.reported_context) = told;
            let size = &mut lock(&self.learnt).size;
            size.note_context(told.or(size.context()).or(Some(USUAL_CONTEXT)));
        }
        Ok(())
    }

    /// Passes `answer` on, unless the server must have truncated its prompt. An Ollama under another name and port is
    /// first recognised by its answer, so that first prompt was not fitted to its context.
    fn unless_truncated(
        &self,
        answer: StreamedAnswer,
        sent: usize,
        requester: Requester,
    ) -> Result<StreamedAnswer, ProviderError> {
        let (address, model) = (
            &self.settings().server.address,
            self.model.as_deref().unwrap_or_default(),
        );
        let found =
            TruncatingServer::find("ollama", address, model).filter(|_| answer.is_from_ollama);
        if found.is_some_and(|server| self.truncating_server.set(server).is_ok()) {
            self.learn_context(true, requester)?;
            let size = lock(&self.learnt).size;
            if size.surely_overflows(sent, Moment::now()) {
                return Err(ProviderError::Overflow {
                    context: size.context(),
                    tokens: None,
                });
            }
        }
        Ok(answer)
    }

    /// What the model said to a prompt of `sent` bytes, unless that is nothing.
    fn take_answer(
        &self,
        answer: StreamedAnswer,
        sent: usize,
        prompt: &Prompt,
    ) -> Result<Completion, ProviderError> {
        let mut learnt = lock(&self.learnt);
        learnt.size.fitted(sent);
        if self.truncating_server.get().is_some() {
            learnt.size.note_token_count(
                sent,
                answer.tokens.input.try_into().unwrap_or(0),
                Moment::now(),
            );
        }
        drop(learnt);
        let out_of_tokens = answer.out_of_tokens;
        let mut completion = answer.complete(prompt.tools, &self.author);
        if out_of_tokens && prompt.grammar.is_none() && !completion.text.is_empty() {
            completion.text += &self.runtime.wording.notice(ProviderNotice::CutOff);
        }
        // After its tools have run, a model may well have nothing to add.
        let may_be_silent =
            matches!(prompt.messages.last(), Some(Message::Result { .. })) && !out_of_tokens;
        if may_be_silent || !completion.text.is_empty() || !completion.proposals.is_empty() {
            Ok(completion)
        } else {
            Err(ProviderError::Empty { out_of_tokens })
        }
    }

    /// After one way to limit thinking was refused, moves on to the next. With none left, it starts over for next time.
    fn try_next_thinking_limit(&self) -> bool {
        let mut learnt = lock(&self.learnt);
        learnt.refused_limits += 1;
        let is_left = self
            .settings()
            .entry
            .thinking_limit(learnt.refused_limits)
            .is_some();
        if !is_left {
            learnt.refused_limits = 0;
            learnt.thinking = true;
        }
        is_left
    }

    /// One request, and once more for each kind of fault that a changed request can cure.
    fn negotiate(
        &self,
        prompt: &Prompt,
        requester: Requester,
    ) -> Result<Completion, ProviderError> {
        let mut cured: Vec<ProviderError> = Vec::new();
        let mut previous = String::new();
        loop {
            let request = self.encode(prompt, &cured)?;
            // If the cure has changed nothing in the request, sending it would only bring the same fault.
            if let Some(fault) = cured.pop_if(|_| request.body == previous) {
                return Err(fault);
            }
            let answer =
                llamacpp::once_loaded(self, requester, || self.post(&request, prompt, requester));
            let answer =
                answer.and_then(|answer| self.unless_truncated(answer, request.sent, requester));
            let mut fault =
                match answer.and_then(|answer| self.take_answer(answer, request.sent, prompt)) {
                    Ok(completion) => return Ok(completion),
                    Err(fault) => fault,
                };
            // The limit on thinking is our own setting, so the person hears of the fault that it was meant to cure.
            let cause = cured
                .last()
                .filter(|it| [OUT_OF_TOKENS, ProviderError::ToolsWhileThinking].contains(it));
            if let (Some(cause), ProviderError::Rejected(_) | ProviderError::Unsigned(_)) =
                (cause, &fault)
            {
                if self.try_next_thinking_limit() {
                    continue;
                }
                return Err(cause.clone());
            }
            let mut learnt = lock(&self.learnt);
            if matches!(fault, ProviderError::WantsResponses(_))
                && learnt.lacks_responses(Moment::now())
            {
                fault = ProviderError::ToolsWhileThinking;
            }
            let again = cured
                .iter()
                .any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&fault));
            if !learnt.learn(
                &fault,
                request.sent,
                self.settings().max_tokens,
                again,
                Moment::now(),
            ) || again
            {
                return Err(fault);
            }
            drop(learnt);
            if fault == OUT_OF_TOKENS {
                self.runtime
                    .notify(requester, ProviderNotice::ThinkingLess(self.name()));
            }
            cured.push(fault);
            previous = request.body;
        }
    }
}

impl Provider for ModelClient {
    fn name(&self) -> &str {
        &self.settings().name
    }

    fn has_tools(&self, requester: Requester) -> Result<bool, ProviderError> {
        let mut offered = true;
        if self.settings().entry.llama_server {
            let properties =
                llamacpp::once_loaded(self, requester, || llamacpp::properties(self, requester))?;
            lock(&self.learnt).size.note_context(properties.context);
            offered = properties.tools;
        }
        let learnt = *lock(&self.learnt);
        let has_tools = self
            .settings()
            .tools
            .unwrap_or(offered && learnt.takes_tools(Moment::now()));
        self.learn_context(has_tools, requester)?;
        Ok(has_tools)
    }

    fn is_trusted(&self) -> bool {
        // Ollama under another name is known by its port, or else by its first answer.
        let is_known_server = self.truncating_server.get().is_some();
        let settings = self.settings();
        settings
            .trusted
            .unwrap_or(!settings.is_self_hosted() && !is_known_server)
    }

    fn takes_grammars(&self) -> bool {
        self.settings().entry.llama_server
    }

    fn complete(&self, prompt: &Prompt, requester: Requester) -> Result<Completion, ProviderError> {
        let _turn = self
            .settings()
            .entry
            .serial
            .then(|| self.runtime.wait_for_turn(requester))
            .transpose()?;
        self.negotiate(prompt, requester)
    }

    fn room(&self) -> usize {
        lock(&self.learnt)
            .size
            .room_beside(self.settings().max_tokens, Moment::now())
    }
}
