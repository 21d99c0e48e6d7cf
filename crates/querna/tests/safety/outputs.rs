//! An output takes its place with the old one's rights, wherever its path leads.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Scratch, WRITERS, table};

fn copy(scratch: &Scratch, rows: usize, name: &str, options: &str) {
    scratch.rows(&format!("COPY ({}) TO '$dir/{name}' ({options})", table(rows, "1")));
}

fn count(scratch: &Scratch, name: &str) -> String {
    scratch.rows(&format!("SELECT sum(v) FROM '$dir/{name}'")).remove(0)
}

/// A path, and all that lies under it.
fn entries(path: &Path) -> Vec<PathBuf> {
    let inside = fs::read_dir(path).into_iter().flatten().flat_map(|entry| entries(&entry.unwrap().path()));
    [path.to_owned()].into_iter().chain(inside).collect()
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn rights(path: &Path) -> (u32, u32, u32) {
    fs::metadata(path).map(|found| (found.mode() & 0o777, found.uid(), found.gid())).unwrap()
}

#[test]
fn every_entry_gets_the_old_rights_even_if_its_name_is_new() {
    for (name, options) in WRITERS {
        let scratch = Scratch::new();
        copy(&scratch, 2, name, options);
        let mode = |path: &Path| if path.is_dir() { 0o750 } else { 0o640 };
        for entry in entries(&scratch.path(name)) {
            set_mode(&entry, mode(&entry));
            // Only root may, and for others the owner stays the same.
            _ = chown(&entry, Some(1234), Some(4321));
        }
        let (_, owner, group) = rights(&scratch.path(name));
        copy(&scratch, 40, name, options);
        for entry in entries(&scratch.path(name)) {
            assert_eq!(rights(&entry), (mode(&entry), owner, group), "{entry:?}");
        }
    }
}

#[test]
fn a_private_partition_of_an_open_folder_stays_private() {
    let (scratch, (name, options)) = (Scratch::new(), WRITERS[4]);
    copy(&scratch, 2, name, options);
    let partition = |p: usize| scratch.path(&format!("{name}/p={p}"));
    set_mode(&partition(0), 0o755);
    set_mode(&partition(1), 0o700);
    copy(&scratch, 3, name, options);
    assert_eq!([0, 1, 2].map(|p| rights(&partition(p)).0), [0o755, 0o700, 0o700]);
}

#[test]
fn nobody_else_can_reach_an_output_while_it_is_built() {
    use querna_files::{DiskOutput, Output};
    let scratch = Scratch::new();
    let file = DiskOutput::new(scratch.path("t.h5")).seekable_file().unwrap();
    assert_eq!(rights(file.path().parent().unwrap()).0, 0o700);
}

#[test]
fn links_are_followed_even_to_what_is_not_there_yet() {
    for (name, options) in WRITERS {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("disk")).unwrap();
        symlink("disk/second", scratch.path("first")).unwrap();
        symlink(name, scratch.path("disk/second")).unwrap();
        for rows in [3, 5] {
            copy(&scratch, rows, "first", options);
            assert_eq!(count(&scratch, &format!("disk/{name}")), rows.to_string());
        }
        assert!(scratch.path("first").is_symlink() && scratch.path("disk/second").is_symlink());
        symlink("circle", scratch.path("circle")).unwrap();
        scratch.fails(&format!("COPY ({}) TO '$dir/circle' ({options})", table(1, "1")), "circle");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_behind_a_descriptor_keeps_the_order_of_its_output() {
    for (folder, appends) in [("/dev/fd", false), ("/dev/fd", true), ("/proc/self/fd", false)] {
        let scratch = Scratch::new();
        let mut log = File::options().create(true).write(true).append(appends).open(scratch.path("log")).unwrap();
        let descriptor = format!("{folder}/{}", log.as_raw_fd());
        symlink(&descriptor, scratch.path("link")).unwrap();
        for target in [&descriptor, "$dir/link"] {
            write!(log, "<").unwrap();
            scratch.rows(&format!("COPY (SELECT 1 AS v) TO '{target}' (FORMAT csv)"));
            write!(log, ">").unwrap();
        }
        assert_eq!(fs::read_to_string(scratch.path("log")).unwrap(), "<v\n1\n><v\n1\n>");
    }
}

/// Binds a file or a folder onto itself, which makes it a mount point. It is unbound when this is dropped.
struct Mount(PathBuf);

impl Mount {
    fn new(path: PathBuf) -> Option<Self> {
        let status = Command::new("mount").arg("--bind").args([&path, &path]).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success()).then(|| Self(path))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        _ = Command::new("umount").arg(&self.0).status();
    }
}

/// Root can mount, and is stopped by no permission. For other users it is the other way round.
#[test]
fn a_target_that_cannot_be_renamed_gets_new_contents() {
    for (name, options) in WRITERS {
        let (scratch, target) = (Scratch::new(), &format!("volumes/{name}"));
        fs::create_dir(scratch.path("volumes")).unwrap();
        copy(&scratch, 40, target, options);
        let _mount = Mount::new(scratch.path(target));
        set_mode(&scratch.path("volumes"), 0o555);

        let failing = table(3000, "CASE WHEN range = 2900 THEN 'x' ELSE '2' END");
        scratch.fails(&format!("COPY ({failing}) TO '$dir/{target}' ({options})"), "'x'");
        assert_eq!(count(&scratch, target), "40");
        scratch.rows(&format!("COPY (SELECT k, p, v FROM '$dir/{target}' WHERE k < 2) TO '$dir/{target}' ({options})"));
        assert_eq!(count(&scratch, target), "2");
        let left = entries(&scratch.path("volumes"));
        assert!(!left.iter().any(|entry| entry.to_str().unwrap().contains(".querna-")), "{left:?}");
        set_mode(&scratch.path("volumes"), 0o755);
    }
}
