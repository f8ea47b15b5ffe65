//! `history` and `why`. They need no hardware, so with no daemon they take none.

use serde::{Deserialize, Serialize};

use super::Failure;
use super::host::database_alone;
use super::settings::Settings;
use crate::base::message::Outcome;
use crate::config::Home;
use crate::devices::{Device, Devices};
use crate::store::History;
use crate::tools::history::{Report, why};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum HistoryCommand {
    /// `width` is the terminal's.
    Show {
        device: String,
        span: String,
        csv: bool,
        width: usize,
    },
    Why(String),
}

impl HistoryCommand {
    pub(super) fn run(&self, history: &History, devices: &Devices, why: &dyn Fn(&Device) -> Outcome) -> Outcome {
        let outcome = match self {
            Self::Why(device) => devices.find(device).map(why),
            Self::Show { device, span, csv, width } => devices.find(device).and_then(|device| {
                let report = Report::gather(history, device, span, usize::MAX)?;
                match &report.fault {
                    // A file has no place for a warning.
                    Some(fault) if *csv => Err(fault.to_string()),
                    _ => Ok(Outcome::done(if *csv { report.csv() } else { report.chart(*width) }, report.to_json())),
                }
            }),
        };
        outcome.unwrap_or_else(Outcome::failed)
    }

    pub(super) fn run_alone(&self, home: &Home) -> Result<Outcome, Failure> {
        let (settings, database) = (Settings::load(home)?, database_alone(home, false));
        let history = History::new(database.clone(), settings.agent.zone);
        let outcome = self.run(&history, &settings.wiring.devices, &|device| {
            why(&history, device, Some("No daemon is running now."))
        });
        database.close();
        Ok(outcome)
    }
}
