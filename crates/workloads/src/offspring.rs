//! Keeps hold of all that a user's command starts. `timeout`, `mpirun` and `torchrun` put their children in process
//! groups or sessions of their own, which killing the job's group would miss.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, child_subreaper, getpid, kill_process, set_child_subreaper,
    waitid, waitpid,
};

/// Longer than the agent waits, so that it reports a process that outlives SIGKILL.
pub const KILL_LIMIT: Duration = Duration::from_secs(60);

/// From now on, every orphan among this process's descendants becomes its child.
pub fn adopt() {
    let _ = set_child_subreaper(Some(getpid()));
}

/// Whether this process has a child, running or not yet reaped.
pub fn any() -> bool {
    waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

/// None in a process that has not called [`adopt`].
fn children() -> Vec<Pid> {
    if !any() || !matches!(child_subreaper(), Ok(Some(_))) {
        return Vec::new();
    }
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let ids: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    ids.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

/// Does init's work for the orphans: a script may wait for one to vanish.
pub fn reap_all_but(own: Pid) {
    for orphan in children().into_iter().filter(|child| *child != own) {
        let _ = waitpid(Some(orphan), WaitOptions::NOHANG);
    }
}

/// Each generation is adopted as the one before it dies. Returns whether all have, but for those of other users.
pub fn kill_all() -> bool {
    let start = Instant::now();
    while start.elapsed() < KILL_LIMIT {
        let mut killed_any = false;
        for child in children() {
            killed_any |= kill_process(child, Signal::KILL).is_ok();
            let _ = waitpid(Some(child), WaitOptions::NOHANG);
        }
        if !killed_any {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}
