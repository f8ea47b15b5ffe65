//! What the agent does for a schedule. It acts with the author's role, in a conversation of the schedule's own.

use std::sync::Arc;

use super::dialogue::Dialogue;
use super::{Agent, UserMessage, turn};
use crate::automation::routines::{RoutineError, parse_scale};
use crate::automation::schedules::{Schedule, ScheduleExecutor, ScheduleStep};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration;
use crate::base::message::Message;
use crate::base::text::json_text;
use crate::commands::{Action, Command, Receipt, Reply, RequestContext};
use crate::devices::Devices;
use crate::language::{Automation, Intent, Trust, Understanding};
use crate::messages::automating;
use crate::messages::conversation::{self, AgentNote, Shortfall};
use crate::messages::{self, Bilingual, Locale, Words};
use crate::policy::{Role, Sender, untrusted};
use crate::providers::Requester;
use crate::store::RunStatus;

/// The scheduler's way to the agent: it translates a schedule's steps into commands, and runs its prompts.
pub struct ScheduledRuns(pub Arc<Agent>);

fn as_command(step: &ScheduleStep) -> Command {
    if let Some(routine) = step.routine() {
        return Command::run_routine(routine, step.value.as_deref());
    }
    match &step.value {
        Some(value) => Command::set(&step.device, value, step.hold),
        None => Command::Get {
            device: step.device.clone(),
        },
    }
}

/// `ID VALUE [for TIME | over TIME]`, or several joined by `and`. That is a command whatever the language and the grammar.
fn by_ids(text: &str, devices: &Devices) -> Option<Vec<ScheduleStep>> {
    let step = |part: &str| {
        let (device, value, hold) = match *part.split_whitespace().collect::<Vec<_>>().as_slice() {
            [device, value] => (device, value, None),
            [device, value, "for", hold] => (device, value, Some(duration::parse(hold).ok()?)),
            [device, ..] => (device, part.trim().split_once(' ')?.1.trim(), None),
            [] => return None,
        };
        devices.by_id(device)?.parse_setting(value).ok()?;
        Some(ScheduleStep {
            device: device.into(),
            value: Some(value.trim_end_matches('%').into()),
            hold,
        })
    };
    text.split(" and ").map(step).collect()
}

fn as_step(intent: Intent) -> Result<ScheduleStep, String> {
    match intent {
        Intent::Set {
            device,
            value,
            hold,
        } => match device.parse_setting(&value) {
            Ok(_) => Ok(ScheduleStep {
                device: device.id.clone(),
                value: Some(value),
                hold,
            }),
            Err(problem) => Err(messages::outputs::titled(&device.title(), &problem.words())),
        },
        Intent::Get(device) => Ok(ScheduleStep {
            device: device.id.clone(),
            value: None,
            hold: None,
        }),
        Intent::WritePin { .. } | Intent::ReadPin(_) => Err(conversation::raw_pin_in_schedule()),
    }
}

fn run_step(routine: &str, scale: Option<String>) -> Result<ScheduleStep, String> {
    match scale {
        Some(scale) if parse_scale(&scale).is_none() => Err(RoutineError::BadScale(scale).words()),
        _ => Ok(ScheduleStep::running(routine, scale)),
    }
}

impl ScheduledRuns {
    /// For `run NAME [at SCALE]`, which is a command whatever the language. A misspelt name is refused, or the text
    /// would be taken for a prompt.
    fn as_run_of_routine(&self, text: &str) -> Result<Option<ScheduleStep>, String> {
        let (name, scale) = match *text.split_whitespace().collect::<Vec<_>>().as_slice() {
            ["run", name] => (name, None),
            ["run", name, "at", scale] if scale.ends_with('%') => (name, Some(scale.into())),
            _ => return Ok(None),
        };
        let known = self.0.executor.routine_names();
        if known.iter().any(|it| it == name) {
            return run_step(name, scale).map(Some);
        }
        if known.is_empty()
            || self.devices().named(name).is_some()
            || known.iter().any(|it| it.eq_ignore_ascii_case(name))
        {
            return Ok(None);
        }
        let name = name.into();
        Err(RoutineError::NotFound { name, known }.words())
    }

    /// Whether the action was refused only because its output is on hold.
    fn met_a_hold(&self, action: &Action, devices: &Devices) -> bool {
        let agent = &self.0;
        let is_held = devices
            .by_id(action.device())
            .is_some_and(|device| agent.gate.read(device).guarding.held.is_some());
        let untimed = Command::set(action.device(), &json_text(&action.subject.value), None);
        is_held && !agent.executor.is_towards_safety(&untimed)
    }
}

impl ScheduleExecutor for ScheduledRuns {
    fn understand(&self, text: &str) -> Result<Vec<ScheduleStep>, String> {
        if let Some(steps) = by_ids(text, &self.devices()) {
            return Ok(steps);
        }
        if let Some(step) = self.as_run_of_routine(text)? {
            return Ok(vec![step]);
        }
        let reader = self.0.plain.reader();
        let sentence = reader.sentence(text).stored();
        match sentence.understand(&[]) {
            Understanding::Do {
                intents,
                trust: Trust::Plain,
            } => intents.into_iter().map(as_step).collect(),
            // In a chat, too, a model would get this, and without one it is done.
            Understanding::Do {
                intents,
                trust: Trust::Inferred,
            } if intents.iter().all(Intent::is_change)
                && sentence.length_without_unit().is_none() =>
            {
                if self.has_model() {
                    Ok(Vec::new())
                } else {
                    intents.into_iter().map(as_step).collect()
                }
            }
            Understanding::Automate(Automation::RunRoutine(run), _) => match run.length {
                Some(_) => Err(automating::routine_has_own_times(&run.name, None)),
                None => Ok(vec![run_step(
                    &run.name,
                    run.scale.map(|scale| format!("{scale}%")),
                )?]),
            },
            Understanding::Ask {
                question,
                trust: Trust::Plain,
            } => Err(conversation::incomplete_command(&question.words())),
            Understanding::Limit => Err(AgentNote::StatesALimit.words()),
            _ if sentence.is_nearly_a_command() => Err(automating::nearly_a_command(
                text,
                sentence.length_without_unit(),
            )),
            _ => Ok(Vec::new()),
        }
    }

