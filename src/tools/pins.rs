//! `gpio_read` and `gpio_write`, for pins that no device is declared on.

use std::sync::Arc;

use serde_json::json;

use super::receipt::Fate;
use super::{Action, Controls, Mistake, Receipt, RequestContext, Tool, required};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{json_number, quoted};
use crate::gate::PinReading;
use crate::hardware::RawPin;
use crate::messages::Words;
use crate::policy::{Sender, Verdict};

fn parse_level(word: &str) -> Result<bool, String> {
    match word.trim().to_lowercase().as_str() {
        "1" | "high" | "on" | "true" => Ok(true),
        "0" | "low" | "off" | "false" => Ok(false),
        _ => Err(format!(
            "{} is not a value for a pin; use high or low",
            quoted(word)
        )),
    }
}

fn words(high: bool) -> (&'static str, &'static str) {
    if high { ("on", "high") } else { ("off", "low") }
}

impl Controls {
    /// `pin` is as a person would write it: `13`, `A0`, `GPIO17`, `uno:13`. The outcome is recorded in `context`.
    pub fn read_pin(&self, pin: &str, context: &mut RequestContext) -> Result<String, Mistake> {
        let raw = self
            .permits(context, "gpio_read")
            .and_then(|()| self.gate.wiring().raw_pin(pin));
        let reading =
            raw.and_then(
                |raw| match self.gate.wiring().device_on(raw.controller, &raw.pin.name) {
                    Some(device) => Ok(self.read(device)),
                    None => self
                        .pin_reading(&raw)
                        .map_err(|problem| format!("Pin {}: {problem}", raw.name)),
                },
            );
        match reading {
            Ok(receipt) => Ok(context.record(receipt)),
            Err(text) => Err(Mistake::Invalid(
                context.record(Receipt::Deed { ok: false, text }),
            )),
        }
    }

    fn pin_reading(&self, raw: &RawPin) -> Result<Receipt, String> {
        let PinReading {
            is_high: high,
            volts,
        } = self.gate.read_pin(raw).map_err(|problem| problem.words())?;
        let mut json = json!({"value": high.map(|high| words(high).0)});
        let mut facts: Vec<String> = high.iter().map(|&high| words(high).1.into()).collect();
        if let Some(volts) = volts {
            json["volts"] = json_number(volts);
            facts.push(format!("{volts} V"));
        }
        Ok(Receipt::Reading {
            device: raw.name.clone(),
            json,
            text: format!("Pin {}: {}", raw.name, facts.join(", ")),
        })
    }

    /// Tries the change, and records the outcome in `context`.
    pub fn write_pin(&self, pin: &str, value: &str, context: &mut RequestContext) -> Action {
        let raw = self
            .permits(context, "gpio_write")
            .and_then(|()| self.gate.wiring().raw_pin(pin));
        let understood = raw.and_then(|raw| {
            let high = self
                .gate
                .check_pin(&raw)
                .map_err(|problem| problem.words())
                .and_then(|()| parse_level(value));
            high.map_err(|problem| format!("Pin {}: {problem}", raw.name))
                .map(|high| (raw, high))
        });
        let (raw, high) = match understood {
            Ok(understood) => understood,
            Err(reason) => {
                return self.reject(
                    super::SetRequest {
                        device: pin,
                        value,
                        hold: None,
                    },
                    reason,
                    context,
                );
            }
        };
        let (value, level) = words(high);
        let change = format!("Pin {}: {level}", raw.name);
        let refused = |reason| {
            (
                Fate::Refused { invalid: false },
                format!("Pin {}: {reason}", raw.name),
            )
        };
        let verdict =
            self.autonomy()
                .judge_unguarded(&context.sender, context.manner, "write to pins");
        let (fate, text) = match self.vet(verdict, false, context) {
            Verdict::Refuse(reason) => refused(reason),
            Verdict::Confirm => self.ask(
                json!({"pin": raw.name, "value": value}),
                change,
                true,
                context,
            ),
            Verdict::Allow => self
                .gate
                .write_pin(&raw, high, context.asked_at)
                .map_err(|problem| problem.words())
                .map_or_else(refused, |()| (Fate::Done { hold: None }, change)),
        };
        self.record(
            Action {
                device: raw.name,
                value: value.into(),
                hold: None,
                fate,
                text,
            },
            context,
        )
    }

    fn pin_schema(&self) -> serde_json::Value {
        let example = self
            .gate
            .wiring()
            .peripherals()
            .next()
            .map_or("GPIO17".into(), |(_, controller)| {
                format!("{}:13", controller.name)
            });
        json!({"type": "string", "description": format!("Like {example}")})
    }
}

pub struct Read(pub Arc<Controls>);

impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"pin": self.0.pin_schema()});
        ToolSpec::new("gpio_read", "Read a pin by number.", properties, &["pin"])
    }

    fn is_offered(&self, _: &Sender) -> bool {
        self.0.gate.wiring().has_pins()
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        self.0.read_pin(&required(arguments, "pin")?, context)
    }
}

pub struct Write(pub Arc<Controls>);

impl Tool for Write {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"pin": self.0.pin_schema(), "value": {"type": "string", "enum": ["high", "low"]}});
        ToolSpec::new(
            "gpio_write",
            "Set a pin that has no device. It has no timer.",
            properties,
            &["pin", "value"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        self.0.gate.wiring().has_pins() && self.0.may_switch(sender)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        super::only(arguments, &["pin", "value"]).map_err(Mistake::Invalid)?;
        let (pin, value) = (required(arguments, "pin")?, required(arguments, "value")?);
        let wanted = self
            .0
            .gate
            .wiring()
            .raw_pin(&pin)
            .ok()
            .zip(parse_level(&value).ok());
        if let Some((raw, high)) = wanted
            && let Some(last) = context.actions().rfind(|action| action.device == raw.name)
            && last.value == words(high).0
        {
            return Err(Mistake::repeated(&last.text));
        }
        self.0.write_pin(&pin, &value, context).for_model()
    }
}
