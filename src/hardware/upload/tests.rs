//! Uploads to real bootloaders on the simulated Arduino, and to scripted ports for the faults that it cannot show.

mod sketches;

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ihex::Record;
use simboard::{Board as Sim, Kind, Level, Model};

use super::*;
use crate::base::pty::Pty;
use crate::config::Home;

/// `sbi DDRD, 7`, `sbi PORTD, 7`, `rjmp .-2`: raises pin 7 of an Uno and idles.
const RAISE_7: [u8; 6] = [0x57, 0x9a, 0x5f, 0x9a, 0xff, 0xcf];

fn built_in(name: &str) -> Board {
    Board::named(name, &Home::find(Some("unused".into())).unwrap()).unwrap()
}

fn board(model: Model) -> Board {
    let name = match model {
        Model::Uno => "arduino-uno",
        Model::OldNano => "arduino-nano",
        Model::Mega => "arduino-mega",
    };
    built_in(name)
}

fn program(size: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(size as u64);
    RAISE_7
        .into_iter()
        .chain(std::iter::repeat_with(|| random.u8(..)))
        .take(size)
        .collect()
}

fn to_hex(bytes: &[u8]) -> String {
    let mut records = Vec::new();
    for (upper, bank) in (0..).zip(bytes.chunks(0x1_0000)) {
        records.push(Record::ExtendedLinearAddress(upper));
        let rows = (0..=u16::MAX).step_by(16).zip(bank.chunks(16));
        records.extend(rows.map(|(offset, row)| Record::Data {
            offset,
            value: row.into(),
        }));
    }
    records.push(Record::EndOfFile);
    ihex::create_object_file_representation(&records).unwrap()
}

fn prepare(board: &Board, bytes: &[u8]) -> Result<FlashImage, UploadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, to_hex(bytes)).unwrap();
    FlashImage::prepare(board, ProgramSource::File(file.path()), &Cancel::default())
}

fn upload(image: &FlashImage, port: &Path) -> Result<(), UploadError> {
    image.upload(port, &Cancel::default(), &mut |_| ())
}

fn matches_the_flash_dump(model: Model, size: usize) -> Sim {
    let (sim, bytes) = (Sim::blank(model), program(size));
    let mut expected = sim.flash();
    expected[..size].copy_from_slice(&bytes);
    let mut steps = Vec::new();
    prepare(&board(model), &bytes)
        .unwrap()
        .upload(sim.port(), &Cancel::default(), &mut |step| steps.push(step))
        .unwrap();
    assert!(sim.flash() == expected, "the flash differs from the file");

    assert_eq!(steps[0].stage, UploadStage::Connecting);
    assert!(steps.contains(&UploadProgress {
        stage: UploadStage::Writing,
        done: size,
        total: size
    }));
    assert_eq!(
        steps.last(),
        Some(&UploadProgress {
            stage: UploadStage::Verifying,
            done: size,
            total: size
        })
    );
    sim
}

#[test]
fn an_uno_is_filled_to_its_bootloader_and_starts_the_program() {
    matches_the_flash_dump(Model::Uno, 32_256).wait_for_pin(7, Level::High);
}

#[test]
fn an_old_nano_is_found_at_its_second_speed() {
    let sim = matches_the_flash_dump(Model::OldNano, 30_720);
    assert!(
        sim.events()
            .iter()
            .any(|event| matches!(event.kind, Kind::WrongSpeed { host: 115_200, .. }))
    );
    sim.wait_for_pin(7, Level::High);
}

#[test]
fn a_mega_takes_a_program_of_odd_length_beyond_64_kib() {
    matches_the_flash_dump(Model::Mega, 66_001);
}

#[test]
fn a_cancelled_upload_leaves_an_idle_board_and_can_be_run_again() {
    for model in [Model::Uno, Model::OldNano, Model::Mega] {
        let (sim, bytes) = (Sim::running(model, &to_hex(&program(3000))), program(2000));
        let (image, cancel) = (prepare(&board(model), &bytes).unwrap(), Cancel::default());
        let stop = &mut |step: UploadProgress| {
            if step.done > 1000 {
                cancel.cancel();
            }
        };
        let error = image.upload(sim.port(), &cancel, stop).unwrap_err();
        assert!(
            matches!(&error, UploadError::Incomplete(_))
                && error.to_string().ends_with("upload again"),
            "{error}"
        );
        assert_eq!(
            sim.flash()[..2],
            [0xff, 0xcf],
            "{model:?} must start with an endless loop"
        );

        upload(&image, sim.port()).unwrap();
        assert!(sim.flash().starts_with(&bytes), "{model:?}");
    }
}

#[test]
fn a_board_that_is_unplugged_half_way_drives_no_pin_until_it_is_flashed_again() {
    let bytes = program(2000);
    let image = prepare(&board(Model::Uno), &bytes).unwrap();
    let mut sim = Some(Sim::running(Model::Uno, &to_hex(&RAISE_7)));
    let (port, mut unplugged) = (sim.as_ref().unwrap().port().to_owned(), None);
    let pull = &mut |step: UploadProgress| {
        if let Some(sim) = sim.take_if(|_| step.done > 1000) {
            unplugged = Some(sim.unplug());
        }
    };
    let error = image.upload(&port, &Cancel::default(), pull).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("was unplugged during the upload"),
        "{error}"
    );

    let sim = unplugged.unwrap().plug_in();
    sim.wait_for(Duration::ZERO, |kind| kind == Kind::WatchdogReset);
    sim.run_for(Duration::from_millis(100));
    assert_eq!(sim.history(7), []);
    upload(&image, &port).unwrap();
    assert!(sim.flash().starts_with(&bytes));
    sim.wait_for_pin(7, Level::High);
}

