//! `plan_create`, `plan_update` and `plan_view`: a list of steps for each conversation, which outlasts its history.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use super::{Controls, Mistake, Need, RequestContext, Tool, Toolkit, only, required};
use crate::base::files;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::sync::lock;
use crate::base::text::{json_text, one_line, quoted, shorten, suggest};
use crate::config::{ConfigError, Home, Section};
use crate::policy::{Role, Sender, untrusted};

const STATES: [&str; 5] = ["pending", "in_progress", "done", "failed", "skipped"];
const MOST_STEPS: usize = 30;
const LONGEST_LINE: usize = 300;
/// The plan that has gone unchanged for longest makes room.
const MOST_PLANS: usize = 32;

/// Held from reading the file to writing it.
static EDITING: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Create,
    Update,
    View,
}

pub struct Plans(PathBuf);

struct PlanTool(PathBuf, Verb);

impl Plans {
    /// `None` if they are switched off.
    pub fn read(root: &Section, home: &Home) -> Result<Option<Arc<dyn Toolkit>>, ConfigError> {
        root.section("plans")?.allow(&["enabled"])?;
        Ok(root
            .switched_on("plans")?
            .map(|_| Arc::new(Self(home.file("plans.json"))) as _))
    }
}

impl Toolkit for Plans {
    fn keys(&self) -> &'static [&'static str] {
        &["plans"]
    }

    fn tools(&self, _: &Arc<Controls>) -> Vec<Arc<dyn Tool>> {
        [Verb::Create, Verb::Update, Verb::View]
            .map(|verb| Arc::new(PlanTool(self.0.clone(), verb)) as _)
            .into()
    }
}

fn line(value: &Json) -> String {
    if value.is_null() {
        String::new()
    } else {
        shorten(&one_line(&json_text(value)), LONGEST_LINE)
    }
}

fn steps(list: Option<&Json>) -> Vec<Json> {
    let texts = list
        .and_then(Json::as_array)
        .into_iter()
        .flatten()
        .map(line)
        .filter(|text| !text.is_empty());
    texts
        .map(|text| json!({"text": text, "status": "pending"}))
        .collect()
}

fn create(arguments: &Arguments) -> Result<Json, Mistake> {
    only(arguments, &["title", "steps"]).map_err(Mistake::Invalid)?;
    let (title, steps) = (required(arguments, "title")?, steps(arguments.get("steps")));
    if !(1..=MOST_STEPS).contains(&steps.len()) {
        return Err(Mistake::Invalid(format!(
            "\"steps\" must be a list of 1 to {MOST_STEPS} texts"
        )));
    }
    Ok(json!({"title": line(&title.into()), "steps": steps}))
}

fn update(plan: &mut Json, arguments: &Arguments) -> Result<(), String> {
    only(arguments, &["step", "status", "note", "add"])?;
    let list = plan
        .get_mut("steps")
        .and_then(Json::as_array_mut)
        .ok_or("there is no plan; plan_create makes one")?;
    let added = steps(arguments.get("add"));
    let [status, note] =
        ["status", "note"].map(|name| arguments.get(name).map(line).unwrap_or_default());
    if list.len() + added.len() > MOST_STEPS {
        return Err(format!("a plan has {MOST_STEPS} steps at most"));
    }
    if status.is_empty() && note.is_empty() && added.is_empty() {
        return Err("give a step with its status or a note, or steps to add".into());
    }
    list.extend(added);
    if status.is_empty() && note.is_empty() {
        return Ok(());
    }
    if !status.is_empty() && !STATES.contains(&status.as_str()) {
        return Err(format!(
            "{} is no status; {}",
            quoted(&status),
            suggest(&status, &STATES)
        ));
    }
    let missing = format!("\"step\" must be a number from 1 to {}", list.len());
    let place = arguments
        .get("step")
        .and_then(|step| line(step).parse::<usize>().ok()?.checked_sub(1));
    let step = place
        .and_then(|place| list.get_mut(place)?.as_object_mut())
        .ok_or(missing)?;
    let changes = [("status", status), ("note", note)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    step.extend(changes.map(|(name, text)| (name.into(), text.into())));
    Ok(())
}

fn render(plan: &Json) -> String {
    let mut text = format!("Plan: {}", line(&plan["title"]));
    for (number, step) in (1..).zip(plan["steps"].as_array().into_iter().flatten()) {
        let note = step
            .get("note")
            .map(|note| format!(" ({})", line(note)))
            .unwrap_or_default();
        text += &format!(
            "\n{number}. [{}] {}{note}",
            line(&step["status"]),
            line(&step["text"])
        );
    }
    // Else a page could leave its orders here, for a later turn that is trusted.
    plan["untrusted"]
        .as_str()
        .map_or_else(|| text.clone(), |source| untrusted::fence(source, &text))
}

impl PlanTool {
    /// A damaged file is set aside, and not written over.
    fn load(&self) -> Result<Vec<Json>, String> {
        let fault = |error| {
            format!(
                "{} cannot be read: {error}; check the file",
                self.0.display()
            )
        };
        let bytes = match files::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.map_err(fault)?,
        };
        serde_json::from_slice(&bytes).or_else(|_| {
            let aside = self.0.with_extension("damaged");
            log::warn!(
                "the plans were damaged; they are kept as {}",
                aside.display()
            );
            fs::rename(&self.0, aside)
                .map(|()| Vec::new())
                .map_err(fault)
        })
    }
}

impl Tool for PlanTool {
    fn spec(&self) -> ToolSpec {
        let (text, list) = (
            json!({"type": "string"}),
            json!({"type": "array", "items": {"type": "string"}}),
        );
        let status = json!({"type": "string", "enum": STATES.into_iter().collect::<Json>()});
        let (name, description, properties, required): (_, _, _, &[&str]) = match self.1 {
            Verb::Create => (
                "plan_create",
                "Write down the steps of a long task. It replaces this conversation's plan.",
                json!({"title": text, "steps": list}),
                &["title", "steps"],
            ),
            Verb::Update => (
                "plan_update",
                "Mark a step of the plan, counted from 1, or add steps.",
                json!({"step": {"type": "integer"}, "status": status, "note": text, "add": list}),
                &[],
            ),
            Verb::View => ("plan_view", "Show the plan.", json!({}), &[]),
        };
        ToolSpec::new(name, description, properties, required)
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        context.permit(Need::note("Keeping a plan"))?;
        let _editing = lock(&EDITING);
        let mut plans = self.load().map_err(|reason| context.refuse(reason))?;
        let mut plan = plans
            .extract_if(.., |plan| plan["for"] == context.sender.conversation)
            .next()
            .unwrap_or_default();
        match self.1 {
            Verb::View => {
                return Ok(if plan.is_null() {
                    "There is no plan.".into()
                } else {
                    render(&plan)
                });
            }
            Verb::Create => plan = create(arguments)?,
            Verb::Update => update(&mut plan, arguments).map_err(Mistake::Invalid)?,
        }
        plan["for"] = context.sender.conversation.as_str().into();
        if let Some(source) = &context.untrusted_source {
            plan["untrusted"] = source.as_str().into();
        }
        let text = render(&plan);
        plans.drain(..(plans.len() + 1).saturating_sub(MOST_PLANS));
        plans.push(plan);
        files::update(&self.0, Json::from(plans).to_string().as_bytes()).map_err(|error| {
            context.refuse(format!("The plan was not saved: {error}; check the disk"))
        })?;
        Ok(text)
    }
}
