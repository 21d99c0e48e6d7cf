//! The shell on a terminal.

mod complete;
mod highlight;
mod history;

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

use reedline::{
    ColumnarMenu, EditCommand, Emacs, FileBackedHistory, InputMode, KeyCode, KeyModifiers, MenuBuilder, Prompt,
    PromptEditMode, PromptHistorySearch, PromptHistorySearchStatus, Reedline, ReedlineEvent, ReedlineMenu, Signal,
    ValidationResult, Validator,
};

use crate::failure::tell;
use crate::script::Script;
use crate::shell::{Shell, Stop};
use crate::terminal::wants_colour;
use crate::watch::Watch;

const HISTORY_ENTRIES: usize = 10_000;
const MENU: &str = "completions";

/// Reads and runs entries until the user leaves. Ctrl-C drops the entry being typed, or cancels the one that runs.
pub fn run(shell: &mut Shell) -> io::Result<()> {
    let last_columns = complete::LastColumns::default();
    let mut editor = editor(shell, last_columns.clone());
    shell.is_interactive = true;
    let watch = Watch::new(shell.session().clone())?;
    tell(concat!("querna ", env!("CARGO_PKG_VERSION"), ". End each statement with a semicolon. Type .help for more."));
    loop {
        match editor.read_line(&SqlPrompt)? {
            Signal::Success(entry) => {
                // A history that cannot be saved is no reason to refuse a query.
                let _ = editor.sync_history();
                if let Err(Stop::Quit) = watch.during(|| shell.run_stream(entry.as_bytes(), None)) {
                    return Ok(());
                }
                last_columns.set(shell.last_result.rows().ok().map(|(schema, _)| schema.clone()));
            }
            Signal::CtrlD => return Ok(()),
            _ => {}
        }
    }
}

fn editor(shell: &Shell, last_columns: complete::LastColumns) -> Reedline {
    let mut keys = reedline::default_emacs_keybindings();
    let complete = ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext]);
    keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, complete);
    keys.add_binding(KeyModifiers::ALT, KeyCode::Enter, ReedlineEvent::Edit(vec![EditCommand::InsertNewline]));
    // The tables often stand to the right of the cursor.
    let menu = ColumnarMenu::default().with_name(MENU).with_marker("> ").with_input_mode(InputMode::FullBuffer);
    Reedline::create()
        .with_edit_mode(Box::new(Emacs::new(keys)))
        .with_validator(Box::new(WholeStatements))
        .with_highlighter(Box::new(highlight::Sql))
        .with_completer(Box::new(complete::Names::new(shell.session().clone(), last_columns)))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
        .with_quick_completions(true)
        .with_partial_completions(true)
        .with_history(Box::new(history::Discreet(history())))
        .with_ansi_colors(wants_colour())
        .use_bracketed_paste(true)
}

/// The history in `$QUERY_HISTORY` or `~/.query_history`, or else one that lasts for this run.
fn history() -> FileBackedHistory {
    let path = std::env::var_os("QUERY_HISTORY").map(PathBuf::from);
    let path = path.or_else(|| Some(std::env::home_dir()?.join(".query_history")));
    let open = |path: PathBuf| {
        let mut file = std::fs::File::options();
        // Queries can hold private data.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
        file.create(true).append(true).open(&path).ok()?;
        FileBackedHistory::with_file(HISTORY_ENTRIES, path).ok()
    };
    path.and_then(open).unwrap_or_default()
}

/// Enter runs an entry that ends a statement or is a dot command, and otherwise starts a new line.
struct WholeStatements;

impl Validator for WholeStatements {
    fn validate(&self, entry: &str) -> ValidationResult {
        let mut script = Script::new();
        entry.split_inclusive('\n').for_each(|line| drop(script.push(line)));
        if script.is_between_statements() { ValidationResult::Complete } else { ValidationResult::Incomplete }
    }
}

struct SqlPrompt;

impl Prompt for SqlPrompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "query".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ...> ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        let label = if matches!(search.status, PromptHistorySearchStatus::Passing) { "search" } else { "not found" };
        format!(" ({label}: {})> ", search.term).into()
    }
}
