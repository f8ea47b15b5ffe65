use super::TerminalInput;
use super::editor::LineEditor;
use crate::base::mutator;

#[test]
fn any_keys_leave_an_editor_that_reads_the_next_line() {
    mutator::bytes(
        500,
        &["pump on\rlüfter 温\x1b[D\x1b[3~\x01x\x05\x17\x1b[A\x1bOB\x0b\x15\x7f\x04\r"],
        |keys| {
            let (mut editor, mut lines) = (LineEditor::default(), Vec::new());
            for (index, byte) in keys.iter().chain(b"\r\r\rpump off\r").enumerate() {
                if let Some(TerminalInput::Line(line)) = editor.feed(*byte) {
                    lines.push(line);
                }
                assert!(index > 200 || editor.window(8).1 < 8);
            }
            assert!(!lines.concat().contains(char::is_control));
            assert_eq!(lines.last().unwrap(), "pump off");
            true
        },
    );
}
