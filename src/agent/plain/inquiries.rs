//! Answering the questions that need no model. Each goes through the command that a terminal would give for it.

use super::PlainCommands;
use crate::commands::{Command, NoteQuery, RequestContext, Response};
use crate::devices::Device;
use crate::language::{Figure, Inquiry, NoteMeant, Period};
use crate::memory::{Category, Note};
use crate::messages::Bilingual;
use crate::messages::receipts::Undone;
use crate::messages::{self, Words, household};
use crate::policy::AskedBy;
use crate::store::StoreError;

/// The most notes that one answer lists.
const NOTES_LISTED: usize = 10;

impl PlainCommands {
    /// Returns what is to be said besides the receipts. A command that is refused has left its receipt.
    pub(super) fn answer(&self, inquiry: &Inquiry, context: &mut RequestContext) -> String {
        match inquiry {
            Inquiry::Past { figures, period } => {
                for (device, figure) in figures {
                    self.tell_figure(device, *figure, period.as_ref(), context);
                }
            }
            Inquiry::Why(devices) | Inquiry::WhyNot(devices) => {
                for device in devices {
                    let command = Command::Why {
                        device: device.id.clone(),
                        not: matches!(inquiry, Inquiry::WhyNot(_)),
                    };
                    self.tell_report(&command, context);
                }
            }
            Inquiry::Verdict => self.tell_report(&Command::Check, context),
            Inquiry::Devices | Inquiry::Holds => self.list_devices(inquiry, context),
            Inquiry::Notes => self.list_notes(context),
            Inquiry::Forget(note) => self.propose_forgetting(note, context),
            Inquiry::Setup(setup) => return setup.words(),
        }
        String::new()
    }

    fn tell_report(&self, command: &Command, context: &mut RequestContext) {
        if let Ok(Response::Report(report)) = self.executor.execute(context, command) {
            context.remark(report.words());
        }
    }

    fn tell_figure(
        &self,
        device: &Device,
        figure: Figure,
        period: Option<&Period>,
        context: &mut RequestContext,
    ) {
        let command = Command::History {
            device: device.id.clone(),
            span: None,
        };
        if let Ok(Response::History(query)) = self.executor.execute(context, &command) {
            context.remark(match query.answer(figure, period) {
                Ok(answer) => answer.words(),
                Err(error) => messages::past::no_answer(&error),
            });
        }
    }

    fn list_devices(&self, inquiry: &Inquiry, context: &mut RequestContext) {
        let command = Command::GetAll { cached: true };
        let Ok(Response::Readings(readings)) = self.executor.execute(context, &command) else {
            return;
        };
        let mut lines = Vec::new();
        if matches!(inquiry, Inquiry::Devices) {
            lines = household::inventory(&readings.devices);
        } else {
            let held = readings.iter().filter(|(_, it)| it.guarding.held.is_some());
            lines.extend(held.map(|(device, it)| messages::outputs::titled_reading(device, it)));
        }
        if lines.is_empty() {
            lines.push(household::nothing_is_held());
        }
        for line in lines {
            context.remark(line);
        }
    }

    /// The best `most` notes that match `words`, or with no words the newest. `None` if a receipt says why not.
    fn find_notes(
        &self,
        words: Option<&str>,
        most: usize,
        context: &mut RequestContext,
    ) -> Option<Vec<Note>> {
        let (category, scope, archived, limit) = (None, None, false, Some(most));
        let command = match words.map(String::from) {
            Some(query) => Command::RecallNotes {
                query,
                category,
                scope,
                archived,
                limit,
            },
            None => Command::ListNotes {
                category,
                scope,
                archived,
                limit,
            },
        };
        let Ok(Response::Notes(query)) = self.executor.execute(context, &command) else {
            return None;
        };
        let notes = read_notes(&query, most);
        notes
            .map_err(|error| {
                context.failed(Bilingual::new(&|| {
                    Undone::NotesNotSearched.because(&error.words())
                }))
            })
            .ok()
    }

    fn list_notes(&self, context: &mut RequestContext) {
        let Some(notes) = self.find_notes(None, NOTES_LISTED + 1, context) else {
            return;
        };
        for note in notes.iter().skip(notes.len().saturating_sub(NOTES_LISTED)) {
            context.remark(messages::memory::note_as_answer(note));
        }
        if notes.is_empty() {
            context.remark(household::no_notes());
        } else if notes.len() > NOTES_LISTED {
            context.remark(household::more_notes(NOTES_LISTED));
        }
    }

    /// Shows the note that is meant, and asks for a yes.
    fn propose_forgetting(&self, meant: &NoteMeant, context: &mut RequestContext) {
        let id = match meant {
            NoteMeant::Id(id) => *id,
            NoteMeant::Newest | NoteMeant::About(_) => {
                let (words, most) = match meant {
                    NoteMeant::About(words) => (Some(words.as_str()), NOTES_LISTED),
                    _ => (None, 1),
                };
                let Some(notes) = self.find_notes(words, most, context) else {
                    return;
                };
                let Some(note) = notes
                    .iter()
                    .find(|note| note.category != Category::Conversation)
                else {
                    return context.remark(messages::memory::no_note_matches());
                };
                context.remark(messages::memory::note_as_answer(note));
                // The reply now holds the note's text, which must not outlive it.
                context.has_forgotten_a_note = true;
                note.id
            }
        };
        context.asked_by = AskedBy::Guess;
        self.executor
            .perform_all(context, &[Command::ForgetNote { id }]);
    }
}

fn read_notes(query: &NoteQuery, most: usize) -> Result<Vec<Note>, StoreError> {
    if query.words.is_some() {
        return query.best(most);
    }
    let mut notes = Vec::new();
    query.each(&mut |note| {
        notes.push(note);
        Ok(())
    })?;
    Ok(notes)
}
