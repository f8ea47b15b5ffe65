//! The commands of a first hour: `onboard`, `doctor`, `secrets`, `providers`, `models`, `model` and `completions`.

use std::sync::atomic::Ordering;

use bpaf::{Parser, construct, long, pure};

use super::parts::{Boxed, just, one_of, option, optional_word, subcommand, switch, task};
use super::task::{Setup, Task};
use super::{BAD_CONFIG, print, redraw, shells, show};
use crate::admin::{SecretsCommand, doctor, models, onboard};
use crate::base::logger;
use crate::base::message::{Outcome, Progress, Update};
use crate::channels::terminal::colour_receipts;
use crate::config::Home;
use crate::daemon::Failure;

/// Each flag, its value's name and its help.
const ANSWERS: [(&str, &str, &str); 11] = [
    (
        "node",
        "NAME",
        "Its name in MQTT topics [default: the host name]",
    ),
    (
        "board",
        "NAME",
        "The board, or sim [default: the one found; sim if it has no pins]",
    ),
    (
        "timezone",
        "ZONE",
        "Like Europe/Berlin [default: the system's]",
    ),
    (
        "provider",
        "NAME",
        "One of `pinward providers`, or none [default: one whose key is set]",
    ),
    ("url", "URL", "The provider's address"),
    ("model", "NAME", "The provider's model"),
    (
        "api-key",
        "KEY",
        "The provider's key; - reads it from a pipe",
    ),
    (
        "serve",
        "MODEL",
        "A model to run on this board, from `pinward model list`",
    ),
    ("mqtt", "URL", "The broker, like mqtt://127.0.0.1:1883"),
    ("mqtt-username", "NAME", "The broker's login"),
    (
        "mqtt-password",
        "TEXT",
        "Its password; - reads it from a pipe",
    ),
];

fn plain(setup: Setup) -> Boxed<Task> {
    just(Task::Setup(setup))
}

fn onboard() -> Boxed<Task> {
    let mut answers: Boxed<Vec<(&str, String)>> = pure(Vec::new()).boxed();
    for (flag, name, help) in ANSWERS {
        let value = option(flag, name, help);
        let add = move |(mut answers, value): (Vec<_>, Option<String>)| {
            answers.extend(value.map(|value| (flag, value)));
            answers
        };
        answers = construct!(answers, value).map(add).boxed();
    }
    let peripherals = long("peripheral")
        .help("A microcontroller, like arduino-uno=/dev/ttyACM0")
        .argument("BOARD=PORT")
        .many();
    let flash = switch("flash", "Put Pinward's firmware on the microcontrollers");
    let force = switch("force", "Replace the config, and keep a copy");
    let no_check = switch("no-check", "Do not try the key and the broker");
    let yes = long("yes")
        .short('y')
        .help("Ask nothing, and take the defaults")
        .switch();
    let options = construct!(onboard::OnboardOptions {
        answers,
        peripherals,
        flash,
        force,
        no_check,
        yes
    });
    options
        .map(|options| Task::Setup(Setup::Onboard(options)))
        .boxed()
}

fn model() -> Boxed<Task> {
    let ram = || {
        let text = long("ram")
            .help("Judge for a board with this much RAM")
            .argument::<String>("MB");
        text.parse(|text| {
            text.parse::<u64>()
                .map_err(|_| "give a number of MB, like --ram 1000 for 1 GB")
        })
        .optional()
    };
    let list = ram().map(|ram| Task::Setup(Setup::Models(ram))).boxed();
    let list = subcommand(
        "list",
        "Show which models fit this board",
        "model list",
        list,
    );
    let sha256 = option("sha256", "HEX", "The file's checksum [default: the hub's]");
    let (ram, source) = (
        ram(),
        optional_word(
            "MODEL",
            "A name from `model list`, or a URL [default: the smallest]",
        ),
    );
    let pull = construct!(Setup::Pull {
        sha256,
        ram,
        source
    })
    .map(Task::Setup)
    .boxed();
    one_of(vec![
        list,
        subcommand(
            "pull",
            "Fetch a GGUF model into the home",
            "model pull granite-4.0-350m",
            pull,
        ),
    ])
}

