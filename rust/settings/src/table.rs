//! What every table of settings has in common, and the macro that declares one.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

use crate::{Value, suggest};

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Nothing assigned it.
    Default,
    /// Nothing assigned it, and its default depends on the setting of this name.
    Follows(&'static str),
    /// A configuration file, and the line in it.
    File(PathBuf, u32),
    /// The environment variable of this name.
    Variable(String),
}

impl Origin {
    /// Whether a file or a variable named the setting.
    pub fn is_assigned(&self) -> bool {
        matches!(self, Self::File(..) | Self::Variable(_))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Follows(name) => write!(f, "follows {name}"),
            Self::File(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => f.write_str(name),
        }
    }
}

/// A value and where it came from.
#[derive(Clone, Debug)]
pub struct Setting<T> {
    /// The current value.
    pub value: T,
    /// The last thing that assigned it.
    pub origin: Origin,
}

/// One row of a table.
#[derive(Debug)]
pub struct Definition {
    /// Environment variables: the main name, then aliases. The first one that is set wins.
    pub variables: &'static [&'static str],
    /// Names in `rpl_rc.xml`; empty if it cannot be set there.
    pub keys: &'static [&'static str],
    /// The type's name in the manual.
    pub kind: &'static str,
    /// The default as a user would write it; empty for "not set".
    pub default: &'static str,
    /// Describes the default, if [`Self::default`] is not enough.
    pub unset: &'static str,
    /// What the setting does, in Markdown.
    pub description: &'static str,
    /// Its categories, separated by spaces. The first one chooses its section in the manual.
    pub categories: &'static str,
    /// The options of `rocprof` that set it, with commas between them.
    pub option: &'static str,
}

impl Definition {
    pub(crate) const BLANK: Self = Self {
        variables: &[],
        keys: &[],
        kind: "",
        default: "",
        unset: "",
        description: "",
        categories: "",
        option: "",
    };

    /// The description as plain text, for use outside the manual: links are reduced to their
    /// labels.
    pub fn plain_description(&self) -> String {
        let mut text = self.description.to_owned();
        while let Some((before, link)) = text.split_once("](")
            && let Some((before, label)) = before.rsplit_once('[')
            && let Some((_, after)) = link.split_once(')')
        {
            text = [before, label, after].concat();
        }
        text
    }
}

/// An invalid value, and where it was found.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {invalid}")]
pub struct Error {
    origin: Origin,
    invalid: InvalidValue,
}

/// Text that is not a value of some type.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found '{found}'{}", suggest::hint(found, *nearest))]
pub struct InvalidValue {
    expected: &'static str,
    found: String,
    nearest: Option<&'static str>,
}

/// A [`Setting`] of any type.
pub trait AnySetting {
    /// Parses and stores `text`. After an error, the setting is unchanged.
    fn assign(&mut self, text: &OsStr, origin: &Origin) -> Result<(), InvalidValue>;

    /// The value as a user would write it.
    fn text(&self) -> OsString;

    /// Where the value came from.
    fn origin(&self) -> &Origin;
}

impl<T: Value> AnySetting for Setting<T> {
    fn assign(&mut self, text: &OsStr, origin: &Origin) -> Result<(), InvalidValue> {
        let value = T::parse(text).ok_or_else(|| {
            let found = text.to_string_lossy().into_owned();
            let nearest = suggest::close_match(found.trim(), T::WORDS.iter().copied());
            InvalidValue { expected: T::EXPECTED, found, nearest }
        })?;
        *self = Self { value, origin: origin.clone() };
        Ok(())
    }

    fn text(&self) -> OsString {
        self.value.text()
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }
}

/// A set of settings that variables and files can assign.
pub trait Table: Default {
    /// The rows, in the order in which they were declared.
    const DEFINITIONS: &'static [Definition];

    /// The settings, in the order of [`Self::DEFINITIONS`].
    fn settings(&self) -> Vec<&dyn AnySetting>;

    /// The setting in row `row` of [`Self::DEFINITIONS`].
    fn setting_mut(&mut self, row: usize) -> &mut dyn AnySetting;

    /// Each setting with its definition.
    fn rows(&self) -> impl Iterator<Item = (&'static Definition, &dyn AnySetting)> {
        Self::DEFINITIONS.iter().zip(self.settings())
    }

    /// Assigns the setting in row `row` of [`Self::DEFINITIONS`].
    fn assign(&mut self, row: usize, text: &OsStr, origin: Origin) -> Result<(), Error> {
        let outcome = self.setting_mut(row).assign(text, &origin);
        outcome.map_err(|invalid| Error { origin, invalid })
    }

    /// Applies the variables that `lookup` finds, and returns the errors. An empty variable counts
    /// as unset.
    fn apply_variables(&mut self, lookup: impl Fn(&str) -> Option<OsString>) -> Vec<Error> {
        let errors = Self::DEFINITIONS.iter().enumerate().filter_map(|(row, definition)| {
            let (name, text) = definition.variables.iter().find_map(|&name| {
                lookup(name).filter(|text| !text.is_empty()).map(|text| (name, text))
            })?;
            self.assign(row, &text, Origin::Variable(name.into())).err()
        });
        errors.collect()
    }
}

/// Declares a struct of [`Setting`]s and its [`Table`]. Each row reads
/// `field: Type = "default", [variables], other fields of its Definition;` and its doc comment is
/// the description.
macro_rules! table {
    (
        $(#[$attribute:meta])*
        pub struct $table:ident {
            $($(#[doc = $doc:literal])+
            $field:ident: $type:ty = $default:literal, $variables:expr
                $(, $other:ident: $value:expr)*;)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub struct $table {
            $($(#[doc = $doc])+ pub $field: $crate::Setting<$type>,)+
        }

        impl Default for $table {
            fn default() -> Self {
                Self { $($field: $crate::table::initial($default),)+ }
            }
        }

        impl $crate::Table for $table {
            #[allow(clippy::needless_update, reason = "a row may give every field")]
            const DEFINITIONS: &'static [$crate::Definition] = &[$($crate::Definition {
                variables: &$variables,
                kind: <$type as $crate::Value>::KIND,
                default: $default,
                description: concat!($($doc),+).trim_ascii(),
                $($other: $value,)*
                ..$crate::Definition::BLANK
            },)+];

            fn settings(&self) -> Vec<&dyn $crate::AnySetting> {
                vec![$(&self.$field),+]
            }

            fn setting_mut(&mut self, row: usize) -> &mut dyn $crate::AnySetting {
                [$(&mut self.$field as &mut dyn $crate::AnySetting),+][row]
            }
        }
    };
}
pub(crate) use table;

pub(crate) fn initial<T: Value>(default: &str) -> Setting<T> {
    Setting { value: T::parse(default.as_ref()).expect("a valid default"), origin: Origin::Default }
}
