//! Counting pulses on any pin, by the pin change interrupts. Each port has one, and a mask of the pins that raise it.

use core::cell::{Cell, UnsafeCell};

use avr_device::interrupt::{self, CriticalSection, Mutex};
use pinward_firmware::{Count, Tally};
use pinward_wire::Counter;

use crate::{CPU_HZ, chip, clock};

/// The lowest Arduino number that is not the serial line's.
const FIRST_PIN: u8 = 2;
/// 100 µs, for a pull-up that was just turned on to charge a cable. Its rise would otherwise count as a pulse.
const SETTLING_CYCLES: u32 = CPU_HZ / 10_000;

static TALLIES: Mutex<UnsafeCell<[Tally; 18]>> = Mutex::new(UnsafeCell::new([Tally::UNUSED; 18]));
/// Each port's levels, as its tallies last heard them.
static LEVELS: Mutex<[Cell<u8>; 3]> = Mutex::new([const { Cell::new(0) }; 3]);

/// A port, as its interrupt sees it.
#[derive(Clone, Copy)]
struct Port {
    /// The number of its interrupt: 0 for port B, 1 for C and 2 for D.
    index: u8,
    /// The Arduino number of its bit 0.
    first_pin: u8,
}

impl Port {
    const B: Self = Self {
        index: 0,
        first_pin: 8,
    };
    const C: Self = Self {
        index: 1,
        first_pin: 14,
    };
    const D: Self = Self {
        index: 2,
        first_pin: 0,
    };

    /// A pin's port, and its bit there.
    fn of(pin: u8) -> (Self, u8) {
        let port = match pin {
            ..8 => Self::D,
            8..14 => Self::B,
            14.. => Self::C,
        };
        (port, 1 << ((pin - port.first_pin) & 7))
    }

    /// PINB, PINC or PIND.
    #[inline(always)]
    fn levels(self) -> u8 {
        // SAFETY: the address is a port's, and reading it has no effect.
        unsafe { (usize::from(0x23 + 3 * self.index) as *const u8).read_volatile() }
    }

    /// PCMSK0, PCMSK1 or PCMSK2.
    #[inline(always)]
    fn mask_register(self) -> *mut u8 {
        usize::from(0x6b + self.index) as *mut u8
    }

    /// The pins that raise its interrupt.
    #[inline(always)]
    fn mask(self) -> u8 {
        // SAFETY: the address is a mask's, and reading it has no effect.
        unsafe { self.mask_register().read_volatile() }
    }

    #[inline(always)]
    fn set_mask(self, _: CriticalSection, mask: u8) {
        // SAFETY: the address is a mask's, and any value is valid there.
        unsafe { self.mask_register().write_volatile(mask) }
    }

    /// `levels` are read by the handler itself, as early as it can.
    #[inline(never)]
    fn take_edges(self, levels: u8) {
        // SAFETY: only the handlers call this, and the chip runs them with interrupts off.
        let cs = unsafe { CriticalSection::new() };
        let Some(known) = LEVELS.borrow(cs).get(usize::from(self.index)) else {
            return;
        };
        let mask = self.mask();
        let changed = (levels ^ known.replace(levels)) & mask;
        // If no change shows, a pin has changed twice. All are then told, so that the overrun of that pin is noticed.
        let mut left = if changed == 0 { mask } else { changed };
        let (mut pin, mut bit) = (self.first_pin, 1u8);
        while left != 0 {
            if left & bit != 0 {
                left &= !bit;
                let edge = |tally: &mut Tally| tally.edge(levels & bit != 0, || clock::now_us(cs));
                if with_tally(cs, pin, edge) != Some(true) {
                    self.set_mask(cs, self.mask() & !bit);
                }
            }
            pin += 1;
            bit <<= 1;
        }
    }
}

#[inline(always)]
fn with_tally<T>(cs: CriticalSection, pin: u8, work: impl FnOnce(&mut Tally) -> T) -> Option<T> {
    // SAFETY: interrupts are off, and no `work` calls this function again, so this is the only reference.
    let tallies = unsafe { &mut *TALLIES.borrow(cs).get() };
    tallies
        .get_mut(usize::from(pin.wrapping_sub(FIRST_PIN)))
        .map(work)
}

pub fn start(pin: u8, counter: Counter, total: u32) {
    let (port, bit) = Port::of(pin);
    avr_device::asm::delay_cycles(SETTLING_CYCLES);
    interrupt::free(|cs| {
        // The interrupt comes on before the level is read, so that no edge falls between the two.
        port.set_mask(cs, port.mask() | bit);
        chip().EXINT.pcicr.write(|w| w.pcie().bits(0b111));
        let level = port.levels() & bit;
        if let Some(known) = LEVELS.borrow(cs).get(usize::from(port.index)) {
            known.set(known.get() & !bit | level);
        }
        with_tally(cs, pin, |tally| {
            *tally = Tally::new(counter, total, level != 0, clock::now_us(cs))
        });
    });
}

pub fn read(pin: u8, elapsed_ms: u8) -> Count {
    let count = interrupt::free(|cs| {
        with_tally(cs, pin, |tally| {
            tally.read(elapsed_ms, || clock::now_us(cs))
        })
    });
    count.unwrap_or(Count {
        total: 0,
        is_overrun: false,
    })
}

pub fn stop(pin: u8) {
    let (port, bit) = Port::of(pin);
    interrupt::free(|cs| port.set_mask(cs, port.mask() & !bit));
}

#[avr_device::interrupt(atmega328p)]
fn PCINT0() {
    Port::B.take_edges(Port::B.levels());
}

#[avr_device::interrupt(atmega328p)]
fn PCINT1() {
    Port::C.take_edges(Port::C.levels());
}

#[avr_device::interrupt(atmega328p)]
fn PCINT2() {
    Port::D.take_edges(Port::D.levels());
}
