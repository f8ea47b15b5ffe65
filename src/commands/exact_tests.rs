//! Sentences about rules, schedules, holds and routines, from the words to the exact syntax.

use super::exact::{actions_text, exact_time, rule_text, time_texts};
use crate::automation::rules::Rule as ExactRule;
use crate::automation::schedules::Timing;
use crate::base::mutator;
use crate::base::zone::Zone;
use crate::devices::condition::Coordinates;
use crate::devices::{Device, Devices};
use crate::language::{
    Amendment, Automation, Automations, Clarification, ComingRun, Entry, EntryKind, Gap, Language,
    Languages, Lexicon, RuleWords, Sentence, Understanding, Vocabulary, When,
};
use crate::messages::Words;

const DEVICES: &str = r#"
    pump = { kind = "switch", name = "Water pump", description = "waters the tomato bed" }
    heater = { kind = "switch" }
    fan = { kind = "level" }
    lamp = { kind = "switch", class = "light", name = "Night lamp" }
    vent = { kind = "level", class = "cover", name = "Roof vent" }
    feeder = { kind = "pulse" }
    probe = { kind = "sensor", name = "Probe", unit = "°C" }
    bed = { kind = "sensor", class = "moisture", unit = "%" }
    tank = { kind = "sensor", name = "Tank", unit = "%" }
    cistern = { kind = "sensor", unit = "L" }
    door = { kind = "input", class = "door" }
    rain = { kind = "input" }
    motion = { kind = "input" }
    sump_low = { kind = "input", name = "Sump low" }"#;

const RULES: [(&str, &str); 3] = [
    ("1", "when bed < 30 then pump on for 20s"),
    ("2", "when probe < 2 then heater on"),
    ("airing", "when probe > 28 then vent 100"),
];
/// Each has its output, and the minute of the day at which it runs. The last is paused.
const SCHEDULES: [(&str, &str, u16); 4] = [
    ("1", "pump on for 20s", 360),
    ("2", "lamp on", 1140),
    ("3", "lamp off", 1380),
    ("4", "feeder press", 480),
];

/// A greenhouse on a Friday afternoon, whose fan is on hold.
struct Greenhouse(Devices);

impl Greenhouse {
    fn parse(&self, text: &str) -> Option<ExactRule> {
        let place = Coordinates {
            latitude: 52.0,
            longitude: 0.0,
        };
        ExactRule::parse(text, &self.0, Some(place)).ok()
    }
}

impl Automations for Greenhouse {
    fn routine_list(&self, only_running: bool) -> Vec<String> {
        let names = ["morning", "feed_mode", "heater"].map(String::from);
        names[..if only_running { 1 } else { 3 }].into()
    }

    fn entries(&self, kind: EntryKind) -> Vec<Entry> {
        let entry = |id: &str, text: &str| Entry {
            kind,
            id: id.into(),
            text: text.into(),
            devices: text
                .split(' ')
                .filter_map(|word| Some(self.0.by_id(word)?.index))
                .collect(),
            threshold: self.parse(text).and_then(|rule| rule.first_threshold()),
            runs: Vec::new(),
            is_paused: text == "feeder press",
            only_makes_safe: text.ends_with("off"),
        };
        let schedule = |(id, text, minute): (&str, &str, u16)| {
            let run = |day: i64| ComingRun {
                unix: day * 1440 + i64::from(minute),
                days_ahead: day,
                weekday: ((5 + day) % 7) as u8,
                date: (1, 1 + day as u16),
                minute,
            };
            let runs = (0..8).map(run).filter(|run| run.unix > 900).collect();
            Entry {
                runs,
                ..entry(id, text)
            }
        };
        match kind {
            EntryKind::Rule => RULES.map(|(id, text)| entry(id, text)).into(),
            EntryKind::Schedule => SCHEDULES.map(schedule).into(),
        }
    }

    fn is_held(&self, device: &Device) -> bool {
        device.id == "fan"
    }

    fn is_exact_rule(&self, text: &str) -> bool {
        self.parse(text).is_some()
    }

    fn is_exact_condition(&self, text: &str) -> bool {
        self.is_exact_rule(&format!("when {text} then notify 'it'"))
    }
}

fn names(entries: &[Entry]) -> String {
    let name = |entry: &Entry| format!("{:?} {}", entry.kind, entry.id).to_lowercase();
    entries.iter().map(name).collect::<Vec<_>>().join(", ")
}

fn times(when: &When) -> String {
    time_texts(when).join(" + ")
}

