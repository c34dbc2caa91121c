//! A run's folder: its journal, its raw logs, and the link to the latest run.

mod raw;
mod reading;

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::Utc;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use shakedown_judge::Evidence;
use shakedown_model::journal::{Entry, Record};

use self::raw::RawLogs;
pub use self::reading::read;
use self::reading::read_whole_lines;
use crate::RunError;

pub const FILE: &str = "journal.jsonl";

/// Room that the journal keeps ahead of its end, so that a run can still record how it stops on a full disk.
const RESERVE: u64 = 4 << 20;
const MOST_UNWRITTEN: usize = 256 << 10;
const LOCK_LIMIT: Duration = Duration::from_millis(500);

/// Its controller holds a lock on it.
pub struct Journal {
    folder: PathBuf,
    /// `None` after a failed write, since records after a hole could hide a failure.
    file: Option<File>,
    unwritten: Vec<u8>,
    length: u64,
    reserved: u64,
    pub raw: RawLogs,
}

/// Sorts by time, and differs between controllers that start in the same second.
pub fn new_run_id() -> String {
    format!("{}-{:06x}", Utc::now().format("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
}

/// Finds out before any node is touched whether runs can be stored.
pub fn check_writable(logs: &Path) -> Result<(), RunError> {
    let probe = fs::create_dir_all(logs).and_then(|()| tempfile::tempfile_in(logs));
    probe.map(drop).map_err(|error| {
        RunError::BadInput(format!("cannot write to {}: {error}; name a folder that you may write to", logs.display()))
    })
}

/// Serde's `flatten` would first copy the record into a tree, which is half of the work on a job's exit.
pub fn add_line(lines: &mut Vec<u8>, Entry { time, record }: &Entry) {
    lines.extend(br#"{"time":"#);
    serde_json::to_writer(&mut *lines, time).expect("a time is plain data");
    let opening_brace = lines.len();
    serde_json::to_writer(&mut *lines, record).expect("records are plain data");
    lines[opening_brace] = b',';
    lines.push(b'\n');
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> RunError {
    move |source| RunError::Write { path: path.to_owned(), source }
}

impl Journal {
    pub fn create(logs: &Path, run: &str) -> Result<Self, RunError> {
        let folder = logs.join(run);
        let make = || {
            fs::create_dir(&folder)?;
            fs::create_dir(folder.join("raw"))?;
            OpenOptions::new().append(true).create_new(true).open(folder.join(FILE))
        };
        let file = make().map_err(at(&folder))?;
        // The link is a convenience: some file systems have none, and a user's own `latest` is left alone.
        let (latest, fresh) = (logs.join("latest"), folder.join("latest"));
        if latest.symlink_metadata().map_or(true, |about| about.is_symlink()) {
            let _ = std::os::unix::fs::symlink(run, &fresh).and_then(|()| fs::rename(&fresh, &latest));
        }
        // Where the file system has no locks, the nodes' own claims still keep two controllers apart.
        let _ = file.lock();
        Ok(Self::new(folder, file, 0))
    }

    /// Opens a run that no controller holds, to go on with it.
    pub fn reopen(folder: &Path) -> Result<(Self, Evidence), RunError> {
        let path = folder.join(FILE);
        let refused = |why: &dyn std::fmt::Display| RunError::BadInput(format!("{}: {why:#}", folder.display()));
        let mut file = OpenOptions::new().read(true).append(true).open(&path).map_err(|error| refused(&error))?;
        // `status` takes the lock for a moment.
        let start = Instant::now();
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start.elapsed() > LOCK_LIMIT {
                return Err(refused(&"the run is still going; see `shakedown status`"));
            }
            std::thread::sleep(LOCK_LIMIT / 20);
        }
        let (evidence, whole) = read_whole_lines(folder).map_err(|error| refused(&error))?;
        // A last line may lack only its line break.
        let mut mend = || if whole > file.metadata()?.len() { file.write_all(b"\n") } else { file.set_len(whole) };
        mend().map_err(at(&path))?;
        Ok((Self::new(folder.to_owned(), file, whole), evidence))
    }

    fn new(folder: PathBuf, file: File, length: u64) -> Self {
        Self {
            raw: RawLogs::start(folder.clone()),
            folder,
            file: Some(file),
            unwritten: Vec::new(),
            length,
            reserved: 0,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A job's records wait for [`Journal::flush`], so that a burst of them costs one write.
    pub fn append(&mut self, entry: &Entry) -> Result<(), RunError> {
        add_line(&mut self.unwritten, entry);
        match entry.record {
            Record::Event { .. } | Record::Exit { .. } if self.unwritten.len() < MOST_UNWRITTEN => Ok(()),
            Record::Planned(_)
            | Record::Step(_)
            | Record::Repeated { .. }
            | Record::Abandoned { .. }
            | Record::Ended { .. } => self.write(true),
            _ => self.flush(),
        }
    }

    pub fn flush(&mut self) -> Result<(), RunError> {
        if self.unwritten.is_empty() { Ok(()) } else { self.write(false) }
    }

    fn write(&mut self, durably: bool) -> Result<(), RunError> {
        let (mut bytes, path) = (std::mem::take(&mut self.unwritten), self.folder.join(FILE));
        let mut file = self.file.take().ok_or_else(|| at(&path)(io::Error::other("an earlier write failed")))?;
        let written = file.write_all(&bytes).and_then(|()| if durably { file.sync_data() } else { Ok(()) });
        written.map_err(at(&path))?;
        self.length += bytes.len() as u64;
        // Fresh memory for each write would cost more than the write.
        bytes.clear();
        bytes.shrink_to(MOST_UNWRITTEN * 2);
        self.unwritten = bytes;
        let file = self.file.insert(file);
        if self.length + RESERVE / 2 > self.reserved {
            self.reserved = self.length + RESERVE;
            if let Err(full @ (Errno::NOSPC | Errno::DQUOT)) =
                fallocate(file, FallocateFlags::KEEP_SIZE, self.length, RESERVE)
            {
                return Err(at(&path)(full.into()));
            }
        }
        Ok(())
    }

    /// Gives back the reserve, which may be the only room there is for the report.
    pub fn finish(&mut self) -> Result<(), RunError> {
        self.file.iter().for_each(|file| drop(file.set_len(self.length)));
        self.raw.wait()
    }
}

/// Whether a controller holds the run.
pub fn is_held(folder: &Path) -> bool {
    File::open(folder.join(FILE)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
