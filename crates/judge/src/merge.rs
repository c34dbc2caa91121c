//! One report for several runs, in which the worst result stands unless a retest replaced it.

mod findings;
mod history;
mod imports;
mod partners;
mod repairs;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use shakedown_model::Name;
use shakedown_model::checklist::Checklist;
use shakedown_model::host::{Host, fold};
use shakedown_model::inventory::Inventory;
use shakedown_model::journal::Header;
use shakedown_model::layers::InEffect;
use shakedown_model::report::{self, Blame, Check, Finding, Node, Report, RunFacts, Verdict};
use shakedown_model::settings::Settings;
use shakedown_model::units::counted;

pub(crate) use self::findings::take_findings_of;
pub(crate) use self::history::{is_of_a_path, needs_all_nodes};
pub use self::imports::Import;
use self::repairs::Repairs;
use crate::verdict::{self, node_verdicts};
use crate::{Evidence, checklist};

/// What all the runs of a handover are judged by.
#[derive(Default)]
pub struct Terms {
    pub checklist: Option<Checklist>,
    /// The contracted nodes.
    pub(crate) cluster: Vec<Host>,
}

/// A judged run, and its folder as seen from the merged report.
pub struct Run {
    folder: String,
    pub header: Header,
    pub report: Report,
    pub(crate) is_planned: bool,
    /// How many it expected on each node.
    pub(crate) gpus: Option<u32>,
    /// The position of each host in the report's nodes.
    positions: HashMap<Host, usize>,
}

pub struct Merged {
    pub report: Report,
    pub(crate) terms: Terms,
    /// Oldest first. Their results have moved to the report.
    pub(crate) runs: Vec<Run>,
    /// The position of the run that made each of the report's first checks.
    origins: Vec<usize>,
}

impl Terms {
    /// `headers` are oldest first. Unless a checklist is given, the lines of all the runs' own checklists hold.
    pub fn new(headers: &[Header], given: Option<Checklist>) -> Self {
        let stored = || {
            let mut all = headers.iter().rev().filter_map(|header| header.checklist.as_ref());
            let mut latest = all.next()?.clone();
            all.for_each(|earlier| latest.keep_terms_of(earlier));
            Some(latest)
        };
        let mut own = headers.iter().filter_map(|header| header.checklist.as_ref());
        let is_for_all = given.is_none() && own.any(|checklist| checklist.targets.is_empty());
        let (checklist, mut seen) = (given.or_else(stored), HashSet::new());
        let hosts = headers.iter().flat_map(|header| {
            // A retest's folder may be read without the runs before it.
            let others = header.retest.iter().flat_map(|retest| &retest.cluster);
            header.targets.iter().map(|target| &target.host).chain(others)
        });
        let tested = Vec::from_iter(hosts.filter(|host| seen.insert(*host)));
        let mut cluster = checklist::contracted(checklist.as_ref(), tested.iter().copied());
        if is_for_all {
            let named: HashSet<Host> = cluster.iter().cloned().collect();
            cluster.extend(tested.into_iter().filter(|host| !named.contains(host)).cloned());
        }
        Self { checklist, cluster }
    }

    pub fn judge(&self, folder: &str, evidence: &mut Evidence) -> Run {
        evidence.amended.clone_from(&self.checklist);
        let mut report = verdict::report(evidence);
        if let Some(checklist) = &self.checklist {
            checklist::hold(&mut report, evidence, checklist, &self.cluster);
            set_verdicts(&mut report);
        }
        Run {
            folder: folder.to_owned(),
            header: evidence.header.clone(),
            is_planned: evidence.plan.is_some(),
            gpus: evidence.plan.as_ref().and_then(|plan| plan.gpus),
            positions: report.nodes.iter().map(|node| node.host.clone()).zip(0..).collect(),
            report,
        }
    }

