//! The lines of a pipe, each within a time limit.

use std::io::{BufRead, BufReader, PipeReader};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

/// Bounds the memory that a tool's flood can take.
const LONGEST: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub enum NoLine {
    Yet,
    Closed,
}

pub struct Lines {
    pipe: BufReader<PipeReader>,
    partial: Vec<u8>,
}

impl Lines {
    pub fn new(pipe: PipeReader) -> Self {
        Self { pipe: BufReader::new(pipe), partial: Vec::new() }
    }

    pub fn next_within(&mut self, limit: Duration) -> Result<String, NoLine> {
        let start = Instant::now();
        while !self.partial.ends_with(b"\n") && self.partial.len() < LONGEST {
            if self.pipe.buffer().is_empty() {
                let left = limit.saturating_sub(start.elapsed()).try_into().ok();
                match poll(&mut [PollFd::new(self.pipe.get_ref(), PollFlags::IN)], left.as_ref()) {
                    Ok(0) => return Err(NoLine::Yet),
                    Err(rustix::io::Errno::INTR) => continue,
                    _ => {}
                }
            }
            let mut arrived = self.pipe.fill_buf().unwrap_or_default();
            match arrived.read_until(b'\n', &mut self.partial).expect("memory can be read") {
                0 if self.partial.is_empty() => return Err(NoLine::Closed),
                0 => break,
                taken => self.pipe.consume(taken),
            }
        }
        self.partial.pop_if(|last| *last == b'\n');
        Ok(self.unfinished().unwrap_or_default())
    }

    /// What has come of the next line.
    pub fn unfinished(&mut self) -> Option<String> {
        (!self.partial.is_empty()).then(|| String::from_utf8_lossy_owned(std::mem::take(&mut self.partial)))
    }
}

impl Iterator for Lines {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        self.next_within(Duration::MAX).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_line_waits_for_its_end_or_for_that_of_the_pipe() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let mut lines = Lines::new(reader);
        writer.write_all(b"one\n\ncaf\xc3").unwrap();
        let early = [(); 3].map(|()| lines.next_within(Duration::from_millis(10)));
        assert_eq!(early, [Ok("one".to_owned()), Ok(String::new()), Err(NoLine::Yet)]);
        writer.write_all(b"\xa9\nlast").unwrap();
        drop(writer);
        assert_eq!(Vec::from_iter(&mut lines), ["café", "last"]);
        assert_eq!(lines.next_within(Duration::ZERO), Err(NoLine::Closed));
    }

    #[test]
    fn a_line_without_end_comes_in_bounded_pieces() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::thread::spawn(move || writer.write_all(&vec![b'x'; LONGEST * 10]));
        let lengths = Vec::from_iter(Lines::new(reader).map(|piece| piece.len()));
        assert!(lengths.iter().sum::<usize>() == LONGEST * 10 && lengths.iter().all(|length| *length < LONGEST * 2));
    }
}
