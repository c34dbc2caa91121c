//! The records of `journal.jsonl`. A released format is read by every later release.

mod entry;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::checklist::Checklist;
use crate::event::{Event, Exit, Problem};
use crate::host::{Host, Target};
use crate::inventory::Inventory;
use crate::plan::{Plan, Step, TaskId};
use crate::retest::Retest;
use crate::settings::Settings;

pub const FORMAT: u32 = 1;

/// Stored as one object: `time`, and the record under its kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// By the controller's clock; the nodes' clocks are never used.
    pub time: DateTime<Utc>,
    pub record: Record,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub run: String,
    pub version: String,
    pub suite: String,
    pub targets: Vec<Target>,
    pub settings: Settings,
    #[serde(default)]
    pub access: Access,
    pub checklist: Option<Checklist>,
    pub retest: Option<Retest>,
}

/// A kind without fields still needs its braces, so that it is stored as an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Started(Box<Header>),
    Surveyed {
        host: Host,
        inventory: Box<Inventory>,
    },
    Planned(Box<Plan>),
    /// The node can run jobs. Nodes that see the same storage have the same `storage_group`.
    Prepared {
        host: Host,
        image_id: Option<String>,
        storage_group: Option<Result<String, Problem>>,
    },
    /// The node takes no further part.
    Lost {
        host: Host,
        problem: Problem,
    },
    /// A node that was lost, or that was last seen before a resume, takes part again. `outage` is what the report says.
    Rejoined {
        host: Host,
        outage: Option<Problem>,
    },
    Step(Step),
    /// These tasks of the last step start anew.
    Repeated {
        tasks: Vec<TaskId>,
    },
    /// These tasks of the last step were cut off, and the run goes on without them.
    Abandoned {
        tasks: Vec<TaskId>,
    },
    Event {
        task: TaskId,
        event: Event,
    },
    Exit {
        task: TaskId,
        exit: Box<Exit>,
    },
    /// How an earlier start of a task ended, as the node told it on coming back. Only its watches count.
    Recalled {
        task: TaskId,
        exit: Box<Exit>,
    },
    /// The node could not remove all that the run made.
    Dirty {
        host: Host,
        problem: Problem,
    },
    /// Jobs that end from here on were stopped by the controller.
    Stopping {},
    Ended {
        interrupted: bool,
    },
    Resumed {},
}
