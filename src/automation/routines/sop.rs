//! A routine that is a folder: `SOP.toml` names it and says when it asks for a yes, and `SOP.md` has its steps.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::parse::{no_such_step, parse_test};
use super::replies::ReplyTest;
use super::routine::{
    MOST_RETRIES, MOST_STEPS, OnFailure, Prompt, Routine, Step, StepTask, USUAL_LIMIT, USUAL_PAUSE,
};
use crate::base::files;
use crate::base::text::{NOT_UTF8, did_you_mean, from_file, one_line, quoted, shorten, suggest};
use crate::config::{ConfigError, Document, Section};
use crate::devices::Devices;
use crate::devices::condition::Coordinates;

pub const MANIFEST: &str = "SOP.toml";
const STEPS_FILE: &str = "SOP.md";
const LONGEST_PROMPT: usize = 8192;
const LONGEST_TITLE: usize = 200;
const MODES: [&str; 5] = [
    "auto",
    "deterministic",
    "supervised",
    "step_by_step",
    "priority_based",
];
/// What a step's `- key: value` lines can say.
const KEYS: [&str; 14] = [
    "do",
    "if",
    "tools",
    "allow_tools",
    "deny_tools",
    "requires_confirmation",
    "kind",
    "mode",
    "on_failure",
    "next",
    "depends_on",
    "when",
    "input",
    "output",
];

/// Which steps wait for a yes, besides those that ask for one themselves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Supervision {
    Never,
    FirstStep,
    EveryStep,
}

impl Supervision {
    /// `is_urgent` is whether the priority is high or critical. Those are the riskiest runs.
    fn of(mode: &str, is_urgent: bool) -> Result<Self, String> {
        match mode {
            "auto" | "deterministic" => Ok(Self::Never),
            "step_by_step" => Ok(Self::EveryStep),
            "priority_based" if is_urgent => Ok(Self::EveryStep),
            "supervised" | "priority_based" => Ok(Self::FirstStep),
            _ => Err(format!(
                "{} is no mode; {}",
                quoted(mode),
                suggest(mode, &MODES)
            )),
        }
    }
}

/// Reads the routine in `folder`. `check_name` gives the name as routines have it, or what is wrong with it.
pub fn read(
    folder: &Path,
    manifest: &Document,
    check_name: &dyn Fn(&str) -> Result<String, String>,
    devices: &Arc<Devices>,
    place: Option<Coordinates>,
) -> Result<Routine, ConfigError> {
    let root = manifest.root();
    let keys = root.section("sop")?;
    let Some(name) = keys.parsed("name", check_name)? else {
        let problem = "has no name; start it with the lines [sop] and name = \"...\"";
        return Err(ConfigError::new(
            format!("{}:1", folder.join(MANIFEST).display()),
            problem,
        ));
    };
    let mut routine = Routine::new(&name, devices);
    routine.description = one_line(keys.text("description")?.unwrap_or_default());
    let cooldown = keys.count("cooldown_secs", 0, 31_536_000)?;
    routine.cooldown = cooldown.map(|seconds| Duration::from_secs(seconds as u64));
    for trigger in root.sections("triggers")? {
        let kind = trigger.text("type")?.filter(|kind| *kind != "manual");
        routine.unused_triggers.extend(kind.map(one_line));
    }
    let supervision = read_supervision(&keys)?;

    let file = folder.join(STEPS_FILE);
    let at_line =
        |line: usize, problem| ConfigError::new(format!("{}:{line}", file.display()), problem);
    let bytes = files::read_up_to(&file, 1).map_err(|error| {
        ConfigError::new(
            file.display(),
            format!("cannot be read: {error}; put the steps in it"),
        )
    })?;
    let text = from_file(&bytes).map_err(|line| at_line(line, format!("this {NOT_UTF8}")))?;
    routine.steps = parse_steps(&text, supervision, devices, place)
        .map_err(|(line, problem)| at_line(line, problem))?;
    routine.source = format!("{}{text}", manifest.extract(&["sop"]));
    Ok(routine)
}

/// Keys that are not known are let be, because other programs write such files too.
fn read_supervision(keys: &Section) -> Result<Supervision, ConfigError> {
    let priorities = [
        ("low", false),
        ("normal", false),
        ("high", true),
        ("critical", true),
    ];
    let is_urgent = keys.choice("priority", &priorities)?.unwrap_or(false);
    let chosen = keys.parsed("execution_mode", |mode| Supervision::of(mode, is_urgent))?;
    if keys.flag("deterministic")? == Some(true) {
        return Ok(Supervision::Never);
    }
    Ok(chosen.unwrap_or(Supervision::FirstStep))
}

