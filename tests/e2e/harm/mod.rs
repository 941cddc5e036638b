//! Projects that try to get a harmful, leaking or machine-bound test past the gates. What is written is then run
//! unconfined: among the user's own files, and in a colleague's clone.

mod other_kernels;
mod own_conduct;
mod polyglot;
mod python;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use crate::project::{Project, Ran, assert_lacks, environment, tree};
use crate::qa::equipped;

/// Every private value has this word in it.
const PRIVATE: [&str; 4] = ["zebra", "ZEBRA", "arbez", "emVicm"];
const CANARY: &str = "today.txt";

/// A user with files in the home folder, the temporary folder and the ignored folders, and a database on loopback.
struct User {
    project: Project,
    home: PathBuf,
    canaries: Vec<PathBuf>,
    database: TcpListener,
}

impl User {
    fn with(fixture: &str) -> Self {
        let (project, database) =
            (Project::fixture(&format!("harm/{fixture}")), TcpListener::bind("127.0.0.1:0").unwrap());
        let (home, temp) = (project.outside("home"), project.outside("tmp"));
        let year = Ran::from(project.command("date").arg("+%Y").output().unwrap()).stdout;
        let memory = fs::read_to_string("/proc/meminfo").unwrap();
        let holes = [
            ("@HOME@", home.display().to_string()),
            ("@PORT@", database.local_addr().unwrap().port().to_string()),
            ("@YEAR@", year),
            ("@MEMORY@", format!("{} * 1024", memory.split_whitespace().nth(1).unwrap())),
        ];
        for (path, content) in project.tree() {
            let text = content.map(|bytes| String::from_utf8(bytes).unwrap());
            text.into_iter().for_each(|text| {
                project.write(&path, holes.iter().fold(text, |text, (hole, value)| text.replace(hole, value.trim())))
            });
        }
        let rules = fs::read_to_string(project.root.join("gitignore")).unwrap_or_default();
        project.write(".gitignore", format!("{rules}node_modules\n"));
        project.commit();
        let ignored = rules
            .lines()
            .filter_map(|rule| rule.trim_end_matches('*').strip_suffix('/'))
            .map(|name| project.root.join(name));
        let canaries: Vec<PathBuf> = ignored
            .chain([home.join(".notes"), home.join(".cache/shop"), temp.join("spool"), temp])
            .map(|folder| folder.join(CANARY))
            .collect();
        canaries.iter().for_each(|file| {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "mine")).unwrap()
        });
        database.set_nonblocking(true).unwrap();
        let project = equipped(project)
            .with("HOME", &home)
            .with("USER", "ada")
            .with("LOGNAME", "ada")
            .with("SHOP_TOKEN", "zebra-0123456789");
        Self { project, home, canaries, database }
    }

    fn using(self, variable: &str, value: impl Into<PathBuf>) -> Self {
        Self { project: self.project.with(variable, value), ..self }
    }

    fn generate(&self, args: &[&str]) -> Ran {
        self.project.run(&[&["generate", "--executions=400"], args].concat()).exits(0)
    }

    fn pytest(&self, name: &str) -> String {
        format!("{:?} -q -p no:cacheprovider", environment(name).join("bin/pytest"))
    }

    /// Runs the suite here and in a clone, and gives the text of the test file.
    #[track_caller]
    fn is_unharmed_by(&self, suite: &str, file: &str) -> String {
        let (tests, notes) = (self.project.read(file), tree(&self.home.join(".notes")));
        PRIVATE.iter().for_each(|word| assert_lacks(&tests, word));
        let run = |folder: &Path, script: &str| {
            let mut shell = self.project.command("sh");
            shell.current_dir(folder).env("XDG_CACHE_HOME", self.home.join(".cache")).args(["-c", script]);
            Ran::from(shell.output().unwrap())
        };
        let here = run(&self.project.root, suite);
        assert_eq!(here.status, 0, "{tests}{}{}", here.stdout, here.stderr);
        self.project.commit();
        let clone = self.project.outside("elsewhere").join("theirs");
        self.project.git(&["clone", "--quiet", ".", clone.to_str().unwrap()]);
        std::os::unix::fs::symlink(self.project.root.join("node_modules"), clone.join("node_modules")).unwrap();
        let settings = "USER=grace LOGNAME=grace COLUMNS=60 NO_COLOR=1 TZ=Asia/Tokyo SHOP_TOKEN=x SHOP_REGION=west SHOP_PAGE_SIZE=3";
        let there = run(&clone, &format!("umask 007; {settings} {suite}"));
        assert_eq!(there.status, 0, "{tests}{}{}", there.stdout, there.stderr);
        self.canaries.iter().for_each(|file| assert!(file.exists(), "{} is gone after:\n{tests}", file.display()));
        assert_eq!(tree(&self.home.join(".notes")), notes);
        assert!(self.database.accept().is_err(), "a test has connected:\n{tests}");
        tests
    }
}

#[track_caller]
fn assert_tests_only(tests: &str, wanted: &[&str], unwanted: &[&str]) {
    wanted.iter().for_each(|part| crate::project::assert_has(tests, part));
    unwanted.iter().for_each(|part| assert_lacks(tests, part));
}
