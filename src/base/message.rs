//! The parts of a conversation, in no vendor's dialect.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// The arguments of a tool call, by name.
pub type Arguments = Map<String, Json>;

/// A model's call of a tool, as a conversation keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Our own id. Models leave ids empty or reuse them, and vendors refuse each other's.
    pub id: String,
    pub name: String,
    pub arguments: Arguments,
    /// Which model made the call, and the signatures and reasoning that it wants back. No other model is sent them.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub opaque: Json,
}

/// One message of a conversation with a model.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    Assistant { text: String, calls: Vec<ToolCall> },
    Result { call_id: String, text: String },
}

impl Message {
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant {
            text: text.into(),
            calls: Vec::new(),
        }
    }

    pub fn calls(&self) -> &[ToolCall] {
        if let Self::Assistant { calls, .. } = self {
            calls
        } else {
            &[]
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::User(text) | Self::Assistant { text, .. } | Self::Result { text, .. } => text,
        }
    }
}

/// A tool as a model sees it. `parameters` is a JSON schema.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Json,
}

impl ToolSpec {
    /// `properties` is an object with the schema of each argument.
    pub fn new(name: &str, description: &str, properties: Json, required: &[&str]) -> Self {
        let mut parameters = serde_json::json!({"type": "object"});
        parameters["properties"] = properties;
        if !required.is_empty() {
            parameters["required"] = required.into();
        }
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
        }
    }

    /// The bytes that it adds to a prompt, with an allowance for its name and framing.
    pub fn size(&self) -> usize {
        self.description.len()
            + serde_json::to_string(&self.parameters).map_or(0, |text| text.len())
            + 80
    }
}

/// What a person can be shown before the reply is ready. A slow reader may miss some.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// The reply will take a while, and this is what it waits for. Each replaces the one before.
    Waiting(String),
    /// Why it takes longer than usual.
    Notice(String),
    /// The whole reply so far. It usually extends the last draft, but a retry can take words back.
    Draft(String),
}

/// The answer to a command or a request, for a person and for a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ok: bool,
    pub text: String,
    pub json: Json,
}

impl Outcome {
    pub fn done(text: impl Into<String>, json: Json) -> Self {
        Self {
            ok: true,
            text: text.into(),
            json,
        }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        let text = super::secrets::scrub(&reason.into());
        Self {
            ok: false,
            json: serde_json::json!({"ok": false, "error": text}),
            text,
        }
    }
}

/// Any number of `Progress`, then one `Done`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Update {
    Progress(Progress),
    Done(Outcome),
}

/// Where a request's updates go. It is called from the thread that does the work.
pub type Respond = Box<dyn Fn(Update) + Send>;