/// The request in short. A rule that the exact syntax does not take is marked.
fn show(automation: &Automation, home: &Greenhouse) -> String {
    let rule = |rule| match rule_text(rule) {
        text if home.is_exact_rule(&text) => text,
        text => format!("INVALID {text}"),
    };
    match automation {
        Automation::AddRule(words) => rule(words),
        Automation::AddSchedules(all) => {
            let each = all
                .iter()
                .map(|(when, actions)| format!("{}: {}", times(when), actions_text(actions)));
            each.collect::<Vec<_>>().join("; ")
        }
        Automation::Change(entry, amendment) => {
            let new = match &**amendment {
                Amendment::Rule(words) => rule(words),
                Amendment::Schedule(when, actions) => {
                    format!(
                        "{}: {}",
                        when.as_ref().map(times).unwrap_or_default(),
                        actions_text(actions)
                    )
                }
                other => format!("{other:?}"),
            };
            format!(
                "change {} to {}",
                names(std::slice::from_ref(&**entry)),
                new.trim()
            )
        }
        Automation::Pause(entries, None) => format!("pause {}", names(entries)),
        Automation::Pause(entries, Some(end)) => {
            format!("pause {} until {}", names(entries), times(end))
        }
        Automation::Resume { devices, entries } => {
            let ids: String = devices.iter().map(|device| device.id.as_str()).collect();
            format!("resume {ids}{}", names(entries))
        }
        Automation::Delete(entries) => format!("delete {}", names(entries)),
        Automation::RunNow(entry) => format!("run schedule {}", entry.id),
        Automation::Skip { entries, .. } => format!(
            "skip {} on day {}",
            names(entries),
            entries[0].runs[0].days_ahead
        ),
        Automation::List { kinds, only: None } => format!("list {kinds:?}"),
        Automation::List {
            only: Some(only), ..
        } => format!("list {}", names(only)),
        Automation::RunRoutine(run) => {
            format!("run {} {:?} {:?}", run.name, run.scale, run.length).replace(" None", "")
        }
        other => format!("{other:?}"),
    }
}

/// What the last of `messages` comes to, after the others have raised questions. It is `-` for anything that is neither
/// an automation nor a question.
fn read(home: &Greenhouse, vocabulary: &Vocabulary, messages: &str) -> String {
    let sentence = |text| Sentence::new(text, vocabulary, &home.0).beside(home);
    let sentences: Vec<Sentence> = messages.split(" / ").map(sentence).collect();
    match sentences[0].complete(&[], &sentences[1..]) {
        Some(Understanding::Automate(automation, _)) => show(&automation, home),
        Some(Understanding::Ask {
            question: Clarification::Automation(Gap::WhichEntry(entries)),
            ..
        }) => {
            format!("which of {}", names(&entries))
        }
        Some(Understanding::Ask { question, .. }) => question.words(),
        _ => "-".into(),
    }
}

