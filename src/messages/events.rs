//! Events in words and as JSON: alerts, notices, and the causes of changes.

use serde_json::{Value as Json, json};

use super::devices::{explanation, with_time_left};
use super::{Locale, ToJson, Words, in_english, listed, say, show, stored, titled};
use crate::base::clock::{calendar_is_set, unix_time};
use crate::base::secrets::scrub;
use crate::base::text::{one_line, shorten};
use crate::devices::{GuardStatus, Refusal, state_word};
use crate::events::{ChangeCause, DeviceNews, Event, GateNews, LapsedPin, News};

/// The most characters of a cause that are told or stored.
const LONGEST_CAUSE: usize = 240;

/// What the event says to the household, in its first language.
pub fn text(event: &Event) -> String {
    let _locale = Locale::first().enter();
    news_in(event)
}

/// What the event says to the log, or to a program.
pub fn english_text(event: &Event) -> String {
    let _english = in_english();
    news_in(event)
}

/// It is empty for an event that only programs read, like a new state.
pub(super) fn news_in(event: &Event) -> String {
    match event {
        Event::Alert { news, .. }
        | Event::Notice { news, .. }
        | Event::Refused { news, .. }
        | Event::Report { news, .. }
        | Event::Rule { news, .. } => news.words(),
        Event::State { .. }
        | Event::Changed { .. }
        | Event::Guard { .. }
        | Event::Motion { .. }
        | Event::Publish { .. }
        | Event::Routine { .. }
        | Event::Removed { .. } => String::new(),
    }
}

/// The line for an open chat on the channel `here`, if the event is worth one.
pub fn headline(event: &Event, here: &str) -> Option<String> {
    let mark = match event {
        Event::Alert { .. } => "! ",
        Event::Notice { .. } => "· ",
        Event::Rule { channel, .. } if channel.is_none_or(|only| only == here) => "· ",
        _ => return None,
    };
    Some(format!("{mark}{}", text(event)))
}

impl ToJson for Event {
    fn to_json(&self) -> Json {
        let text = text(self);
        match self {
            Self::State { device, value, .. } => {
                json!({"type": "state", "device": device, "state": state_word(*value)})
            }
            Self::Changed {
                device,
                value,
                cause,
            } => json!({
                "type": "changed", "device": device, "state": state_word(*value),
                "cause": cause.key(), "by": cause.words(),
            }),
            Self::Guard { device, status } => {
                json!({"type": "guard", "device": device, "status": lasting_guard_json(status)})
            }
            Self::Motion { device, motion } => {
                json!({"type": "action", "device": device, "action": motion.key()})
            }
            Self::Publish { topic, payload } => {
                json!({"type": "publish", "topic": topic, "payload": payload})
            }
            Self::Rule { rule, device, .. } => {
                json!({"type": "rule", "rule": rule, "device": device, "text": text})
            }
            Self::Report { to, alerted, .. } => {
                json!({"type": "report", "to": to, "text": text, "alerted": alerted})
            }
            Self::Routine {
                routine,
                state,
                step,
            } => {
                json!({"type": "routine", "routine": routine, "state": state.map(|it| it.key()), "step": step})
            }
            Self::Removed { device } => json!({"type": "removed", "device": device}),
            Self::Refused { device, .. } => {
                json!({"type": "refused", "device": device, "reason": english_text(self), "text": text})
            }
            Self::Alert { cause, device, .. } => {
                json!({"type": "alert", "cause": cause.key(), "device": device, "text": text})
            }
            Self::Notice { device, .. } => {
                json!({"type": "notice", "device": device, "text": text})
            }
        }
    }
}

/// The status in a guard event. A listener may keep that for long, as a broker does. So it leaves out what is left of
/// the day's running time, and adds the Unix time at which the hold ends.
pub fn lasting_guard_json(status: &GuardStatus) -> Json {
    let mut json = status.to_json();
    if let Some(object) = json.as_object_mut() {
        object.remove("left_today_s");
        object.remove("left_today");
    }
    if let Some(left) = status.held.filter(|_| calendar_is_set()) {
        json["held_until"] = unix_time().saturating_add_unsigned(left.as_secs()).into();
    }
    json
}

/// The words of every event pass through here on their way out, so this is where secrets are taken out of them.
impl Words for News {
    fn words(&self) -> String {
        match self {
            Self::Text(text) => scrub(text),
            Self::Device { title, what } => scrub(&titled(title, &device_news(what))),
            Self::Gate(news) => scrub(&gate_news(news)),
            #[cfg(feature = "weather")]
            Self::ForecastLost(problem) => scrub(&say!(
                "{problem}. Meanwhile, rules take it that nothing is due.",
                problem
            )),
            #[cfg(feature = "weather")]
            Self::ForecastBack => say!("The forecast is back"),
            Self::Rule(news) => scrub(&news.words()),
            Self::Schedule(news) => scrub(&news.words()),
            Self::Routine(news) => scrub(&news.words()),
        }
    }
}

