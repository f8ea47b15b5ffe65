use super::*;
use crate::devices::Devices;
use crate::language::{Day, Lexicon, Point, Vocabulary};
use crate::messages::Words;

pub(super) fn glasshouse() -> Devices {
    Devices::from_toml(
        r#"pump = { kind = "switch", name = "Water pump", description = "waters the tomato bed" }
           heater = { kind = "switch", description = "warms the greenhouse" }
           fan = { kind = "level", name = "Exhaust fan" }
           lamp = { kind = "switch", name = "Night lamp", area = "kitchen" }
           bolt = { kind = "switch", class = "lock", name = "Gate lock" }
           doser = { kind = "switch", flow = "60 ml/min" }
           feeder = { kind = "pulse", description = "feeds the fish" }
           season = { kind = "mode", options = ["summer", "winter"] }
           door = { kind = "input", class = "door" }
           air = { kind = "sensor", name = "Air temperature", class = "temperature", unit = "°C" }
           soil = { kind = "sensor", name = "Soil moisture", class = "moisture", unit = "%" }
           mains = { kind = "counter", name = "Water meter", unit = "L" }"#,
    )
}

fn show_point(point: &Point) -> String {
    let day = point.day.map(|day| match day {
        Day::Back(days) => format!("-{days}d"),
        Day::Weekday { number, .. } => format!("weekday {number}"),
        other => format!("{other:?}"),
    });
    let part = point.part.map(|part| format!("{part:?}"));
    let time = point
        .minutes
        .map(|[at, _]| format!("{}:{:02}", at / 60, at % 60));
    Vec::from_iter([day, part, time].into_iter().flatten()).join(" ")
}

pub fn show(inquiry: &Inquiry) -> String {
    let ids = Vec::from_iter(inquiry.devices().iter().map(|it| it.id.as_str())).join(" ");
    let state = |is_on: &bool| if *is_on { "on" } else { "off" };
    match inquiry {
        Inquiry::Past { figures, period } => {
            let figure = match &figures[0].1 {
                Figure::Runs {
                    is_on,
                    is_yes_or_no: true,
                } => format!("Whether {}", state(is_on)),
                Figure::Runs { is_on, .. } => format!("Runs {}", state(is_on)),
                Figure::LastRun { is_on } => format!("Last {}", state(is_on)),
                other => format!("{other:?}"),
            };
            let period = match period {
                None => String::new(),
                Some(Period::Last { written, .. }) => format!(", {written}"),
                Some(Period::Of(point)) => format!(", {}", show_point(point)),
                Some(Period::Since(point)) => format!(", since {}", show_point(point)),
                Some(Period::Between(first, last)) => {
                    format!(", {} to {}", show_point(first), show_point(last))
                }
            };
            format!("{figure}: {ids}{period}")
        }
        Inquiry::Why(_) => format!("Why {ids}"),
        Inquiry::WhyNot(_) => format!("WhyNot {ids}"),
        Inquiry::Setup(setup) => setup.words().lines().last().unwrap().replace('`', ""),
        other => format!("{other:?}"),
    }
}

/// What the last of `messages` is taken for, as a follow-up to the others. It is empty if it is no inquiry.
fn read(topic: &str, messages: &[&str]) -> String {
    let devices = glasshouse();
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let sentences = Vec::from_iter(
        messages
            .iter()
            .map(|text| Sentence::new(text, &vocabulary, &devices)),
    );
    let topic = Vec::from_iter(devices.by_id(topic));
    match sentences[0].complete(&topic, &sentences[1..]) {
        Some(found @ Understanding::Inquiry { .. }) => crate::language::tests::show(found),
        _ => String::new(),
    }
}

