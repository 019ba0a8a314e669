//! Writers' schemas: those that containers carry, and those in a Confluent schema registry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_avro_fast::Schema;

use crate::failure::{Failure, Outcome, fail, refuse, without_secrets};
use crate::io::format::avro::logical;

const MOST_SCHEMAS: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(10);
const REFUSAL_HOLDS: Duration = Duration::from_secs(1);
/// A registry that is out of reach is tried again after each of these pauses.
const PAUSES_MS: [u64; 4] = [100, 400, 1500, 4000];

/// A schema, and the bytes to put before each of its records.
type Entry = (Arc<Schema>, Vec<u8>);

pub struct Registry {
    url: Option<String>,
    by_text: HashMap<Vec<u8>, Arc<Schema>>,
    by_id: HashMap<u32, (Outcome<Entry>, Instant)>,
}

#[derive(serde::Deserialize)]
struct Answer {
    schema: String,
    #[serde(rename = "schemaType")]
    language: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(serde::Deserialize, PartialEq)]
struct Reference {
    subject: String,
    version: i64,
}

impl Registry {
    pub fn new(url: Option<String>) -> Self {
        Self { url, by_text: HashMap::new(), by_id: HashMap::new() }
    }

    /// A feed may repeat its schema in every message, so each is parsed once.
    pub fn parse(&mut self, text: &[u8]) -> Outcome<Arc<Schema>> {
        if let Some(known) = self.by_text.get(text) {
            return Ok(Arc::clone(known));
        }
        let schema: Arc<Schema> = match logical::marked(&String::from_utf8_lossy(text)).parse() {
            Ok(schema) => Arc::new(schema),
            Err(error) => fail!("its Avro schema cannot be read: {error}"),
        };
        if self.by_text.len() == MOST_SCHEMAS {
            self.by_text.clear();
        }
        self.by_text.insert(text.into(), Arc::clone(&schema));
        Ok(schema)
    }

    pub fn fetch(&mut self, id: u32) -> Outcome<Entry> {
        // A registry may hear of a schema a little after its first message is sent.
        let is_stale = |(entry, asked): &(Outcome<Entry>, Instant)| {
            entry.is_err() && asked.elapsed() > REFUSAL_HOLDS
        };
        if self.by_id.get(&id).is_none_or(is_stale) {
            if self.by_id.len() == MOST_SCHEMAS {
                self.by_id.clear();
            }
            let entry = self.assemble(id);
            self.by_id.insert(id, (entry, Instant::now()));
        }
        self.by_id[&id].0.clone()
    }

    /// A schema that refers to others becomes the last branch of a union of them all.
    fn assemble(&mut self, id: u32) -> Outcome<Entry> {
        let mut texts = Vec::new();
        self.gather(&format!("schemas/ids/{id}"), &mut Vec::new(), &mut texts)?;
        match &texts[..] {
            [alone] => Ok((self.parse(alone.as_bytes())?, Vec::new())),
            _ => {
                let branch = 2 * (texts.len() - 1) as u8;
                Ok((self.parse(format!("[{}]", texts.join(",")).as_bytes())?, vec![branch]))
            }
        }
    }

    fn gather(&self, path: &str, asked: &mut Vec<String>, texts: &mut Vec<String>) -> Outcome {
        // The number of a union's branch then fits in a byte.
        if asked.len() == 64 {
            fail!("its schema refers to over 63 others");
        }
        asked.push(path.into());
        let answer = self.get(path)?;
        if let Some(language) = answer.language.filter(|it| it != "AVRO") {
            fail!("its schema is in {language}, not Avro");
        }
        for Reference { subject, version } in answer.references {
            let path = format!(
                "subjects/{}/versions/{version}",
                utf8_percent_encode(&subject, NON_ALPHANUMERIC)
            );
            if !asked.contains(&path) {
                self.gather(&path, asked, texts)?;
            }
        }
        // One schema may be reached both by its version and as the latest.
        if asked[0] == path || !texts.contains(&answer.schema) {
            texts.push(answer.schema);
        }
        Ok(())
    }

    fn get(&self, path: &str) -> Outcome<Answer> {
        let Some(base) = &self.url else {
            refuse!(
                "it starts as a Confluent frame does, and names a schema; say where that is with --schema-registry URL"
            );
        };
        let url = format!("{}/{path}", base.trim_end_matches('/'));
        let config = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0);
        // A company's registry is often signed by its own authority, which only the system knows.
        #[cfg(feature = "https")]
        let config = config.tls_config(
            ureq::tls::TlsConfig::builder()
                .root_certs(ureq::tls::RootCerts::PlatformVerifier)
                .build(),
        );
        let agent = config.build().new_agent();
        let mut pauses = PAUSES_MS.iter();
        let cause = loop {
            match (
                agent.get(&url).call().and_then(|mut it| it.body_mut().read_to_vec()),
                pauses.next(),
            ) {
                (Ok(body), _) => match serde_json::from_slice(&body) {
                    Ok(answer) => return Ok(answer),
                    Err(_) => break "its answer is not a schema".into(),
                },
                (Err(ureq::Error::StatusCode(404)), _) => {
                    refuse!(
                        "the registry has no {}; check --schema-registry",
                        without_secrets(&url)
                    );
                }
                (Err(error @ ureq::Error::StatusCode(..500)), _) | (Err(error), None) => {
                    break error.to_string();
                }
                (Err(_), Some(&pause)) => std::thread::sleep(Duration::from_millis(pause)),
            }
        };
        Err(Failure::Service(without_secrets(&format!(
            "cannot get {url} from the schema registry: {cause}"
        ))))
    }
}
