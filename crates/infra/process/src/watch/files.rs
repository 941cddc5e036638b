//! The rule for files: a test may read what is tracked, installed or the system's, and change only what is its own.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use testcraft_domain::Violation;

use super::calls::Access;
use super::fallback::is_open_stream;
use crate::{Bounds, allowance_for};

const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/ptmx /dev/pts";
/// Prefixes of the paths that every machine has in much the same form.
const SYSTEM: &str = "/usr/lib /usr/share/ /usr/bin/ /usr/sbin/ /usr/include/ /usr/local/lib /usr/local/share/ \
    /usr/local/bin/ /usr/local/ssl /lib /bin/ /sbin/ /system/bin/ /nix/store/ /gnu/store/ /snap/ /var/cache/fontconfig /etc/ld.so. \
    /etc/localtime /etc/timezone /etc/ssl/cert /etc/ssl/openssl /etc/pki/ /etc/ca-certificates /etc/crypto-policies \
    /etc/mime.types /etc/httpd/mime.types /etc/httpd/conf/mime.types /etc/apache/mime.types /etc/apache2/mime.types \
    /usr/local/etc/ /etc/nsswitch.conf /etc/passwd /etc/group /etc/hosts /etc/host.conf /etc/gai.conf /etc/resolv.conf \
    /run/systemd/ /etc/services /etc/protocols /etc/locale /etc/fonts /etc/python /etc/alternatives /etc/terminfo \
    /etc/inputrc /etc/zoneinfo /proc/self /proc/sys/net/ /proc/sys/vm/ /proc/sys/crypto/ /sys/kernel/mm/ /sys/fs/cgroup \
    /sys/devices/system/cpu /sys/devices/system/node";
/// What describes this machine. Runtimes and libraries read it as they start.
const MACHINE_FACTS: &str =
    "/proc /sys /etc/os-release /etc/lsb-release /etc/debian_version /etc/hostname /etc/machine-id";
/// Node.js also reads this one whenever it starts a worker.
const MEMORY: &str = "/proc/meminfo";
const TOOL_SETTINGS: [&str; 6] = ["babel", "browserslist", "tsconfig", "jsconfig", ".swcrc", ".pnp."];
/// Where a workspace's other packages keep what they have built.
const PACKAGE_OUTPUT: [&str; 4] = ["dist", "build", "lib", "out"];

/// What is running, as far as the rule cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    SetUp,
    Import,
    Test,
}

/// What happens to one access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Allowed,
    /// The process is told that there is no such file, and nobody is blamed.
    Hidden,
    Refused(Violation),
}

/// Decides each access to a file, and remembers what earlier accesses have shown.
#[derive(Clone)]
pub(super) struct FileRules {
    bounds: Arc<Bounds>,
    fakes_machine: bool,
    /// What the processes have made under fresh names in the shared temporary folder.
    claimed: HashSet<PathBuf>,
    /// The folders of packages that were imported from outside the search path, as editable ones are.
    packages: Vec<PathBuf>,
    /// The stand-ins that the project looked for as it started.
    needed: HashSet<PathBuf>,
}

impl FileRules {
    pub(super) fn new(bounds: Arc<Bounds>, fakes_machine: bool) -> Self {
        Self { bounds, fakes_machine, claimed: HashSet::new(), packages: Vec::new(), needed: HashSet::new() }
    }

    /// Whether the path is a new name right in a folder that all programs share.
    pub(super) fn is_claimable(&self, path: &Path) -> bool {
        let shared = [&self.bounds.shared_temp, Path::new("/tmp"), Path::new("/dev/shm")];
        path.parent().is_some_and(|folder| shared.contains(&folder)) && !self.claimed.contains(path)
    }

    pub(super) fn claim(&mut self, path: &Path) {
        self.claimed.insert(path.to_owned());
    }

    pub(super) fn is_own(&self, real: &Path) -> bool {
        // The C library names the semaphores and the shared memory of `multiprocessing`.
        let is_shared_memory = ["/dev/shm/sem.", "/dev/shm/psm_"].iter().any(|start| starts_with(real, start));
        is_shared_memory
            || self.bounds.own.iter().any(|folder| real.starts_with(folder))
            || DEVICES.split(' ').any(|device| real.starts_with(device))
            || real.ancestors().any(|folder| self.claimed.contains(folder))
    }

