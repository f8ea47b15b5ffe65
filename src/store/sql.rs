//! Small helpers for running queries on an open connection.

use rusqlite::{Connection, Row, ToSql};

use super::StoreError;

/// The values of a statement's parameters.
pub(super) type Values<'a> = &'a [&'a dyn ToSql];
/// Turns one row into a value.
pub(super) type ReadRow<T> = fn(&Row) -> rusqlite::Result<T>;

pub(super) fn all_rows<T>(
    connection: &Connection,
    sql: &str,
    values: Values,
    read: ReadRow<T>,
) -> Result<Vec<T>, StoreError> {
    let mut all = Vec::new();
    each_row(connection, sql, values, &mut |row| {
        all.push(read(row)?);
        Ok(())
    })?;
    Ok(all)
}

/// Calls `visit` for each row of a query. It is not generic, so that the binary holds one copy of it.
pub(super) fn each_row(
    connection: &Connection,
    sql: &str,
    values: Values,
    visit: &mut dyn FnMut(&Row) -> rusqlite::Result<()>,
) -> Result<(), StoreError> {
    let mut statement = connection.prepare(sql)?;
    let mut rows = statement.query(values)?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

/// The size of the database, in bytes.
pub(super) fn size(connection: &Connection) -> Result<i64, StoreError> {
    let number = |sql| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
    Ok(number("PRAGMA page_count")? * number("PRAGMA page_size")?)
}

/// Runs SQLite's own check for damage.
pub(super) fn quick_check(connection: &Connection) -> Result<(), StoreError> {
    let verdict = all_rows(connection, "PRAGMA quick_check(1)", &[], |row| {
        row.get::<_, String>(0)
    })?;
    if verdict == ["ok"] {
        Ok(())
    } else {
        Err(StoreError::Damaged)
    }
}

/// The number that a query gives, such as a count.
pub(super) fn measure(connection: &Connection, sql: &str) -> Result<usize, StoreError> {
    let number: i64 = connection.query_row(sql, [], |row| row.get(0))?;
    Ok(usize::try_from(number).unwrap_or(usize::MAX))
}
