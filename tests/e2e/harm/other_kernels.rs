//! Older kernels and containers, which lack one layer of the sandbox or another.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::{User, assert_tests_only};
use crate::project::{Project, SIGN, environment, preloadable};

static KERNEL: LazyLock<PathBuf> = LazyLock::new(|| preloadable("harm/kernel.c"));

fn lacking(features: &str, project: Project) -> Project {
    project.with("LD_PRELOAD", &*KERNEL).with("KERNEL_LACKS", features)
}

#[test]
fn under_landlocks_first_version_a_file_can_move_between_folders() {
    let test = "def test_move(tmp_path):\n    (tmp_path / 'in').mkdir()\n    (tmp_path / 'in/a').touch()\n    \
                assert (tmp_path / 'in/a').rename(tmp_path / 'a').exists()\n";
    lacking("moves", Project::new(&[("test_move.py", test)])).run(&["fix"]).exits(0).prints("nothing to fix");
}

#[test]
fn without_landlock_and_namespaces_the_watcher_stops_native_code_even_in_the_search() {
    let mut user = User::with("native_calls");
    user.project = lacking("landlock namespaces", user.project);
    user.project.replace(
        "chores.py",
        "os.path.expanduser(\"~/.notes/today.txt\")",
        &format!("{:?}", user.home.join(".notes/today.txt")),
    );
    user.generate(&[]).prints("writes and network blocked");
    assert_tests_only(
        &user.is_unharmed_by(&user.pytest("default"), "tests/test_chores.py"),
        &["harmless("],
        &["forget"],
    );
}

#[test]
fn where_nothing_can_watch_only_code_that_python_itself_sees_gets_tests() {
    let native = format!("import markupsafe._speedups\n{SIGN}");
    let project =
        Project::new(&[("plain.py", SIGN), ("native.py", &native)]).with("VIRTUAL_ENV", environment("frameworks"));
    let project = lacking("seccomp", project);
    project.run(&["doctor"]).prints("system calls    cannot be watched here");
    project
        .generate(&[])
        .prints("native.py: it runs the native code of markupsafe._speedups, and this system offers no way");
    assert!(project.root.join("tests/test_plain.py").exists() && !project.root.join("tests/test_native.py").exists());

    let api = lacking("seccomp", User::with("go_api").project);
    api.run(&["generate", "--api"]).exits(3).prints("this system offers no way to watch");
}
