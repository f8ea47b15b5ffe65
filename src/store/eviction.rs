//! Making room in a table that several senders share.

use rusqlite::Connection;

use super::StoreError;
use super::sql::each_row;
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
    let mut shares = Shares::default();
    let mut numbers = Vec::new();
    each(&mut |_, sender, size| shares.add(sender, size))?;
    let mut eviction = shares.evict(excess);
    each(&mut |number, sender, size| {
        if eviction.takes(sender, size) {
            numbers.push(number);
        }
    })?;
    let mut delete = connection.prepare(delete)?;
    for number in numbers {
        delete.execute([number])?;
    }
    Ok(())
}
