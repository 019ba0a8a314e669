//! Every partition of a Kafka topic. A join needs them all, so none is shared out to a group.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use tokio::sync::watch;

use super::network::BATCH_BYTES;
use super::source::Subscription;
use super::{Dialling, Network, Origin, Packet, Packets, Sender};
use crate::failure::{Failure, Notice, Notify, Outcome, fail, quoted};

const PATIENCE: Duration = Duration::from_secs(2);
/// How often the topic is checked for new partitions.
const SURVEY_EVERY: Duration = Duration::from_secs(60);

/// Partitions, each with its first offset.
type Starts = Vec<(i32, Option<i64>)>;

struct Context {
    name: String,
    notify: Notify,
    /// The values of settings, which the library's messages may quote.
    secrets: Vec<String>,
    last_warning: Mutex<Option<Instant>>,
}

impl Context {
    fn discreet(&self, message: &str) -> String {
        self.secrets.iter().fold(message.into(), |message, secret| message.replace(secret, "…"))
    }

    fn warn(&self, trouble: &str) {
        if let Ok(mut last) = self.last_warning.lock()
            && last.is_none_or(|last| last.elapsed() > SURVEY_EVERY)
        {
            *last = Some(Instant::now());
            (self.notify)(Notice::retrying(&self.name, &self.discreet(trouble)));
        }
    }
}

impl ClientContext for Context {
    fn error(&self, error: KafkaError, reason: &str) {
        if !matches!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::PartitionEOF)) {
            self.warn(reason);
        }
    }
}

impl ConsumerContext for Context {}

struct Topic {
    consumer: BaseConsumer<Context>,
    topic: String,
    /// Whether to start at the group's offsets, and whether otherwise at the end.
    has_group: bool,
    skips_the_past: bool,
    resumed: BTreeMap<i32, Option<i64>>,
    partitions: HashSet<i32>,
    /// With `--once`, those that have been read to their end.
    finished: HashSet<i32>,
    surveyed: Option<Instant>,
    ready: VecDeque<(Sender, Packet)>,
    stopped: watch::Receiver<bool>,
}

pub fn subscribe(
    network: &Network,
    to: &Subscription,
    name: String,
    dialling: &Dialling,
    notify: &Notify,
) -> Outcome<Box<dyn Packets>> {
    let has_group = dialling.kafka.iter().any(|(key, _)| key == "group.id");
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &to.brokers)
        .set("group.id", "conjunct")
        .set("auto.offset.reset", "earliest");
    config
        .set("enable.auto.commit", has_group.to_string())
        .set("enable.partition.eof", dialling.once.to_string());
    config.extend(dialling.kafka.iter().cloned());
    let is_secret = |key: &str| {
        ["password", "secret", "key", "jaas", "token", "oauth"].iter().any(|it| key.contains(it))
    };
    let secrets = dialling.kafka.iter().filter(|(key, value)| is_secret(key) && !value.is_empty());
    let secrets: Vec<_> = secrets.map(|(_, value)| value.clone()).collect();
    let context = || Context {
        name: name.clone(),
        notify: notify.clone(),
        secrets: secrets.clone(),
        last_warning: Mutex::default(),
    };
    let consumer = config.create_with_context(context()).map_err(|error| {
        Failure::Usage(context().discreet(&match error {
            KafkaError::ClientConfig(_, cause, key, _) => {
                format!("--kafka {}: {cause}", quoted(key))
            }
            other => format!("--kafka: {other}"),
        }))
    })?;
    Ok(Box::new(Topic {
        consumer,
        topic: to.topic.clone(),
        has_group,
        skips_the_past: matches!(
            config.get("auto.offset.reset"),
            Some("latest" | "largest" | "end")
        ),
        resumed: dialling.offsets.clone(),
        partitions: HashSet::new(),
        finished: HashSet::new(),
        surveyed: None,
        ready: VecDeque::new(),
        stopped: network.stopped(),
    }))
}

impl Packets for Topic {
    fn next(&mut self) -> Outcome<Option<(Sender, Packet)>> {
        while self.ready.is_empty() {
            let is_read =
                !self.partitions.is_empty() && self.finished.len() == self.partitions.len();
            if is_read || *self.stopped.borrow() {
                return Ok(None);
            }
            if self.surveyed.is_none_or(|then| then.elapsed() > SURVEY_EVERY) {
                self.survey()?;
            }
            self.poll()?;
        }
        Ok(self.ready.pop_front())
    }
}

