use super::transfer::read_notes;
use crate::base::mutator;
use crate::messages::Words;

#[test]
fn what_is_imported_is_the_same_after_an_export() {
    let sample = "{\"text\":\"Süd\\nbed\",\"created\":1777800000,\"category\":\"daily\",\"archived\":true,\"id\":3}\r\n\n\
        [{\"text\":\"hi\",\"category\":\"conversation\",\"source\":\"mqtt/a\"},{\"text\":\"b\",\"scope\":\"c\"}]\n";
    let read = |mut file: &[u8]| {
        let mut notes = Vec::new();
        let mut keep = |note| {
            notes.push(note);
            Ok(())
        };
        read_notes(&mut file, &mut keep).map(|()| notes)
    };
    mutator::bytes(1000, &[sample], |file| match read(file) {
        Ok(notes) => {
            let export: String = notes
                .iter()
                .map(|note| format!("{}\n", note.to_json()))
                .collect();
            assert_eq!(read(export.as_bytes()).unwrap(), notes);
            true
        }
        Err(error) => {
            let error = error.words();
            assert!(error.starts_with("line "), "{error}");
            false
        }
    });
}
