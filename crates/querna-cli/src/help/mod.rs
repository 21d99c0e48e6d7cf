//! `.help` and `.functions`, and what a wrong call or command is told.

pub mod commands;
mod topics;

use querna::Session;
use querna::text::{ManualEntry, function_manual, setting_names, wrapped};

use self::commands::COMMANDS;
pub use self::topics::options;
use self::topics::{FUNCTIONS, TOPICS};

pub fn topic_names() -> impl Iterator<Item = &'static str> {
    TOPICS.iter().map(|(name, _)| *name)
}

fn entries() -> impl Iterator<Item = ManualEntry> {
    function_manual().chain(FUNCTIONS.iter().copied())
}

fn entries_of(name: &str) -> impl Iterator<Item = ManualEntry> {
    entries().filter(move |entry| entry.names.split(' ').any(|own| own.eq_ignore_ascii_case(name)))
}

/// The lines on a command, a topic or a function, or on all commands. Failing that, on the functions with this word.
pub fn on(topic: &str, session: &Session, width: usize) -> Result<Vec<String>, String> {
    let topic = topic.trim_end_matches(['(', ')']).to_lowercase();
    let mut lines = Vec::new();
    if topic.is_empty() {
        lines.extend(COMMANDS.iter().map(|command| format!("{:<22}{}", command.usage, command.summary)));
        lines.extend([String::new(), format!("Topics: {}. Try .help files", Vec::from_iter(topic_names()).join(", "))]);
    }
    if let Some(command) = commands::named(&format!(".{}", topic.trim_start_matches('.'))) {
        lines.push(command.usage.to_owned());
        lines.extend([command.summary].into_iter().chain(command.details.lines()).map(|line| format!("  {line}")));
    }
    lines
        .extend(TOPICS.iter().filter(|(name, _)| *name == topic).flat_map(|(_, text)| text.lines()).map(str::to_owned));
    lines.extend(signatures(&topic));
    match Vec::from_iter(options(&topic)).join(", ") {
        _ if topic == "settings" => lines.push(format!("Settings: {}", setting_names().join(", "))),
        options if !options.is_empty() => lines.push(format!("  Options: {options}")),
        _ => {}
    }
    if lines.is_empty() {
        let unknown = |_| format!("there is no help on {topic}; .help lists the commands and topics");
        return functions(&topic, session, width).map_err(unknown);
    }
    Ok(fitted(lines, width))
}

/// The names of all functions, or the entries of those that have a word in a name or in their description.
pub fn functions(word: &str, session: &Session, width: usize) -> Result<Vec<String>, String> {
    let (word, names) = (word.trim_matches(['%', '*']).to_lowercase(), session.function_names());
    if word.is_empty() {
        return Ok(fitted(vec![names.join(", ")], width));
    }
    let mut found: Vec<_> =
        entries().filter(|it| it.names.contains(&word) || it.help.to_lowercase().contains(&word)).collect();
    found.sort_by_key(|entry| (!entry.names.contains(&word), entry.names));
    let undescribed = names.into_iter().filter(|name| name.contains(&word) && entries_of(name).next().is_none());
    let lines: Vec<_> = found.into_iter().flat_map(described).chain(undescribed).collect();
    if lines.is_empty() {
        Err(format!("no function has {word} in its name or description"))
    } else {
        Ok(fitted(lines, width))
    }
}

/// How a function is called, and what it gives.
pub fn signatures(name: &str) -> Vec<String> {
    entries_of(name).flat_map(described).collect()
}

fn described(ManualEntry { names, parameters, help }: ManualEntry) -> [String; 2] {
    let (name, others) = names.split_once(' ').unwrap_or((names, ""));
    let others = if others.is_empty() { String::new() } else { format!(" Also named {}.", others.replace(' ', ", ")) };
    [format!("{name}({parameters})"), format!("  {}{others}", help.replace('`', "").replace("\\|", "|"))]
}

/// The function whose arguments an error is about. Such a message starts with its name.
pub fn miscalled(message: &str) -> Option<String> {
    let (name, rest) = message.split_at(message.find(['(', ' '])?);
    ["(", " takes ", " needs ", " does not take "].iter().any(|words| rest.starts_with(words)).then(|| name.to_owned())
}

/// What is wrong with a command that was not understood.
pub fn misuse(name: &str) -> String {
    let shared = |known: &str| known.chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
    let nearest = COMMANDS.iter().rev().max_by_key(|command| shared(command.name())).filter(|it| shared(it.name()) > 3);
    match (commands::named(name), nearest) {
        (Some(command), _) => {
            format!("usage: {}\n  {}\n  {}", command.usage, command.summary, command.details).trim_end().into()
        }
        (None, Some(nearest)) => {
            format!("there is no command {name}; did you mean {}? .help lists them", nearest.name())
        }
        (None, None) => format!("there is no command {name}; .help lists them"),
    }
}

/// Wraps each line under its own start.
fn fitted(lines: Vec<String>, width: usize) -> Vec<String> {
    let fit = |line: &String| {
        let (indent, text) = line.split_at(line.len() - line.trim_start().len());
        Vec::from_iter(
            wrapped(text, width.saturating_sub(indent.len()))
                .iter()
                .map(|piece| format!("{indent}{}", piece.trim_end())),
        )
    };
    lines.iter().flat_map(fit).collect()
}
