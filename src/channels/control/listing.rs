//! The terminal's form of the answers that have no bound: notes, a device's history and the audit log. They are printed
//! a piece at a time, so that memory does not grow with them.

use serde_json::Value as Json;

use crate::base::message::Outcome;
use crate::base::text::{json_text, one_line};
use crate::commands::{
    AuditQuery, Command, Executor, HistoryQuery, NoteQuery, RequestContext, Response,
};
use crate::history::HistoryError;
use crate::memory::{Category, MOST_RECALLED, Note};
use crate::messages::history::{change_json, chart, reading_json, summary_json};
use crate::messages::{self, Words};
use crate::policy::Sender;
use crate::store::StoreError;

/// Output gathers until it has this many bytes.
const PIECE: usize = 8 * 1024;
const NOTES_RECALLED: usize = 10;
const AUDIT_ENTRIES: usize = 100;
/// Several for each column of the widest chart.
const CHARTED_SPANS: usize = 2000;

/// How the terminal wants a listing.
#[derive(Clone, Copy)]
pub struct ListFormat {
    pub json: bool,
    /// For a history, in place of the chart.
    pub csv: bool,
    /// The terminal's columns.
    pub width: usize,
}

/// Takes the next piece of the output, and returns false once nobody reads it. A piece of text has whole lines.
pub type Output<'a> = &'a mut dyn FnMut(&str) -> bool;

/// A remark on what the listing has left out, which is empty if it is whole; or else why it has failed.
type Listed = Result<String, String>;

/// Runs `command` as the owner, and prints its answer. The outcome's text is a remark, and no part of the output.
pub fn print_listing(
    executor: &Executor,
    command: &Command,
    format: ListFormat,
    output: Output,
) -> Outcome {
    let mut context = RequestContext::for_command(Sender::at_terminal(None));
    let mut printer = Printer {
        format,
        waiting: String::new(),
        output,
        items: 0,
    };
    let listed = match executor.execute(&mut context, command) {
        Ok(Response::Notes(query)) => notes(&query, &mut printer),
        Ok(Response::History(query)) => {
            history(&query, &mut printer).map_err(|error| error.words())
        }
        Ok(Response::Audit(query)) => audit(&query, &mut printer),
        result => return executor.present(&mut context, result),
    };
    match listed {
        Ok(remark) => {
            if !printer.waiting.is_empty() {
                (printer.output)(&printer.waiting);
            }
            Outcome::done(remark, Json::Null)
        }
        Err(reason) => Outcome::failed(reason),
    }
}

fn note_line(note: &Note) -> String {
    match (&note.category, note.scope.as_str()) {
        (Category::Core, "") => note.line(),
        (category, "") => format!("{} ({})", note.line(), category.name()),
        (category, scope) => format!("{} ({}, {})", note.line(), category.name(), one_line(scope)),
    }
}

fn notes(query: &NoteQuery, printer: &mut Printer) -> Listed {
    let mut print = |note: Note| {
        printer
            .item(&|| note_line(&note), &|| note.to_json())
            .map_err(StoreError::Aborted)
    };
    if query.words.is_none() {
        query.each(&mut print).map_err(|error| error.words())?;
        printer.end_list("There are no notes.")?;
        return Ok(String::new());
    }
    let wanted = query.limit.unwrap_or(NOTES_RECALLED);
    let notes = query.best(wanted).map_err(|error| error.words())?;
    let is_cut = notes.len() == MOST_RECALLED && wanted > MOST_RECALLED;
    notes
        .into_iter()
        .try_for_each(print)
        .map_err(|error| error.words())?;
    printer.end_list(&messages::memory::no_note_matches())?;
    if !is_cut {
        return Ok(String::new());
    }
    Ok(format!(
        "A search gives its best {MOST_RECALLED} notes at most; `pinward memory list` has all."
    ))
}

fn history(query: &HistoryQuery, printer: &mut Printer) -> Result<String, HistoryError> {
    let history = &query.history;
    let closed = HistoryError::NotDelivered;
    if printer.format.json {
        let mut report = query.begin()?;
        printer.write("{\"readings\":").map_err(closed)?;
        report.read_values(history, 1, &mut |report, span| {
            printer.element(&reading_json(report, span))
        })?;
        printer
            .end_array()
            .and_then(|()| printer.write(",\"changes\":"))
            .map_err(closed)?;
        report.read_changes(history, 0, &mut |report, change| {
            printer.element(&change_json(&report.zone, change))
        })?;
        // The figures are known only now, and go on in the same object.
        let figures = summary_json(&report).to_string().replacen('{', ",", 1);
        printer
            .end_array()
            .and_then(|()| printer.line(&figures))
            .map_err(closed)?;
    } else if printer.format.csv {
        query
            .begin()?
            .csv(history, &mut |line| printer.line(line))?;
    } else {
        printer
            .line(&chart(&query.gather(CHARTED_SPANS)?, printer.format.width))
            .map_err(closed)?;
    }
    Ok(String::new())
}

fn audit(query: &AuditQuery, printer: &mut Printer) -> Listed {
    let line = |entry: &Json| {
        let [kind, who, text] =
            ["kind", "who", "text"].map(|field| one_line(&json_text(&entry[field])));
        let times = entry
            .get("times")
            .map(|times| format!(" ({times} times)"))
            .unwrap_or_default();
        format!(
            "{}  {kind:8}  {who}: {text}{times}",
            query.zone.iso(entry["time"].as_i64().unwrap_or(0))
        )
    };
    let limit = query.limit.unwrap_or(AUDIT_ENTRIES);
    let earlier = query.each(limit, &mut |entry| {
        printer.item(&|| line(&entry), &|| entry.clone())
    })?;
    printer.end_list("Nothing is on record.")?;
    if earlier == 0 {
        return Ok(String::new());
    }
    Ok(format!(
        "{earlier} more came earlier; -n {} shows all.",
        earlier + limit
    ))
}

/// Gathers text into pieces for the output. Each method fails once nobody reads that.
struct Printer<'a> {
    format: ListFormat,
    waiting: String,
    output: Output<'a>,
    /// How many the list that is being printed has so far.
    items: usize,
}

impl Printer<'_> {
    fn write(&mut self, text: &str) -> Result<(), String> {
        self.waiting += text;
        if self.waiting.len() < PIECE || (self.output)(&std::mem::take(&mut self.waiting)) {
            return Ok(());
        }
        Err("the output was closed".into())
    }

    fn line(&mut self, text: &str) -> Result<(), String> {
        self.write(&format!("{text}\n"))
    }

    /// The next element of a JSON array.
    fn element(&mut self, json: &Json) -> Result<(), String> {
        self.items += 1;
        self.write(&format!(
            "{}{json}",
            if self.items == 1 { '[' } else { ',' }
        ))
    }

    fn end_array(&mut self) -> Result<(), String> {
        let is_empty = std::mem::take(&mut self.items) == 0;
        self.write(if is_empty { "[]" } else { "]" })
    }

    /// The next item of a list that is the whole output, in whichever form was asked for.
    fn item(&mut self, line: &dyn Fn() -> String, json: &dyn Fn() -> Json) -> Result<(), String> {
        if self.format.json {
            return self.element(&json());
        }
        self.items += 1;
        self.line(&line())
    }

    /// Ends such a list. `none` is the text for one with no items.
    fn end_list(&mut self, none: &str) -> Result<(), String> {
        match (self.format.json, self.items) {
            (true, _) => self.end_array().and_then(|()| self.write("\n")),
            (false, 0) => self.line(none),
            (false, _) => Ok(()),
        }
    }
}
