//! What rules need of the rest: the agent for their questions, and a way to edit them with no daemon.

use std::sync::Arc;

use super::Failure;
use super::host::database_alone;
use super::settings::Settings;
use crate::agent::{Agent, Request};
use crate::automation::rules::{RuleExecutor, Rules};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Update};
use crate::base::sync::spawn;
use crate::config::Home;
use crate::events::AlertCause;
use crate::events::Event;
use crate::events::News;
use crate::events::RuleNews;
use crate::messages::Words;
use crate::policy::{Sender, audit};
use crate::store::{History, RuleStore};
use crate::tools::adapters::RuleCommand;

/// It needs no hardware, so it takes none.
pub fn run_alone(command: &RuleCommand, owner: &Sender, home: &Home) -> Result<Outcome, Failure> {
    let (settings, database) = (
        Settings::load(home)?,
        database_alone(home, matches!(command, RuleCommand::Add(_))),
    );
    let history = History::new(database.clone(), settings.agent.zone);
    let outcome =
        Rules::new(settings.rules, RuleStore(database.clone())).run(command, owner, &history);
    database.close();
    Ok(outcome)
}

/// What the rules get of the agent.
pub fn ask(agent: Arc<Agent>) -> Box<dyn RuleExecutor> {
    Box::new(agent)
}

impl RuleExecutor for Arc<Agent> {
    /// Each rule has a conversation of its own, so its questions delay nobody. The answer goes to every channel.
    fn ask(&self, rule: &str, sender: Sender, text: String) {
        let (agent, bus, rule) = (self.clone(), self.controls.bus.clone(), rule.to_string());
        let request = Request {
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

    fn audit_refusal(&self, refusal: &News) {
        audit::record(audit::Kind::Refusal, "a rule", &refusal.words());
    }
}
