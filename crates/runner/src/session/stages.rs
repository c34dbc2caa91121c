//! Runs the plan's stages, step by step, as the judge asks for them.

use std::time::Duration;

use shakedown_model::event::{Ending, Event};
use shakedown_model::host::Host;
use shakedown_model::journal::Record;
use shakedown_model::plan::{Purpose, Step, Task};
use shakedown_model::progress::Progress;
use shakedown_model::protocol::{Message, Request};
use tokio::time::{Instant, timeout_at};

use super::Session;
use super::checkpoint::Checkpoint;
use super::rejoin::may_return;
use crate::agents::Incoming;
use crate::wave::{Orders, Running};
use crate::{Course, RunError, steps};

/// When one of a team fails, the others get this long to report a cause of their own.
const GRACE: Duration = Duration::from_secs(1);

/// How far the stages got.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    End,
    /// The fault is then more likely the controller's, so the run is left fit to resume.
    EveryNodeLost,
}

impl Session<'_> {
    pub fn announce(&self) -> Course {
        let fleet = self.fleet();
        let course = Course::new(&fleet);
        (self.watcher)(Progress::Planned { in_effect: &fleet.plan.in_effect, stages: &course.0 });
        course
    }

    /// A resumed run first finishes the step that it had in hand.
    pub async fn run_stages(&mut self, course: &Course, mut checkpoint: Checkpoint<'_>) -> Result<Reach, RunError> {
        self.recover().await?;
        let mut in_hand = self.evidence().all_steps().next_back().cloned();
        let mut stage = in_hand.as_ref().map_or(0, |step| step.stage);
        while stage < self.fleet().plan.stages.len() {
            if self.agents.is_empty() && self.evidence().hosts().any(|host| may_return(self.evidence(), host)) {
                return Ok(Reach::EveryNodeLost);
            }
            let resumed = in_hand.is_some();
            let step = match in_hand.take() {
                Some(step) => step,
                None => match self.begin_next(stage).await? {
                    Some(step) => step,
                    None => {
                        stage += 1;
                        continue;
                    }
                },
            };
            (self.watcher)(Progress::Step { title: &step.title, left: course.left(self.evidence()) });
            self.run_step(&step, resumed, &mut checkpoint).await?;
        }
        Ok(Reach::End)
    }

    async fn begin_next(&mut self, stage: usize) -> Result<Option<Step>, RunError> {
        let (evidence, fleet) = (self.evidence(), self.fleet());
        let Some(purpose) = shakedown_judge::next(&fleet, stage) else { return Ok(None) };
        let last_task = evidence.all_steps().rev().find_map(|step| step.tasks().last());
        let first_task = last_task.map_or(0, |task| task.id.0 + 1);
        let step = steps::step(&fleet, stage, purpose, evidence.all_steps().count() + 1, first_task);
        if evidence.all_steps().next_back().is_some_and(|last| last.stage != stage) {
            tokio::time::sleep(evidence.settings().pause).await;
        }
        self.agents.forget_redials();
        self.recorder.add(Record::Step(step.clone()))?;
        Ok(Some(step))
    }

    async fn run_step(&mut self, step: &Step, resumed: bool, checkpoint: &mut Checkpoint<'_>) -> Result<(), RunError> {
        for wave in &step.waves {
            let mut again = resumed;
            loop {
                let teams = wave.teams.iter().map(|team| self.evidence().to_start(team));
                let teams = Vec::from_iter(teams.filter(|team| !team.is_empty()));
                let tasks =
                    Vec::from_iter(teams.iter().flatten().copied().filter(|task| self.agents.is_connected(&task.host)));
                let ids = Vec::from_iter(tasks.iter().map(|task| task.id));
                // A load lasts hours, through which the other nodes would stand idle. Later loads make up for it.
                if again && !ids.is_empty() && matches!(step.purpose, Purpose::Load { .. }) {
                    self.recorder.add(Record::Abandoned { tasks: ids })?;
                    break;
                } else if again && !ids.is_empty() {
                    self.recorder.add(Record::Repeated { tasks: ids })?;
                }
                let running = self.start_teams(&teams, wave.estimate);
                // Only now, since making the logs would compete with sending the jobs.
                self.recorder.expect(&tasks, if again { "# started anew\n" } else { "" })?;
                self.follow(step.stage, running, wave.estimate, checkpoint).await?;
                again = self.recover().await?;
                if !again {
                    break;
                }
            }
        }
        Ok(())
    }

    fn start_teams<'t>(&self, teams: &[Vec<&'t Task>], estimate: Duration) -> Running<'t> {
        let mut running = Running::new(teams);
        for task in teams.iter().flatten() {
            if self.agents.is_connected(&task.host) {
                self.agents
                    .send(&task.host, Request::Start { task: task.id, job: Box::new(task.job.clone()), estimate });
            } else {
                self.send(running.ended(task.id, false));
            }
        }
        running
    }

    async fn follow(
        &mut self,
        stage: usize,
        mut running: Running<'_>,
        estimate: Duration,
        checkpoint: &mut Checkpoint<'_>,
    ) -> Result<(), RunError> {
        let (mut cancel_at, jobs_end) = (None, Instant::now() + estimate);
        shakedown_judge::think_ahead(self.evidence(), stage);
        while !running.is_over() {
            if cancel_at.is_none() && running.has_broken_team() {
                cancel_at = Some(Instant::now() + GRACE);
            }
            if !self.agents.has_mail() {
                self.recorder.flush()?;
                checkpoint.pass(self.evidence(), jobs_end);
            }
            match timeout_at(cancel_at.unwrap_or(checkpoint.due()), self.agents.receive()).await {
                Ok(Some((host, incoming))) => self.take(&mut running, &host, incoming)?,
                Ok(None) => break,
                Err(_) => {}
            }
            if cancel_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.send(running.cancel_broken_teams());
            }
        }
        self.recorder.flush()
    }

    fn take(&mut self, running: &mut Running, host: &Host, incoming: Incoming) -> Result<(), RunError> {
        let Some(message) = self.recorder.unless_lost(host, incoming)? else {
            running.tasks_on(host).into_iter().for_each(|task| self.send(running.ended(task, false)));
            return Ok(());
        };
        match &message {
            Message::Event { task, event: Event::Arrived { token } } => {
                self.send(running.arrived(*task, token.clone()));
            }
            Message::Exit { task, exit } => {
                self.send(running.ended(*task, exit.ending == Ending::Status(0)));
            }
            _ => {}
        }
        self.recorder.of_job(host, message)
    }

    fn send(&self, orders: Orders) {
        orders.into_iter().for_each(|(host, request)| self.agents.send(host, request));
    }
}
