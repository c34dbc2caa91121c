//! What to repeat, on which nodes, after the runs so far.

use std::collections::{BTreeSet, HashMap, HashSet};

use shakedown_model::access::Access;
use shakedown_model::checklist::{Criterion, Measure, test_of};
use shakedown_model::host::{Host, Target, fold};
use shakedown_model::journal::Header;
use shakedown_model::layers::{Layers, SettingsError};
use shakedown_model::report::{Check, Status, Verdict};
use shakedown_model::retest::{Repair, Retest};
use shakedown_model::settings::{Scope, Test};

use crate::checklist::is_lasting;
use crate::merge::{Merged, Run, is_of_a_path, is_open, needs_all_nodes};

/// With these, the median of any node's peers is that of good nodes.
const FEWEST_PARTNERS: usize = 3;
/// Every path of more nodes takes too long, so a test of all nodes then waits for the next retest.
const MOST_FOR_ALL_PAIRS: usize = 16;

/// One run to make.
pub struct Repeat {
    pub suite: String,
    pub layers: Layers,
    pub targets: Vec<Target>,
    pub access: Access,
    pub retest: Retest,
}

#[derive(Debug, thiserror::Error)]
pub enum RetestError {
    #[error("{0} is in none of the runs; test a new node with run-all")]
    Stranger(Host),
    #[error("{0} have separate hardware errors; name the nodes that this repair was made on")]
    WhoseRepair(String),
    #[error(transparent)]
    Settings(#[from] SettingsError),
}

/// A run's results are replaced only by a retest with its settings, so there is one for each run that left any open.
pub fn plan(merged: &Merged, chosen: Option<&[Target]>, note: Option<&str>) -> Result<Vec<Repeat>, RetestError> {
    let known: HashSet<&Host> = merged.report.nodes.iter().map(|node| &node.host).collect();
    if let Some(stranger) = chosen.into_iter().flatten().find(|target| !known.contains(&target.host)) {
        return Err(RetestError::Stranger(stranger.host.clone()));
    }
    let wanted: HashSet<&Host> = chosen.map_or(known, |chosen| chosen.iter().map(|target| &target.host).collect());
    let is_wanted = |check: &Check| check.hosts.is_empty() || check.hosts.iter().any(|host| wanted.contains(host));
    let open = || merged.checks().filter(|(check, _)| is_open(check) && is_wanted(check));

    let mut drafts: Vec<Draft> = Vec::new();
    for (check, run) in open().filter_map(|(check, run)| Some((check, run?))) {
        draft_of(&mut drafts, merged, run)?.add(check, run, &wanted);
    }
    let lacking = Vec::from_iter(open().filter(|(_, run)| run.is_none()).map(|(check, _)| check));
    for checks in lacking.chunk_by(|a, b| a.marks == b.marks) {
        let line =
            merged.terms.checklist.as_ref().zip(checks[0].marks.first()).map(|(all, mark)| &all.lines()[mark.line]);
        if let Some(criterion) = line.and_then(|line| line.criterion.as_ref()).filter(|line| line.tool.is_none()) {
            add_line(&mut drafts, merged, criterion, checks, &wanted)?;
        }
    }
    let repaired = note.map(|_| repaired(chosen, open().map(|(check, _)| check))).transpose()?;
    // A node that had passed must show that it still does after a repair.
    for host in repaired.iter().flatten() {
        let last = merged.runs.iter().rev().find(|run| run.hosts().any(|other| other == host));
        if let Some(run) = last.filter(|_| drafts.iter().all(|draft| !draft.subjects.contains(host))) {
            let draft = draft_of(&mut drafts, merged, run)?;
            draft.subjects.insert(host.clone());
            draft.tests.extend(draft.stored.clone());
        }
    }
    let repair = note.zip(repaired).map(|(note, hosts)| Repair { hosts, note: note.to_owned() });
    let mut repeats = Vec::new();
    for draft in drafts {
        // A later record of the same repair would void the burn-in of an earlier repeat.
        let repair = repair.clone().filter(|_| repeats.is_empty());
        repeats.push(draft.finish(merged, chosen.unwrap_or_default(), repair)?);
    }
    Ok(repeats)
}

/// The nodes that a note is about.
fn repaired<'a>(chosen: Option<&[Target]>, open: impl Iterator<Item = &'a Check>) -> Result<Vec<Host>, RetestError> {
    if let Some(chosen) = chosen {
        return Ok(chosen.iter().map(|target| target.host.clone()).collect());
    }
    let open = Vec::from_iter(open.filter(|check| !check.hosts.is_empty()));
    let rank = |check: &Check| (is_lasting(check), check.status, check.hosts.len() == 1);
    let worst = open.iter().map(|check| rank(check)).max();
    let each = open.iter().filter(|check| Some(rank(check)) == worst).map(|check| BTreeSet::from_iter(&check.hosts));
    let each = BTreeSet::from_iter(each);
    let hosts = BTreeSet::from_iter(each.iter().flatten().copied());
    if each.len() > 1 && worst.is_some_and(|(lasting, ..)| lasting) {
        return Err(RetestError::WhoseRepair(fold(hosts)));
    }
    Ok(hosts.into_iter().cloned().collect())
}

