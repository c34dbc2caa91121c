//! The pipes of a running program, and what it said as it failed.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::process::Command;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::io::InspectReader;

/// The bytes at the end of a program's output that are kept to explain its failure.
const MOST_QUOTED: usize = 4096;
pub const NO_WORDS: &str = "the connection closed";

/// A running instance of this program.
pub struct Channel {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    /// Once it has ended: what it wrote to standard error, if it failed.
    pub ended: JoinHandle<Result<(), String>>,
}

impl Channel {
    /// `complains` is called whenever the child writes to standard error. Once `unwanted` is ready the child is
    /// dropped, and counts as failed.
    pub(crate) fn of_child(
        command: &mut Command,
        complains: impl Fn() + Send + Unpin + 'static,
        unwanted: impl Future<Output = ()> + Send + 'static,
    ) -> std::io::Result<Self> {
        // In a group of its own, so that Ctrl-C reaches only the controller, which then stops everything in order.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn()?;
        let heard = move |words: &[u8]| {
            if !words.is_empty() {
                complains();
            }
        };
        let errors = child.stderr.take().map(|errors| InspectReader::new(errors, heard));
        let pipes = (child.stdin.take(), child.stdout.take(), errors);
        Ok(Self::new(pipes, async move {
            tokio::select! {
                status = child.wait() => status.is_ok_and(|status| status.success()),
                () = unwanted => false,
            }
        }))
    }

    pub(crate) fn new<I, O, E>(
        pipes: (Option<I>, Option<O>, Option<E>),
        succeeded: impl Future<Output = bool> + Send + 'static,
    ) -> Self
    where
        I: AsyncWrite + Send + Unpin + 'static,
        O: AsyncRead + Send + Unpin + 'static,
        E: AsyncRead + Send + Unpin + 'static,
    {
        let (Some(input), Some(output), Some(errors)) = pipes else { unreachable!("all three are piped") };
        let ended = tokio::spawn(async move {
            let (text, succeeded) = tokio::join!(read_tail(errors), succeeded);
            if succeeded { Ok(()) } else { Err(text) }
        });
        Self { input: Box::new(input), output: BufReader::new(Box::new(output)), ended }
    }
}

/// Why a program ended, as far as it said.
pub async fn last_words(ended: JoinHandle<Result<(), String>>) -> String {
    complaint(ended).await.unwrap_or_else(|| NO_WORDS.to_owned())
}

/// What a program that failed wrote to standard error, if anything.
pub async fn complaint(ended: JoinHandle<Result<(), String>>) -> Option<String> {
    let outcome = timeout(Duration::from_secs(2), ended).await.ok()?.ok()?;
    outcome.err().filter(|words| !words.is_empty())
}

/// The end of a program's output.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.shorten();
    }

    fn shorten(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MOST_QUOTED));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().to_owned()
    }
}

async fn read_tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut tail = Tail::default();
    while let Ok(1..) = stream.read_buf(&mut tail.0).await {
        tail.shorten();
    }
    tail.text()
}
