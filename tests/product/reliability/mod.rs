//! Faults, floods, huge inputs and damaged files.

mod faults;
pub mod floods;
pub mod limits;
mod saved_files;
mod status;
mod storage;
mod users_text;
