//! Parsing the steps of a routine, like `z1 on for 10m; wait until tank > 50; notify 'done'`.

use std::sync::Arc;
use std::time::Duration;

use super::routine::{
    Change, MOST_RETRIES, MOST_STEPS, OnFailure, Prompt, Routine, Step, StepTask, USUAL_LIMIT,
    USUAL_PAUSE,
};
use crate::automation::rules::RuleAction;
use crate::base::text::{counted, one_line};
use crate::devices::condition::{Condition, Coordinates, Parser, Within, WordError, WordReader};
use crate::devices::{Devices, Setting};

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
const AT_MOST: [&str; 3] = ["for at most", ", for at most", ", at most"];
const GO_TO: [&str; 4] = ["go to step", "go to", "goto", "jump to"];
const ON_FAILURE: [&str; 2] = ["on failure", ", on failure"];

impl Routine {
    /// `text` has the steps, with a semicolon or a line's end after each. The error names the step.
    pub fn parse(
        name: &str,
        text: &str,
        devices: &Arc<Devices>,
        place: Option<Coordinates>,
    ) -> Result<Self, String> {
        let texts = split_steps(text);
        if texts.is_empty() {
            return Err(
                "has no steps; write some, like \"pump on for 20s; wait 5m; notify 'done'\"".into(),
            );
        }
        if texts.len() > MOST_STEPS {
            return Err(format!(
                "is over the limit of {MOST_STEPS} steps; split it into two"
            ));
        }
        let mut routine = Self::new(name, devices);
        routine.source = text.into();
        for (index, text) in texts.iter().enumerate() {
            let number = index + 1;
            let step = Step::parse(text, index, devices, place)
                .map_err(|error| format!("step {number}: {error}"))?;
            if let Some(target) = step.missing_target(index, texts.len()) {
                return Err(format!(
                    "step {number}: {}",
                    no_such_step(target, texts.len())
                ));
            }
            routine.steps.push(step);
        }
        Ok(routine)
    }
}

pub(super) fn no_such_step(number: usize, count: usize) -> String {
    format!(
        "there is no step {number}, as the routine has {}; name one of them",
        counted(count, "step")
    )
}

/// Splits at each semicolon and line's end that is not in quotes. A quote opens only at the start of a word.
fn split_steps(text: &str) -> Vec<String> {
    let (mut steps, mut step) = (Vec::new(), String::new());
    let mut closer = None;
    for letter in text.chars() {
        match closer {
            Some(end) if letter == end => closer = None,
            Some(_) => {}
            None if matches!(letter, ';' | '\n') => {
                steps.push(one_line(&std::mem::take(&mut step)));
                continue;
            }
            None if step.ends_with(char::is_alphanumeric) => {}
            None => {
                closer = QUOTES
                    .iter()
                    .find(|(opener, _)| *opener == letter)
                    .map(|(_, end)| *end)
            }
        }
        step.push(letter);
    }
    steps.push(one_line(&step));
    steps.retain(|step| !step.is_empty());
    steps
}

/// A condition takes any `for` as its own, as in `door is open for 5m`, and so does a change. This puts a comma before
/// a `for` that belongs to the whole step: a wait's limit, or a scene's length.
fn set_off_the_step_s_time(text: &str) -> String {
    let lower_case = text.to_ascii_lowercase();
    let has_quotes = text.contains(|letter| QUOTES.iter().any(|(opener, _)| *opener == letter));
    let place = if lower_case.starts_with("scene ") || lower_case.contains(" then scene ") {
        lower_case.rfind(" for ")
    } else {
        lower_case.find(" for at most ")
    };
    match place.and_then(|at| text.split_at_checked(at)) {
        Some((before, time)) if !has_quotes && !before.ends_with(',') => format!("{before},{time}"),
        _ => text.into(),
    }
}

fn parser_of<'a>(
    text: &str,
    devices: &'a Devices,
    place: Option<Coordinates>,
) -> Result<Parser<'a>, WordError> {
    let mut parser = Parser::new(WordReader::split(text, "step")?, devices, place);
    // A step acts once, so it cannot chatter.
    parser.adds_dead_bands = false;
    Ok(parser)
}

