//! Arrow batches that a host program lends, in place of bytes.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatchReader;

type Batches = Box<dyn RecordBatchReader + Send>;

/// One input.
#[derive(Clone)]
pub struct Lent {
    pub(crate) name: String,
    pub(crate) is_live: bool,
    batches: Arc<Mutex<Option<Batches>>>,
}

impl Lent {
    /// `name` is for messages.
    pub fn new(name: String, batches: Batches, is_live: bool) -> Self {
        Self { name, is_live, batches: Arc::new(Mutex::new(Some(batches))) }
    }

    /// They can be read once.
    pub(crate) fn take(&self) -> Option<Batches> {
        self.batches.lock().ok()?.take()
    }
}

impl fmt::Debug for Lent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)
    }
}

impl PartialEq for Lent {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.batches, &other.batches)
    }
}

impl Eq for Lent {}
