//! An AVR does not notice its stack running into its statics.

use pinward_conformance::requests::*;
use pinward_conformance::{Host, Target, ms};
use pinward_wire::{Bias, Reply, Request};
use simboard::Level;

const RAM: u16 = 0x100;
/// `scripts/firmware` holds the statics to this.
const MAX_STATICS: u16 = 576;
const MARGIN: u16 = 256;

#[test]
fn the_rust_firmwares_stack_stays_clear_of_its_statics() {
    let mut host = Host::in_session(Target::RustOnUno);
    host.board.attach_i2c(0x40, &[1; 64]);
    for request in [
        servo(7, 1000, 2000),
        pwm(3, 0),
        drive_for(3, 50, 20),
        input(2, Bias::PullUp, 0),
    ] {
        host.order(request);
    }
    host.board.set_input(4, Level::Low);
    host.order(counter(4, false, 100));
    host.board.pulse(4, 5000, ms(1) / 8, ms(1) / 4);
    for request in [
        i2c(0x40, &[1; 32], 32),
        Request::Analog { channel: 0 },
        Request::Ping,
        Request::Peek { pin: 2 },
    ] {
        assert!(!matches!(host.ask(request), Reply::Refused(_)));
    }
    host.stay_silent(ms(1600));

    // The simulator's RAM starts as zeros.
    let deepest = (RAM + MAX_STATICS..)
        .find(|&address| host.board.peek(address) != 0)
        .unwrap();
    assert!(
        deepest >= RAM + MAX_STATICS + MARGIN,
        "the stack reached {deepest:#x}"
    );
}
