//! Guards, rules that bind, and holds, through every way of asking.

mod board;
mod holds;
mod keys;
mod past;
mod rules;

use crate::support::*;

const TANK: &str = "tank = { kind = 'sensor', unit = '%', sim_value = 50 }";
const DRY: &str = "when tank < 10 then pump off";

/// A switch called `pump` with these further keys, a `tank`, and whatever is in `more`.
fn devices(keys: &str, more: &str) -> String {
    format!("[devices]\n{TANK}\n{more}\n[devices.pump]\nkind = 'switch'\n{keys}\n")
}

fn run_all(home: &Home, lines: &[&str]) {
    for line in lines {
        home.run(line).exits(0);
    }
}

fn add_rule(home: &Home, text: &str) -> RunResult {
    home.start(&["rule", "add", text]).finish().exits(0)
}

fn add_schedule(home: &Home, when: &str, command: &str) {
    home.start(&["cron", "add", when, command])
        .finish()
        .exits(0);
}
