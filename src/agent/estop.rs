//! The emergency stop, as every channel uses it. Lifting it may need a one-time code.

use serde_json::json;

use super::Agent;
use super::commands::{Brake, brake_in};
use crate::base::message::Outcome;
use crate::messages::Words;
use crate::policy::audit::{self, Kind};
use crate::policy::{Role, Sender};

impl Agent {
    pub fn is_emergency_stop(text: &str) -> bool {
        brake_in(text) == Some(Brake::EmergencyStop)
    }

    /// Makes the outputs safe and interrupts every turn. It never blocks.
    pub fn emergency_stop(&self, by: &str) {
        self.controls.gate.stop(by);
        audit::record(Kind::Change, by, "Emergency stop");
        self.lanes.stop(None);
    }

    /// What to tell whoever pressed the emergency stop. It is a failure unless every output has confirmed, and the stop
    /// will hold.
    pub fn after_emergency_stop(&self) -> Outcome {
        let gate = &self.controls.gate;
        gate.await_peripherals();
        let unconfirmed = gate
            .unconfirmed(&|device| device.estop)
            .iter()
            .map(Words::words)
            .collect::<Vec<_>>();
        let state = if unconfirmed.is_empty() {
            "are in their safe state"
        } else {
            "are told to stay safe"
        };
        let mut text = format!("Emergency stop: outputs {state} until `pinward estop resume`.");
        for device in gate.devices().outputs().filter(|device| !device.estop) {
            text += &format!("\nExempt: {}", self.controls.read(device).text());
        }
        for name in &unconfirmed {
            text += &format!("\nNOT confirmed safe: {name}; cut its power by hand");
        }
        let saved = gate
            .settle()
            .inspect_err(|problem| text += &format!("\nBut {problem}."))
            .is_ok();
        // With no daemon, the file is all that holds the latch.
        let ok = unconfirmed.is_empty() && (saved || self.is_daemon);
        let mut json = json!({"ok": ok, "estop": true, "saved": saved, "unconfirmed": unconfirmed, "reply": text});
        if !ok {
            json["error"] = text.as_str().into();
        }
        Outcome { ok, text, json }
    }

    pub fn resume(&self, sender: &Sender, code: Option<&str>) -> Result<&'static str, String> {
        let (gate, otp) = (&self.controls.gate, &self.controls.otp);
        let allowed = sender.require(Role::Owner, "lift the emergency stop").and_then(|()| match code {
            _ if !gate.is_stopped() || !otp.guards_resume() => Ok(()),
            Some(code) => otp.check(code).map_err(|reason| format!("the emergency stop stays on: {reason}")),
            None => Err("lifting the emergency stop needs a one-time code: `pinward estop resume --code CODE`, or \
                         /estop resume CODE"
                .into()),
        });
        allowed.inspect_err(|reason| sender.audit(Kind::Refusal, reason))?;
        if !gate.is_stopped() {
            return Ok("The emergency stop is not on.");
        }
        // What was asked for before the emergency has to be asked for again.
        self.controls.approvals.withdraw(None);
        gate.resume();
        sender.audit(Kind::Change, "The emergency stop is lifted");
        let _ = gate.settle();
        Ok(
            "The emergency stop is lifted. Outputs stay as they are until they are set, by you or by a rule.",
        )
    }
}
