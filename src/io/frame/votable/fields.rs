//! What a VOTable declares about the fields of its tables.

use std::collections::HashMap;
use std::sync::Arc;

use super::NOT_UTF8;
use crate::failure::{Outcome, fail, quoted};
use crate::io::format::binary::{Cell, Primitive};
use crate::io::format::xml::Field;
use crate::io::table::Column;

#[derive(Default)]
pub struct Fields {
    /// The `ID` of the table that is being declared, and its fields.
    id: String,
    current: Vec<(Column, Field)>,
    /// By their `ID`, the earlier tables' fields and the origins of times.
    tables: HashMap<String, Vec<(Column, Field)>>,
    origins: HashMap<String, String>,
    /// What the length before an array such as `2x*` counts. Writers differ, and sign their work.
    counted: Option<Counted>,
}

#[derive(Clone, Copy)]
enum Counted {
    Items,
    Slices,
}

impl Fields {
    pub fn note_comment(&mut self, text: &str) {
        if text.contains("written by STIL") {
            self.counted = Some(Counted::Items);
        } else if text.contains("Produced with astropy") {
            self.counted = Some(Counted::Slices);
        }
    }

    pub fn add_time_system(&mut self, id: String, origin: &str) {
        let origin = match origin {
            "" => return,
            "MJD-origin" => "MJD 0".into(),
            "JD-origin" => "JD 0".into(),
            jd => format!("JD {jd}"),
        };
        self.origins.insert(id, origin);
    }

    /// Starts a table, which has the fields of another if it is `like` that.
    pub fn start_table(&mut self, id: String, like: &str) -> Outcome {
        let earlier = std::mem::take(&mut self.current);
        self.tables.insert(std::mem::replace(&mut self.id, id), earlier);
        match self.tables.get(like) {
            _ if like.is_empty() => {}
            Some(fields) => self.current = fields.clone(),
            None => fail!("a table has the fields of {}, which no earlier table is", quoted(like)),
        }
        Ok(())
    }

    /// `get` gives the attributes of a `FIELD`.
    pub fn add(&mut self, get: impl Fn(&str) -> String) -> Outcome {
        let field = field(&get("datatype"), &get("arraysize"))?;
        let name = Some(get("name")).filter(|it| !it.is_empty()).unwrap_or_else(|| get("ID"));
        if name.contains(NOT_UTF8) {
            fail!(
                "the name of field {} is not in the UTF-8 encoding; save it as UTF-8",
                self.current.len() + 1
            );
        }
        let unit = match (get("unit"), self.origins.get(&get("ref"))) {
            (unit, Some(origin)) if !unit.is_empty() => format!("{unit} since {origin}"),
            (unit, _) => unit,
        };
        self.current.push((Column { name, unit, content: field.cell.content() }, field));
        Ok(())
    }

    /// Sets what stands for no value in the latest field.
    pub fn set_null(&mut self, null: &str) {
        if let Some((_, Field { cell, .. })) = self.current.last_mut() {
            *cell = Cell {
                string_len: cell.string_len,
                ..Cell::new(cell.primitive, cell.is_array, null)
            };
        }
    }

    pub fn columns(&self) -> Vec<Column> {
        self.current.iter().map(|it| it.0.clone()).collect()
    }

    pub fn layout(&self, is_binary: bool) -> Outcome<Arc<[Field]>> {
        let settle = |(column, field): &(Column, Field)| match self.counted {
            _ if !is_binary || !field.is_variable || field.slice <= 1 => Ok(field.clone()),
            Some(Counted::Slices) => Ok(field.clone()),
            Some(Counted::Items) => Ok(Field { count: field.count / field.slice, ..field.clone() }),
            None => fail!(
                "the field {} is an array of arrays of varying length, which writers store in different ways; save it as TABLEDATA, or without that field",
                quoted(&column.name)
            ),
        };
        self.current.iter().map(settle).collect()
    }
}

fn field(datatype: &str, arraysize: &str) -> Outcome<Field> {
    let (primitive, parts) = match datatype {
        "boolean" => (Primitive::Logical, 1usize),
        "bit" => (Primitive::Bit, 1),
        "unsignedByte" => (Primitive::Byte, 1),
        "short" => (Primitive::Short, 1),
        "int" => (Primitive::Int, 1),
        "long" => (Primitive::Long, 1),
        "char" => (Primitive::Char, 1),
        "unicodeChar" => (Primitive::Wide, 1),
        "float" => (Primitive::Single, 1),
        "double" => (Primitive::Double, 1),
        "floatComplex" => (Primitive::Single, 2),
        "doubleComplex" => (Primitive::Double, 2),
        other => fail!("a field of the VOTable has the unknown datatype {}", quoted(other)),
    };
    let mut slice = 1usize;
    for size in arraysize.split('x').filter(|size| !size.is_empty() && !size.ends_with('*')) {
        let Ok(size) = size.trim().parse() else {
            fail!("a field of the VOTable has the unknown arraysize {}", quoted(arraysize));
        };
        slice = slice.saturating_mul(size);
    }
    let (count, is_variable) = (slice.saturating_mul(parts), arraysize.ends_with('*'));
    let string_len = arraysize.split_once('x').and_then(|it| it.0.trim().parse().ok());
    let cell = Cell { string_len, ..Cell::new(primitive, is_variable || count != 1, "") };
    Ok(Field { cell, count, is_variable, slice })
}
