//! The built-in tools. Each only translates a model's call into a command of the table, and the result into text.

use std::sync::Arc;

use serde_json::Value as Json;

use super::arguments::{is_unused, missing, only};
use super::{Tool, required, schema};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{json_text, quoted, shorten, suggest};
use crate::commands::{
    Action, ArgumentProblem, Audit, BadArgument, Command, Error, Executor, HistoryQuery, NoteQuery,
    Receipt, RequestContext, Response, Spec, TABLE, ToolError, ValueType,
};
use crate::gate::Gate;
use crate::memory::Note;
use crate::messages::Bilingual;
use crate::messages::receipts::Undone;
use crate::messages::{self, Words};
use crate::policy::Sender;

/// Given to `device_get`, it lists the ids.
pub const EVERY_DEVICE: &str = "*";
const LONGEST_REPORT: usize = 6000;
const NOTES_RECALLED: usize = 5;

/// One tool, made of the rows that name it.
pub struct CommandTool {
    name: &'static str,
    /// One, or one for each value of the `action` argument.
    rows: Vec<&'static Spec>,
    executor: Arc<Executor>,
    gate: Arc<Gate>,
}

/// Every tool of the table, in the table's order.
pub fn built_in(executor: &Arc<Executor>, gate: &Arc<Gate>) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<CommandTool> = Vec::new();
    for row in TABLE.iter().filter(|row| row.tool.is_some()) {
        match tools
            .iter_mut()
            .find(|tool| row.tool_name == Some(tool.name))
        {
            Some(tool) => tool.rows.push(row),
            None => tools.push(CommandTool::new(row, executor, gate)),
        }
    }
    tools.into_iter().map(|tool| Arc::new(tool) as _).collect()
}

impl Tool for CommandTool {
    fn spec(&self) -> ToolSpec {
        let description = self
            .rows
            .first()
            .and_then(|row| row.tool)
            .map_or("", |tool| tool.description);
        let wiring = self.gate.wiring();
        let mut spec = schema::of(self.name, description, &self.rows, Some(&wiring));
        // This example is worth its tokens only where there is a forecast.
        if self.name == "rule_add"
            && wiring
                .devices
                .iter()
                .any(|device| wiring.is_forecast(device))
        {
            spec.description += "; when rain is due then pump off (bars other rules and schedules)";
        }
        spec
    }

    fn name(&self) -> String {
        self.name.into()
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        self.rows
            .iter()
            .all(|row| self.executor.is_worth_offering(sender, row))
    }

    fn is_command(&self) -> bool {
        true
    }

    fn command(&self, arguments: &Arguments) -> Option<Command> {
        self.translate(arguments).ok()
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let command = self
            .translate(arguments)
            .inspect_err(|error| self.note_bad_call(arguments, error, context))?;
        if let Some(first) = self.earlier_action(&command, context) {
            return Err(ToolError::repeated(&first.text.english));
        }
        if matches!(&command, Command::Get { device } if device == EVERY_DEVICE) {
            return self.list_ids(context);
        }
        let earlier_receipts = context.receipts.len();
        let earlier_lines: Vec<String> = context.receipts.iter().map(Receipt::line).collect();
        let result = self.executor.perform(context, &command);
        let text = self.for_model(result, &command, context)?;
        // Saving a note again changes nothing, and gives the same receipt.
        let is_same =
            |receipt: &&Receipt| receipt.text() == text && earlier_lines.contains(&receipt.line());
        if command.spec().audit == Audit::ChangeToNotes
            && context.receipts.last().filter(is_same).is_some()
        {
            context.receipts.truncate(earlier_receipts);
            return Err(ToolError::Repeated(text));
        }
        Ok(text)
    }
}

impl CommandTool {
    pub fn new(row: &'static Spec, executor: &Arc<Executor>, gate: &Arc<Gate>) -> Self {
        Self {
            name: row.tool_name.unwrap_or_default(),
            rows: vec![row],
            executor: executor.clone(),
            gate: gate.clone(),
        }
    }

