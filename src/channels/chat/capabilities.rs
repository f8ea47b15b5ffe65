//! The features and limits in which chat services differ.

use std::time::Duration;

/// What one service can do. The shared code splits, edits and paces replies to match.
#[derive(Clone, Copy)]
pub struct Capabilities {
    /// The longest message, in the units of `width`.
    pub longest: usize,
    /// How much of that limit one character takes.
    pub width: fn(char) -> usize,
    /// Whether a message can hold a line break.
    pub multiline: bool,
    /// Whether it shows code blocks, which must then be closed at a split.
    pub markdown: bool,
    /// Whether a message can be changed after it was sent, so that a reply can be shown as it is written.
    pub edits: bool,
    pub buttons: bool,
    /// How often the typing indicator must be renewed, if there is one.
    pub typing: Option<Duration>,
    /// In bytes; 0 if it takes no files.
    pub largest_file: u64,
    /// The least time between two messages to one chat.
    pub gap: Duration,
}

impl Capabilities {
    /// Text and nothing more.
    pub const PLAIN: Self = Self {
        longest: 4000,
        width: char::len_utf16,
        multiline: true,
        markdown: false,
        edits: false,
        buttons: false,
        typing: None,
        largest_file: 0,
        gap: Duration::ZERO,
    };
}
