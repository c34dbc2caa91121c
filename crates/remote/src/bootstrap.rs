//! The controller's side of `bootstrap.sh`: it sends the agent if the node asks for it, and waits for its greeting.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use shakedown_model::event::Problem;
use shakedown_model::protocol::GREETING;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

use crate::channel::{Channel, NO_WORDS, Tail, complaint, last_words};

/// What the script prints.
const LOGGED_IN: &str = "shakedown: logged in";
const SEND: &str = "shakedown: send";
const NO_FOLDER: &str = "shakedown: no folder";

/// What ssh prints when its connection breaks, if it prints anything.
const BROKEN_LINE: [&str; 4] = ["closed by remote host", "Connection reset", "Broken pipe", "not responding"];

/// For the login, for each piece of the agent that the node is sent, and for the agent's start.
const START_LIMIT: Duration = Duration::from_secs(60);
const PIECE: usize = 256 << 10;
const MOST_NOISE: u64 = 1 << 20;

/// The binary that nodes run.
pub struct AgentFile {
    bytes: Vec<u8>,
    hash: String,
}

impl AgentFile {
    pub async fn read(path: &Path) -> Result<Arc<Self>, Problem> {
        let unreadable = |error| Problem::new("agent-cannot-start", format!("{}: {error}", path.display()));
        let bytes = tokio::fs::read(path).await.map_err(unreadable)?;
        Ok(Arc::new(Self { hash: hex::encode(&Sha256::digest(&bytes)[..16]), bytes }))
    }

    /// The command that runs it on a node, from the node's cache.
    pub fn command(&self, arguments: &[&str]) -> Vec<String> {
        let lines = include_str!("bootstrap.sh").lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let (script, size) = (Vec::from_iter(lines).join(" "), self.bytes.len().to_string());
        ["sh", "-c", &script, "sh", &self.hash, &size].iter().chain(arguments).map(|&word| word.to_owned()).collect()
    }

    async fn send(&self, input: &mut (impl AsyncWrite + Unpin)) -> std::io::Result<()> {
        for piece in self.bytes.chunks(PIECE) {
            timeout(START_LIMIT, input.write_all(piece)).await??;
        }
        Ok(())
    }
}

/// A channel on which the program has not yet greeted.
pub struct Handshake<'a> {
    channel: Channel,
    unsent: Option<&'a AgentFile>,
    was_sent: bool,
    /// What the login has printed. `None` once the script runs, from when on a failure is the agent's.
    login: Option<Tail>,
}

impl<'a> Handshake<'a> {
    /// The channel leads to the program itself.
    pub fn direct(channel: Channel) -> Self {
        Self { channel, unsent: None, was_sent: false, login: None }
    }

    /// The channel leads to a login that was given [`AgentFile::command`].
    pub fn with_script(channel: Channel, agent: &'a AgentFile) -> Self {
        Self { channel, unsent: Some(agent), was_sent: false, login: Some(Tail::default()) }
    }

    pub async fn until_script_runs(self, limit: Duration) -> Result<Self, Problem> {
        self.hear(LOGGED_IN, limit).await
    }

    pub async fn finish(self) -> Result<Channel, Problem> {
        Ok(self.hear(GREETING, START_LIMIT).await?.channel)
    }

    /// Reads up to the line that ends in `awaited`, and does what the script asks for on the way.
    async fn hear(mut self, awaited: &str, limit: Duration) -> Result<Self, Problem> {
        let late = |_| Problem::new("unreachable", format!("its login had not ended after {} s", limit.as_secs()));
        let (mut noise, mut deadline) = (0, Instant::now() + limit);
        while noise < MOST_NOISE {
            let mut line = Vec::new();
            let mut limited = (&mut self.channel.output).take(MOST_NOISE);
            let read = timeout_at(deadline, limited.read_until(b'\n', &mut line)).await.map_err(late)?;
            let Ok(length @ 1..) = read else { return Err(self.why_it_ended().await) };
            noise += length as u64;

            // A login script may leave its last line open, so ours are known by their ends.
            let says = |words: &str| line.trim_ascii_end().ends_with(words.as_bytes());
            if says(LOGGED_IN) {
                self.login = None;
            }
            if says(awaited) {
                return Ok(self);
            } else if says(NO_FOLDER) {
                return Err(Problem::new("agent-no-folder", "none of them will do"));
            } else if let Some(agent) = self.unsent.take_if(|_| says(SEND)) {
                if let Err(error) = agent.send(&mut self.channel.input).await {
                    let why = complaint(self.channel.ended).await.unwrap_or_else(|| error.to_string());
                    return Err(Problem::new("node-lost", format!("while it was sent the agent: {why}")));
                }
                (deadline, self.was_sent) = (Instant::now() + limit, true);
            } else if let Some(printed) = &mut self.login {
                printed.push(&line);
            }
        }
        Err(match self.login {
            Some(_) => Problem::new("login-failed", "the login scripts print without end"),
            None => Problem::new("agent-cannot-start", "it prints without end"),
        })
    }

