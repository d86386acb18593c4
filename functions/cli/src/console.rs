//! The terminal: results on standard output; notes, questions and progress on standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, ensure};
use netmend_core::report::{Offer, Piece};
use netmend_core::text::printable;
use serde::Serialize;

use crate::exit::Usage;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default();

/// The `--policy` flags of this run. Without them, a printed command would use another ledger.
pub static POLICY_FLAGS: OnceLock<String> = OnceLock::new();

pub fn with_policy(command: &str) -> String {
    let flags = POLICY_FLAGS.get().filter(|_| command.starts_with("netmend "));
    format!("{command}{}", flags.map_or("", String::as_str))
}

/// Text for a terminal. Everything added to it is escaped, so a name cannot forge a line or move
/// the cursor. Its colours are dropped on the way out unless they are wanted.
#[derive(Default)]
pub struct Screen(String);

impl Screen {
    pub fn styled(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.0 += &format!("{style}{}{style:#}", printable(&text.to_string()));
        self
    }

    pub fn plain(&mut self, text: impl Display) -> &mut Self {
        self.styled(Style::new(), text)
    }

    pub fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    pub fn line(&mut self, text: impl Display) -> &mut Self {
        self.plain(text).end()
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        self.gap().styled(BOLD, text).end()
    }

    /// A command to copy, alone on its line.
    pub fn command(&mut self, text: impl Display) -> &mut Self {
        self.plain("    ").styled(CYAN, text).end()
    }

    /// The same for one that goes on from this run, and so takes its policy.
    pub fn next_command(&mut self, text: impl Display) -> &mut Self {
        self.command(with_policy(&text.to_string()))
    }

    /// The same for one that may need a comment above it.
    pub fn offer(&mut self, indent: &str, offer: &Offer) -> &mut Self {
        if let Some(comment) = offer.comment() {
            self.plain(indent).styled(DIM, format_args!("  {comment}")).end();
        }
        self.plain(indent).plain("  ").styled(CYAN, with_policy(&offer.command)).end()
    }

    /// Prose is left to the terminal to wrap.
    pub fn message(&mut self, indent: &str, pieces: &[Piece]) -> &mut Self {
        for piece in pieces {
            match piece {
                Piece::Prose(text) => self.plain(indent).line(text),
                Piece::Command(offer) => self.offer(indent, offer),
            };
        }
        self
    }

    /// One empty line, unless there is one already or nothing above.
    pub fn gap(&mut self) -> &mut Self {
        if self.0.is_empty() || self.0.ends_with("\n\n") { self } else { self.end() }
    }

    /// Lines of cells, with the columns aligned.
    pub fn table(
        &mut self,
        indent: &str,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> &mut Self {
        let mut table = comfy_table::Table::new();
        table.load_preset(comfy_table::presets::NOTHING);
        for row in rows {
            table.add_row(row.iter().map(|cell| printable(cell)));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        for line in table.lines() {
            self.plain(indent).line(line.trim_end());
        }
        self
    }

    pub fn print(&self) -> Result<()> {
        write(anstream::stdout(), &self.0)
    }

    pub fn print_aside(&self) {
        // There is nowhere left to say that standard error is broken.
        let _ = write(anstream::stderr(), &self.0);
    }
}

/// Prints a document as it is.
pub fn print(text: &str) -> Result<()> {
    write(io::stdout(), text)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

pub fn note(text: impl Display) {
    Screen::default().line(text).print_aside();
}

/// A note that ends in a command to copy.
pub fn suggest(text: impl Display, command: impl Display) {
    Screen::default().line(text).next_command(command).print_aside();
}

/// A reader that has gone, such as `head`, has seen all that it wanted.
fn write(mut to: impl Write, text: &str) -> Result<()> {
    match to.write_all(text.as_bytes()).and_then(|()| to.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

/// Fails unless somebody is there to see a question and answer it.
pub fn need_terminal(command: &str) -> Result<()> {
    let advice = format!("{command} asks before it writes, and there is no terminal. Pass --yes");
    ensure!(io::stdin().is_terminal() && io::stderr().is_terminal(), Usage(advice));
    Ok(())
}

pub fn confirm(question: &str) -> Result<bool> {
    Screen::default().end().styled(BOLD, question).plain(" Type yes to go on: ").print_aside();
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    note("");
    Ok(answer.trim().eq_ignore_ascii_case("yes"))
}
