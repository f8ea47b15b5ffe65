//! Who may do what, and what stays secret.

mod approvals;
mod audit;
mod otp;
mod secrets;
#[cfg(feature = "full")]
mod threats;