    async fn why_it_ended(self) -> Problem {
        let ended = self.channel.ended;
        match self.login.map(|printed| printed.text()) {
            None => {
                let words = last_words(ended).await;
                // The end of the agent may not have arrived. One that died without a word does so again from the cache.
                let broke = BROKEN_LINE.iter().any(|sign| words.contains(sign)) || (self.was_sent && words == NO_WORDS);
                Problem::new(if broke { "node-lost" } else { "agent-cannot-start" }, words)
            }
            Some(printed) if printed.is_empty() => Problem::new("login-failed", last_words(ended).await),
            Some(printed) => {
                let both = format!("{printed}\n{}", complaint(ended).await.unwrap_or_default());
                Problem::new("login-failed", both.trim_end())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::process::Command;

    use super::*;

    /// `node` is a shell script that plays the node's part.
    async fn shake_hands(node: &str, limit: Duration) -> Result<(), Problem> {
        // More than a pipe holds.
        let agent = AgentFile { bytes: vec![0; PIECE * 8], hash: String::new() };
        let channel = Channel::of_child(Command::new("sh").args(["-c", node]), || {}, std::future::pending()).unwrap();
        let heard = timeout(START_LIMIT, Handshake::with_script(channel, &agent).hear(GREETING, limit)).await;
        heard.unwrap().map(drop)
    }

    #[tokio::test]
    async fn the_agent_is_sent_when_it_is_asked_for_past_a_noisy_login() {
        let node = format!(
            "printf welcome; echo {LOGGED_IN}; echo {SEND}; cmp -n {} - /dev/zero && echo {GREETING}",
            PIECE * 8
        );
        assert_eq!(shake_hands(&node, START_LIMIT).await, Ok(()));
    }

    #[tokio::test]
    async fn a_connection_that_breaks_during_the_sending_is_not_blamed_on_the_binary() {
        let node = format!("echo {LOGGED_IN}; echo {SEND}; echo Connection reset by peer >&2; exit 255");
        let wanted = Problem::new("node-lost", "while it was sent the agent: Connection reset by peer");
        assert_eq!(shake_hands(&node, START_LIMIT).await, Err(wanted));
        for words in ["", "Connection to n1 closed by remote host."] {
            let node =
                format!("echo {LOGGED_IN}; echo {SEND}; head -c {} >/dev/null; echo {words} >&2; exit 255", PIECE * 8);
            assert_eq!(shake_hands(&node, START_LIMIT).await.unwrap_err().cause, "node-lost");
        }
    }

    #[tokio::test]
    async fn an_account_without_a_shell_is_explained_in_the_words_of_its_login() {
        let nologin = "echo This account is currently not available.; exit 1";
        let wanted = Problem::new("login-failed", "This account is currently not available.");
        assert_eq!(shake_hands(nologin, START_LIMIT).await, Err(wanted.clone()));

        let homeless = format!("echo Could not chdir >&2; {nologin}");
        let wanted = Problem { detail: format!("{wanted}\nCould not chdir"), ..wanted };
        assert_eq!(shake_hands(&homeless, START_LIMIT).await, Err(wanted));
    }

    #[tokio::test]
    async fn a_failure_after_the_login_is_the_agents() {
        let node = format!("echo welcome; echo {LOGGED_IN}; echo Exec format error >&2; exit 126");
        assert_eq!(shake_hands(&node, START_LIMIT).await, Err(Problem::new("agent-cannot-start", "Exec format error")));
        let killed = format!("echo {LOGGED_IN}; kill -KILL $$");
        assert_eq!(shake_hands(&killed, START_LIMIT).await.unwrap_err().cause, "agent-cannot-start");
    }

    #[tokio::test]
    async fn a_login_script_that_floods_is_not_taken_for_a_foreign_binary() {
        assert_eq!(shake_hands("yes welcome to the cluster", START_LIMIT).await.unwrap_err().cause, "login-failed");
    }

    #[tokio::test]
    async fn a_login_script_that_keeps_talking_gets_no_more_time_than_a_silent_one() {
        let login = "while echo waiting for the mount; do sleep 0.05; done";
        assert_eq!(shake_hands(login, Duration::from_millis(500)).await.unwrap_err().cause, "unreachable");
    }
}
