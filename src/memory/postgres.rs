//! Notes in PostgreSQL 14 or later, which several nodes can share. It needs no extension.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::bm25::Bm25;
use super::remote::{NodeScoped, add_cosine, decode, encode, key_of, shortlist};
use super::{Category, Filter, Note, NoteBackend};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::base::text::one_line;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::net::postgres::{PostgresConnection, PostgresError, PostgresLogin, Row};
use crate::store::StoreError;
use crate::store::notes::{
    EmbeddingModel, ListFrom, NoteScore, PAGE, QueryVector, Stemmer, Vector, VectorStore,
};

const EXAMPLE: &str = "postgres://pinward@192.168.1.5/pinward";
const COLUMNS: &str = "id, text, source, created, category, scope, archived";
/// A router may have forgotten a connection that has been quiet for longer, and using it would cost a timeout.
const STALE: Duration = Duration::from_secs(60);
/// The server picks this many by the signs of their vectors, and their cosines are worked out here.
const NEAREST: usize = 256;
/// The most that it picks, however many are asked for, since an answer has a limit on its size.
const MOST_NEAREST: usize = 2048;

/// Makes the tables. It looks for them before it takes the lock, so that a user who may not create tables can use those
/// that are there.
const SCHEMA: &str = "DO $$ BEGIN IF to_regclass('pinward_vectors') IS NULL THEN
    PERFORM pg_advisory_xact_lock(hashtext('pinward'));
    CREATE TABLE IF NOT EXISTS pinward_notes (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, text text NOT NULL, source text NOT NULL,
        created bigint NOT NULL, category text NOT NULL, scope text NOT NULL, archived int NOT NULL,
        terms text[] NOT NULL, digest bytea NOT NULL UNIQUE);
    CREATE INDEX IF NOT EXISTS pinward_terms ON pinward_notes USING gin (terms);
    CREATE TABLE IF NOT EXISTS pinward_models (
        model bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, probe text NOT NULL);
    CREATE TABLE IF NOT EXISTS pinward_vectors (
        id bigint REFERENCES pinward_notes ON DELETE CASCADE, model bigint REFERENCES pinward_models ON DELETE CASCADE,
        signs varbit NOT NULL, vector text NOT NULL, PRIMARY KEY (id, model));
END IF; END $$";

const INSERT: &str =
    "INSERT INTO pinward_notes AS old (text, scope, category, source, created, archived, terms, digest)
    VALUES ($1::text, $2::text, $3::text, $4, $5, $6, string_to_array($7, ' '),
            sha256(convert_to(json_build_array($1::text, $2::text, $3::text)::text, 'UTF8')))
    ON CONFLICT (digest) DO UPDATE SET archived = least(old.archived, excluded.archived)";

struct Postgres {
    login: PostgresLogin,
    /// The idle connection, with the time of its last use.
    connection: Mutex<Option<(PostgresConnection, Moment)>>,
}

pub fn read(keys: &Section, home: &Home, node: &str) -> Result<Arc<dyn NoteBackend>, ConfigError> {
    keys.allow(&["url", "password", "tls", "ca_file", "timeout"])?;
    let url = keys.text("url")?.ok_or_else(|| {
        keys.error(
            "url",
            format!("is missing; add one like url = \"{EXAMPLE}\""),
        )
    })?;
    let (url, options) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
    let mut address = Address::parse(url, &["postgres", "postgresql"], EXAMPLE)
        .map_err(|it| keys.error("url", it))?;
    if address.user.as_ref().is_none_or(|user| user.contains('\0')) {
        return Err(keys.error("url", format!("needs a user, like \"{EXAMPLE}\"")));
    }
    address.password = keys
        .text("password")?
        .and_then(Secret::new)
        .or(address.password);
    let ca_file = keys.text("ca_file")?.map(|name| home.file(name));
    let tls = wants_tls(&address, options, ca_file.is_some()).ok_or_else(|| {
        keys.error(
            "url",
            "takes no option but sslmode; remove what follows the ?",
        )
    })?;
    let tls = keys.flag("tls")?.unwrap_or(tls);
    let timeout = keys.duration("timeout")?.unwrap_or(Duration::from_secs(5));
    Ok(NodeScoped::wrap(
        node,
        Box::new(Postgres {
            login: PostgresLogin {
                address,
                tls,
                ca_file,
                timeout,
            },
            connection: Mutex::default(),
        }),
    ))
}

