//! What every table of settings has in common, and the macro that declares one.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Nothing assigned it.
    Default,
    /// A configuration file, and the line in it.
    File(PathBuf, u32),
    /// The environment variable of this name.
    Variable(&'static str),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => f.write_str(name),
        }
    }
}

/// A value and where it came from.
#[derive(Clone, Debug)]
pub struct Setting<T> {
    /// The value in force.
    pub value: T,
    /// The last thing that assigned it.
    pub origin: Origin,
}

/// One row of a table.
#[derive(Debug)]
pub struct Definition {
    /// Environment variables: the main name, then aliases. The first one that is set wins.
    pub variables: &'static [&'static str],
    /// Names in a configuration file; empty if it cannot be set there.
    pub keys: &'static [&'static str],
    /// The default as a user would write it; empty for "not set".
    pub default: &'static str,
    /// What the setting does.
    pub description: &'static str,
}

/// Why an assignment was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not a value of the setting's type.
    #[error("{origin}: expected {expected}, found '{found}'")]
    BadValue {
        /// Where the text stands.
        origin: Origin,
        /// The forms that the setting takes.
        expected: &'static str,
        /// The text.
        found: String,
    },
    /// A file names a setting that the table does not have.
    #[error("{origin}: '{key}' is not a setting")]
    UnknownKey {
        /// Where the key stands.
        origin: Origin,
        /// The key.
        key: String,
    },
}

/// A set of settings that variables and files can assign.
pub trait Table: Default {
    /// The rows, in the order in which they were declared.
    const DEFINITIONS: &'static [Definition];

    /// Assigns the setting in row `row` of [`Self::DEFINITIONS`].
    fn assign(&mut self, row: usize, text: &OsStr, origin: Origin) -> Result<(), Error>;

    /// Each row's value, for display, and its origin.
    fn values(&self) -> Vec<(String, &Origin)>;

    /// Applies one `key=value` of a file. Letter case, and `_` for `-`, make no difference.
    fn apply_key(&mut self, key: &str, value: &str, path: &Path, line: u32) -> Result<(), Error> {
        let origin = Origin::File(path.into(), line);
        let wanted = key.to_ascii_lowercase().replace('_', "-");
        let has_key = |definition: &Definition| definition.keys.contains(&wanted.as_str());
        match Self::DEFINITIONS.iter().position(has_key) {
            Some(_) if value.trim().is_empty() => Ok(()),
            Some(row) => self.assign(row, value.as_ref(), origin),
            None => Err(Error::UnknownKey { origin, key: key.into() }),
        }
    }

    /// Applies the environment, as `lookup` gives it. An empty variable counts as unset.
    fn apply_variables(&mut self, lookup: impl Fn(&str) -> Option<OsString>) -> Result<(), Error> {
        for (row, definition) in Self::DEFINITIONS.iter().enumerate() {
            let set = definition.variables.iter().find_map(|&name| {
                lookup(name).filter(|text| !text.is_empty()).map(|text| (name, text))
            });
            if let Some((name, text)) = set {
                self.assign(row, &text, Origin::Variable(name))?;
            }
        }
        Ok(())
    }
}

/// Declares a struct of [`Setting`]s and its [`Table`]. Each row reads
/// `field: Type = "default", [variables], [file keys];` and its doc comment is the description.
macro_rules! table {
    (
        $(#[$attribute:meta])*
        pub struct $table:ident {
            $($(#[doc = $doc:literal])+
            $field:ident: $type:ty = $default:literal, $variables:expr, $keys:expr;)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub struct $table {
            $($(#[doc = $doc])+ pub $field: $crate::Setting<$type>,)+
        }

        impl Default for $table {
            fn default() -> Self {
                Self {
                    $($field: $crate::Setting {
                        value: $crate::Value::parse($default.as_ref()).expect("a valid default"),
                        origin: $crate::Origin::Default,
                    },)+
                }
            }
        }

        impl $crate::Table for $table {
            const DEFINITIONS: &'static [$crate::Definition] = &[$($crate::Definition {
                variables: &$variables,
                keys: &$keys,
                default: $default,
                description: concat!($($doc),+).trim_ascii(),
            },)+];

            fn assign(
                &mut self,
                row: usize,
                text: &std::ffi::OsStr,
                origin: $crate::Origin,
            ) -> Result<(), $crate::Error> {
                [$(&mut self.$field as &mut dyn $crate::table::Assign),+][row].assign(text, origin)
            }

            fn values(&self) -> Vec<(String, &$crate::Origin)> {
                vec![$((format!("{:?}", self.$field.value), &self.$field.origin)),+]
            }
        }
    };
}
pub(crate) use table;

/// A [`Setting`] of any type.
pub(crate) trait Assign {
    fn assign(&mut self, text: &OsStr, origin: Origin) -> Result<(), Error>;
}

impl<T: crate::Value> Assign for Setting<T> {
    fn assign(&mut self, text: &OsStr, origin: Origin) -> Result<(), Error> {
        let Some(value) = T::parse(text) else {
            let found = text.to_string_lossy().into_owned();
            return Err(Error::BadValue { origin, expected: T::EXPECTED, found });
        };
        *self = Self { value, origin };
        Ok(())
    }
}
