//! Outputs that would destroy an input, or each other.

use std::path::{Path, PathBuf};

use same_file::Handle;

use super::{Job, Output};
use crate::failure::{Outcome, refuse};
use crate::io::transport::{Source, files_in};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

impl Job {
    /// Refuses an output that is one of the inputs, or `also_read`, under any name.
    pub fn refuse_overwriting(&self, also_read: Option<&Path>) -> Outcome {
        let Output { destination, stats, rejects, .. } = &self.output;
        let written = [
            (destination.path(), "--output"),
            (stats.as_deref(), "--stats"),
            (rejects.as_deref(), "--rejects"),
            (self.running().report.as_deref(), "--report"),
            (self.running().checkpoint.as_deref(), "--checkpoint"),
        ];
        // A device or a pipe keeps nothing that could be overwritten.
        let is_kept = |path: &&Path| path.is_file() || path.is_dir() || !path.exists();
        let written: Vec<_> = written
            .into_iter()
            .filter_map(|(path, flag)| Some((path.filter(is_kept)?, flag)))
            .collect();
        for (at, &(path, flag)) in written.iter().enumerate() {
            if path == "-" {
                refuse!("{flag} takes a path, and - is none; stdout is for the results");
            }
            let (own, real) = (identity(path), resolved(path));
            let is_it = |other: &Path| own.is_some() && identity(other) == own;
            let mut is_read = also_read.is_some_and(is_it);
            for source in self.inputs.iter().map(|input| &input.source) {
                match source {
                    Source::Stdin => is_read |= own.is_some() && Handle::stdin().ok() == own,
                    Source::Path(folder) if folder.is_dir() => {
                        // Links may lead anywhere. A folder that cannot be read is reported later.
                        let files = files_in(folder).unwrap_or_default();
                        let mut folders: Vec<_> =
                            files.iter().filter_map(|it| it.parent()).collect();
                        folders.dedup();
                        folders.push(folder);
                        if folders.into_iter().any(|it| real.starts_with(resolved(it))) {
                            refuse!(
                                "{flag} would write into the folder {source}, which this job reads; name a file outside it"
                            );
                        }
                        is_read |= files.iter().any(|it| is_it(it));
                    }
                    Source::Path(file) => is_read |= is_it(file),
                    _ => {}
                }
            }
            if is_read {
                refuse!(
                    "{flag} would overwrite {}, which this job reads; name another file",
                    path.display()
                );
            }
            if let Some((_, other_flag)) =
                written[..at].iter().find(|(other, _)| resolved(other) == real || is_it(other))
            {
                refuse!("{other_flag} and {flag} name the same file");
            }
        }
        Ok(())
    }
}

/// Only a regular file is opened: opening a FIFO would wait for its other end.
fn identity(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Where a path leads, even if there is nothing there yet.
fn resolved(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let targets = std::iter::successors(std::path::absolute(path).ok(), follow);
    let path = targets.take(MOST_LINKS).last().unwrap_or_else(|| path.into());
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path)
}
