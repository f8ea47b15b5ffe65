//! An order with a condition becomes a proposed rule, where that needs no model.

use super::Agent;
use super::direct::by_id;
use crate::language::{Intent, Trust, Understanding};
use crate::tools::{Mistake, Receipt, RequestContext};

impl Agent {
    /// Whether `text` was such an order.
    pub(super) fn propose_as_rule(&self, text: &str, context: &mut RequestContext) -> bool {
        let Some(rule) = self
            .controls
            .rules
            .translate(text, &|order| self.as_actions(order))
        else {
            return false;
        };
        if let Err(Mistake::Invalid(text)) = self.controls.propose_rule(&rule, context) {
            self.controls.approvals.change_topic(&context.sender);
            context.record(Receipt::Deed { ok: false, text });
        }
        true
    }

    fn as_actions(&self, order: &str) -> Option<String> {
        let reader = self.reader();
        let action = |intent| match intent {
            Intent::Set {
                device,
                value,
                hold,
            } => Some(by_id(device, &value, hold)),
            _ => None,
        };
        let Understanding::Do {
            intents,
            trust: Trust::Plain,
        } = reader.sentence(order).stored().understand(&[])
        else {
            return None;
        };
        Some(
            intents
                .into_iter()
                .map(action)
                .collect::<Option<Vec<_>>>()?
                .join(" and "),
        )
    }
}
