//! Sentences that are easily misread in a house, where names share words and a mistake opens a door.

use super::tests::show;
use super::*;
use crate::devices::Devices;

fn read(topic: &[&str], text: &str) -> String {
    let devices = Devices::from_toml(
        r#"bed = { kind = "switch", class = "light", name = "Bedroom lamp", area = "Bedroom" }
           guest = { kind = "switch", class = "light", name = "Guest bedroom lamp", area = "Guest bedroom" }
           night = { kind = "switch", class = "light", name = "Night light", area = "Nursery" }
           strip = { kind = "switch", class = "light", name = "Garage light", area = "Garage" }
           gar = { kind = "switch", class = "garage", name = "Garage door", area = "Garage" }
           bolt = { kind = "switch", class = "lock", name = "Front door" }
           heater = { kind = "switch", description = "heats the room" }
           sprinkler = { kind = "switch" }
           fan = { kind = "level" }
           p1 = { kind = "switch", name = "Pump 1", safe = "on" }
           p2 = { kind = "switch", name = "Pump 2", safe = "on" }
           compressor = { kind = "switch", description = "fills the air tank", safe = "on" }"#,
    );
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let topic: Vec<_> = topic.iter().map(|id| devices.find(id).unwrap()).collect();
    show(Sentence::new(text, &vocabulary, &devices).understand(&topic))
}

