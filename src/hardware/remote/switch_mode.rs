//! Whether a Tasmota reports an input at once. By default it tells only every five minutes, and a float switch that is
//! so late protects nothing. So it is asked how it is set up, and an input that would be late is unknown.

use serde_json::Value as Json;

use super::{RemoteDevice, RemoteMessage, on_off_meaning};
use crate::base::text::{json_text, quoted};

/// What a Tasmota has said so far about how one input is set up. One that says nothing is taken to report at once.
#[derive(Clone, Default)]
pub struct SwitchSetup {
    /// The switch that `SwitchText` has given the input's name.
    renamed: Option<u8>,
    /// No switch has that name.
    is_no_switch: bool,
    mode: Option<u64>,
    /// `SetOption114` is on, which sends each change as an action.
    sends_actions: bool,
}

impl RemoteDevice {
    pub(super) fn switch_queries(&self) -> Vec<RemoteMessage> {
        let which = self
            .switch_number()
            .map_or("SwitchText".into(), |number| format!("SwitchMode{number}"));
        ["SetOption114", &which]
            .map(|name| (self.command_beside(name), String::new()))
            .into()
    }

    fn switch_number(&self) -> Option<u8> {
        self.state_key.strip_prefix("Switch")?.parse().ok()
    }
}

impl SwitchSetup {
    /// Takes a message on `RESULT`, and returns what to ask next.
    pub fn hear(&mut self, remote: &RemoteDevice, result: &Json) -> Option<RemoteMessage> {
        let was_late = self.lateness(remote).is_some();
        if let Some(state) = result.get("SetOption114") {
            self.sends_actions = on_off_meaning(&json_text(state)) == Some(true);
        }
        self.sends_actions |= result[&remote.state_key].get("Action").is_some();
        let named = result
            .as_object()?
            .iter()
            .filter(|(_, text)| **text == remote.state_key);
        if let Some(number) = named
            .filter_map(|(name, _)| name.strip_prefix("SwitchText")?.parse().ok())
            .next()
        {
            self.renamed = Some(number);
            self.is_no_switch = false;
            return Some((
                remote.command_beside(&format!("SwitchMode{number}")),
                String::new(),
            ));
        }
        let number = remote.switch_number().or(self.renamed);
        let lists_all_texts = result
            .get("SwitchText1")
            .and(result.get("SwitchText2"))
            .is_some();
        self.is_no_switch |= number.is_none() && lists_all_texts;
        self.mode = number
            .and_then(|number| result[format!("SwitchMode{number}")].as_u64())
            .or(self.mode);
        (was_late && self.lateness(remote).is_none()).then(|| remote.sensor_query())
    }

    /// Why the input would be late, and the remedy.
    pub fn lateness(&self, remote: &RemoteDevice) -> Option<String> {
        let remedy = match (self.mode, remote.switch_number().or(self.renamed)) {
            _ if self.is_no_switch => {
                "set its pin up as a Switch with SwitchMode 15, and name that in state_key".into()
            }
            (Some(15 | 16), _) | (None, _) | (_, None) => return None,
            (Some(0..=2), _) if self.sends_actions => return None,
            // These are the modes that invert the pin, as 16 does.
            (Some(2 | 4 | 6 | 10 | 12 | 14), Some(number)) => {
                format!("enter `SwitchMode{number} 16` in its console")
            }
            (_, Some(number)) => format!("enter `SwitchMode{number} 15` in its console"),
        };
        Some(format!(
            "the Tasmota reports {} only every few minutes; {remedy}",
            quoted(&remote.state_key)
        ))
    }
}
