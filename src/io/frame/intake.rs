//! Where framers put what they find, and what all the senders of one input share.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use memchr::memmem;

use super::first_times::FirstTimes;
use crate::failure::{Failure, Notice, Outcome, refuse};
use crate::io::chunk::{Flaw, Place};
use crate::io::fields::value::Value;
use crate::io::fields::{Need, Roles, Wanted, no_position};
use crate::io::format::picker::Picker;
use crate::io::format::{Block, Part, Records, json, lines};
use crate::io::spaces::SpaceKind;
use crate::io::table::{self, Header, Table, Tables};
use crate::io::transport::Origin;

/// Parts are gathered into blocks of about this many bytes, if that takes no waiting.
const BLOCK_BYTES: usize = 96 << 10;

/// What an input has turned out to hold.
#[derive(Clone, Debug)]
pub struct Schema {
    pub format: &'static str,
    pub space: SpaceKind,
    /// Those of the table, or of the first record.
    pub fields: Vec<String>,
    /// The fields chosen, for the summary.
    pub description: String,
    pub has_key: bool,
    pub has_time: bool,
    pub table: Option<Arc<Table>>,
}

pub enum Event {
    /// It comes once, before any record that has a position.
    Schema(Schema),
    Block(Block, Origin),
    /// As [`Packet::Reached`](crate::io::transport::Packet::Reached).
    Reached(Origin, Option<i64>),
    Notice(Notice),
}

pub struct Intake<'a> {
    pub wanted: Wanted,
    /// The format being read, as it is called in messages.
    pub format: &'static str,
    pub origin: Origin,
    /// The number of the message being read, if the transport has messages.
    pub message: Option<u64>,
    #[cfg(feature = "avro")]
    pub(super) registry: super::registry::Registry,
    all_tables: Tables,
    /// This input's tables, the latest used last.
    tables: Vec<Arc<Table>>,
    roles: Arc<Roles>,
    space: Option<SpaceKind>,
    /// The fields of the first record, while none has had a position.
    fields_seen: Option<Vec<String>>,
    has_date_field: bool,
    are_times_checked: bool,
    parts: Vec<Part>,
    weight: usize,
    warnings: HashSet<&'static str>,
    deliver: &'a mut dyn FnMut(Event) -> Outcome,
}

impl<'a> Intake<'a> {
    #[cfg_attr(not(feature = "avro"), expect(unused_variables))]
    pub fn new(
        wanted: Wanted,
        all_tables: Tables,
        registry: Option<String>,
        deliver: &'a mut dyn FnMut(Event) -> Outcome,
    ) -> Self {
        let roles = Arc::new(Roles::new(&wanted, None));
        // A resumed feed need not repeat its header.
        let mut tables = all_tables.snapshot();
        tables.retain(|table| wanted.is_live && table.is_for(&wanted));
        Self {
            has_date_field: false,
            are_times_checked: wanted.times == Need::No || wanted.time_format.is_some(),
            wanted,
            format: "",
            origin: Origin::Sole,
            message: None,
            #[cfg(feature = "avro")]
            registry: super::registry::Registry::new(registry),
            all_tables,
            tables,
            roles,
            space: None,
            fields_seen: None,
            parts: Vec::new(),
            weight: 0,
            warnings: HashSet::new(),
            deliver,
        }
    }

    pub fn has_schema(&self) -> bool {
        self.space.is_some()
    }

    /// What to say if there have been records, but none with the fields of a position.
    pub fn lacks_position(&self) -> Option<Failure> {
        let seen = self.fields_seen.as_ref().filter(|_| !self.has_schema())?;
        Some(no_position(&self.wanted, seen))
    }

    /// The header that the input last had, which a sender need not repeat.
    pub(super) fn previous_header(&self) -> Option<&Header> {
        self.tables.last().map(|table| &table.header)
    }

    pub fn table(&mut self, header: Header) -> Outcome<Arc<Table>> {
        if let Some(space) = self.space.filter(|&space| space != header.space) {
            refuse!("its records are {}, but the earlier ones were {space}", header.space);
        }
        let table = match self.tables.iter().rposition(|table| table.header == header) {
            Some(known) => self.tables.remove(known),
            None => self.all_tables.add(header, &self.wanted)?,
        };
        self.tables.push(Arc::clone(&table));
        if !self.has_schema() {
            let fields = table::names(&table.header.columns);
            self.learn(
                table.header.space,
                fields,
                (&table.roles, table.describe()),
                Some(Arc::clone(&table)),
            )?;
        }
        Ok(table)
    }

    /// For a file of many tables: the table, unless it has no position, or is not like the
    /// `first` that had one. Until one has, `first` holds what to say if none does.
    pub(super) fn one_of_many(
        &mut self,
        header: Outcome<Header>,
        first: &mut Option<Outcome<Arc<Table>>>,
    ) -> Outcome<Option<Arc<Table>>> {
        match (header, &*first) {
            (Ok(header), Some(Ok(table))) if header.columns == table.header.columns => {
                return Ok(Some(Arc::clone(table)));
            }
            (Ok(_), Some(Ok(_))) => {
                self.warn(
                    "only the first table with a position is read, and those with the same columns",
                )?;
            }
            (Ok(header), _) => return first.insert(self.table(header)).clone().map(Some),
            (Err(failure @ Failure::NoPosition { .. }), _) => _ = first.get_or_insert(Err(failure)),
            (Err(failure), _) => return Err(failure),
        }
        Ok(None)
    }

