//! Locks between processes. They only save work, so where the file system has none, everybody gets what they ask for.
//!
//! Each is one byte of one empty file. They leave nothing behind, and end with their process.

use std::fs::File;
use std::io::ErrorKind;
use std::sync::Arc;

use file_guard::{FileGuard, Lock};

use super::{Digest, Store};

/// The byte that `gc` holds while it decides and removes, and that a run passes as it says what it uses.
const GATE: usize = 0;

/// A lock, until it is dropped.
pub struct Hold {
    _guard: Option<FileGuard<Arc<File>>>,
}

impl Store {
    /// The right to compute a key, unless another process has it.
    pub(crate) fn try_hold(&self, key: Digest) -> Option<Hold> {
        let byte = GATE + 1 + (bytemuck::pod_read_unaligned::<usize>(&key.bytes()[..size_of::<usize>()]) >> 2);
        match self.lock_file().map(|file| file_guard::try_lock(file, Lock::Exclusive, byte, 1)) {
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => None,
            guard => Some(Hold { _guard: guard.and_then(Result::ok) }),
        }
    }

    /// Keeps runs from starting.
    pub(crate) fn close_gate(&self) -> Hold {
        self.gate(Lock::Exclusive)
    }

    pub(super) fn gate(&self, lock: Lock) -> Hold {
        Hold { _guard: self.lock_file().and_then(|file| file_guard::lock(file, lock, GATE, 1).ok()) }
    }

    /// Opened once, since closing any handle of a file ends all the process's locks on it.
    fn lock_file(&self) -> Option<Arc<File>> {
        let open = || File::options().read(true).append(true).create(true).open(self.root.join("locks"));
        self.locks.get_or_init(|| open().ok().map(Arc::new)).clone()
    }
}
