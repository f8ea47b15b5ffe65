//! Replacing a piece of a file's text, for the workspace's files and for skills.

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