    fn translate(&self, arguments: &Arguments) -> Result<Command, ToolError> {
        if self
            .rows
            .iter()
            .any(|row| row.tool.is_some_and(|tool| tool.is_strict))
        {
            only(arguments, &self.argument_names()).map_err(ToolError::Invalid)?;
        }
        let row = self.choose_row(arguments)?;
        let mut given = Arguments::new();
        for argument in row
            .arguments
            .iter()
            .filter(|argument| argument.for_model.is_some())
        {
            // A required argument keeps a value that looks unused: a level of 0 is meant.
            let value = arguments
                .get(argument.name)
                .filter(|value| !value.is_null());
            let value = value.filter(|value| argument.is_required || !is_unused(value));
            let as_given = |value: &Json| match argument.value_type {
                ValueType::Text => json_text(value).into(),
                _ => value.clone(),
            };
            given.extend(value.map(|value| (argument.name.into(), as_given(value))));
        }
        Command::from_arguments(row, &given).map_err(explain)
    }

    fn argument_names(&self) -> Vec<&'static str> {
        let mut names = if self.rows.len() > 1 {
            vec!["action"]
        } else {
            Vec::new()
        };
        for argument in self.rows.iter().flat_map(|row| row.arguments) {
            if argument.for_model.is_some() && !names.contains(&argument.name) {
                names.push(argument.name);
            }
        }
        names
    }

    /// A call with no action means the tool's `list`.
    fn choose_row(&self, arguments: &Arguments) -> Result<&'static Spec, ToolError> {
        if let [only] = self.rows.as_slice() {
            return Ok(only);
        }
        let action = arguments
            .get("action")
            .filter(|action| !is_unused(action))
            .map_or("list".into(), json_text);
        let action_of = |row: &&Spec| row.tool.and_then(|tool| tool.action);
        let row = self
            .rows
            .iter()
            .copied()
            .find(|row| action_of(row) == Some(&action));
        row.ok_or_else(|| {
            let actions: Vec<&str> = self.rows.iter().filter_map(action_of).collect();
            ToolError::Invalid(format!(
                "{} is no action; {}",
                quoted(&action),
                suggest(&action, &actions)
            ))
        })
    }

    /// A model may say "Done" after a broken call, so the person is told of one that was to switch or add a rule.
    fn note_bad_call(
        &self,
        arguments: &Arguments,
        error: &ToolError,
        context: &mut RequestContext,
    ) {
        let ToolError::Invalid(reason) = error else {
            return;
        };
        let [device, value] = ["device", "value"].map(|name| required(arguments, name).ok());
        match (self.name, device) {
            ("device_set", Some(device)) => {
                self.executor
                    .reject_set(context, &device, &value.unwrap_or_default(), reason);
            }
            ("rule_add", _) => {
                drop(context.failed(Bilingual::new(&|| Undone::NoRuleAdded.because(reason))))
            }
            _ => {}
        }
    }

    /// What came of it the first time, if this turn has already asked for the same change.
    fn earlier_action<'a>(
        &self,
        command: &Command,
        context: &'a RequestContext,
    ) -> Option<&'a Action> {
        let (subject, _) = self.executor.subject_of(command)?;
        let last = context
            .actions()
            .rfind(|action| action.device() == subject.device && !action.is_invalid())?;
        let is_same = last.subject == subject;
        let Command::Set { .. } = command else {
            return is_same.then_some(last);
        };
        // An interlock that refused it may have been cleared by a later change.
        let may_pass_now =
            !last.is_done() && context.actions().next_back().is_some_and(Action::is_done);
        // A second press would move the door back.
        let is_pressed = self
            .gate
            .devices()
            .by_id(&subject.device)
            .is_some_and(|it| it.kind.is_momentary());
        (is_same && !may_pass_now || is_pressed && last.is_done()).then_some(last)
    }

    fn list_ids(&self, context: &mut RequestContext) -> Result<String, ToolError> {
        let result = self
            .executor
            .execute(context, &Command::GetAll { cached: true });
        let Ok(Response::Readings(readings)) = result else {
            return Err(ToolError::Held(format!(
                "Refused. {}",
                last_receipt(context)
            )));
        };
        let ids: String = readings
            .iter()
            .map(|(device, _)| format!(" {}", device.id))
            .collect();
        Ok(format!("Devices:{ids}"))
    }

    fn for_model(
        &self,
        result: Result<Response, Error>,
        command: &Command,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        match result {
            Ok(Response::Action(action)) => action.for_model(),
            Ok(Response::Report(report)) if command.spec().audit == Audit::Nothing => {
                let words = || shorten(&report.words(), LONGEST_REPORT);
                show_if_checked(context, &words);
                let text = words();
                Ok(match report.untrusted_source() {
                    Some(source) => context.untrusted(source, &text),
                    None => text,
                })
            }
            Ok(Response::Notes(query)) => Ok(recall(&query, context)),
            Ok(Response::History(query)) => self.history(&query, context),
            // Anything else has left a receipt, which says it all.
            Ok(_) => Ok(last_receipt(context)),
            Err(Error::Repeated(first)) => Err(ToolError::repeated(&first)),
            Err(error) => match context.actions().next_back() {
                Some(action) if self.executor.subject_of(command).is_some() => action.for_model(),
                _ if error.is_mistake() => Err(ToolError::Invalid(error.words())),
                _ => Err(ToolError::Held(format!("Refused. {}", error.words()))),
            },
        }
    }

    /// We do the sums, so that a model only has to quote them. For an output, who changed it last is added.
    fn history(
        &self,
        query: &HistoryQuery,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let report = query
            .gather(1)
            .map_err(|error| ToolError::Invalid(error.words()))?;
        let mut lines = vec![Bilingual::of(&report)];
        if query.device.kind.is_settable()
            && let Ok(Response::Report(why)) = self.executor.execute(
                context,
                &Command::Why {
                    device: query.device.id.clone(),
                    not: false,
                },
            )
        {
            lines.push(Bilingual::new(&|| why.words()));
        }
        let english: Vec<String> = lines.iter().map(Words::words).collect();
        for line in lines {
            context.remark(line);
        }
        Ok(english.join("\n"))
    }
}

