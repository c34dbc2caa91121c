//! The tests. Each runs as a job process that reads its job and its team's signals from standard input, writes events
//! to standard output, and leaves its raw log on standard error.

/// The standard one writes a line piece by piece, and those of other threads and of libraries land between the pieces.
macro_rules! eprintln {
    ($($argument:tt)*) => { eprint!("{}", format!($($argument)*) + "\n") };
}

mod control;
mod copy;
mod custom;
mod dali;
mod dcgm;
pub mod gemm;
mod gpu;
mod link;
mod memory;
mod meter;
mod nccl;
mod offspring;
mod process;
mod storage;

use std::io::Write;
use std::process::ExitCode;

pub use control::Control;
pub use copy::between_cards;
pub use memory::test_patterns;
use shakedown_model::event::Problem;
use shakedown_model::job::Job;
use shakedown_model::protocol::LOG_END;

pub type Result<T> = std::result::Result<T, Problem>;

/// When Slurm cancels a job, a tool or a partner may get its signal before this process does. That is no failure.
const SIGNAL_LAG: std::time::Duration = std::time::Duration::from_millis(500);

/// The whole life of a job process. One that `stays` takes another job after each that has left no process behind.
pub fn serve(stays: bool) -> ExitCode {
    let (jobs, control) = Control::connect().expect("the standard streams are open");
    for job in jobs {
        if let Err(problem) = run(&job, &control) {
            if problem.cause == Problem::UNEXPLAINED {
                std::thread::sleep(SIGNAL_LAG);
            }
            control.abort(problem);
        }
        control.done();
        if !stays || offspring::any() || std::io::stderr().write_all(&[LOG_END]).is_err() {
            break;
        }
    }
    ExitCode::SUCCESS
}

fn run(job: &Job, control: &Control) -> Result<()> {
    match job {
        Job::Gpu(job) => gpu::run(job, control),
        Job::PeerCopy(job) => copy::run_peers(job, control),
        Job::CpuGemm(job) => gemm::cpu::run(job, control),
        Job::Nccl(job) => nccl::run(job, control),
        Job::Link(job) => link::run(job, control),
        Job::Storage(job) => storage::run(job, control),
        Job::Metadata(job) => storage::metadata::run(job, control),
        Job::Dali(job) => dali::run(job, control),
        Job::Dcgm(job) => dcgm::run(job, control),
        Job::Custom(job) => {
            offspring::adopt();
            custom::run(job, control)
        }
    }
}

/// A failure of the system or of a tool, whose text the catalogue of known failures may explain.
fn unexplained(what: impl std::fmt::Display, error: impl std::fmt::Display) -> Problem {
    Problem::new(Problem::UNEXPLAINED, format!("{what}: {error}"))
}
