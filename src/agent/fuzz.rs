use super::dialogue::Dialogue;
use super::is_urgent;
use crate::base::mutator;
use crate::devices::Devices;
use crate::language::{
    Intent, Languages, Lexicon, Sentence, Understanding, Vocabularies, Vocabulary,
};

const DEVICES: &str =
    "pump = { kind = 'switch', name = 'Coolant pump', description = 'floods the lathe bed' }
    fan = { kind = 'level', name = 'Lüfter' }
    bench_light = { kind = 'level', class = 'light', name = 'Lamp', area = 'bench' }
    yard_light = { kind = 'switch', class = 'light', name = 'Lamp', area = 'yard' }
    bolt = { kind = 'switch', class = 'lock', name = 'Front door' }
    air = { kind = 'sensor', class = 'temperature', unit = '°C' }";

const REQUESTS: [&str; 10] = [
    "Could you turn the coolant pump on for 1h 30m, please?",
    "set the LÜFTER to seventy-five percent and lock the front door",
    "all lights off except the yard",
    "lamp on\nthe bench one",
    "dim it to 3/4 for two and a half minutes",
    "what's the temperature?",
    "set pin 17 high",
    "don't run the pump for 20s tomorrow at 6:30",
    "remember that the \"bed\" is dry",
    "/estop resume 123456",
];

#[test]
fn a_request_sets_only_outputs_and_never_while_it_is_put_off() {
    let devices = Devices::from_toml(DEVICES);
    let english = Languages::english();
    let vocabularies = Vocabularies::new(&english, &devices);
    let changes = |understanding: &Understanding| match understanding {
        Understanding::Do { intents, .. } => {
            intents.iter().filter(|intent| intent.is_change()).count()
        }
        _ => 0,
    };
    mutator::text(300, &REQUESTS, |text| {
        is_urgent(text, &english);
        // What follows a line break is the answer to a question about the rest.
        let (request, answer) = text.split_once('\n').unwrap_or(("", text));
        let dialogue = Dialogue {
            topic: vec!["fan".into()],
            open: request.lines().map(String::from).collect(),
            went_down: false,
        };
        let heard = dialogue
            .hear(answer, &devices, &|text| {
                vocabularies.sentence(text, &devices)
            })
            .understanding;
        let mut intents = vocabularies.sentence(text, &devices).guesses();
        if let Understanding::Do {
            intents: understood,
            ..
        } = &heard
        {
            intents.extend(understood.iter().cloned());
        }
        for intent in intents {
            assert!(
                !matches!(intent, Intent::Set { device, .. } if !device.kind.is_output()),
                "{intent}"
            );
        }
        let later = format!("tomorrow {answer}");
        assert_eq!(
            changes(&vocabularies.sentence(&later, &devices).understand(&[])),
            0
        );
        !matches!(heard, Understanding::Talk)
    });
}

#[test]
fn any_word_file_that_loads_can_be_used() {
    let sample = "# Deutsch\nverb: schalte, mach\non: an, ein\noff: aus\nthe: die, den\nfor: für\nnumber 2: zwei\n\
        fraction 0.5: halb\nunit 60: minuten\nwhole yes: ja\nfinal on: los\nlist plural: en, n\nkind light: licht\n\
        same pump: pumpe\ndoes pump: gieße\nand: und\npercent: prozent\n\
        grammar: compounds, stacked endings\nspell: ü=u, ß=ss\nset e: e, en\nstart: start{e}, (los|an)gehen\n\
        count 3: drei, vier\nplural licht: lichter\nwith lock: open = unlock\n\
        rewrite ^ the? !on|\"und\"+ start $: $3 $1 $2\n";
    let devices = Devices::from_toml(DEVICES);
    mutator::text(300, &[sample], |file| match Lexicon::parse(file) {
        Ok(lexicon) => {
            let vocabulary = Vocabulary::new(lexicon.into(), &devices);
            for text in [
                "schalte die pumpe für zwei minuten an",
                "lüfter halb und licht aus",
                "gieße",
                "fan zwei prozent",
            ] {
                Sentence::new(text, &vocabulary, &devices).understand(&[]);
            }
            true
        }
        Err((line, _)) => {
            assert!((1..=file.lines().count()).contains(&line));
            false
        }
    });
}