/// The condition of an `- if:` line in `SOP.md`.
pub(super) fn parse_test(
    text: &str,
    devices: &Devices,
    place: Option<Coordinates>,
) -> Result<Condition, WordError> {
    let mut parser = parser_of(text, devices, place)?;
    let condition = present_condition(&mut parser)?;
    if !parser.words.is_done() {
        return Err(parser.words.expected("\"and\" or \"or\"", &["and", "or"]));
    }
    Ok(condition)
}

impl Step {
    /// `index` is its place in the routine.
    pub(super) fn parse(
        text: &str,
        index: usize,
        devices: &Devices,
        place: Option<Coordinates>,
    ) -> Result<Self, WordError> {
        let parser = &mut parser_of(&set_off_the_step_s_time(text), devices, place)?;
        let mut step = Self {
            text: text.into(),
            ..Self::default()
        };
        if parser.words.take(&["if"]) {
            step.only_if = Some(present_condition(parser)?);
            if !parser.words.take(&["then", ", then"]) {
                return Err(parser
                    .words
                    .expected("\"then\", \"and\" or \"or\"", &["then", "and", "or"]));
            }
        }
        step.task = task(parser, &mut step)?;
        if parser.words.take(&ON_FAILURE) {
            step.on_failure = on_failure(&mut parser.words, index)?;
        }
        if !parser.words.is_done() {
            return Err(parser
                .words
                .expected("a semicolon before the next step", &["and", "for"]));
        }
        Ok(step)
    }
}

/// A condition that is judged once, and so can say nothing of moments or of how long something has lasted.
fn present_condition(parser: &mut Parser) -> Result<Condition, WordError> {
    let start = parser.words.at;
    let condition = parser.condition()?;
    let mut takes_time = condition.has_edge();
    condition.walk(&mut |part| takes_time |= matches!(part, Condition::Lasts(..)));
    if takes_time {
        let problem = "\"if\" looks only once, so it needs a state like \"door is open\"; to watch, use \"wait until\"";
        return Err(parser.words.error_at(start, problem));
    }
    Ok(condition)
}

/// What the step does. It also fills in the parts of `step` that some tasks stand for.
fn task(parser: &mut Parser, step: &mut Step) -> Result<StepTask, WordError> {
    let devices = parser.devices;
    let words = &mut parser.words;
    // A device may be called `stop` or `wait`.
    let is_change = devices
        .by_id(words.peek(0))
        .is_some_and(|device| device.parse_setting(words.peek(1)).is_ok());
    if is_change {
        return changes(parser).map(StepTask::Change);
    }
    Ok(if words.take(&["wait until"]) {
        parser.within = Within::Ambiguous;
        let condition = parser.condition()?;
        StepTask::WaitUntil(condition, limit(&mut parser.words)?)
    } else if words.take(&["wait for", "wait"]) {
        StepTask::Wait(words.take_duration()?)
    } else if words.take(&["stop when"]) {
        StepTask::StopWhen(parser.condition()?)
    } else if step.only_if.is_none() && words.take(&["stop if"]) {
        step.only_if = Some(present_condition(parser)?);
        StepTask::Stop
    } else if words.take(&["stop"]) {
        StepTask::Stop
    } else if words.take(&GO_TO) {
        step.next = Some(step_index(words)?);
        StepTask::Nothing
    } else if words.take(&["confirm"]) {
        parser.message("confirm 'Is the hose in the tank?'")?;
        step.needs_yes = Some(limit(&mut parser.words)?);
        StepTask::Nothing
    } else if words.take(&["ask"]) {
        StepTask::Prompt(prompt(parser)?)
    } else if words.take(&["scale by"]) {
        let start = words.at;
        let device = words.take_device(devices)?;
        if !device.kind.is_numeric() {
            let problem = format!(
                "{} has no number to scale by; name a number or a sensor",
                device.id
            );
            return Err(words.error_at(start, problem));
        }
        StepTask::ScaleBy(device.index)
    } else if words.take(&["scene"]) {
        scene(parser)?
    } else if let Some(RuleAction::Notify(channel, text)) = parser.notification()? {
        StepTask::Notify(channel, text)
    } else {
        StepTask::Change(changes(parser)?)
    })
}

fn limit(words: &mut WordReader) -> Result<Duration, WordError> {
    if words.take(&AT_MOST) {
        words.take_duration()
    } else {
        Ok(USUAL_LIMIT)
    }
}

