//! Milliseconds, counted from timer 0's overflows. The same timer makes the PWM of pins 5 and 6.

use core::cell::Cell;

use avr_device::interrupt::{self, Mutex};

use crate::{chip, watchdog};

/// 256 counts of 64 cycles take a millisecond and this much.
const EXTRA_US: u16 = 24;

static MILLIS: Mutex<Cell<u32>> = Mutex::new(Cell::new(0));
static MICROS: Mutex<Cell<u16>> = Mutex::new(Cell::new(0));

pub fn start() {
    let timer = chip().TC0;
    timer.tccr0a.write(|w| w.wgm0().pwm_fast());
    timer.tccr0b.write(|w| w.cs0().prescale_64());
    timer.timsk0.write(|w| w.toie0().set_bit());
}

pub fn now_ms() -> u32 {
    interrupt::free(|cs| MILLIS.borrow(cs).get())
}

#[avr_device::interrupt(atmega328p)]
fn TIMER0_OVF() {
    interrupt::free(|cs| {
        let (millis, micros) = (MILLIS.borrow(cs), MICROS.borrow(cs));
        let sum = micros.get() + EXTRA_US;
        let (step, rest) = if sum >= 1000 {
            (2, sum - 1000)
        } else {
            (1, sum)
        };
        millis.set(millis.get().wrapping_add(step));
        micros.set(rest);
        watchdog::tick(cs);
    });
}