    pub fn add(&mut self, records: Records, start: Place, weight: usize) -> Outcome {
        match &records {
            _ if self.has_schema() => {}
            Records::Json(text, newline) => self.learn_from_json(text, *newline)?,
            #[cfg(feature = "avro")]
            Records::Avro(data) => {
                let mut text = Vec::new();
                // A flaw is reported when the block is decoded.
                _ = data.to_json(None, &mut text);
                self.learn_from_json(&text, b'\n')?;
            }
            _ => {}
        }
        if !self.are_times_checked {
            self.check_times(&records)?;
        }
        self.parts.push(Part { records, start: self.message.map_or(start, Place::Message) });
        self.weight += weight;
        if self.weight >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn reject(&mut self, flaw: Flaw, place: Place, text: &[u8]) -> Outcome {
        self.add(Records::Rejected(flaw, text.into()), place, text.len())
    }

    /// Sends off the parts that have been added.
    pub fn flush(&mut self) -> Outcome {
        if self.parts.is_empty() {
            return Ok(());
        }
        let block = Block {
            parts: std::mem::take(&mut self.parts),
            weight: std::mem::take(&mut self.weight),
            roles: Arc::clone(&self.roles),
            space: self.space,
            read_at: (Instant::now(), SystemTime::now().into()),
        };
        (self.deliver)(Event::Block(block, self.origin.clone()))
    }

    pub fn tell(&mut self, event: Event) -> Outcome {
        (self.deliver)(event)
    }

    /// Gives a warning, unless it has been given.
    pub(super) fn warn(&mut self, warning: &'static str) -> Outcome {
        match self.warnings.insert(warning) {
            true => self.tell(Event::Notice(Notice::Warning(warning.into()))),
            false => Ok(()),
        }
    }

    fn check_times(&mut self, records: &Records) -> Outcome {
        let Some(space) = self.space else { return Ok(()) };
        let Some(times) = FirstTimes::of(records, &self.roles) else { return Ok(()) };
        match times.doubt(&self.wanted, space, self.has_date_field) {
            Some(doubt) if self.wanted.times == Need::Yes => refuse!("{doubt}"),
            Some(doubt) => self.tell(Event::Notice(Notice::Warning(doubt)))?,
            None => {}
        }
        self.are_times_checked = true;
        Ok(())
    }

    /// Whether a JSON object has the fields of a position. A collection may have a `bbox` too.
    pub(super) fn has_position(&self, object: &[u8]) -> bool {
        let (roles, object) = (&self.roles, json::without_nan(object));
        let mut picker = Picker::new(&roles.names);
        if str::from_utf8(&object).is_err() || picker.pick(&object).is_err() {
            return false;
        }
        let has =
            |name: &str| name != "bbox" && json::named(&object, &picker, roles, name).is_some();
        !matches!(self.wanted.space_of(has), Ok(None))
    }

    /// The first record with the fields of a position settles the space.
    fn learn_from_json(&mut self, text: &[u8], newline: u8) -> Outcome {
        let roles = Arc::clone(&self.roles);
        for record in lines(text, newline).map(json::strip).map(json::without_nan) {
            let mut picker = Picker::new(&roles.names);
            if str::from_utf8(&record).is_err() || picker.pick(&record).is_err() {
                continue;
            }
            let field = |name: &str| json::named(&record, &picker, &roles, name);
            let has = |name: &str| field(name).is_some();
            let fields = || {
                let mut names = Vec::new();
                json::each_field(&record, |name, _| names.push(name.to_owned()));
                names
            };
            if let Some(space) = self.wanted.space_of(has)? {
                let mut chosen = Roles::new(&self.wanted, Some(space));
                let names = chosen.names.clone();
                chosen.settle(|slot| has(&names[slot]));
                let is_extended = |geometry: Value| {
                    ["Polygon", "LineString"]
                        .iter()
                        .any(|kind| memmem::find(&geometry.text(), kind.as_bytes()).is_some())
                };
                if chosen.position.has_coordinates() && field("geometry").is_some_and(is_extended) {
                    self.warn("its records are placed by their coordinate fields; for their lines or polygons, use --fields geometry=geometry")?;
                }
                return self.learn(
                    space,
                    fields(),
                    (&chosen, chosen.describe(|slot| names[slot].clone())),
                    None,
                );
            }
            self.fields_seen.get_or_insert_with(fields);
        }
        Ok(())
    }

    fn learn(
        &mut self,
        space: SpaceKind,
        fields: Vec<String>,
        (chosen, description): (&Roles, String),
        table: Option<Arc<Table>>,
    ) -> Outcome {
        (self.roles, self.space) = (Arc::new(Roles::new(&self.wanted, Some(space))), Some(space));
        self.has_date_field = fields.iter().any(|it| it.eq_ignore_ascii_case("date"));
        let (has_key, has_time) = (!chosen.details.keys.is_empty(), chosen.has_time());
        self.tell(Event::Schema(Schema {
            has_key,
            has_time,
            format: self.format,
            space,
            fields,
            description,
            table,
        }))
    }
}
