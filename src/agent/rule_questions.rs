//! What the agent does for a rule that asks it something, or starts a routine.

use std::sync::Arc;

use super::{Agent, UserMessage};
use crate::automation::routines::RoutineError;
use crate::automation::rules::RuleExecutor;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Update};
use crate::base::sync::spawn;
use crate::commands::{Command, Error, RequestContext};
use crate::events::{AlertCause, Bus, Event, News, RuleNews};
use crate::messages::routines::not_started_by_rule;
use crate::messages::{Locale, Words, in_english};
use crate::policy::{Sender, audit};

/// The rules' way to the agent.
pub struct RuleQuestions {
    pub agent: Arc<Agent>,
    pub bus: Bus,
}

impl RuleExecutor for RuleQuestions {
    /// Each rule has a conversation of its own, so its questions delay nobody. The answer goes to every channel.
    fn ask(&self, rule: &str, sender: Sender, text: String) {
        let (agent, bus, rule) = (self.agent.clone(), self.bus.clone(), rule.to_string());
        let request = UserMessage {
            sender,
            text,
            asked_at: Moment::now(),
        };
        let respond = move |update| match update {
            Update::Done(Outcome { ok: true, text, .. }) => bus.emit(Event::Rule {
                rule: rule.clone(),
                device: None,
                channel: None,
                news: RuleNews::Answered {
                    rule: rule.clone(),
                    reply: text,
                }
                .into(),
            }),
            Update::Done(Outcome { text, .. }) => bus.emit(Event::Alert {
                cause: AlertCause::Rule,
                device: None,
                news: RuleNews::NotAnswered {
                    rule: rule.clone(),
                    reason: text,
                }
                .into(),
            }),
            Update::Progress(_) => {}
        };
        if let Err(error) = spawn("question", move || {
            agent.submit(request, Cancel::default(), Box::new(respond))
        }) {
            log::warn!("a rule's question was dropped: {error}");
        }
    }

    fn run_routine(&self, sender: Sender, routine: &str) {
        let mut context = RequestContext::for_command(sender);
        let command = Command::run_routine(routine, None);
        let Err(error) = self.agent.executor.execute(&mut context, &command) else {
            return;
        };
        let reason = || not_started_by_rule(context.sender.name(), &error.words());
        match &error {
            // A rule may well fire again while its routine runs.
            Error::Routine(
                RoutineError::AlreadyRunning(..)
                | RoutineError::CoolingDown(..)
                | RoutineError::EmergencyStop,
            ) => self.bus.emit(Event::Refused {
                device: None,
                news: News::Text(reason()),
            }),
            _ => {
                let _locale = Locale::first().enter();
                self.bus.alert(AlertCause::Rule, reason());
            }
        }
    }

    fn audit_refusal(&self, refusal: &News) {
        let _english = in_english();
        audit::record(audit::Kind::Refusal, "a rule", &refusal.words());
    }
}
