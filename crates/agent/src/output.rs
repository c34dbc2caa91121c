//! A job's raw output: passed on as it comes, but bounded, so that a flood keeps only its head and its tail.

use std::collections::VecDeque;

use shakedown_logs::catalogue;

const HEAD_BYTES: usize = 4 << 20;
const TAIL_LINES: usize = 200;
const LINE_BYTES: usize = 4096;
const PIECE_BYTES: usize = 64 << 10;
const KNOWN_LINES: usize = 20;
const LAST_LINES: usize = 3;

#[derive(Default)]
pub struct Output {
    partial: Vec<u8>,
    /// It waits here, so that a controller that reads slowly does not hold the job up.
    unsent: String,
    passed: usize,
    held_back: usize,
    tail: VecDeque<String>,
    known: Vec<String>,
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend(piece);
            if piece.ends_with(b"\n") || self.partial.len() >= LINE_BYTES {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy_owned(std::mem::take(&mut self.partial));
        if self.passed < HEAD_BYTES {
            self.passed += line.len();
            self.unsent += &line;
        } else {
            self.held_back += 1;
        }
        if self.tail.len() == TAIL_LINES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.keep_if_known(&oldest);
        }
        self.tail.push_back(line);
    }

    fn keep_if_known(&mut self, line: &str) {
        if self.known.len() < KNOWN_LINES && may_tell_the_cause(line) && catalogue::is_known(line) {
            self.known.push(line.trim().to_owned());
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// As much of the unsent text as one message takes.
    pub fn take_piece(&mut self) -> String {
        self.unsent.drain(..self.unsent.floor_char_boundary(PIECE_BYTES)).collect()
    }

    /// The job has ended, so its tail is passed on too.
    pub fn finish(&mut self) {
        if !self.partial.is_empty() {
            self.end_line();
        }
        if self.held_back > self.tail.len() {
            self.unsent += &format!("[{} lines left out]\n", self.held_back - self.tail.len());
        }
        self.unsent.extend(self.tail.iter().skip(self.tail.len().saturating_sub(self.held_back)).map(String::as_str));
    }

    /// The lines that may explain a failure. The tail is searched only now, so that a short job that ends well does
    /// not wait for the catalogue's patterns to be compiled.
    pub fn evidence(mut self) -> Vec<String> {
        let tail = std::mem::take(&mut self.tail);
        tail.iter().for_each(|line| self.keep_if_known(line));
        let last = tail.iter().skip(tail.len().saturating_sub(LAST_LINES));
        self.known.extend(last.filter(|line| may_tell_the_cause(line)).map(|line| line.trim().to_owned()));
        self.known
    }
}

/// A command that is echoed holds the user's words, and NCCL's INFO lines tell of failures that it has got over.
fn may_tell_the_cause(line: &str) -> bool {
    !line.starts_with("$ ") && (!line.contains(" NCCL INFO ") || line.contains(" NCCL WARN "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finished(output: &mut Output) -> String {
        output.finish();
        std::iter::from_fn(|| output.has_unsent().then(|| output.take_piece())).collect()
    }

    #[test]
    fn a_flood_keeps_its_head_its_tail_and_the_failure_in_between() {
        let mut output = Output::default();
        for number in 0..20_000 {
            let words = if number == 10_000 { "No space left on device" } else { "" };
            output.push(format!("{number} {words:1000}\n").as_bytes());
        }
        let text = finished(&mut output);
        assert!(text.len() < HEAD_BYTES + (1 << 20));
        assert!(text.starts_with("0 ") && text.contains("lines left out]\n19800 ") && text.contains("\n19999 "));
        assert_eq!(output.evidence()[0], "10000 No space left on device");
    }

    #[test]
    fn the_evidence_of_a_short_job_is_its_known_failures_and_its_last_lines_but_not_its_command_or_asides() {
        let mut output = Output::default();
        output.push(b"n1:7:9 [0] NCCL INFO socketPollConnect: connect returned No route to host, retrying (1/34)\n");
        output.push(b"$ echo Connection refused\nNo space left on device\n1\n2\n3\n4");
        output.finish();
        assert_eq!(output.evidence(), ["No space left on device", "2", "3", "4"]);
    }

    #[test]
    fn a_character_that_arrives_in_two_pieces_stays_whole() {
        let mut output = Output::default();
        output.push(b"caf\xc3");
        output.push(b"\xa9\nend");
        assert_eq!(finished(&mut output), "café\nend");
    }
}
