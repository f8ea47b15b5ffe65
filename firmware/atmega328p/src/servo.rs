//! Servo pulses on any pin. Timer 1 cuts 20 ms into slots; one interrupt starts a slot's pulse, and another ends it.

use core::cell::Cell;

use avr_device::interrupt::{self, Mutex};

use crate::chip;
use crate::gpio::Pin;

/// As many as fit in 20 ms with the longest pulse.
pub const SLOTS: usize = 6;
const COUNTS_PER_US: u16 = 2;
const SLOT_COUNTS: u16 = 20_000 * COUNTS_PER_US / SLOTS as u16;

#[derive(Clone, Copy)]
struct Pulse {
    pin: Pin,
    counts: u16,
}

static PULSES: Mutex<[Cell<Option<Pulse>>; SLOTS]> = Mutex::new([const { Cell::new(None) }; SLOTS]);
static SLOT: Mutex<Cell<u8>> = Mutex::new(Cell::new(0));
static RAISED: Mutex<Cell<Option<Pin>>> = Mutex::new(Cell::new(None));

pub fn start() {
    let timer = chip().TC1;
    interrupt::free(|_| {
        // Mode 4, which counts to OCR1A. Unlike the PWM modes, it takes a new OCR1B at once.
        timer.tccr1b.reset();
        timer.tccr1a.reset();
        timer
            .tccr1b
            .write(|w| w.wgm1().bits(0b01).cs1().prescale_8());
        timer.ocr1a.write(|w| w.bits(SLOT_COUNTS - 1));
        // Near 0, it would match before the first pulse's width is set, and end it at once.
        timer.ocr1b.write(|w| w.bits(SLOT_COUNTS / 2));
        timer.tcnt1.reset();
        // A match left over from PWM would start a pulse part of the way through a slot.
        timer.tifr1.write(|w| w.ocf1a().set_bit().ocf1b().set_bit());
        timer
            .timsk1
            .write(|w| w.ocie1a().set_bit().ocie1b().set_bit());
    });
}

pub fn set(pin: Pin, micros: u16) {
    interrupt::free(|cs| {
        let pulses = PULSES.borrow(cs);
        let own = pulses
            .iter()
            .find(|slot| slot.get().is_some_and(|pulse| pulse.pin == pin));
        if let Some(slot) = own.or_else(|| pulses.iter().find(|slot| slot.get().is_none())) {
            slot.set(Some(Pulse {
                pin,
                counts: micros * COUNTS_PER_US,
            }));
        }
    });
}

pub fn remove(pin: Pin) {
    interrupt::free(|cs| {
        for slot in PULSES.borrow(cs) {
            slot.set(slot.get().filter(|pulse| pulse.pin != pin));
        }
        // Otherwise the end of a pulse under way would pull the pin low in its next job.
        let raised = RAISED.borrow(cs);
        raised.set(raised.get().filter(|&other| other != pin));
    });
}

#[avr_device::interrupt(atmega328p)]
fn TIMER1_COMPA() {
    interrupt::free(|cs| {
        let next = SLOT.borrow(cs).get() + 1;
        let slot = if usize::from(next) < SLOTS { next } else { 0 };
        SLOT.borrow(cs).set(slot);
        if let Some(pulse) = PULSES.borrow(cs).get(usize::from(slot)).and_then(Cell::get) {
            pulse.pin.write(true);
            RAISED.borrow(cs).set(Some(pulse.pin));
            chip().TC1.ocr1b.write(|w| w.bits(pulse.counts));
        }
    });
}

#[avr_device::interrupt(atmega328p)]
fn TIMER1_COMPB() {
    if let Some(pin) = interrupt::free(|cs| RAISED.borrow(cs).take()) {
        pin.write(false);
    }
}
