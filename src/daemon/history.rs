//! `history` and `why`. They need no hardware, so with no daemon they take none.

use super::Failure;
use super::host::database_alone;
use super::listing::{Listed, Printer};
use super::settings::Settings;
use crate::base::message::Outcome;
use crate::config::Home;
use crate::devices::Device;
use crate::history::{HistoryError, Report, why};
use crate::messages::Words;
use crate::messages::history::{change_json, chart, reading_json, summary_json};
use crate::tools::adapters::outcome;

use crate::store::History;

/// Several for each column of the widest chart.
const CHARTED_SPANS: usize = 2000;

/// `width` is the terminal's.
pub(super) fn show(
    history: &History,
    device: &Device,
    span: &str,
    csv: bool,
    width: usize,
    printer: &mut Printer,
) -> Listed {
    let worded = |error: HistoryError| error.words();
    if printer.json {
        let mut report = Report::new(history, device, span).map_err(worded)?;
        printer.write("{\"readings\":")?;
        report
            .read_values(history, 1, &mut |report, span| {
                printer.element(&reading_json(report, span))
            })
            .map_err(worded)?;
        printer.end_array()?;
        printer.write(",\"changes\":")?;
        report
            .read_changes(history, 0, &mut |report, change| {
                printer.element(&change_json(&report.zone, change))
            })
            .map_err(worded)?;
        printer.end_array()?;
        // The figures are known only now, and go on in the same object.
        printer.line(&summary_json(&report).to_string().replacen('{', ",", 1))?;
    } else if csv {
        let mut report = Report::new(history, device, span).map_err(worded)?;
        report
            .csv(history, &mut |line| printer.line(line))
            .map_err(worded)?;
    } else {
        let report = Report::gather(history, device, span, CHARTED_SPANS).map_err(worded)?;
        printer.line(&chart(&report, width))?;
    }
    Ok(String::new())
}

pub(super) fn why_alone(device: &str, home: &Home) -> Result<Outcome, Failure> {
    let (settings, database) = (Settings::load(home)?, database_alone(home, false));
    let history = History::new(database.clone(), settings.agent.zone);
    let answer = |device| {
        outcome(why(&history, device).map(|mut answer| {
            answer.lacks_daemon = true;
            answer
        }))
    };
    let outcome = settings
        .wiring
        .devices
        .find(device)
        .map_err(|problem| problem.words())
        .map_or_else(Outcome::failed, answer);
    database.close();
    Ok(outcome)
}
