//! "Why is the pump on?", which the record answers better than any model. Anything more than that is left to one.

use crate::devices::{Device, Devices};

/// How the question begins. A longer opening comes before one that it begins with.
const OPENINGS: [&str; 9] = [
    "why is", "why are", "why's", "why was", "why were", "why did", "why has", "who", "why",
];
/// Words that may stand around the device's name. "Not" is none of them: the record does not know what failed to
/// happen.
const AROUND: &str = "the my our last still now just again turn turned switch switched go gone went come came start started \
                      stop stopped changed set left on off running open opened closed locked unlocked";

/// The output that `text` asks about, if all it asks is who changed that or why.
pub fn output_asked_about<'a>(text: &str, devices: &'a Devices) -> Option<&'a Device> {
    let text = text
        .trim()
        .trim_end_matches(['?', '!', '.'])
        .to_lowercase()
        .replace('’', "'");
    let rest = OPENINGS
        .iter()
        .find_map(|opening| text.strip_prefix(opening)?.strip_prefix(' '))?;
    let words: Vec<&str> = rest.split_whitespace().take(13).collect();
    let is_around = |word: &&&str| AROUND.split(' ').any(|other| other == **word);
    let (before, after) = (
        words.iter().take_while(is_around).count(),
        words.iter().rev().take_while(is_around).count(),
    );
    // A name may itself begin or end with such a word.
    let cuts = (0..=before)
        .flat_map(|start| (0..=after).map(move |end| (start, end)))
        .filter(|_| words.len() < 13);
    let mut names =
        cuts.filter_map(|(start, end)| Some(words.get(start..words.len() - end)?.join(" ")));
    names
        .find_map(|name| {
            devices
                .find(&name)
                .or_else(|_| devices.find(&name.replace(' ', "_")))
                .ok()
        })
        .filter(|device| device.kind.is_output())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bare_question_is_taken() {
        let devices = Devices::from_toml(
            "pump = { kind = 'switch', name = 'Water pump' }\nlight_switch = { kind = 'switch' }\nsoil = { kind = 'sensor' }",
        );
        let table = [
            ("Why is the pump on?", Some("pump")),
            ("why did the water pump turn off", Some("pump")),
            ("who switched on my pump?", Some("pump")),
            ("why’s the light switch still on", Some("light_switch")),
            ("why pump", Some("pump")),
            ("why is the pump not running?", None),
            ("why is the pump so loud?", None),
            ("why was the pump on yesterday?", None),
            ("why is the pump on? turn it off", None),
            ("why is the soil off", None),
            ("why on", None),
            ("pump on", None),
        ];
        for (text, expected) in table {
            assert_eq!(
                output_asked_about(text, &devices).map(|device| device.id.as_str()),
                expected,
                "{text}"
            );
        }
    }
}
