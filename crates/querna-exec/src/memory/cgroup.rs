//! The limits of the control group that the process is in, and of the groups above it.

use std::fs;
use std::path::{Path, PathBuf};

/// The folders of a group and of those above it, as far as the process can see, in either version of the interface.
pub(super) struct ControlGroups(Vec<PathBuf>);

impl ControlGroups {
    pub(super) fn of_process() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        Self::find(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
    }

    fn find(memberships: &str, mounts: &str) -> Self {
        let mut folders = Vec::new();
        for mount in mounts.lines().filter_map(Mount::parse) {
            let Some(group) = memberships.lines().find_map(|line| mount.group_in(line)) else { continue };
            // A container may see only its own group, at the top of the mount.
            let inside = Path::new(group).strip_prefix(&mount.root).unwrap_or(Path::new(""));
            folders.extend(inside.ancestors().map(|group| mount.point.join(group)));
        }
        Self(folders)
    }

    /// Past this, the process is made to swap, or is killed.
    pub(super) fn memory(&self) -> Option<u64> {
        let inherited = self.0.iter().filter_map(|folder| {
            let statistics = fs::read_to_string(folder.join("memory.stat")).ok()?;
            statistics.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok())
        });
        let limits_in_bytes = self.least("memory.limit_in_bytes");
        // Only version 1 tells of the groups that are out of sight.
        let inherited = inherited.take(usize::from(limits_in_bytes.is_some()));
        self.least("memory.max").into_iter().chain(limits_in_bytes).chain(inherited).min()
    }

    /// Past this, the process is slowed down.
    pub(super) fn throttle(&self) -> Option<u64> {
        self.least("memory.high")
    }

    pub(super) fn swap(&self) -> Option<u64> {
        let beyond_memory = |both: u64| both.saturating_sub(self.least("memory.limit_in_bytes").unwrap_or(0));
        self.least("memory.swap.max").or_else(|| self.least("memory.memsw.limit_in_bytes").map(beyond_memory))
    }

    /// A group with no limit has no such file, or `max` in it.
    fn least(&self, file: &str) -> Option<u64> {
        self.0.iter().filter_map(|folder| fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok()).min()
    }
}

/// A place where control groups that may limit memory are mounted.
struct Mount {
    is_version_2: bool,
    /// The group at its top.
    root: PathBuf,
    point: PathBuf,
}

impl Mount {
    /// Reads a line such as `35 24 0:30 / /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory`.
    fn parse(line: &str) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let is_version_2 = file_system.starts_with("cgroup2 ");
        let limits_memory = file_system.starts_with("cgroup ") && names_memory(file_system.rsplit(' ').next()?);
        if !is_version_2 && !limits_memory {
            return None;
        }
        let mut paths = place.split(' ').skip(3).map(|path| path.replace("\\040", " ").replace("\\134", "\\").into());
        Some(Self { is_version_2, root: paths.next()?, point: paths.next()? })
    }

    /// The group in a line such as `4:memory:/slurm/job_7`, if that is about this mount.
    fn group_in<'a>(&self, membership: &'a str) -> Option<&'a str> {
        let (controllers, group) = membership.split_once(':')?.1.split_once(':')?;
        let is_own = if self.is_version_2 { controllers.is_empty() } else { names_memory(controllers) };
        is_own.then_some(group)
    }
}

fn names_memory(list: &str) -> bool {
    list.split(',').any(|name| name == "memory")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// The groups of a process, given the files of a hierarchy and the end of its line among the mounts.
    fn groups(membership: &str, root: &str, kind: &str, files: &[(&str, &str)]) -> [Option<u64>; 3] {
        let point = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let path = point.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let other = "22 1 8:1 / / rw - ext4 /dev/sda rw";
        let mounts = format!("{other}\n35 24 0:30 {root} {} rw shared:9 - {kind}\n", point.path().display());
        let groups = ControlGroups::find(&format!("5:cpu,cpuacct:/other\n{membership}\n"), &mounts);
        [groups.memory(), groups.throttle(), groups.swap()]
    }

    #[test]
    fn a_job_is_limited_by_a_group_above_it() {
        let files = [
            ("job/memory.max", "4000"),
            ("job/memory.swap.max", "0"),
            ("job/step/memory.max", "max"),
            ("job/step/memory.high", "3000"),
            ("job/step/task/cgroup.procs", "1"),
            ("neighbour/memory.max", "10"),
        ];
        assert_eq!(groups("0::/job/step/task", "/", "cgroup2 cgroup2 rw", &files), [Some(4000), Some(3000), Some(0)]);
        assert_eq!(groups("0::/", "/", "cgroup2 cgroup2 rw", &files), [None; 3]);
    }

    #[test]
    fn version_1_is_read_too() {
        let files = [
            ("memory.limit_in_bytes", "9223372036854771712"),
            ("job/memory.limit_in_bytes", "4000"),
            ("job/memory.memsw.limit_in_bytes", "4500"),
            ("job/task/memory.limit_in_bytes", "9223372036854771712"),
        ];
        assert_eq!(groups("4:memory:/job/task", "/", "cgroup cgroup rw,memory", &files), [Some(4000), None, Some(500)]);
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_top() {
        let files = [("memory.limit_in_bytes", "4000"), ("memory.stat", "rss 5\nhierarchical_memory_limit 2000")];
        assert_eq!(groups("4:memory:/docker/a", "/docker/a", "cgroup cgroup rw,memory", &files)[0], Some(2000));
    }
}
