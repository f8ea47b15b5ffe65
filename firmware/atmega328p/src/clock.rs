//! Milliseconds, counted from timer 0's overflows. The same timer makes the PWM of pins 5 and 6.

use core::cell::Cell;

use avr_device::interrupt::{self, CriticalSection, Mutex};

use crate::{chip, watchdog};

/// 256 counts of 64 cycles take a millisecond and this much.
const EXTRA_US: u16 = 24;

static MILLIS: Mutex<Cell<u32>> = Mutex::new(Cell::new(0));
static MICROS: Mutex<Cell<u16>> = Mutex::new(Cell::new(0));
static OVERFLOWS: Mutex<Cell<u32>> = Mutex::new(Cell::new(0));

pub fn start() {
    let timer = chip().TC0;
    timer.tccr0a.write(|w| w.wgm0().pwm_fast());
    timer.tccr0b.write(|w| w.cs0().prescale_64());
    timer.timsk0.write(|w| w.toie0().set_bit());
}

pub fn now_ms() -> u32 {
    interrupt::free(|cs| MILLIS.borrow(cs).get())
}

/// Microseconds, in steps of 4. They wrap after 71 minutes.
#[inline(never)]
pub fn now_us(cs: CriticalSection) -> u32 {
    let timer = chip().TC0;
    let counts = timer.tcnt0.read().bits();
    // An overflow whose handler has yet to run counts too, unless it came after the line above.
    let is_pending = timer.tifr0.read().tov0().bit_is_set() && counts < u8::MAX;
    let overflows = OVERFLOWS.borrow(cs).get().wrapping_add(is_pending.into());
    (overflows << 8 | u32::from(counts)) << 2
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
        let overflows = OVERFLOWS.borrow(cs);
        overflows.set(overflows.get().wrapping_add(1));
        watchdog::tick(cs);
    });
}
