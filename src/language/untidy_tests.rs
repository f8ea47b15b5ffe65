//! Orders as people speak them, steps from the present value, and what the present values settle.

use std::time::Duration;

use super::tests::show;
use super::*;
use crate::devices::{Devices, Reading, Value};

const SHED: &str = r#"
    pump = { kind = "switch", name = "Water pump", description = "waters the beans", flow = "6 L/min" }
    heater = { kind = "switch" }
    fan = { kind = "level" }
    lamp = { kind = "level", class = "light", name = "Light" }
    vent = { kind = "level", class = "cover" }
    bolt = { kind = "switch", class = "lock", name = "Front door" }
    brewer = { kind = "switch", name = "Tea maker" }
    calcium = { kind = "switch", name = "Calcium doser", flow = "60 ml/min" }
    season = { kind = "mode", options = ["summer", "winter", "night"] }"#;

const ZONES: &str = r#"
    z1 = { kind = "switch", name = "Lawn", description = "waters the lawn" }
    z2 = { kind = "switch", name = "Roses", description = "waters the roses" }
    z3 = { kind = "switch", name = "Hedge", description = "waters the hedge" }
    hall = { kind = "level", class = "light", name = "Hall light" }
    living = { kind = "level", class = "light", name = "Living room light" }
    porch = { kind = "switch", class = "light", name = "Porch light" }"#;

const CLIMATE: &str = r#"
    air = { kind = "sensor", class = "temperature", unit = "°C" }
    heater = { kind = "switch" }
    thermostat = { kind = "climate", sensor = "air", heat = "heater", min = 5, max = 25, step = 0.5 }
    lamp = { kind = "level", class = "light" }"#;