/// A line's number, and what is wrong with it.
type LineError = (usize, String);

/// One numbered item, before it is understood.
struct Item<'a> {
    line: usize,
    text: String,
    /// Its `- key: value` lines, each with its number.
    settings: Vec<(usize, &'static str, &'a str)>,
}

pub(super) fn parse_steps(
    text: &str,
    supervision: Supervision,
    devices: &Devices,
    place: Option<Coordinates>,
) -> Result<Vec<Step>, LineError> {
    let items = split_items(text)?;
    if items.is_empty() {
        return Err((
            1,
            "there are no steps; add the heading \"## Steps\", and a numbered list under it".into(),
        ));
    }
    let mut steps = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let mut step = item.to_step(index, devices, place)?;
        if supervision == Supervision::EveryStep
            || supervision == Supervision::FirstStep && index == 0
        {
            step.needs_yes.get_or_insert(USUAL_LIMIT);
        }
        if let Some(target) = step.missing_target(index, items.len()) {
            return Err((item.line, no_such_step(target, items.len())));
        }
        steps.push(step);
    }
    Ok(steps)
}

/// The numbered items under the heading `Steps`.
fn split_items(text: &str) -> Result<Vec<Item<'_>>, LineError> {
    let mut items: Vec<Item> = Vec::new();
    let (mut is_in_steps, mut is_in_code) = (false, false);
    let mut indent_of_items = None;
    for (line, whole) in (1..).zip(text.lines()) {
        let content = whole.trim();
        is_in_code ^= content.starts_with("```");
        if let Some(heading) = content.strip_prefix("## ").filter(|_| !is_in_code) {
            is_in_steps = heading.trim().eq_ignore_ascii_case("steps");
            continue;
        }
        if !is_in_steps || content.is_empty() {
            continue;
        }
        // A numbered list that is indented further is part of a step's text.
        let indent = whole.len() - whole.trim_start().len();
        let numbered = content
            .split_once(". ")
            .filter(|(number, _)| !is_in_code && number.parse::<usize>().is_ok())
            .filter(|_| indent <= *indent_of_items.get_or_insert(indent));
        if let Some((_, text)) = numbered {
            if items.len() == MOST_STEPS {
                return Err((
                    line,
                    format!("this is over the limit of {MOST_STEPS} steps; split the routine"),
                ));
            }
            items.push(Item {
                line,
                text: text.trim().into(),
                settings: Vec::new(),
            });
        } else if let Some(item) = items.last_mut() {
            let setting = if is_in_code {
                None
            } else {
                as_setting(content).map_err(|problem| (line, problem))?
            };
            match setting {
                Some((key, value)) => item.settings.push((line, key, value)),
                None => item.text += &format!("\n{content}"),
            }
        }
    }
    Ok(items)
}

/// The key and the value of a line like `- tools: shell`. Any other line is part of the step's text.
fn as_setting(line: &str) -> Result<Option<(&'static str, &str)>, String> {
    let Some((written, value)) = line
        .strip_prefix(['-', '*'])
        .and_then(|rest| rest.split_once(':'))
    else {
        return Ok(None);
    };
    let key = written.trim().to_ascii_lowercase().replace(['-', ' '], "_");
    if let Some(known) = KEYS.iter().find(|known| **known == key) {
        return Ok(Some((known, value.trim())));
    }
    // If a misspelt `requires_confirmation` passed for text, its step would run with no yes.
    match did_you_mean(&key, &KEYS).filter(|_| key.len() > 8) {
        Some(remedy) => Err(format!("{} is not known; {remedy}", quoted(written.trim()))),
        None => Ok(None),
    }
}

