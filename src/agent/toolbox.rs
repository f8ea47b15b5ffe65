//! The features' toolkits that are running, and the check of the tool lists that bots and sub-agents have.

use std::sync::{Arc, Mutex};

use super::AgentParts;
use crate::base::sync::lock;
use crate::base::text::{quoted, suggest};
use crate::events::{AlertCause, Bus};
use crate::policy::is_listed;
use crate::tools::{Tool, Toolkit};

const FAULTS_REMEMBERED: usize = 32;

/// What the config has added to the built-in tools.
pub struct Toolbox {
    toolkits: Mutex<Vec<Arc<dyn Toolkit>>>,
    /// Faults in the owner's files and lists. Each turn finds them again, and each is worth one alert.
    reported: Mutex<Vec<String>>,
    bus: Bus,
}

impl Toolbox {
    pub fn new(parts: &AgentParts) -> Self {
        Self {
            toolkits: Mutex::default(),
            reported: Mutex::default(),
            bus: parts.bus.clone(),
        }
    }

    pub fn toolkits(&self) -> Vec<Arc<dyn Toolkit>> {
        lock(&self.toolkits).clone()
    }

    /// A running toolkit is kept in place of its new twin, unless one of its config keys has `changed`.
    pub fn replace_toolkits(&self, mut toolkits: Vec<Arc<dyn Toolkit>>, changed: &[&str]) {
        let mut running = lock(&self.toolkits);
        for new in &mut toolkits {
            let is_changed = new.keys().iter().any(|key| changed.contains(key));
            if let Some(old) = running
                .iter()
                .find(|old| !is_changed && old.keys() == new.keys())
            {
                *new = old.clone();
            }
        }
        *running = toolkits;
    }

    /// Raises an alert for each entry of `list` that names none of `tools`. Only a turn can tell, since a toolkit's
    /// tools may come from a server.
    pub fn check_list(&self, whose: &str, list: &[String], tools: &[Arc<dyn Tool>]) {
        let names: Vec<String> = tools.iter().map(|tool| tool.name()).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        for entry in list {
            if !names
                .iter()
                .any(|name| is_listed(std::slice::from_ref(entry), name))
            {
                let remedy = suggest(entry, &names);
                self.report_once(format!(
                    "The {whose} lists {}, which is no tool; {remedy}",
                    quoted(entry)
                ));
            }
        }
    }

    pub fn report_once(&self, fault: String) {
        let mut reported = lock(&self.reported);
        if !reported.contains(&fault) {
            reported.truncate(FAULTS_REMEMBERED);
            reported.insert(0, fault.clone());
            self.bus.alert(AlertCause::Config, fault);
        }
    }

    /// After a reload, a fault that is still there is worth another alert.
    pub fn forget_reported_faults(&self) {
        lock(&self.reported).clear();
    }
}
