//! The I2C controller, at 100 kHz on A4 and A5. Between transactions it lets go of both pins.

use core::cell::Cell;

use avr_device::asm::delay_cycles;
use avr_device::interrupt::{self, Mutex};
use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};
use pinward_firmware::FlexPin;
use pinward_wire::Bias;

use crate::gpio::Pin;
use crate::{CPU_HZ, chip, clock};

const BUS_HZ: u32 = 100_000;
/// For a whole transaction. The longest takes 6 ms, and sensors stretch the clock while they measure.
const TIMEOUT_MS: u32 = 50;

// Bits of TWCR.
const GO: u8 = 1 << 7;
const ACKNOWLEDGE: u8 = 1 << 6;
const START: u8 = 1 << 5;
const STOP: u8 = 1 << 4;
const ENABLE: u8 = 1 << 2;
const INTERRUPT: u8 = 1 << 0;

// Values of TWSR.
const STARTED: [u8; 2] = [0x08, 0x10];
const SENT: [u8; 3] = [0x18, 0x28, 0x40];
const NOT_ACKNOWLEDGED: [u8; 3] = [0x20, 0x30, 0x48];
const RECEIVED: [u8; 2] = [0x50, 0x58];

static STEP_DONE: Mutex<Cell<bool>> = Mutex::new(Cell::new(false));

/// The chip's I2C controller, which the data sheet calls the two-wire interface.
pub struct Twi;

impl ErrorType for Twi {
    type Error = ErrorKind;
}

impl I2c for Twi {
    fn transaction(&mut self, address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        set_bias(Bias::PullUp);
        let outcome = free_the_bus().and_then(|()| {
            chip()
                .TWI
                .twbr
                .write(|w| w.bits(((CPU_HZ / BUS_HZ - 16) / 2) as u8));
            let transaction = Transaction {
                began_ms: clock::now_ms(),
            };
            let outcome = transaction.run(address, operations);
            outcome.and(transaction.stop())
        });
        control(0);
        set_bias(Bias::None);
        outcome
    }
}

fn set_bias(bias: Bias) {
    for mut pin in [Pin::SDA, Pin::SCL] {
        pin.make_input(bias);
    }
}

/// A device that was cut off in the middle of a byte, as by our reset, holds SDA low until it is clocked to the end.
fn free_the_bus() -> Result<(), ErrorKind> {
    // 50 µs, in which the chip's weak pull-ups can raise a long wire.
    let pause = || delay_cycles(CPU_HZ / 20_000);
    let mut scl = Pin::SCL;
    pause();
    for _ in 0..9 {
        if Pin::SDA.read() || !scl.read() {
            break;
        }
        scl.write(false);
        scl.make_output();
        pause();
        scl.make_input(Bias::PullUp);
        pause();
    }
    if Pin::SDA.read() && scl.read() {
        Ok(())
    } else {
        Err(ErrorKind::Bus)
    }
}

fn control(bits: u8) {
    // SAFETY: the constants above leave the reserved bit clear.
    chip().TWI.twcr.write(|w| unsafe { w.bits(bits) });
}

struct Transaction {
    began_ms: u32,
}

impl Transaction {
    fn run(&self, address: u8, mut operations: &mut [Operation]) -> Result<(), ErrorKind> {
        let mut was_reading = None;
        while let [operation, later @ ..] = operations {
            // Neighbours of one direction are a single transfer.
            let reading = matches!(operation, Operation::Read(_));
            if was_reading.replace(reading) != Some(reading) {
                self.step(START, &STARTED)?;
                self.send(
                    address << 1 | u8::from(reading),
                    NoAcknowledgeSource::Address,
                )?;
            }
            match operation {
                Operation::Write(bytes) => {
                    bytes
                        .iter()
                        .try_for_each(|&byte| self.send(byte, NoAcknowledgeSource::Data))?;
                }
                Operation::Read(buffer) => {
                    self.receive(buffer, matches!(later, [Operation::Read(_), ..]))?
                }
            }
            operations = later;
        }
        Ok(())
    }

    fn send(&self, byte: u8, source: NoAcknowledgeSource) -> Result<(), ErrorKind> {
        chip().TWI.twdr.write(|w| w.bits(byte));
        self.step(0, &SENT).map_err(|fault| {
            if NOT_ACKNOWLEDGED.contains(&status()) {
                ErrorKind::NoAcknowledge(source)
            } else {
                fault
            }
        })
    }

    /// The last byte is not acknowledged, which tells the device to let go of the bus.
    fn receive(&self, mut buffer: &mut [u8], continued: bool) -> Result<(), ErrorKind> {
        while let [byte, rest @ ..] = buffer {
            self.step(
                if rest.is_empty() && !continued {
                    0
                } else {
                    ACKNOWLEDGE
                },
                &RECEIVED,
            )?;
            *byte = chip().TWI.twdr.read().bits();
            buffer = rest;
        }
        Ok(())
    }

    fn step(&self, action: u8, good: &[u8]) -> Result<(), ErrorKind> {
        interrupt::free(|cs| STEP_DONE.borrow(cs).set(false));
        control(GO | ENABLE | INTERRUPT | action);
        self.wait(|| interrupt::free(|cs| STEP_DONE.borrow(cs).get()))?;
        if good.contains(&status()) {
            Ok(())
        } else {
            Err(ErrorKind::Bus)
        }
    }

    fn stop(&self) -> Result<(), ErrorKind> {
        control(GO | ENABLE | STOP);
        self.wait(|| chip().TWI.twcr.read().twsto().bit_is_clear())
    }

    fn wait(&self, done: impl Fn() -> bool) -> Result<(), ErrorKind> {
        while !done() {
            if clock::now_ms().wrapping_sub(self.began_ms) > TIMEOUT_MS {
                return Err(ErrorKind::Bus);
            }
        }
        Ok(())
    }
}

fn status() -> u8 {
    chip().TWI.twsr.read().bits() & 0xf8
}

/// Polling TWINT would do on the chip, but simavr shows that flag before the status is ready.
#[avr_device::interrupt(atmega328p)]
fn TWI() {
    // Without GO, the controller waits and keeps its status.
    control(ENABLE);
    interrupt::free(|cs| STEP_DONE.borrow(cs).set(true));
}
