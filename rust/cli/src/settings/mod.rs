//! `rocprof-rs settings`: lists, checks and saves the settings that a program started here gets.

mod libraries;
mod listing;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use log::{Level, info, log};
use regex::bytes::RegexBuilder;
use rocprof_settings::regions::{Flavour, Format, Severity};
use rocprof_settings::{Origin, suggest};

use crate::terminal::print;
use libraries::{Libraries, Library, Row};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only settings with a name that this regular expression matches, in any letter case. With
    /// --descriptions, those are searched too.
    pattern: Option<String>,
    /// Only the settings of these libraries.
    #[arg(short, long, value_delimiter = ',')]
    library: Vec<Library>,
    /// Only settings in these categories.
    #[arg(short, long, value_delimiter = ',')]
    category: Vec<String>,
    /// Only settings that are not at their default.
    #[arg(long)]
    changed: bool,
    /// Also describe each setting.
    #[arg(short, long)]
    descriptions: bool,
    /// Print Markdown tables.
    #[arg(short = 'M', long)]
    markdown: bool,
    /// Print the categories instead of the settings.
    #[arg(long, conflicts_with_all = ["write", "check"])]
    list_categories: bool,
    /// Read this file of region settings in place of those of OMNITRACE_CONFIG_FILE. Repeatable.
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Use the names and defaults of librocprof-sys-user.so, not those of libomnitrace-user.so.
    #[arg(long)]
    rocprof_sys: bool,
    /// Write a configuration file: the tool library's for .xml, otherwise the region library's, as
    /// JSON for .json and as text for any other name.
    ///
    /// The file has the chosen settings, and loads back. The text form lists defaults as comments,
    /// with their descriptions. Nothing is written while a setting has a mistake.
    #[arg(short = 'G', long, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Replace that file if it exists.
    #[arg(long, requires = "write")]
    force: bool,
    /// Print only what is wrong or has no effect, and fail if something is wrong.
    ///
    /// A bad value, a misspelt name or an unreadable file gives status 1, so run this before a long
    /// job.
    #[arg(long, conflicts_with = "write")]
    check: bool,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let flavour = if self.rocprof_sys { Flavour::RocprofSys } else { Flavour::Omnitrace };
        let libraries = Libraries::load(flavour, &self.config)?;
        let rows = self.choose(libraries.rows())?;
        let mut has_errors = false;
        for notice in libraries.notices(|library| self.wants(library)) {
            let is_mistake = notice.severity == Severity::Mistake;
            log!(if is_mistake { Level::Warn } else { Level::Info }, "{}", notice.text);
            has_errors |= is_mistake;
        }
        if self.check {
            return Ok(if has_errors { ExitCode::FAILURE } else { ExitCode::SUCCESS });
        }
        ensure!(!rows.is_empty() || self.changed, "no setting matches");
        if let Some(path) = &self.write {
            // The new file would omit the invalid lines, and might overwrite the file that has
            // them.
            ensure!(!has_errors, "{} is not written; fix the settings first", path.display());
            self.save(path, &libraries, &rows)?;
            return Ok(ExitCode::SUCCESS);
        }
        let text = if self.list_categories {
            categories(&rows).into_iter().flat_map(|name| [name, "\n"]).collect()
        } else {
            listing::tables(&rows, self.descriptions, self.markdown)
        };
        print(&text).map(|()| ExitCode::SUCCESS)
    }

    fn wants(&self, library: Library) -> bool {
        self.library.is_empty() || self.library.contains(&library)
    }

    fn choose(&self, mut rows: Vec<Row>) -> anyhow::Result<Vec<Row>> {
        let known = categories(&rows);
        let wanted: Vec<String> =
            self.category.iter().map(|name| name.to_ascii_lowercase().replace('-', "_")).collect();
        if let Some(name) = wanted.iter().find(|name| !known.contains(name.as_str())) {
            bail!("'{name}' is not a category{}", suggest::hint(name, known));
        }
        let pattern = RegexBuilder::new(self.pattern.as_deref().unwrap_or_default())
            .unicode(false)
            .case_insensitive(true)
            .build()
            .map_err(|error| anyhow::anyhow!(last_line(&error.to_string())))
            .context("the pattern is not a regular expression")?;
        rows.retain(|row| {
            let mut texts = row.all_names();
            texts.extend(self.descriptions.then(|| row.definition.plain_description()));
            let mut categories = row.definition.categories.split(' ');
            self.wants(row.library)
                && (!self.changed || row.origin != Origin::Default)
                && (wanted.is_empty() || categories.any(|name| wanted.iter().any(|w| w == name)))
                && texts.iter().any(|text| pattern.is_match(text.as_bytes()))
        });
        Ok(rows)
    }

    fn save(&self, path: &Path, libraries: &Libraries, rows: &[Row]) -> anyhow::Result<()> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let owner = if extension == "xml" { Library::Tool } else { Library::Regions };
        let rows: Vec<&Row> = rows.iter().filter(|row| row.library == owner).collect();
        ensure!(
            !rows.is_empty() || (self.changed && self.wants(owner)),
            "{} would be a file of {}, but none of its settings is chosen",
            path.display(),
            owner.title()
        );
        let text = if owner == Library::Tool {
            rc_file(&rows)
        } else {
            let format = if extension == "json" { Format::Json } else { Format::Text };
            libraries.regions.to_file(format, |definition| {
                rows.iter().any(|row| row.definition.variables == definition.variables)
            })?
        };
        let file = if self.force { File::create(path) } else { File::create_new(path) };
        match file.and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                bail!("{} exists; --force replaces it", path.display())
            }
            outcome => outcome.with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

fn categories(rows: &[Row]) -> BTreeSet<&'static str> {
    rows.iter().flat_map(|row| row.definition.categories.split(' ')).collect()
}

/// The last line of a `regex` error, which is its message without the annotated pattern.
fn last_line(error: &str) -> String {
    error.lines().last().unwrap_or_default().trim_start_matches("error: ").into()
}

/// Writes an `rpl_rc.xml`. No setting with a key takes free text, so no value needs escaping.
fn rc_file(rows: &[&Row]) -> String {
    let mut file = String::from("<defaults\n");
    for row in rows.iter().filter(|row| row.origin != Origin::Default) {
        match row.definition.keys.first() {
            Some(key) => file += &format!("  {key}=\"{}\"\n", row.value),
            None => info!("{} is left out: it has no key", row.name()),
        }
    }
    file + "></defaults>\n"
}
