//! Two guards against a hang, which would otherwise leave a pump running. Either ends with every pin floating.
//!
//! The hardware watchdog stays armed, at 16 ms, after it has reset the chip. The old Nano bootloader neither disarms it
//! nor finishes in that time, so the board resets over and over until its power is cut. That is safe but useless. So
//! the clock's interrupt notices a stalled main loop first, and restarts the firmware without a reset. The hardware
//! watchdog is needed only for a hang with interrupts off.

use core::arch::asm;
use core::cell::Cell;

use avr_device::interrupt::{self, CriticalSection, Mutex};

use crate::{chip, gpio};

/// In ticks of 1.024 ms. It is longer than the slowest poll, an I2C timeout, and well short of the hardware's 256 ms.
const STALL_TICKS: u8 = 150;

const WDTCSR: u16 = 0x60;
const WDCE: u8 = 1 << 4;
const WDE: u8 = 1 << 3;
const AFTER_256_MS: u8 = 0b100;

static UNFED_TICKS: Mutex<Cell<u8>> = Mutex::new(Cell::new(0));

/// Call it with interrupts off.
pub fn start() {
    // While the flag of a watchdog reset is set, even the reset button leaves the watchdog armed.
    chip().CPU.mcusr.reset();
    // SAFETY: it writes one register. It is assembly because the second write must follow within four cycles.
    unsafe {
        asm!(
            "wdr",
            "sts {register}, {unlock}",
            "sts {register}, {setting}",
            register = const WDTCSR,
            unlock = in(reg) WDCE | WDE,
            setting = in(reg) WDE | AFTER_256_MS,
        );
    }
}

pub fn feed() {
    avr_device::asm::wdr();
    interrupt::free(|cs| UNFED_TICKS.borrow(cs).set(0));
}

pub fn tick(cs: CriticalSection) {
    let unfed = UNFED_TICKS.borrow(cs);
    unfed.set(unfed.get() + 1);
    if unfed.get() >= STALL_TICKS {
        restart();
    }
}

pub fn restart() -> ! {
    interrupt::disable();
    release_everything();
    // SAFETY: the code at the reset vector sets up the stack and all statics afresh.
    unsafe { asm!("jmp 0", options(noreturn)) }
}

/// Does to the pins, and to all that can drive them, what a reset does.
pub fn release_everything() {
    gpio::release_all();
    let chip = chip();
    chip.TC0.tccr0a.reset();
    chip.TC1.tccr1a.reset();
    chip.TC1.timsk1.reset();
    chip.TC2.tccr2a.reset();
    chip.TWI.twcr.reset();
    chip.EXINT.pcmsk0.reset();
    chip.EXINT.pcmsk1.reset();
    chip.EXINT.pcmsk2.reset();
}
