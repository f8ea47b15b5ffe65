//! Making room in a table that several senders share.

use rusqlite::Connection;

use super::StoreError;
use super::database::each_row;
use crate::base::shares::Shares;

/// Deletes at least `excess`, from whoever has the most. `select` gives each item's number, sender and size, oldest first,
/// and `delete` takes such a number.
pub(super) fn evict(
    connection: &Connection,
    select: &str,
    delete: &str,
    excess: usize,
) -> Result<(), StoreError> {
    if excess == 0 {
        return Ok(());
    }
    let each = |visit: &mut dyn FnMut(i64, &str, usize)| {
        each_row(connection, select, &[], &mut |row| {
            visit(
                row.get(0)?,
                &row.get::<_, String>(1)?,
                row.get::<_, u32>(2)? as usize,
            );
            Ok(())
        })
    };
    let (mut shares, mut numbers) = (Shares::default(), Vec::new());
    each(&mut |_, sender, size| shares.add(sender, size))?;
    let mut eviction = shares.evict(excess);
    each(&mut |number, sender, size| {
        numbers.extend(eviction.takes(sender, size).then_some(number))
    })?;
    let mut delete = connection.prepare(delete)?;
    numbers
        .iter()
        .try_for_each(|number| Ok(delete.execute([number]).map(drop)?))
}

/// The number that a query gives, such as a count.
pub(super) fn measure(connection: &Connection, sql: &str) -> Result<usize, StoreError> {
    Ok(
        usize::try_from(connection.query_row(sql, [], |row| row.get::<_, i64>(0))?)
            .unwrap_or(usize::MAX),
    )
}
