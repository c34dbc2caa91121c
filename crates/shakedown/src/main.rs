//! The one binary: the controller that users call, and the agent and jobs that it starts on the nodes.

#[macro_use]
mod printing;

mod access;
mod cli;
mod commands;
mod detach;
mod exit;
mod flags;
mod inputs;
mod outputs;
mod stopping;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use cli::{Cli, Command};
use commands::{clean, compare, discover, explain, image, internal, manual, results, resume, retest, run, status};
use exit::Outcome;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use shakedown_model::settings::Test;
use tokio::runtime::Builder;

fn main() -> ExitCode {
    // Building the parser of every command would be most of a short job's work.
    let stays = std::env::args_os().skip(1).eq(["job", "--stay"]);
    if stays || std::env::args_os().skip(1).eq(["job"]) {
        return shakedown_workloads::serve(stays);
    }
    let matches = Cli::command().get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    let detaches = matches.subcommand().is_some_and(|(_, given)| matches!(given.try_get_one("detach"), Ok(Some(true))));
    // Each node takes several descriptors, and the usual soft limit is 1,024.
    let hard = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: hard, maximum: hard });

    if !matches!(command, Command::ParseResults(_) | Command::Compare(_) | Command::Explain(_)) {
        share_one_heap();
    }

    // The controller's heartbeats get threads of their own, so that a journal on a stalled mount does not end the run.
    let mut builder = match command {
        Command::Internal(_) => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder.worker_threads(4).enable_all().build().expect("the runtime starts");
    // The controller's tasks remove its SSH sockets as they end. An agent has nothing left to wait for, and its threads
    // may be stuck on a dead mount or GPU.
    let grace = Duration::from_secs(if matches!(command, Command::Internal(_)) { 0 } else { 2 });
    let outcome = runtime.block_on(dispatch(command, detaches));
    runtime.shutdown_timeout(grace);
    exit::code(outcome)
}

/// glibc gives each thread a heap, and what one frees no other reuses. That is a third of a large run's memory.
#[allow(unsafe_code)]
fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

async fn dispatch(command: Command, detaches: bool) -> Outcome {
    if detaches && !detach::is_detached() {
        return detach::start_detached().await;
    } else if detaches {
        let _ = rustix::process::setsid();
    }
    match command {
        Command::RunAll(arguments) => run::run(arguments, None).await,
        Command::RunGemm(arguments) => run::run(arguments, Some(Test::Gemm)).await,
        Command::RunNccl(arguments) => run::run(arguments, Some(Test::Nccl)).await,
        Command::RunLinks(arguments) => run::run(arguments, Some(Test::Links)).await,
        Command::RunStgBw(arguments) => run::run(arguments, Some(Test::StorageBandwidth)).await,
        Command::RunStg125k(arguments) => run::run(arguments, Some(Test::Storage125k)).await,
        Command::RunStgIops(arguments) => run::run(arguments, Some(Test::StorageIops)).await,
        Command::RunStgMeta(arguments) => run::run(arguments, Some(Test::StorageMetadata)).await,
        Command::RunDali(arguments) => run::run(arguments, Some(Test::Dali)).await,
        Command::RunDcgm(arguments) => run::run(arguments, Some(Test::Dcgm)).await,
        Command::RunCustom(arguments) => run::run(arguments, Some(Test::Custom)).await,
        Command::ParseResults(arguments) => results::parse_results(&arguments),
        Command::Retest(arguments) => retest::run(arguments).await,
        Command::Resume(arguments) => resume::run(arguments).await,
        Command::Status(stored) => status::show(&stored.logs),
        Command::Stop(stored) => status::stop(&stored.logs).await,
        Command::Clean(arguments) => clean::run(arguments).await,
        Command::Compare(arguments) => compare::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Manual(command) => manual::run(command),
        Command::Discover(arguments) => discover::discover(arguments).await,
        Command::Cast(arguments) => commands::cast::cast(arguments).await,
        Command::Build(arguments) => image::build(arguments).await,
        Command::Export(arguments) => image::export(arguments).await,
        Command::Load { file } => image::load(&file).await,
        Command::Internal(command) => internal::serve(command).await,
    }
}
