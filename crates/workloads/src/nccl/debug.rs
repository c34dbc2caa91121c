//! Reads NCCL's debug output, which the job's environment sends to standard output.

use std::sync::{Arc, Mutex};

use shakedown_model::event::Problem;
use shakedown_model::job::NcclJob;

use crate::process::Lines;
use crate::{Control, Result, unexplained};

/// The lines worth keeping in a log that people read as a table.
const KEPT: [&str; 6] = [" WARN ", "NET/IB :", "NET/Socket :", "Using network", "Bootstrap: Using", "GPU Direct RDMA"];

/// Returns the network that NCCL chose, once it has said so.
pub fn follow(job: &NcclJob, control: &Control) -> Result<Arc<Mutex<Option<String>>>> {
    let (reader, writer) = std::io::pipe().map_err(|error| unexplained("making a pipe", error))?;
    rustix::stdio::dup2_stdout(writer).map_err(|error| unexplained("redirecting output", error))?;
    let transport = Arc::new(Mutex::new(None));
    let (found, control, planned) = (Arc::clone(&transport), control.clone(), job.ports.join(", "));
    let everything = job.env.get("NCCL_DEBUG_SUBSYS").is_some_and(|chosen| chosen != NcclJob::DEBUG_SUBSYSTEMS);
    std::thread::spawn(move || {
        for line in Lines::new(reader) {
            if everything || KEPT.iter().any(|kept| line.contains(kept)) {
                eprintln!("# {}", line.trim());
            }
            let Some((_, network)) = line.split_once("Using network ") else { continue };
            *found.lock().expect("no holder panics") = Some(network.trim().to_owned());
            if network.trim() == "Socket" && !planned.is_empty() {
                control.abort(Problem::new("socket-fallback", format!("NCCL chose sockets, not {planned}")));
            }
        }
    });
    Ok(transport)
}
