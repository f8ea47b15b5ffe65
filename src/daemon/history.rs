//! `history` and `why`. They need no hardware, so with no daemon they take none.

use super::Failure;
use super::host::database_alone;
use super::listing::{Listed, Printer};
use super::settings::Settings;
use crate::base::message::Outcome;
use crate::config::Home;
use crate::devices::Device;
use crate::history::{Report, why};
use crate::messages::Words;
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
    if printer.json {
        let mut report = Report::new(history, device, span)?;
        printer.write("{\"readings\":")?;
        report.read_values(history, 1, &mut |report, span| {
            printer.element(&report.reading_json(span))
        })?;
        printer.end_array()?;
        printer.write(",\"changes\":")?;
        report.read_changes(history, 0, &mut |report, change| {
            printer.element(&report.change_json(change))
        })?;
        printer.end_array()?;
        // The figures are known only now, and go on in the same object.
        printer.line(&report.summary_json().to_string().replacen('{', ",", 1))?;
    } else if csv {
        Report::new(history, device, span)?.csv(history, &mut |line| printer.line(line))?;
    } else {
        printer.line(&Report::gather(history, device, span, CHARTED_SPANS)?.chart(width))?;
    }
    Ok(String::new())
}

pub(super) fn why_alone(device: &str, home: &Home) -> Result<Outcome, Failure> {
    let (settings, database) = (Settings::load(home)?, database_alone(home, false));
    let history = History::new(database.clone(), settings.agent.zone);
    let answer = |device| why(&history, device, Some("No daemon is running now."));
    let outcome = settings
        .wiring
        .devices
        .find(device)
        .map_err(|problem| problem.words())
        .map_or_else(Outcome::failed, answer);
    database.close();
    Ok(outcome)
}