#[test]
fn a_reset_half_way_gets_a_second_try() {
    let (sim, bytes, mut pressed) = (Sim::blank(Model::Uno), program(2000), false);
    let press = &mut |step: UploadProgress| {
        if step.done > 1000 && !std::mem::replace(&mut pressed, true) {
            sim.press_reset();
        }
    };
    prepare(&board(Model::Uno), &bytes)
        .unwrap()
        .upload(sim.port(), &Cancel::default(), press)
        .unwrap();
    assert!(sim.flash().starts_with(&bytes));
    assert!(sim.count(Kind::Opened) >= 2);
}

fn is_refused_untouched(sim: &Sim, board: &Board, expected: &str) {
    let before = sim.flash();
    let error = upload(&prepare(board, &program(500)).unwrap(), sim.port()).unwrap_err();
    assert!(
        matches!(&error, UploadError::Refused(cause) if cause.contains(expected)),
        "{error}"
    );
    assert!(sim.flash() == before);
}

#[test]
fn a_chip_with_another_signature_is_not_written() {
    for (model, found) in [
        (Model::Uno, "signature 1e950f"),
        (Model::Mega, "signature 1e9801"),
    ] {
        let mut board = board(model);
        board.upload.as_mut().unwrap().signature = [0x1e, 0x94, 0x06];
        is_refused_untouched(&Sim::blank(model), &board, found);
    }
}

#[test]
fn a_mega_is_not_taken_for_an_uno() {
    is_refused_untouched(
        &Sim::blank(Model::Mega),
        &board(Model::Uno),
        "no Arduino Uno bootloader answers",
    );
}

#[test]
fn an_uno_is_not_taken_for_a_mega() {
    is_refused_untouched(
        &Sim::blank(Model::Uno),
        &board(Model::Mega),
        "no Arduino Mega 2560 bootloader answers",
    );
}

/// The error of an upload to a port whose far end turns each read into a reply.
fn failure_against(model: Model, mut reply: impl FnMut(Vec<u8>) -> Vec<u8> + Send) -> UploadError {
    let (pty, done) = (Pty::new(), AtomicBool::new(false));
    let image = prepare(&board(model), &program(500)).unwrap();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                pty.write(&pty.read().map(&mut reply).unwrap_or_default());
            }
        });
        let outcome = upload(&image, &pty.path);
        done.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.unwrap_err()
}

#[test]
fn a_silent_port_is_given_up() {
    let error = failure_against(Model::Uno, |_| Vec::new()).to_string();
    assert!(
        error.contains("at 115200 baud; check `board` and `port`"),
        "{error}"
    );
}

#[test]
fn endless_noise_is_not_taken_for_a_bootloader() {
    // It holds the start of a good reply in each protocol.
    let noise = |_| b"\xff\x00\x9c\x14\x10temp=21\r\n\x1b\x01\x00\x02\x0e\x01\x00\x00".repeat(20);
    for model in [Model::Uno, Model::Mega] {
        let error = failure_against(model, noise);
        assert!(
            matches!(&error, UploadError::Refused(cause) if cause.contains("bootloader answers")),
            "{error}"
        );
    }
}

#[test]
fn flash_that_reads_back_wrong_is_reported_and_never_started() {
    let (mut flash, mut address, mut heard, mut started) = (vec![0xff; 512], 0, Vec::new(), false);
    let worn_out = |bytes| {
        heard.extend(bytes);
        let mut replies = Vec::new();
        loop {
            let (length, data) = match *heard.as_slice() {
                [command @ (b'0' | b'Q'), b' ', ..] => {
                    started |= command == b'Q';
                    (2, Vec::new())
                }
                [b'u', b' ', ..] => (2, vec![0x1e, 0x95, 0x0f]),
                [b'U', low, high, b' ', ..] => {
                    address = 2 * usize::from(u16::from_le_bytes([low, high]));
                    (4, Vec::new())
                }
                [b'd', 0, 128, b'F', ref page @ ..] if page.len() > 128 => {
                    flash[address..][..128].copy_from_slice(&page[..128]);
                    flash[0x123] = !program(500)[0x123];
                    (133, Vec::new())
                }
                [b't', 1, 0, b'F', b' ', ..] => (5, flash[address..][..256].to_vec()),
                _ => return replies,
            };
            heard.drain(..length);
            replies.extend([&[0x14], data.as_slice(), &[0x10]].concat());
        }
    };
    let error = failure_against(Model::Uno, worn_out).to_string();
    assert!(
        error.starts_with("address 0x123 reads back wrong"),
        "{error}"
    );
    assert_eq!((started, &flash[..2]), (false, [0xff, 0xcf].as_slice()));
}

#[test]
fn what_cannot_be_uploaded_is_refused_with_no_port_at_all() {
    let refusal = |name, program: ProgramSource| {
        FlashImage::prepare(&built_in(name), program, &Cancel::default())
            .unwrap_err()
            .to_string()
    };
    let oversize = prepare(&board(Model::OldNano), &program(30_721))
        .unwrap_err()
        .to_string();
    assert!(
        oversize.contains("it needs 30721 bytes of flash, and the board has 30720"),
        "{oversize}"
    );
    assert!(
        refusal("arduino-uno", ProgramSource::File("no/such.hex".as_ref()))
            .starts_with("cannot read no/such.hex")
    );
    assert!(
        refusal("arduino-uno", ProgramSource::File(&Pty::new().path)).contains("is not a file")
    );
    assert!(refusal("esp32", ProgramSource::Source("")).contains("use the Arduino IDE"));
    for name in ["arduino-mega", "esp32"] {
        assert!(refusal(name, ProgramSource::Firmware).contains(PORTABLE_SKETCH));
    }
}
