use super::allowlist;
use crate::base::mutator;

#[test]
fn nothing_in_an_allowed_line_hides_the_command_after_it() {
    let allowed = ["ls", "grep"].map(String::from);
    mutator::text(
        1500,
        &[
            "ls -l 2>&1 | grep 'a;b' && ls \"$HOME\" \\; x",
            "ls <a\ngrep \"\\\"'\" || ls",
        ],
        |line| {
            let is_allowed = allowlist::check(line, &allowed).is_ok();
            assert!(!is_allowed || allowlist::check(&format!("{line} ; other"), &allowed).is_err());
            is_allowed
        },
    );
}
