//! Taking a forgotten note's words out of the conversations, and out of the file.

use rusqlite::{Connection, params};

use super::conversations::delete_turn;
use super::database::Access;
use super::notes::NoteMatcher;
use super::sql::{all_rows, each_row};
use super::{Conversations, StoreError};
use crate::base::text::{one_line, shorten};

/// A turn that holds a note's words.
pub struct MatchingTurn {
    pub conversation: String,
    turn: i64,
    /// Unix time.
    pub created: i64,
}

/// A turn while its messages are being read.
struct Candidate {
    matching: MatchingTurn,
    spoken: String,
    is_quoted: bool,
    /// Who first said one of the note's passwords or numbers.
    code_from: Option<String>,
}

impl Candidate {
    fn matches(&self, matcher: &NoteMatcher) -> bool {
        let MatchingTurn {
            conversation,
            created,
            ..
        } = &self.matching;
        let has_code = match self.code_from.as_deref() {
            Some("user") => matcher.could_have_dictated(conversation, *created),
            // The model said it before any person or tool did in this turn, so it had it from the note.
            Some("assistant") => *created >= matcher.note.created,
            _ => false,
        };
        self.is_quoted
            || has_code
            || matcher.can_reach(conversation, *created) && matcher.is_told_in(&self.spoken)
    }
}

impl Conversations {
    /// The turns that dictated the note, recalled it or said it again.
    pub fn matching_turns(&self, matcher: &NoteMatcher) -> Result<Vec<MatchingTurn>, StoreError> {
        let sql = "SELECT conversation, turn, created, role, text FROM messages ORDER BY conversation, turn, id";
        self.0.with(Access::Read, |connection| {
            let mut found = Vec::new();
            let mut open = None::<Candidate>;
            let mut judge = |turn: Option<Candidate>| {
                if let Some(turn) = turn
                    && turn.matches(matcher)
                {
                    found.push(turn.matching);
                }
            };
            each_row(connection, sql, &[], &mut |row| {
                let matching = MatchingTurn {
                    conversation: row.get(0)?,
                    turn: row.get(1)?,
                    created: row.get(2)?,
                };
                judge(open.take_if(|open| open.matching.turn != matching.turn));
                let candidate = open.get_or_insert(Candidate {
                    matching,
                    spoken: String::new(),
                    is_quoted: false,
                    code_from: None,
                });
                let (role, text): (String, String) = (row.get(3)?, row.get(4)?);
                candidate.is_quoted |= matcher.is_quoted_in(&text);
                if candidate.code_from.is_none() && matcher.has_code(&text) {
                    candidate.code_from = Some(role.clone());
                }
                // Tool results are left out, since a long web page holds most of any note's words by chance.
                if role != "result" {
                    candidate.spoken.extend([&text, " "]);
                }
                Ok(())
            })?;
            judge(open);
            Ok(found)
        })
    }

    /// All that was said in that turn, on one line.
    pub fn words_of(&self, matching: &MatchingTurn) -> Result<String, StoreError> {
        let sql = "SELECT text FROM messages WHERE conversation = ? AND turn = ?";
        let texts: Vec<String> =
            self.0
                .query(sql, params![matching.conversation, matching.turn], |row| {
                    row.get(0)
                })?;
        Ok(one_line(&texts.join(" ")))
    }

    /// Deletes those turns, and the note's words in summaries and in stored answers.
    pub fn erase(
        &self,
        matcher: &NoteMatcher,
        matching_turns: &[MatchingTurn],
    ) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            for MatchingTurn { conversation, turn, .. } in matching_turns {
                delete_turn(connection, conversation, *turn)?;
                // The summary is written again from the turns that are left.
                let sql =
                    "UPDATE bookmarks SET summary = '', summarised = 0 WHERE conversation = ? AND summarised >= ?";
                connection.execute(sql, params![conversation, turn])?;
            }
            let sql = "SELECT summary FROM bookmarks WHERE conversation = ?";
            for summary in all_rows(connection, sql, &[&matcher.note.source], |row| row.get::<_, String>(0))? {
                let sql = "UPDATE bookmarks SET summary = ? WHERE conversation = ?";
                connection.execute(sql, params![matcher.cut_from(&summary), matcher.note.source])?;
            }
            erase_results(connection, matcher)?;
            erase_answers(connection, matcher)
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

/// Cuts the note from what scheduled prompts have answered, both in the record of their runs and in each schedule.
fn erase_results(connection: &Connection, matcher: &NoteMatcher) -> Result<(), StoreError> {
    let runs = format!(
        "SELECT id, text FROM schedule_runs WHERE at >= {}",
        matcher.note.created
    );
    rewrite(
        connection,
        &runs,
        "UPDATE schedule_runs SET text = ?2 WHERE id = ?1",
        &|text| matcher.cut_from_answer(text),
    )?;
    let update = "UPDATE schedules SET body = ?2 WHERE id = ?1";
    rewrite(
        connection,
        "SELECT id, body FROM schedules",
        update,
        &|body| cut_from_json(body, "/last/1", matcher),
    )
}

/// `json` with the note cut from the text at `place`, if that gives it away.
fn cut_from_json(json: &str, place: &str, matcher: &NoteMatcher) -> Option<String> {
    let mut whole: serde_json::Value = serde_json::from_str(json).ok()?;
    let text = whole.pointer_mut(place)?;
    *text = matcher.cut_from_answer(text.as_str()?)?.into();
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
    for (number, text) in changed {
        connection.execute(update, params![number, text])?;
    }
    Ok(())
}

/// Cuts the note from the stored answers to requests with an id. The answers themselves stay, so that no request is run
/// twice.
fn erase_answers(connection: &Connection, matcher: &NoteMatcher) -> Result<(), StoreError> {
    let id = matcher.note.id;
    let text = &matcher.note.text;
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
        if matcher.is_told_in(text) {
            let sql = "UPDATE recent SET value = replace(value, ?1, '…') WHERE instr(value, ?1) AND instr(key, '/')";
            connection.execute(sql, params![escaped])?;
        }
    }
    let select = "SELECT rowid, value FROM recent WHERE instr(key, '/')";
    let update = "UPDATE recent SET value = ?2 WHERE rowid = ?1";
    rewrite(connection, select, update, &|answer| {
        cut_from_json(answer, "/reply", matcher)
    })
}
