//! The program as a process, on real files, pipes and loopback sockets.

mod checkpoints;
mod feeds;
mod formats;
mod inputs;
mod jobs;
mod limits;
mod live;
mod outputs;
mod properties;
mod questions;
mod real_data;
mod usage;
mod watching;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_conjunct");
/// Only a broken program makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

/// Says that a test is skipped. It writes directly, as the harness hides what a passing test prints.
pub fn skip(reason: &str) {
    _ = writeln!(std::io::stderr(), "skipped, as {reason}");
}

/// Waits for something that the program does not announce.
#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < PATIENCE, "it never happens");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A folder to run the program in.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// What `--stats stats.json` wrote.
    pub fn stats(&self) -> Value {
        serde_json::from_str(&self.read("stats.json")).unwrap()
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(self.0.path(), arguments)
    }

    pub fn run(&self, arguments: &str) -> Finished {
        self.start(arguments).finish()
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Finished {
        let mut running = self.start(arguments);
        running.send(input);
        running.finish()
    }
}

pub struct Running {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

fn command(folder: &Path, arguments: &str) -> Command {
    prepared(Command::new(PROGRAM), folder, arguments)
}

/// The arguments are split at spaces; a `~` stands for a space inside one.
fn prepared(mut command: Command, folder: &Path, arguments: &str) -> Command {
    command.args(arguments.split_whitespace().map(|it| it.replace('~', " "))).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap()))
    });
    receiver
}

fn rest_of(lines: &Receiver<String>) -> Vec<String> {
    let next = || match lines.recv_timeout(PATIENCE) {
        Err(mpsc::RecvTimeoutError::Timeout) => panic!("the program does not end"),
        line => line.ok(),
    };
    std::iter::from_fn(next).collect()
}

impl Running {
    pub fn start(folder: &Path, arguments: &str) -> Self {
        Self::of(command(folder, arguments))
    }

    /// The same, under a `ulimit` such as `-n 100`.
    #[cfg(unix)]
    pub fn limited(limit: &str, folder: &Path, arguments: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit {limit} && exec "$0" "$@""#), PROGRAM]);
        Self::of(prepared(shell, folder, arguments))
    }

    fn of(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self { child, stdout: lines_of(stdout), stderr: lines_of(stderr) }
    }

    /// Writes to stdin, unless the program has already given up on it.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        _ = self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref());
    }

    pub fn next_line(&self) -> String {
        self.stdout.recv_timeout(PATIENCE).unwrap()
    }

    /// The rest of the next message that contains `text`.
    pub fn await_message(&self, text: &str) -> String {
        loop {
            if let Some((_, rest)) = self.stderr.recv_timeout(PATIENCE).unwrap().split_once(text) {
                return rest.into();
            }
        }
    }

    /// The address of the next listener that the program announces.
    pub fn listener(&self) -> String {
        let address = self.await_message("listening on ");
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        address
    }

    /// The server of `--serve :0`, once it has something to show. It is announced after listeners.
    pub fn server(&self) -> Server {
        let server = Server(self.await_message("serving on http://"));
        assert!(server.0.starts_with("127.0.0.1:"), "{}", server.0);
        eventually(|| server.get("/healthz").0 == 200);
        server
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[cfg(unix)]
    pub fn terminate(&self) {
        terminate(&self.child);
    }

    /// Closes stdin, and waits for the end.
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        self.wait()
    }

    pub fn wait(mut self) -> Finished {
        let (lines, messages) = (rest_of(&self.stdout), rest_of(&self.stderr).join("\n"));
        assert!(!messages.contains("panicked"), "{messages}");
        Finished { status: self.child.wait().unwrap().code().unwrap(), lines, messages }
    }
}

#[cfg(unix)]
fn terminate(child: &Child) {
    let kill = format!("kill -TERM {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn connect(address: &str, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.write_all(text.as_bytes()).unwrap();
    socket
}

/// The address that `--serve` is at.
pub struct Server(pub String);

impl Server {
    /// The status, and the rest of the response.
    pub fn ask(&self, request: &str, host: &str) -> (u16, String) {
        let (request, mut response) =
            (format!("{request} HTTP/1.1\r\nHost: {host}\r\n\r\n"), String::new());
        connect(&self.0, &request).read_to_string(&mut response).unwrap();
        (response["HTTP/1.1 ".len()..][..3].parse().unwrap(), response)
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {path}"), &self.0)
    }

    /// `name` has no prefix, and has any labels.
    pub fn metric(&self, name: &str) -> Option<f64> {
        let (name, metrics) = (format!("conjunct_{name} "), self.get("/metrics").1);
        metrics.lines().find_map(|line| Some(line.strip_prefix(&name)?.parse().unwrap()))
    }

    /// Waits until so many records of an input have been joined.
    #[track_caller]
    pub fn await_read(&self, input: &str, records: usize) {
        let name = format!(r#"read_total{{input="{input}"}}"#);
        eventually(|| self.metric(&name) == Some(records as f64));
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: i32,
    pub lines: Vec<String>,
    pub messages: String,
}

impl Finished {
    /// Checks the exit status, and that stderr has each of these texts.
    #[track_caller]
    pub fn expect(self, status: i32, texts: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.messages);
        for text in texts {
            assert!(self.messages.contains(text), "no {text:?} in: {}", self.messages);
        }
        self
    }

    /// The output of a run that must have been complete.
    #[track_caller]
    pub fn ok(self) -> Vec<String> {
        self.expect(0, &[]).lines
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
