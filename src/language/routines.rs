//! The sentences that start and stop a routine: "run morning", "start the feed mode routine at 120%", "stop morning".

use crate::devices::Devices;

/// What a sentence asks of a routine.
#[derive(Debug, PartialEq)]
pub enum RoutineRequest {
    Run { name: String, scale: Option<String> },
    Stop { name: String },
}

/// `None` unless the whole of `text` is such a sentence, about one of the routines in `names`. Where a device has the
/// same name, the sentence has to say "routine".
pub fn routine_request(text: &str, names: &[String], devices: &Devices) -> Option<RoutineRequest> {
    let text = text.trim().trim_end_matches(['.', '!']).to_lowercase();
    let mut words: Vec<&str> = text
        .split([' ', ','])
        .filter(|word| !matches!(*word, "" | "please"))
        .collect();
    let mut scale = None;
    if let [.., "at", percentage] = words[..]
        && percentage.ends_with('%')
    {
        scale = Some(percentage.to_string());
        words.truncate(words.len() - 2);
    }
    let (verb, rest) = words.split_first()?;
    let rest = rest.strip_prefix(&["the"]).unwrap_or(rest);
    let without_noun = rest
        .strip_prefix(&["routine"])
        .or(rest.strip_suffix(&["routine"]));
    let spoken = without_noun.unwrap_or(rest).join(" ");
    if without_noun.is_none() && devices.named(&spoken).is_some() {
        return None;
    }
    let as_spoken = |name: &str| name.replace(['_', '-'], " ");
    let exact = names.iter().find(|name| **name == spoken);
    let name = exact
        .or_else(|| {
            names
                .iter()
                .find(|name| as_spoken(name) == as_spoken(&spoken))
        })?
        .clone();
    match *verb {
        "run" | "start" => Some(RoutineRequest::Run { name, scale }),
        "stop" | "cancel" | "end" if scale.is_none() => Some(RoutineRequest::Stop { name }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_sentence_about_a_routine_is_one() {
        let devices = Devices::from_toml("pump = { kind = 'switch' }");
        let names = ["feed_mode".to_string(), "pump".into()];
        let read = |text| routine_request(text, &names, &devices);
        let run = |name: &str, scale: Option<&str>| {
            Some(RoutineRequest::Run {
                name: name.into(),
                scale: scale.map(String::from),
            })
        };
        assert_eq!(read("Run feed_mode"), run("feed_mode", None));
        assert_eq!(
            read("please start the feed mode routine at 120%."),
            run("feed_mode", Some("120%"))
        );
        assert_eq!(read("run routine pump"), run("pump", None));
        assert_eq!(
            read("stop feed mode!"),
            Some(RoutineRequest::Stop {
                name: "feed_mode".into()
            })
        );
        for other in [
            "run the pump",
            "run feed mode at 6",
            "don't run feed mode",
            "run feed mode?",
            "run",
            "",
        ] {
            assert_eq!(read(other), None, "{other}");
        }
    }
}
