//! Setting Pinward up and looking after it: what the owner does from the board's own terminal.

pub mod backup;
pub mod boards;
pub mod doctor;
mod eval;
pub mod models;
mod names;
pub mod onboard;
mod secrets;
pub mod service;
mod transfer;

pub use eval::Eval;
pub use names::names;
pub use secrets::SecretsCommand;
pub use transfer::Transfer;
