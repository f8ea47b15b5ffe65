//! News for whoever listens: states, refusals and alerts.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use crate::base::clock::Moment;
use crate::base::secrets::scrub;
use crate::base::sync::lock;
use crate::base::text::{one_line, shorten};

const ALERTS_KEPT: usize = 8;
/// What a rule or a schedule can notify.
pub const CHAT_SERVICES: [&str; 9] = [
    "telegram",
    "discord",
    "slack",
    "mattermost",
    "matrix",
    "irc",
    "email",
    "signal",
    "whatsapp",
];

/// Why an output changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// A fixed word for programs to match.
    pub kind: &'static str,
    /// Completes "changed by ...".
    pub by: String,
}

impl Cause {
    pub fn new(kind: &'static str, by: &str) -> Self {
        Self {
            kind,
            by: one_line(&shorten(by, 240)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// `state` is `on`, `off`, a number or `unknown`.
    State { device: String, state: String },
    /// An output's pin has changed. It comes just before the [`Self::State`], if there is one.
    Changed {
        device: String,
        state: String,
        cause: Cause,
    },
    /// What guards or holds an output has changed. `status` is an object, and empty if nothing does.
    Guard { device: String, status: Json },
    /// For the broker, now or never.
    Publish { topic: String, payload: String },
    /// What a rule has done, or has to say. With a `channel`, it is for that one alone.
    Rule {
        rule: String,
        device: Option<String>,
        channel: Option<&'static str>,
        text: String,
    },
    /// A schedule's result, for a chat service or for one conversation on it.
    Report {
        to: String,
        text: String,
        /// Whether an alert says the same, so that those who get alerts need not be told.
        alerted: bool,
    },
    /// From the config, by a reload.
    Removed { device: String },
    Refused {
        device: Option<String>,
        reason: String,
    },
    /// Something that a person should know. `cause` is a fixed word for programs to match.
    Alert {
        cause: &'static str,
        device: Option<String>,
        text: String,
    },
    /// Something worth showing in an open chat, such as the end of a timed run.
    Notice {
        device: Option<String>,
        text: String,
    },
}

impl Event {
    pub fn text(&self) -> &str {
        match self {
            Self::State { state: text, .. }
            | Self::Changed { state: text, .. }
            | Self::Guard { device: text, .. }
            | Self::Removed { device: text }
            | Self::Publish { topic: text, .. }
            | Self::Refused { reason: text, .. }
            | Self::Alert { text, .. }
            | Self::Rule { text, .. }
            | Self::Report { text, .. }
            | Self::Notice { text, .. } => text,
        }
    }

    /// The line for an open chat on the channel `here`, if it is worth one.
    pub fn headline(&self, here: &str) -> Option<String> {
        match self {
            Self::Rule { channel, text, .. } => channel
                .is_none_or(|only| only == here)
                .then(|| format!("· {text}")),
            Self::Alert { text, .. } => Some(format!("! {text}")),
            Self::Notice { text, .. } => Some(format!("· {text}")),
            Self::State { .. }
            | Self::Changed { .. }
            | Self::Guard { .. }
            | Self::Removed { .. }
            | Self::Publish { .. }
            | Self::Report { .. }
            | Self::Refused { .. } => None,
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::State { device, state } => {
                json!({"type": "state", "device": device, "state": state})
            }
            Self::Changed {
                device,
                state,
                cause,
            } => {
                json!({"type": "changed", "device": device, "state": state, "cause": cause.kind, "by": cause.by})
            }
            Self::Guard { device, status } => {
                json!({"type": "guard", "device": device, "status": status})
            }
            Self::Publish { topic, payload } => {
                json!({"type": "publish", "topic": topic, "payload": payload})
            }
            Self::Rule {
                rule, device, text, ..
            } => {
                json!({"type": "rule", "rule": rule, "device": device, "text": text})
            }
            Self::Report { to, text, alerted } => {
                json!({"type": "report", "to": to, "text": text, "alerted": alerted})
            }
            Self::Removed { device } => json!({"type": "removed", "device": device}),
            Self::Refused { device, reason } => {
                json!({"type": "refused", "device": device, "reason": reason, "text": reason})
            }
            Self::Alert {
                cause,
                device,
                text,
            } => {
                json!({"type": "alert", "cause": cause, "device": device, "text": text})
            }
            Self::Notice { device, text } => {
                json!({"type": "notice", "device": device, "text": text})
            }
        }
    }
}

/// Returns false to be forgotten.
type Listener = Box<dyn FnMut(&Event) -> bool + Send>;

#[derive(Default)]
struct Inner {
    listeners: Vec<Listener>,
    alerts: VecDeque<(Event, Moment)>,
}

#[derive(Clone, Default)]
pub struct Bus(Arc<Mutex<Inner>>);

impl Bus {
    /// The listener runs inside the gate's lock: it must not block, emit, or call the gate.
    pub fn listen(&self, listener: impl FnMut(&Event) -> bool + Send + 'static) {
        lock(&self.0).listeners.push(Box::new(listener));
    }

    pub fn emit(&self, mut event: Event) {
        if let Event::Alert { text, .. }
        | Event::Notice { text, .. }
        | Event::Rule { text, .. }
        | Event::Report { text, .. }
        | Event::Refused { reason: text, .. } = &mut event
        {
            *text = scrub(text);
        }
        let mut inner = lock(&self.0);
        inner.listeners.retain_mut(|listener| listener(&event));
        if matches!(event, Event::Alert { .. }) {
            if inner.alerts.len() == ALERTS_KEPT {
                inner.alerts.pop_front();
            }
            inner.alerts.push_back((event, Moment::now()));
        }
    }

    pub fn alert(&self, cause: &'static str, text: String) {
        self.emit(Event::Alert {
            cause,
            device: None,
            text,
        });
    }

    /// The latest alerts, oldest first.
    pub fn alerts(&self) -> Vec<Event> {
        self.dated_alerts()
            .into_iter()
            .map(|(alert, _)| alert)
            .collect()
    }

    /// The same, with when each was raised.
    pub fn dated_alerts(&self) -> Vec<(Event, Moment)> {
        lock(&self.0).alerts.iter().cloned().collect()
    }
}
