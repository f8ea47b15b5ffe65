//! `pushover` and `ntfy`: a message to the owner's phone. A model chooses the words, and never the receiver.

use std::sync::Arc;

use serde_json::json;

use super::{Executor, Need, RequestContext, Tool, ToolError, Toolkit, given, required};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::quoted;
use crate::net::push::{LONGEST_MESSAGE, Priority, Push, Undelivered};
use crate::policy::Sender;

/// A tool for each push service in the config.
pub struct PushToolkit(pub Vec<Push>);

impl Toolkit for PushToolkit {
    fn keys(&self) -> &'static [&'static str] {
        &["pushover", "ntfy"]
    }

    fn tools(&self, executor: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        self.0
            .iter()
            .map(|push| Arc::new(PushTool(push.clone(), executor.clone())) as Arc<dyn Tool>)
            .collect()
    }
}

struct PushTool(Push, Arc<Executor>);

impl Tool for PushTool {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "message": {"type": "string"},
            "title": {"type": "string"},
            "priority": {"type": "string", "enum": Priority::NAMES.map(|(name, _)| name)},
        });
        ToolSpec::new(
            self.0.name,
            "Send a notification to the owner's phone.",
            properties,
            &["message"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        Need::send("").is_possible(&self.1, sender)
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let given = |name| given(arguments, name);
        let message = required(arguments, "message")?;
        if message.trim().is_empty() || message.len() > LONGEST_MESSAGE {
            return Err(ToolError::Invalid(format!(
                "a message has 1 to {LONGEST_MESSAGE} bytes"
            )));
        }
        let priority = match given("priority").as_deref().unwrap_or("normal") {
            "low" | "-1" => Priority::Low,
            "normal" | "default" => Priority::Normal,
            "high" | "1" => Priority::High,
            _ => {
                return Err(ToolError::Invalid(
                    "the priority is low, normal or high".into(),
                ));
            }
        };
        let sent = format!("Sent by {}: {}", self.0.name, quoted(&message));
        context
            .permit(Need::send(format!("A notification by {}", self.0.name)).showing(&message))?;
        Ok(
            match self.0.send(
                &given("title").unwrap_or("Pinward".into()),
                &message,
                priority,
                &context.cancel,
            ) {
                Ok(()) => context.did(sent),
                Err(Undelivered::Outage(why) | Undelivered::Refused(why)) => {
                    context.failed(format!("The notification was not sent: {why}"))
                }
            },
        )
    }
}
