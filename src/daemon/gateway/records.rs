//! The API's rules, tasks and notes. Each is a command of the command line, run with the token's role.

use serde_json::Value as Json;

use crate::base::message::Outcome;
use crate::base::text::quoted;
use crate::channels::gateway::{Asked, Page};
use crate::daemon::{CronCommand, RuleCommand, ScheduleDraft};
use crate::memory::{Category, Filter, Note, Scope};
use crate::messages::Words;
use crate::policy::{Role, audit};
use crate::store::StoreError;

const MOST_NOTES: usize = 100;

type Answer = Result<Page, Page>;

fn number(asked: &Asked) -> Result<i64, Page> {
    asked.id.parse().map_err(|_| {
        Page::error(
            404,
            format!("{} is not an id; give its number", quoted(&asked.id)),
        )
    })
}

pub fn number_in_query<T: std::str::FromStr>(asked: &Asked, name: &str) -> Result<Option<T>, Page> {
    let parse = |text: String| {
        text.parse()
            .map_err(|_| Page::error(400, format!("\"{name}\" must be a whole number")))
    };
    asked.call.query(name).map(parse).transpose()
}

/// For a list that goes on: `query` asks the same route for its next page.
pub fn with_next(page: Page, query: Option<String>) -> Page {
    match query {
        Some(query) => page.with("link", format!("<?{query}>; rel=\"next\"")),
        None => page,
    }
}

/// A change goes to the audit log.
fn answer(asked: &Asked, outcome: Outcome) -> Answer {
    if asked.call.method != "GET" {
        asked.sender.audit(
            if outcome.ok {
                audit::Kind::Change
            } else {
                audit::Kind::Refusal
            },
            &outcome.text,
        );
    }
    Ok(outcome.into())
}

/// Else a token alone could switch, by a rule or a schedule, what needs a one-time code.
fn needs_code(asked: &Asked, outputs: &[String]) -> Option<Outcome> {
    let controls = &asked.services().agent.controls;
    let device = controls
        .devices()
        .by_id(controls.coded_device_in(outputs)?)?
        .title();
    Some(Outcome::failed(format!(
        "{device} needs a one-time code; ask for this in the chat, which takes one"
    )))
}

fn rule(asked: &Asked, command: RuleCommand) -> Answer {
    let controls = &asked.services().agent.controls;
    let proposal = match &command {
        RuleCommand::Add(text) => controls.rules.propose(text, &asked.sender).ok(),
        RuleCommand::Remove(id) => controls.rules.propose_removal(id, &asked.sender).ok(),
        _ => None,
    };
    if proposal.as_ref().is_some_and(|rule| rule.switches) {
        asked.require_tool("device_set")?;
    }
    let added = proposal.filter(|_| matches!(command, RuleCommand::Add(_)));
    if let Some(refusal) = added.and_then(|rule| needs_code(asked, &rule.outputs)) {
        return answer(asked, refusal);
    }
    answer(
        asked,
        controls
            .rules
            .run(&command, &asked.sender, &controls.history),
    )
}

pub fn rules(asked: &Asked) -> Answer {
    rule(asked, RuleCommand::List)
}

pub fn add_rule(asked: &Asked) -> Answer {
    rule(
        asked,
        RuleCommand::Add(asked.call.fields(&["text"])?.required("text")?),
    )
}

pub fn remove_rule(asked: &Asked) -> Answer {
    rule(asked, RuleCommand::Remove(asked.id.clone()))
}

/// A prompt is only set going, so that no request waits for a model.
fn task(asked: &Asked, command: CronCommand) -> Answer {
    let schedules = asked.services().agent.controls.schedules.get();
    let schedules =
        schedules.ok_or_else(|| Page::error(503, "the daemon is starting; try again shortly"))?;
    let read_back = schedules
        .read_back(&mut command.clone(), &asked.sender)
        .ok();
    if read_back
        .as_ref()
        .is_some_and(|read_back| !read_back.outputs.is_empty())
    {
        asked.require_tool("device_set")?;
    }
    let refusal = read_back.and_then(|read_back| needs_code(asked, &read_back.outputs));
    answer(
        asked,
        refusal.unwrap_or_else(|| schedules.perform(&command, &asked.sender, None)),
    )
}