    pub(super) fn decide(&mut self, stage: Stage, access: Access, path: &Path) -> Decision {
        let is_plain = || !path.as_os_str().as_encoded_bytes().windows(3).any(|part| part == b"/..");
        let is_free = match access {
            // Nearly all calls end here, before any link is followed.
            Access::Stat if stage == Stage::SetUp && self.bounds.stand_ins.is_empty() => true,
            Access::Stat | Access::Read | Access::List => {
                is_plain() && (self.is_installed(path) || is_among(SYSTEM, path))
            }
            _ => stage == Stage::SetUp,
        };
        if is_free || is_open_stream(path) {
            return Decision::Allowed;
        }
        let real = access.resolve(path);
        match access {
            _ if self.is_own(&real) => Decision::Allowed,
            // To open a folder tells no more than to look at it.
            Access::Read if real.is_dir() => self.decide_reading(stage, Access::Stat, &real),
            Access::Stat | Access::Read | Access::List => self.decide_reading(stage, access, &real),
            Access::MakeFolder | Access::Claim if self.is_always_there(&real) => Decision::Allowed,
            Access::Unnamed if real == self.bounds.shared_temp => Decision::Allowed,
            _ => Decision::Refused(self.violation("writes outside a temporary folder", "to", &real)),
        }
    }

    fn decide_reading(&mut self, stage: Stage, access: Access, real: &Path) -> Decision {
        let Bounds { copy, original, stand_ins, is_python, .. } = &*self.bounds;
        let is_stand_in = stand_ins.iter().any(|stand_in| stand_in == real);
        if is_stand_in && stage != Stage::Test {
            self.needed.insert(real.to_owned());
        }
        let is_allowed = match (real.strip_prefix(copy), real.strip_prefix(original)) {
            _ if self.is_installed(real) || is_among(SYSTEM, real) || is_of_a_process(real) => true,
            _ if self.is_search_for_tool_settings(real) => true,
            // Libraries try the names that other systems give their settings.
            _ if real.starts_with("/etc") && !real.exists() => true,
            // A dotenv file only sets variables, and the confirming runs give those other values.
            _ if is_stand_in => self.needed.contains(real) || name_of(real).contains(".env"),
            (Ok(inside), _) => stage == Stage::SetUp || self.may_read_in_copy(access, inside),
            (_, Ok(inside)) => self.may_read_in_original(access, inside),
            _ if access == Access::Stat && self.leads_to_bounds(real) => true,
            // Node.js looks for packages in every folder above the project.
            _ if real.iter().any(|part| part == "node_modules" || part == "package.json") => true,
            // A package may be installed anywhere, by a finder of its own.
            _ if stage == Stage::SetUp && self.is_code(real) => {
                self.packages.extend(real.parent().filter(|_| name_of(real) == "__init__.py").map(Path::to_owned));
                true
            }
            _ if stage != Stage::Test && MACHINE_FACTS.split(' ').any(|folder| real.starts_with(folder))
                || real == MEMORY =>
            {
                return if stage != Stage::SetUp && self.fakes_machine { Decision::Hidden } else { Decision::Allowed };
            }
            _ => stage == Stage::SetUp && real.starts_with("/opt") && name_of(real).contains(".so"),
        };
        let is_excused = stage == Stage::SetUp || stage == Stage::Import && *is_python;
        match access {
            _ if is_allowed => Decision::Allowed,
            Access::Read if is_excused && real.is_file() && self.bounds.is_apart() => Decision::Hidden,
            _ if is_excused => Decision::Allowed,
            _ => Decision::Refused(self.violation("depends on files outside a temporary folder", "such as", real)),
        }
    }

    /// The copy lacks what git ignores. So what is missing here, or is found by listing, may be data of the user's.
    fn may_read_in_copy(&self, access: Access, inside: &Path) -> bool {
        let Bounds { copy, original, is_python, .. } = &*self.bounds;
        let (path, is_lookup) = (copy.join(inside), self.has_folder_of_lookups(inside));
        match path.metadata() {
            Ok(_) if access == Access::List => {
                is_lookup && !self.may_hold_data(inside) || *is_python && holds_modules(&path, 1)
            }
            Ok(_) => true,
            Err(_) if access == Access::Stat && self.is_always_there(&path) => true,
            Err(_) if inside.iter().any(|part| part == "__pycache__" || part == "node_modules") => true,
            Err(_) if original.join(inside).is_file() => false,
            // A loader tries each of the usual names.
            Err(_) if name_of(inside).contains(".env") && !original.join(inside).exists() => true,
            Err(_) if self.may_hold_data(inside) => false,
            Err(_) => {
                // Vite also looks for an `index.html` as it resolves an import.
                let is_page = access == Access::Read && inside.extension().is_some_and(|ending| ending == "html")
                    || !is_python && name_of(inside) == "index.html";
                is_lookup || is_page || names_a_frame(inside) || self.is_code(inside) || self.names_a_module(&path)
            }
        }
    }