/// Checks each line of `table`, which is `TEXT | TEXT => READING`. Devices that `values` leaves out are off. A `~` before a
/// reading is ignored, and `waits` is any reading that changes nothing unless it gets a yes.
fn check(config: &str, values: &'static [(&str, &str)], topic: &[&str], table: &str) {
    let devices = Devices::from_toml(config);
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let topic: Vec<_> = topic.iter().map(|id| devices.find(id).unwrap()).collect();
    let present = move |device: &Device| {
        let given = values.iter().find(|(id, _)| *id == device.id);
        let (value, left) = given.map_or(("off", ""), |(_, value)| {
            value.split_once(" for ").unwrap_or((value, ""))
        });
        Some(Reading {
            value: Some(value.parse().map_or(
                if value == "on" { Value::On } else { Value::Off },
                Value::Number,
            )),
            remaining: left.parse().ok().map(Duration::from_secs),
            ..Reading::default()
        })
    };
    let mut faults = Vec::new();
    for (texts, expected) in table.lines().filter_map(|line| line.split_once(" => ")) {
        for text in texts.split('|').map(str::trim) {
            let sentence = Sentence::new(text, &vocabulary, &devices).knowing(&present);
            let found = show(sentence.understand(&topic));
            let waits = found.starts_with('?') || !found.contains("set ");
            if found.trim_start_matches('~') != expected && !(expected == "waits" && waits) {
                faults.push(format!("{text:?} is {found:?}, not {expected:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_name_a_reason_and_a_stray_word_leave_an_order_as_it_is() {
    check(SHED, &[], &[], "
        robbie turn on the heater | Hey Robbie, start the heater | heater turn on | make the heater start => set heater on
        it is freezing in here turn on the heater | could you get the the heater started | i want the heater switched on => set heater on
        please deploy the heater | please have the heater start | Chris, turn on the heater => set heater on
        heater switch off | terminate the heater | i would like the heater to be turned off | make the heater stop => set heater off
        have the pump run for ten minutes => set pump on for 10m
        close the light | turn the smart light off | turn off the kitchen light | switch off the room light | light off for the film | turn off the reading light | guests coming switch off the light => set lamp off
        make me a nice cup of tea | i'd like some tea please | tea please | it's tea time | start the tea pot | make tea with milk for my guests => set brewer on");
}

#[test]
fn a_guess_opens_and_unlocks_nothing_without_a_yes() {
    check(
        SHED,
        &[("vent", "100")],
        &[],
        "
        robbie unlock the front door | vent make it open | robbie open the vent => waits
        robbie lock the front door => set bolt on
        robbie close the vent => set vent off",
    );
}

#[test]
fn the_learned_model_is_not_asked_about_what_code_can_rule_out() {
    check(SHED, &[("lamp", "50"), ("fan", "50")], &["pump"], "
        nevr turn on the heater | tomorow turn on the heater | heater turn on tmrw | make the heater start at bedtime => waits
        heater turn on in january | don't make the heater start | did you make the heater start | i made the heater start => waits
        cats open the vent | the heater turns on | the heater is switched on | make the heater start for 20 => waits
        pool heater turn on | frost coming turn on the heater | the kids turn off the light | turn on the tea urn heater | turn on the radio by the light | make the light blue | turn down the screen brightness => waits
        make the heater start and the toaster | turn on the kitchen fan | turn on the ice machine | turn on the heater alarm | turn on the heater for the sauna => waits
        add tea to my shopping list | make a reservation for tea | put the tea in my basket | stop making sounds for ten minutes | find a tea shop | i had some tea | how do i make tea | i need a heater | can i get some water => waits
        radio, turn it off | turn up the volume | it's getting dark outside | buy a new light | make the heater start off => waits");
}

#[test]
fn words_that_only_look_like_an_order_switch_nothing() {
    check(SHED, &[("lamp", "50"), ("fan", "60"), ("vent", "80"), ("brewer", "on")], &[], "
        make it less dark | make the light less dim | fan less slow | put down the light | back the fan off a bit => waits
        i need a new tea maker | make room for the tea maker | get me a tea from the kiosk | send anna a tea | stop buying tea => waits
        pump on for the day | heater on for the night | unlock the front door for the night | dose calcium | take a 5 ml dose => waits
        make the pump 2 minutes | can you check whether the night heater is on? | almost close the vent => waits
        ease off the fan | turn the light over | give me some soft toned light | i want tea with you => waits
        cut back the fan | cut the fan down => set fan 40
        close the vent some => set vent 70
        lock the front door for the night => set bolt on
        tank is overflowing stop the pump => set pump off
        turn off the fan turn on the heater => set fan off; set heater on
        heater on for the next hour => set heater on for 1h");
    check(
        CLIMATE,
        &[("thermostat", "20")],
        &[],
        "make it less cold => waits",
    );
    let with_motor = format!("{SHED}\nup.kind = 'switch'\ndown.kind = 'switch'");
    check(
        &with_motor,
        &[("fan", "60")],
        &[],
        "
        turn the fan up a bit | turn up the fan a bit => set fan 70
        down on | turn on down => set down on",
    );
}

#[test]
fn a_step_starts_from_the_present_value() {
    check(SHED, &[("lamp", "50"), ("fan", "40 for 90"), ("vent", "30")], &[], "
        brighter | turn up the light | more light | make it brighter in here | increase the brightness => set lamp 70
        a bit darker | dim the light a little | light 10% darker | lower the light by 10 => set lamp 40
        dim the light by half => set lamp 25
        fan up 20% | fan 20% more | turn the fan up => set fan 60 for 90s
        open the vent a bit more => set vent 40
        close the vent a little => set vent 20
        dim the light all the way => set lamp 1
        turn the light up to seven | dim the light 20% | turn it up a bit | heater up => waits");
    check(
        SHED,
        &[("lamp", "10")],
        &["lamp"],
        "
        darker | turn it down => set lamp 5
        a bit more | turn it up a bit => set lamp 20",
    );
    check(
        SHED,
        &[("lamp", "95")],
        &["fan"],
        "make it brighter => set lamp 100",
    );
}

#[test]
fn a_bit_more_goes_on_with_the_step_before() {
    let devices = Devices::from_toml(SHED);
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let present = |_: &Device| {
        Some(Reading {
            value: Some(Value::Number(30.0)),
            ..Reading::default()
        })
    };
    let after_darker = |text| {
        let sentence = Sentence::new(text, &vocabulary, &devices)
            .knowing(&present)
            .after_step_down(true);
        (
            show(sentence.understand(&[devices.find("lamp").unwrap()])),
            sentence.is_a_step_down(),
        )
    };
    assert_eq!(after_darker("a bit more"), ("set lamp 20".into(), true));
    assert_eq!(
        after_darker("a bit more light"),
        ("set lamp 40".into(), false)
    );
}

#[test]
fn what_is_running_settles_which_one_is_meant() {
    check(
        ZONES,
        &[("z2", "on"), ("hall", "60")],
        &[],
        "
        stop watering => set z2 off
        no watering for 3 days => set z1 off for 3d; set z2 off for 3d; set z3 off for 3d
        water the lawn for 1 second => set z1 on for 1s
        turn off the light | turn off the room light => set hall off
        dim the lights | darker => set hall 40
        dim the porch light => Porch light is only on or off, so it cannot be dimmed.
        turn on the light | turn off the kitchen light | start watering | turn it off => waits",
    );
    check(
        ZONES,
        &[("z1", "on"), ("z3", "on"), ("hall", "60"), ("porch", "on")],
        &[],
        "
        stop watering => set z1 off; set z3 off
        turn off the light => Which light: Hall light, Living room light or Porch light?",
    );
}

#[test]
fn setpoints_doses_ramps_and_modes_can_be_said() {
    check(CLIMATE, &[("thermostat", "20")], &[], "
        set the thermostat to 19.5 degrees | thermostat 19.5 | set the temperature to 19.5 °C | heating to 19.5 degrees => set thermostat 19.5
        keep the thermostat at 10 degrees | make it 10 degrees | set the thermostat to 50 fahrenheit => set thermostat 10
        make it warmer | turn up the heating | raise the temperature by a degree => set thermostat 21
        two degrees cooler | turn the thermostat down 2 degrees => set thermostat 18
        a bit warmer | half a degree warmer => set thermostat 20.5
        ramp the thermostat to 24 degrees over 2 days => set thermostat 24 over 2d
        fade the lamp to 20% over half an hour => set lamp 20 over 30m
        fade the lamp out over the next 10 minutes => set lamp 0 over 10m
        it's 25 degrees | heater on at 5 degrees | heater on below 5 degrees | turn up the heating 22 degrees | 5 ml => waits
        run the heater for over an hour | heater on over 10 minutes | lamp on by 6 => waits");
    check(SHED, &[], &[], "
        dose 5 ml of calcium | calcium doser 5ml | add five millilitres of calcium => set calcium 5 ml
        water the beans with 20 litres | give the beans 20 litres of water | run the pump for 20 l => set pump 20 L
        set the season to winter | switch to winter | winter mode | season winter => set season winter
        night mode please => set season night
        add 2 litres of milk to my list | it's winter | winter | is the season winter | don't switch to winter => waits
        switch to winter tomorrow | dose 5 ml of calcium every day | water the beans with under 20 litres => waits");
}

#[test]
fn only_what_is_meant_as_a_note_is_saved_without_a_yes() {
    let devices = Devices::from_toml(SHED);
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let is_saved = |text| {
        matches!(
            Sentence::new(text, &vocabulary, &devices).understand(&[]),
            Understanding::Note(_)
        )
    };
    for text in [
        "remember that my dentist is on Main Street",
        "note: oil on Fridays",
        "remember the key is under the pot",
    ] {
        assert!(is_saved(text), "{text}");
    }
    for text in [
        "note the meeting in my calendar",
        "make a note of lunch on friday",
        "remember to call the vet",
        "remember when we went to the coast",
        "remember how cold it was",
        "remember that this film is good",
    ] {
        assert!(!is_saved(text), "{text}");
    }
}
