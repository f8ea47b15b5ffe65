//! A message read as the answer to a question of ours. Anything more than an answer is a new message.

use super::clause::clauses;
use super::lexicon::Meaning::{All, And, To};
use super::order::{Amount, TargetWords};
use super::sentence::Sentence;
use super::tokens::Token;
use super::words::Typo;
use crate::devices::Device;

impl<'a> Sentence<'a> {
    /// Reads the message as the answer to "which one?", and gives the chosen ones of `rivals`.
    pub(super) fn choose(&self, rivals: &[&'a Device]) -> Option<Vec<&'a Device>> {
        let mut chosen = Vec::new();
        for clause in clauses(&self.tokens).iter() {
            let order = self
                .vocabulary
                .order(&clause.tokens)
                .filter(|order| order.opener.is_none() && !order.has_value());
            let target = order
                .filter(|_| !clause.asked && matches!(clause.joint, None | Some(And)))?
                .target;
            let is_rival = |device: &Device| rivals.iter().any(|rival| rival.index == device.index);
            let mut found = self.find(&target, &is_rival).devices;
            // "The door" is the door light here, whatever else is called that.
            if !found.iter().all(|device| is_rival(device)) {
                found = self
                    .find(
                        &TargetWords {
                            marks: vec![All],
                            ..target.clone()
                        },
                        &is_rival,
                    )
                    .devices;
            }
            match found.as_slice() {
                [] if target.terms.is_empty() && target.marks.contains(&All) => {
                    chosen.extend(rivals)
                }
                [one] if target.terms.iter().all(|term| term.typo == Typo::None) => {
                    chosen.push(*one)
                }
                _ => return None,
            }
        }
        Some(chosen).filter(|chosen| !chosen.is_empty())
    }

    /// Reads the message as the answer to "to what level?".
    pub(super) fn amount(&self) -> Option<Amount> {
        let [clause] = clauses(&self.tokens).try_into().ok()?;
        let order = self
            .vocabulary
            .order(&[&[Token::Word(To)], clause.tokens.as_slice()].concat())?;
        let is_alone =
            order.states.is_empty() && order.hold.is_none() && order.target.terms.is_empty();
        order.amount.filter(|_| is_alone && !clause.asked)
    }
}
