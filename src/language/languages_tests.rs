//! The built-in word files, and the choice between languages.

use super::tests::show;
use super::*;
use crate::base::mutator;
use crate::devices::Devices;

const DEVICES: &str = r#"
    pump = { kind = "switch", aliases = ["Pumpe", "bomba", "pompe", "水泵"] }
    hall = { kind = "level", class = "light", name = "L1", area = "Flur" }
    yard = { kind = "level", class = "light", name = "L2", area = "Hof" }
    hall_fan = { kind = "level", class = "fan", name = "F1", area = "Flur" }
    yard_fan = { kind = "level", class = "fan", name = "F2", area = "Hof" }
    d5 = { kind = "switch" }
    filter = { kind = "switch", safe = "on" }
    generator = { kind = "switch", description = "charges the car", aliases = ["car charger"] }
    door = { kind = "switch", class = "door" }"#;

fn all_languages() -> Languages {
    let built_in = |(code, file): &(&str, Option<&'static str>)| {
        Language::built_in(code, file.unwrap_or_default())
    };
    Languages {
        first: Language::english(),
        others: BUILT_IN.iter().map(built_in).collect(),
    }
}

#[test]
fn every_language_has_every_meaning_and_signal_that_english_has() {
    let english = Lexicon::english().names_in_use();
    for (code, file) in BUILT_IN {
        let own = Lexicon::parse(file.unwrap()).unwrap().names_in_use();
        let missing: Vec<_> = english.iter().filter(|name| !own.contains(name)).collect();
        assert!(missing.is_empty(), "{code} lacks {missing:?}");
    }
}

#[test]
fn a_message_is_read_in_the_language_that_fits_it() {
    let vocabularies = Vocabularies::new(&all_languages(), &Devices::from_toml(DEVICES));
    for (text, code) in [
        ("pump on", "en"),
        ("pump 50%", "en"),
        ("car charger on", "en"),
        ("Pumpe an", "de"),
        ("Notaus", "de"),
        ("para la bomba", "es"),
        ("coupe la pompe", "fr"),
        ("关水泵", "zh"),
    ] {
        assert_eq!(vocabularies.language_of(text, None), code, "{text}");
    }
}

#[test]
fn a_word_does_no_more_than_it_says() {
    let devices = Devices::from_toml(DEVICES);
    let vocabularies = Vocabularies::new(&all_languages(), &devices);
    let read = |text| show(vocabularies.sentence(text, &devices).understand(&[]));
    for (text, expected) in [
        ("cierra todo", "set door off"),
        ("allume la pompe pendant 5 minutes", "set pump on for 5m"),
        ("Flur aus", "set hall off"),
        ("Generator an", "set generator on"),
    ] {
        assert_eq!(read(text).trim_start_matches('~'), expected, "{text}");
    }
    for (text, untouched) in [
        ("关闭所有设备", "set filter"),
        ("Ventilator im Flur und Hof aus", "set yard "),
        ("gestern Abend, pump on", "set "),
        ("pump on, demain matin", "set "),
        ("morgen, turn on the pump", "set "),
        ("al abrir la puerta", "set "),
        ("apaga la bomba luego", "set "),
        ("Ana enciende la bomba", "set "),
        ("allume la pompe s'il fait chaud", "set "),
    ] {
        assert!(!read(text).contains(untouched), "{text}: {}", read(text));
    }
}

#[test]
fn no_damaged_request_switches_anything_while_it_is_put_off() {
    let devices = Devices::from_toml(DEVICES);
    let vocabularies = Vocabularies::new(&all_languages(), &devices);
    let samples = [
        "im Flur das Licht für fünfundzwanzig Minuten einschalten, bitte",
        "enciende la bomba y apágamela a las 6 y media",
        "n'allume pas l'éclairage d'abord, mets-le à quatre-vingt-dix %",
        "把水泵打开十分钟，然后关灯吧！",
    ];
    mutator::text(40, &samples, |text| {
        for later in ["morgen", "mañana", "demain", "明天"] {
            let text = format!("{later} {text}");
            let reading = vocabularies.sentence(&text, &devices).understand(&[]);
            let is_now = matches!(&reading, Understanding::Do { intents, .. } if intents.iter().any(Intent::is_change));
            assert!(!is_now, "{text}");
        }
        !matches!(
            vocabularies.sentence(text, &devices).understand(&[]),
            Understanding::Talk
        )
    });
}
