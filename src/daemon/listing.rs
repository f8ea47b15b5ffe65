//! The commands whose output has no bound. They print a piece at a time, so that their memory does not grow with it.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::host::{Host, database_alone};
use super::settings::Settings;
use super::{Failure, Selection, audit, control, history, notes};
use crate::base::message::Outcome;
use crate::base::zone::Zone;
use crate::config::Home;
use crate::messages::Words;
use crate::store::History;

/// Output gathers until it has this many bytes.
const PIECE: usize = 8 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Listing {
    Notes(Selection),
    Recall(Selection, String),
    /// `width` is the terminal's.
    History {
        device: String,
        span: String,
        csv: bool,
        width: usize,
    },
    Audit {
        limit: usize,
        kind: Option<String>,
    },
}

/// A listing, as it is sent to the daemon.
#[derive(Serialize, Deserialize)]
pub struct ListRequest {
    pub listing: Listing,
    pub json: bool,
}

/// Takes the next piece of the output, and returns false once nobody reads it. A piece of text has whole lines.
pub type Output<'a> = &'a mut dyn FnMut(&str) -> bool;

/// What a listing has left out, in words for a person, which is empty if it is whole; or why it failed.
pub(super) type Listed = Result<String, String>;

pub(super) struct Printer<'a> {
    pub json: bool,
    waiting: String,
    output: Output<'a>,
    /// In the list that is being printed.
    items: usize,
}

impl Printer<'_> {
    pub fn write(&mut self, text: &str) -> Result<(), String> {
        self.waiting += text;
        if self.waiting.len() < PIECE || (self.output)(&std::mem::take(&mut self.waiting)) {
            return Ok(());
        }
        Err("the output was closed".into())
    }

    pub fn line(&mut self, text: &str) -> Result<(), String> {
        self.write(&format!("{text}\n"))
    }

    /// The next element of a JSON array.
    pub fn element(&mut self, json: &Json) -> Result<(), String> {
        self.items += 1;
        self.write(&format!(
            "{}{json}",
            if self.items == 1 { '[' } else { ',' }
        ))
    }

    pub fn end_array(&mut self) -> Result<(), String> {
        let is_empty = std::mem::take(&mut self.items) == 0;
        self.write(if is_empty { "[]" } else { "]" })
    }

    /// The next item of a list that is the whole output, in whichever form was asked for.
    pub fn item(
        &mut self,
        line: &dyn Fn() -> String,
        json: &dyn Fn() -> Json,
    ) -> Result<(), String> {
        if self.json {
            return self.element(&json());
        }
        self.items += 1;
        self.line(&line())
    }

    /// Ends such a list. `none` is the text for one with no items.
    pub fn end_list(&mut self, none: &str) -> Result<(), String> {
        match (self.json, self.items) {
            (true, _) => self.end_array().and_then(|()| self.write("\n")),
            (false, 0) => self.line(none),
            (false, _) => Ok(()),
        }
    }
}

impl ListRequest {
    /// The outcome's text is a remark for a person, and no part of the output.
    pub fn run(&self, home: &Home, output: Output) -> Result<Outcome, Failure> {
        match control::list(home, self, output).map_err(Failure::Other)? {
            Some(outcome) => Ok(outcome),
            None => self.run_alone(home, output),
        }
    }

    pub(super) fn run_in(&self, host: &Host, output: Output) -> Outcome {
        let controls = &host.agent.controls;
        self.print(output, &mut |printer| match &self.listing {
            Listing::Notes(selection) => notes::list(&host.memory, selection, None, printer),
            Listing::Recall(selection, query) => {
                notes::list(&host.memory, selection, Some(query), printer)
            }
            Listing::History {
                device,
                span,
                csv,
                width,
            } => history::show(
                &controls.history,
                controls
                    .devices()
                    .find(device)
                    .map_err(|problem| problem.words())?,
                span,
                *csv,
                *width,
                printer,
            ),
            Listing::Audit { limit, kind } => {
                audit::list(*limit, kind.as_deref(), &controls.history.zone(), printer)
            }
        })
    }

    /// None of them needs the hardware, so with no daemon they take none.
    fn run_alone(&self, home: &Home, output: Output) -> Result<Outcome, Failure> {
        let settings = Settings::load(home);
        let (selection, query) = match &self.listing {
            Listing::Notes(selection) => (selection, None),
            Listing::Recall(selection, query) => (selection, Some(query.as_str())),
            Listing::History {
                device,
                span,
                csv,
                width,
            } => {
                let (settings, database) = (settings?, database_alone(home, false));
                let recorded = History::new(database.clone(), settings.agent.zone);
                let outcome = self.print(output, &mut |printer| {
                    history::show(
                        &recorded,
                        settings
                            .wiring
                            .devices
                            .find(device)
                            .map_err(|problem| problem.words())?,
                        span,
                        *csv,
                        *width,
                        printer,
                    )
                });
                database.close();
                return Ok(outcome);
            }
            // It works with a broken config, which may be what is being looked into.
            Listing::Audit { limit, kind } => {
                let zone = settings.map_or_else(|_| Zone::system(), |settings| settings.agent.zone);
                audit::open(home);
                return Ok(self.print(output, &mut |printer| {
                    audit::list(*limit, kind.as_deref(), &zone, printer)
                }));
            }
        };
        let (memory, database) = notes::open(home, settings?.memory);
        let outcome = self.print(output, &mut |printer| {
            notes::list(&memory, selection, query, printer)
        });
        memory.close();
        database.close();
        Ok(outcome)
    }

    fn print(&self, output: Output, list: &mut dyn FnMut(&mut Printer) -> Listed) -> Outcome {
        let mut printer = Printer {
            json: self.json,
            waiting: String::new(),
            output,
            items: 0,
        };
        match list(&mut printer) {
            Ok(remark) => {
                if !printer.waiting.is_empty() {
                    (printer.output)(&printer.waiting);
                }
                Outcome::done(remark, Json::Null)
            }
            Err(reason) => Outcome::failed(reason),
        }
    }
}