    /// Fails only on an import that is of other nodes.
    pub fn merge(self, mut runs: Vec<Run>, imports: Vec<Import>) -> Result<Merged, String> {
        runs.sort_by_key(|run| run.report.run.started);
        let repairs = Repairs::new(&runs);
        repairs.void_evidence(&mut runs);
        let history = history::replace(&mut runs, &repairs);
        let mut report = Report { history, ..empty(facts(&runs), nodes(&runs)) };
        let (several, mut origins) = (runs.len() > 1, Vec::new());
        for (position, run) in runs.iter_mut().enumerate() {
            run.move_into(&mut report, several);
            origins.resize(report.checks.len(), position);
        }
        for import in imports {
            let (mut checks, findings) = import.place(&report.nodes)?;
            self.checklist
                .iter()
                .for_each(|all| checklist::hold_imported(&mut checks, &report.nodes, all, &self.cluster));
            report.checks.extend(checks);
            report.findings.extend(findings);
        }
        match &self.checklist {
            Some(checklist) => checklist::settle(&mut report, checklist, &self.cluster),
            None => set_verdicts(&mut report),
        }
        // Imported logs are no run, and a retest is only part of one.
        let has = |id: &str| runs.iter().any(|run| run.header.run == id);
        let lost = runs
            .iter()
            .map(Run::family)
            .find(|family| !has(family))
            .map(|id| format!("run {id}, which a retest repeats, is not here"));
        if let Some(why) = lost.or_else(|| runs.is_empty().then(|| "no run could be read".to_owned())) {
            let check = Check::new(
                shakedown_model::event::Subject::new("node.journal", None),
                Vec::new(),
                report::Status::Error,
                why,
            );
            add(&mut report, vec![check], "unusable-log", "Name the folder that holds all the runs of the handover.");
        }
        Ok(Merged { report, terms: self, runs, origins })
    }
}

impl Merged {
    /// The latest run's settings, with the custom tests of all the runs.
    pub fn settings(&self) -> Option<Settings> {
        let all = || self.runs.iter().map(|run| &run.header.settings);
        Some(Settings { custom: all().flat_map(|one| one.custom.clone()).collect(), ..all().next_back()?.clone() })
    }

    pub fn checklist(&self) -> Option<&Checklist> {
        self.terms.checklist.as_ref()
    }

    /// Each with the run that made it, if one did.
    pub(crate) fn checks(&self) -> impl Iterator<Item = (&Check, Option<&Run>)> {
        let runs = self.origins.iter().map(|position| self.runs.get(*position));
        self.report.checks.iter().zip(runs.chain(std::iter::repeat(None)))
    }
}

impl Run {
    /// The run whose settings it has: itself, or the one that it repeats.
    pub(crate) fn family(&self) -> &str {
        self.header.retest.as_ref().and_then(|retest| retest.of.as_ref()).unwrap_or(&self.header.run)
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.header.targets.iter().map(|target| &target.host)
    }

    fn inventory(&self, host: &Host) -> Option<&Inventory> {
        self.report.nodes[*self.positions.get(host)?].inventory.as_deref()
    }

    fn link(&self, log: Option<Name>) -> Option<Name> {
        log.map(|log| [&self.folder, "/", &log].concat().into())
    }

    fn move_into(&mut self, merged: &mut Report, several: bool) {
        let nodes = std::mem::take(&mut self.report.nodes);
        let report = std::mem::replace(&mut self.report, empty(RunFacts::default(), nodes));
        let named =
            |text: String| if several && !text.is_empty() { format!("Run {}: {text}", report.run.id) } else { text };
        let moved = |check: Check| {
            let note = if several { named(check.note.into()).into() } else { check.note };
            Check { log: self.link(check.log), note, ..check }
        };
        // The first run's checks stay in their own memory, which on a large cluster is most of what there is.
        let checks = Vec::from_iter(report.checks.into_iter().map(moved));
        if merged.checks.is_empty() {
            merged.checks = checks;
        } else {
            merged.checks.extend(checks);
        }
        let findings = report.findings.into_iter();
        merged.findings.extend(findings.map(|one| Finding {
            log: self.link(one.log),
            message: named(one.message),
            ..one
        }));
        let retest = self.header.retest.iter().flat_map(|retest| {
            let repair =
                retest.repair.as_ref().map(|repair| format!("Repair of {}: {}.", fold(&repair.hosts), repair.note));
            [format!("A retest of {}.", fold(&retest.subjects))].into_iter().chain(repair)
        });
        // What one run says of itself, such as that it tested no GPU, need not hold for the others.
        let notes = several.then(|| format!("{}.", report.verdict)).into_iter().chain(retest).chain(report.notes);
        merged.notes.extend(Some(Vec::from_iter(notes).join(" ")).filter(|notes| !notes.is_empty()).map(named));
        for unread in report.unread {
            if !merged.unread.contains(&unread) {
                merged.unread.push(unread);
            }
        }
        merged.pairs.extend(report.pairs);
        merged.trends.extend(report.trends);
        merged.curves.extend(report.curves);
        merged.telemetry.extend(report.telemetry);
    }
}

fn empty(run: RunFacts, nodes: Vec<Node>) -> Report {
    Report {
        format: report::FORMAT,
        verdict: Verdict::Incomplete,
        run,
        nodes,
        findings: Vec::new(),
        checks: Vec::new(),
        unread: Vec::new(),
        notes: Vec::new(),
        curves: Vec::new(),
        telemetry: Vec::new(),
        pairs: Vec::new(),
        trends: Vec::new(),
        contract: None,
        history: Vec::new(),
    }
}

