//! Which notes a call may touch. It is applied before any ranking, so that other people's notes take no places.

use super::{Category, Note};

/// Whose notes a call may see. A note is either shared or belongs to one conversation.
#[derive(Clone, Debug)]
pub enum Scope {
    /// All notes, for the owner's commands.
    Any,
    /// The shared notes, and this conversation's.
    SeenBy(String),
    /// This conversation's notes alone, or with an empty name the shared notes alone.
    Only(String),
}

/// The conditions that a note must meet. One that is `None` or empty admits every note.
#[derive(Clone, Debug)]
pub struct Filter {
    pub scope: Scope,
    pub category: Option<Category>,
    pub without: Vec<Category>,
    /// `None` admits notes in the archive and outside it.
    pub archived: Option<bool>,
    /// Made at or after this Unix time.
    pub since: Option<i64>,
    /// With a lower id.
    pub before: Option<i64>,
    /// With a higher id.
    pub after: Option<i64>,
    pub ids: Option<Vec<i64>>,
}

impl Filter {
    /// Every category, outside the archive.
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            archived: Some(false),
            ..Self::everything()
        }
    }

    pub fn everything() -> Self {
        Self {
            scope: Scope::Any,
            category: None,
            without: Vec::new(),
            archived: None,
            since: None,
            before: None,
            after: None,
            ids: None,
        }
    }

    /// Whether it admits every note that has no scope and is not archived. A conversation entry always has a scope.
    pub(super) fn admits_all_shared(&self) -> bool {
        !matches!(self.scope, Scope::Only(ref scope) if !scope.is_empty())
            && self.archived != Some(true)
            && self
                .without
                .iter()
                .all(|category| *category == Category::Conversation)
            && self.category.is_none()
            && self.ids.is_none()
            && self.since.or(self.before).or(self.after).is_none()
    }

    pub fn admits(&self, note: &Note) -> bool {
        let in_scope = match &self.scope {
            Scope::Any => true,
            Scope::SeenBy(scope) => note.scope.is_empty() || note.scope == *scope,
            Scope::Only(scope) => note.scope == *scope,
        };
        in_scope
            && self
                .category
                .as_ref()
                .is_none_or(|category| note.category == *category)
            && !self.without.contains(&note.category)
            && self
                .archived
                .is_none_or(|archived| note.archived == archived)
            && self.since.is_none_or(|time| note.created >= time)
            && self.before.is_none_or(|id| note.id < id)
            && self.after.is_none_or(|id| note.id > id)
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&note.id))
    }

    /// A condition that SQLite and PostgreSQL both read, and the values of its `$1`, `$2` and so on.
    pub fn to_sql(&self) -> (String, Vec<&str>) {
        let mut texts = Vec::new();
        match &self.scope {
            Scope::Any => {}
            Scope::SeenBy(scope) => texts.push(("scope IN ('', ", scope.as_str())),
            Scope::Only(scope) => texts.push(("scope = (", scope)),
        }
        texts.extend(
            self.category
                .iter()
                .map(|category| ("category = (", category.name())),
        );
        texts.extend(
            self.without
                .iter()
                .map(|category| ("category <> (", category.name())),
        );
        let mut sql = String::from("1 = 1");
        let mut values = Vec::new();
        for (test, value) in texts {
            values.push(value);
            sql += &format!(" AND {test}${})", values.len());
        }
        let archived = self.archived.map(i64::from);
        for (test, number) in [
            ("archived =", archived),
            ("created >=", self.since),
            ("id <", self.before),
            ("id >", self.after),
        ] {
            sql.extend(number.map(|number| format!(" AND {test} {number}")));
        }
        sql.extend(
            self.ids
                .as_ref()
                .map(|ids| format!(" AND id IN {}", Self::sql_list(ids))),
        );
        (sql, values)
    }

    /// `(0,3,7)`. The 0, which no note has, keeps an empty list valid.
    pub fn sql_list(ids: &[i64]) -> String {
        let mut list = String::from("(0");
        list.extend(ids.iter().map(|id| format!(",{id}")));
        list + ")"
    }
}
