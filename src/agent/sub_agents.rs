//! The `[agents.NAME]` sections.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{ConfigError, Section};

const BRIEF: &str = "You are a sub-agent. Do the task, and answer with its result alone. Nobody can answer a question.";

/// A helper that a model can hand a task to, with a prompt, a model and tools of its own.
#[derive(Clone)]
pub struct SubAgent {
    pub name: String,
    pub description: String,
    pub system: String,
    pub model: Option<String>,
    pub tools: Vec<String>,
    pub most_steps: usize,
    pub timeout: Duration,
}

pub fn read(root: &Section) -> Result<Arc<[SubAgent]>, ConfigError> {
    let (all, mut agents) = (root.section("agents")?, Vec::new());
    for name in all.keys() {
        let is_plain = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
        if !(1..=32).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(all.error(
                name,
                "a name is up to 32 lower-case letters, digits, - and _",
            ));
        }
        let keys = all.section(name)?;
        keys.allow(&[
            "description",
            "prompt",
            "model",
            "tools",
            "max_iterations",
            "timeout",
        ])?;
        let tools = if keys.has("tools") {
            keys.list("tools")?
        } else {
            vec!["*"]
        };
        agents.push(SubAgent {
            name: name.into(),
            description: keys.text("description")?.unwrap_or_default().into(),
            system: format!("{}\n{BRIEF}", keys.text("prompt")?.unwrap_or_default())
                .trim()
                .into(),
            model: keys.text("model")?.map(String::from),
            tools: tools.into_iter().map(String::from).collect(),
            most_steps: keys.count("max_iterations", 1, 50)?.unwrap_or(8),
            timeout: keys
                .duration("timeout")?
                .unwrap_or(Duration::from_secs(300)),
        });
    }
    Ok(agents.into())
}
