use super::format::{Piece, render};
use super::reader::Reader;
use crate::base::mutator;
use crate::memory::{Category, NewNote, Note};

const PAGE: &str = "# Garden\n\n- Basil <!-- {\"created\":1777800000,\"id\":1,\"source\":\"a\",\"archived\":true} -->\n\
    * by hand\n  and more\n\n  after a gap\n- Süd <!-- {\"id\":2,\"scope\":\"mqtt/b\"} -->\nprose\n";

/// `None` if it is not text.
fn parse(text: &str) -> Option<Vec<Piece>> {
    let mut reader = Reader::new(std::io::Cursor::new(text), Category::Core).unwrap();
    std::iter::from_fn(|| reader.next().transpose())
        .collect::<Result<_, _>>()
        .ok()
}

fn notes(pieces: Vec<Piece>) -> Vec<Note> {
    pieces
        .into_iter()
        .filter_map(|piece| {
            if let Piece::Note(note) = piece {
                Some(note)
            } else {
                None
            }
        })
        .collect()
}

#[test]
fn a_page_keeps_its_notes_when_it_is_saved() {
    mutator::text(500, &[PAGE], |page| {
        let Some(pieces) = parse(page) else {
            return false;
        };
        let saved: String = pieces.iter().map(render).collect();
        let before = notes(pieces);
        assert_eq!(notes(parse(&saved).unwrap()), before);
        !before.is_empty()
    });
}

#[test]
fn no_text_or_sender_can_forge_a_note_or_change_its_facts() {
    mutator::text(500, &[PAGE, "a\r\nb\rc"], |words| {
        let Ok(note) = NewNote {
            text: words,
            source: words,
            category: Category::Core,
            scope: words,
        }
        .check() else {
            return false;
        };
        let file = render(&Piece::Note(note.clone())).repeat(2);
        assert_eq!(notes(parse(&file).unwrap()), [note.clone(), note]);
        true
    });
}
