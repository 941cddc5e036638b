//! Maps the paths of another machine to the project's files.

use std::collections::HashMap;

use testcraft_domain::RepoPath;

use crate::pattern;

/// The project's files, indexed for matching with the paths in a log.
pub(super) struct Paths<'a> {
    by_name: HashMap<&'a str, Vec<&'a RepoPath>>,
    /// Where the project lay, if the log shows it.
    root: Option<String>,
}

impl<'a> Paths<'a> {
    pub(super) fn new(files: &'a [RepoPath], log: &str) -> Self {
        let stated = pattern!(r"(?m)^rootdir: ([^,\n]+)").captures(log).map(|found| found[1].trim().replace('\\', "/"));
        let mut absolute = pattern!(r#"(?:[A-Za-z]:)?[/\\][^\s"':<>]+\.py"#)
            .find_iter(log)
            .take(200)
            .map(|path| path.as_str().replace('\\', "/"));
        let root_of = |path: String| {
            let mut nested = files.iter().filter(|file| file.parts().count() > 1 && library_module(&path).is_none());
            nested.find_map(|file| {
                Some(path.strip_suffix(file.as_str())?.strip_suffix('/').filter(|root| !root.is_empty())?.to_owned())
            })
        };
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        files.iter().for_each(|file| by_name.entry(file.name()).or_default().push(file));
        Self { by_name, root: stated.or_else(|| absolute.find_map(root_of)) }
    }

    /// The one file that shares the longest ending with a path, where that is more than a base name.
    pub(super) fn find(&self, written: &str) -> Option<RepoPath> {
        let path = written.replace('\\', "/");
        let files = self.by_name.get(path.rsplit('/').next()?)?.iter().copied();
        let below_root = self.root.as_ref().and_then(|root| path.strip_prefix(root.as_str())?.strip_prefix('/'));
        let relative = below_root.unwrap_or(&path).trim_start_matches("./");
        if let Some(file) = files.clone().find(|file| file.as_str() == relative) {
            return Some(file.clone());
        }
        // The project itself may have been installed, and then all of its module's path must agree.
        let least = library_module(&path).map_or(2, |module| module.split('/').count().max(2));
        let shared = |file: &RepoPath| file.parts().rev().zip(path.rsplit('/')).take_while(|(a, b)| a == b).count();
        let longest = files.clone().map(shared).max().filter(|longest| *longest >= least)?;
        let best: Vec<&RepoPath> = files.filter(|file| shared(file) == longest).collect();
        let whole = best.iter().find(|file| file.parts().count() == longest);
        whole.or(best.first().filter(|_| best.len() == 1)).map(|file| (*file).clone())
    }

    /// A node id with its file mapped.
    pub(super) fn id(&self, written: &str) -> String {
        let (file, rest) = written.split_at(written.find("::").unwrap_or(written.len()));
        self.find(file).map_or_else(|| file.replace('\\', "/"), |file| file.to_string()) + rest
    }
}

/// The part of a path below the standard library or `site-packages`.
pub(super) fn library_module(path: &str) -> Option<&str> {
    let folder =
        pattern!(r"(?i)^.*(?:(?:site|dist)-packages|lib(?:64)?/py(?:thon|py)[\d.]*t?|(?:python[\d.]*|x64)/lib)/");
    let installed = pattern!(r"^.*(?:site|dist)-packages/");
    installed.find(path).or_else(|| folder.find(path)).map(|found| &path[found.end()..])
}