impl Topic {
    /// Starts on any partitions that are new.
    fn survey(&mut self) -> Outcome {
        let starts = match self.new_partitions()? {
            Ok(starts) => starts,
            Err(error) => {
                self.consumer.context().warn(&error.to_string());
                self.surveyed = self.surveyed.map(|_| Instant::now());
                return Ok(());
            }
        };
        let mut new = TopicPartitionList::new();
        for (partition, start) in starts {
            _ = new.add_partition_offset(
                &self.topic,
                partition,
                start.map_or(Offset::Beginning, Offset::Offset),
            );
            self.partitions.insert(partition);
            self.ready.push_back((sender(partition), Packet::Reached(start)));
        }
        // The last is said twice, which tells that there are no more.
        if let Some((last, Packet::Reached(start))) = self.ready.back() {
            self.ready.push_back((last.clone(), Packet::Reached(*start)));
            self.consumer
                .incremental_assign(&new)
                .map_err(|error| Failure::Run(error.to_string()))?;
        }
        self.surveyed = (!self.partitions.is_empty()).then(Instant::now);
        Ok(())
    }

    /// The inner error is one that waiting may mend.
    fn new_partitions(&self) -> Outcome<KafkaResult<Starts>> {
        let metadata = self.consumer.fetch_metadata(Some(&self.topic), PATIENCE);
        let topics = metadata.iter().flat_map(|metadata| metadata.topics());
        topics.filter_map(|topic| topic.error()).try_for_each(|code| self.judge(code.into()))?;
        Ok(metadata.and_then(|metadata| {
            let all = metadata.topics().iter().flat_map(|it| it.partitions()).map(|it| it.id());
            all.filter(|id| !self.partitions.contains(id))
                .map(|id| Ok((id, self.start_of(id)?)))
                .collect()
        }))
    }

    /// A number, where the client would take "stored" or "the end", as a checkpoint must say where.
    fn start_of(&self, partition: i32) -> KafkaResult<Option<i64>> {
        let ends = || self.consumer.fetch_watermarks(&self.topic, partition, PATIENCE);
        if let Some(&Some(offset)) = self.resumed.get(&partition) {
            let (Context { name, notify, .. }, (first, end)) =
                (&**self.consumer.context(), ends()?);
            if end < offset {
                notify(Notice::Warning(format!(
                    "{name}: partition {partition} ends before the checkpoint's offset, so it is read from its start"
                )));
                return Ok(Some(first));
            }
            if first > offset {
                notify(Notice::Warning(format!(
                    "{name}: partition {partition} has dropped up to {} messages since the checkpoint",
                    first - offset
                )));
            }
            return Ok(Some(offset.max(first)));
        }
        if self.surveyed.is_some() || !self.resumed.is_empty() {
            return Ok(None);
        }
        if self.has_group {
            let mut asked = TopicPartitionList::new();
            asked.add_partition(&self.topic, partition);
            let stored = self.consumer.committed_offsets(asked, 5 * PATIENCE)?;
            if let Some(Offset::Offset(offset)) = stored.elements().first().map(|it| it.offset()) {
                return Ok(Some(offset));
            }
        }
        self.skips_the_past.then(|| Ok(ends()?.1)).transpose()
    }

    /// Waits a while for a message, and then takes what else has come.
    fn poll(&mut self) -> Outcome {
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(polled) = self.consumer.poll(if self.ready.is_empty() {
                PATIENCE / 10
            } else {
                Duration::ZERO
            })
        {
            match polled {
                Ok(message) => {
                    let (from, payload) = (
                        sender(message.partition()),
                        message.payload().unwrap_or_default().to_vec(),
                    );
                    bytes += payload.len() + 1;
                    // Each run of messages ends with its offset, which this one moves on.
                    let ends_a_run = matches!(self.ready.iter().nth_back(1), Some((last, Packet::Messages(_))) if *last == from);
                    self.ready.pop_back_if(|_| ends_a_run);
                    match self.ready.back_mut() {
                        Some((last, Packet::Messages(messages))) if *last == from => {
                            messages.push(payload)
                        }
                        _ => self.ready.push_back((from.clone(), Packet::Messages(vec![payload]))),
                    }
                    self.ready.push_back((from, Packet::Reached(Some(message.offset() + 1))));
                }
                Err(KafkaError::PartitionEOF(partition)) => _ = self.finished.insert(partition),
                Err(error) => error.rdkafka_error_code().map_or(Ok(()), |code| self.judge(code))?,
            }
        }
        Ok(())
    }

    /// Fails the run for the errors that waiting will not mend.
    fn judge(&self, code: RDKafkaErrorCode) -> Outcome {
        use RDKafkaErrorCode::*;
        match code {
            UnknownTopicOrPartition | UnknownTopic if self.partitions.is_empty() => {
                fail!("there is no such topic")
            }
            Authentication
            | SaslAuthenticationFailed
            | TopicAuthorizationFailed
            | GroupAuthorizationFailed
            | InvalidTopic
            | NotImplemented
            | BadCompression
            | Fatal => fail!("{code}; see --kafka"),
            _ => self.consumer.context().warn(&code.to_string()),
        }
        Ok(())
    }
}

fn sender(partition: i32) -> Sender {
    Sender { number: 0, origin: Origin::Partition(partition) }
}
