//! Every measurement of one check on one part in one stage, and what they come to.

mod specs;
mod totals;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use shakedown_model::host::Host;
use shakedown_model::job::Job;
use shakedown_model::plan::{Purpose, Task};
use shakedown_model::units::median;
use smallvec::SmallVec;

use self::specs::{Spec, Specs};
pub use self::totals::{Total, totals};
use crate::Fleet;
use crate::observe::Observation;
use crate::ratings::Limit;
use crate::rules::Rule;

/// A slow figure is measured again, and a third time if the two disagree.
pub const MOST_ATTEMPTS: usize = 3;

pub struct Attempt<'a> {
    pub task: &'a Task,
    pub observation: Observation<'a>,
    limit: Option<f64>,
    /// The level of the peers that it is held to.
    pub peers: Option<f64>,
    /// Which of the stage's measurements it belongs to.
    round: usize,
    alone: bool,
}

pub struct Series<'a> {
    pub host: &'a Host,
    spec: Rc<Spec>,
    /// Nearly all of a large run's million series have one, which then needs no allocation.
    pub attempts: SmallVec<Attempt<'a>, 1>,
}

impl std::ops::Deref for Series<'_> {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// Its figure, its problem or its absence stands as observed.
    AsObserved,
    Unconfirmed,
    Slow,
    Intermittent,
    SlowOnce,
    /// Slow only while other nodes used the same storage.
    Crowded,
}

impl Standing {
    /// From whether each measurement was slow, oldest first.
    pub fn of(slow: &[bool]) -> Self {
        match (slow, slow.iter().filter(|slow| **slow).count()) {
            (_, 0) => Self::AsObserved,
            ([true, true, ..], _) => Self::Slow,
            (_, 2..) => Self::Intermittent,
            _ if slow.len() < MOST_ATTEMPTS => Self::Unconfirmed,
            _ => Self::SlowOnce,
        }
    }

    /// `slow` is the cause for a part that is slow every time.
    pub fn cause(self, slow: &'static str) -> Option<&'static str> {
        match self {
            Self::AsObserved | Self::Crowded => None,
            Self::Slow => Some(slow),
            Self::Intermittent => Some("intermittent"),
            Self::SlowOnce => Some("slow-once"),
            Self::Unconfirmed => Some("unconfirmed"),
        }
    }
}

impl Attempt<'_> {
    /// An indicative figure understates, so it can clear a part but not accuse it.
    fn counts(&self) -> bool {
        self.observation.figure().is_some_and(|figure| !(figure.indicative && self.is_slow()))
    }

    fn firm_value(&self) -> Option<f64> {
        self.observation.figure().filter(|figure| !figure.indicative).map(|figure| figure.value)
    }

    /// What its peers may be held to.
    fn level(&self) -> Option<f64> {
        match &self.task.job {
            Job::Metadata(job) => self.observation.figure().map(|figure| figure.value.min(job.highest_rate())),
            _ => self.firm_value(),
        }
    }

    pub fn is_slow(&self) -> bool {
        self.observation.figure().zip(self.limit).is_some_and(|(figure, limit)| figure.value < limit)
    }

    fn hold_to(&mut self, rule: &Rule, peers: Option<f64>) {
        let limits = [rule.floor.as_ref().map(|floor| floor.value), peers.map(|peers| peers * (1.0 - rule.tolerance))];
        (self.limit, self.peers) = (limits.into_iter().flatten().reduce(f64::max), peers);
    }
}

impl<'a> Series<'a> {
    /// The attempt that decides, and how.
    pub fn standing(&self) -> (&Attempt<'a>, Standing) {
        if self.is_sound() {
            return (&self.attempts[0], Standing::AsObserved);
        }
        // Wrong data or an error in any attempt stands, whatever the others show.
        let troubles = self.attempts.iter().filter_map(|attempt| Some((attempt, attempt.observation.problem()?)));
        let worst = troubles
            .min_by_key(|(_, problem)| std::cmp::Reverse(shakedown_logs::catalogue::describe(&problem.cause).status));
        if let Some((attempt, _)) = worst {
            return (attempt, Standing::AsObserved);
        }
        let counted: Vec<&Attempt> = self.attempts.iter().filter(|attempt| attempt.counts()).collect();
        let slow: Vec<bool> = counted.iter().map(|attempt| attempt.is_slow()).collect();
        let (Some(last), Some(last_slow)) = (counted.last(), counted.iter().rfind(|attempt| attempt.is_slow())) else {
            return (&self.attempts[0], Standing::AsObserved);
        };
        match Standing::of(&slow) {
            _ if slow.starts_with(&[true, false]) && counted[1].alone => (counted[1], Standing::Crowded),
            // A part that was sound at first, and dipped in the last round, gets no further one.
            Standing::Unconfirmed if !slow[0] && last.round + 1 == MOST_ATTEMPTS => (counted[0], Standing::SlowOnce),
            Standing::SlowOnce => (if last.is_slow() { counted[0] } else { last }, Standing::SlowOnce),
            standing => (last_slow, standing),
        }
    }