/// Whether to use TLS when the key `tls` is not given. `None` if the URL's `options` are not known.
fn wants_tls(address: &Address, options: &str, has_authority: bool) -> Option<bool> {
    let stays_on_the_board =
        address.host == "localhost" || address.ip().is_some_and(|ip| ip.is_loopback());
    match options {
        "" | "sslmode=prefer" => Some(has_authority || !stays_on_the_board),
        "sslmode=disable" => Some(false),
        "sslmode=require" | "sslmode=verify-ca" | "sslmode=verify-full" => Some(true),
        _ => None,
    }
}

fn cell(row: &Row, column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}

fn number(row: &Row, column: usize) -> i64 {
    cell(row, column).parse().unwrap_or(0)
}

fn note(row: &Row) -> Note {
    Note {
        id: number(row, 0),
        text: cell(row, 1).into(),
        source: cell(row, 2).into(),
        created: number(row, 3),
        category: Category::saved(cell(row, 4)),
        scope: cell(row, 5).into(),
        archived: number(row, 6) != 0,
    }
}

/// One bit for each dimension, by which the server can find near vectors with no extension.
fn signs(vector: &Vector) -> String {
    vector
        .parts()
        .map(|part| if part > 0 { '1' } else { '0' })
        .collect()
}

type Work<'a> = &'a dyn Fn(&mut PostgresConnection) -> Result<Vec<Row>, PostgresError>;

impl Postgres {
    /// `work` is run again if a connection from earlier turns out to be dead, so it must be safe to repeat.
    fn run(&self, work: Work) -> Result<Vec<Row>, StoreError> {
        // Taken out, so that a call that hangs holds up no other.
        let kept = lock(&self.connection)
            .take()
            .filter(|(_, used)| Moment::now() < *used + STALE);
        let using = |mut connection: PostgresConnection| {
            let rows = work(&mut connection)?;
            *lock(&self.connection) = Some((connection, Moment::now()));
            Ok(rows)
        };
        let result = match kept.map(|(connection, _)| using(connection)) {
            None | Some(Err(PostgresError::Broken(_))) => {
                self.login.connect().and_then(|mut connection| {
                    connection
                        .query(SCHEMA, &[])
                        .and_then(|_| using(connection))
                })
            }
            Some(result) => result,
        };
        result.map_err(|error| {
            let (silent, cause) = match error {
                PostgresError::TimedOut => (
                    true,
                    "it does not answer in time; check it and the network".into(),
                ),
                PostgresError::Broken(cause) => (
                    false,
                    format!("{cause}; start it, or check memory.postgres.url"),
                ),
                PostgresError::Refused(cause) => (false, cause),
            };
            StoreError::Elsewhere {
                reason: format!(
                    "PostgreSQL at {} fails: {}",
                    self.login.address,
                    one_line(&cause)
                ),
                silent,
            }
        })
    }

    fn query(&self, sql: &str, values: &[&str]) -> Result<Vec<Row>, StoreError> {
        self.run(&|connection| connection.query(sql, values))
    }

    /// Runs `sql` for each set of values, all in one transaction.
    fn each(&self, sql: &str, sets: &[Vec<String>]) -> Result<Vec<Row>, StoreError> {
        self.run(&|connection| {
            let mut rows = connection.query("BEGIN", &[])?;
            for values in sets {
                rows.extend(
                    connection
                        .query(sql, &values.iter().map(String::as_str).collect::<Vec<_>>())?,
                );
            }
            connection.query("COMMIT", &[]).map(|_| rows)
        })
    }

    fn count_where(&self, condition: &str, values: &[&str]) -> Result<usize, StoreError> {
        let rows = self.query(
            &format!("SELECT count(*) FROM pinward_notes WHERE {condition}"),
            values,
        )?;
        Ok(rows.first().map_or(0, |row| number(row, 0) as usize))
    }

