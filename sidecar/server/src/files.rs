//! The limit on open files, of which connections must leave enough to the store.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For the log, the store, certificates, and connections to peers.
const KEPT_FILES: u64 = 256;
/// macOS refuses a limit without an end.
const MOST_FILES: u64 = 1 << 20;

/// Raises the limit as far as it goes, and says how many files that leaves for connections.
pub(crate) fn for_connections() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (current, most) = (current.unwrap_or(MOST_FILES), maximum.unwrap_or(MOST_FILES));
    let is_raised = setrlimit(Resource::Nofile, Rlimit { current: Some(most), maximum }).is_ok();
    let files = if is_raised { most } else { current };
    usize::try_from(files.saturating_sub(KEPT_FILES).max(files / 2)).unwrap_or(usize::MAX)
}
