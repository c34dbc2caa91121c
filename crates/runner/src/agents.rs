//! The lines to the nodes' agents. Each has a task of its own, and all feed one inbox.

mod line;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use shakedown_model::event::Problem;
use shakedown_model::host::{Host, Target};
use shakedown_model::protocol::{Message, Request};
use shakedown_remote::{Connector, Node};
use tokio::sync::mpsc;

use self::line::{Letter, Line, Outbox};

/// A node whose line keeps breaking within one step is set aside.
const MOST_REDIALS: u32 = 3;

/// A message, or why there will be no more.
pub type Incoming = Result<Message, Problem>;

pub struct Agents {
    connector: Arc<Connector>,
    lines: HashMap<Host, Line>,
    /// New lines to nodes whose last one broke. They carry nothing until they are admitted.
    redialled: HashMap<Host, Line>,
    redials: HashMap<Host, u32>,
    outbox: Outbox,
    inbox: mpsc::UnboundedReceiver<Letter>,
}

impl Agents {
    /// Returns at once. Requests wait until their node is connected.
    pub fn start<'t>(connector: &Arc<Connector>, targets: impl IntoIterator<Item = &'t Target>) -> Self {
        let (outbox, inbox) = Outbox::new();
        let open = |target: &Target| (target.host.clone(), Line::open(connector, target, &outbox, Duration::ZERO));
        let lines = targets.into_iter().map(open).collect();
        Self { connector: connector.clone(), lines, redialled: HashMap::new(), redials: HashMap::new(), outbox, inbox }
    }

    pub fn is_connected(&self, host: &Host) -> bool {
        self.lines.contains_key(host)
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has_mail(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub fn node(&self, host: &Host) -> Option<Arc<Node>> {
        self.lines.get(host)?.node()
    }

    /// If the node has gone, the inbox says so.
    pub fn send(&self, host: &Host, request: Request) {
        if let Some(line) = self.lines.get(host) {
            line.send(request);
        }
    }

    /// The agent then cleans up by itself.
    pub fn hang_up(&mut self, host: &Host) {
        self.lines.remove(host);
        self.redialled.remove(host);
    }

    /// Puts the new lines to use, connected or still trying, and returns their hosts.
    pub fn admit_redialled(&mut self) -> HashSet<Host> {
        let hosts = self.redialled.keys().cloned().collect();
        self.lines.extend(self.redialled.drain());
        hosts
    }

    /// Gives a node that has no line one more try.
    pub fn dial_again(&mut self, target: &Target) {
        if !self.is_connected(&target.host)
            && !self.redialled.contains_key(&target.host)
            && self.may_redial(&target.host)
        {
            self.redialled
                .insert(target.host.clone(), Line::open(&self.connector, target, &self.outbox, Duration::ZERO));
        }
    }

    fn may_redial(&mut self, host: &Host) -> bool {
        let redials = self.redials.entry(host.clone()).or_default();
        *redials += 1;
        *redials <= MOST_REDIALS
    }

    pub fn forget_redials(&mut self) {
        self.redials.clear();
    }

    /// `None` when no node is left.
    pub async fn receive(&mut self) -> Option<(Host, Incoming)> {
        while !self.lines.is_empty() {
            let Letter { host, incoming, .. } = self.inbox.recv().await?;
            let in_use = self.is_connected(&host);
            if let Err(problem) = &incoming
                && let Some(line) = self.lines.remove(&host).or_else(|| self.redialled.remove(&host))
                && problem.cause == "node-lost"
                && self.may_redial(&host)
            {
                self.redialled.insert(host.clone(), line.reopen(&self.connector, &self.outbox));
            }
            if in_use {
                return Some((host, incoming));
            }
        }
        None
    }

    /// Sends each host its request, and passes on all that arrives until each has answered or is lost.
    pub async fn ask<E>(
        &mut self,
        requests: impl IntoIterator<Item = (Host, Request)>,
        mut take: impl FnMut(&Host, Incoming) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut waiting = HashMap::new();
        for (host, request) in requests.into_iter().filter(|(host, _)| self.is_connected(host)) {
            let (answer, _) = request.awaits().expect("only requests that have an answer are asked");
            waiting.insert(host.clone(), (answer, matches!(request, Request::Close(_))));
            self.send(&host, request);
        }
        while !waiting.is_empty()
            && let Some((host, incoming)) = self.receive().await
        {
            match (&incoming, waiting.get(&host).copied()) {
                (Err(_), _) => drop(waiting.remove(&host)),
                (Ok(message), Some((answer, closes))) if message.is_last() && message.belongs_to() == Some(answer) => {
                    waiting.remove(&host);
                    if closes {
                        self.hang_up(&host);
                    }
                }
                _ => {}
            }
            take(&host, incoming)?;
        }
        Ok(())
    }
}
