use super::*;
use crate::devices::Devices;
use crate::messages::Words;

fn workshop() -> Devices {
    Devices::from_toml(
        r#"pump = { kind = "switch", name = "Coolant pump", aliases = ["coolant"], description = "floods the lathe bed" }
           fan = { kind = "level", name = "Lüfter" }
           bench_light = { kind = "level", class = "light", name = "Lamp", area = "bench" }
           yard_light = { kind = "switch", class = "light", name = "Lamp", area = "yard" }
           blind = { kind = "level", class = "cover" }
           bolt = { kind = "switch", class = "lock", name = "Front door" }
           bell = { kind = "pulse" }
           filter = { kind = "switch", safe = "on" }
           air = { kind = "sensor", class = "temperature", unit = "°C" }
           soil = { kind = "sensor", class = "moisture", unit = "%" }"#,
    )
}

fn with_sentence<T>(text: &str, look: impl Fn(&Sentence) -> T) -> T {
    let devices = workshop();
    look(&Sentence::new(
        text,
        &Vocabulary::new(Lexicon::english(), &devices),
        &devices,
    ))
}

fn lines(intents: &[Intent]) -> String {
    intents
        .iter()
        .map(Intent::to_string)
        .collect::<Vec<_>>()
        .join("; ")
}

/// An inferred reading starts with `~`, and a doubtful one with `?`.
pub(super) fn show(understanding: Understanding) -> String {
    match understanding {
        Understanding::Do { intents, trust } => {
            format!("{}{}", ["", "~", "?"][trust as usize], lines(&intents))
        }
        Understanding::StopUntil {
            devices,
            trust,
            end,
        } => {
            let ids: Vec<&str> = devices.iter().map(|device| device.id.as_str()).collect();
            let end = match end {
                StopEnd::At(When::Calendar { minutes, days, .. }) => {
                    format!("{days:?} {minutes:?}")
                }
                StopEnd::At(other) => format!("{other:?}"),
                StopEnd::Unread(words) => words.into(),
                StopEnd::Vague => String::new(),
            };
            format!(
                "{}stop {} until {end:?}",
                ["", "~", "?"][trust as usize],
                ids.join(", ")
            )
        }
        Understanding::Ask { question, .. } => question.words(),
        Understanding::Cannot(reason) => reason.words(),
        Understanding::Inquiry { inquiry, trust } => {
            format!(
                "{}{}",
                ["", "~", "?"][trust as usize],
                super::inquiry::tests::show(&inquiry)
            )
        }
        other => format!("{other:?}"),
    }
}

