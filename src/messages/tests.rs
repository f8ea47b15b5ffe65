use std::time::Duration;

use super::*;
use crate::base::mutator;
use crate::events::ChangeCause;

fn locale(catalogue: &str) -> Locale {
    Locale::new("nl", Some(Catalogue::parse(catalogue).unwrap()))
}

fn switched(name: &str) -> String {
    say!("\n{name} is on for {time}, says {name}", name, time = 20)
}

const DUTCH: &str =
    "# Dutch\n< {name} is on for {time}, says {name}\n> {time} lang staat {name} aan\n";

#[test]
fn a_translation_orders_its_places_freely_and_a_value_is_never_read_for_places() {
    assert_eq!(switched("{time}"), "\n{time} is on for 20, says {time}");
    let _locale = locale(DUTCH).enter();
    assert_eq!(switched("{time}"), "\n20 lang staat {time} aan");
    assert_eq!(say!("This has no translation."), "This has no translation.");
}

#[test]
fn a_locale_ends_with_its_scope_and_stays_on_its_thread() {
    let english = switched("pomp");
    let scope = locale(DUTCH).enter();
    assert_eq!(
        std::thread::spawn(|| switched("pomp")).join().unwrap(),
        english
    );
    {
        let _english = in_english();
        assert_eq!(switched("pomp"), english);
        let both = Bilingual::new(&|| switched("pomp"));
        assert_eq!(both.english, english);
        assert_eq!(both.for_reader(), "\n20 lang staat pomp aan");
    }
    assert_eq!(switched("pomp"), "\n20 lang staat pomp aan");
    drop(scope);
    assert_eq!(switched("pomp"), english);
}

#[test]
fn a_mistake_in_a_catalogue_is_named_with_its_line() {
    for (text, line, problem) in [
        ("< {a} on\n> {b} aan", 2, "\"{b}\" is an unknown place"),
        ("< {a} on\n> aan", 2, "the place {a} is missing"),
        ("< {a} on\n> {a aan", 2, "a brace has no partner"),
        ("< on\n< off\n> uit", 1, "no translation"),
        ("\n< on", 2, "no translation"),
        ("> aan", 1, "translates nothing"),
        ("< on\n> aan\n< on\n> in", 3, "twice"),
        ("on = aan", 1, "begin this line with"),
    ] {
        let (number, found) = Catalogue::parse(text).err().unwrap();
        assert!(
            number == line && found.contains(problem),
            "{text}: {number}: {found}"
        );
    }
    assert_eq!(Catalogue::parse("< {a} on\n>").unwrap().get("{a} on"), None);
}

#[test]
fn whatever_catalogue_is_accepted_loses_no_value() {
    mutator::bytes(2000, &[DUTCH], |bytes| {
        let Ok(catalogue) = Catalogue::parse(&String::from_utf8_lossy(bytes)) else {
            return false;
        };
        let _locale = Locale::new("nl", Some(catalogue)).enter();
        let text = switched("pomp");
        assert!(text.contains("pomp") && text.contains("20"), "{text}");
        true
    });
}

#[test]
fn a_length_is_unchanged_in_english_and_has_its_units_translated() {
    let lengths = [500, 1500, 130_000, 90_061_000].map(Duration::from_millis);
    assert_eq!(lengths.map(show), lengths.map(crate::base::duration::show));
    let _locale = locale("< {count}m\n> {count} min\n< {count}s\n> {count} sec").enter();
    assert_eq!(show(Duration::from_secs(130)), "2 min 10 sec");
}

#[test]
fn every_cause_is_stored_in_english_and_has_a_pattern() {
    let catalogue: String = stored::CAUSES
        .iter()
        .map(|it| format!("< {it}\n> [{it}]\n"))
        .collect();
    let _locale = locale(&catalogue).enter();
    let by = "kitchen, in a chat";
    for cause in [
        ChangeCause::Order { by: by.into() },
        ChangeCause::Hold { by: by.into() },
        ChangeCause::Estop { by: by.into() },
        ChangeCause::Control {
            by: "climate".into(),
        },
        ChangeCause::Input {
            by: "button".into(),
        },
        ChangeCause::OnStart,
        ChangeCause::MaxOn,
        ChangeCause::Lost(None),
        ChangeCause::Returned { is_remote: true },
        ChangeCause::Returned { is_remote: false },
        ChangeCause::Start { is_remote: true },
        ChangeCause::Start { is_remote: false },
        ChangeCause::Elsewhere,
        ChangeCause::Shutdown,
        ChangeCause::Reload,
    ] {
        let kept = cause.words();
        assert!(
            !kept.contains('[') && stored::cause(&kept).starts_with('['),
            "{kept}"
        );
    }
    assert_eq!(
        stored::cause(&ChangeCause::Timer { by: by.into() }.words()),
        "[the end of the time set by [kitchen, in a chat]]"
    );
    assert_eq!(
        stored::cause("what an older build wrote"),
        "what an older build wrote"
    );
}

/// Adds the literal of each `say!` and `sentence!` under `folder` to `found`, as a catalogue has it.
#[cfg(feature = "languages")]
fn read_sentences(folder: &std::path::Path, found: &mut Vec<String>) {
    let pattern = |text| regex_lite::Regex::new(text).unwrap();
    let sentence = pattern(r#"(?s)\b(?:say|sentence)!\(\s*"((?:\\.|[^"\\])*)""#);
    let (comment, continuation) = (pattern(r"(?m)^\s*//.*"), pattern(r"\\\n\s*"));
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            read_sentences(&path, found);
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let source = std::fs::read_to_string(path).unwrap();
            for call in sentence.captures_iter(&comment.replace_all(&source, "")) {
                let text = continuation.replace_all(&call[1], "");
                found.push(
                    text.replace("\\n", "\n")
                        .replace("\\\"", "\"")
                        .trim()
                        .into(),
                );
            }
        }
    }
}

#[cfg(feature = "languages")]
#[test]
fn each_built_in_catalogue_has_every_sentence_and_no_other() {
    let mut sentences = Vec::new();
    read_sentences(
        concat!(env!("CARGO_MANIFEST_DIR"), "/src/messages").as_ref(),
        &mut sentences,
    );
    assert_eq!(catalogue::BUILT_IN.len(), 4);
    for (code, text) in catalogue::BUILT_IN {
        // This also holds each translation to the places of its sentence.
        let catalogue =
            Catalogue::parse(text).unwrap_or_else(|mistake| panic!("{code}.replies: {mistake:?}"));
        let missing: Vec<_> = sentences
            .iter()
            .filter(|it| catalogue.get(it).is_none())
            .collect();
        let listed = text.lines().filter_map(|line| line.strip_prefix("< "));
        let gone: Vec<_> = listed
            .filter(|it| !sentences.iter().any(|said| said == it))
            .collect();
        assert!(
            missing.is_empty() && gone.is_empty(),
            "{code}.replies lacks {missing:#?} and has left over {gone:#?}; run scripts/replies"
        );
    }
}
