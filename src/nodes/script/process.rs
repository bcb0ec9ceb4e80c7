//! Starting a script, waiting for it, and never leaving it behind.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use itertools::Itertools;

use crate::nodes::{Invalid, Task};

const INTERPRETERS: [(&str, &str); 5] =
    [("py", "python3"), ("r", "Rscript"), ("jl", "julia"), ("sh", "sh"), ("pl", "perl")];

/// Tasks already fill the cores, and a result must not depend on the machine's count of them or on Python's hashing.
const ENVIRONMENT: [(&str, &str); 2] = [("OMP_NUM_THREADS", "1"), ("PYTHONHASHSEED", "0")];

/// How much of the error output is shown or kept as warnings.
const LINES: usize = 30;
const LINE_LENGTH: usize = 500;

/// A child that is started while a program is being copied inherits the open file, and the copy is then "busy".
static STARTING: RwLock<()> = RwLock::new(());

/// What stands before the script on the command line: nothing, for a compiled program.
pub(super) fn program(given: &[String], script: &str, content: &[u8]) -> Result<Vec<String>, Invalid> {
    let head = &content[..content.len().min(1024)];
    let text = encoding_rs::UTF_8.decode(head).0;
    let extension = Path::new(script).extension().unwrap_or_default();
    let usual = INTERPRETERS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known));
    let words = match (text.lines().next().and_then(|line| line.strip_prefix("#!")), usual) {
        _ if !given.is_empty() => given.to_vec(),
        (Some(line), _) => line.split_whitespace().map(String::from).collect(),
        (None, Some((_, usual))) => vec![(*usual).to_owned()],
        (None, None) if head.contains(&0) => Vec::new(),
        (None, None) => {
            let help = "name what does under `program`, or start the script with a `#!` line";
            return Err(Invalid::new("script", format!("it is not known what runs `{script}`"), help));
        }
    };
    match words.first().filter(|first| Path::new(first).is_relative()) {
        // Such a program would be the user's own, and could change without changing the key.
        Some(first) if first.contains('/') => Err(Invalid::new(
            "program",
            format!("`{first}` is a relative path, where an installed program is needed"),
            "give a name on the PATH (activate a virtual environment first), or make your own program the `script`",
        )),
        Some(first) if first.contains(' ') => Err(Invalid::new(
            "program",
            format!("`{first}` would be taken for one word"),
            format!("write a list: `[{}]`", first.split_whitespace().join(", ")),
        )),
        _ => Ok(words),
    }
}

/// Writes a file that may be run.
pub(super) fn install(path: &Path, content: &[u8]) -> io::Result<()> {
    let _copying = STARTING.read().unwrap_or_else(PoisonError::into_inner);
    fs::write(path, content)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// What a script printed.
pub(super) struct Streams {
    pub stdout: PathBuf,
    stderr: PathBuf,
}

/// Runs a command in `folder` until it ends well, and keeps what it prints in `scratch`.
pub(super) fn run(
    words: &[String],
    search_paths: impl Iterator<Item = (&'static str, OsString)>,
    folder: &Path,
    scratch: &Path,
    task: &Task,
) -> Result<Streams> {
    let streams = Streams { stdout: scratch.join("stdout"), stderr: scratch.join("stderr") };
    let first = words[0]
        .strip_prefix("./")
        .map_or(Ok(words[0].as_str().into()), |own| std::path::absolute(folder.join(own)))?;
    let mut command = Command::new(first);
    command.args(&words[1..]).current_dir(folder).env("PWD", std::path::absolute(folder)?).stdin(Stdio::null());
    command.stdout(File::create(&streams.stdout)?).stderr(File::create(&streams.stderr)?);
    command.envs(ENVIRONMENT.into_iter().filter(|(name, _)| std::env::var_os(name).is_none())).envs(search_paths);

    let mut group = Group::start(&mut command).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => anyhow!("`{}` is not installed here; install it, or name another `program`", words[0]),
        ErrorKind::PermissionDenied if words[0].starts_with("./") => {
            anyhow!("programs may not run in {}; name another place with TMPDIR", std::env::temp_dir().display())
        }
        _ => anyhow!("cannot start `{}`: {cause}", words[0]),
    })?;
    let mut pause = Duration::from_micros(200);
    let status = loop {
        task.check_interrupt()?;
        match group.script.try_wait().context("cannot wait for the script")? {
            Some(status) => break status,
            None => std::thread::sleep(pause),
        }
        pause = (pause * 5 / 4).min(Duration::from_millis(20));
    };
    drop(group);
    // A script that had the same signal may have ended well with half of its output.
    task.check_interrupt()?;
    if !status.success() {
        return Err(streams.explain(format!("`{}` failed ({status})", words.join(" "))));
    }
    let warnings = lines(&streams.stderr).filter_map(|line| warning(&line));
    warnings.unique().take(LINES).for_each(|warning| task.warn(warning));
    if tracing::enabled!(tracing::Level::DEBUG) {
        let printed = [&streams.stdout, &streams.stderr].into_iter().flat_map(|path| lines(path).tail(LINES));
        printed.for_each(|line| tracing::debug!("`{}` printed: {line}", words.join(" ")));
    }
    Ok(streams)
}