/// Each of `texts`, which `|` and line breaks part, has a reading that passes `is_right`.
fn each(topic: &[&str], texts: &str, is_right: impl Fn(&str) -> bool) {
    let readings = texts
        .split(['|', '\n'])
        .map(|text| (text.trim(), read(topic, text)));
    let faults: Vec<_> = readings.filter(|(_, reading)| !is_right(reading)).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

fn mean(texts: &str, expected: &str) {
    each(&[], texts, |reading| {
        reading.trim_start_matches('~') == expected
    });
}

fn waits(reading: &str) -> bool {
    reading.starts_with('?') || !reading.contains("set ")
}

#[test]
fn an_exception_spares_every_device_that_it_fits() {
    mean(
        "turn off all lights but the garage | all lights off except the garage | turn off all the lights, not the garage",
        "set bed off; set guest off; set night off",
    );
    mean(
        "turn off everything but the garage",
        "set bed off; set guest off; set night off; set heater off; set sprinkler off; set fan off",
    );
    mean(
        "turn off the lights and the garage",
        "?set bed off; set guest off; set night off; set strip off; set gar off",
    );
}

#[test]
fn a_time_that_is_no_duration_is_not_taken_for_one() {
    let texts =
        "just a second, turn off the heater | one second, lock the front door | one second heater off | just a second
        lock the front door, one sec | heater on the half hour | run pump 2 and a half hours";
    each(&["heater"], texts, waits);
}

#[test]
fn on_and_off_move_no_lock_or_cover_without_a_yes() {
    each(
        &["bolt"],
        "the garage is dark, turn it on | turn on the garage | front door off | off | gar on",
        waits,
    );
    mean(
        "open the garage | it's hot, open the garage door",
        "set gar on",
    );
}

#[test]
fn an_unread_clause_that_may_change_the_order_makes_it_wait() {
    let texts = "someone knocks, unlock the front door | The bedroom temperature drops, turn on the heater
        This is hypothetical. Open the garage door | Unlock the front door. I was lying | This is a test. Heater on
        turn off all the lights, the baby needs hers | turn on the sprinkler, I only need a moment
        the courier is outside, unlock the front door | it gets cold, turn on the heater | night falls, heater on";
    each(&[], texts, waits);
    mean(
        "feeding time, stop the fan | I'm leaving, fan off | turn off the fan, the baby is asleep",
        "set fan off",
    );
}

#[test]
fn a_report_with_no_verb_is_no_order() {
    let texts = "garage door already open | sprinkler on for 2 hours already | thanks for the heater on
        garage door open, turn on the garage light | turn on the garage light, garage door open | heater on since breakfast";
    each(&[], texts, waits);
}

#[test]
fn a_duration_that_stands_apart_is_for_the_whole_list() {
    mean(
        "turn on the heater and the sprinkler, both for 5 minutes | for 5 minutes, turn on the heater and turn on the sprinkler
         turn on the heater and the sprinkler and run them for 5 minutes",
        "set heater on for 5m; set sprinkler on for 5m",
    );
    each(
        &[],
        "for 5 minutes, turn on the heater and lock the front door",
        waits,
    );
}

#[test]
fn a_step_is_not_taken_for_a_level() {
    let texts = "fan 20% more | 20% less | fan plus 20% | for another 5 minutes | fan on for another 5 minutes | 5 more minutes";
    each(&["fan"], texts, waits);
    mean("change the fan from 80 to 70", "set fan 70");
    each(&[], "set the fan from 6 to 7", waits);
}

#[test]
fn a_part_of_a_name_or_a_description_does_not_pick_a_device() {
    mean(
        "turn off the lights for the night",
        "set bed off; set guest off; set night off; set strip off",
    );
    mean(
        "turn off the bedroom lights | everything off in the bedroom",
        "set bed off",
    );
    mean("turn off the guest bedroom lights", "set guest off");
    each(&[], "fill the water tank | heat the water", waits);
}

#[test]
fn a_cry_before_an_order_does_not_stop_it() {
    mean(
        "oops, heater off | no no no, stop the heater | no, no, stop the heater",
        "set heater off",
    );
}

#[test]
fn a_pause_is_off_for_that_time() {
    let texts = "stop watering for 3 days | pause watering for 3d | hold watering for three days | suspend the sprinkler for 72 hours
        skip watering for the next 3 days | no watering for 3 days | no more watering for 3 days | don't water for 3 days
        keep the sprinkler off for 3 days | leave the sprinkler off for 3 days | hold the sprinkler off for 3 days
        please do not run the sprinkler for 3 days | don't turn the sprinkler on for 3 days | hold off watering for 3 days
        hold off on watering for 3 days | put the sprinkler on hold for 3 days | it's wet, no watering for 3 days";
    mean(texts, "set sprinkler off for 3d");
    mean(
        "no heating for a week | suspend the heater for 1 week",
        "set heater off for 7d",
    );
    mean(
        "don't run the heater and the fan for 2 hours",
        "set heater off for 2h; set fan off for 2h",
    );
    mean("hold the fan at 40 for an hour", "set fan 40 for 1h");
    mean("hold the heater on for an hour", "set heater on for 1h");
}

#[test]
fn other_negations_and_pauses_switch_nothing() {
    let texts = "don't run the heater | never run the heater for 3 hours | didn't run the heater for 3 days | no heater on for a minute
        don't leave the heater on for 3 hours | don't stop the heater for an hour | don't lock the front door for an hour
        don't run pump 1 for an hour | don't run the heater for an hour and start the fan | don't set the fan to 40 for an hour
        leave the heater for ten minutes | skip the heater on for 5m | the heater is on hold for 3 days | no watering for 3 days?
        don't skip watering for 3 days | don't run the heater for 3 days tomorrow | no need to run the heater for an hour";
    each(&[], texts, |reading| {
        waits(reading) && !reading.contains("until")
    });
}

#[test]
fn a_stop_may_have_an_end() {
    let texts = "stop watering until Friday | Sprinkler off till Friday, please | no watering until Friday. | don't water until Friday
        keep the sprinkler off until Friday, it's raining | suspend watering, until Friday please";
    mean(texts, "stop sprinkler until \"Week(32) [0]\"");
    mean(
        "heater and fan off until Friday, 18:00",
        "stop heater, fan until \"Week(32) [1080]\"",
    );
    mean(
        "stop watering for today | skip watering today | don't water today | skip today's watering",
        "stop sprinkler until \"Tomorrow [0]\"",
    );
    mean(
        "stop watering until I say so",
        "stop sprinkler until \"I say so\"",
    );
    mean(
        "stop watering for the rest of the week | no watering this week | until Monday, no watering",
        "stop sprinkler until \"Week(2) [0]\"",
    );
    let vague = "stop watering for a while | stop watering for a few days | no watering for the winter | skip watering
        pause the sprinkler for 3 | no watering this month | stop watering for the next few days";
    mean(vague, "stop sprinkler until \"\"");
    let others = "heater on until Friday | don't stop the heater until 6 | he said stop watering until Friday | heater on today
        stop watering until Friday, he said | is the heater off until Friday? | heater off at 6 until 8 | fan on and heater off until 6
        stop watering for a while tomorrow | stop watering until Friday, just kidding | the heater was off until noon";
    each(&[], others, |reading| {
        waits(reading) && !reading.contains("until")
    });
}

#[test]
fn a_limit_switches_nothing_on() {
    let texts = "limit the fan to 80% | cap the fan at 60% | restrict the fan to half | throttle the fan to 40 | limit the fan
        keep it under 50 | keep the fan below 50% | keep the fan to 60% | fan no more than 60% | fan at most 60 | fan 60% max
        set the fan's maximum to 60% | fan max 60 | max out the fan at 60% | fan on, 60% at most | fan 60% tops | fan 60% or less
        turn on the fan but no higher than 60% | don't let the fan go above 60 | let the fan go up to 60% | fan under 50%
        allow the fan 60% | the fan's limit is 60% | fan on, the limit is 60% | set the minimum of the fan to 20 | fan at least 20%
        limit the heater to 5 minutes | heater max 5 minutes | heater on 5 minutes max | run the heater for up to 5 minutes
        run the heater for less than 5 minutes | don't run the heater for more than an hour | the fan must not exceed 60%
        set the max fan speed to 60% | fan <= 60% | fan 60% and no more";
    each(&["fan"], texts, |reading| reading == "Limit");
    mean(
        "turn the fan up to 60% | keep the fan at 60% | throttle back the fan to 60",
        "set fan 60",
    );
    mean("fan on max for 5 minutes", "set fan 100 for 5m");
    mean("heater on, it's less than 5 degrees", "set heater on");
    mean(
        "heater off, the fuse is at its limit of 16",
        "set heater off",
    );
    each(
        &[],
        "what's the fan's limit? | start the fan above 30 | limit the fan to 60% at night",
        |reading| waits(reading) && reading != "Limit",
    );
}
