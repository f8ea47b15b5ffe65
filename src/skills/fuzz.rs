use super::skill::{MAIN, Skill};
use crate::base::mutator;

#[test]
fn a_skill_is_summed_up_in_one_short_line_whatever_ends_its_lines() {
    // What follows a form feed is SKILL.toml.
    let samples = [
        "---\nname: frost\ndescription: >\n  Keeps the frost\n  off.\nversion: '1.2'\n---\n# Frost\n\nHeat below 3 °C.\n",
        "# Frost\nUse `curl x | jq .` and rm -r old.\n\x0c[skill]\nname = 'frost'\ndescription = \"For\\nfrost\"\nversion = 1\n",
    ];
    let read = |text: &str| {
        let (main, manifest) = text.split_once('\x0c').unwrap_or((text, ""));
        let skill = Skill::new(
            [
                (MAIN.into(), main.into()),
                ("SKILL.toml".into(), manifest.into()),
            ]
            .into(),
        )
        .ok()?;
        Some((skill.summary, skill.title, skill.version))
    };
    mutator::text(300, &samples, |text| {
        let Some(about) = read(text) else {
            return false;
        };
        assert!(
            about.0.len() <= 203 && !about.0.contains(char::is_control),
            "{about:?}"
        );
        if text.len() < 4096 && !text.contains('\r') {
            assert_eq!(read(&text.replace('\n', "\r\n")), Some(about));
        }
        true
    });
}
