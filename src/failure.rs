//! Why a job stops short, and how it speaks while it runs.

#![allow(missing_docs, reason = "public only for the hidden `embed`")]

use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::path::Path;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The command has to change.
    #[error("{0}")]
    Usage(String),
    /// The same, as an input with these fields has no position.
    #[error("{message}; {advice}")]
    NoPosition { message: String, advice: String, fields: Vec<String> },
    /// The command is sound, but the run went wrong.
    #[error("{0}")]
    Run(String),
    /// The same, through no fault of the sender whose records it stopped.
    #[error("{0}")]
    #[cfg_attr(not(feature = "avro"), expect(dead_code))]
    Service(String),
    /// Whoever read the results has had enough.
    #[error("the output was closed")]
    OutputClosed,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    /// The same failure, saying first where it happened.
    pub fn at(mut self, place: impl Display) -> Self {
        if let Self::Usage(it)
        | Self::NoPosition { message: it, .. }
        | Self::Run(it)
        | Self::Service(it) = &mut self
        {
            *it = format!("{place}: {it}");
        }
        self
    }

    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::NoPosition { .. })
    }

    pub fn in_file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        |error| Self::from(error).at(path.display())
    }

    pub fn in_temporary_file(error: std::io::Error) -> Self {
        let folder = std::env::temp_dir();
        Self::Run(format!(
            "a temporary file in {}: {error}; TMPDIR names another folder",
            folder.display()
        ))
    }

    pub fn lost_thread() -> Self {
        Self::Run("a worker thread died, so the results are incomplete".into())
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Run(error.to_string())
    }
}

/// Without the advice on usage, which is for a command line.
impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        Self::Usage(
            text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").into(),
        )
    }
}

/// Returns a [`Failure::Usage`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::failure::Failure::Usage(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Returns a [`Failure::Run`] with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::failure::Failure::Run(format!($($message)*)))
    };
}
pub(crate) use fail;

/// Something the user should hear of that does not stop the run.
#[derive(Clone, Debug)]
pub enum Notice {
    Listening(SocketAddr),
    Serving(SocketAddr),
    Remark(String),
    Warning(String),
}

impl Notice {
    pub fn retrying(name: &str, trouble: &str) -> Self {
        Self::Warning(format!("{name}: {trouble}; trying again until it answers"))
    }
}

/// Without its kind, which each host shows in its own way.
impl Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Listening(address) => write!(out, "listening on {address}"),
            Self::Serving(address) => write!(out, "serving on http://{address}"),
            Self::Remark(message) | Self::Warning(message) => out.write_str(message),
        }
    }
}

/// Where notices go, from any thread.
pub type Notify = std::sync::Arc<dyn Fn(Notice) + Send + Sync>;

/// Input text, cut short and made safe to show on a terminal.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(60)]);
    format!("{shown:?}{}", if text.len() > 60 { "…" } else { "" })
}

/// A message without the user and the password of any URL in it, or the rest of a line that sets one.
pub fn without_secrets(message: &str) -> String {
    let cut = |line: &str| {
        let setting = ["password=", "secret="]
            .into_iter()
            .filter_map(|it| Some(line.find(it)? + it.len()))
            .min();
        setting
            .filter(|&end| !line[end..].starts_with('…'))
            .map_or(line.into(), |end| format!("{}…", &line[..end]))
    };
    let message = message.split('\n').map(cut).collect::<Vec<_>>().join("\n");
    let mut parts = message.split(":/");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |shown, part| {
        let url = part.split(char::is_whitespace).next().unwrap_or_default();
        url.rfind('@').map_or_else(
            || format!("{shown}:/{part}"),
            |at| format!("{shown}://{}", &part[at + 1..]),
        )
    })
}

/// Runs a library that is known to panic on bad input.
#[cfg(feature = "parquet")]
pub fn unpanicking<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    use std::panic;
    thread_local!(static EXPECTS_PANIC: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !EXPECTS_PANIC.get() {
                report(panic);
            }
        }));
    });
    EXPECTS_PANIC.set(true);
    let done = panic::catch_unwind(panic::AssertUnwindSafe(work));
    EXPECTS_PANIC.set(false);
    done.map_err(|_| "its parts contradict each other".into())
}
