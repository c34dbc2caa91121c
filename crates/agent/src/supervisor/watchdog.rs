//! Decides when a job is hung: only when it stops making progress, however slow that progress is.

use std::time::Duration;

use shakedown_model::event::{Ending, Event, Outcome};
use tokio::time::Instant;

/// Until the job's first report.
const FIRST_PATIENCE: Duration = Duration::from_secs(60);
/// A job shows every second that its process runs. One that has not for this long is frozen.
const FROZEN_AFTER: Duration = Duration::from_secs(5);
/// A frozen job is hung after this long, whatever patience its phase asked for.
const FROZEN_LIMIT: Duration = Duration::from_secs(20);
/// Releasing eight GPUs is slow, and removing a container may wait for its file system to be flushed.
const EXIT_PATIENCE: Duration = Duration::from_secs(180);

pub struct Watchdog {
    phase: String,
    patience: Duration,
    started: Instant,
    progressed: Instant,
    heard: Option<Instant>,
    /// It is waiting for its team, whose slowness is not its own.
    waiting: bool,
    /// It has said its last word, and only its exit is awaited.
    finished: bool,
    troubled: bool,
    allowed: Duration,
}

impl Watchdog {
    pub fn new(now: Instant, estimate: Duration) -> Self {
        let allowed = estimate * 20 + Duration::from_secs(3600);
        let (phase, patience) = ("starting".to_owned(), FIRST_PATIENCE);
        let [waiting, finished, troubled] = [false; 3];
        Self { phase, patience, started: now, progressed: now, heard: None, waiting, finished, troubled, allowed }
    }

    pub fn observe(&mut self, event: &Event, now: Instant) {
        self.heard = Some(now);
        self.troubled |= matches!(event, Event::Failed(_) | Event::Result { outcome: Outcome::Problem(_), .. });
        match event {
            Event::Progress { phase, patience } => {
                self.phase.clone_from(phase);
                (self.patience, self.progressed) = ((*patience).min(self.allowed), now);
            }
            Event::Arrived { .. } => self.waiting = true,
            Event::Done | Event::Failed(_) => self.finished = true,
            _ => {}
        }
    }

    pub fn released(&mut self, now: Instant) {
        (self.waiting, self.progressed) = (false, now);
    }

    /// Nobody listened for this long.
    pub fn excuse(&mut self, time: Duration) {
        self.progressed += time;
        self.heard = self.heard.map(|heard| heard + time);
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    pub fn told_only_of_success(&self) -> bool {
        self.finished && !self.troubled
    }

    pub fn phase(&self) -> &str {
        &self.phase
    }

    pub fn deadline(&self) -> Instant {
        if let Some(heard) = self.heard.filter(|_| self.finished) {
            return (heard + EXIT_PATIENCE).min(self.started + self.allowed);
        }
        let stalled = (!self.waiting).then(|| self.progressed + self.patience);
        let frozen = self.heard.map(|heard| heard + FROZEN_LIMIT);
        [stalled, frozen].into_iter().flatten().fold(self.started + self.allowed, Instant::min)
    }

    pub fn verdict(&self, now: Instant) -> Ending {
        if now >= self.started + self.allowed {
            Ending::Overran(self.allowed)
        } else {
            Ending::Hung(now - self.progressed)
        }
    }

    pub fn is_frozen(&self, now: Instant) -> bool {
        !self.finished && self.heard.is_some_and(|heard| now - heard >= FROZEN_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Feeds the watchdog what `job` says each second, and returns when it fired.
    fn play(seconds: u32, job: impl Fn(u32) -> Option<Event>) -> Option<(u32, Watchdog, Instant)> {
        let start = Instant::now();
        let mut watchdog = Watchdog::new(start, SECOND * 10);
        for second in 0..seconds {
            let now = start + SECOND * second;
            if now >= watchdog.deadline() {
                return Some((second, watchdog, now));
            }
            job(second).iter().for_each(|event| watchdog.observe(event, now));
        }
        None
    }

    fn progress(phase: &str) -> Event {
        Event::Progress { phase: phase.to_owned(), patience: SECOND * 20 }
    }

    #[test]
    fn a_job_that_crawls_is_not_hung() {
        assert!(
            play(3000, |second| Some(if second % 19 == 0 { progress("fp64 GEMM") } else { Event::Alive })).is_none()
        );
    }

    #[test]
    fn a_stall_is_named_with_the_phase_that_stalled() {
        let job = |second| match second {
            0..5 => Some(progress("int8 GEMM")),
            5 => Some(progress("tf32 GEMM")),
            _ => Some(Event::Alive),
        };
        let (second, watchdog, now) = play(100, job).unwrap();
        assert_eq!((second, watchdog.phase(), watchdog.is_frozen(now)), (25, "tf32 GEMM", false));
        assert_eq!(watchdog.verdict(now), Ending::Hung(SECOND * 20));
    }

    #[test]
    fn waiting_for_the_team_is_not_a_stall_but_freezing_meanwhile_is() {
        let job = |second| match second {
            0 => Some(Event::Arrived { token: None }),
            1..=500 => Some(Event::Alive),
            _ => None,
        };
        let (second, watchdog, now) = play(1000, job).unwrap();
        assert_eq!((second, watchdog.is_frozen(now)), (520, true));
    }

    #[test]
    fn time_in_which_nobody_listened_is_not_held_against_the_job() {
        let start = Instant::now();
        let mut watchdog = Watchdog::new(start, SECOND);
        watchdog.observe(&progress("write"), start);
        watchdog.excuse(SECOND * 40);
        assert_eq!((watchdog.deadline(), watchdog.is_frozen(start + SECOND * 41)), (start + SECOND * 60, false));
    }

    #[test]
    fn a_finished_job_that_is_slow_to_exit_is_not_frozen() {
        assert!(play(120, |second| (second == 0).then_some(Event::Done)).is_none());
    }

    #[test]
    fn progress_without_end_is_stopped_under_another_name() {
        let (_, watchdog, now) = play(10_000, |_| Some(progress("write"))).unwrap();
        std::assert_matches!(watchdog.verdict(now), Ending::Overran(_));
    }
}
