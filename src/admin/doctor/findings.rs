//! Checks that run side by side under one deadline, and what they found as text and as JSON.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::clock::Moment;
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::sync::spawn;
use crate::base::text::one_line;

/// How long a check waits for a server to answer.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// How long a check is waited for. It is over `PATIENCE`, so that a check can report a timeout in its own words.
const DEADLINE: Duration = Duration::from_secs(6);

/// One check, which may still be running.
struct Finding {
    name: String,
    diagnosis: Diagnosis,
    /// Where a running check sends its result, and its deadline. A result in time replaces `diagnosis`.
    awaited: Option<(Receiver<Diagnosis>, Moment)>,
}

/// The checks of one run, in the order in which they will be shown.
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

    /// Starts `check` on a thread of its own. If it misses the deadline, it is abandoned and `if_late` is its result.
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

    /// Adds a fault, unless a check has reported the same one. `problem` may begin with a subject, like "mqtt: ", that
    /// the check's text lacks. This waits for the checks, so start them all first.
    pub fn add_unless_found(&mut self, name: &str, problem: String) {
        self.await_checks();
        let has_it = |finding: &Finding| match &finding.diagnosis {
            Diagnosis::Warning(text) | Diagnosis::Fault(text) => problem.ends_with(text),
            Diagnosis::Fine(_) => false,
        };
        if !self.0.iter().any(has_it) {
            self.add(name, Diagnosis::Fault(problem));
        }
    }

    /// Waits for the checks, and returns their results in the order in which they were added.
    pub fn finish(mut self) -> Vec<CheckResult> {
        self.await_checks();
        self.0.into_iter().map(CheckResult::new).collect()
    }
}

/// How serious the result of a check is.
#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Fine,
    Warning,
    Fault,
}

/// A finished check, as `doctor`, `providers` and `onboard` show it.
pub struct CheckResult {
    name: String,
    severity: Severity,
    pub detail: String,
    /// What to do about a warning or a fault.
    pub remedy: Option<String>,
}

impl CheckResult {
    fn new(finding: Finding) -> Self {
        let (severity, text) = match finding.diagnosis {
            Diagnosis::Fine(text) => (Severity::Fine, text),
            Diagnosis::Warning(text) => (Severity::Warning, text),
            Diagnosis::Fault(text) => (Severity::Fault, text),
        };
        let text = one_line(&text);
        let (detail, remedy) = match text.rsplit_once("; ") {
            _ if severity == Severity::Fine => (text.as_str(), None),
            Some((detail, remedy)) => (detail, Some(remedy)),
            None => (
                text.as_str(),
                Some("if it lasts, check this part of the config"),
            ),
        };
        Self {
            name: finding.name,
            severity,
            detail: detail.into(),
            remedy: remedy.map(String::from),
        }
    }

    /// A warning passes too.
    pub fn passed(&self) -> bool {
        self.severity != Severity::Fault
    }

    pub fn to_json(&self) -> Json {
        let status = match self.severity {
            Severity::Fine => "ok",
            Severity::Warning => "warning",
            Severity::Fault => "fault",
        };
        json!({"name": self.name, "ok": self.passed(), "status": status, "detail": self.detail, "remedy": self.remedy})
    }
}

pub fn all_passed(checks: &[CheckResult]) -> bool {
    checks.iter().all(CheckResult::passed)
}

pub fn to_json(checks: &[CheckResult]) -> Json {
    checks.iter().map(CheckResult::to_json).collect()
}

/// A line for each check, and one under it for its remedy.
pub fn render(checks: &[CheckResult]) -> String {
    let mut text = String::new();
    for check in checks {
        let mark = match check.severity {
            Severity::Fine => '✓',
            Severity::Warning => '!',
            Severity::Fault => '✗',
        };
        text += &format!("{mark} {:<11} {}\n", check.name, check.detail);
        if let Some(remedy) = &check.remedy {
            text += &format!("{:14}→ {remedy}\n", "");
        }
    }
    text
}