fn check(table: &[(&str, &str)]) {
    let differs = |(text, expected): &(&str, &str)| {
        let found = with_sentence(text, |sentence| show(sentence.understand(&[])));
        (found != *expected).then(|| format!("{text:?} is {found:?}, not {expected:?}"))
    };
    let faults: Vec<String> = table.iter().filter_map(differs).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The last of `messages`, after the others have raised questions; `topic` is what "it" means.
fn follow_up(topic: &[&str], messages: &[&str]) -> Option<String> {
    let devices = workshop();
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let topic: Vec<_> = topic.iter().map(|id| devices.find(id).unwrap()).collect();
    let sentences: Vec<_> = messages
        .iter()
        .map(|text| Sentence::new(text, &vocabulary, &devices))
        .collect();
    sentences[0].complete(&topic, &sentences[1..]).map(show)
}

#[test]
fn plain_orders_are_understood() {
    check(&[
        ("pump on", "set pump on"),
        (
            "Could you turn the coolant pump off, please?",
            "set pump off",
        ),
        ("set the LÜFTER to seventy-five percent", "set fan 75"),
        ("fan 250%", "set fan 250"),
        ("fan -5", "set fan -5"),
        ("turn on the fan at 30%", "set fan 30"),
        ("turn on the lamp in the yard", "set yard_light on"),
        ("open the blind three quarters of the way", "set blind 75"),
        ("unlock the front door", "set bolt off"),
        ("press the bell", "set bell press"),
        ("toggle the pump", "set pump toggle"),
    ]);
}

#[test]
fn durations_are_understood_in_digits_and_words() {
    check(&[
        ("PUMP ON FOR 1H30M!", "set pump on for 1h30m"),
        ("run the coolant for half a minute", "set pump on for 30s"),
        (
            "pump off for two minutes and twenty five seconds",
            "set pump off for 2m25s",
        ),
        ("pump on for an hour and a half", "set pump on for 1h30m"),
        (
            "pump on for two and a half minutes",
            "set pump on for 2m30s",
        ),
        (
            "pump on for a hundred and ten seconds",
            "set pump on for 110s",
        ),
        ("pump on, for a quarter of an hour", "set pump on for 15m"),
        ("pump on for 1,5 minutes", "set pump on for 90s"),
        ("fan 40 for an hour", "set fan 40 for 1h"),
        (
            "run the pump for a minute, then stop it",
            "set pump on for 60s",
        ),
    ]);
}

#[test]
fn several_devices_share_what_a_list_leaves_out() {
    check(&[
        (
            "turn off the pump, fan and bench light",
            "set pump off; set fan off; set bench_light off",
        ),
        (
            "turn the pump and the fan on for 5s",
            "set pump on for 5s; set fan on for 5s",
        ),
        (
            "pump on for 5s and fan to max",
            "set pump on for 5s; set fan 100",
        ),
        (
            "bench and yard lamps off",
            "set bench_light off; set yard_light off",
        ),
        ("turn on the fan and set it to 40", "set fan 40"),
        ("start the fan but not the pump", "set fan on"),
        (
            "pump off and tell me the temperature",
            "set pump off; get air",
        ),
    ]);
}

#[test]
fn a_group_leaves_out_what_is_spared_and_what_off_would_endanger() {
    check(&[
        (
            "turn everything off",
            "set pump off; set fan off; set bench_light off; set yard_light off",
        ),
        (
            "everything off except the fan and the lamps",
            "set pump off",
        ),
        ("all lights off", "set bench_light off; set yard_light off"),
        ("lights on", "?set bench_light on; set yard_light on"),
        ("everything on", "Talk"),
        ("everything off except the kiln", "Talk"),
    ]);
}

#[test]
fn a_purpose_a_reason_or_a_clear_typo_is_inferred() {
    check(&[
        ("flood the lathe", "~set pump on"),
        ("stop flooding", "~set pump off"),
        (
            "start the pump for 10 seconds, the bit is smoking",
            "~set pump on for 10s",
        ),
        ("the fan is loud, turn it off", "~set fan off"),
        ("pmup on", "~set pump on"),
        ("I don't need the fan any more", "~set fan off"),
    ]);
}

#[test]
fn doubt_needs_a_yes() {
    check(&[
        ("turn on the pump house heating", "?set pump on"),
        ("turn on the lathe", "?set pump on"),
        ("turn off the pump?", "?set pump off"),
        ("unlock the frnot door", "?set bolt off"),
        ("fitler off", "?set filter off"),
        ("turn off the door", "?set bolt off"),
        ("in an emergency, stop the pump", "?set pump off"),
        ("is the soil dry? start the pump", "?get soil; set pump on"),
    ]);
}

#[test]
fn questions_only_read() {
    check(&[
        ("what's the soil moisture", "get soil"),
        ("how warm is it in here?", "get air"),
        ("is the pump on", "get pump"),
        ("pump on?", "get pump"),
        ("soil", "get soil"),
        ("status of the fan and the blind", "get fan; get blind"),
    ]);
}

#[test]
fn what_is_no_order_to_act_now_switches_nothing() {
    let others = "don't turn the pump on | never, ever, start the pump | try not to start the pump | leave the pump on
        the pump is on | the pump's on | the pump shut off | I turned the pump on | yesterday, pump on | my brother left the pump on
        how do I turn the pump on | what if I start the pump | should I stop the fan and start the pump | can I open the blind
        \"pump on\" | 'pump on' | he said to start the pump | the label: pump on | pump on, just kidding | pump on. No.
        start the fan, sorry, the pump | start the pump, but not now | I get up, open the blind and start the fan
        pump on in two hours | pump on tomorrow | pump on if the soil is dry | fan on at 6 | pump on at 17:30 | start the pump above 30
        run the pump for a minute, then start the fan | pump on every hour | pump on, 10 seconds is enough
        fan 2 on | fan2 | pump on for 20 | pump on for 0s | pump on for 1,500 minutes | run the pump for 3 fortnights | pump on for a bit
        pump on off | pump on and pump off | pump fan on | fan to 40 or 50 | fan up 20% | set the fan to 20 degrees
        stop the blind | open the bolt | close the fan 20% | soil on | lock the back door | turn on the kitchen lamp
        clean the filter | take the filter out | stop by the pump | I need a pump | I want the status of the pump | Pumpe nicht an";
    let long = format!("pump on{} - not really", " ".repeat(5000));
    for text in others.split(['|', '\n']).chain([long.as_str(), ""]) {
        let acts = |sentence: &Sentence| matches!(sentence.understand(&[]), Understanding::Do { intents, trust } if trust < Trust::Doubtful && intents.iter().any(Intent::is_change));
        assert!(!with_sentence(text, acts), "{text}");
    }
}

#[test]
fn what_cannot_be_done_is_said_to_be_so() {
    check(&[
        (
            "turn on the TV",
            "I know no device called \"tv\". I can switch Coolant pump, Lüfter, bench light, yard light, blind, Front door, bell and filter.",
        ),
        (
            "set the soil to 40",
            "soil is a sensor: it can be read, not set.",
        ),
        ("start the pump tomorrow", "Later"),
        ("start the pump when it smokes", "Later"),
    ]);
}

#[test]
fn an_answer_completes_the_request_and_anything_else_does_not() {
    assert_eq!(
        follow_up(&[], &["lamp on for 5s"]).unwrap(),
        "Which lamp: bench light or yard light?"
    );
    assert_eq!(
        follow_up(&[], &["lamp on for 5s", "the yard one"]).unwrap(),
        "set yard_light on for 5s"
    );
    assert_eq!(
        follow_up(&[], &["lamp off", "both"]).unwrap(),
        "set bench_light off; set yard_light off"
    );
    assert_eq!(
        follow_up(&[], &["turn the fan up", "sixty"]).unwrap(),
        "set fan 60"
    );
    assert_eq!(
        follow_up(&["fan", "bench_light"], &["turn it down", "bench", "20%"]).unwrap(),
        "set bench_light 20"
    );
    for other in [
        "the pump",
        "not the yard",
        "yard lamp off",
        "is the yard lamp on?",
        "the lamp",
    ] {
        assert_eq!(follow_up(&[], &["lamp on", other]), None, "{other}");
    }
}

#[test]
fn it_means_the_topic_if_there_is_just_one() {
    assert_eq!(
        follow_up(&["pump"], &["turn it off again"]).unwrap(),
        "set pump off"
    );
    assert_eq!(
        follow_up(&["pump", "fan"], &["both off"]).unwrap(),
        "set pump off; set fan off"
    );
    assert_eq!(follow_up(&["fan"], &["make it 30%"]).unwrap(), "set fan 30");
    assert_eq!(
        follow_up(&["pump", "fan"], &["turn them off"]).unwrap(),
        "set pump off; set fan off"
    );
    assert_eq!(
        follow_up(&["pump", "fan"], &["turn it off"]).unwrap(),
        "Which device: Coolant pump or Lüfter?"
    );
    for (topic, text) in [
        ("soil", "turn it on"),
        ("pump", "the radio is loud, turn it off"),
    ] {
        assert!(
            follow_up(&[topic], &[text])
                .unwrap()
                .starts_with("Which device"),
            "{text}"
        );
    }
}

#[test]
fn raw_pins_are_told_from_devices() {
    check(&[
        ("turn on the LED on pin 13", "set pin 13 on"),
        ("set GPIO17 high", "set pin GPIO17 high"),
        ("pin uno:7 low", "set pin uno:7 low"),
        ("read A0", "get pin A0"),
        ("is pin 4 high?", "get pin 4"),
        ("turn on the pump on pin 5", "Talk"),
        ("pin 13 on for 5s", "Talk"),
        ("don't turn on pin 13", "Talk"),
    ]);
}

#[test]
fn a_tiny_model_is_offered_only_what_the_words_could_mean() {
    let guesses = |text| with_sentence(text, |sentence| lines(&sentence.guesses()));
    assert_eq!(guesses("the lathe is too hot"), "set pump on; set pump off");
    assert_eq!(
        guesses("Lüfter bitte auf 40 stellen"),
        "set fan 40; get fan"
    );
    for text in [
        "do not start the pump",
        "how would I start the pump",
        "he said to start the pump",
        "run the pump for 3 fortnights",
        "tell me a joke",
        "the pump is a good one",
    ] {
        assert_eq!(guesses(text), "", "{text}");
    }
}

#[test]
fn a_signal_is_a_whole_message() {
    let signal = |text| Lexicon::english().signal(text);
    assert_eq!(
        [signal("Yes, please!"), signal("EMERGENCY STOP")],
        [Some(Signal::Yes), Some(Signal::EmergencyStop)]
    );
    for text in [
        "yes?",
        "yes but later",
        "stop the pump",
        "what is the emergency stop",
    ] {
        assert_eq!(signal(text), None, "{text}");
    }
}

#[test]
fn a_model_s_claims_and_readings_are_noticed() {
    let quoted = |text| {
        with_sentence(text, |sentence| {
            sentence
                .quoted_sensors()
                .iter()
                .map(|device| device.id.clone())
                .collect::<Vec<_>>()
        })
    };
    assert_eq!(
        [quoted("It is 24 C."), quoted("About 24°C")],
        [["air"], ["air"]]
    );
    assert!(quoted("There are 24 hours in a day.").is_empty());
    let speaks = |text| with_sentence(text, |sentence| sentence.speaks_for_the_household());
    assert_eq!(
        [
            "I turned it on.",
            "I will start the pump.",
            "It is 45%.",
            "Paris."
        ]
        .map(speaks),
        [true, true, true, false]
    );
}

#[test]
fn a_note_keeps_its_own_words() {
    let note = |text| with_sentence(text, |sentence| sentence.note().map(String::from));
    assert_eq!(
        note("Please remember that my Lathe needs ISO 68.").unwrap(),
        "my Lathe needs ISO 68."
    );
    assert_eq!(note("remember: oil on Fridays").unwrap(), "oil on Fridays");
    assert_eq!(
        [note("do you remember the oil"), note("remember the oil?")],
        [None, None]
    );
}

#[test]
fn no_jumble_of_words_panics_or_acts_past_a_blocker() {
    let devices = workshop();
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let words: Vec<&str> = "turn on off the pump fan lamp all it and but , . ? 5 % half a minute for to at give flood pin : ' 温 except of".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: Vec<&str> = (0..random.usize(1..9))
            .filter_map(|_| random.choice(&words).copied())
            .collect();
        let (text, deferred) = (text.join(" "), format!("{} tomorrow", text.join(" ")));
        let sentence = Sentence::new(&text, &vocabulary, &devices);
        drop((sentence.understand(&[&devices[0]]), sentence.guesses()));
        let understanding =
            Sentence::new(&deferred, &vocabulary, &devices).understand(&[&devices[0]]);
        assert!(
            !matches!(understanding, Understanding::Do { .. }),
            "{deferred}"
        );
    }
}
