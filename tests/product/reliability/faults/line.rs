//! A bad cable between the daemon and a simulated Arduino that runs the real firmware.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use fastrand::Rng;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use simboard::Level;

use super::{add_rule, devices_and_rules_work, for_each_seed};
use crate::devices::microcontroller::{LAMP, RELAY, has_closed, uno};
use crate::support::*;

const CLEAN: u8 = 0;
/// One byte in 300 is changed, which spoils about one exchange in twenty.
const NOISY: u8 = 1;
const GARBLED: u8 = 2;
const STALLED: u8 = 3;

struct Cable {
    port: PathBuf,
    condition: Arc<AtomicU8>,
    /// Held, so that the line stays up while the daemon opens it anew.
    _end: File,
}

fn open_raw(path: &Path) -> File {
    let port = rustix::fs::open(
        path,
        OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )
    .unwrap();
    let mut modes = tcgetattr(&port).unwrap();
    modes.make_raw();
    modes.set_speed(pinward_wire::BAUD).unwrap();
    tcsetattr(&port, OptionalActions::Now, &modes).unwrap();
    port.into()
}

impl Cable {
    fn to(board: &Path, rng: &mut Rng) -> Self {
        let near = File::from(
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        grantpt(&near).and_then(|()| unlockpt(&near)).unwrap();
        let port = PathBuf::from(ptsname(&near, Vec::new()).unwrap().into_string().unwrap());
        let cable = Self {
            _end: open_raw(&port),
            port,
            condition: Arc::default(),
        };
        let far = open_raw(board);
        for (mut from, mut to) in [
            (near.try_clone().unwrap(), far.try_clone().unwrap()),
            (far, near),
        ] {
            let condition = cable.condition.clone();
            let mut rng = rng.fork();
            let mut buffer = [0; 256];
            std::thread::spawn(move || {
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    let carry = |&byte: &u8| match condition.load(Ordering::SeqCst) {
                        STALLED => None,
                        GARBLED => Some(rng.u8(..)),
                        NOISY if rng.u16(..300) == 0 => Some(rng.u8(..)),
                        _ => Some(byte),
                    };
                    let _ = to.write_all(
                        &buffer[..length]
                            .iter()
                            .filter_map(carry)
                            .collect::<Vec<_>>(),
                    );
                }
            });
        }
        cable
    }

    fn turn(&self, condition: u8) {
        self.condition.store(condition, Ordering::SeqCst);
    }
}

#[test]
fn a_noisy_line_is_used_and_a_dead_one_leaves_its_outputs_safe_and_the_others_working() {
    for_each_seed(|rng| {
        let board = uno();
        let cable = Cable::to(board.port(), rng);
        let home = Home::simulated(&format!(
            "[peripherals.uno]\nboard = 'arduino-uno'\nport = {:?}\n\
             [rules]\ndry = 'when soil < 10 then lamp on'\n{DEVICES}\
             lamp = {{ kind = 'switch', pin = 'uno:8' }}\nvalve = {{ kind = 'switch', pin = 'uno:7', active_low = true }}",
            cable.port
        ));
        add_rule(&home);
        let _daemon = home.daemon();
        home.await_status("\"connected\":true");
        cable.turn(NOISY);
        for (soil, level) in [(5, Level::High), (50, Level::Low), (5, Level::High)] {
            home.run(&format!("sim soil {soil}")).exits(0);
            board.wait_for_pin(LAMP, level);
        }
        for fault in [GARBLED, STALLED] {
            cable.turn(fault);
            home.await_status("\"connected\":false")["problems"].has("uno: ");
            board.wait_for_pin(LAMP, Level::Low);
            assert_eq!(home.value("lamp"), Json::Null);
            devices_and_rules_work(&home, rng);
            cable.turn(CLEAN);
            home.await_value("lamp", "on");
            board.wait_for_pin(LAMP, Level::High);
        }
        assert!(
            !has_closed(&board, std::time::Duration::ZERO),
            "{:?}",
            board.history(RELAY)
        );
    });
}
