//! What our code adds to a model's words, so that a false "done" or an invented reading never stands alone.

use super::Agent;
use super::reader::SentenceReader;
use crate::base::secrets::scrub;
use crate::commands::{MARKS, Receipt, RequestContext, rows};
use crate::devices::Device;
use crate::language::Sentence;
use crate::messages::{Words, approvals, receipts};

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

/// Adds what was not done, what still waits, and the true state of the devices that were spoken of. `was_troubled` says
/// that a call was broken, or that the turn ended early.
pub fn append(
    agent: &Agent,
    asked: &str,
    said: &str,
    was_troubled: bool,
    context: &mut RequestContext,
) {
    let reader = agent.plain.reader();
    let (request, answer) = (reader.sentence(asked), reader.sentence(said));
    let outputs = request.about(&|device| device.kind.is_output());
    let has_other_changes = context
        .receipts
        .iter()
        .any(|receipt| matches!(receipt, Receipt::Change { .. }));
    let has_actions = context.actions().next().is_some();
    let wants_note = request.note().is_some();
    if wants_note && !has_other_changes {
        context.remark(receipts::no_note_saved());
    }
    let wants_change = !wants_note
        && (request.starts_as_an_order() || !outputs.is_empty() && !request.is_question());
    let claims_change = answer.claims_action()
        && (!has_other_changes || names_untouched_output(&reader, &answer, context));
    let has_outputs = reader.devices.outputs().next().is_some();
    if !has_actions && has_outputs && (wants_change || claims_change || was_troubled) {
        context.remark(receipts::nothing_switched());
    }
    for pending in agent.approvals.waiting() {
        // The model may have said that it is cancelled, or done.
        if pending.asker == context.sender
            && !context.waiting_requests().contains(&pending.id.as_str())
        {
            context.remark(approvals::still_waits(
                &pending.title().words(),
                &pending.id,
            ));
        }
    }
    if wants_note || has_other_changes || agent.executor.authorise(context, &rows::Get).is_err() {
        return;
    }
    // With no model's words beside it, a present value would pass for the answer.
    if said.is_empty() && request.asks_about_the_past() {
        return;
    }
    let mut subjects: Vec<&Device> = if request.is_question() {
        request.about(&|_| true)
    } else {
        Vec::new()
    };
    if !has_actions || !request.named().is_empty() {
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
            agent.plain.tell_state(device, context);
            room -= 1;
        }
    }
}

/// Whether the answer names an output that no change of this turn mentions. A saved note or a new rule about the pump
/// explains "done" beside its name, but a written file does not.
fn names_untouched_output(
    reader: &SentenceReader,
    answer: &Sentence,
    context: &RequestContext,
) -> bool {
    let is_mentioned = |device: &Device| {
        let mut changes = context
            .receipts
            .iter()
            .filter(|receipt| matches!(receipt, Receipt::Change { .. }));
        changes.any(|change| {
            reader
                .sentence(change.text())
                .named()
                .iter()
                .any(|named| named.id == device.id)
        })
    };
    answer
        .named()
        .iter()
        .any(|device| device.kind.is_output() && !is_mentioned(device))
}
