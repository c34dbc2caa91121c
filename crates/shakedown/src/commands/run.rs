//! `run-all` and its kin.

use std::path::Path;

use shakedown_judge::Evidence;
use shakedown_model::access::Access;
use shakedown_model::checklist::{Checklist, test_of};
use shakedown_model::host::{Host, fold};
use shakedown_model::progress::Progress;
use shakedown_model::report::{Report, Status, Verdict};
use shakedown_model::scaling::Scaling;
use shakedown_model::settings::Test;
use shakedown_report::live::Live;
use shakedown_report::{scaling, terminal};
use shakedown_runner::{Checkpoint, Course, Reach, RunError, Session, journal};

use super::Request;
use crate::cli::{Mode, RunArguments};
use crate::exit::{Failure, Outcome};
use crate::outputs::{PARAMETERS, write, write_reports};
use crate::stopping::Interrupts;
use crate::{access, detach, inputs, printing};

pub async fn run(arguments: RunArguments, only: Option<Test>) -> Outcome {
    inputs::check_logs(&arguments.logs)?;
    let verdict = execute(request(&arguments, only)?, &arguments.logs, arguments.mode).await?;
    if verdict == Verdict::Fail && !arguments.mode.dry_run {
        println!("To repeat what failed, after a repair:\n  shakedown retest {}", quoted(&arguments.logs));
    }
    Ok(verdict)
}

/// Starts a new run in `logs`, and returns its own verdict.
pub async fn execute(request: Request<'_>, logs: &Path, mode: Mode) -> Outcome {
    let live = printing::live(mode.detach);
    let outcome = start(request, logs, mode, &live).await;
    live.finish();
    outcome
}

fn request(arguments: &RunArguments, only: Option<Test>) -> Result<Request<'_>, Failure> {
    let access = arguments.access.over(Access::default())?;
    let targets = access::targets(arguments.hosts.as_deref(), &access)?;
    let suite = arguments.suite.as_deref().unwrap_or("standard");
    let (suite, mut layers) = match &arguments.config_path {
        Some(path) => (path.display().to_string(), inputs::parameters(path)?),
        None => (suite.to_owned(), inputs::suite(suite)?),
    };
    // Flags win over the checklist, whose lines are then not met.
    let checklist = arguments.checklist.as_ref().map(|path| inputs::checklist(path, &mut layers, only)).transpose()?;
    arguments.flags.apply(&mut layers, None, only)?;
    if let Some(test) = only {
        let on_cpu = test == Test::Gemm && layers.settings()?.gpus == Some(0);
        layers.set("the command", "tests", [if on_cpu { Test::CpuGemm } else { test }])?;
    }
    let settings = layers.settings()?;
    if only == Some(Test::Custom) && settings.custom.is_empty() {
        return Err(Failure::bad_input("no test of your own is defined; give --suite a file with a `custom` section"));
    }
    let has_a_line =
        checklist.iter().flat_map(Checklist::criteria).any(|line| test_of(&line.check) == Some(Test::Dcgm));
    let wants_dcgm = arguments.flags.level.is_some() || (settings.dcgm.required && !has_a_line);
    if only.is_none() && wants_dcgm && !settings.tests.contains(&Test::Dcgm) {
        return Err(Failure::bad_input("--level or dcgm.required asks for DCGM, but `tests` leaves it out"));
    }
    inputs::check_checklist(checklist.as_ref(), &settings)?;
    Ok(Request { suite, checklist, ..Request::new(layers, targets, access, &arguments.site) })
}

async fn start(request: Request<'_>, logs: &Path, mode: Mode, live: &Live) -> Outcome {
    if !mode.dry_run {
        journal::check_writable(logs)?;
    }
    let hosts = fold(request.targets.iter().map(|target| &target.host));
    let show = |progress: Progress| live.show(progress);
    let mut session = request.plan(&show).await?;
    session.admit()?;
    let course = session.announce();
    if mode.dry_run {
        live.finish();
        return Ok(print_obstacles(&session));
    }

    let interrupts = Interrupts::new();
    session.store_in(logs)?;
    let folder = session.folder().expect("the run has just been given one").to_owned();
    let parameters = serde_json::json!({ "hosts": hosts, "settings": session.evidence().settings() });
    write(&folder.join(PARAMETERS), format!("{parameters:#}\n"))?;
    let prepare = async |session: &mut Session<'_>| session.prepare(&folder).await.map(|()| course);
    drive(session, prepare, interrupts, mode.detach, live).await
}

