//! What an order's words mean for one device. "Stop the blind" is not "close it", and "open the pump" is nothing.

use std::borrow::Cow;

use super::lexicon::Meaning::{self, *};
use super::order::ParsedOrder;
use super::sentence::Sentence;
use super::vocabulary::Vocabulary;
use crate::base::duration;
use crate::devices::{Device, Nature};

/// Stands for the opposite of the present state, which only the caller knows.
pub const TOGGLE: &str = "toggle";

/// Why an order gives no value for a device.
#[derive(PartialEq)]
pub enum ValueGap {
    /// The device takes a level, and the order gives none, as in "turn the fan on low".
    Level,
    /// The order is to dim a light that is only on or off.
    NoLevels,
    /// The words do not apply to such a device, or contradict each other.
    Unfit,
}

/// Whether `state` switches such a device on or off. `None` if the word does not apply to it.
fn direction(state: Meaning, nature: Nature) -> Option<bool> {
    match (state, nature) {
        (On, _)
        | (Start, Nature::Plain | Nature::Valve)
        | (Open, Nature::Cover | Nature::Valve)
        | (Lock, Nature::Lock) => Some(true),
        (Off, _)
        | (Stop, Nature::Plain | Nature::Valve)
        | (Close, Nature::Cover | Nature::Valve)
        | (Unlock, Nature::Lock) => Some(false),
        _ => None,
    }
}

/// The value for a number, a mode, a climate or a cover. Only the plainest orders have one.
fn control_value(order: &ParsedOrder, device: &Device) -> Result<String, ValueGap> {
    let (is_cover, has_setpoint) = (device.kind.is_percent(), device.range().is_some());
    let is_climate = has_setpoint && device.kind.is_steering();
    if let (Some(measured), Some(range)) = (order.measured, device.range()) {
        let number = measured.for_setpoint(measured.number, device);
        let only_points = order.states.iter().all(|it| matches!(it, Up | Down | On));
        let number = number.filter(|_| only_points).ok_or(ValueGap::Unfit)?;
        // What was converted from another scale seldom falls on one of the device's steps.
        let is_rounded = number != measured.number && (range.min..=range.max).contains(&number);
        return Ok(if is_rounded {
            range.nearest((number * 10.0).round() / 10.0)
        } else {
            number
        }
        .to_string());
    }
    Ok(match (order.states.as_slice(), order.amount) {
        _ if order.measured.is_some() => return Err(ValueGap::Unfit),
        ([Up], None) if is_cover => "open".into(),
        ([Down], None) if is_cover => "close".into(),
        ([Stop], None) if is_cover => "stop".into(),
        ([Open] | [Open, Fully], None) if is_cover => "open".into(),
        ([Close] | [Close, Fully], None) if is_cover => "close".into(),
        ([] | [Open], Some(amount)) if is_cover => amount.number.to_string(),
        ([Off | Stop], None) if is_climate => "off".into(),
        ([On | Start], None) if is_climate => "on".into(),
        // "Half" and "50%" are no temperature.
        (states @ ([] | [Up | Down] | [Up, Up | Down]), Some(amount))
            if has_setpoint
                && (amount.is_goal || states.is_empty())
                && (!amount.is_share || device.unit == "%") =>
        {
            amount.number.to_string()
        }
        _ => return Err(ValueGap::Unfit),
    })
}

/// The order with its words as the language means them for such a device. "Close everything" still stops no pump.
fn in_its_sense<'o>(
    order: &'o ParsedOrder,
    device: &Device,
    vocabulary: &Vocabulary,
) -> Cow<'o, ParsedOrder> {
    let (nature, target) = (vocabulary.nature(device), &order.target);
    let sense = |state: &Meaning| vocabulary.lexicon.sense(*state, nature);
    let is_for_all = target.marks.contains(&Everything)
        || target.marks.contains(&All) && target.terms.is_empty();
    // A cover with no class is moved by its own kind, and takes "open" as it is.
    let is_cover = device.kind.is_percent() && !device.kind.is_output();
    if is_for_all && nature == Nature::Plain
        || is_cover
        || order.states.iter().all(|state| sense(state) == *state)
    {
        return Cow::Borrowed(order);
    }
    Cow::Owned(ParsedOrder {
        states: order.states.iter().map(sense).collect(),
        ..order.clone()
    })
}

/// The value as `set` takes it. A number is passed on unchecked, so that "fan 250%" gets its own refusal.
pub fn value(
    order: &ParsedOrder,
    device: &Device,
    sentence: &Sentence,
) -> Result<String, ValueGap> {
    let order = &*in_its_sense(order, device, sentence.vocabulary);
    if let Some(is_up) = sentence.steps_up(order, device) {
        return sentence.stepped(order, device, is_up);
    }
    // "I don't need the pump off" does not stop it.
    let is_twice_negative = order.opener == Some(Enough)
        && order
            .states
            .iter()
            .any(|it| matches!(it, Off | Stop | Close));
    let only_starts = order
        .states
        .iter()
        .all(|it| matches!(it, On | Start | Open));
    let value = match order.measured {
        _ if order.step.is_some() || is_twice_negative => return Err(ValueGap::Unfit),
        _ if !device.kind.is_output() => control_value(order, device)?,
        Some(dose) if dose.is_a_dose() && only_starts && order.hold.is_none() => {
            dose.as_dose(device)
        }
        Some(_) => return Err(ValueGap::Unfit),
        None => output_value(order, device, sentence.vocabulary)?,
    };
    let Some(over) = order.over else {
        return Ok(value);
    };
    let goal = match value.as_str() {
        _ if !device.kind.is_numeric() || order.hold.is_some() => return Err(ValueGap::Unfit),
        "on" => "100",
        "off" => "0",
        number => number,
    };
    Ok(format!("{goal} over {}", duration::show(over)))
}

