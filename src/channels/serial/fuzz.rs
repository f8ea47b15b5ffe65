use super::line::TypedLine;
use crate::base::mutator;

#[test]
fn noise_gives_no_control_codes_and_the_next_line_is_read() {
    mutator::bytes(
        500,
        &["pump onx\x7f\r\nlüfter\x1b[1;5A 40\t%\x15温\x08\n\x03"],
        |noise| {
            let (mut line, mut echo) = (TypedLine::default(), String::new());
            let keys = noise.iter().chain(b"\r\r\rpump off\r");
            let lines: Vec<String> = keys
                .filter_map(|byte| line.feed(*byte, &mut echo))
                .collect();
            assert!(!lines.concat().contains(char::is_control) && !echo.contains('\x1b'));
            assert_eq!(lines.last().unwrap(), "pump off");
            true
        },
    );
}
