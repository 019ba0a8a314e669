//! What becomes of rejected and late records: `--rejects` keeps them, and `--strict` stops at one.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::sink::cut;
use crate::failure::{Failure, Outcome};
use crate::io::chunk::Original;
use crate::io::fields::value::{Value, write_json};
use crate::io::kept::Kept;
use crate::io::table::Tables;
use crate::io::write::record_as_json;
use crate::job::Output;

pub struct Rejects {
    store: Option<RefCell<Store>>,
    pub is_strict: bool,
    tables: Tables,
}

struct Store {
    path: PathBuf,
    file: BufWriter<File>,
    /// Whether it was made for this run.
    is_new: bool,
    /// Until it is begun: how many of its bytes are to stay.
    uncut: Option<u64>,
}

impl Store {
    fn begin(&mut self) -> io::Result<&mut BufWriter<File>> {
        if let Some(kept) = self.uncut.take().filter(|_| self.path.is_file()) {
            cut(self.file.get_ref(), kept)?;
        }
        Ok(&mut self.file)
    }
}

impl Rejects {
    /// As with the results, the file is cut to its first `kept` bytes only when it is begun.
    pub fn open(output: &Output, tables: &Tables, kept: u64) -> Outcome<Self> {
        let open = |path: &PathBuf| {
            let is_new = path.symlink_metadata().is_err();
            let file = File::options().write(true).create(true).truncate(false).open(path);
            let file = BufWriter::new(file.map_err(Failure::in_file(path))?);
            Outcome::Ok(RefCell::new(Store { path: path.clone(), file, is_new, uncut: Some(kept) }))
        };
        let store = output.rejects.as_ref().map(open).transpose()?;
        Ok(Self { store, is_strict: output.is_strict, tables: tables.clone() })
    }

    /// Drops the rejects of any other run.
    pub fn begin(&self) -> Outcome {
        self.with_store(|store| store.begin().map(drop))
    }

    /// The length of its file, once that has no rejects of another run.
    pub fn len(&self) -> io::Result<Option<u64>> {
        match self.store.as_ref().map(RefCell::borrow).as_deref() {
            Some(Store { uncut: Some(kept), .. }) => Ok(Some(*kept).filter(|&kept| kept > 0)),
            Some(store) => Ok(Some(store.file.get_ref().metadata()?.len())),
            None => Ok(None),
        }
    }

    /// A run that never got going leaves the file as it was.
    pub fn finish(&self, has_run: bool) -> Outcome {
        self.with_store(|store| match store {
            _ if has_run => store.begin().map(drop),
            Store { is_new: true, uncut: Some(_), path, .. } => fs::remove_file(path),
            _ => Ok(()),
        })
    }

    /// Keeps records, each with its sender and what is wrong with it. Fails if the run is strict.
    pub fn add<'a>(
        &self,
        fate: &str,
        records: impl Iterator<Item = (String, &'a str, &'a Original)>,
    ) -> Outcome {
        let mut stop = Ok(());
        for (sender, cause, original) in records {
            self.with_store(|it| {
                it.begin()?.write_all(&self.line(fate, &sender, cause, original))
            })?;
            if self.is_strict {
                let place = original.place.within(sender);
                stop = Err(Failure::Run(format!("{place}: {fate}: {cause}; --strict stops there")));
                break;
            }
        }
        self.with_store(|store| store.file.flush()).and(stop)
    }

    fn with_store(&self, work: impl FnOnce(&mut Store) -> io::Result<()>) -> Outcome {
        let Some(mut store) = self.store.as_ref().map(RefCell::borrow_mut) else { return Ok(()) };
        work(&mut store).map_err(Failure::in_file(&store.path))
    }

    fn line(&self, fate: &str, sender: &str, cause: &str, original: &Original) -> Vec<u8> {
        let mut line = Vec::from(br#"{"input":"#);
        write_json(&mut line, sender);
        if let Some((unit, number)) = original.place.parts() {
            line.extend(format!(r#","{unit}_number":{number}"#).bytes());
        }
        line.extend(format!(r#","fate":"{fate}","cause":"#).bytes());
        write_json(&mut line, cause);
        line.extend(br#","record":"#);
        match original.record() {
            Kept::Json(text) | Kept::Row(_, text) => Value::Text(text).write_json(&mut line),
            record => Value::Text(&record_as_json(record, &self.tables)).write_json(&mut line),
        }
        line.extend(b"}\n");
        line
    }
}
