//! What rules need of the rest: the agent for their questions, and a way to edit them with no daemon.

use std::sync::Arc;

use super::Failure;
use super::host::database_alone;
use super::settings::Settings;
use crate::agent::{Agent, Request};
use crate::automation::rules::{AskAgent, Rules};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Update};
use crate::base::sync::spawn;
use crate::config::Home;
use crate::events::AlertCause;
use crate::events::Event;
use crate::events::News;
use crate::policy::Sender;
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

/// Each rule has a conversation of its own, so its questions delay nobody. The answer goes to every channel.
pub fn ask(agent: Arc<Agent>) -> AskAgent {
    Box::new(move |rule, sender, text| {
        let (agent, bus, rule) = (agent.clone(), agent.controls.bus.clone(), rule.to_string());
        let request = Request {
            sender,
            text,
            asked_at: Moment::now(),
        };
        let respond = move |update| match update {
            Update::Done(Outcome { ok: true, text, .. }) => {
                let text = format!("Rule {rule} asked the agent: {text}");
                bus.emit(Event::Rule {
                    rule: rule.clone(),
                    device: None,
                    channel: None,
                    news: News::Text(text),
                });
            }
            Update::Done(Outcome { text, .. }) => bus.alert(
                AlertCause::Rule,
                format!("Rule {rule} got no answer: {text}"),
            ),
            Update::Progress(_) => {}
        };
        if let Err(error) = spawn("question", move || {
            agent.submit(request, Cancel::default(), Box::new(respond))
        }) {
            log::warn!("a rule's question was dropped: {error}");
        }
    })
}
