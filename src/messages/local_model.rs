//! What is said when a local model's call has failed the check against the person's words.

use super::say;

/// For the audit log, which is English.
pub fn call_left_out() -> String {
    "The local model called for a change that the words do not ask for. It was left out.".into()
}

pub fn what_to_change() -> String {
    say!("I am not sure what you want. Which device do you mean, and what should it do?")
}

/// For a schedule, a routine's step or a sub-agent, where nobody can answer a question.
pub fn task_not_done() -> String {
    say!(
        "The local model's calls did not match the words. Give an exact command, or use a trusted model."
    )
}
