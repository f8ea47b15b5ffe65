//! Builds the simulator, Optiboot and sketches at first use, so that compiling this crate needs no AVR tools.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Model;

const SOURCE: &str = include_str!("../simboard.c");
const BOOTLOADERS: &str = "/usr/share/arduino/hardware/arduino/avr/bootloaders";

/// Each Debian package, with a file that shows it to be installed.
const PACKAGES: [(&str, &str); 7] = [
    ("gcc", "/usr/bin/cc"),
    ("libsimavr-dev", "/usr/include/simavr/sim_avr.h"),
    ("libelf-dev", "/usr/include/libelf.h"),
    ("gcc-avr", "/usr/bin/avr-gcc"),
    ("avr-libc", "/usr/lib/avr/include/avr/io.h"),
    ("arduino-core-avr", BOOTLOADERS),
    ("arduino-builder", "/usr/bin/arduino-builder"),
];

const OPTIBOOT_FLAGS: &str = "-Os -mmcu=atmega328p -DF_CPU=16000000L -DBAUD_RATE=115200 -DLED_START_FLASHES=3 \
    -fno-split-wide-types -mrelax -fno-move-loop-invariants -fno-tree-scev-cprop -nostartfiles -nostdlib \
    -Wl,--relax,--section-start=.text=0x7e00,--section-start=.version=0x7ffe";
const OBJCOPY_FLAGS: &str = "-j .text -j .version --set-section-flags .version=alloc,load -O ihex";
/// Debian's core uses `DECIMAL_DIG`, which its compiler's `float.h` does not give to C++.
const BUILDER_FLAGS: &str = "-compile -hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder \
    -tools /usr/bin -prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__";

pub(crate) fn simulator() -> PathBuf {
    cached("simboard", SOURCE, |scratch| {
        fs::write(scratch.join("simboard.c"), SOURCE).expect("a temporary file");
        run(
            scratch,
            Command::new("cc")
                .args("-O2 -o out simboard.c -isystem /usr/include/simavr -lsimavr".split(' ')),
        );
        scratch.join("out")
    })
}

pub(crate) fn bootloader(model: Model) -> PathBuf {
    let shipped = Path::new(BOOTLOADERS);
    match model {
        Model::OldNano => shipped.join("atmega/ATmegaBOOT_168_atmega328.hex"),
        Model::Mega => shipped.join("stk500v2/stk500boot_v2_mega2560.hex"),
        // Debian's Optiboot image is 532 bytes for a section of 512.
        Model::Uno => cached("optiboot", (OPTIBOOT_FLAGS, OBJCOPY_FLAGS), |scratch| {
            let source = shipped.join("optiboot/optiboot.c");
            run(
                scratch,
                Command::new("avr-gcc")
                    .args(OPTIBOOT_FLAGS.split(' '))
                    .args(["-o", "elf"])
                    .arg(source),
            );
            run(
                scratch,
                Command::new("avr-objcopy")
                    .args(OBJCOPY_FLAGS.split(' '))
                    .args(["elf", "hex"]),
            );
            scratch.join("hex")
        }),
    }
}

/// Compiles an `.ino` file and returns the text of its HEX. The result is kept until a file beside it changes.
pub fn compile(model: Model, sketch: &Path) -> String {
    let sketch = sketch
        .canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}", sketch.display()));
    let name = sketch.file_name().expect("a file name").to_string_lossy();
    let beside = fs::read_dir(sketch.parent().expect("a folder"))
        .expect("a readable folder")
        .flatten();
    let mut sources: Vec<_> = beside
        .map(|file| (file.file_name(), fs::read(file.path()).ok()))
        .collect();
    sources.sort();
    let hex = cached(&name, (model.fqbn(), BUILDER_FLAGS, sources), |scratch| {
        let mut builder = Command::new("arduino-builder");
        builder
            .args(BUILDER_FLAGS.split(' '))
            .args(["-fqbn", model.fqbn(), "-build-path"])
            .arg(scratch)
            .arg(&sketch);
        run(scratch, &mut builder);
        scratch.join(format!("{name}.hex"))
    });
    fs::read_to_string(hex).expect("the compiled sketch")
}

/// The file that `build` makes from `inputs`. It is kept beside the test binaries, where `cargo clean` finds it.
fn cached(name: &str, inputs: impl Hash, build: impl FnOnce(&Path) -> PathBuf) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let folder = std::env::current_exe()
        .expect("the test's own path")
        .with_file_name("simboard-cache");
    let product = folder.join(format!("{name}-{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).expect("a writable target folder");
    // The lock spares other threads and processes the same work; the rename hides a build that was killed half-way.
    let lock = File::create(product.with_extension(format!("{:016x}.lock", hasher.finish())))
        .expect("a lock file");
    lock.lock().expect("the lock");
    if !product.exists() {
        let scratch = tempfile::tempdir_in(&folder).expect("a temporary folder");
        fs::rename(build(scratch.path()), &product).expect("the built file");
    }
    product
}

fn run(folder: &Path, command: &mut Command) {
    let failure = match command.current_dir(folder).output() {
        Ok(output) if output.status.success() => return,
        Ok(output) => {
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
        }
        Err(error) => error.to_string(),
    };
    let missing: Vec<_> = PACKAGES
        .iter()
        .filter(|(_, file)| !Path::new(file).exists())
        .map(|&(name, _)| name)
        .collect();
    assert!(
        missing.is_empty(),
        "the simulated Arduino needs: apt-get install {}\n{failure}",
        missing.join(" ")
    );
    panic!("{command:?} failed:\n{failure}");
}