fn last_receipt(context: &RequestContext) -> String {
    context
        .receipts
        .last()
        .map_or("Done.", Receipt::text)
        .into()
}

/// A local model may not retell what it has read, so the person is shown that in our own words.
fn show_if_checked(context: &mut RequestContext, words: &dyn Fn() -> String) {
    if context.checked_against.is_some() {
        context.remark(Bilingual::new(words));
    }
}

fn recall(query: &NoteQuery, context: &mut RequestContext) -> String {
    match query.best(NOTES_RECALLED) {
        Ok(notes) if notes.is_empty() => {
            show_if_checked(context, &messages::memory::no_note_matches);
            messages::memory::no_note_matches()
        }
        Ok(notes) => {
            for note in &notes {
                show_if_checked(context, &|| messages::memory::note_as_answer(note));
            }
            notes.iter().map(Note::line).collect::<Vec<_>>().join("\n")
        }
        Err(error) => context.failed(Bilingual::new(&|| {
            Undone::NotesNotSearched.because(&error.words())
        })),
    }
}

fn explain(BadArgument { name, problem }: BadArgument) -> ToolError {
    ToolError::Invalid(match problem {
        ArgumentProblem::Missing => return missing(name),
        ArgumentProblem::NotText => format!("the argument \"{name}\" must be text"),
        ArgumentProblem::NotAFlag => format!("the argument \"{name}\" must be true or false"),
        ArgumentProblem::NotANumber(given) => {
            format!("{} is not a number; give the {name} as one", quoted(&given))
        }
        ArgumentProblem::NotATime(reason) => reason,
    })
}
