//! What other processes use, from Linux's `/proc`. Elsewhere there are no figures.

use std::time::Duration;

/// `/proc` counts in hundredths of a second on every architecture in use.
const TICK: Duration = Duration::from_millis(10);

/// Of these processes and their children, living or not.
pub(crate) fn cpu_time(roots: &[u32]) -> Option<Duration> {
    let mut ticks = None;
    for entry in std::fs::read_dir("/proc").ok()?.flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let stat = std::fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        // The name before the bracket may hold spaces.
        let fields: Vec<u32> =
            stat.rsplit(')').next()?.split_whitespace().map(|field| field.parse().unwrap_or(0)).collect();
        if let [_, parent, _, _, _, _, _, _, _, _, _, user, system, children_user, children_system, ..] =
            fields[..]
            && (roots.contains(&pid) || roots.contains(&parent))
        {
            *ticks.get_or_insert(0) += user + system + children_user + children_system;
        }
    }
    ticks.map(|ticks| TICK * ticks)
}

pub(crate) fn resident_bytes(pids: &[u32]) -> Option<u64> {
    pids.iter().filter_map(|&pid| memory(pid, "VmRSS:")).reduce(|sum, bytes| sum + bytes)
}

/// The sum of the most that each has had resident.
pub(crate) fn peak_bytes(pids: &[u32]) -> Option<u64> {
    pids.iter().filter_map(|&pid| memory(pid, "VmHWM:")).reduce(|sum, bytes| sum + bytes)
}

pub(crate) fn descriptors(pids: &[u32]) -> Option<usize> {
    pids.iter()
        .filter_map(|pid| Some(std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count()))
        .reduce(|sum, count| sum + count)
}

/// Without its children, which may be the server.
pub(crate) fn own_cpu_time() -> Option<Duration> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let mut fields = stat.rsplit(')').next()?.split_whitespace().skip(11).map(str::parse::<u32>);
    Some(TICK * (fields.next()?.ok()? + fields.next()?.ok()?))
}

fn memory(pid: u32, label: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(label))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
