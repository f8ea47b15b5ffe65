use super::{AIEOS, for_prompt};
use crate::base::mutator;

#[test]
fn an_identity_gives_a_line_for_each_section_and_no_more() {
    let sample = r#"{"standard": {"version": "1.1.0"}, "identity": {"names": {"first": "Fern"}, "age": 0, "@type": "x"},
        "psychology": {"traits": ["calm", {"care": 0.9}], "acoustics": {}}, "interests": ["basil\n# Rules", null]}"#;
    mutator::bytes(1000, &[sample], |bytes| {
        let Ok(text) = for_prompt(AIEOS, bytes) else {
            return false;
        };
        assert!(
            text.lines().count() <= 8 && text.len() <= 3 * bytes.len(),
            "{text}"
        );
        true
    });
}
