//! What our code adds to a model's words, so that a false "done" or an invented reading never stands alone.

use super::Agent;
use crate::base::secrets::scrub;
use crate::devices::Device;
use crate::tools::{MARKS, Receipt, RequestContext};

pub const NOTHING_SWITCHED: &str = "Nothing was switched.";
const MOST_READINGS: usize = 6;
/// At the start of a line these are, or look like, the marks of a receipt or an alert.
const LINE_MARKS: [char; 7] = ['·', '?', '!', '✅', '❌', '☑', '∙'];

/// A model's text without control codes or secrets, and without the marks that only a receipt may carry.
pub fn sanitise(text: &str) -> String {
    let kept = |letter: &char| {
        matches!(letter, '\n' | '\t') || !letter.is_control() && !MARKS.contains(letter)
    };
    let plain = |line: &str| match line.trim_start().strip_prefix(LINE_MARKS) {
        Some(rest) => format!("-{rest}"),
        None => line.into(),
    };
    scrub(&text.chars().filter(kept).collect::<String>())
        .trim()
        .lines()
        .map(plain)
        .collect::<Vec<_>>()
        .join("\n")
}

/// `troubled` says that the turn did not go smoothly: a call was broken, or it ended early.
pub fn append(
    agent: &Agent,
    asked: &str,
    said: &str,
    troubled: bool,
    context: &mut RequestContext,
) {
    let (controls, reader) = (&agent.controls, agent.reader());
    let (request, answer) = (reader.sentence(asked), reader.sentence(said));
    let outputs = request.about(&|device| device.kind.is_output());
    let noted = context
        .receipts
        .iter()
        .any(|receipt| matches!(receipt, Receipt::Deed { .. }));
    let wants_note = request.note().is_some();
    if wants_note && !noted {
        context.record(Receipt::Remark("No note was saved.".into()));
    }
    let wants_change = !wants_note
        && (request.starts_as_an_order() || !outputs.is_empty() && !request.is_question());
    // A written file is no cover for a claim about a pump.
    let deeds: Vec<String> = context
        .receipts
        .iter()
        .filter(|it| matches!(it, Receipt::Deed { .. }))
        .map(Receipt::text)
        .collect();
    let is_unbacked = |device: &&Device| {
        device.kind.is_output()
            && !deeds.iter().any(|deed| {
                reader
                    .sentence(deed)
                    .named()
                    .iter()
                    .any(|it| it.id == device.id)
            })
    };
    let claims = answer.claims_action() && (!noted || answer.named().iter().any(is_unbacked));
    let changeable = controls.devices().outputs().next().is_some();
    if context.actions().next().is_none() && changeable && (wants_change || claims || troubled) {
        context.record(Receipt::Remark(NOTHING_SWITCHED.into()));
    }
    let raised: Vec<_> = context
        .actions()
        .filter_map(|action| action.pending())
        .collect();
    for pending in controls.approvals.waiting() {
        // The model may have said that it is cancelled, or done.
        if pending.asker == context.sender && raised.iter().all(|new| new["id"] != pending.id) {
            let (text, id) = (pending.subject(), pending.id);
            context.record(Receipt::Remark(format!(
                "{text} still waits; answer with /approve {id} or /deny {id}"
            )));
        }
    }
    if wants_note || noted || controls.permits(context, "device_get").is_err() {
        return;
    }
    let mut subjects: Vec<&Device> = if request.is_question() {
        request.about(&|_| true)
    } else {
        Vec::new()
    };
    if context.actions().next().is_none() || !request.named().is_empty() {
        subjects.extend(outputs);
    }
    subjects.extend(request.named().into_iter().chain(answer.quoted_sensors()));
    subjects.extend(
        answer
            .named()
            .into_iter()
            .filter(|device| !device.kind.is_sampled()),
    );
    let mut room = MOST_READINGS;
    for device in subjects {
        if room > 0
            && !context
                .receipts
                .iter()
                .any(|receipt| receipt.device() == Some(&device.id))
        {
            context.record(controls.read(device));
            room -= 1;
        }
    }
}
