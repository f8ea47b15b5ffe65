//! Checks that run side by side under one deadline, and what they found as text and as JSON.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::clock::Moment;
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::sync::spawn;
use crate::base::text::one_line;

/// For a server to answer.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// A little longer, so that a check's own words about a timeout come first.
const DEADLINE: Duration = Duration::from_secs(6);

struct Finding {
    name: String,
    diagnosis: Diagnosis,
    /// What replaces the verdict, if it comes by that moment.
    awaited: Option<(Receiver<Diagnosis>, Moment)>,
}

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(&mut self, name: &str, diagnosis: Diagnosis) {
        self.0.push(Finding {
            name: name.into(),
            diagnosis,
            awaited: None,
        });
    }

    /// Sets `check` going. One that hangs is left behind, and `if_late` stands.
    pub fn start(&mut self, name: &str, if_late: Diagnosis, check: SlowCheck) {
        let (done, result) = channel();
        let _ = spawn("check", move || drop(done.send(check())));
        self.0.push(Finding {
            name: name.into(),
            diagnosis: if_late,
            awaited: Some((result, Moment::now() + DEADLINE)),
        });
    }

    fn await_checks(&mut self) {
        for Finding {
            diagnosis, awaited, ..
        } in &mut self.0
        {
            if let Some((result, deadline)) = awaited.take()
                && let Ok(found) = result.recv_timeout(deadline.since(Moment::now()))
            {
                *diagnosis = found;
            }
        }
    }

    /// Adds a fault unless a check has found it too. `problem` may begin with a subject that the check leaves to its
    /// name. This waits for the checks, so start them all first.
    pub fn add_unless_found(&mut self, name: &str, problem: String) {
        self.await_checks();
        let has_it = |finding: &Finding| matches!(&finding.diagnosis, Diagnosis::Warning(text) | Diagnosis::Fault(text) if problem.ends_with(text));
        if !self.0.iter().any(has_it) {
            self.add(name, Diagnosis::Fault(problem));
        }
    }

    /// Waits for the checks, and gives an object for each in the order in which they were added.
    pub fn finish(mut self) -> Vec<Json> {
        self.await_checks();
        let describe = |Finding {
                            name, diagnosis, ..
                        }| {
            let (status, text) = match diagnosis {
                Diagnosis::Fine(text) => ("ok", text),
                Diagnosis::Warning(text) => ("warning", text),
                Diagnosis::Fault(text) => ("fault", text),
            };
            let text = one_line(&text);
            let (detail, remedy) = match text.rsplit_once("; ") {
                _ if status == "ok" => (text.as_str(), None),
                Some((detail, remedy)) => (detail, Some(remedy)),
                None => (
                    text.as_str(),
                    Some("if it lasts, check this part of the config"),
                ),
            };
            json!({"name": name, "ok": status != "fault", "status": status, "detail": detail, "remedy": remedy})
        };
        self.0.into_iter().map(describe).collect()
    }
}

pub fn are_fine(checks: &[Json]) -> bool {
    checks.iter().all(|check| check["ok"] == true)
}

/// A line for each, and one for each remedy.
pub fn render(checks: &[Json]) -> String {
    let mut text = String::new();
    for check in checks {
        let [name, status, detail] =
            ["name", "status", "detail"].map(|key| check[key].as_str().unwrap_or_default());
        let mark = match status {
            "ok" => '✓',
            "warning" => '!',
            _ => '✗',
        };
        text += &format!("{mark} {name:<11} {detail}\n");
        text.extend(
            check["remedy"]
                .as_str()
                .map(|remedy| format!("{:14}→ {remedy}\n", "")),
        );
    }
    text
}
