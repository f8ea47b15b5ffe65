//! Running a command that needs no hardware when no daemon is running. It takes no pins, so it disturbs nothing.

use std::sync::Arc;

use super::components::{Components, logged_bus};
use super::device_edits::DeviceEdit;
use super::settings::Settings;
use super::{CLOCK_FILE, DATABASE, Failure, open_audit_log};
use crate::base::calendar;
use crate::base::message::Outcome;
use crate::channels::control::{ListFormat, Output, print_listing};
use crate::commands::{Administration, Audit, Command, Executor, Needs, RequestContext};
use crate::config::Home;
use crate::memory::{MemorySettings, Notebook};
use crate::policy::{Sender, audit};
use crate::store::Database;

pub fn run(home: &Home, command: &Command) -> Result<Outcome, Failure> {
    with_executor(home, command, &mut |executor| {
        executor.run(
            &mut RequestContext::for_command(Sender::at_terminal(None)),
            command,
        )
    })
}

pub fn list(
    home: &Home,
    command: &Command,
    format: ListFormat,
    output: Output,
) -> Result<Outcome, Failure> {
    with_executor(home, command, &mut |executor| {
        print_listing(executor, command, format, output)
    })
}

fn with_executor(
    home: &Home,
    command: &Command,
    work: &mut dyn FnMut(&Executor) -> Outcome,
) -> Result<Outcome, Failure> {
    let spec = command.spec();
    let settings = match Settings::load(home) {
        Err(_) if spec.needs == Needs::Nothing => Settings::empty(home)?,
        loaded => loaded?,
    };
    open_audit_log(home);
    calendar::configure(settings.scheduler.trust_clock, home.file(CLOCK_FILE));
    // A command that only reads makes no file.
    let (file, writes) = (home.file(DATABASE), spec.audit != Audit::Nothing);
    if writes {
        let _ = std::fs::create_dir_all(home.folder());
    }
    let bus = logged_bus();
    let database = Database::new(
        if writes || file.exists() {
            file
        } else {
            ":memory:".into()
        },
        bus.clone(),
    );
    let components = Components::new(
        bus,
        database,
        &settings.agent,
        settings.autonomy,
        settings.memory,
        settings.rules,
    );
    let executor = components.executor(None, false);
    executor.attach_administration(Box::new(WithoutDaemon {
        home: home.clone(),
        database: components.database.clone(),
    }));
    let outcome = work(&executor);
    if outcome.ok && matches!(command, Command::StoreNote { .. }) {
        // No daemon is there to embed the note later.
        components.memory.settle(false);
    }
    components.memory.close();
    components.database.close();
    audit::flush();
    Ok(outcome)
}

/// The notes, for `memory export` and `memory import`. Close both when they are done.
pub fn open_notes(home: &Home, settings: MemorySettings) -> (Arc<Notebook>, Arc<Database>) {
    let _ = std::fs::create_dir_all(home.folder());
    let bus = logged_bus();
    let database = Arc::new(Database::new(home.file(DATABASE), bus.clone()));
    (Notebook::new(settings, database.clone(), &bus), database)
}

/// All the administration that there is with no daemon: the config's devices, and the gateway's tokens. The caller holds
/// the home's lock.
struct WithoutDaemon {
    home: Home,
    database: Arc<Database>,
}

impl Administration for WithoutDaemon {
    fn run(&self, _: &RequestContext, command: &Command) -> Result<Outcome, String> {
        match DeviceEdit::of(command) {
            Some(edit) => edit.run(&self.home, &self.database, None),
            #[cfg(feature = "gateway")]
            None => {
                use crate::channels::gateway::{Keys, manage_tokens};
                manage_tokens(
                    command,
                    &Keys::load(&self.home),
                    &Default::default(),
                    &Default::default,
                )
            }
            #[cfg(not(feature = "gateway"))]
            None => Err(crate::config::lacks_feature("gateway")),
        }
    }
}