/// The warning in a line such as `warning: few sweeps`, or `/path/own.py:3: RuntimeWarning: overflow`.
fn warning(line: &str) -> Option<String> {
    let own = line.strip_prefix("warning: ");
    let raised = || Some(&line[line[..line.find("Warning: ")?].trim_end_matches(char::is_alphabetic).len()..]);
    own.or_else(raised).map(String::from)
}

impl Streams {
    /// A fault, with the end of the script's error output, or of its standard output if it has none.
    pub fn explain(&self, fault: String) -> Error {
        let tails = [&self.stderr, &self.stdout].into_iter().map(|path| lines(path).tail(LINES).join("\n  | "));
        let Some(tail) = tails.into_iter().find(|tail| !tail.is_empty()) else { return anyhow!(fault) };
        let lacks_file = ["no such file", "no module named", "not found", "cannot open", "can't open"];
        let hint = match lacks_file.iter().any(|phrase| tail.to_lowercase().contains(phrase)) {
            true => "\n  A script sees only itself, its inputs and what `files` lists.",
            false => "",
        };
        anyhow!("{fault}. It last printed:\n  | {tail}{hint}")
    }
}

/// The lines as a terminal would leave them after a progress bar, short and harmless.
fn lines(path: &Path) -> impl Iterator<Item = String> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines.map(|line| {
        let line = String::from_utf8_lossy(&line);
        let last = line.trim_end().rsplit('\r').next().unwrap_or_default();
        anstream::adapter::strip_str(last).flat_map(str::chars).take(LINE_LENGTH).collect()
    })
}

/// A script and all that it starts. They end when this is dropped, or when this process does, even by `kill -9`.
struct Group {
    script: Child,
    keeper: Option<Child>,
}

impl Group {
    fn start(command: &mut Command) -> io::Result<Self> {
        let _starting = STARTING.write().unwrap_or_else(PoisonError::into_inner);
        let mut keeper = keeper(command)?;
        let script = command.spawn().inspect_err(|_| _ = keeper.as_mut().map(Child::wait))?;
        Ok(Self { script, keeper })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes the keeper's pipe.
        self.keeper.as_mut().map(Child::wait);
        self.script.kill().and_then(|()| self.script.wait()).ok();
    }
}

/// Starts the leader of a new process group for the command. It kills the group once its pipe closes, which the
/// system sees to however this process ends. No text of the user's reaches this shell.
#[cfg(unix)]
fn keeper(command: &mut Command) -> io::Result<Option<Child>> {
    use std::os::unix::process::CommandExt;
    let mut keeper = Command::new("/bin/sh");
    keeper.args(["-c", "trap '' HUP TERM; read line; kill -s KILL 0"]).env_clear().process_group(0);
    let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    command.process_group(keeper.id() as i32);
    Ok(Some(keeper))
}

#[cfg(not(unix))]
fn keeper(_: &mut Command) -> io::Result<Option<Child>> {
    Ok(None)
}
