//! Outputs that would destroy an input, or each other.

use std::path::Path;

use same_file::Handle;

use super::{Input, Job, Output};
use crate::failure::{Outcome, refuse};
use crate::io::transport::Source;

impl Job {
    /// Refuses an output that is one of the inputs, or `also_read`, under any name.
    pub fn refuse_overwriting(&self, also_read: Option<&Path>) -> Outcome {
        // Only regular files are opened: opening a FIFO would wait for its other end.
        let identity = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let of_input = |source: &Source| match source {
            Source::Stdin => Handle::stdin().ok(),
            Source::Path(path) => identity(path),
            _ => None,
        };
        let mut read: Vec<Handle> =
            self.inputs.iter().filter_map(|input| of_input(&input.source)).collect();
        read.extend(also_read.and_then(identity));

        let Output { destination, stats, rejects, .. } = &self.output;
        let written = [
            (destination.path(), "--output"),
            (stats.as_deref(), "--stats"),
            (rejects.as_deref(), "--rejects"),
            (self.running().report.as_deref(), "--report"),
            (self.running().checkpoint.as_deref(), "--checkpoint"),
        ];
        let written: Vec<_> =
            written.into_iter().filter_map(|(path, flag)| Some((path?, flag))).collect();
        for (at, &(path, flag)) in written.iter().enumerate() {
            if identity(path).is_some_and(|it| read.contains(&it)) {
                refuse!(
                    "{flag} would overwrite {}, which this job reads; name another file",
                    path.display()
                );
            }
            let whole = std::path::absolute(path)?;
            let real = whole.canonicalize().ok().or_else(|| whole.parent()?.canonicalize().ok());
            let holds_it = |input: &&Input| {
                matches!(&input.source, Source::Path(folder) if folder.is_dir()
                    && folder.canonicalize().is_ok_and(|folder| real.as_ref().is_some_and(|it| it.starts_with(folder))))
            };
            if let Some(input) = self.inputs.iter().find(holds_it) {
                refuse!(
                    "{flag} would write into the folder {}, which this job reads; name a file outside it",
                    input.source
                );
            }
            for &(other, other_flag) in &written[..at] {
                if std::path::absolute(other)? == whole
                    || identity(other).is_some_and(|it| Some(it) == identity(path))
                {
                    refuse!("{other_flag} and {flag} name the same file");
                }
            }
        }
        Ok(())
    }
}
