//! The JSON lines between the controller and an agent, and from an agent to a job process.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Exit, Problem, Release};
use crate::host::Host;
use crate::image::{BuildOptions, Flavour};
use crate::inventory::Inventory;
use crate::job::Job;
use crate::plan::TaskId;

/// What an agent writes first. Anything before it comes from the node's login scripts.
pub const GREETING: &str = "shakedown: ready";
/// The longest line that either side accepts.
pub const MAX_LINE: usize = 16 << 20;
/// How often each side shows that it is there.
pub const BEAT: Duration = Duration::from_secs(2);
/// After this long without a line, the controller gives a node up.
pub const NODE_SILENCE: Duration = Duration::from_secs(20);
/// After this long without a line, an agent cleans up and leaves.
pub const CONTROLLER_SILENCE: Duration = Duration::from_secs(45);
/// A job process that stays for another job ends its log with this byte, which no UTF-8 text holds.
pub const LOG_END: u8 = 0xff;

/// A line of a job process's input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Instruction {
    Run(Box<Job>),
    Release(Release),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SurveyRequest {
    pub images: Vec<String>,
    pub storage: Option<PathBuf>,
    pub sudo: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preparation {
    pub run: String,
    /// `None` runs jobs on the host.
    pub image: Option<String>,
    /// A folder to make for the node's files, inside the run's folder on the storage.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Closing {
    /// Their files go too, where they are seen.
    pub lost: Vec<Host>,
    /// No resume will ask what the jobs showed.
    pub for_good: bool,
}

/// What a node has kept of some tasks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recollection {
    /// Their failures, and the exits of those whose GPUs or ports were watched.
    pub said: Vec<Message>,
    /// Every watch that began is there.
    pub whole: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    Beat,
    Survey(SurveyRequest),
    Build {
        flavour: Flavour,
        options: BuildOptions,
    },
    /// Keep other runs off the node. An earlier agent of this run is told to leave.
    Claim {
        run: String,
    },
    /// What did this run's earlier agents see of these tasks? The node must have been claimed.
    Recall {
        run: String,
        tasks: Vec<TaskId>,
    },
    /// Remove what earlier runs left. The node must have been claimed.
    Clean,
    Prepare(Preparation),
    /// Once every node has made its folder: which is the first that this one sees?
    FindSharers,
    /// Make this path the node's default storage.
    Cast(PathBuf),
    Start {
        task: TaskId,
        job: Box<Job>,
        estimate: Duration,
    },
    Release {
        task: TaskId,
        release: Release,
    },
    Cancel {
        task: TaskId,
    },
    /// No node is reading any more: remove everything and leave.
    Close(Closing),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Message {
    Beat,
    Surveyed(Box<Inventory>),
    BuildOutput(String),
    /// The answer to a request that only succeeds or fails.
    Finished(Result<(), Problem>),
    Prepared(Result<Option<String>, Problem>),
    Sharers(Result<String, Problem>),
    Recalled(Recollection),
    /// What was removed, and what could not be.
    Cleaned(Vec<Result<String, Problem>>),
    Event {
        task: TaskId,
        event: Event,
    },
    Output {
        task: TaskId,
        text: String,
    },
    Exit {
        task: TaskId,
        exit: Box<Exit>,
    },
}

/// The message that ends the wait for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    Surveyed,
    Finished,
    Prepared,
    Sharers,
    Recalled,
    Cleaned,
    Exit(TaskId),
}

impl Request {
    /// Each limit lies past the agent's own, so it ends only the wait for an agent that is broken.
    pub fn awaits(&self) -> Option<(Answer, Duration)> {
        let minutes = Duration::from_mins;
        match self {
            Self::Beat | Self::Release { .. } | Self::Cancel { .. } => None,
            Self::Survey(_) => Some((Answer::Surveyed, minutes(6))),
            Self::Build { .. } => Some((Answer::Finished, minutes(180))),
            Self::Claim { .. } | Self::Cast(_) => Some((Answer::Finished, minutes(2))),
            Self::Prepare(_) => Some((Answer::Prepared, minutes(15))),
            Self::FindSharers => Some((Answer::Sharers, minutes(2))),
            Self::Recall { .. } => Some((Answer::Recalled, minutes(2))),
            Self::Clean => Some((Answer::Cleaned, minutes(15))),
            Self::Close(_) => Some((Answer::Finished, minutes(15))),
            Self::Start { task, estimate, .. } => Some((Answer::Exit(*task), *estimate * 20 + minutes(70))),
        }
    }
}

impl Message {
    /// The answer that it is, or that it comes before.
    pub fn belongs_to(&self) -> Option<Answer> {
        match self {
            Self::Beat => None,
            Self::Surveyed(_) => Some(Answer::Surveyed),
            Self::BuildOutput(_) | Self::Finished(_) => Some(Answer::Finished),
            Self::Prepared(_) => Some(Answer::Prepared),
            Self::Sharers(_) => Some(Answer::Sharers),
            Self::Recalled(_) => Some(Answer::Recalled),
            Self::Cleaned(_) => Some(Answer::Cleaned),
            Self::Event { task, .. } | Self::Output { task, .. } | Self::Exit { task, .. } => Some(Answer::Exit(*task)),
        }
    }

    pub fn is_last(&self) -> bool {
        !matches!(self, Self::Beat | Self::BuildOutput(_) | Self::Event { .. } | Self::Output { .. })
    }
}
