//! The line to the host. Receiving is by interrupt, so nothing is lost while a reply or an I2C transfer is under way.

use core::cell::RefCell;

use avr_device::interrupt::{self, Mutex};
use heapless::Deque;
use pinward_wire::BAUD;

use crate::{CPU_HZ, chip};

/// At double speed a bit takes 8 counts. The nearest divisor is 2.1% fast, like the Uno's own USB bridge.
const DIVISOR: u16 = ((CPU_HZ + 4 * BAUD) / (8 * BAUD)) as u16;

static RECEIVED: Mutex<RefCell<Deque<u8, 128>>> = Mutex::new(RefCell::new(Deque::new()));

pub fn start() {
    let uart = chip().USART0;
    uart.ucsr0a.write(|w| w.u2x0().set_bit());
    uart.ubrr0.write(|w| w.bits(DIVISOR - 1));
    uart.ucsr0c.write(|w| w.ucsz0().chr8());
    uart.ucsr0b
        .write(|w| w.rxen0().set_bit().txen0().set_bit().rxcie0().set_bit());
}

pub fn receive() -> Option<u8> {
    interrupt::free(|cs| RECEIVED.borrow(cs).borrow_mut().pop_front())
}

pub fn is_idle() -> bool {
    interrupt::free(|cs| RECEIVED.borrow(cs).borrow().is_empty())
}

/// With no flow control, this takes 4 ms for the longest frame whatever the host does.
pub fn send(bytes: &[u8]) {
    let uart = chip().USART0;
    for &byte in bytes {
        while uart.ucsr0a.read().udre0().bit_is_clear() {}
        uart.udr0.write(|w| w.bits(byte));
    }
}

#[avr_device::interrupt(atmega328p)]
fn USART_RX() {
    let byte = chip().USART0.udr0.read().bits();
    // A byte that does not fit spoils its frame's checksum, and the host asks again.
    let _ = interrupt::free(|cs| RECEIVED.borrow(cs).borrow_mut().push_back(byte));
}
