//! Times `pinward flash` beside avrdude, each writing and verifying the same image. `scripts/benchmarks/upload` runs it.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use ihex::Record;
use simboard::{Board, Model};

/// All that an old Nano has room for.
const IMAGE_BYTES: usize = 30_720;
const RUNS: usize = 3;
/// avrdude is told each board's speed, while Pinward has to find the Nano's. The options are the Arduino IDE's.
const BOARDS: [(Model, &str, &str); 3] = [
    (
        Model::Uno,
        "arduino-uno",
        "-p m328p -c arduino -b 115200 -D",
    ),
    (
        Model::OldNano,
        "arduino-nano",
        "-p m328p -c arduino -b 57600 -D",
    ),
    (
        Model::Mega,
        "arduino-mega",
        "-p m2560 -c wiring -b 115200 -D",
    ),
];

fn main() -> ExitCode {
    let pinward = std::env::args_os()
        .nth(1)
        .expect("the path of a pinward binary as the argument");
    let home = tempfile::tempdir().expect("a temporary folder");
    let (image, file) = (image(), home.path().join("image.hex"));
    fs::write(&file, to_hex(&image)).expect("a temporary file");

    println!(
        "{IMAGE_BYTES} bytes, written and verified; seconds, as the median (least to most) of {RUNS} runs"
    );
    let mut faster = true;
    for (model, name, options) in BOARDS {
        let ours = |port: &Path| {
            let config = format!(
                "board = \"sim\"\n[peripherals.target]\nboard = \"{name}\"\nport = {port:?}\n"
            );
            fs::write(home.path().join("config.toml"), config).expect("a temporary file");
            let mut command = Command::new(&pinward);
            command
                .arg("--home")
                .arg(home.path())
                .args(["flash", "target"])
                .arg(&file);
            command
        };
        let theirs = |port: &Path| {
            let mut command = Command::new("avrdude");
            command
                .args(options.split(' '))
                .arg("-P")
                .arg(port)
                .arg(format!("-Uflash:w:{}:i", file.display()));
            command
        };
        // In turns, so that a change in the machine's load falls on both.
        let runs = (0..RUNS).map(|_| (time(model, &image, ours), time(model, &image, theirs)));
        let (ours, theirs) = runs.unzip();
        let ((ours, our_text), (theirs, their_text)) = (summary(ours), summary(theirs));
        println!("{name:<13} pinward {our_text:<23} avrdude {their_text}");
        faster &= ours < theirs;
    }
    if faster {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// An endless loop, then bytes with no blank page among them for an uploader to skip.
fn image() -> Vec<u8> {
    let filler = (0_u32..).map(|index| index.wrapping_mul(2_654_435_761).to_be_bytes()[0]);
    [0xff, 0xcf]
        .into_iter()
        .chain(filler)
        .take(IMAGE_BYTES)
        .collect()
}

fn to_hex(image: &[u8]) -> String {
    let rows = (0..=u16::MAX).step_by(16).zip(image.chunks(16));
    let data = rows.map(|(offset, row)| Record::Data {
        offset,
        value: row.into(),
    });
    ihex::create_object_file_representation(&data.chain([Record::EndOfFile]).collect::<Vec<_>>())
        .expect("records")
}

/// Seconds for one upload to a blank board, whose flash is then compared with the image.
fn time(model: Model, image: &[u8], command: impl Fn(&Path) -> Command) -> f64 {
    let board = Board::blank(model);
    let mut command = command(board.port());
    let started = Instant::now();
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; install it"));
    let seconds = started.elapsed().as_secs_f64();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        board.flash().starts_with(image),
        "{command:?} left other bytes in flash"
    );
    seconds
}

fn summary(mut runs: Vec<f64>) -> (f64, String) {
    runs.sort_by(f64::total_cmp);
    let median = runs[RUNS / 2];
    (
        median,
        format!("{median:.2} ({:.2} to {:.2})", runs[0], runs[RUNS - 1]),
    )
}
