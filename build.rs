//! Makes a release build for this machine smaller, with linker options that no profile in `Cargo.toml` can give.
//!
//! They are here because `cargo install --git` does not read `.cargo/config.toml`.

use std::env::var;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A panic aborts, so nothing unwinds; and a stripped binary has no backtrace to show.
const NO_UNWIND_TABLES: &str =
    "SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table*) } } INSERT AFTER .text;";
/// A linker or C library that only half knows an option gives a program that dies as it starts.
const TRIAL: &str = r#"fn main() { std::thread::spawn(|| println!("works")).join().unwrap() }"#;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name, value: &str| var(name).is_ok_and(|found| found == value);
    let is_native = var("HOST").is_ok_and(|host| is("TARGET", &host));
    if !(is("PROFILE", "release") && is("DEBUG", "false") && is_native) {
        return Ok(());
    }
    let folder = PathBuf::from(var("OUT_DIR").unwrap_or_default());
    let script = folder.join("no-unwind-tables.ld");
    fs::write(&script, NO_UNWIND_TABLES)?;
    fs::write(folder.join("trial.rs"), TRIAL)?;
    for option in [
        "-Wl,-z,pack-relative-relocs".into(),
        format!("-T{}", script.display()),
    ] {
        if works_here(&option, &folder) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
    Ok(())
}

/// Whether a program that is linked with `option` runs.
fn works_here(option: &str, folder: &Path) -> bool {
    let mut rustc = Command::new(var("RUSTC").unwrap_or("rustc".into()));
    rustc
        .current_dir(folder)
        .args(["trial.rs", "-Cpanic=abort", &format!("-Clink-arg={option}")]);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(
        var("CARGO_ENCODED_RUSTFLAGS")
            .unwrap_or_default()
            .split_terminator('\x1f'),
    );
    rustc
        .output()
        .is_ok_and(|built| built.status.success() && built.stderr.is_empty())
        && Command::new(folder.join("trial"))
            .output()
            .is_ok_and(|run| run.stdout == b"works\n")
}
