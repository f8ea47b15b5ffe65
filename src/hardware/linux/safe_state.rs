//! The description of an output's safe state, which is all that the guardian knows of the output.

/// How another process makes one output safe. Levels are electrical, and times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SafeState {
    /// Drive the GPIO line whose descriptor comes with the message.
    Line { high: bool },
    /// Stop driving that line, which is a raw pin that was found as an input.
    Undriven { was_high: bool },
    /// Write to the kernel PWM channel whose `duty_cycle` file comes with the message.
    Duty(u64),
    /// Drive a Raspberry Pi's pin through its registers.
    Register { pin: u32, high: bool },
    /// Send a servo on a Raspberry Pi's pin these pulses, until it has got there.
    Servo { pin: u32, period: u64, pulse: u64 },
}
