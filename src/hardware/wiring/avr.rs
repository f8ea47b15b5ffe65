//! What an AVR cannot do, found out from the config. One pin that the firmware refuses keeps the whole board down.

use std::ops::RangeInclusive;

use crate::hardware::boards::Board;
use crate::hardware::pins::{Bias, PinMode, PinSetup};

const MOST_SERVOS: usize = 6;
const PIN_13_IS_LOW: &str =
    "the bootloader drives pin 13 low at every reset, which switches this on; use another pin";

/// The PWM frequencies that a timer can make, in Hz.
enum Rates {
    /// The first is the usual one.
    Fixed(&'static [u32]),
    Any(RangeInclusive<u32>),
}

/// The pins that share a timer, and its frequencies. The last timer of a chip is the one that servos take.
type Timer = (&'static [u32], Rates);

const CLOCK: Rates = Rates::Fixed(&[977]);
const EIGHT_BIT: Rates = Rates::Fixed(&[488, 61, 244, 977, 1953, 7813, 62_500]);
const WIDE: Rates = Rates::Any(1..=160_000);
const ATMEGA328P: &[Timer] = &[(&[5, 6], CLOCK), (&[3, 11], EIGHT_BIT), (&[9, 10], WIDE)];
const ATMEGA2560: &[Timer] = &[
    (&[4, 13], CLOCK),
    (&[9, 10], EIGHT_BIT),
    (&[11, 12], WIDE),
    (&[2, 3, 5], WIDE),
    (&[6, 7, 8], WIDE),
    (&[44, 45, 46], WIDE),
];

fn timers(board: &Board) -> &'static [Timer] {
    match board.upload.as_ref().map(|upload| upload.chip.as_str()) {
        Some("ATmega328P") => ATMEGA328P,
        Some("ATmega2560") => ATMEGA2560,
        _ => &[],
    }
}

/// The frequency that a timer would really run at. The error lists those that it can make.
fn rate(rates: &Rates, wanted: Option<u32>) -> Result<u32, String> {
    match (rates, wanted) {
        (Rates::Fixed(all), _) => {
            let near = all
                .iter()
                .find(|rate| wanted.is_none_or(|wanted| rate.abs_diff(wanted) <= wanted / 20));
            near.copied().ok_or_else(|| {
                all.iter()
                    .map(u32::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            })
        }
        (Rates::Any(range), Some(wanted)) if !range.contains(&wanted) => {
            Err(format!("{} to {}", range.start(), range.end()))
        }
        (Rates::Any(_), wanted) => Ok(wanted.unwrap_or(490)),
    }
}

/// Checks one pin's setup beside the board's `earlier` ones, which come with their devices' ids. The error has the key
/// at fault, and the problem.
pub fn check(
    board: &Board,
    setup: &PinSetup,
    earlier: &[(&str, &PinSetup)],
) -> Result<(), (&'static str, String)> {
    let Some((servo_timer, _)) = timers(board).last() else {
        return Ok(());
    };
    let is_servo = |setup: &PinSetup| matches!(setup.mode, PinMode::Servo { .. });
    let blocks_servos = |setup: &PinSetup| {
        matches!(setup.mode, PinMode::Pwm { .. }) && servo_timer.contains(&setup.pin.number)
    };
    let clashes = |(_, other): &&(&str, &PinSetup)| {
        is_servo(setup) && blocks_servos(other) || blocks_servos(setup) && is_servo(other)
    };
    if let Some((other, _)) = earlier.iter().find(clashes) {
        return Err((
            "pin",
            format!(
                "servos need the timer of pins {servo_timer:?}, so this clashes with {other}; move the PWM"
            ),
        ));
    }
    match setup.mode {
        // The bootloader blinks the LED on this pin, and leaves it low until our firmware has been told otherwise.
        PinMode::Digital | PinMode::Pwm { .. }
            if setup.pin.number == 13 && setup.active_low && setup.safe == 0 =>
        {
            Err(("pin", PIN_13_IS_LOW.into()))
        }
        PinMode::Input {
            bias: Bias::PullDown,
            ..
        }
        | PinMode::Counter {
            bias: Bias::PullDown,
            ..
        } => Err((
            "bias",
            format!("the {} has no pull-down; fit a resistor", board.title),
        )),
        PinMode::Servo { .. }
            if earlier.iter().filter(|(_, other)| is_servo(other)).count() >= MOST_SERVOS =>
        {
            Err((
                "servo",
                format!("a board drives {MOST_SERVOS} servos at most; use a second one"),
            ))
        }
        PinMode::Pwm { hertz } => check_frequency(board, setup.pin.number, hertz, earlier)
            .map_err(|problem| ("frequency", problem)),
        _ => Ok(()),
    }
}

/// The pin's timer must be able to make the frequency, and all the pins of one timer must have the same.
fn check_frequency(
    board: &Board,
    pin: u32,
    hertz: Option<u32>,
    earlier: &[(&str, &PinSetup)],
) -> Result<(), String> {
    let Some((pins, rates)) = timers(board).iter().find(|(pins, _)| pins.contains(&pin)) else {
        return Ok(());
    };
    let ours = rate(rates, hertz)
        .map_err(|all| format!("this pin runs at {all} Hz; change it or the pin"))?;
    for (id, other) in earlier {
        if let PinMode::Pwm { hertz } = other.mode
            && pins.contains(&other.pin.number)
            && rate(rates, hertz) != Ok(ours)
        {
            return Err(format!(
                "its timer is shared with {id}; give both the same frequency"
            ));
        }
    }
    Ok(())
}
