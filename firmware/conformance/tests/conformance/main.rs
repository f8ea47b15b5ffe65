//! `docs/internals/wire-protocol.md`, clause by clause. All times are simulated.

mod counters;
mod framing;
mod i2c;
mod inputs;
mod lease;
mod outputs;
mod restarts;
mod stack;
mod waves;

/// Asserts that a value is within `tolerance` of what is expected.
#[macro_export]
macro_rules! assert_near {
    ($value:expr, $expected:expr, $tolerance:expr $(, $($context:tt)+)?) => {{
        let (value, expected, tolerance) = ($value, $expected, $tolerance);
        let context = String::new() $(+ &format!($($context)+))?;
        assert!(
            value + tolerance >= expected && value <= expected + tolerance,
            "{value:?} is not within {tolerance:?} of {expected:?} {context}"
        );
    }};
}
