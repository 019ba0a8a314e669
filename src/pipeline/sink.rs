//! Standard output, a file or a socket, as the place that encoded results go to.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use crossbeam_channel::Sender;

use crate::failure::{Failure, Outcome};
#[cfg(feature = "parquet")]
use crate::io::write::{Encoding, parquet::Spool};
use crate::job::{Destination, Output};

pub struct Sink {
    destination: Destination,
    out: Box<dyn Write + Send>,
    socket: Option<TcpStream>,
    /// A regular file, and how much of it is whole results.
    file: Option<(File, u64)>,
    /// Until the first write: whether the file was made for this run.
    untouched: Option<bool>,
    #[cfg(feature = "parquet")]
    spool: Option<Spool>,
}

impl Sink {
    /// A file is opened at once, but cut to its first `kept` bytes only by the first write, so that
    /// a run that fails at the start spares the results of the last one.
    pub fn open(output: &Output, kept: u64) -> Outcome<Self> {
        let (destination, mut socket) = (output.destination.clone(), None);
        let (mut regular, mut is_new) = (None, false);
        let mut open = || -> io::Result<Box<dyn Write + Send>> {
            Ok(match &destination {
                Destination::Stdout => Box::new(io::stdout()),
                Destination::File(path) => {
                    is_new = path.symlink_metadata().is_err();
                    let file =
                        File::options().write(true).create(true).truncate(false).open(path)?;
                    regular = file.metadata()?.is_file().then_some((file.try_clone()?, kept));
                    Box::new(file)
                }
                Destination::Server(address) => {
                    let socket = socket.insert(TcpStream::connect(address)?);
                    socket.set_nodelay(true)?;
                    Box::new(socket.try_clone()?)
                }
            })
        };
        let out = open().map_err(|error| Failure::from(error).at(&destination))?;
        Ok(Self {
            #[cfg(feature = "parquet")]
            spool: (output.encoding == Encoding::Parquet)
                .then(Spool::new)
                .transpose()
                .map_err(Failure::in_temporary_file)?,
            destination,
            out,
            socket,
            file: regular,
            untouched: Some(is_new),
        })
    }

    /// Each write is passed on whole, as it was encoded.
    pub fn passing_to(results: Sender<Vec<u8>>) -> Self {
        Self {
            destination: Destination::Stdout,
            out: Box::new(Passing(results)),
            socket: None,
            file: None,
            untouched: None,
            #[cfg(feature = "parquet")]
            spool: None,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Outcome {
        if let (Some(_), Some((file, kept))) = (self.untouched.take(), &self.file) {
            cut(file, *kept).map_err(|it| self.failure(it))?;
        }
        #[cfg(feature = "parquet")]
        if let Some(spool) = &mut self.spool {
            return spool.add(bytes).map_err(Failure::in_temporary_file);
        }
        let written = self.out.write_all(bytes).and_then(|()| self.out.flush());
        match (&mut self.file, &written) {
            (Some((_, whole)), Ok(())) => *whole += bytes.len() as u64,
            // A full disk must not leave half a line.
            (Some((file, whole)), Err(_)) => _ = cut(file, *whole),
            (None, _) => {}
        }
        written.map_err(|it| self.failure(it))
    }

    /// The length of its file, once that has no results of another run.
    pub fn len(&self) -> Option<u64> {
        self.file.as_ref().map(|it| it.1).filter(|&len| self.untouched.is_none() || len > 0)
    }

    pub fn finish(&mut self) -> Outcome {
        if let (Some(path), Some(true)) = (self.destination.path(), self.untouched) {
            fs::remove_file(path)?;
        }
        #[cfg(feature = "parquet")]
        if let Some(spool) = self.spool.take() {
            spool
                .write(&mut self.out)
                .and_then(|()| self.out.flush())
                .map_err(|it| self.failure(it))?;
        }
        self.socket.take().map_or(Ok(()), hang_up).map_err(|it| self.failure(it))
    }

    fn failure(&self, error: io::Error) -> Failure {
        match self.destination {
            Destination::Server(_) => Failure::Run(format!(
                "the connection was lost, and the latest results with it ({error})"
            )),
            _ if error.kind() == ErrorKind::BrokenPipe => Failure::OutputClosed,
            _ if error.kind() == ErrorKind::StorageFull => {
                Failure::Run(format!("the disk is full, so the results are incomplete ({error})"))
            }
            _ => error.into(),
        }
        .at(&self.destination)
    }
}

struct Passing(Sender<Vec<u8>>);

impl Write for Passing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.into()).map(|()| bytes.len()).map_err(|_| ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps the start of a file, and goes on from there.
pub fn cut(mut file: &File, len: u64) -> io::Result<()> {
    file.set_len(len)?;
    file.seek(SeekFrom::Start(len)).map(drop)
}

/// A write succeeds even if the server has gone. Only its reply says so, which is waited for.
fn hang_up(socket: TcpStream) -> io::Result<()> {
    socket.shutdown(Shutdown::Write)?;
    socket.set_read_timeout(Some(Duration::from_millis(250)))?;
    match io::copy(&mut (&socket).take(1 << 20), &mut io::sink()) {
        Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            Err(error)
        }
        _ => socket.take_error()?.map_or(Ok(()), Err),
    }
}