/// Each line of `table` is a message, `=>`, and its reading. `|` parts a message from its follow-ups.
fn check(topic: &str, table: &str) {
    let differs = |line: &str| {
        let (text, expected) = line.split_once("=>").unwrap_or((line, ""));
        let found = read(topic, &Vec::from_iter(text.split('|').map(str::trim)));
        (found != expected.trim()).then(|| format!("{} is {found:?}", line.trim()))
    };
    let faults: Vec<String> = table.lines().filter_map(differs).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn questions_about_values_are_read() {
    check(
        "",
        "what was the lowest temperature last night? => Lowest: air, -1d Night
         how cold did it get last night => Lowest: air, -1d Night
         um so how cold did the greenhouse get overnight => Lowest: air, Night
         whats the coldest its been this week => Lowest: air, ThisWeek
         what was the min temp last night => Lowest: air, -1d Night
         min temp yesterday => Lowest: air, -1d
         did it freeze last night? => Lowest: air, -1d Night
         was there a frost last night => Lowest: air, -1d Night
         did the temperature drop below 5 degrees yesterday? => Lowest: air, -1d
         how dry did the soil get since Monday? => Lowest: soil, since weekday 1
         how hot was it this afternoon => Highest: air, -0d Afternoon
         what time was it hottest yesterday? => Highest: air, -1d
         what's the highest temperature today? => ~Highest: air, -0d
         could you tell me the peak soil moisture over the past 3 days please => Highest: soil, 3d
         average temperature in the last 6 hours => Average: air, 6h
         what was the season yesterday? => Values: season, -1d
         what was the temperature yesterday? => Values: air, -1d
         min and max temperature last week => Values: air, 7d
         how cold was it at 3 am? => Values: air, 3:00
         what was the soil moisture 2 hours ago => Values: soil, Ago(7200s)
         yesterday, how warm was it at half past six in the evening? => Values: air, -1d Evening 18:30
         what was the lowest temperature between 2 and 4 am => Lowest: air, 2:00 to 4:00
         what was the temperature on 2027-03-01? => Values: air, Date(2027-03-01)
         what was the lowest temperture last night => ~Lowest: air, -1d Night
         jeeves what was the lowest temperature last night => ~Lowest: air, -1d Night
         did it go below zero last night => Lowest: air, -1d Night
         was it cold? => ~Lowest: air",
    );
}

#[test]
fn questions_about_runs_and_quantities_are_read() {
    check(
        "",
        "how long did the heater run today? => Runs on: heater, -0d
         how long was the heater on for in total yesterday => Runs on: heater, -1d
         how many hours has the fan been running this week => Runs on: fan, ThisWeek
         heater runtime today => ~Runs on: heater, -0d
         how long was the heater off on Monday? => Runs off: heater, weekday 1
         how often did the pump come on last night => Runs on: pump, -1d Night
         how many times was the door opened today? => Runs on: door, -0d
         did the pump run today? => Whether on: pump, -0d
         has the pump run yet today => Whether on: pump, -0d
         did anyone open the door last night? => Whether on: door, -1d Night
         was the night lamp on last night => Whether on: lamp, -1d Night
         were the tomatoes watered this morning? => Whether on: pump, -0d Morning
         have the fish been fed today => Whether on: feeder, -0d
         did the pump run today? the beans look dry => ~Whether on: pump, -0d
         was the heater on at 3am => Values: heater, 3:00
         when did the pump last run? => Last on: pump
         when was the door last opened? => Last on: door
         when did I last water the tomatoes => Last on: pump
         when was the last time the heater came on => Last on: heater
         when did the heater switch off => Last off: heater
         how long has the pump been on? => Last on: pump
         since when is the door open => Last on: door
         did I lock the gate? => ~Last on: bolt
         when was the gate last opened => ~Last off: bolt
         how much water did we use yesterday? => Quantity: mains, -1d
         water usage this month => Quantity: mains, ThisMonth
         how much acid did the doser deliver today => Quantity: doser, -0d
         how much did the heater run yesterday => Runs on: heater, -1d",
    );
    check(
        "pump",
        "when did it last run? => Last on: pump\nhow long did I sleep last night",
    );
}

#[test]
fn a_follow_up_changes_one_part_of_the_question() {
    check(
        "",
        "how long did the heater run today? | and yesterday? => Runs on: heater, -1d
         how long did the heater run today? | what about the fan | last week? => Runs on: fan, 7d
         how cold was it last night | and the highest? => Highest: air, -1d Night
         how cold was it last night | average? => Average: air, -1d Night
         how long did the heater run today? | and the fan on
         how long did the heater run today? | fan
         how long did the heater run today? | heater off today
         how long did the fan run today? | max
         how long did the heater run today? | how warm is it?
         how long did the heater run today? | did the pump run yesterday?",
    );
}

#[test]
fn why_and_why_not_are_read() {
    check(
        "fan",
        "Why is the pump on? => Why pump
         why did the water pump turn off => Why pump
         who switched on my pump? => Why pump
         why’s the night lamp still on => Why lamp
         why pump => Why pump
         how come it's running => Why fan
         the heater won't start => ~WhyNot heater
         the pump isn't running, why? => WhyNot pump
         why won't the heater stop => Why heater
         why is the pump not running? => WhyNot pump
         why won't it start? => WhyNot fan
         why isnt the heater working => WhyNot heater
         why can't I turn on the pump => WhyNot pump
         what's stopping the pump from running => WhyNot pump
         why didn't the pump run this morning? => ~WhyNot pump
         why didn't the pump run yesterday?
         why is the pump so loud?
         why was the pump on yesterday?
         why is the pump on? turn it off
         why don't you start the pump
         who are you
         why not
         why is the soil off",
    );
}

#[test]
fn questions_about_the_whole_installation_are_read() {
    let verdicts = "is everything OK?, everything alright, all good?, anything wrong?, any problems, what's wrong, \
        how's the greenhouse doing?, how are things, hi is everything fine at home, are there any issues, \
        is anything broken?, does anything need attention, is everything running smoothly, is the greenhouse ok, \
        is everything working?, health check, check that everything is ok, anything to report?, are we all good";
    let lines = Vec::from_iter(verdicts.split(',').map(|text| format!("{text} => Verdict")));
    check("", &lines.join("\n"));
    check(
        "",
        "what can you control? => Devices
         what devices do I have => Devices
         which sensors are there? => Devices
         list my devices => Devices
         what is held? => Holds
         which devices are on hold => Holds
         is anything being held? => Holds
         what notes do I have? => Notes
         show me my notes => Notes
         what do you remember? => Notes
         forget the note about the basil => ~Forget(About(\"basil\"))
         please forget that the key is under the pot => ~Forget(About(\"key pot\"))
         delete note 3 => ~Forget(Id(3))
         delete the last note => ~Forget(Newest)
         forget it
         forget that, start the pump
         delete all my notes
         everything is fine
         no problem
         that's wrong
         is everything off?
         which devices are on?
         status
         is the pump ok?
         tell me if anything is wrong",
    );
}

#[test]
fn a_wish_to_change_the_devices_gets_its_command() {
    check(
        "",
        "add a relay called heater on pin 7 => pinward device add heater kind=switch pin=7 max_on=10m
         I wired a new valve to GPIO17 => pinward device add valve kind=switch pin=GPIO17 max_on=10m
         set up a button on pin 4 named \"side gate\" => pinward device add side_gate kind=input pin=4
         how do I connect a temperature sensor? => pinward device add temperature_sensor kind=sensor driver=DRIVER
         how can I add a new device => pinward device add NAME kind=switch pin=PIN max_on=10m
         remove the heater => ~pinward device remove heater
         rename the pump to Big $(pump), please => pinward device edit pump name=\"Big pump\"
         turn on the relay connected to pin 7
         read pin 7
         is the sensor connected?
         cancel the pump
         add a pump to my shopping list",
    );
}

#[test]
fn other_questions_get_no_such_answer() {
    check(
        "pump",
        "how warm is it today?
         is the pump switched on?
         is the heater on today
         did I leave the heater on?
         how much water is in the tank
         fan to max
         fan max today
         the pump ran yesterday
         I turned the fan on this morning
         it was cold last night
         run the pump today
         pump off, how long did it run today?
         turn off the pump and tell me how long it ran
         what happened last week
         what will be the highest temperature this week
         how cold will it get tonight?
         what was the temperature in Paris yesterday
         when was the pump last serviced?
         when was I last in the kitchen
         how much did the pump cost
         how long was it below 5 degrees last night
         how long is the flight
         when was the last email
         how often should the pump run",
    );
}

#[test]
fn a_question_about_the_past_never_gets_the_present_value() {
    let devices = glasshouse();
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    for text in [
        "what was the temperature at Christmas?",
        "how long was the soil dry yesterday?",
        "was the heater on when we were away?",
        "what's the median temperature it has been?",
    ] {
        let found = Sentence::new(text, &vocabulary, &devices).understand(&[]);
        assert!(matches!(found, Understanding::Talk), "{text}: {found:?}");
    }
}