    /// Every attempt gave a figure, and none was slow.
    pub fn is_sound(&self) -> bool {
        self.attempts.iter().all(|attempt| attempt.observation.figure().is_some() && !attempt.is_slow())
    }

    /// The stricter of the rating's floor and the peers' limit.
    pub fn limit(&self, attempt: &Attempt) -> Option<Limit> {
        let value = attempt.limit?;
        let from_peers = || Limit { value, source: format!("{:.0}% under its peers", self.rule.tolerance * 100.0) };
        Some(self.rule.floor.as_ref().filter(|floor| floor.value == value).map_or_else(from_peers, Limit::clone))
    }
}

/// The series of the steps in which each node is measured by itself, in the order of the plan.
pub fn gather<'a>(fleet: &'a Fleet<'a>, stage: usize) -> Vec<Series<'a>> {
    let (mut all, mut specs): (Vec<Series>, _) = (Vec::new(), Specs::new(fleet, stage));
    let mut positions: HashMap<&Host, Vec<usize>> = HashMap::new();
    let own = fleet.evidence.steps(stage).iter().filter_map(|step| match step.purpose {
        Purpose::Nodes { .. } | Purpose::Load { .. } => Some((step, false)),
        Purpose::Again { alone, .. } => Some((step, alone)),
        _ => None,
    });
    for (round, (step, alone)) in own.enumerate() {
        for task in step.tasks().filter(|task| !matches!(task.job, Job::Link(_) | Job::Custom(_))) {
            let (end, of_host) = (fleet.evidence.end(task), positions.entry(&task.host).or_default());
            for spec in specs.of(task).iter() {
                let mut earlier = of_host.iter().copied().take_while(|_| round > 0);
                let position =
                    earlier.find(|&at| all[at].promise.subject == spec.promise.subject).unwrap_or_else(|| {
                        of_host.push(all.len());
                        all.push(Series { host: &task.host, spec: Rc::clone(spec), attempts: SmallVec::new() });
                        all.len() - 1
                    });
                let observation =
                    fleet.evidence.observe(task, &end, &spec.promise).within(spec.rule.ceiling, &spec.promise);
                all[position].attempts.push(Attempt { task, observation, limit: None, peers: None, round, alone });
            }
        }
    }
    set_limits(&mut all);
    all
}

/// A first figure is held to the median of the others. A later one is held to the sound peers that ran beside it, so
/// that what changed for all of them blames nobody; without any, the first limit stays.
fn set_limits(all: &mut [Series]) {
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (position, series) in all.iter().enumerate() {
        series.peers.iter().for_each(|&group| groups.entry(group).or_default().push(position));
    }
    for members in groups.values() {
        let mut firsts: Vec<f64> = members.iter().filter_map(|&member| all[member].attempts[0].level()).collect();
        firsts.sort_unstable_by(f64::total_cmp);
        let of_others = |own: f64| {
            let middle = (firsts.len() - 1) / 2;
            (firsts.len() > 1).then(|| if own <= firsts[middle] { firsts[middle + 1] } else { firsts[middle] })
        };
        let mut repeated = Vec::new();
        for &member in members {
            let Series { spec, attempts, .. } = &mut all[member];
            if let Some(own) = attempts[0].firm_value() {
                attempts.iter_mut().for_each(|attempt| attempt.hold_to(&spec.rule, of_others(own)));
            }
            // A GPU's figures are steady, and its first limit rests on the whole fleet.
            if attempts.iter().any(|attempt| attempt.round > 0) && !matches!(spec.rule.slow, "slow-gpu" | "slow-copy") {
                repeated.push(member);
            }
        }
        for round in 1..MOST_ATTEMPTS {
            let sound = repeated.iter().map(|&member| &all[member]).filter(|series| !series.attempts[0].is_slow());
            let beside = sound.flat_map(|series| &series.attempts).filter(|attempt| attempt.round == round);
            let Some(reference) = median(beside.filter_map(Attempt::level)) else { continue };
            for &member in &repeated {
                let Series { spec, attempts, .. } = &mut all[member];
                let compared = attempts.iter_mut().filter(|attempt| attempt.round == round);
                compared.for_each(|attempt| attempt.hold_to(&spec.rule, Some(reference)));
            }
        }
    }
}