/// Parses `DEVICE VALUE [for TIME | over TIME]`, or several joined by `and`.
fn changes(parser: &mut Parser) -> Result<Vec<Change>, WordError> {
    let mut changes: Vec<Change> = Vec::new();
    loop {
        if parser.devices.by_id(parser.words.peek(0)).is_none() {
            parser.words.take(&["set", "turn", "switch"]);
        }
        let start = parser.words.at;
        let action = parser.change(true)?;
        if changes
            .iter()
            .any(|earlier| earlier.device == action.device)
        {
            return Err(parser.words.error_at(
                start,
                "the step sets this device already; make it two steps",
            ));
        }
        changes.push(Change {
            device: action.device,
            setting: action.setting,
            length: action.hold,
        });
        if !parser.words.take(&["and", ", and"]) {
            return Ok(changes);
        }
    }
}

/// Parses what follows `scene`. Its one `for` is the time of the whole scene.
fn scene(parser: &mut Parser) -> Result<StepTask, WordError> {
    let start = parser.words.at;
    let changes = changes(parser)?;
    for change in &changes {
        let is_press = parser
            .devices
            .get(change.device)
            .is_some_and(|device| device.kind.is_momentary());
        let problem = match change.setting {
            _ if change.length.is_some() => {
                "a scene has one length; write \"for\" once, at its end"
            }
            Setting::Level(_) | Setting::To(_) | Setting::Ramp { .. } if !is_press => continue,
            _ => "a press, a dose or a stop cannot be put back; give it a step of its own",
        };
        return Err(parser.words.error_at(start, problem));
    }
    let length = if parser.words.take(&[", for"]) {
        Some(parser.words.take_duration()?)
    } else {
        None
    };
    Ok(StepTask::Scene(changes, length))
}

/// Parses what follows `ask`: a text, and `with` a list of tools.
fn prompt(parser: &mut Parser) -> Result<Prompt, WordError> {
    let text = parser.message("ask 'Does the basil need water?'")?;
    let words = &mut parser.words;
    let mut tools = Vec::new();
    if words.take(&["with no tools"]) {
        return Ok(Prompt {
            text,
            ..Prompt::default()
        });
    }
    let mut has_more = words.take(&["with tools", "with"]);
    while has_more {
        let tool = words.take_verbatim();
        tools.push(tool.ok_or_else(|| words.expected("a tool, like device_get", &[]))?);
        has_more = words.peek(1) != "on" && words.take(&[", and", ",", "and"]);
    }
    if tools.is_empty() {
        tools.push("*".into());
    }
    Ok(Prompt {
        text,
        tools,
        ..Prompt::default()
    })
}

/// Parses what follows `on failure`, for the step with the index `own`.
fn on_failure(words: &mut WordReader, own: usize) -> Result<OnFailure, WordError> {
    let mut policy = OnFailure::default();
    if words.take(&["retry"]) {
        policy.retries = match words.peek(0).parse() {
            Ok(count @ 1..=MOST_RETRIES) => {
                words.at += 1;
                words.take(&["times", "time"]);
                count
            }
            Ok(_) => {
                return Err(words.error(format!(
                    "write a number of retries from 1 to {MOST_RETRIES}"
                )));
            }
            Err(_) if words.take(&["twice"]) => 2,
            Err(_) => {
                words.take(&["once"]);
                1
            }
        };
        policy.pause = if words.take(&["after"]) {
            words.take_duration()?
        } else {
            USUAL_PAUSE
        };
        if !words.take(&["then", ", then"]) {
            return Ok(policy);
        }
    }
    if words.take(&GO_TO) {
        policy.jump = Some(step_index(words)?);
    } else if words.take(&["continue", "go on"]) {
        policy.jump = Some(own + 1);
    } else if !words.take(&["stop"]) {
        let wanted = "\"retry\", \"continue\" or \"go to\" a step";
        return Err(words.expected(wanted, &["retry", "continue"]));
    }
    Ok(policy)
}

fn step_index(words: &mut WordReader) -> Result<usize, WordError> {
    let Ok(number @ 1..) = words.peek(0).parse::<usize>() else {
        return Err(words.expected("the number of a step", &[]));
    };
    words.at += 1;
    Ok(number - 1)
}
