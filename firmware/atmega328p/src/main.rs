//! Pinward's firmware for the ATmega328P at 16 MHz: the Arduino Uno and Nano.
//!
//! Register values are from the chip's data sheet. Timer 0 keeps the time, timer 1 makes either servo pulses or PWM,
//! and timer 2 makes PWM.

#![no_std]
#![no_main]
#![feature(abi_avr_interrupt, asm_experimental_arch)]

mod adc;
mod board;
mod clock;
mod counters;
mod gpio;
mod pwm;
mod serial;
mod servo;
mod twi;
mod watchdog;

use avr_device::atmega328p::Peripherals;
use avr_device::interrupt;
use pinward_firmware::Firmware;

const CPU_HZ: u32 = 16_000_000;

fn chip() -> Peripherals {
    // SAFETY: there is one core, and a register that an interrupt handler changes is changed elsewhere only with
    // interrupts off.
    unsafe { Peripherals::steal() }
}

#[avr_device::entry]
fn main() -> ! {
    watchdog::start();
    // A bootloader that jumps here leaves its LED's pin driven.
    watchdog::release_everything();
    clock::start();
    serial::start();
    // SAFETY: this is not inside a critical section.
    unsafe { interrupt::enable() };
    chip().CPU.smcr.write(|w| w.sm().idle().se().set_bit());

    let mut firmware = Firmware::<_, { gpio::PINS }>::start(board::Atmega328p::default());
    loop {
        firmware.poll(clock::now_ms());
        watchdog::feed();
        // A byte that arrives between these two lines waits for the clock's next tick.
        if serial::is_idle() {
            avr_device::asm::sleep();
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    watchdog::restart()
}