    fn list_where(
        &self,
        condition: &str,
        values: &[&str],
        end: ListFrom,
        most: usize,
    ) -> Result<Vec<Note>, StoreError> {
        let (order, test) = if end == ListFrom::Newest {
            ("DESC", "<")
        } else {
            ("", ">")
        };
        let mut notes = Vec::<Note>::new();
        let mut beyond = String::new();
        while notes.len() < most {
            let wanted = PAGE.min(most - notes.len());
            let sql = format!(
                "SELECT {COLUMNS} FROM pinward_notes WHERE ({condition}){beyond} ORDER BY id {order} LIMIT {wanted}"
            );
            let page = self.query(&sql, values)?;
            notes.extend(page.iter().map(note));
            match notes.last().filter(|_| page.len() == wanted) {
                Some(last) => beyond = format!(" AND id {test} {}", last.id),
                None => break,
            }
        }
        if end == ListFrom::Newest {
            notes.reverse();
        }
        Ok(notes)
    }

    fn models(&self) -> Result<Vec<(i64, EmbeddingModel)>, StoreError> {
        let rows = self.query(
            "SELECT model, name, probe FROM pinward_models ORDER BY model",
            &[],
        )?;
        Ok(rows
            .iter()
            .map(|row| {
                (
                    number(row, 0),
                    EmbeddingModel {
                        name: cell(row, 1).into(),
                        probe: decode(cell(row, 2)),
                    },
                )
            })
            .collect())
    }

    /// An SQL condition for the notes that have no vector from `model`, or none at all if the model is not known.
    fn lacking(&self, model: Option<&EmbeddingModel>) -> Result<String, StoreError> {
        let key = match model {
            Some(model) => key_of(model, &self.models()?).unwrap_or(0).to_string(),
            None => "model".into(),
        };
        Ok(format!(
            "NOT EXISTS (SELECT FROM pinward_vectors v WHERE v.id = pinward_notes.id AND model = {key})"
        ))
    }
}

impl NoteBackend for Postgres {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        let stemmer = Stemmer::new()?;
        let mut sets = Vec::new();
        for note in notes {
            let (text, scope, category) = note.key();
            let terms = stemmer.of_note(&note.text)?.join(" ");
            let created = note.created.to_string();
            let archived = u8::from(note.archived).to_string();
            sets.push(
                [
                    text,
                    scope,
                    category,
                    &note.source,
                    &created,
                    &archived,
                    &terms,
                ]
                .map(String::from)
                .into(),
            );
        }
        Ok(self
            .each(&format!("{INSERT} RETURNING {COLUMNS}"), &sets)?
            .iter()
            .map(note)
            .collect())
    }

    fn search(
        &self,
        query: &str,
        meaning: Option<&QueryVector>,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        let stems = Stemmer::new()?.of_query(query)?;
        let (condition, values) = filter.to_sql();
        let last = values.len() + 1;
        let admitted = format!("FROM pinward_notes WHERE {condition}");
        let wanted = format!("string_to_array(${last}, ' ')");
        let best = most.max(NEAREST);
        // Those with the most of the words, and the newest with each, so that a common word cannot crowd out a rare one.
        let sql = format!(
            "SELECT id, array_to_string(terms, ' ') FROM pinward_notes WHERE id IN (
                (SELECT id {admitted} AND terms && {wanted}
                 ORDER BY (SELECT count(*) FROM unnest({wanted}) AS word WHERE word = ANY(terms)) DESC, id DESC LIMIT {best})
                UNION SELECT id FROM unnest({wanted}) AS word,
                LATERAL (SELECT id {admitted} AND terms @> ARRAY[word] ORDER BY id DESC LIMIT 32) AS newest)"
        );
        let mut ranking = Bm25::new(&stems);
        for row in self.query(&sql, &[values.as_slice(), &[&stems.join(" ")]].concat())? {
            ranking.add(
                number(&row, 0),
                &cell(&row, 1).split(' ').map(String::from).collect(),
            );
        }
        let mut found = ranking.finish(self.count(filter)?);
        let Some(meaning) = meaning else {
            return Ok(found);
        };
        let Some(key) = key_of(&meaning.model, &self.models()?) else {
            return Ok(found);
        };
        let listed = Filter::sql_list(&shortlist(&mut found, most));
        let nearest = most.clamp(NEAREST, MOST_NEAREST);
        let vectors = format!("SELECT id, vector FROM pinward_vectors WHERE model = {key}");
        let sql = format!(
            "({vectors} AND id IN (SELECT id {admitted}) ORDER BY bit_count(signs # ${last}::varbit), id DESC LIMIT {nearest})
             UNION {vectors} AND id IN {listed}"
        );
        for row in self.query(
            &sql,
            &[values.as_slice(), &[&signs(&meaning.vector)]].concat(),
        )? {
            add_cosine(
                &mut found,
                number(&row, 0),
                meaning.cosine(&decode(cell(&row, 1)).0),
            );
        }
        Ok(found)
    }

    fn list(&self, filter: &Filter, end: ListFrom, most: usize) -> Result<Vec<Note>, StoreError> {
        let (condition, values) = filter.to_sql();
        self.list_where(&condition, &values, end, most)
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError> {
        let (condition, values) = filter.to_sql();
        self.count_where(&condition, &values)
    }

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError> {
        let archived = u8::from(archived);
        let ids = Filter::sql_list(ids);
        self.query(
            &format!("UPDATE pinward_notes SET archived = {archived} WHERE id IN {ids}"),
            &[],
        )
        .map(drop)
    }

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError> {
        self.query(
            &format!(
                "DELETE FROM pinward_notes WHERE id IN {}",
                Filter::sql_list(ids)
            ),
            &[],
        )
        .map(drop)
    }

    fn vectors(&self) -> Option<&dyn VectorStore> {
        Some(self)
    }
}

