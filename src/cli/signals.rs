//! SIGINT and SIGTERM, which make a run save its work and stop.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::checkpoint::Checkpoints;

/// `timeout` and some launchers pass one signal on twice, which must not count as a second Ctrl-C.
const ECHO: Duration = Duration::from_millis(100);

/// From now on a signal interrupts the tasks, and a Ctrl-C after that ends the process at once.
pub(super) fn listen(checkpoints: Checkpoints) -> io::Result<()> {
    let impatient = Arc::new(AtomicBool::new(false));
    flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, impatient.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, checkpoints.signal.clone(), signal as usize)?;
    }
    let announce = move || {
        while checkpoints.check_interrupt().is_ok() {
            thread::sleep(ECHO);
        }
        thread::sleep(ECHO);
        impatient.store(true, Ordering::Relaxed);
        writeln!(io::stderr(), "\nstopping once the running tasks have saved their work; Ctrl-C ends them at once")
            .ok();
    };
    thread::Builder::new().spawn(announce).map(drop)
}
