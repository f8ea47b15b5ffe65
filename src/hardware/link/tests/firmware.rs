//! The firmware that ships, behind real bootloaders.

use simboard::{Board as Sim, Kind, Level, Model};

use super::*;
use crate::base::cancel::Cancel;
use crate::hardware::upload::{FlashImage, ProgramSource};

pub const FIRMWARE: &str = include_str!("../../../../firmware/atmega328p.hex");

fn connected(lines: &[PinSetup]) -> (Sim, Host) {
    let sim = Sim::running(Model::Uno, FIRMWARE);
    let host = Host::new(sim.port(), lines).ready();
    (sim, host)
}

fn levels(sim: &Sim, pin: u8) -> Vec<Level> {
    sim.history(pin)
        .into_iter()
        .map(|(_, level)| level)
        .collect()
}

pub fn flash(host: &Host, board: &str, program: ProgramSource) {
    let cancel = Cancel::default();
    let image = FlashImage::prepare(&built_in(board), program, &cancel).unwrap();
    host.link
        .lend_port(|port| image.upload(port, &cancel, &mut |_| ()))
        .unwrap()
        .unwrap();
}

#[test]
fn outputs_inputs_and_buses_work_on_a_port_that_is_opened_once() {
    let (sim, host) = connected(&[relay(7), button(2)]);
    host.expect_input("2", false);
    sim.set_input(2, Level::Low);
    host.expect_input("2", true);

    host.set("7", 100);
    assert!(!host.link.peek(&pin(7)).unwrap());
    // Longer than the lease.
    sim.run_for(Duration::from_secs(2));
    assert_eq!(levels(&sim, 7), [Level::High, Level::Low]);

    sim.set_analog(0, 1250);
    assert!((host.link.analog(&a0()).unwrap() - 0.25).abs() < 0.005);
    sim.attach_i2c(0x48, &[0x11, 0x22, 0x33]);
    let mut read = [0; 2];
    host.link.i2c(0, 0x48, &[1], &mut read).unwrap();
    assert_eq!(read, [0x22, 0x33]);
    assert_eq!(
        host.link.i2c(0, 0x49, &[], &mut []).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(
        host.link
            .i2c(0, 0x48, &[], &mut [0; 33])
            .unwrap_err()
            .kind(),
        ErrorKind::InvalidInput
    );

    host.link.release();
    assert_eq!(levels(&sim, 7), [Level::High, Level::Low, Level::High]);
    sim.wait_for(Duration::ZERO, |kind| kind == Kind::Closed);
    assert_eq!(sim.count(Kind::Opened), 1);
    assert_eq!(host.reports.try_recv().ok(), None);
    assert!(host.link.drive("7", 100, None).is_err());
}

#[test]
fn a_pin_is_claimed_while_connected_and_the_firmware_ends_its_run() {
    let (sim, host) = connected(&[]);
    assert!(
        host.link
            .drive("8", 100, None)
            .unwrap_err()
            .to_string()
            .contains("not set up as an output")
    );
    let refusal = host
        .link
        .claim(PinSetup {
            mode: PinMode::Pwm { hertz: None },
            ..output(8)
        })
        .unwrap_err();
    assert_eq!(refusal.to_string(), "uno: pin 8: the pin cannot do that");

    host.link.claim(output(8)).unwrap();
    host.link
        .drive("8", 100, Some(Duration::from_secs(1)))
        .unwrap();
    let on = sim.wait_for_pin_since(Duration::ZERO, 8, Level::High);
    assert!(sim.wait_for_pin_since(on, 8, Level::Low) - on < Duration::from_millis(1010));
    assert_eq!(host.link.status(), LinkStatus::Connected);
}

#[test]
fn a_claim_that_is_refused_at_the_start_names_its_pin_and_leaves_the_others_safe() {
    let sim = Sim::running(Model::Uno, FIRMWARE);
    let host = Host::new(
        sim.port(),
        &[
            PinSetup {
                mode: PinMode::Pwm { hertz: None },
                ..output(8)
            },
            relay(7),
        ],
    );
    host.expect_status("pin 8: the pin cannot do that");
    assert_eq!(levels(&sim, 7), [Level::High]);
    assert!(host.link.drive("7", 100, None).is_err());
}

#[test]
fn a_stuck_gate_loses_the_lease_even_while_a_sensor_is_read() {
    let (sim, host) = connected(&[relay(7)]);
    host.set("7", 100);
    host.alive.store(false, Ordering::Relaxed);
    let stuck = sim.now();
    while host.link.analog(&a0()).is_ok() {}
    assert!(sim.wait_for_pin(7, Level::High).saturating_sub(stuck) <= Duration::from_secs(2));
    host.expect_loss("gate is stuck");

    host.alive.store(true, Ordering::Relaxed);
    assert_eq!(host.next(), PinReport::Ready);
    assert_eq!(levels(&sim, 7), [Level::High, Level::Low, Level::High]);
    assert_eq!(sim.count(Kind::Opened), 1);
}

#[test]
fn after_a_reset_and_after_a_replug_the_output_comes_back_safe() {
    let (sim, host) = connected(&[relay(7), button(2)]);
    host.expect_input("2", false);
    host.set("7", 100);
    sim.press_reset();
    host.expect_loss("");
    assert_eq!(host.next(), PinReport::Ready);
    host.expect_input("2", false);
    assert_eq!(
        levels(&sim, 7),
        [Level::High, Level::Low, Level::Floating, Level::High]
    );

    host.set("7", 100);
    let unplugged = sim.unplug();
    host.expect_loss("was unplugged");
    let sim = unplugged.plug_in();
    assert_eq!(host.next(), PinReport::Ready);
    host.expect_input("2", false);
    assert_eq!(levels(&sim, 7), [Level::High]);
}

#[test]
fn a_blank_old_nano_asks_for_firmware_and_works_once_it_is_flashed() {
    let sim = Sim::blank(Model::OldNano);
    let host = Host::new(sim.port(), &[relay(7)]);
    host.expect_loss("no Pinward firmware; run `pinward flash uno`");
    flash(&host, "arduino-nano", ProgramSource::Firmware);
    let host = host.ready();
    host.set("7", 100);
    assert_eq!(levels(&sim, 7), [Level::High, Level::Low]);
}

#[test]
fn a_running_output_is_made_safe_before_an_upload_and_stays_so() {
    let (sim, host) = connected(&[relay(7)]);
    host.set("7", 100);
    flash(&host, "arduino-uno", ProgramSource::Firmware);
    host.expect_loss("being flashed");
    let _host = host.ready();
    assert_eq!(
        levels(&sim, 7),
        [
            Level::High,
            Level::Low,
            Level::High,
            Level::Floating,
            Level::High
        ]
    );
}

#[test]
fn a_mega_works_once_the_portable_sketch_is_compiled_and_flashed() {
    let sim = Sim::blank(Model::Mega);
    let host = Host::to("arduino-mega", sim.port(), &[relay(40)], "/sys".into());
    flash(
        &host,
        "arduino-mega",
        ProgramSource::File("firmware/sketch/Pinward/Pinward.ino".as_ref()),
    );
    host.expect_status("connected");
    host.set("40", 100);
    assert_eq!(levels(&sim, 40), [Level::High, Level::Low]);
}