    /// Whether a folder such as `static/uploads` holds more for the user than in the copy, or is there to be filled.
    fn may_hold_data(&self, inside: &Path) -> bool {
        let Bounds { copy, original, lookups, .. } = &*self.bounds;
        let names = |root: &Path| {
            let entries = root.join(inside).read_dir().into_iter().flatten().flatten();
            HashSet::<_>::from_iter(entries.map(|entry| entry.file_name()).filter(|name| name != "__pycache__"))
        };
        let (here, is_mixed) = (names(copy), |part: &OsStr| lookups.mixed.iter().any(|name| part == *name));
        let is_bare = here.iter().all(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_asset = inside.extension().is_some() && inside.parent().is_some_and(|folder| copy.join(folder).is_dir());
        let is_within_mixed = inside.parent().is_some_and(|folder| folder.iter().any(is_mixed));
        inside.iter().any(is_mixed) && !names(original).is_subset(&here) || is_within_mixed && is_bare && !is_asset
    }

    /// Links in the copy lead to the original: to large files, and from `node_modules` to other workspace packages.
    fn may_read_in_original(&self, access: Access, inside: &Path) -> bool {
        let Bounds { copy, original, stand_ins, .. } = &*self.bounds;
        let is_built =
            self.is_code(inside) && inside.iter().any(|part| PACKAGE_OUTPUT.iter().any(|name| part == *name));
        let is_folder = access == Access::Stat && original.join(inside).is_dir();
        let is_package = inside.iter().any(|part| part == "node_modules");
        is_package
            || is_built
            || is_folder
            || !stand_ins.contains(&copy.join(inside)) && self.may_read_in_copy(access, inside)
    }

    /// jest compiles each module as it is first loaded, and its compiler looks for settings from there upwards.
    fn is_search_for_tool_settings(&self, real: &Path) -> bool {
        let (Bounds { copy, original, is_python, .. }, name) = (&*self.bounds, name_of(real));
        let is_named_so = TOOL_SETTINGS.iter().any(|part| name.contains(part));
        let is_near =
            |folder: &Path| [copy, original].iter().any(|root| root.starts_with(folder) || folder.starts_with(root));
        !is_python && is_named_so && real.parent().is_some_and(is_near) && !real.exists()
    }

    /// An import names `cart` or `cart.json`, and means `cart.ts`.
    fn names_a_module(&self, path: &Path) -> bool {
        let is_json = path.extension().is_some_and(|ending| ending == "json");
        let stem = if is_json { path.with_extension("") } else { path.to_owned() };
        let is_module = |ending: &&str| stem.with_added_extension(ending).is_file();
        // vitest 1 tries the name of each imported package as a path in the project first.
        let folders = || stem.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.bounds.copy));
        let name =
            folders().find(|folder| folder.join("package.json").exists()).and_then(|at| stem.strip_prefix(at).ok());
        let is_package =
            || name.is_some_and(|name| folders().any(|above| above.join("node_modules").join(name).exists()));
        let is_source = || self.bounds.lookups.endings.iter().any(is_module) || stem != path && stem.is_dir();
        !self.bounds.is_python && (is_source() || is_package())
    }

    fn is_installed(&self, path: &Path) -> bool {
        self.bounds.installed.iter().chain(&self.packages).any(|folder| is_within(path, folder))
    }

    fn is_code(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| self.bounds.lookups.endings.iter().any(|ending| extension == *ending))
    }

    fn has_folder_of_lookups(&self, path: &Path) -> bool {
        path.iter().any(|part| self.bounds.lookups.folders.iter().any(|name| part == *name))
    }

    /// Whoever resolves a path looks at each folder on the way.
    fn leads_to_bounds(&self, real: &Path) -> bool {
        let Bounds { original, copy, home, shared_temp, own, installed, .. } = &*self.bounds;
        let is_above_system =
            SYSTEM.split(' ').chain(DEVICES.split(' ')).any(|known| Path::new(known).starts_with(real));
        let mut bounds = [original, copy, home, shared_temp].into_iter().chain(own).chain(installed);
        is_above_system || bounds.any(|known| known.starts_with(real))
    }

    /// Making such a folder changes nothing, for the user either.
    fn is_always_there(&self, real: &Path) -> bool {
        let is_in_project = real.starts_with(&self.bounds.copy);
        // The usual Flask factory makes this one, empty, whenever it is called.
        let is_flasks = is_in_project && self.bounds.is_python && name_of(real) == "instance";
        is_flasks || real.is_dir() && (is_in_project || self.leads_to_bounds(real))
    }

    /// Names the path as the user knows it.
    fn violation(&self, action: &str, link: &str, real: &Path) -> Violation {
        let Bounds { copy, original, home, shared_temp, real_home, real_temp, .. } = &*self.bounds;
        let below = |folder: &Path| real.strip_prefix(folder).ok();
        let (shown, allow) = match (below(copy).or(below(original)), below(home), below(shared_temp)) {
            (Some(inside), ..) if inside.as_os_str().is_empty() => ("the project's folder".to_owned(), None),
            (Some(inside), ..) => (inside.display().to_string(), None),
            (_, Some(inside), _) => (
                Path::new("~").join(inside).display().to_string(),
                real_home.as_ref().and_then(|home| allowance_for(&home.join(inside))),
            ),
            (.., Some(inside)) => {
                (real_temp.join(inside).display().to_string(), allowance_for(&real_temp.join(inside)))
            }
            _ => (real.display().to_string(), allowance_for(real)),
        };
        Violation { what: format!("{action}, {link} {shown}"), allow, place: None }
    }
}

