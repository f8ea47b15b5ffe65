//! Running whichever of Arduino's two command-line compilers is installed.

use std::env;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::UploadError;
use crate::base::cancel::Cancel;
use crate::base::{duration, oneshot, sync};

/// Long, because the whole Arduino core is compiled too, perhaps on a Pi Zero.
const TIME_LIMIT: Duration = Duration::from_secs(300);
const MOST_OUTPUT: u64 = 64 * 1024;
/// Debian's layout. Its core uses `DECIMAL_DIG`, which its compiler's `float.h` does not give to C++.
const BUILDER_FLAGS: &str = "-compile -hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder \
    -tools /usr/bin -prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__";

/// The path of `arduino-cli`, or of the older `arduino-builder`.
pub enum Compiler {
    Cli(PathBuf),
    Builder(PathBuf),
}

/// Whether a sketch compiled. The error is all that the compiler printed.
pub type CompileResult = Result<(), String>;

impl Compiler {
    pub fn find() -> Result<Self, UploadError> {
        let path = env::var_os("PATH").unwrap_or_default();
        let find = |name| {
            env::split_paths(&path)
                .map(|folder| folder.join(name))
                .find(|file| file.is_file())
        };
        if let Some(program) = find("arduino-cli") {
            return Ok(Self::Cli(program));
        }
        if let Some(program) = find("arduino-builder") {
            return Ok(Self::Builder(program));
        }
        let remedy =
            "install arduino-cli, or run `sudo apt install arduino-builder arduino-core-avr`";
        Err(UploadError::Refused(format!(
            "there is no compiler for sketches; {remedy}"
        )))
    }

    /// Compiles `sketch`, and leaves `NAME.ino.hex` in `build`.
    pub fn compile(
        &self,
        fqbn: &str,
        sketch: &Path,
        build: &Path,
        cancel: &Cancel,
    ) -> Result<CompileResult, UploadError> {
        let (Self::Cli(program) | Self::Builder(program)) = self;
        let mut command = Command::new(program);
        if let Self::Cli(_) = self {
            command
                .args(["compile", "--fqbn", fqbn, "--build-path"])
                .arg(build)
                .args(sketch.parent());
        } else {
            command
                .args(BUILDER_FLAGS.split(' '))
                .args(["-fqbn", fqbn, "-build-path"])
                .arg(build);
            let own = env::var_os("HOME").map(|home| Path::new(&home).join("Arduino/libraries"));
            for folder in own
                .into_iter()
                .chain(["/usr/share/arduino/libraries".into()])
                .filter(|path| path.is_dir())
            {
                command.arg("-libraries").arg(folder);
            }
            command.arg(sketch);
        }
        // It has no use for our API keys. Without a locale its errors are in English, which is how they are recognised.
        let needed = |name: &str| name == "PATH" || name == "HOME" || name.starts_with("ARDUINO_");
        let kept = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(needed));
        command
            .env_clear()
            .envs(kept)
            .envs(build.parent().map(|scratch| ("TMPDIR", scratch)));
        run(command, TIME_LIMIT, cancel)
    }
}

fn run(
    mut command: Command,
    limit: Duration,
    cancel: &Cancel,
) -> Result<CompileResult, UploadError> {
    cancel.check()?;
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |error: io::Error| {
        UploadError::Refused(format!("cannot run {name}: {error}; install it again"))
    };
    let (mut output, input) = io::pipe().map_err(failed)?;
    // In a process group of its own, so that the compilers that it starts can be ended with it.
    command
        .stdin(Stdio::null())
        .stdout(input.try_clone().map_err(failed)?)
        .stderr(input)
        .process_group(0);
    let mut child = command.spawn().map_err(failed)?;
    // It holds the pipe's other end, and the output would never end.
    drop(command);

    let (finish, finished) = oneshot::channel();
    let finish = Arc::new(finish);
    let interrupt = finish.clone();
    let reading = sync::spawn("compiler", move || {
        let mut text = Vec::new();
        let _ = output.by_ref().take(MOST_OUTPUT).read_to_end(&mut text);
        let _ = io::copy(&mut output, &mut io::sink());
        finish.send(text);
    });
    let wait = || finished.recv_timeout(limit);
    let text = reading.map(|()| cancel.interruptible(move || interrupt.send(Vec::new()), wait));
    if !matches!(text, Ok(Ok(Ok(_)))) {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let status = child.wait().map_err(failed)?;
    let text = text.map_err(failed)??.map_err(|_| {
        UploadError::Refused(format!(
            "compiling took more than {}; simplify the sketch",
            duration::show(limit)
        ))
    })?;
    Ok(if status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&text).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_compiler_that_hangs_is_ended_at_the_limit() {
        let error = run(
            shell("sleep 3600"),
            Duration::from_millis(50),
            &Cancel::default(),
        )
        .unwrap_err();
        assert_eq!(
            error.to_string(),
            "compiling took more than 50ms; simplify the sketch"
        );
    }

    #[test]
    fn cancelling_ends_the_compiler_and_what_it_started() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, rustix::fs::Mode::RWXU).unwrap();
        let cancel = Cancel::default();
        let command = shell(&format!("sleep 3600 >{} & wait", fifo.display()));
        std::thread::scope(|scope| {
            let compiling = scope.spawn(|| run(command, TIME_LIMIT, &cancel));
            // Opening returns once the grandchild has the other end, and reading once it is dead.
            let mut held = std::fs::File::open(&fifo).unwrap();
            cancel.cancel();
            assert_eq!(compiling.join().unwrap(), Err(UploadError::Cancelled));
            assert_eq!(held.read(&mut [0]).unwrap(), 0);
        });
    }

    #[test]
    fn a_flood_of_errors_is_cut_short() {
        let result = run(
            shell("yes error | head -c 1000000 >&2; exit 1"),
            TIME_LIMIT,
            &Cancel::default(),
        )
        .unwrap();
        assert_eq!(result.unwrap_err().len() as u64, MOST_OUTPUT);
    }
}
