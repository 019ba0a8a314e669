//! What becomes of rejected and late records: `--rejects` keeps them, and `--strict` stops at one.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufWriter, Write};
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
    file: Option<(PathBuf, RefCell<BufWriter<File>>)>,
    pub is_strict: bool,
    tables: Tables,
}

impl Rejects {
    /// The file keeps its first `kept` bytes.
    pub fn open(output: &Output, tables: &Tables, kept: u64) -> Outcome<Self> {
        let open = |path| {
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            if file.metadata()?.is_file() {
                cut(&file, kept)?;
            }
            std::io::Result::Ok(file)
        };
        let create = |path: &PathBuf| match open(path.clone()) {
            Ok(file) => Ok((path.clone(), RefCell::new(BufWriter::new(file)))),
            Err(error) => Err(Failure::from(error).at(path.display())),
        };
        let file = output.rejects.as_ref().map(create).transpose()?;
        Ok(Self { file, is_strict: output.is_strict, tables: tables.clone() })
    }

    /// Keeps records, each with its sender and what is wrong with it. Fails if the run is strict.
    pub fn add<'a>(
        &self,
        fate: &str,
        records: impl Iterator<Item = (String, &'a str, &'a Original)>,
    ) -> Outcome {
        let mut stop = Ok(());
        for (sender, cause, original) in records {
            self.write(|file| file.write_all(&self.line(fate, &sender, cause, original)))?;
            if self.is_strict {
                let place = original.place.within(sender);
                stop = Err(Failure::Run(format!("{place}: {fate}: {cause}; --strict stops there")));
                break;
            }
        }
        self.write(BufWriter::flush).and(stop)
    }

    fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) -> Outcome {
        let Some((path, file)) = &self.file else { return Ok(()) };
        write(&mut file.borrow_mut()).map_err(|error| Failure::from(error).at(path.display()))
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
