//! Text on its way to or from a file or a program.

use crate::base::secrets::scrub;

/// How much to read for [`capped`]: four bytes to a character, and room for a secret that straddles the cut.
pub const fn bytes_for(characters: usize) -> usize {
    characters * 4 + 4096
}

/// Without secrets, and then cut to `most` characters: a secret that was cut first would not be recognised.
pub fn capped(text: &str, most: usize, is_cut: bool) -> String {
    let text = scrub(text);
    let kept: String = text.chars().take(most).collect();
    if is_cut || kept.len() < text.len() {
        format!("{kept}\n[truncated at {most} characters]")
    } else {
        kept
    }
}

/// A replacement as it is shown for approval. Every line is marked, so that no line can pass for one of the other side.
pub fn difference(old: &str, new: &str) -> String {
    format!(
        "- {}\n+ {}",
        old.replace('\n', "\n- "),
        new.replace('\n', "\n+ ")
    )
}
