//! Setting Pinward up and looking after it: what the owner does from the board's own terminal.

pub mod backup;
pub mod boards;
mod completions;
pub mod doctor;
mod eval;
mod fleet;
pub mod models;
mod note_transfer;
pub mod onboard;
mod secrets;
pub mod service;

pub use completions::completions;
pub use eval::Eval;
pub use fleet::fleet;
pub use note_transfer::NoteTransfer;
pub use secrets::SecretsCommand;
