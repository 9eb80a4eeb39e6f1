//! Opens an SQLite database, which may be gzipped, without changing it.

use std::io;
use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::NamedTempFile;

use crate::{Error, file};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// Why a database cannot be read.
pub enum Failure {
    Sqlite(rusqlite::Error),
    /// The tables are not the expected ones.
    Layout(String),
    Other(Error),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Calls `read` with the database and the names of its tables. Views are left out, because a view
/// is a query, which could run for ever.
pub fn with<T>(
    path: &Path,
    read: impl FnOnce(&Connection, &[String]) -> Result<T, Failure>,
) -> Result<T, Error> {
    let unpacked = unpack(path).map_err(Error::reading(path))?;
    let query = || {
        // Locks fail on Lustre mounted without `flock`. Without them, a write-ahead log can be read
        // only in exclusive mode.
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // SQLite would take a name that begins with `file:` for a URI.
        let path = Path::new(".").join(unpacked.as_ref().map_or(path, NamedTempFile::path));
        let database = Connection::open_with_flags_and_vfs(path, flags, c"unix-none")?;
        database.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF")?;
        let list = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0";
        let tables: Result<Vec<_>, _> =
            database.prepare(list)?.query_map([], |row| row.get(0))?.collect();
        read(&database, &tables?)
    };
    query().map_err(|failure| match failure {
        Failure::Other(error) => error,
        Failure::Layout(cause) => Error::Unusable(path.into(), format!("unknown layout: {cause}")),
        Failure::Sqlite(error) => {
            let is_damaged = error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt);
            let cause = match error {
                _ if is_damaged => "the database is cut off or damaged".into(),
                rusqlite::Error::SqlInputError { msg, .. } => format!("unknown layout: {msg}"),
                other => other.to_string(),
            };
            Error::Unusable(path.into(), cause)
        }
    })
}

/// A table's name as SQL.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// SQLite needs a plain file, so a gzipped one gets a temporary copy.
fn unpack(path: &Path) -> io::Result<Option<NamedTempFile>> {
    let (mut bytes, true) = file::open(path, &())? else { return Ok(None) };
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut bytes, &mut copy).map_err(|error| match file::gzip_damage(&error) {
        Some(damage) => io::Error::other(damage),
        None => error,
    })?;
    Ok(Some(copy))
}
