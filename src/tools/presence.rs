//! Whether anyone is there to see what a turn does.

use super::{Mistake, RequestContext};
use crate::automation::schedules::is_scheduled;
use crate::policy::{Role, Sender};

/// Whether a person is there, as opposed to a turn that a schedule or a rule began.
pub fn is_in_person(sender: &Sender) -> bool {
    !is_scheduled(sender) && sender.channel() != "rule"
}

/// What steers every later turn is changed only by the owner, and only while they are there to see it.
pub fn is_owner_in_person(sender: &Sender) -> bool {
    sender.role == Role::Owner && is_in_person(sender)
}

pub fn require_owner_in_person(context: &mut RequestContext, deed: &str) -> Result<(), Mistake> {
    match context.sender.require(Role::Owner, deed) {
        Ok(()) if is_owner_in_person(&context.sender) => Ok(()),
        Ok(()) => Err(context.refuse(format!(
            "a schedule or a rule may not {deed}; ask in a chat"
        ))),
        Err(reason) => Err(context.refuse(reason)),
    }
}