/// Takes a stored run from `prepare` to its report.
pub(super) async fn drive(
    mut session: Session<'_>,
    prepare: impl AsyncFnOnce(&mut Session<'_>) -> Result<Course, RunError>,
    mut interrupts: Interrupts,
    detach: bool,
    live: &Live,
) -> Outcome {
    let folder = session.folder().expect("the run is stored").to_owned();
    interrupts.watch(&folder);
    if detach {
        detach::let_go(&folder)?;
    }
    // A disk that is full shows in the journal.
    let so_far = |evidence: &Evidence| drop(write_reports(&folder, &running_report(evidence)));
    let test = async {
        let course = prepare(&mut session).await?;
        session.run_stages(&course, Checkpoint::new(&so_far)).await
    };
    let tested = interrupts.unless_stopped(test).await;
    if matches!(tested, Err(Failure::Interrupted)) {
        live.line("stopping the nodes; press Ctrl-C again to leave them to it");
    }
    let cut_short = !matches!(tested, Ok(Reach::End));
    let closed = interrupts.unless_urged(session.close(cut_short)).await;
    live.finish();

    let idleness = cut_short.then(|| idleness(session.evidence(), !matches!(closed, Err(Failure::Interrupted))));
    let (evidence, _journal) = session.into_parts();
    let verdict = conclude(evidence, &folder);
    if let Some(idleness) = idleness {
        println!("{idleness}\n{}", how_to_resume(&folder));
    }
    tested.and(closed).and(verdict)
}

pub(super) fn running_report(evidence: &Evidence) -> Report {
    let mut report = without_open_lines(shakedown_judge::report(evidence));
    report.run.running = true;
    report
}

pub(super) fn how_to_resume(folder: &Path) -> String {
    format!("To go on from here:\n  shakedown resume {}", quoted(folder))
}

pub fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Writes the reports and prints the result.
pub(super) fn conclude(evidence: Evidence, folder: &Path) -> Outcome {
    let report = shakedown_judge::report(&evidence);
    let readings = evidence.settings().sweep.then(|| shakedown_judge::totals::readings(&evidence, &report));
    // On a large cluster, the writers need the room.
    drop(evidence);
    let page = write_reports(folder, &report);
    print!("{}", terminal::checks(&report));
    if let Some(readings) = readings {
        print!("{}", scaling::table(&Scaling { readings }));
    }
    print!("{}{}", terminal::findings(&report), terminal::verdict(&report));
    println!("Report: {}", page?.display());
    Ok(report.verdict)
}

fn idleness(evidence: &Evidence, confirmed: bool) -> String {
    let is_in_doubt = |host: &&Host| {
        let node = evidence.node(host);
        !confirmed || (node.prepared && (node.lost.is_some() || node.dirty.is_some()))
    };
    match fold(evidence.hosts().filter(is_in_doubt)).as_str() {
        "" => "Every node has confirmed that its jobs are gone.".to_owned(),
        hosts => {
            format!("Not confirmed idle: {hosts}. Agents leave within a minute; `shakedown clean` removes what stays.")
        }
    }
}

/// Prints what the survey alone has found wrong, and returns the best verdict that a run could still reach.
pub fn print_obstacles(session: &Session) -> Verdict {
    let report = without_open_lines(shakedown_judge::report(session.evidence()));
    print!("{}", terminal::findings(&report));
    report.findings.iter().map(|finding| finding.status).max().unwrap_or(Status::Pass).verdict()
}

/// Before a run has ended, it is no news that a checklist's lines are not met yet.
fn without_open_lines(mut report: Report) -> Report {
    report.findings.retain(|finding| finding.cause != "not-covered" && finding.cause != "not-ticked");
    report
}