struct Draft<'a> {
    of: Option<&'a str>,
    /// The latest run with its settings.
    header: &'a Header,
    layers: Layers,
    least_gpus: Option<u32>,
    /// The tests of all the runs with its settings.
    stored: BTreeSet<Test>,
    tests: BTreeSet<Test>,
    subjects: BTreeSet<Host>,
    /// Those that share a failure with a subject.
    involved: BTreeSet<Host>,
    /// Those that a test of all nodes together needs.
    everyone: BTreeSet<Host>,
    /// The runs whose nodes those are.
    whole_runs: BTreeSet<&'a str>,
    all_pairs: bool,
    burn_in: bool,
}

fn draft_of<'a, 'd>(
    drafts: &'d mut Vec<Draft<'a>>,
    merged: &'a Merged,
    run: &'a Run,
) -> Result<&'d mut Draft<'a>, RetestError> {
    let position = drafts.iter().position(|draft| draft.of == Some(run.family())).unwrap_or(drafts.len());
    if position == drafts.len() {
        drafts.push(Draft { of: Some(run.family()), burn_in: true, ..Draft::like(merged, run)? });
    }
    Ok(&mut drafts[position])
}

/// Goes with a repeat that has the line's conditions, or else into one of its own.
fn add_line<'a>(
    drafts: &mut Vec<Draft<'a>>,
    merged: &'a Merged,
    criterion: &Criterion,
    lacking: &[&Check],
    wanted: &HashSet<&Host>,
) -> Result<(), RetestError> {
    let fits = |draft: &Draft| {
        let has_path = |path: &Option<_>| criterion.conditions.path.is_none() || path.is_some();
        draft.layers.settings().is_ok_and(|settings| criterion.suits(&settings) && has_path(&settings.storage.path))
    };
    let position = drafts.iter().position(fits).unwrap_or(drafts.len());
    if position == drafts.len() {
        let Some(run) = merged.runs.iter().rev().find(|run| run.header.retest.is_none()).or(merged.runs.last()) else {
            return Ok(());
        };
        drafts.push(Draft::like(merged, run)?);
    }
    let draft = &mut drafts[position];
    if matches!(criterion.measure, Measure::Extent(_)) && test_of(&criterion.check).is_none() {
        draft.burn_in = true;
        draft.tests.insert(Test::Gemm);
        draft.layers.set("the retest", "iterations", 1)?;
    }
    criterion.plan("the checklist", &mut draft.layers)?;
    draft.tests.extend(test_of(&criterion.check).map_or(draft.stored.clone(), |test| [test].into()));
    let mut hosts = Vec::from_iter(lacking.iter().flat_map(|check| &check.hosts));
    if hosts.is_empty() {
        draft.everyone.extend(merged.terms.cluster.iter().cloned());
        // Where a node's failure has kept the cluster from being tested, the others are only partners.
        hosts.extend(merged.terms.cluster.iter().filter(|_| draft.subjects.is_empty()));
    }
    draft.subjects.extend(hosts.into_iter().filter(|host| wanted.contains(host)).cloned());
    Ok(())
}

impl<'a> Draft<'a> {
    fn like(merged: &'a Merged, run: &'a Run) -> Result<Self, RetestError> {
        let family = || merged.runs.iter().filter(|other| other.family() == run.family());
        let header = &family().next_back().unwrap_or(run).header;
        let origin = format!("run {}", run.family());
        let stored = serde_yaml::to_string(&header.settings).unwrap_or_default();
        let mut layers = Layers::from_file(&origin, &stored)?;
        layers.set("the retest", "sweep", false)?;
        if let Some(first) = family().next() {
            // A retest may have left these out.
            let settings = &first.header.settings;
            layers.set(&origin, "network.all_pairs", settings.network.all_pairs)?;
            let longest = family().filter_map(|run| run.header.settings.burn_in.duration).max();
            longest
                .iter()
                .try_for_each(|time| layers.set(&origin, "burn_in.duration", format!("{}s", time.as_secs())))?;
        }
        Ok(Self {
            of: None,
            header,
            layers,
            least_gpus: family().next().and_then(|first| first.gpus),
            stored: family().flat_map(|run| run.header.settings.tests.iter().copied()).collect(),
            tests: BTreeSet::new(),
            subjects: BTreeSet::new(),
            involved: BTreeSet::new(),
            everyone: BTreeSet::new(),
            whole_runs: BTreeSet::new(),
            all_pairs: false,
            burn_in: false,
        })
    }