fn secrets() -> Boxed<Task> {
    let piped = switch("stdin", "Encrypt one value from a pipe, and print it");
    let encrypt = task(piped, |is_piped| {
        Task::Setup(Setup::Secrets(if is_piped {
            SecretsCommand::EncryptValue
        } else {
            SecretsCommand::EncryptConfig
        }))
    });
    let otp = plain(Setup::Secrets(SecretsCommand::MakeOtp));
    one_of(vec![
        subcommand(
            "encrypt",
            "Encrypt the keys and passwords in the config",
            "secrets encrypt",
            encrypt,
        ),
        subcommand(
            "otp",
            "Make a key for an authenticator app",
            "secrets otp",
            otp,
        ),
    ])
}

fn completions() -> Boxed<Task> {
    let shells = shells::SCRIPTS.map(|(shell, about, example, script)| {
        subcommand(shell, about, example, plain(Setup::Completions(script)))
    });
    one_of(shells.into())
}

pub fn parser() -> Boxed<Task> {
    let example = "onboard --provider anthropic --mqtt mqtt://127.0.0.1:1883";
    let served = optional_word("PROVIDER", "Its name or id [default: all of yours]");
    let served = task(served, |name| Task::Setup(Setup::Served(name)));
    one_of(vec![
        subcommand(
            "onboard",
            "Write a first config, from questions or flags",
            example,
            onboard(),
        ),
        subcommand(
            "doctor",
            "Check everything, and say how to mend it",
            "doctor",
            plain(Setup::Doctor),
        ),
        subcommand(
            "secrets",
            "Encrypt keys, or set up one-time codes",
            "secrets encrypt",
            secrets(),
        ),
        subcommand(
            "providers",
            "List the providers, and try yours",
            "providers",
            plain(Setup::Providers),
        ),
        subcommand(
            "models",
            "List the models that a provider serves",
            "models openrouter",
            served,
        ),
        subcommand(
            "model",
            "Choose and fetch a model to run on this board",
            "model list",
            model(),
        ),
        subcommand(
            "completions",
            "Print the script that completes commands",
            "completions bash",
            completions(),
        ),
    ])
}

/// A report goes to standard output even when it tells of a fault.
fn report(outcome: &Outcome, json: bool) -> bool {
    print(&if json {
        outcome.json.to_string()
    } else {
        colour_receipts(&outcome.text)
    });
    outcome.ok
}

/// Whether it was done.
pub fn perform(setup: Setup, home: &Home, json: bool) -> Result<bool, Failure> {
    logger::start(log::LevelFilter::Warn);
    Ok(match setup {
        Setup::Onboard(mut options) => {
            options.yes |= json;
            let outcome = onboard::run(home, &options, &|update| {
                if let Update::Progress(Progress::Waiting(bar)) = update {
                    // Back to the line's start, where a question may follow.
                    redraw(&format!("{bar}\r"));
                }
            });
            redraw("");
            outcome.map(|outcome| {
                if outcome.json["config"].is_null() {
                    show(outcome, json)
                } else {
                    report(&outcome, json)
                }
            })?
        }
        Setup::Doctor => {
            let (outcome, bad_config) = doctor::run(home);
            // Not as a failure, which would be printed a second time.
            BAD_CONFIG.store(bad_config, Ordering::Relaxed);
            report(&outcome, json)
        }
        Setup::Secrets(command) => show(command.run(home)?, json),
        Setup::Providers => show(doctor::providers(home)?, json),
        Setup::Served(name) => report(&models::served(home, name.as_deref())?, json),
        Setup::Models(ram) => show(models::list(home, ram), json),
        Setup::Pull {
            sha256,
            ram,
            source,
        } => {
            let outcome = models::pull(home, source.as_deref(), sha256.as_deref(), ram, &redraw);
            redraw("");
            show(outcome?, json)
        }
        Setup::Completions(script) => {
            print(script);
            true
        }
    })
}
