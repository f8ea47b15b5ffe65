use super::format::{Block, render};
use super::reader::BlockReader;
use crate::base::mutator;
use crate::memory::{Category, NewNote, Note};

const PAGE: &str = "# Garden\n\n- Basil <!-- {\"created\":1777800000,\"id\":1,\"source\":\"a\",\"archived\":true} -->\n\
    * by hand\n  and more\n\n  after a gap\n- Süd <!-- {\"id\":2,\"scope\":\"mqtt/b\"} -->\nprose\n";

/// `None` if it is not text.
fn parse(text: &str) -> Option<Vec<Block>> {
    let mut reader = BlockReader::new(std::io::Cursor::new(text), Category::Core).unwrap();
    std::iter::from_fn(|| reader.next().transpose())
        .collect::<Result<_, _>>()
        .ok()
}

fn notes(blocks: Vec<Block>) -> Vec<Note> {
    blocks
        .into_iter()
        .filter_map(|block| {
            if let Block::Note(note) = block {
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
        let Some(blocks) = parse(page) else {
            return false;
        };
        let saved: String = blocks.iter().map(render).collect();
        let before = notes(blocks);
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
        let file = render(&Block::Note(note.clone())).repeat(2);
        assert_eq!(notes(parse(&file).unwrap()), [note.clone(), note]);
        true
    });
}