    fn add(&mut self, check: &Check, run: &'a Run, wanted: &HashSet<&Host>) {
        let id = check.id.as_str();
        let is_needed = |test: &&Test| match id {
            "node.access" | "node.complete" => !run.is_planned,
            "link.errors" => test.uses_network(),
            _ if id.starts_with("node.") => true,
            // The GPU may have been replaced, and the new one needs every test.
            _ if id.starts_with("gpu.health.") || (id.starts_with("gpu.") && check.status == Status::Fail) => {
                test.uses_gpus()
            }
            _ => test_of(id) == Some(**test),
        };
        self.tests.extend(self.stored.iter().filter(is_needed));
        if needs_all_nodes(check) && self.whole_runs.insert(&run.header.run) {
            self.everyone.extend(run.hosts().cloned());
        }
        let hosts = Vec::from_iter(check.hosts.iter().chain(run.hosts().take_while(|_| check.hosts.is_empty())));
        self.subjects.extend(hosts.iter().filter(|host| wanted.contains(*host)).map(|host| (*host).clone()));
        self.involved.extend(hosts.into_iter().cloned());
        self.all_pairs |= is_of_a_path(check);
    }

    fn finish(mut self, merged: &Merged, chosen: &[Target], repair: Option<Repair>) -> Result<Repeat, RetestError> {
        let mut tests = if self.tests.is_empty() { self.stored.clone() } else { self.tests };
        if self.burn_in && self.layers.is_burn_in() && Test::LOADS.iter().any(|load| tests.contains(load)) {
            // A fault may show only under all the loads at once.
            tests.extend(Test::LOADS.iter().filter(|load| self.stored.contains(load)));
        } else {
            self.layers.set("the retest", "burn_in.duration", None::<String>)?;
        }
        self.layers.set("the retest", "tests", &tests)?;
        if self.all_pairs {
            self.layers.set("the retest", "network.all_pairs", true)?;
        }
        let mut hosts: HashSet<&Host> = self.subjects.iter().chain(&self.involved).collect();
        if !self.all_pairs || self.everyone.len() <= MOST_FOR_ALL_PAIRS {
            hosts.extend(&self.everyone);
        }
        // The user's own test of the cluster may be made for exactly its nodes.
        let mut own_tests = self.header.settings.custom.values();
        if tests.contains(&Test::Custom) && own_tests.any(|test| test.scope == Scope::Cluster) {
            hosts.extend(&merged.terms.cluster);
        }
        let suspects = hosts.len().min(self.subjects.len());
        let missing = (suspects + 1).max(FEWEST_PARTNERS).saturating_sub(hosts.len() - suspects);
        let good =
            merged.report.nodes.iter().filter(|node| node.verdict == Verdict::Pass && !hosts.contains(&node.host));
        hosts.extend(Vec::from_iter(good.take(missing).map(|node| &node.host)));

        let retest = Retest {
            of: self.of.map(str::to_owned),
            subjects: self.subjects.iter().cloned().collect(),
            cluster: merged.terms.cluster.clone(),
            least_gpus: self.least_gpus,
            repair,
        };
        let (suite, access) = (self.header.suite.clone(), self.header.access.clone());
        self.layers.settings()?;
        Ok(Repeat { suite, targets: targets(merged, &hosts, chosen), layers: self.layers, access, retest })
    }
}

/// In the order of the first run, each with the account that was last named for it.
fn targets(merged: &Merged, hosts: &HashSet<&Host>, chosen: &[Target]) -> Vec<Target> {
    let contracted = merged.terms.checklist.iter().flat_map(|checklist| &checklist.targets);
    let named = contracted.chain(merged.runs.iter().flat_map(|run| &run.header.targets)).chain(chosen);
    let users: HashMap<_, _> = named.filter_map(|target| Some((&target.host, target.user.as_ref()?))).collect();
    let each = merged.report.nodes.iter().map(|node| &node.host).filter(|host| hosts.contains(host));
    each.map(|host| Target { host: host.clone(), user: users.get(host).map(|user| (*user).clone()) }).collect()
}