impl VectorStore for Postgres {
    fn unembedded(&self, model: &EmbeddingModel, most: usize) -> Result<Vec<Note>, StoreError> {
        self.list_where(&self.lacking(Some(model))?, &[], ListFrom::Newest, most)
    }

    fn waiting(&self, model: Option<&EmbeddingModel>) -> Result<usize, StoreError> {
        self.count_where(&self.lacking(model)?, &[])
    }

    fn attach(
        &self,
        model: &EmbeddingModel,
        vectors: &[(Note, Vector)],
    ) -> Result<bool, StoreError> {
        let known = self.models()?;
        let (key, follows_another) = match key_of(model, &known) {
            Some(key) => (key, false),
            None => {
                let sql =
                    "INSERT INTO pinward_models (name, probe) VALUES ($1, $2) RETURNING model";
                let rows = self.query(sql, &[&model.name, &encode(&model.probe)])?;
                (
                    rows.first().map_or(0, |row| number(row, 0)),
                    !known.is_empty(),
                )
            }
        };
        let sql = format!(
            "INSERT INTO pinward_vectors SELECT id, {key}, $2::varbit, $3 FROM pinward_notes WHERE id = $1 ON CONFLICT DO NOTHING"
        );
        let sets = vectors
            .iter()
            .map(|(note, vector)| vec![note.id.to_string(), signs(vector), encode(vector)]);
        self.each(&sql, &sets.collect::<Vec<_>>())
            .map(|_| follows_another)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_leave_the_board_only_under_tls_unless_that_is_turned_off() {
        let tls = |host: &str, options| {
            wants_tls(
                &Address::parse(&format!("postgres://a@{host}/b"), &["postgres"], EXAMPLE).unwrap(),
                options,
                false,
            )
        };
        for host in [
            "192.168.1.5",
            "10.0.0.2",
            "[fd00::1]",
            "nas",
            "nas.local",
            "db.example.org",
        ] {
            assert_eq!(
                ["", "sslmode=prefer", "sslmode=disable"].map(|it| tls(host, it)),
                [true, true, false].map(Some)
            );
        }
        for host in ["127.0.0.1", "[::1]", "localhost"] {
            assert_eq!(
                [tls(host, ""), tls(host, "sslmode=require")],
                [Some(false), Some(true)]
            );
        }
    }
}