pub(crate) fn is_open(check: &Check) -> bool {
    check.status.verdict() != Verdict::Pass
}

/// A check's id, its first host and its device.
type Key<'a> = (&'a str, Option<&'a Host>, Option<&'a str>);

fn key(check: &Check) -> Key<'_> {
    (&check.id, check.hosts.first(), check.device.as_deref())
}

/// From the checks as they now stand.
pub(crate) fn set_verdicts(report: &mut Report) {
    let verdicts = node_verdicts(&report.checks);
    for node in &mut report.nodes {
        node.verdict = verdicts.get(&node.host).copied().unwrap_or(Verdict::Incomplete);
    }
    let untested = report.nodes.iter().map(|node| node.verdict);
    let all = report.checks.iter().map(|check| check.status.verdict()).chain(untested);
    report.verdict = all.max().unwrap_or(Verdict::Incomplete);
    report.findings.sort_by_key(|finding| Reverse(finding.status));
}

fn facts(runs: &[Run]) -> RunFacts {
    let all = || runs.iter().map(|run| &run.report.run);
    let distinct = |pick: fn(&RunFacts) -> &str| {
        let mut seen = HashSet::new();
        Vec::from_iter(all().map(pick).filter(|text| seen.insert(*text))).join(", ")
    };
    let mut settings = Vec::new();
    for (position, run) in all().enumerate() {
        for setting in &run.settings {
            let agrees = |other: &InEffect| other.key == setting.key && other.value == setting.value;
            if !all().all(|other| other.settings.iter().any(agrees)) {
                settings.push(InEffect { origin: format!("{}, in run {}", setting.origin, run.id), ..setting.clone() });
            } else if position == 0 {
                settings.push(setting.clone());
            }
        }
    }
    RunFacts {
        id: if let [run] = runs {
            run.report.run.id.clone()
        } else {
            format!("merged from {}", counted(runs.len(), "run"))
        },
        version: distinct(|run| &run.version),
        suite: distinct(|run| &run.suite),
        started: all().map(|run| run.started).min().unwrap_or_default(),
        ended: all().map(|run| run.ended).max().unwrap_or_default(),
        interrupted: runs
            .iter()
            .any(|run| run.report.run.interrupted && run.report.checks.iter().any(|check| check.id == "node.complete")),
        running: all().any(|run| run.running),
        retest: false,
        access: all().next_back().map(|run| run.access.clone()).unwrap_or_default(),
        users: all().flat_map(|run| run.users.clone()).collect(),
        settings,
    }
}

/// Each with its latest inventory.
fn nodes(runs: &[Run]) -> Vec<Node> {
    let (mut nodes, mut positions) = (Vec::<Node>::new(), HashMap::new());
    for node in runs.iter().flat_map(|run| &run.report.nodes) {
        let position = *positions.entry(&node.host).or_insert(nodes.len());
        match nodes.get_mut(position) {
            Some(known) if node.inventory.is_some() => known.clone_from(node),
            Some(_) => {}
            None => nodes.push(node.clone()),
        }
    }
    nodes
}

/// Adds checks that no run made, with a finding for each that did not pass. Verdicts can only get worse. A check
/// that names no host may concern any, so it clears none.
pub fn add(report: &mut Report, mut checks: Vec<Check>, cause: &str, action: &str) {
    let everyone: Vec<Host> = report.nodes.iter().map(|node| node.host.clone()).collect();
    checks.iter_mut().filter(|check| check.hosts.is_empty()).for_each(|check| check.hosts.clone_from(&everyone));
    let verdicts = node_verdicts(&checks);
    for node in &mut report.nodes {
        node.verdict = verdicts.get(&node.host).map_or(node.verdict, |verdict| node.verdict.max(*verdict));
    }
    for check in checks.iter().filter(|check| check.status.verdict() != Verdict::Pass) {
        report.verdict = report.verdict.max(check.status.verdict());
        let message = match check.quantity().zip(check.limit_quantity()) {
            Some((value, limit)) if check.note.is_empty() => format!("{} was {value}; the limit is {limit}", check.id),
            _ => format!("{}: {}", check.id, check.note),
        };
        report.findings.push(Finding {
            cause: cause.to_owned(),
            blame: Blame::Unknown,
            status: check.status,
            hosts: check.hosts.clone(),
            device: None,
            message,
            action: action.to_owned(),
            log: None,
        });
    }
    report.findings.sort_by_key(|finding| Reverse(finding.status));
    report.checks.extend(checks);
}