    fn permit(&self, author: &Sender, step: &ScheduleStep) -> Result<(), String> {
        let context = RequestContext::for_command(author.clone());
        self.0
            .executor
            .authorise(&context, as_command(step).spec())
            .map_err(|denial| denial.words())
    }

    fn has_model(&self) -> bool {
        !self.0.providers.status().is_empty()
    }

    fn devices(&self) -> Arc<Devices> {
        self.0.gate.devices()
    }

    fn command(&self, schedule: &Schedule) -> (RunStatus, String) {
        let _locale = Locale::first().enter();
        // A person has written it or agreed to it, so it counts as an exact command.
        let mut context = RequestContext::for_command(schedule.sender());
        let devices = self.devices();
        let (known, gone): (Vec<_>, Vec<_>) = schedule
            .steps
            .iter()
            .partition(|step| step.routine().is_some() || devices.by_id(&step.device).is_some());
        self.0.executor.perform_all(
            &mut context,
            &known.into_iter().map(as_command).collect::<Vec<_>>(),
        );
        for step in gone {
            context.failed(Bilingual::new(&|| {
                conversation::scheduled_device_is_gone(&step.device)
            }));
        }
        let refused: Vec<&Action> = context
            .actions()
            .filter(|action| !action.is_done())
            .collect();
        let has_failed = context.receipts.iter().any(Receipt::is_failure);
        let status = if has_failed
            || !refused
                .iter()
                .all(|action| self.met_a_hold(action, &devices))
        {
            RunStatus::Failed
        } else if refused.is_empty() {
            RunStatus::Done
        } else {
            RunStatus::Skipped
        };
        (status, Reply::of(context.receipts).for_history())
    }

    fn prompt(&self, schedule: &Schedule, fresh: bool, cancel: &Cancel) -> Result<String, String> {
        let _locale = Locale::first().enter();
        let agent = &self.0;
        let message = UserMessage {
            sender: schedule.sender(),
            text: schedule.text.clone(),
            asked_at: Moment::now(),
        };
        let conversation = &message.sender.conversation;
        if let Some(bot) = message.sender.bot() {
            agent
                .policy
                .bots()
                .find(bot)
                .map_err(|unknown| unknown.to_string())?;
        }
        let transcripts = agent.past.transcripts();
        if fresh {
            let _ = transcripts.clear(conversation, None);
        }
        let reply = turn::run(
            agent,
            &message,
            &Dialogue::default(),
            Requester {
                cancel,
                progress: &drop,
            },
        );
        agent.approvals.hand_over(&message.sender, &schedule.author);
        let saved = transcripts
            .turns(conversation, 0, 1)
            .ok()
            .and_then(|mut turns| turns.pop());
        let used_a_tool = saved.is_some_and(|turn| {
            matches!(turn.messages.as_slice(), [.., Message::Result { .. }, _])
        });
        let text = reply.for_history();
        match shortfall(&reply, used_a_tool) {
            _ if reply.error.is_some() => Err(text),
            Some(shortfall) => Err(format!("{}\n{text}", shortfall.words())),
            None => Ok(text),
        }
    }

    fn tell_owner(&self, schedule: &Schedule, report: &str) {
        let past = &self.0.past;
        let run = past
            .transcripts()
            .turns(&schedule.sender().conversation, 0, 1);
        // A member's words would be read here with the owner's rights.
        let is_clean = schedule.author.role == Role::Owner
            && run.is_ok_and(|run| run.iter().all(|turn| !turn.was_exposed));
        let report = if is_clean {
            report.into()
        } else {
            untrusted::fence("a schedule's report", report)
        };
        // The prompt may be a member's, so it must not stand as something that the owner said.
        let exchange = [
            Message::User("(A schedule reports. This is no request.)".into()),
            Message::assistant(report),
        ];
        past.transcribe(&schedule.audience().conversation, None, &exchange, false);
    }
}

fn shortfall(reply: &Reply, used_a_tool: bool) -> Option<Shortfall> {
    let actions: Vec<&Action> = reply.receipts.iter().filter_map(Receipt::action).collect();
    if let Some(id) = actions.iter().find_map(|action| action.request_id()) {
        return Some(Shortfall::OnlyAskedToConfirm(id.into()));
    }
    if reply.via.is_none()
        && reply
            .receipts
            .iter()
            .all(|receipt| matches!(receipt, Receipt::Remark(_)))
    {
        return Some(Shortfall::NoCapableModel);
    }
    let has_done_any = actions.iter().any(|action| action.is_done());
    let is_done = |device: &str| {
        actions
            .iter()
            .any(|action| action.device() == device && action.is_done())
    };
    // A call that named no real device, and was then mended, is no failure.
    let is_mended = |action: &Action| action.is_invalid() && has_done_any;
    if actions
        .iter()
        .any(|action| !is_mended(action) && !is_done(action.device()))
    {
        return Some(Shortfall::ChangeRefused);
    }
    let said = reply.said.trim_end();
    // A report that ends with an offer is more than a question.
    let has_report = used_a_tool && (said.contains(". ") || said.contains('\n'));
    (said.ends_with(['?', '？']) && !has_report && !has_done_any)
        .then_some(Shortfall::OnlyAskedAQuestion)
}
