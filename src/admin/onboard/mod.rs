//! `onboard`: writes a first config, from questions or from flags. Nothing is written until the whole config is known
//! to load.

mod draft;
mod wizard;

use std::fs::{self, File};
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::doctor::findings::{self, CheckResult, Findings};
use super::{boards, doctor};
use crate::base::diagnosis::Diagnosis;
use crate::base::files;
use crate::base::message::{Outcome, Update};
use crate::base::text::MAX_MESSAGE;
use crate::channels::control::is_served;
use crate::config::{ConfigError, Home, vault};
use crate::daemon::CONFIG;
use crate::daemon::Failure;
use crate::daemon::settings::host_name;
use crate::hardware::boards::Board;
use crate::hardware::check_file;
use crate::hardware::usb::{UsbBoard, UsbDiscovery};
use crate::providers::{self, gguf};
use draft::{ConfigDraft, PeripheralDraft};
use wizard::{Wizard, confirm, say};

/// The flags of `pinward onboard`.
#[derive(Clone)]
pub struct OnboardOptions {
    /// Each flag that takes text, with its value.
    pub answers: Vec<(&'static str, String)>,
    /// Each like `arduino-uno=/dev/ttyACM0`.
    pub peripherals: Vec<String>,
    /// Put Pinward's firmware on the microcontrollers.
    pub flash: bool,
    /// Replace an existing config.
    pub force: bool,
    /// Do not try the provider's key and the broker.
    pub no_check: bool,
    /// Ask nothing, and take the defaults.
    pub yes: bool,
}

pub fn run(
    home: &Home,
    options: &OnboardOptions,
    progress: &dyn Fn(Update),
) -> Result<Outcome, Failure> {
    let path = home.file(CONFIG);
    let given = read_flags(options)?;
    let is_interactive = !options.yes && io::stdin().is_terminal() && io::stderr().is_terminal();
    let question = format!("{} exists. Replace it, and keep a copy?", path.display());
    let replaces = path.symlink_metadata().is_ok();
    if replaces && !(options.force || is_interactive && confirm(&question, false)?) {
        let text = format!(
            "{} exists, and is unchanged; --force replaces it, and keeps a copy",
            path.display()
        );
        return Ok(Outcome::failed(text));
    }
    let board = Board::detect(Path::new("/"));
    let found = find_usb_boards(&given);
    let mut notes = Findings::default();
    let mut draft = with_defaults(&given, &board);
    if is_interactive {
        // Check the flags first. The wizard does not ask what a flag has answered, so with a bad flag it would repeat
        // a step for ever. Placeholders stand in for answers that a valid config needs and that are still to come.
        let mut flags = draft.clone();
        let placeholders = [
            ("url", "http://localhost"),
            ("model", "any"),
            ("mqtt-username", "any"),
        ];
        for (flag, placeholder) in placeholders {
            flags.set(flag, given.answer(flag).unwrap_or(placeholder));
        }
        flags
            .load(home)
            .map_err(|problem| ConfigError::new("onboard", problem))?;
        say(&format!(
            "This board: {}. Enter takes what is in brackets, and Ctrl-C leaves.\n",
            board.title
        ));
        draft = Wizard {
            home,
            given: &given,
            defaults: &draft,
            tries_connections: !options.no_check,
        }
        .run(&found)?;
    } else {
        for UsbBoard { title, board, port } in &found {
            match board {
                Some(board) => add_peripheral(&mut draft, board, port),
                None => {
                    let text = format!(
                        "{port} is left out ({title}); name it like --peripheral arduino-nano={port}"
                    );
                    notes.add("usb", Diagnosis::Warning(text));
                }
            }
        }
    }
    draft
        .load(home)
        .map_err(|problem| ConfigError::new("onboard", problem))?;
    let unwritable = |error| {
        format!(
            "{} cannot be written ({error}); check the folder and the disk",
            path.display()
        )
    };
    let text = vault::encrypt_all(home, &draft.render()).map_err(Failure::Other)?;
    let copy = save(home, &text, replaces).map_err(|error| Failure::Other(unwritable(error)))?;

    if options.flash && draft.peripherals.is_empty() {
        let text = "no microcontroller was found, so none was flashed; name one like --peripheral arduino-uno=/dev/ttyACM0";
        notes.add("flash", Diagnosis::Warning(text.into()));
    }
    let mut steps = Vec::new();
    for PeripheralDraft { name, board, port } in &draft.peripherals {
        let question =
            format!("Put Pinward's firmware on {name}? It replaces the program that is there");
        let has_firmware = Board::named(board, home)
            .is_ok_and(|board| board.upload.is_some_and(|way| way.firmware));
        if options.flash || is_interactive && has_firmware && confirm(&question, false)? {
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
    let mut checks = if is_interactive || options.no_check {
        Vec::new()
    } else {
        try_connections(&draft, home)
    };
    checks.extend(notes.finish());
    if let Some(name) = draft.get("serve")
        && !gguf::locate(name, home).exists()
    {
        let source = if gguf::Gguf::named(name).is_some() {
            name
        } else {
            "URL"
        };
        steps.push(format!("pinward model pull {source}"));
    }
    steps.push("pinward doctor".into());
    steps.push(
        if is_served(home) {
            "pinward reload"
        } else {
            "pinward agent"
        }
        .into(),
    );
    Ok(report(&path, copy.as_deref(), &draft, &checks, &steps))
}

fn read_flags(options: &OnboardOptions) -> Result<ConfigDraft, Failure> {
    let mut draft = ConfigDraft::default();
    for (flag, value) in &options.answers {
        let mut line = String::new();
        // A secret can come through a pipe, since other users can read a command's arguments.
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
        draft.set(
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
        ("mqtt-username", "mqtt"),
        ("mqtt-password", "mqtt"),
    ];
    for (flag, needed) in needs {
        if draft.get(flag).is_some() && draft.get(needed).is_none() {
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
        add_peripheral(
            &mut draft,
            board,
            &std::path::absolute(port)?.to_string_lossy(),
        );
    }
    Ok(draft)
}

/// Adds a node name, a board and a provider to what the flags have `given`, where they gave none.
fn with_defaults(given: &ConfigDraft, board: &Board) -> ConfigDraft {
    let has_pins =
        fs::read_dir("/sys/bus/gpio/devices").is_ok_and(|mut chips| chips.next().is_some());
    // A provider is chosen by default only if its key is in the environment and it needs no other setting.
    let vendor = providers::catalogue().into_iter().find(|entry| {
        entry.has_key() && entry.model.is_some() && entry.missing_feature().is_none()
    });
    let board = if board.name == "linux" && !has_pins {
        "sim"
    } else {
        &board.name
    };
    let mut draft = given.clone();
    for (flag, usual) in [
        ("node", host_name().as_str()),
        ("board", board),
        ("provider", vendor.map_or("", |entry| entry.name)),
    ] {
        draft.set(flag, given.answer(flag).unwrap_or(usual));
    }
    draft
}

/// The serial ports on USB, apart from those that a `--peripheral` flag has named.
fn find_usb_boards(given: &ConfigDraft) -> Vec<UsbBoard> {
    let real = |port: &str| fs::canonicalize(port).unwrap_or_else(|_| port.into());
    let mut found = UsbDiscovery::run(Path::new("/")).boards();
    found.retain(|board| {
        given
            .peripherals
            .iter()
            .all(|named| real(&named.port) != real(&board.port))
    });
    found
}

/// Adds a microcontroller, named after its board: `uno`, then `uno2`.
fn add_peripheral(draft: &mut ConfigDraft, board: &str, port: &str) {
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
        .find(|name| draft.peripherals.iter().all(|other| other.name != *name))
        .unwrap_or_default();
    draft.peripherals.push(PeripheralDraft {
        name,
        board: board.into(),
        port: port.into(),
    });
}

/// Tries the key and the broker. A local model is left out, as it is fetched afterwards.
fn try_connections(draft: &ConfigDraft, home: &Home) -> Vec<CheckResult> {
    let mut findings = Findings::default();
    let mut draft = draft.clone();
    draft.set("serve", "");
    if let Ok(document) = draft.load(home) {
        doctor::check_providers(&mut findings, &document.root(), home, &Json::Null);
        doctor::check_channels(&mut findings, &document.root(), home, &Json::Null);
    }
    findings.finish()
}

/// Writes the config. If it `replaces` one, that is copied first, and the copy's path is returned.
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
    // `replace` writes through this name. A file that an editor left there would give the config its permissions.
    let _ = fs::remove_file(path.with_extension("tmp"));
    files::replace(&path, text.as_bytes())?;
    files::inherit_owner(&path);
    Ok(copy)
}

fn report(
    path: &Path,
    copy: Option<&Path>,
    draft: &ConfigDraft,
    checks: &[CheckResult],
    steps: &[String],
) -> Outcome {
    let ok = findings::all_passed(checks);
    let board = draft.get("board").unwrap_or("auto");
    let kept = copy
        .map(|copy| format!(" The old one is kept as {}.", copy.display()))
        .unwrap_or_default();
    let text = format!(
        "{}Wrote {}, for the board \"{board}\".{kept}\n{} in it, and then:\n  {}",
        findings::render(checks),
        path.display(),
        if ok {
            "Describe your devices"
        } else {
            "Mend what is marked ✗"
        },
        steps.join("\n  ")
    );
    let peripherals = draft
        .peripherals
        .iter()
        .map(|it| json!({"name": it.name, "board": it.board, "port": it.port}));
    let json = json!({
        "ok": ok,
        "config": path.to_string_lossy(),
        "copy": copy.map(Path::to_string_lossy),
        "board": board,
        "peripherals": peripherals.collect::<Json>(),
        "checks": findings::to_json(checks),
        "next": steps,
    });
    Outcome { ok, text, json }
}
