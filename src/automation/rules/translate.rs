//! Turning a plain sentence with a condition into a rule, with no model. If any word finds no place in the rule, the
//! sentence is left to a model.

use super::Rules;
use super::rule::Rule;
use crate::devices::Devices;

/// The words that begin a condition.
const CONDITIONS: [&str; 4] = ["when", "whenever", "while", "if"];
/// The words that begin a clause after the order, like "at most once an hour".
const CLAUSES: [&str; 7] = [
    "at",
    "never",
    "unless",
    "except",
    "but",
    "else",
    "otherwise",
];
/// A longer sentence is not tried, because each way of cutting it is.
const MOST_WORDS: usize = 60;

impl Rules {
    /// The text of the rule that `sentence` means, if it means one. `order` puts a plain order into a rule's words,
    /// like `pump on for 20s`.
    pub fn translate(
        &self,
        sentence: &str,
        order: &dyn Fn(&str) -> Option<String>,
    ) -> Option<String> {
        let words: Vec<&str> = sentence.split_whitespace().take(MOST_WORDS + 1).collect();
        let is_one_of =
            |word: &str, list: &[&str]| list.iter().any(|known| known.eq_ignore_ascii_case(word));
        let joint = words
            .iter()
            .position(|word| is_one_of(word, &CONDITIONS))
            .filter(|_| words.len() <= MOST_WORDS)?;
        let settings = self.rule_set().settings.clone();
        let check = |text: &str| {
            Some(
                Rule::parse(text, &settings.devices, settings.almanac.location)
                    .ok()?
                    .text,
            )
        };
        let join = |from, to| {
            Some(
                words
                    .get(from..to)?
                    .join(" ")
                    .trim_end_matches([',', '.', '!'])
                    .to_string(),
            )
        };
        let end = words.len();
        // Where the condition may end and the order begin, or the other way round.
        let candidate = |cut: usize, tail: usize| {
            let (condition, said) = match joint {
                0 => (join(1, cut)?, join(cut, tail)?),
                _ => (join(joint + 1, tail)?, join(0, joint)?),
            };
            let said = said.strip_prefix("then ").unwrap_or(&said);
            check(&format!("when {condition} then notify 'it'"))?;
            let actions = order(said).or_else(|| run_by_verb(said, &settings.devices))?;
            check(&format!(
                "when {condition} then {actions} {}",
                join(tail, end)?
            ))
        };
        let begins_clause = |tail: &usize| {
            words
                .get(*tail)
                .is_none_or(|word| is_one_of(word, &CLAUSES))
        };
        let tails = || (joint + 2..=end).filter(begins_clause);
        let mut cuts = (2..if joint == 0 { end } else { 3 }).rev();
        check(sentence)
            .or_else(|| cuts.find_map(|cut| tails().find_map(|tail| candidate(cut, tail))))
    }
}

/// The action for an order like "water for 20 seconds" or "skip watering", if just one output has the verb in its name.
fn run_by_verb(order: &str, devices: &Devices) -> Option<String> {
    let order = order.to_lowercase();
    let (verb, change) = match order
        .strip_prefix("skip ")
        .map(|what| what.trim_start_matches("the "))
    {
        Some(what) => (what.strip_suffix("ing").unwrap_or(what), "off".into()),
        None => order
            .split_once(" for ")
            .map(|(verb, time)| (verb, format!("on for {time}")))?,
    };
    let outputs = devices.outputs().filter(|device| device.kind.is_toggle());
    let mut named = outputs.filter(|device| {
        device
            .name
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(verb))
    });
    named
        .next()
        .filter(|_| named.next().is_none())
        .map(|device| format!("{} {change}", device.id))
}