/// Whoever prints a stack looks for the source of each frame, such as `<string>` or `node:timers`.
fn names_a_frame(path: &Path) -> bool {
    let is_scheme = |part: &OsStr| ["node:", "file:", "wasm:"].iter().any(|start| starts_with(Path::new(part), start));
    name_of(path).contains('<') || path.iter().any(is_scheme)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn starts_with(path: &Path, start: &str) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(start.as_bytes())
}

/// As `Path::starts_with`, which is too slow for every call of an import.
fn is_within(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/'))
}

fn is_among(starts: &str, path: &Path) -> bool {
    starts.split(' ').any(|start| starts_with(path, start))
}

fn is_of_a_process(path: &Path) -> bool {
    let first = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
    first.is_some_and(|name| name.parse::<u32>().is_ok())
}

/// Whether Python's import system has a reason to list the folder.
fn holds_modules(folder: &Path, depth: usize) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries.any(|path| {
        path.extension().is_some_and(|ending| ending == "py") || depth > 0 && holds_modules(&path, depth - 1)
    })
}

#[cfg(test)]
mod tests {
    use testcraft_domain::{LocalSettings, Mark};

    use super::*;
    use crate::{Command, Isolation, IsolationSetup};

    #[test]
    fn a_javascript_test_may_look_for_code_but_not_for_data() {
        let folder = tempfile::tempdir().unwrap();
        let temp = folder.path().canonicalize().unwrap();
        let (original, copy) = (temp.join("original"), temp.join("copy"));
        fs_err::create_dir_all(copy.join("node_modules/left-pad")).unwrap();
        ["package.json", "cart.ts"].into_iter().for_each(|name| fs_err::write(copy.join(name), "").unwrap());
        let setup = IsolationSetup {
            original: &original,
            copy: &copy,
            stand_ins: &[],
            settings: LocalSettings::StandIns,
            machine: None,
            allowances: &Default::default(),
            installed: Vec::new(),
            runners_files: Vec::new(),
            first_mark: Mark::Runner,
            is_python: false,
        };
        let (isolation, mut command) = (Isolation::new(&temp, setup).unwrap(), Command::new("node", [""; 0]));
        isolation.enclose(&mut command);
        let mut rules = FileRules::new(command.sandbox.unwrap().bounds.unwrap(), false);
        for (stage, access, name, is_allowed) in [
            (Stage::Test, Access::Read, "cart.ts", true),
            (Stage::Test, Access::Stat, "cart", true),
            (Stage::Test, Access::Stat, "cart.json", true),
            (Stage::Test, Access::Stat, "left-pad", true),
            (Stage::Test, Access::Stat, "uploads", false),
            (Stage::Test, Access::Stat, "orders.json", false),
            (Stage::Test, Access::Write, "cart.ts", false),
            (Stage::Import, Access::MakeFolder, "uploads", false),
            (Stage::SetUp, Access::MakeFolder, "uploads", true),
        ] {
            let decision = rules.decide(stage, access, &copy.join(name));
            assert_eq!(decision == Decision::Allowed, is_allowed, "{stage:?} {access:?} {name}");
        }
    }
}
