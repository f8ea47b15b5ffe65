//! `plan_create`, `plan_update` and `plan_view`: a list of steps for each conversation, which outlasts its history.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Executor, Need, RequestContext, Tool, ToolError, Toolkit, only, required};
use crate::base::files;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::sync::lock;
use crate::base::text::{json_text, one_line, quoted, shorten, suggest};
use crate::config::{ConfigError, Home, Section};
use crate::policy::{Role, Sender, untrusted};

const STATES: [&str; 5] = ["pending", "in_progress", "done", "failed", "skipped"];
const MOST_STEPS: usize = 30;
const LONGEST_LINE: usize = 300;
/// Beyond this many, the plan that has gone unchanged for longest is dropped.
const MOST_PLANS: usize = 32;

/// One conversation's plan, as `plans.json` holds it.
#[derive(Serialize, Deserialize)]
struct Plan {
    #[serde(rename = "for")]
    conversation: String,
    steps: Vec<PlanStep>,
    title: String,
    /// The untrusted content that a model had seen when it last wrote to the plan, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    untrusted: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct PlanStep {
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// One of [`STATES`].
    status: String,
    text: String,
}

/// The file of plans. The lock is held from reading the file to writing it.
type PlanFile = Arc<Mutex<PathBuf>>;

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Create,
    Update,
    View,
}

/// The tools of `[plans]`.
pub struct Plans(PlanFile);

struct PlanTool {
    file: PlanFile,
    verb: Verb,
}

impl Plans {
    /// `None` if they are switched off.
    pub fn read(root: &Section, home: &Home) -> Result<Option<Arc<dyn Toolkit>>, ConfigError> {
        root.section("plans")?.allow(&["enabled"])?;
        if root.switched_on("plans")?.is_none() {
            return Ok(None);
        }
        let file = Arc::new(Mutex::new(home.file("plans.json")));
        Ok(Some(Arc::new(Self(file))))
    }
}

impl Toolkit for Plans {
    fn keys(&self) -> &'static [&'static str] {
        &["plans"]
    }

    fn tools(&self, _: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        [Verb::Create, Verb::Update, Verb::View]
            .map(|verb| {
                Arc::new(PlanTool {
                    file: self.0.clone(),
                    verb,
                }) as _
            })
            .into()
    }
}

/// An argument as one short line of text.
fn line(value: &Json) -> String {
    if value.is_null() {
        String::new()
    } else {
        shorten(&one_line(&json_text(value)), LONGEST_LINE)
    }
}

fn steps(list: Option<&Json>) -> Vec<PlanStep> {
    let texts = list
        .and_then(Json::as_array)
        .into_iter()
        .flatten()
        .map(line)
        .filter(|text| !text.is_empty());
    texts
        .map(|text| PlanStep {
            note: None,
            status: "pending".into(),
            text,
        })
        .collect()
}

fn create(conversation: &str, arguments: &Arguments) -> Result<Plan, ToolError> {
    only(arguments, &["title", "steps"]).map_err(ToolError::Invalid)?;
    let title = required(arguments, "title")?;
    let steps = steps(arguments.get("steps"));
    if !(1..=MOST_STEPS).contains(&steps.len()) {
        return Err(ToolError::Invalid(format!(
            "\"steps\" must be a list of 1 to {MOST_STEPS} texts"
        )));
    }
    Ok(Plan {
        conversation: conversation.into(),
        steps,
        title: line(&title.into()),
        untrusted: None,
    })
}

fn update(plan: Option<Plan>, arguments: &Arguments) -> Result<Plan, String> {
    only(arguments, &["step", "status", "note", "add"])?;
    let mut plan = plan.ok_or("there is no plan; plan_create makes one")?;
    let list = &mut plan.steps;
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
        return Ok(plan);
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
    let step = place.and_then(|place| list.get_mut(place)).ok_or(missing)?;
    if !status.is_empty() {
        step.status = status;
    }
    if !note.is_empty() {
        step.note = Some(note);
    }
    Ok(plan)
}

fn render(plan: &Plan) -> String {
    let mut text = format!("Plan: {}", plan.title);
    for (number, step) in (1..).zip(&plan.steps) {
        text += &format!("\n{number}. [{}] {}", step.status, step.text);
        if let Some(note) = &step.note {
            text += &format!(" ({note})");
        }
    }
    // Without the fence, a web page could leave its orders in the plan for a later turn that is trusted.
    match &plan.untrusted {
        Some(source) => untrusted::fence(source, &text),
        None => text,
    }
}

/// All plans, with the one that has gone unchanged for longest first. A damaged file is set aside, and not written over.
fn load(path: &Path) -> Result<Vec<Plan>, String> {
    let fault = |error| format!("{} cannot be read: {error}; check the file", path.display());
    let bytes = match files::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(fault)?,
    };
    if let Ok(plans) = serde_json::from_slice(&bytes) {
        return Ok(plans);
    }
    let aside = path.with_extension("damaged");
    log::warn!(
        "the plans were damaged; they are kept as {}",
        aside.display()
    );
    fs::rename(path, aside).map_err(fault)?;
    Ok(Vec::new())
}

impl Tool for PlanTool {
    fn spec(&self) -> ToolSpec {
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": {"type": "string"}});
        let status = json!({"type": "string", "enum": STATES.into_iter().collect::<Json>()});
        let (name, description, properties, required): (_, _, _, &[&str]) = match self.verb {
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

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        context.permit(Need::note("Keeping a plan"))?;
        let path = lock(&self.file);
        let mut plans = load(&path).map_err(|reason| context.refuse(reason))?;
        let conversation = &context.sender.conversation;
        let earlier = plans
            .extract_if(.., |plan| plan.conversation == *conversation)
            .next();
        let mut plan = match self.verb {
            Verb::View => return Ok(earlier.as_ref().map_or("There is no plan.".into(), render)),
            Verb::Create => create(conversation, arguments)?,
            Verb::Update => update(earlier, arguments).map_err(ToolError::Invalid)?,
        };
        if let Some(source) = &context.untrusted_source {
            plan.untrusted = Some(source.clone());
        }
        let text = render(&plan);
        plans.drain(..(plans.len() + 1).saturating_sub(MOST_PLANS));
        plans.push(plan);
        files::update(&path, &serde_json::to_vec(&plans).unwrap_or_default()).map_err(|error| {
            context.refuse(format!("The plan was not saved: {error}; check the disk"))
        })?;
        Ok(text)
    }
}