/// The value for a switch, a level or a pulse.
fn output_value(
    order: &ParsedOrder,
    device: &Device,
    vocabulary: &Vocabulary,
) -> Result<String, ValueGap> {
    let (nature, is_light) = (vocabulary.nature(device), vocabulary.is_light(device));
    let has = |state| order.states.contains(&state);
    let mut states = order.states.clone();
    states.retain(|state| {
        !matches!(
            state,
            Up | Down | Fully | Low | Vague | Partly | More | Less
        )
    });
    // "Toggle it on."
    states.retain(|state| *state != Toggle || !has(On) && !has(Off));
    // "Shut it off", "shut it down".
    if has(Close) && (has(Off) || has(Down) && nature == Nature::Plain) {
        for state in states.iter_mut().filter(|state| **state == Close) {
            *state = Off;
        }
    }
    // "Power it down", "lights out".
    let is_out = is_light && (matches!(order.opener, None | Some(Verb)) || order.over.is_some());
    for state in &mut states {
        match *state {
            Power => *state = if has(Down) || has(Off) { Off } else { Start },
            Out if is_out => *state = Off,
            _ => {}
        }
    }
    // In "push the vent open" and "ease the fan off to 20" those words add nothing.
    let has_goal = order.amount.is_some_and(|amount| amount.is_goal);
    if has_goal || has(Open) || has(Close) {
        states.retain(|state| *state != Press && !(*state == Off && order.opener == Some(Move)));
    }
    if order.opener == Some(Move)
        && order.over.is_none()
        && states.iter().any(|state| matches!(state, On | Off))
    {
        return Err(ValueGap::Unfit);
    }
    if order.opener == Some(Enough) {
        states.push(Stop);
    }
    let is_a_step = (has(Up) || has(Down)) && states.is_empty();
    let is_vague = [Low, Vague, Partly, More, Less].into_iter().any(has);
    match (states.as_slice(), device.kind) {
        ([Press | Toggle], kind) if kind.is_momentary() && order.amount.is_none() => {
            return Ok("press".into());
        }
        ([Start] | [], kind)
            if kind.is_momentary()
                && nature == Nature::Plain
                && order.amount.is_none()
                && !is_a_step =>
        {
            return Ok("press".into());
        }
        ([Toggle], _) if order.amount.is_none() && nature != Nature::Lock => {
            return Ok(TOGGLE.into());
        }
        _ => {}
    }
    let directions: Option<Vec<bool>> = states
        .iter()
        .map(|state| direction(*state, nature))
        .collect();
    let mut directions = directions.ok_or(ValueGap::Unfit)?;
    directions.dedup();
    let word = |on| Ok(if on { "on" } else { "off" }.into());
    let no_level = if device.kind.is_percent() {
        ValueGap::Level
    } else {
        ValueGap::Unfit
    };
    match (directions.as_slice(), order.amount) {
        ([_, _, ..], _) => Err(ValueGap::Unfit),
        (_, None) if is_vague => Err(no_level),
        ([on], None) => word(*on),
        ([], None) if is_a_step && has(Up) && (has(Fully) || nature == Nature::Cover) => word(true),
        ([], None) if is_a_step && nature == Nature::Cover => word(false),
        ([], None) if is_a_step && has(Fully) && device.kind.is_percent() => Ok("1".into()),
        ([], None) if is_a_step => Err(no_level),
        // "Leave the pump for ten minutes" does not start it.
        ([], None) if order.opener == Some(Keep) => Err(ValueGap::Unfit),
        // "The pump for ten seconds", "I need some light".
        ([], None)
            if matches!(nature, Nature::Plain | Nature::Valve)
                && (order.hold.is_some() || order.is_implied()) =>
        {
            word(true)
        }
        ([], None) => Err(ValueGap::Unfit),
        (_, Some(_)) if nature == Nature::Lock => Err(ValueGap::Unfit),
        (directions, Some(amount)) => {
            let closes = directions == [false];
            // "Up 20%" and "20% more" are steps, and "close it 30%" may leave 30 or 70.
            let is_clear = amount.is_goal
                || !is_a_step && !closes && !is_vague
                || amount.number == 50.0 && nature != Nature::Plain && !is_vague
                || has(Up) && amount.number == 100.0;
            match (device.kind, amount.number) {
                _ if closes && !states.contains(&Close) => Err(ValueGap::Unfit),
                _ if !is_clear => Err(no_level),
                (kind, number) if kind.is_percent() => Ok(number.to_string()),
                (_, 100.0) => word(true),
                (_, 0.0) if amount.is_goal || amount.is_share => word(false),
                (_, number) if amount.is_share => Ok(format!("{number}%")),
                (_, number) if amount.is_goal => Ok(number.to_string()),
                _ => Err(ValueGap::Unfit),
            }
        }
    }
}
