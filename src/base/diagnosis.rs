//! The result of one of `doctor`'s checks.

/// What a check found. The text of a warning or a fault ends with a semicolon and the remedy.
#[derive(Clone)]
pub enum Diagnosis {
    Fine(String),
    /// Things work, but not as well or as safely as they could.
    Warning(String),
    Fault(String),
}

/// A check that may take a while, and so is run on a thread of its own.
pub type SlowCheck = Box<dyn FnOnce() -> Diagnosis + Send>;

impl From<Result<String, String>> for Diagnosis {
    fn from(result: Result<String, String>) -> Self {
        result.map_or_else(Self::Fault, Self::Fine)
    }
}
