//! `onboard`: a first config, from questions or from flags. Nothing is written until all of it is known to load.

mod plan;
mod wizard;

use std::fs::{self, File};
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::doctor::findings::{self, Findings};
use super::{boards, doctor};
use crate::base::diagnosis::Diagnosis;
use crate::base::files;
use crate::base::message::{Outcome, Update};
use crate::base::text::MAX_MESSAGE;
use crate::base::text::json_text;
use crate::config::{ConfigError, Home, vault};
use crate::daemon::Failure;
use crate::daemon::control::is_served;
use crate::daemon::settings::{CONFIG, host_name};
use crate::hardware::boards::Board;
use crate::hardware::check_file;
use crate::providers::{self, gguf};
use plan::{Peripheral, Plan};
use wizard::{Wizard, confirm, say};

#[derive(Clone)]
pub struct Options {
    /// Each flag that takes text, with its value.
    pub answers: Vec<(&'static str, String)>,
    /// Each like `arduino-uno=/dev/ttyACM0`.
    pub peripherals: Vec<String>,
    pub flash: bool,
    pub force: bool,
    pub no_check: bool,
    pub yes: bool,
}

/// A serial port on USB.
struct Found {
    title: String,
    board: Option<String>,
    port: String,
}

pub fn run(home: &Home, options: &Options, progress: &dyn Fn(Update)) -> Result<Outcome, Failure> {
    let (path, given) = (home.file(CONFIG), read_flags(options)?);
    let asks = !options.yes && io::stdin().is_terminal() && io::stderr().is_terminal();
    let question = format!("{} exists. Replace it, and keep a copy?", path.display());
    let replaces = path.symlink_metadata().is_ok();
    if replaces && !(options.force || asks && confirm(&question, false)?) {
        let text = format!(
            "{} exists, and is unchanged; --force replaces it, and keeps a copy",
            path.display()
        );
        return Ok(Outcome::failed(text));
    }
    let board = Board::detect(Path::new("/"));
    let (found, mut notes) = (look_on_usb(&given), Findings::default());
    let mut plan = with_defaults(&given, &board);
    if asks {
        // A flag is not asked about, so a bad one could never be mended.
        let mut flags = plan.clone();
        [
            ("url", "http://localhost"),
            ("model", "any"),
            ("mqtt-username", "any"),
        ]
        .iter()
        .for_each(|(flag, value)| {
            flags.set(flag, given.answer(flag).unwrap_or(value));
        });
        flags
            .load(home)
            .map_err(|problem| ConfigError::new("onboard", problem))?;
        say(&format!(
            "This board: {}. Enter takes what is in brackets, and Ctrl-C leaves.\n",
            board.title
        ));
        plan = Wizard {
            home,
            given: &given,
            usual: &plan,
            checks: !options.no_check,
        }
        .run(&found)?;
    } else {
        for Found { title, board, port } in &found {
            match board {
                Some(board) => attach(&mut plan, board, port),
                None => {
                    let text = format!(
                        "{port} is left out ({title}); name it like --peripheral arduino-nano={port}"
                    );
                    notes.add("usb", Diagnosis::Warning(text));
                }
            }
        }
    }
    plan.load(home)
        .map_err(|problem| ConfigError::new("onboard", problem))?;
    let unwritable = |error| {
        format!(
            "{} cannot be written ({error}); check the folder and the disk",
            path.display()
        )
    };
    let text = vault::encrypt_all(home, &plan.render()).map_err(Failure::Other)?;
    let copy = save(home, &text, replaces).map_err(|error| Failure::Other(unwritable(error)))?;

    if options.flash && plan.peripherals.is_empty() {
        let text = "no microcontroller was found, so none was flashed; name one like --peripheral arduino-uno=/dev/ttyACM0";
        notes.add("flash", Diagnosis::Warning(text.into()));
    }
    let mut steps = Vec::new();
    for Peripheral { name, board, port } in &plan.peripherals {
        let question =
            format!("Put Pinward's firmware on {name}? It replaces the program that is there");
        let has_firmware = Board::named(board, home)
            .is_ok_and(|board| board.upload.is_some_and(|way| way.firmware));
        if options.flash || asks && has_firmware && confirm(&question, false)? {
            let outcome = boards::flash(home, name, None, progress)?;
            let result = if outcome.ok {
                Ok(format!("the firmware is on {port}"))
            } else {
                Err(outcome.text)
            };
            notes.add(name, result.into());
        } else {
            // Not a fault: a config may be written before its board is plugged in.
            let there = check_file(Path::new(port), doctor::FIND_PORT);
            notes.add(
                name,
                there.map_or_else(Diagnosis::Warning, |()| {
                    Diagnosis::Fine(format!("{board} on {port}"))
                }),
            );
            steps.push(format!("pinward flash {name}"));
        }
    }
    let mut checks = if asks || options.no_check {
        Vec::new()
    } else {
        test(&plan, home)
    };
    checks.extend(notes.finish());
    let to_pull = plan
        .get("serve")
        .filter(|name| !gguf::locate(name, home).exists());
    steps.extend(to_pull.map(|name| {
        format!(
            "pinward model pull {}",
            gguf::Gguf::named(name).map_or("URL", |_| name)
        )
    }));
    steps.push("pinward doctor".into());
    steps.push(
        if is_served(home) {
            "pinward reload"
        } else {
            "pinward agent"
        }
        .into(),
    );
    Ok(report(&path, copy.as_deref(), &plan, checks, &steps))
}

fn read_flags(options: &Options) -> Result<Plan, Failure> {
    let mut plan = Plan::default();
    for (flag, value) in &options.answers {
        let mut line = String::new();
        // Other users can read a command's arguments.
        let is_piped = value == "-" && ["api-key", "mqtt-password"].contains(flag);
        if is_piped
            && (io::stdin().is_terminal()
                || !io::stdin()
                    .lock()
                    .take(MAX_MESSAGE as u64)
                    .read_line(&mut line)
                    .is_ok_and(|length| (2..MAX_MESSAGE).contains(&length)))
        {
            return Err(ConfigError::new(
                format!("--{flag} -"),
                "reads a line from a pipe, and got none of under 64 KiB",
            )
            .into());
        }
        plan.set(
            flag,
            if is_piped {
                line.trim_end_matches(['\r', '\n'])
            } else {
                value
            },
        );
    }
    let needs = [
        ("url", "provider"),
        ("model", "provider"),
        ("api-key", "provider"),
    ];
    for (flag, needed) in needs
        .into_iter()
        .chain([("mqtt-username", "mqtt"), ("mqtt-password", "mqtt")])
    {
        if plan.get(flag).is_some() && plan.get(needed).is_none() {
            return Err(ConfigError::new(
                format!("--{flag}"),
                format!("needs --{needed} too; add it"),
            )
            .into());
        }
    }
    for text in &options.peripherals {
        let invalid = || {
            ConfigError::new(
                "--peripheral",
                "must be BOARD=PORT, like arduino-uno=/dev/ttyACM0",
            )
        };
        let (board, port) = text
            .split_once('=')
            .filter(|(_, port)| !port.is_empty())
            .ok_or_else(invalid)?;
        attach(
            &mut plan,
            board,
            &std::path::absolute(port)?.to_string_lossy(),
        );
    }
    Ok(plan)
}

fn with_defaults(given: &Plan, board: &Board) -> Plan {
    let has_pins =
        fs::read_dir("/sys/bus/gpio/devices").is_ok_and(|mut chips| chips.next().is_some());
    // Only one that works with its key alone.
    let is_ready = |entry: &Json| {
        entry["has_key"] == true && entry["model"].is_string() && entry["lacks_feature"].is_null()
    };
    let vendor = providers::catalogue()
        .into_iter()
        .find(is_ready)
        .map(|entry| json_text(&entry["name"]));
    let board = if board.name == "linux" && !has_pins {
        "sim"
    } else {
        &board.name
    };
    let mut plan = given.clone();
    for (flag, usual) in [
        ("node", host_name().as_str()),
        ("board", board),
        ("provider", &vendor.unwrap_or_default()),
    ] {
        plan.set(flag, given.answer(flag).unwrap_or(usual));
    }
    plan
}

/// The ports that no flag has named.
fn look_on_usb(given: &Plan) -> Vec<Found> {
    let real = |port: &str| fs::canonicalize(port).unwrap_or_else(|_| port.into());
    let describe = |entry: &Json| {
        let port = entry["port"].as_str().filter(|port| {
            given
                .peripherals
                .iter()
                .all(|it| real(&it.port) != real(port))
        });
        let board = entry["board"].as_str().map(String::from);
        Some(Found {
            title: json_text(&entry["likely"]),
            board,
            port: port?.into(),
        })
    };
    boards::discover()
        .json
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(describe)
        .collect()
}

/// Adds a microcontroller, named after its board: `uno`, then `uno2`.
fn attach(plan: &mut Plan, board: &str, port: &str) {
    let stem = board
        .to_lowercase()
        .trim_start_matches("arduino-")
        .replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let stem = if (1..30).contains(&stem.len()) {
        stem
    } else {
        "board".into()
    };
    let mut names = [stem.clone()]
        .into_iter()
        .chain((2..).map(|number| format!("{stem}{number}")));
    let name = names
        .find(|name| plan.peripherals.iter().all(|other| other.name != *name))
        .unwrap_or_default();
    plan.peripherals.push(Peripheral {
        name,
        board: board.into(),
        port: port.into(),
    });
}

/// Tries the key and the broker. A local model is left out, as it is fetched afterwards.
fn test(plan: &Plan, home: &Home) -> Vec<Json> {
    let (mut plan, mut findings) = (plan.clone(), Findings::default());
    plan.set("serve", "");
    if let Ok(document) = plan.load(home) {
        doctor::check_providers(&mut findings, &document.root(), home, &Json::Null);
        doctor::check_channels(&mut findings, &document.root(), home, &Json::Null);
    }
    findings.finish()
}

/// Returns where the config that it `replaces` is kept.
fn save(home: &Home, text: &str, replaces: bool) -> io::Result<Option<PathBuf>> {
    let path = home.file(CONFIG);
    fs::create_dir_all(home.folder())?;
    let mut names = (1..).map(|number| home.file(&format!("{CONFIG}.old-{number}")));
    let copy = names
        .find(|name| name.symlink_metadata().is_err())
        .filter(|_| replaces && path.exists());
    if let Some(copy) = &copy {
        let (old, mut file) = (files::read(&path)?, File::create_new(copy)?);
        file.write_all(&old)
            .and_then(|()| file.sync_all())
            .inspect_err(|_| drop(fs::remove_file(copy)))?;
    }
    // A draft that an editor left there would pass on its permissions.
    let _ = fs::remove_file(path.with_extension("tmp"));
    files::replace(&path, text.as_bytes())?;
    files::inherit_owner(&path);
    Ok(copy)
}

fn report(
    path: &Path,
    copy: Option<&Path>,
    plan: &Plan,
    checks: Vec<Json>,
    steps: &[String],
) -> Outcome {
    let (ok, board) = (
        findings::are_fine(&checks),
        plan.get("board").unwrap_or("auto"),
    );
    let kept = copy
        .map(|copy| format!(" The old one is kept as {}.", copy.display()))
        .unwrap_or_default();
    let text = format!(
        "{}Wrote {}, for the board \"{board}\".{kept}\n{} in it, and then:\n  {}",
        findings::render(&checks),
        path.display(),
        if ok {
            "Describe your devices"
        } else {
            "Mend what is marked ✗"
        },
        steps.join("\n  ")
    );
    let peripherals = plan
        .peripherals
        .iter()
        .map(|it| json!({"name": it.name, "board": it.board, "port": it.port}));
    let json = json!({
        "ok": ok,
        "config": path.to_string_lossy(),
        "copy": copy.map(Path::to_string_lossy),
        "board": board,
        "peripherals": peripherals.collect::<Json>(),
        "checks": checks,
        "next": steps,
    });
    Outcome { ok, text, json }
}
