//! What is said of each dot command.

pub struct Command {
    pub usage: &'static str,
    pub summary: &'static str,
    pub details: &'static str,
    /// The words that its argument may be.
    pub choices: &'static str,
}

impl Command {
    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }
}

const fn command(usage: &'static str, summary: &'static str, choices: &'static str, details: &'static str) -> Command {
    Command { usage, summary, details, choices }
}

pub const COMMANDS: [Command; 17] = [
    command(
        ".help [TOPIC]",
        "Explain a command, a function or a topic",
        "",
        "With no topic, it lists the commands and the topics.",
    ),
    command(
        ".functions [WORD]",
        "List the functions, or search them",
        "",
        "WORD may be in a name or in a description.",
    ),
    command(".tables", "List the tables and views", "", ""),
    command(
        ".schema [NAME]",
        "Show the columns of a table or view, or of all",
        "",
        "For a file, write DESCRIBE 'sales.csv';",
    ),
    command(".tree FILE", "Show what an HDF5, NetCDF or Zarr file holds", "", ""),
    command(
        ".last",
        "Show the last result with nothing left out",
        "",
        "Long values wrap. If the columns do not fit, each value gets a line. In SQL the last result is the table _, as in: SELECT name FROM _;",
    ),
    command(
        ".mode FORMAT",
        "Choose how results are printed",
        "table line csv json ndjson markdown",
        "FORMAT is table, line, csv, json, ndjson or markdown. line gives each value a line of its own, and cuts nothing.",
    ),
    command(".headers on|off", "Print the names of the columns, or not", "on off", "It applies to table and csv."),
    command(
        ".maxrows N|all|auto",
        "Choose how many rows a table shows",
        "all auto",
        "A longer result shows its first and last rows. auto is 40 on a terminal, and all elsewhere.",
    ),
    command(
        ".maxwidth N|all|auto",
        "Choose how wide a table may be",
        "all auto",
        "auto is the width of the terminal, and elsewhere no limit.",
    ),
    command(
        ".wrap on|off|auto",
        "Wrap long values, or cut them",
        "on off auto",
        "auto wraps them if the rows then take no more lines than .maxrows.",
    ),
    command(
        ".pager on|off|auto",
        "Show long output a screen at a time",
        "on off auto",
        "on pages all that is taller than the terminal. auto pages help, .last and tables of over 100 lines. The pager is $PAGER or less, or what you name, as in: .pager less -S",
    ),
    command(
        ".plot [KIND] [FILE]",
        "Draw the last result, or save it as .png or .svg",
        "lines scatter bars histogram heat",
        "lines: a number or a time, then numbers, or a label and a number.\n\
         scatter: two numbers, which more numbers or a label may follow.\n\
         bars: a label, then numbers.\n\
         histogram: one column of numbers or times.\n\
         heat: y, x and a number.\n\
         With no KIND, the columns choose among lines, bars and heat.",
    ),
    command(".timer on|off", "Show each statement's time", "on off", ""),
    command(".read FILE", "Run the statements in a file", "", "It stops at the first error."),
    command(".output [FILE]", "Send results to a file, or back to the screen", "", "The file is emptied first."),
    command(".quit", "Leave, as exit and Ctrl-D do", "", ""),
];

pub fn named(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name() == name)
}
