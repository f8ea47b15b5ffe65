//! The agent's part in the commands that are about conversations and tools.

use std::sync::Arc;

use super::Agent;
use super::dialogue::Dialogue;
use crate::base::message::{Arguments, Message};
use crate::commands::{AgentServices, RequestContext, ToolError};
use crate::devices::Device;
use crate::language::{Languages, Period};
use crate::messages::approvals;
use crate::messages::conversation::{ModelChoice, ModelProblem};
use crate::policy::{Sender, untrusted};
use crate::store::StoreError;
use crate::tools;

impl AgentServices for Agent {
    /// No model is there to read the tool's result, so it is shown to the person.
    fn call_agreed_tool(
        &self,
        context: &mut RequestContext,
        name: &str,
        arguments: &Arguments,
    ) -> bool {
        let result = match self.all_tools(&[]).iter().find(|tool| tool.name() == name) {
            Some(tool) => tools::call(&self.executor, &**tool, arguments, context),
            None => Err(ToolError::Invalid(approvals::tool_is_gone())),
        };
        match result {
            Ok(text) => {
                if let Some(news) = beyond_receipts(&text, context) {
                    context.remark(format!(
                        "{name}:{}",
                        approvals::listing(&untrusted::unfence(news))
                    ));
                }
                true
            }
            Err(ToolError::Held(_)) => false,
            Err(ToolError::Invalid(text) | ToolError::Repeated(text)) => {
                context.failed(format!("{name}: {text}"));
                false
            }
        }
    }

    fn record_answer(&self, conversation: &str, id: &str, answered: &RequestContext, text: &str) {
        if !answered.has_forgotten_a_note {
            let exchange = [
                Message::User(format!("(Request {id} was answered.)")),
                Message::assistant(text),
            ];
            self.past
                .transcribe(conversation, None, &exchange, answered.untrusted_reads > 0);
        }
    }

    fn read_period(&self, text: &str) -> Option<Period> {
        self.plain.reader().sentence(text).period()
    }

    fn is_supply(&self, device: &Device) -> bool {
        self.plain.reader().sentence(&device.name).is_supply(device)
    }

    fn languages(&self) -> Arc<Languages> {
        self.settings.get().languages.clone()
    }

    fn clear_conversation(&self, conversation: &str, erase: bool) -> Result<(), StoreError> {
        self.dialogues.save(conversation, &Dialogue::default());
        self.past.clear(conversation, erase)
    }

    fn choose_model(
        &self,
        sender: &Sender,
        name: Option<&str>,
    ) -> Result<ModelChoice, ModelProblem> {
        self.models.choose(sender, name)
    }

    fn query_rewriting(&self, conversation: &str, on: Option<bool>) -> Result<bool, StoreError> {
        self.past.query_rewriting(conversation, on)
    }
}

/// What a tool's `result` says that its receipts do not.
fn beyond_receipts<'a>(result: &'a str, context: &RequestContext) -> Option<&'a str> {
    if context
        .receipts
        .iter()
        .any(|receipt| result.ends_with(receipt.text()))
    {
        return None;
    }
    let is_receipt = |line: &str| {
        context
            .receipts
            .iter()
            .any(|receipt| receipt.text() == line)
    };
    Some(
        result
            .split_once('\n')
            .filter(|(first, _)| is_receipt(first))
            .map_or(result, |(_, rest)| rest),
    )
}