fn device_news(news: &DeviceNews) -> String {
    match news {
        DeviceNews::CutOff { max_on, rest } => {
            say!(
                "cut off after {max_on} (max_on); it now rests for {rest}",
                max_on = show(*max_on),
                rest = show(*rest)
            )
        }
        DeviceNews::TimeUp { value, remaining } => {
            say!(
                "now {state}",
                state = with_time_left(value.words(), *remaining)
            )
        }
        DeviceNews::Guarded { safe, refusal } => {
            // Nobody has asked for anything, so "nothing overrides that" would be out of place.
            let reason = match **refusal {
                Refusal::OnlyWhile { .. } => explanation(refusal),
                _ => refusal.words(),
            };
            say!(
                "now {state}, because {reason}",
                state = safe.words(),
                reason
            )
        }
        DeviceNews::Ruled { safe, rule } => say!("{text} (rule {rule})", text = safe.words(), rule),
        DeviceNews::Control(news) => news.words(),
        DeviceNews::HoldEnded => say!("its hold has ended"),
        DeviceNews::NotChanged(refusal) => refusal.words(),
        DeviceNews::Unknown(cause) => say!("unknown: {cause}", cause),
        DeviceNews::Faulty(fault) => fault.words(),
    }
}

fn gate_news(news: &GateNews) -> String {
    match news {
        GateNews::EmergencyStop { by } => {
            say!(
                "Emergency stop, from {by}. Lift it with `pinward estop resume`.",
                by = stored::cause(by)
            )
        }
        GateNews::StopLifted => say!("The emergency stop was lifted."),
        GateNews::Returned(name) => say!("{name} is back, with its outputs safe", name),
        GateNews::Hung(pins) => {
            let names: Vec<String> = pins.iter().map(Words::words).collect();
            say!(
                "Pinward hung, so its guardian made these safe: {names}; check the board's load and free memory",
                names = listed(&names)
            )
        }
        GateNews::NoGuardian(cause) => say!(
            "The guardian cannot be started ({cause}), so the board's own outputs would stay on if Pinward were \
                 killed or hung; check that /proc is mounted, and the limits on processes and memory",
            cause
        ),
        GateNews::NoCalendar(cause) => {
            say!(
                "The guards cannot follow the time of day: {cause}; restart the daemon",
                cause
            )
        }
        GateNews::PinStuck { pin, cause } => {
            say!("pin {pin} could not be put back: {cause}", pin, cause)
        }
        GateNews::LeftRunning { id, topic } => say!(
            "{id} has left the config, and may still be running. It is told to go safe until {topic} confirms that",
            id,
            topic
        ),
    }
}

impl Words for LapsedPin {
    fn words(&self) -> String {
        match &self.title {
            Some(title) => title.clone(),
            None => say!("pin {pin}", pin = self.pin),
        }
    }
}

/// It completes "changed by ...". The history stores these words, so they are always English, and `stored` has their
/// patterns.
impl Words for ChangeCause {
    fn words(&self) -> String {
        let _english = in_english();
        let text: &str = match self {
            Self::Order { by } | Self::Rule { by } => by,
            Self::SafetyRule(rule) => {
                let turn = if rule.is_blind { ", held" } else { "" };
                &format!("rule {}{turn}: {}", rule.id, rule.text)
            }
            Self::Timer { by } => &format!("the end of the time set by {by}"),
            Self::Hold { by } => &format!("a hold, from {by}"),
            Self::Estop { by } => &format!("the emergency stop, from {by}"),
            Self::Control { by } => &format!("{by}, which runs it"),
            Self::Input { by } => &format!("its input {by}"),
            Self::Safe => "`pinward safe`",
            Self::OnStart => "its on_start setting",
            Self::MaxOn => "its max_on limit",
            Self::Guard(refusal) => &format!("a guard: {}", explanation(refusal)),
            Self::Lost(fault) => &format!(
                "a fault ({})",
                fault.as_ref().map(Words::words).unwrap_or_default()
            ),
            Self::Returned { is_remote: true } => "its return after a fault",
            Self::Returned { is_remote: false } => "its return after a fault, which makes it safe",
            Self::Start { is_remote: true } => "something else, before Pinward's start",
            Self::Start { is_remote: false } => "the start of Pinward, which makes outputs safe",
            Self::Elsewhere => "something other than Pinward, such as its own button",
            Self::Shutdown => "the end of Pinward, which makes outputs safe",
            Self::Reload => "a reload of the config",
        };
        one_line(&shorten(text, LONGEST_CAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::AlertCause;

    #[test]
    fn no_form_of_an_alert_holds_a_secret() {
        let key = "sk-abcdefghijklmnop1234";
        let all = [
            News::Text(format!("it said {key}")),
            News::Device {
                title: "pump".into(),
                what: DeviceNews::Unknown(format!("it said {key}")),
            },
            News::Gate(GateNews::EmergencyStop { by: key.into() }),
        ];
        for news in all {
            let alert = Event::Alert {
                cause: AlertCause::Hardware,
                device: None,
                news,
            };
            for form in [
                text(&alert),
                headline(&alert, "terminal").unwrap(),
                alert.to_json().to_string(),
            ] {
                assert!(form.contains("[secret]") && !form.contains(key), "{form}");
            }
        }
    }
}
