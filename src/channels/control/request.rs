//! What can be sent to the process that owns the hardware.

use serde_json::{Value as Json, json};

use super::listing::ListFormat;
use crate::agent::{StopRequest, stop_request};
use crate::base::message::Arguments;
use crate::commands::{Command, Urgency, rows};
use crate::language::Languages;

/// One request from this machine. It has the owner's role, except for a tool of the MCP server.
pub enum Request {
    Run(Command),
    /// A command whose output has no bound, and is sent a piece at a time.
    List(Command, ListFormat),
    /// A message in words, for the agent.
    Ask {
        text: String,
        conversation: Option<String>,
        bot: Option<String>,
        /// The stop that `text` is. It is not sent, since each side works it out from the languages that it knows.
        stop: Option<StopRequest>,
    },
    /// A call that `pinward mcp` has received. It runs with `mcp.role`.
    Mcp {
        tool: String,
        arguments: Arguments,
    },
    /// Asks for alerts and notices as progress, until the client hangs up.
    Watch,
}

impl Request {
    /// A message in words, which may be a stop in any of the `languages`.
    pub fn ask(
        text: String,
        conversation: Option<String>,
        bot: Option<String>,
        languages: &Languages,
    ) -> Self {
        Self::Ask {
            stop: stop_request(&text, languages),
            text,
            conversation,
            bot,
        }
    }

    /// As far as that can be told without knowing the devices.
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::Run(command) => command.spec().urgency,
            Self::Ask { stop, .. } => match stop {
                Some(StopRequest::EmergencyStop) => Urgency::EmergencyStop,
                Some(StopRequest::Interrupt) => Urgency::Urgent,
                _ => Urgency::Slow,
            },
            // It is not saved for the next start unasked, because `mcp.role` may forbid it.
            Self::Mcp { tool, .. } if rows::Stop.mcp.is_some_and(|stop| stop.name == tool) => {
                Urgency::Urgent
            }
            Self::Mcp { .. } => Urgency::Normal,
            Self::List(..) | Self::Watch => Urgency::Slow,
        }
    }

    /// Whether it is served however many others are in progress.
    pub fn is_urgent(&self) -> bool {
        matches!(self.urgency(), Urgency::EmergencyStop | Urgency::Urgent)
    }

    /// True for an emergency stop. It has the owner's role, so it is never refused.
    pub fn is_emergency_stop(&self) -> bool {
        self.urgency() == Urgency::EmergencyStop
    }

    pub(super) fn to_json(&self) -> Json {
        let (name, fields) = match self {
            Self::Run(command) => return command.to_json(),
            Self::Watch => return "Watch".into(),
            Self::List(command, ListFormat { json, csv, width }) => (
                "List",
                json!({"command": command, "json": json, "csv": csv, "width": width}),
            ),
            Self::Ask {
                text,
                conversation,
                bot,
                ..
            } => (
                "Ask",
                json!({"text": text, "conversation": conversation, "bot": bot}),
            ),
            Self::Mcp { tool, arguments } => ("Mcp", json!({"tool": tool, "arguments": arguments})),
        };
        Json::from_iter([(name, fields)])
    }

    pub(super) fn from_json(json: &Json) -> Option<Self> {
        let text = |fields: &Json, name: &str| fields[name].as_str().map(String::from);
        if json == "Watch" {
            Some(Self::Watch)
        } else if let Some(list) = json.get("List") {
            let width = list["width"].as_u64().unwrap_or(80) as usize;
            let format = ListFormat {
                json: list["json"] == true,
                csv: list["csv"] == true,
                width,
            };
            Some(Self::List(Command::from_json(&list["command"])?, format))
        } else if let Some(ask) = json.get("Ask") {
            Some(Self::Ask {
                text: text(ask, "text")?,
                conversation: text(ask, "conversation"),
                bot: text(ask, "bot"),
                stop: None,
            })
        } else if let Some(call) = json.get("Mcp") {
            Some(Self::Mcp {
                tool: text(call, "tool")?,
                arguments: call["arguments"].as_object()?.clone(),
            })
        } else {
            Command::from_json(json).map(Self::Run)
        }
    }
}