impl Item<'_> {
    fn to_step(
        &self,
        index: usize,
        devices: &Devices,
        place: Option<Coordinates>,
    ) -> Result<Step, LineError> {
        let mut orders = self.settings.iter().filter(|(_, key, _)| *key == "do");
        let mut step = match orders.next() {
            Some((line, _, text)) => Step::parse(text.trim_matches('`'), index, devices, place)
                .map_err(|error| (*line, error.to_string()))?,
            None => Step {
                task: StepTask::Prompt(Prompt {
                    text: self.text.clone(),
                    ..Prompt::default()
                }),
                ..Step::default()
            },
        };
        if let Some((line, ..)) = orders.next() {
            return Err((
                *line,
                "the step has a \"do\" already; give this one a step of its own".into(),
            ));
        }
        let title = self
            .text
            .strip_prefix("**")
            .and_then(|rest| rest.split_once("**"));
        step.text = one_line(&shorten(
            title.map_or(&self.text, |(title, _)| title),
            LONGEST_TITLE,
        ));
        for (line, key, value) in &self.settings {
            apply(&mut step, key, value, devices, place)
                .map_err(|problem| (*line, format!("{key}: {problem}")))?;
        }
        if let StepTask::Prompt(prompt) = &mut step.task {
            if prompt.text.len() > LONGEST_PROMPT {
                return Err((
                    self.line,
                    format!("this step is over {LONGEST_PROMPT} bytes; split it into two"),
                ));
            }
            let names_tools =
                |(_, key, _): &(usize, &str, &str)| matches!(*key, "do" | "tools" | "allow_tools");
            if !self.settings.iter().any(names_tools) {
                prompt.tools.push("*".into());
            }
        }
        Ok(step)
    }
}

/// Gives `step` what one of its `- key: value` lines says.
fn apply(
    step: &mut Step,
    key: &str,
    value: &str,
    devices: &Devices,
    place: Option<Coordinates>,
) -> Result<(), String> {
    let list = || {
        value
            .split(',')
            .map(|part| part.trim_matches([' ', '`']))
            .filter(|part| !part.is_empty())
    };
    let mut needs_yes = false;
    match (key, &mut step.task) {
        ("tools" | "allow_tools", StepTask::Prompt(prompt)) => {
            prompt.tools.retain(|tool| tool != "*");
            prompt.tools.extend(list().map(String::from));
        }
        ("deny_tools", StepTask::Prompt(prompt)) => {
            prompt.barred_tools.extend(list().map(String::from))
        }
        ("output", StepTask::Prompt(prompt)) => {
            prompt.text += &format!("\nReply with JSON that fits: {value}")
        }
        ("if", _) if step.only_if.is_some() => {
            return Err("the step has a condition already; join them".into());
        }
        ("if", _) => {
            step.only_if =
                Some(parse_test(value, devices, place).map_err(|error| error.to_string())?)
        }
        ("requires_confirmation", _) => {
            needs_yes = value
                .to_ascii_lowercase()
                .parse()
                .map_err(|_| "write true or false")?;
        }
        ("kind", task) if matches!(value, "checkpoint" | "approval") => {
            needs_yes = true;
            if matches!(task, StepTask::Prompt(_)) {
                *task = StepTask::Nothing;
            }
        }
        ("kind", _) if value != "execute" => return Err("write execute or checkpoint".into()),
        ("mode", _) => needs_yes = Supervision::of(value, true)? != Supervision::Never,
        ("on_failure", _) => step.on_failure = on_failure(value)?,
        ("next", _) => step.next = Some(step_index(value)?),
        ("depends_on", _) => {
            for number in list() {
                step.depends_on.push(step_index(number)?);
            }
        }
        ("when", _) => {
            let remedy = "write a test like $.steps.1.level == \"high\"; for a device's value, use \"- if:\"";
            step.goes_on_if = Some(ReplyTest::parse(value).ok_or(remedy)?);
        }
        _ => {}
    }
    if needs_yes {
        step.needs_yes.get_or_insert(USUAL_LIMIT);
    }
    Ok(())
}

fn on_failure(value: &str) -> Result<OnFailure, String> {
    let mut policy = OnFailure {
        pause: USUAL_PAUSE,
        ..OnFailure::default()
    };
    match value.split_once(':') {
        None if value == "fail" => {}
        Some(("goto", number)) => policy.jump = Some(step_index(number)?),
        Some(("retry", count)) => match count.trim().parse() {
            Ok(count @ ..=MOST_RETRIES) => policy.retries = count,
            _ => return Err(format!("write a number of retries up to {MOST_RETRIES}")),
        },
        _ => return Err("write fail, retry:COUNT or goto:STEP".into()),
    }
    Ok(policy)
}

fn step_index(number: &str) -> Result<usize, String> {
    let index = number
        .trim()
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1));
    index.ok_or_else(|| {
        format!(
            "{} is not the number of a step; they count from 1",
            quoted(number)
        )
    })
}
