//! Everything that the program says on stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::{Notice, without_secrets};

#[derive(Default)]
pub struct Console {
    /// Made when there is first progress to show; it draws only on a terminal.
    line: OnceLock<ProgressBar>,
}

impl Console {
    pub fn say(&self, message: &str) {
        // If stderr is closed, nobody is left to tell.
        let write = || _ = io::stderr().write_all((without_secrets(message) + "\n").as_bytes());
        self.line.get().map_or_else(write, |line| line.suspend(write));
    }

    pub fn notice(&self, notice: Notice, is_quiet: bool) {
        let kind = match notice {
            // Even a quiet run says this, as it may be the only way to learn the port.
            Notice::Listening(_) | Notice::Serving(_) => "",
            Notice::Remark(_) if is_quiet => return,
            Notice::Remark(_) => "note: ",
            Notice::Warning(_) => "warning: ",
        };
        self.say(&format!("{kind}{notice}"));
    }

    /// Updates the progress line, unless results would be written over it.
    pub fn progress(&self, text: &str, writes_to_stdout: bool) {
        if writes_to_stdout && io::stdout().is_terminal() {
            return;
        }
        let line = self.line.get_or_init(|| {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}");
            ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
        });
        line.set_message(text.to_owned());
        line.tick();
    }

    pub fn end_progress(&self) {
        self.line.get().inspect(|line| line.finish_and_clear());
    }
}
