//! Why a job stops short, and how it speaks while it runs.

use std::fmt::Display;
use std::net::SocketAddr;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The command has to change.
    #[error("{0}")]
    Usage(String),
    /// The command is sound, but the run went wrong.
    #[error("{0}")]
    Run(String),
    /// Whoever read the results has had enough.
    #[error("the output was closed")]
    OutputClosed,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    /// The same failure, saying first where it happened.
    pub fn at(self, place: impl Display) -> Self {
        match self {
            Self::Usage(message) => Self::Usage(format!("{place}: {message}")),
            Self::Run(message) => Self::Run(format!("{place}: {message}")),
            Self::OutputClosed => self,
        }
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

/// Returns a [`Failure::Usage`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::failure::Failure::Usage(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Something the user should hear of that does not stop the run.
#[derive(Clone, Debug)]
pub enum Notice {
    Listening(SocketAddr),
    Remark(String),
    Warning(String),
}

/// Where notices go, from any thread.
pub type Notify = std::sync::Arc<dyn Fn(Notice) + Send + Sync>;

/// Input text, cut short and made safe to show on a terminal.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(60)]);
    format!("{shown:?}{}", if text.len() > 60 { "…" } else { "" })
}
