//! Taking a forgotten note's words out of the conversations, and out of the file.

use rusqlite::{Connection, params};

use super::conversations::delete_turn;
use super::database::{Access, all_rows, each_row};
use super::notes::NoteMatcher;
use super::{Conversations, StoreError};
use crate::base::text::{one_line, shorten};

/// A turn that holds a note's words.
pub struct Telling {
    pub conversation: String,
    turn: i64,
    /// Unix time.
    pub created: i64,
}

/// A turn while its messages are being read.
struct Candidate {
    telling: Telling,
    spoken: String,
    is_quoted: bool,
    /// Who first said one of the note's passwords or numbers.
    code_from: Option<String>,
}

impl Candidate {
    fn tells(&self, trace: &NoteMatcher) -> bool {
        let Telling {
            conversation,
            created,
            ..
        } = &self.telling;
        let has_code = match self.code_from.as_deref() {
            Some("user") => trace.just_follows(conversation, *created),
            // With no person or tool to have it from, the model had it from the note.
            Some("assistant") => *created >= trace.note.created,
            _ => false,
        };
        self.is_quoted
            || has_code
            || trace.can_reach(conversation, *created) && trace.is_told_in(&self.spoken)
    }
}

impl Conversations {
    /// The turns that dictated the note, recalled it or said it again.
    pub fn tellings(&self, trace: &NoteMatcher) -> Result<Vec<Telling>, StoreError> {
        let sql = "SELECT conversation, turn, created, role, text FROM messages ORDER BY conversation, turn, id";
        self.0.with(Access::Read, |connection| {
            let (mut found, mut open) = (Vec::new(), None::<Candidate>);
            let mut judge = |turn: Option<Candidate>| {
                found.extend(turn.filter(|it| it.tells(trace)).map(|it| it.telling))
            };
            each_row(connection, sql, &[], &mut |row| {
                let telling = Telling {
                    conversation: row.get(0)?,
                    turn: row.get(1)?,
                    created: row.get(2)?,
                };
                judge(open.take_if(|open| open.telling.turn != telling.turn));
                let candidate = open.get_or_insert(Candidate {
                    telling,
                    spoken: String::new(),
                    is_quoted: false,
                    code_from: None,
                });
                let (role, text): (String, String) = (row.get(3)?, row.get(4)?);
                candidate.is_quoted |= trace.is_quoted_in(&text);
                if candidate.code_from.is_none() && trace.has_code(&text) {
                    candidate.code_from = Some(role.clone());
                }
                // A long page that a tool has read has most words.
                if role != "result" {
                    candidate.spoken.extend([&text, " "]);
                }
                Ok(())
            })?;
            judge(open);
            Ok(found)
        })
    }

    /// All that was said in it.
    pub fn words_of(&self, telling: &Telling) -> Result<String, StoreError> {
        let sql = "SELECT text FROM messages WHERE conversation = ? AND turn = ?";
        let texts: Vec<String> =
            self.0
                .query(sql, params![telling.conversation, telling.turn], |row| {
                    row.get(0)
                })?;
        Ok(one_line(&texts.join(" ")))
    }

    /// Deletes those turns, and the note's words in summaries and in stored answers.
    pub fn erase(&self, trace: &NoteMatcher, tellings: &[Telling]) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            for Telling { conversation, turn, .. } in tellings {
                delete_turn(connection, conversation, *turn)?;
                // The summary is written again from the turns that are left.
                let sql =
                    "UPDATE bookmarks SET summary = '', summarised = 0 WHERE conversation = ? AND summarised >= ?";
                connection.execute(sql, params![conversation, turn])?;
            }
            let sql = "SELECT summary FROM bookmarks WHERE conversation = ?";
            for summary in all_rows(connection, sql, &[&trace.note.source], |row| row.get::<_, String>(0))? {
                let sql = "UPDATE bookmarks SET summary = ? WHERE conversation = ?";
                connection.execute(sql, params![trace.cut_from(&summary), trace.note.source])?;
            }
            erase_results(connection, trace)?;
            erase_answers(connection, trace)
        })
    }

    /// After all deletions: takes the words out of the search index, which only marks them as deleted, and out of the file.
    pub fn wipe(&self) -> Result<(), StoreError> {
        self.0.execute(
            Access::DurableWrite,
            "INSERT INTO note_terms (note_terms) VALUES ('optimize')",
            &[],
        )?;
        self.0.wipe_deleted();
        Ok(())
    }
}

/// What scheduled prompts have answered: in the record of their runs, and with each schedule.
fn erase_results(connection: &Connection, trace: &NoteMatcher) -> Result<(), StoreError> {
    let runs = format!(
        "SELECT id, text FROM schedule_runs WHERE at >= {}",
        trace.note.created
    );
    rewrite(
        connection,
        &runs,
        "UPDATE schedule_runs SET text = ?2 WHERE id = ?1",
        &|text| trace.cut_from_answer(text),
    )?;
    let update = "UPDATE schedules SET body = ?2 WHERE id = ?1";
    rewrite(
        connection,
        "SELECT id, body FROM schedules",
        update,
        &|body| cut_from_json(body, "/last/1", trace),
    )
}

/// `json` with the note cut from the text at `place`, if that gives it away.
fn cut_from_json(json: &str, place: &str, trace: &NoteMatcher) -> Option<String> {
    let mut whole: serde_json::Value = serde_json::from_str(json).ok()?;
    let text = whole.pointer_mut(place)?;
    *text = trace.cut_from_answer(text.as_str()?)?.into();
    Some(whole.to_string())
}

/// `select` gives a number and a text, and `update` takes the number and what `change` has made of the text.
fn rewrite(
    connection: &Connection,
    select: &str,
    update: &str,
    change: &dyn Fn(&str) -> Option<String>,
) -> Result<(), StoreError> {
    let mut changed = Vec::new();
    each_row(connection, select, &[], &mut |row| {
        let number: i64 = row.get(0)?;
        changed.extend(change(&row.get::<_, String>(1)?).map(|text| (number, text)));
        Ok(())
    })?;
    changed.iter().try_for_each(|(number, text)| {
        Ok(connection
            .execute(update, params![number, text])
            .map(drop)?)
    })
}

/// The answer to a request with an id is kept, so that the request is not run twice. It stays, and loses the words.
fn erase_answers(connection: &Connection, trace: &NoteMatcher) -> Result<(), StoreError> {
    let (id, text) = (trace.note.id, &trace.note.text);
    for words in [text.clone(), one_line(text), one_line(&shorten(text, 200))] {
        let json = serde_json::Value::from(words).to_string();
        let escaped = json
            .strip_prefix('"')
            .and_then(|json| json.strip_suffix('"'))
            .unwrap_or_default();
        let sql = "UPDATE recent SET value = replace(value, ?1 || ?2, ?1 || '…') WHERE instr(value, ?1 || ?2)";
        for lead in [format!("Note {id} saved: "), format!("[{id}] ")] {
            connection.execute(sql, params![lead, escaped])?;
        }
        if trace.is_told_in(text) {
            let sql = "UPDATE recent SET value = replace(value, ?1, '…') WHERE instr(value, ?1) AND instr(key, '/')";
            connection.execute(sql, params![escaped])?;
        }
    }
    let (select, update) = (
        "SELECT rowid, value FROM recent WHERE instr(key, '/')",
        "UPDATE recent SET value = ?2 WHERE rowid = ?1",
    );
    rewrite(connection, select, update, &|answer| {
        cut_from_json(answer, "/reply", trace)
    })
}
