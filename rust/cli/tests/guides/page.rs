//! The commands of a Markdown page.

use regex::Regex;

/// Blocks in these languages are source code for the reader's own program.
const SOURCE_LANGUAGES: [&str; 3] = ["cmake", "cpp", "python"];

pub struct Page {
    pub name: String,
    pub commands: Vec<Command>,
}

pub struct Command {
    pub line: usize,
    pub text: String,
    /// What a `console` block shows below the command. `...` stands for any text.
    pub output: Option<String>,
}

impl Page {
    /// Refuses a page that shows a command in a place where it would not be run.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let mut commands: Vec<Command> = Vec::new();
        let mut prose = Vec::new();
        let mut lines = (1..).zip(text.lines());
        while let Some((number, line)) = lines.next() {
            let Some(language) = line.trim_start().strip_prefix("```") else {
                if line.starts_with("    ") || line.starts_with(['\t', '~']) {
                    return Err(format!("{name}:{number}: a code block needs backticks"));
                }
                prose.push((number, line));
                continue;
            };
            let block: Vec<_> = lines.by_ref().take_while(|(_, it)| it.trim() != "```").collect();
            let found = match language {
                "sh" => Some(shell_commands(&block)),
                "console" => console_commands(&block),
                "diff" => Some(vec![patch(number, &block)]),
                _ => SOURCE_LANGUAGES.contains(&language).then(Vec::new),
            };
            commands.extend(found.ok_or(format!("{name}:{number}: this block would not be run"))?);
        }

        // Prose may name a subcommand. Anything longer must also be in a block.
        let long_command =
            Regex::new(r"`((?:rocprof-rs [^ `]+|sudo|scripts/[^ `]+) [^`]+)`").unwrap();
        for (number, line) in prose {
            for (_, [quoted]) in long_command.captures_iter(line).map(|it| it.extract()) {
                if !commands.iter().any(|command| command.text.contains(quoted)) {
                    return Err(format!("{name}:{number}: `{quoted}` would not be run"));
                }
            }
        }
        Ok(Self { name: name.into(), commands })
    }
}

/// Each line is a command, unless the one before it ends with a backslash.
fn shell_commands(block: &[(usize, &str)]) -> Vec<Command> {
    let mut commands: Vec<Command> = Vec::new();
    for &(line, text) in block.iter().filter(|(_, it)| !it.is_empty() && !it.starts_with('#')) {
        match commands.last_mut() {
            Some(last) if last.text.ends_with('\\') => last.text += &format!("\n{text}"),
            _ => commands.push(Command { line, text: text.into(), output: None }),
        }
    }
    commands
}

/// A command follows `$ `, and the lines below it are all of its output.
fn console_commands(block: &[(usize, &str)]) -> Option<Vec<Command>> {
    let mut commands: Vec<Command> = Vec::new();
    for &(line, text) in block {
        match text.strip_prefix("$ ") {
            Some(text) => {
                commands.push(Command { line, text: text.into(), output: Some("".into()) })
            }
            None => *commands.last_mut()?.output.as_mut()? += &format!("{text}\n"),
        }
    }
    Some(commands)
}

/// A change that the reader makes in an editor.
fn patch(line: usize, block: &[(usize, &str)]) -> Command {
    let change: String = block.iter().map(|(_, text)| format!("{text}\n")).collect();
    Command { line, text: format!("patch --fuzz=0 <<'END'\n{change}END"), output: None }
}

impl Command {
    /// Whether `printed` is what the page shows, if it shows anything.
    pub fn matches(&self, printed: &str) -> bool {
        let Some(shown) = &self.output else { return true };
        let line_pattern = |line: &str| match line.trim() {
            "..." => r"(?:.*\n)*".into(),
            _ => Vec::from_iter(line.split("...").map(regex::escape)).join(".*") + r"\n",
        };
        let pattern: String = shown.lines().map(line_pattern).collect();
        Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed)
    }
}
