//! Takes the names of the user and the machine out of messages, because the table is meant to be
//! published.

use std::env;

use regex::{Captures, Regex};
use rocprof_guest::identity::host_name;

/// Paths that are the same for everybody.
const PUBLIC_FOLDERS: [&str; 5] = ["/dev/", "/sys/", "/proc/", "/opt/rocm", "/usr/lib"];

pub struct Anonymiser {
    home: Option<String>,
    /// Each name, with what replaces it.
    names: Vec<(String, &'static str)>,
}

impl Anonymiser {
    pub fn for_this_process() -> Self {
        let host = host_name();
        let short_host = host.split('.').next().unwrap_or_default().to_owned();
        let users = ["USER", "LOGNAME", "SUDO_USER"].into_iter().filter_map(|it| env::var(it).ok());
        let names = [(host, "HOST"), (short_host, "HOST")].into_iter();
        let names = names.chain(users.map(|user| (user, "USER")));
        Self {
            home: env::var("HOME").ok().filter(|home| home.len() > 1),
            names: names.filter(|(name, _)| !name.is_empty()).collect(),
        }
    }

    /// A site's folders are often named after users and projects, so a path keeps only its last part.
    pub fn apply(&self, message: &str) -> String {
        // The home folder's name may have a space, which ends other paths.
        let message =
            self.home.as_ref().map_or(message.into(), |it| message.replace(it, "/home/HOME"));
        let path = Regex::new(r#"(^|[ '"(=:])(/[^ '":]*/)"#);
        let shorten =
            |found: &Captures| match PUBLIC_FOLDERS.iter().any(|it| found[2].starts_with(it)) {
                true => found[0].to_owned(),
                false => format!("{}.../", &found[1]),
            };
        let message = path.expect("the pattern is valid").replace_all(&message, shorten).into();
        self.names.iter().fold(message, |text, (name, by)| replace_word(&text, name, by))
    }
}

fn replace_word(text: &str, word: &str, by: &str) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            out.extend([&text[done..start], by]);
            done = end;
        }
    }
    out + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_and_names_go_and_the_rest_stays() {
        let names = vec![("n7".into(), "HOST"), ("al".into(), "USER")];
        let anonymiser = Anonymiser { home: Some("/home/Al Roe".into()), names };
        for (message, expected) in [
            ("/home/Al Roe/rocm/lib has no x.so", ".../lib has no x.so"),
            ("no ROCm in /home/Al Roe; set it", "no ROCm in .../HOME; set it"),
            (
                "'/work/secret/al' and (/a/b/n7_12_results.txt)",
                "'.../USER' and (.../HOST_12_results.txt)",
            ),
            (
                "no /dev/kfd, /opt/rocm-7.2/lib/a.so: fatal",
                "no /dev/kfd, /opt/rocm-7.2/lib/a.so: fatal",
            ),
        ] {
            assert_eq!(anonymiser.apply(message), expected);
        }
    }
}