/// Each line of `table` has messages between `|`, and after `=>` what they all come to. Answers follow a `/`.
fn check_in(devices: &str, table: &str) {
    let home = Greenhouse(Devices::from_toml(devices));
    let vocabulary = Vocabulary::new(Lexicon::english(), &home.0);
    let mut faults = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (texts, expected) = line.split_once(" => ").unwrap();
        for text in texts.split(" | ") {
            let found = read(&home, &vocabulary, text);
            if found != expected {
                faults.push(format!("{text:?} is {found:?}, not {expected:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check(table: &str) {
    check_in(DEVICES, table);
}

#[test]
fn an_order_with_a_condition_is_a_rule() {
    check(
        "heater on when it's below 5 degrees | When it gets colder than five, turn on the heater. | heater on below 5°C => when probe < 5 then heater on
        if the temperature drops below 5 switch the heater on please | could you put the heater on if it goes under 5 degrees? => when probe < 5 then heater on
        add a rule to turn the heater on whenever the room is below 5 degrees | heater on if it's below 41 °F => when probe < 5 then heater on
        the heater should come on when it's below 5 | make sure the heater comes on if it's under 5 | keep the heater on while it's below 5 => when probe < 5 then heater on
        don't turn the heater on when it's below 5 | the heater comes on when it's below 5 | should the heater come on if it's cold? => -
        if the fan is on, turn it off | heater on if it's not on => -
        heater on when it's freezing | heater on if it drops below zero | heater on when it is below freezing => when probe < 0 then heater on
        heater on when it falls to minus 2 => when probe <= -2 then heater on
        heater on when it's below 5 degrees until it reaches 8 => when probe < 5 until 8 then heater on
        water the tomatoes when the soil is below 30 | when the soil is dry water the tomatoes | water the tomatoes if they are dry => when bed < 30 then pump on
        water for 20 seconds when the soil is under 30 | when the soil is below 30%, run the pump for 20s => when bed < 30 then pump on for 20s
        pump on for 20s when the soil is under 30, at most once an hour, but not if the tank is below 10 => when bed < 30 then pump on for 20s unless tank < 10, at most once every 1h
        pump on for 20s every hour if the soil is dry => when bed < 30 then pump on for 20s, at most once every 1h
        don't water when the tank is empty | skip watering if the tank is low | stop the pump when the tank runs low | pump off if the tank is under 20% full => when tank < 20 then pump off
        fan to 60% when it's above 28 degrees, otherwise off => when probe > 28 then fan 60 else fan off
        open the vent when it is over 28 degrees and the door is closed => when probe > 28 and door is closed then vent on
        lamp on when the door opens | when someone opens the door, turn on the night lamp => when door opens then lamp on
        lamp on for 5 minutes when there's motion | lamp on for 5m if motion is detected => when motion is on then lamp on for 5m
        heater off if the door is left open for more than 5 minutes => when door is open for 5m then heater off
        heater off while the door is open or the fan is on => when door is open or fan is on then heater off
        pump off when the cistern is below 50 litres => when cistern < 50 then pump off
        run morning when the soil is below 25 => when bed < 25 then run morning",
    );
}

#[test]
fn times_that_only_a_rule_keeps_make_one() {
    check(
        "lamp on at sunset | at sundown turn on the lamp | lamp on when the sun sets => when at sunset then lamp on
        close the vent half an hour before dusk => when at dusk-30m then vent off
        lamp on between 6 and 10 pm | lamp on from 18:00 to 22:00 every day => when between 18:00 and 22:00 then lamp on
        lamp on when it gets dark | lamp on at night => when between sunset and sunrise then lamp on
        lamp on for 2m at night when there is motion => when motion is on and between sunset and sunrise then lamp on for 2m
        fan on when it's above 28 degrees unless it's night => when probe > 28 then fan on unless between sunset and sunrise
        press the feeder at dawn on weekends => when at dawn and on sunday, saturday then feeder press
        water for 20s every day at 6 if the soil is dry => when bed < 30 and between 06:00 and 06:01 then pump on for 20s
        pump on every day at 6 if the soil is dry | heater on tomorrow if it is below 5 degrees => -",
    );
}

#[test]
fn the_exact_syntax_is_taken_for_a_rule_or_for_its_condition() {
    check(
        "when bed < 30 then pump on for 20s, overridable | new rule: when bed < 30 then pump on for 20s, overridable => when bed < 30 then pump on for 20s, overridable
        turn on the fan when probe - 2 >= 30 => when probe - 2 >= 30 then fan on
        if bed < 30 and pump has not run today, water the tomatoes for 2m => when bed < 30 and pump has not run today then pump on for 2m",
    );
}

#[test]
fn tell_me_when_is_a_rule_and_tell_me_if_may_be_a_question() {
    check(
        r#"tell me if the tank gets low | let me know when the tank is low | alert me if the tank is nearly empty => when tank < 20 then notify "Tank: {tank} %"
        if the tank is running low, text me | warn me when the tank drops below 20 percent | set up an alert for when the tank is low => when tank < 20 then notify "Tank: {tank} %"
        tell me when the tank is full => when tank > 80 then notify "Tank: {tank} %"
        tell me when it rains | notify me if it rains => when rain is on then notify "rain: {rain}"
        tell me when it starts raining => when rain turns on then notify "rain: {rain}"
        tell me when the door opens => when door opens then notify "door: {door}"
        let me know if the sump gets low => when sump_low is on then notify "Sump low: {sump_low}"
        if the tank gets low, stop the pump and tell me => when tank < 20 then pump off and notify "Tank: {tank} %"
        tell me if the tank is low | tell me if the pump is on | tell me when the door opened | tell me when the pump ran today => -
        heater on and tell me when it's above 20 degrees | tell me when the sun sets | tell me when it's 6 o'clock | let me know when it is ten => -"#,
    );
}

#[test]
fn what_nothing_tells_is_asked() {
    check(
        r#"tell me when the cistern gets low => Below what value of cistern (L)? Say a number.
        tell me when the cistern gets low / 50 | tell me when the cistern gets low / under 50 litres => when cistern < 50 then notify "cistern: {cistern} L"
        open the vent if it gets hot => Above what value of Probe (°C)? Say a number.
        open the vent if it gets hot / 28 degrees => when probe > 28 then vent on
        open the vent if it gets hot / pump off | open the vent if it gets hot / 50% | open the vent if it gets hot / below 5 => -
        run the pump for 20s every morning => At what time? Say it like "6:30" or "7 pm".
        run the pump for 20s every evening / 7 => 0 19 * * *: pump on for 20s"#,
    );
    check_in(
        r#"east = { kind = "switch", area = "east", description = "waters the beans" }
           heater = { kind = "switch" }
           a = { kind = "sensor", name = "Bean soil", unit = "%" }
           b = { kind = "sensor", name = "Leek soil", unit = "%" }
           inside = { kind = "sensor", class = "temperature" }
           outside = { kind = "sensor", class = "temperature" }"#,
        "water the beans when the soil is below 30 => when a < 30 then east on
        heater on when it's below 5 degrees => Which device: inside or outside?
        heater on when it's below 5 degrees / outside | heater on when it's below 5 outside => when outside < 5 then heater on",
    );
}

#[test]
fn an_order_with_a_time_is_a_schedule() {
    check(
        "pump on for 20s every day at 6 | every morning at six, water the tomatoes for 20 seconds | run the pump for 20s daily 6am => 0 6 * * *: pump on for 20s
        heater on at 6.30 on weekdays | heater on monday to friday at half past six | heater on weekdays at six thirty => 30 6 * * 1-5: heater on
        turn the heater on on Mondays and Fridays at quarter to 7 in the evening => 45 18 * * 1,5: heater on
        fan off in two hours | in 2h turn off the fan | fan off two hours from now => in 2h: fan off
        lamp off tonight at 11 | turn off the night lamp at 11pm today => at today 23:00: lamp off
        heater on tomorrow at ten to six | set the heater on for 5:50 am tomorrow => at tomorrow 5:50: heater on
        heater on at noon on March 1st | heater on the 1st of march at 12 pm => at 03-01 12:00: heater on
        heater on every day except sunday at 8 | heater on at 8 every day but sunday => 0 8 * * 1,2,3,4,5,6: heater on
        heater on every day at 8, but not on weekends | heater on at 8 except on saturdays and sundays => 0 8 * * 1-5: heater on
        fan at 20 every day at 6 => 0 6 * * *: fan 20
        press the feeder every day at 8 and 18 => 0 8,18 * * *: feeder press
        press the feeder every 4 hours => every 4h: feeder press
        lamp on at 6pm and off at 11pm every day => 0 18 * * *: lamp on; 0 23 * * *: lamp off
        at 7 open the vent and turn off the heater => at 7:00: vent on and heater off
        run morning every morning at 6 | schedule the morning routine to run at 6 every day => 0 6 * * *: run morning
        pump on and fan off in two hours | pump on every other day at 6 | pump on tomorrow | toggle the pump at 6 => -
        don't turn the pump on every day at 6 | did the pump turn on at 6? | he said pump on at 6 | lamp off, I have to be up at 6 => -
        fan at 40 | lamp off for the night | fan on, it's a hot afternoon | press the feeder once | run the fan for 5 minutes => -",
    );
}

#[test]
fn a_rule_is_picked_by_its_number_or_by_words() {
    check(
        "what rules do I have? | list my rules | rules | are there any rules | show me all the rules please => list [Rule]
        what automations are set up? => list [Rule, Schedule]
        what rules are there for the heater? | show rule 2 => list rule 2
        delete rule 2 | remove rule number two | get rid of the frost rule | delete the rule that turns the heater on => delete rule 2
        delete rules 1 and 2 => delete rule 1, rule 2
        pause the watering rule | turn rule 1 off | disable the tomato rule => pause rule 1
        pause the airing rule for two hours => pause rule airing until in 2h
        suspend rule 1 until Friday => pause rule 1 until at friday 0:00
        resume rule 1 | turn rule 1 back on | enable the pump rule => resume rule 1
        delete the temperature rule => which of rule 2, rule airing
        delete the temperature rule / 2 | delete the temperature rule / the heater one => delete rule 2
        delete rule 9 | pause the lamp rule => NothingFits(Rule)
        make the frost rule 3 degrees | change rule 2 to 3 | change the threshold of rule 2 to 3 | set the heater rule to below 3 => change rule 2 to Limit(3.0)
        change the watering rule to 30 seconds => change rule 1 to Length(30s)
        change rule 2 to heater on when it's below 4 degrees | edit rule 2: when probe < 4 then heater on => change rule 2 to when probe < 4 then heater on
        change rule 2 to something better | make rule 2 50% => change rule 2 to Unread
        don't delete rule 2 | how do I delete rule 2? | should I pause rule 1 | I deleted rule 2 | delete rule 2? | rule 1 is off => -",
    );
}

#[test]
fn a_schedule_is_changed_paused_or_skipped() {
    check(
        "what schedules are there | what's scheduled? | list the timers => list [Schedule]
        when is the next watering? | when does the pump run next | what time does the pump come on? => list schedule 1
        cancel the watering schedule | delete the 6am schedule | remove schedule 1 | cancel the pump timer => delete schedule 1
        pause the lamp schedules => pause schedule 2, schedule 3
        pause the lamp schedule => which of schedule 2, schedule 3
        stop the watering schedule for a week => pause schedule 1 until in 7d
        resume the feeder schedule | resume feeding | start schedule 4 => resume schedule 4
        run schedule 1 => run schedule 1
        change schedule 1 to 7 | move the watering to 7am => change schedule 1 to at 7:00:
        change the watering schedule to weekdays => change schedule 1 to 0 6 * * 1-5:
        change schedule 1 to pump on for 2m => change schedule 1 to : pump on for 2m
        make the watering schedule 30 seconds => change schedule 1 to Length(30s)
        skip the next watering | skip tomorrow's watering | no watering tomorrow | don't water tomorrow morning | skip schedule 1 | cancel tomorrow's watering | skip tomorrow morning's watering => skip schedule 1 on day 1
        skip the lamp tomorrow | skip tomorrow evening | skip tomorrow / the lamp => skip schedule 2 on day 1
        skip watering on Monday => skip schedule 1 on day 3
        skip tomorrow => which of schedule 1, schedule 2
        skip the heater tomorrow => NothingToSkip
        skip watering | skip watering today | change the pump to 7 | don't skip watering tomorrow => -",
    );
}

#[test]
fn a_hold_is_released_and_a_routine_is_run() {
    check(
        r#"release the fan | resume the fan | cancel the hold | take the hold off the fan | remove the hold on the fan => resume fan
        resume watering | resume | release the vent => -
        run feed_mode | please start the feed mode routine. | feed mode on | feed mode, please => run feed_mode
        run morning at 120% => run morning Some(120.0)
        feed mode for ten minutes => run feed_mode Some(600s)
        run routine heater => run heater
        stop feed mode! | cancel the feed mode => StopRoutines(["feed_mode"])
        stop the routine => StopRoutines(["morning"])
        what routines do I have? => ListRoutines
        run the heater | morning | good morning | don't run feed mode | run feed mode? | delete the morning routine | run => -"#,
    );
}

#[test]
fn alarms_calendars_and_music_are_none_of_ours() {
    check(
        "wake me up at 6 | set an alarm for 7 am every day | cancel my alarm | remove the 6 am alarm | set a timer for ten minutes => -
        delete my meeting tomorrow | what's on my schedule | clear my schedule for tomorrow | cancel all my tasks | cancel the timer => -
        remind me to water the tomatoes at 6 | schedule a meeting for Friday at noon | delete the schedule for tomorrow => -
        skip this song | skip | skip to the next one | next | resume the podcast | pause the music until 6 | play jazz when I get home => -
        tell me when the train leaves | let me know if the stock drops below 30 | alert me when I get an email | what are the rules of chess => -",
    );
}

#[test]
fn a_damaged_sentence_gives_whole_rules_and_valid_times_or_nothing() {
    let samples = [
        "heater on when it's below 5 degrees until it reaches 8, otherwise off",
        "if the tank gets low or the door is open for 5 minutes, stop the pump and tell me",
        "water for 20s every hour between 6 and 8 pm if the soil is dry unless it's night",
        "lamp on at half past six on Mondays and Fridays and off at 11pm",
        "press the feeder at 8 and 18 on the 1st of March",
        "change the frost rule to 3 degrees",
        "pause the watering schedule until Friday evening",
        "skip tomorrow's watering / 1",
        "run the feed mode routine at 120%",
    ];
    let home = Greenhouse(Devices::from_toml(DEVICES));
    let vocabulary = Vocabulary::new(Lexicon::english(), &home.0);
    mutator::text(1500, &samples, |text| {
        read(&home, &vocabulary, text);
        let sentence = Sentence::new(text, &vocabulary, &home.0).beside(&home);
        sentence.as_end();
        if let Some(When::Calendar { minutes, .. }) = sentence.as_time() {
            assert!(minutes.iter().all(|minute| *minute < 1440), "{text}");
        }
        let Understanding::Automate(automation, _) = sentence.understand(&[]) else {
            return false;
        };
        if let Automation::AddSchedules(schedules) = &automation {
            for (when, _) in schedules
                .iter()
                .filter(|(when, _)| matches!(when, When::Calendar { repeats: true, .. }))
            {
                for exact in time_texts(when) {
                    assert!(
                        Timing::parse(&exact, &Zone::utc(), 1_800_000_000).is_ok(),
                        "{text}: {exact}"
                    );
                }
            }
        }
        if let Automation::AddRule(RuleWords::Parts { when, then, .. }) = &automation {
            assert!(!when.is_empty() && !then.is_empty(), "{text}");
        }
        true
    });
}

/// Checks the exact form of each time in `table`, and that the `others` are left to the exact syntax.
fn check_times(read: fn(&Sentence) -> Option<When>, table: &[(&str, &str)], others: &str) {
    let english = Languages {
        first: Language::english(),
        others: Vec::new(),
    };
    for (text, exact) in table {
        assert_eq!(
            exact_time(text, &english, read).as_deref(),
            Some(*exact),
            "{text}"
        );
    }
    for text in others.split(" | ") {
        assert_eq!(exact_time(text, &english, read), None, "{text}");
    }
}

#[test]
fn the_time_of_a_schedule_is_read_from_words() {
    let table = [
        ("every day at 7 Asia/Tokyo", "0 7 * * * Asia/Tokyo"),
        ("at 6:30 pm on Mondays and Fridays", "30 18 * * 1,5"),
        ("every night at eleven", "0 23 * * *"),
        ("daily at 12am", "0 0 * * *"),
        ("every hour", "every 1h"),
        ("in two hours", "in 2h"),
        ("in half an hour", "in 30m"),
        ("in twenty five minutes", "in 25m"),
        ("every day at 6.30", "30 6 * * *"),
        ("1 March at 6", "at 03-01 6:00"),
        ("on Mondays,Fridays at 6", "0 6 * * 1,5"),
        ("on Tuesday at 6", "at tuesday 6:00"),
        ("every day 6am", "0 6 * * *"),
        ("at 6", "at 6:00"),
        ("tomorrow at noon", "at tomorrow 12:00"),
    ];
    let others = "0 6 | 0 6 * * * | in -5m | in 2 30m | in 1, 5h | every 1,000s | every day at 6,30 | at 06:00-07:00 | tomorrow | \
        every day | every day at 25 | every 10 | 13 in the morning | Monday night at 2 | 2027-03-01T06:00:05-03:30";
    check_times(|it| it.as_time(), &table, others);
}

#[test]
fn an_end_is_read_from_words() {
    let table = [
        ("Monday", "at monday 0:00"),
        ("friday", "at friday 0:00"),
        ("friday 18:00", "at friday 18:00"),
        ("fri at 6", "at friday 6:00"),
        ("6 pm on Thursday", "at thursday 18:00"),
        ("tomorrow 6am", "at tomorrow 6:00"),
        ("18:00", "at 18:00"),
        ("6", "at 6:00"),
        ("tomorrow evening", "at tomorrow 18:00"),
        ("the weekend", "at saturday 0:00"),
        ("noon", "at 12:00"),
        ("2027-07-01", "at 2027-07-01 0:00"),
        ("2027-03-01 6pm", "at 2027-03-01 18:00"),
        ("today", "at today 0:00"),
        ("2026-12-31", "at 2026-12-31 0:00"),
        ("2030-01-01", "at 2030-01-01 0:00"),
        ("every friday at 6", "0 6 * * 5"),
        ("fridays", "0 0 * * 5"),
        ("2027-03-01", "at 2027-03-01 0:00"),
        ("tomorrow", "at tomorrow 0:00"),
        ("next friday", "at friday 0:00"),
    ];
    check_times(
        |it| it.as_end(),
        &table,
        "sunset | the tomatoes are ripe | 2027-03-01t06:00:00.250z | 0 6 * * *",
    );
}
