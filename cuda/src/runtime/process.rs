//! The program as a child process, with the stand-in first among its libraries.

use std::io::{self, Read};
use std::path::Path;
use std::thread::JoinHandle;

use super::link::Link;
use super::{Ending, Setup, Stop};

/// Empty if it could not be built.
const STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stand-in.so"));

pub fn write_stand_in(path: &Path) -> Result<(), Stop> {
    if STAND_IN.is_empty() { Err(Stop::NoStandIn) } else { Ok(std::fs::write(path, STAND_IN)?) }
}

pub struct Child {
    process: std::process::Child,
    /// It reads standard output as it comes, so that the program never waits for a full pipe.
    reader: Option<JoinHandle<Vec<u8>>>,
}

impl Child {
    pub fn start(setup: Setup<'_>) -> Result<(Self, Link), Stop> {
        let (mut process, link) = system::spawn(setup)?;
        let reader = process.stdout.take().zip(setup.captures).map(|(mut out, most)| {
            std::thread::Builder::new().spawn(move || {
                let mut kept = Vec::new();
                _ = out.by_ref().take(most).read_to_end(&mut kept);
                _ = io::copy(&mut out, &mut io::sink());
                kept
            })
        });
        Ok((Self { process, reader: reader.transpose()? }, link))
    }

    /// With what it printed, if that was captured.
    pub fn wait(mut self) -> io::Result<(Ending, String)> {
        let status = self.process.wait()?;
        let printed = self.reader.and_then(|reader| reader.join().ok()).unwrap_or_default();
        let ending = status.code().map_or_else(|| Ending::Killed(system::signal(status)), Ending::Exited);
        Ok((ending, String::from_utf8_lossy(&printed).into_owned()))
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{OsStr, OsString};
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Child, Command, ExitStatus, Stdio};
    use std::{env, io};

    use super::super::wire;
    use super::{Link, Setup, Stop, write_stand_in};

    /// It is also preloaded, under this name, since a program's own list of folders comes before the environment's.
    const OWN_NAME: &str = "libheddle-stand-in.so";
    /// They are all one file, so a program that uses both the runtime and the driver loads it once.
    const OTHER_NAMES: [&str; 5] = ["libcudart.so", "libcudart.so.12", "libcudart.so.13", "libcuda.so", "libcuda.so.1"];

    /// A list in the environment, with one more item at its front.
    fn prepended(variable: &str, first: &OsStr) -> OsString {
        let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
        rest.map_or_else(|| first.into(), |rest| [first, &rest].join(OsStr::new(":")))
    }

    pub fn spawn(setup: Setup<'_>) -> Result<(Child, Link), Stop> {
        let folder = std::path::absolute(setup.scratch)?;
        write_stand_in(&folder.join(OWN_NAME))?;
        OTHER_NAMES.iter().try_for_each(|name| std::os::unix::fs::symlink(OWN_NAME, folder.join(name)))?;

        let (ours, theirs) = UnixStream::pair()?;
        let socket = theirs.as_raw_fd();
        let mut command = Command::new(std::path::absolute(setup.program)?);
        command.args(setup.arguments);
        command.env(OsStr::from_bytes(wire::SOCKET.to_bytes()), socket.to_string());
        command.env("LD_LIBRARY_PATH", prepended("LD_LIBRARY_PATH", folder.as_ref()));
        command.env("LD_PRELOAD", prepended("LD_PRELOAD", OWN_NAME.as_ref()));
        if !setup.folder.as_os_str().is_empty() {
            command.current_dir(setup.folder);
        }
        if setup.captures.is_some() {
            command.stdout(Stdio::piped());
        }
        // Only this child may inherit the socket, so it is opened to it after the fork. The child dies with Heddle.
        // SAFETY: between fork and exec, the closure only makes two system calls that take no pointer.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if libc::fcntl(socket, libc::F_SETFD, 0) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
            })
        };
        let link = Link::new(Box::new(ours.try_clone()?), Box::new(ours));
        Ok((command.spawn()?, link))
    }

    pub fn signal(status: ExitStatus) -> i32 {
        status.signal().unwrap_or(0)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::process::{Child, ExitStatus};

    use super::{Link, Setup, Stop};

    pub fn spawn(_: Setup<'_>) -> Result<(Child, Link), Stop> {
        Err(Stop::NoStandIn)
    }

    pub fn signal(_: ExitStatus) -> i32 {
        0
    }
}
