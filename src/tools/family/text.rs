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

/// `text` with `old` replaced, which must be there once unless `all` are meant.
pub fn replaced(
    text: &str,
    old: &str,
    new: &str,
    all: bool,
    largest: usize,
) -> Result<String, String> {
    match text.matches(old).count() {
        _ if old.is_empty() => Err("the text to replace is empty; quote a part of the file".into()),
        0 => Err("the text to replace is not there; read the file, and quote it exactly".into()),
        count @ 2.. if !all => Err(format!(
            "the text to replace is there {count} times; quote more around it"
        )),
        count
            if (text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len()))
                > largest =>
        {
            Err(format!(
                "the file would be over {largest} bytes; keep it smaller"
            ))
        }
        _ => Ok(text.replace(old, new)),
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