pub fn tasks(asked: &Asked) -> Answer {
    task(asked, CronCommand::List)
}

pub fn add_task(asked: &Asked) -> Answer {
    let fields = asked.call.fields(&["when", "text"])?;
    let draft = ScheduleDraft {
        when: Some(fields.required("when")?),
        text: Some(fields.required("text")?),
        ..ScheduleDraft::default()
    };
    task(asked, CronCommand::Save(None, draft))
}

pub fn remove_task(asked: &Asked) -> Answer {
    task(asked, CronCommand::Remove(number(asked)?))
}

/// Also those of one-shots, which have left the list.
pub fn all_runs(asked: &Asked) -> Answer {
    task(
        asked,
        CronCommand::History(None, number_in_query(asked, "skip")?.unwrap_or(0)),
    )
}

pub fn runs(asked: &Asked) -> Answer {
    task(
        asked,
        CronCommand::History(
            Some(number(asked)?),
            number_in_query(asked, "skip")?.unwrap_or(0),
        ),
    )
}

pub fn run_task(asked: &Asked) -> Answer {
    task(asked, CronCommand::Run(number(asked)?))
}

pub fn pause_task(asked: &Asked) -> Answer {
    task(asked, CronCommand::Pause(number(asked)?))
}

pub fn resume_task(asked: &Asked) -> Answer {
    task(asked, CronCommand::Resume(number(asked)?))
}

/// The owner sees every conversation's notes, and a member the shared ones and their own.
fn visible(asked: &Asked) -> Filter {
    Filter::new(if asked.sender.role == Role::Owner {
        Scope::Any
    } else {
        Scope::SeenBy(asked.sender.conversation.clone())
    })
}

pub fn notes(asked: &Asked) -> Answer {
    let memory = &asked.services().agent.memory;
    let failed = |error: StoreError| Page::error(422, error.words());
    let page = |notes: &[Note]| Page::json(200, &notes.iter().map(Note::to_json).collect::<Json>());
    if let Some(query) = asked
        .call
        .query("q")
        .filter(|query| !query.trim().is_empty())
    {
        let most = number_in_query(asked, "limit")?.unwrap_or(MOST_NOTES / 5);
        if most > MOST_NOTES {
            return Err(Page::error(
                400,
                format!("\"limit\" may be {MOST_NOTES} at most; leave out \"q\" to list all notes"),
            ));
        }
        return Ok(page(
            &memory
                .recall(&query, &visible(asked), &[], most)
                .map_err(failed)?,
        ));
    }
    let before = number_in_query(asked, "before")?;
    let filter = Filter {
        without: vec![Category::Conversation],
        before,
        ..visible(asked)
    };
    // One more than is shown tells whether the list goes on.
    let mut notes = memory.list(&filter, MOST_NOTES + 1).map_err(failed)?;
    let has_more = notes.len() > MOST_NOTES;
    notes.reverse();
    notes.truncate(MOST_NOTES);
    Ok(with_next(
        page(&notes),
        notes
            .last()
            .filter(|_| has_more)
            .map(|last| format!("before={}", last.id)),
    ))
}

fn note(asked: &Asked, deed: &str, result: Result<Note, StoreError>) -> Answer {
    let done = |note: Note| Outcome::done(format!("Note {} {deed}", note.id), note.to_json());
    answer(
        asked,
        result.map_or_else(|error| Outcome::failed(error.words()), done),
    )
}

pub fn add_note(asked: &Asked) -> Answer {
    let text = asked.call.fields(&["text"])?.required("text")?;
    let draft = crate::memory::NewNote::shared(&text, &asked.sender.conversation);
    note(asked, "saved", asked.services().agent.memory.store(&draft))
}

pub fn forget_note(asked: &Asked) -> Answer {
    let only_from = (asked.sender.role < Role::Owner).then_some(asked.sender.conversation.as_str());
    note(
        asked,
        "forgotten",
        asked
            .services()
            .agent
            .memory
            .forget(number(asked)?, &visible(asked), only_from),
    )
}
