//! From a command's result to an HTTP response.

use serde_json::{Value as Json, json};

use super::translate::number_in_query;
use crate::base::duration;
use crate::channels::gateway::request::WebRequest;
use crate::channels::gateway::response::{Answer, WebResponse};
use crate::commands::{
    AuditQuery, Command, Error, Executor, NoteQuery, Readings, RequestContext, Response,
};
use crate::devices::{Device, Reading};
use crate::memory::Note;
use crate::messages::devices::reading_json;
use crate::messages::{ToJson, Words};
use crate::policy::Denial;

/// As many as a chart can show. A month of readings as JSON would fill a small board's memory.
const HISTORY_POINTS: usize = 400;
const NOTES_IN_A_PAGE: usize = 100;
const NOTES_RECALLED: usize = 20;
const AUDIT_ENTRIES_IN_A_PAGE: usize = 200;

/// 422 is the command line's exit status 1: understood, and refused or failed.
fn status_of(error: &Error) -> u16 {
    match error {
        Error::Denied(Denial::Role { .. }) => 403,
        Error::NoSuchDevice(_) => 404,
        Error::BadName(_) => 400,
        Error::NotRunning => 503,
        _ => 422,
    }
}

pub fn refusal(error: &Error) -> WebResponse {
    WebResponse::error(status_of(error), error.words())
}

pub fn result(
    executor: &Executor,
    context: &mut RequestContext,
    request: &WebRequest,
    command: &Command,
    result: Result<Response, Error>,
) -> Answer {
    let json = match result {
        Err(error) if status_of(&error) != 422 => return Err(refusal(&error)),
        Ok(Response::Readings(readings)) if matches!(command, Command::Get { .. }) => {
            devices(&readings)[0].take()
        }
        Ok(Response::Readings(readings)) => devices(&readings),
        Ok(Response::History(query)) => query
            .gather(HISTORY_POINTS)
            .map_err(|error| WebResponse::error(400, error.words()))?
            .to_json(),
        Ok(Response::Notes(query)) => return notes(query, request),
        Ok(Response::Audit(query)) => return audit(&query),
        result => return Ok(executor.present(context, result).into()),
    };
    Ok(WebResponse::json(200, &json))
}

/// A list of what each device is, with its reading.
pub fn devices(readings: &Readings) -> Json {
    readings
        .iter()
        .map(|(device, reading)| describe(device, reading))
        .collect()
}

fn describe(device: &Device, reading: &Reading) -> Json {
    let mut json = reading_json(device, reading);
    let about = [
        ("id", json!(device.id)),
        ("name", json!(device.name)),
        ("kind", json!(device.kind.name)),
        ("nature", json!(device.nature().name())),
        ("class", json!(device.class)),
        ("area", json!(device.area)),
        ("description", json!(device.description)),
        ("confirm", json!(device.confirm)),
        ("feedback", json!(device.feedback.is_some())),
        (
            "max_on_s",
            json!(device.limits.max_on.map(duration::to_json)),
        ),
        (
            "min_off_s",
            json!(device.limits.min_off.map(duration::to_json)),
        ),
    ];
    for (key, value) in about {
        json[key] = value;
    }
    json
}

/// For a list that goes on: `query` asks the same route for its next page.
fn page(items: Json, query: Option<String>) -> WebResponse {
    let response = WebResponse::json(200, &items);
    match query {
        Some(query) => response.with("link", format!("<?{query}>; rel=\"next\"")),
        None => response,
    }
}

fn notes(query: NoteQuery, request: &WebRequest) -> Answer {
    let failed = |error| refusal(&Error::Store(error));
    let to_json = |notes: &[Note]| notes.iter().map(Note::to_json).collect();
    if query.words.is_some() {
        let most = query.limit.unwrap_or(NOTES_RECALLED);
        if most > NOTES_IN_A_PAGE {
            let text = format!(
                "\"limit\" may be {NOTES_IN_A_PAGE} at most; leave out \"q\" to list all notes"
            );
            return Err(WebResponse::error(400, text));
        }
        return Ok(page(to_json(&query.best(most).map_err(failed)?), None));
    }
    // One more than is shown tells whether the list goes on.
    let mut notes = query
        .page(number_in_query(request, "before")?, NOTES_IN_A_PAGE + 1)
        .map_err(failed)?;
    let has_more = notes.len() > NOTES_IN_A_PAGE;
    notes.reverse();
    notes.truncate(NOTES_IN_A_PAGE);
    Ok(page(
        to_json(&notes),
        notes
            .last()
            .filter(|_| has_more)
            .map(|last| format!("before={}", last.id)),
    ))
}

fn audit(query: &AuditQuery) -> Answer {
    let mut entries = Vec::new();
    let mut keep = |entry| {
        entries.push(entry);
        Ok(())
    };
    let earlier = query
        .each(AUDIT_ENTRIES_IN_A_PAGE, &mut keep)
        .map_err(|why| WebResponse::error(500, why))?;
    let (kind, skip) = (
        query.kind.as_deref().unwrap_or_default(),
        query.skip + AUDIT_ENTRIES_IN_A_PAGE,
    );
    Ok(page(
        entries.into_iter().rev().collect(),
        (earlier > 0).then(|| format!("kind={kind}&skip={skip}")),
    ))
}
