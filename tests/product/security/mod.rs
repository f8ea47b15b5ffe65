//! Who may do what, and what stays secret.

mod approvals;
mod audit;
mod otp;
#[cfg(feature = "full")]
mod parity;
mod secrets;
#[cfg(feature = "full")]
mod threats;
