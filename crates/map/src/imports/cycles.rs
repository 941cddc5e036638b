//! Finds the files that import one another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use testcraft_domain::{Language, RepoPath};

use crate::model::{Loading, SourceFile};

pub(super) fn of_files(files: &BTreeMap<RepoPath, SourceFile>) -> Vec<Vec<RepoPath>> {
    let edges = files.keys().flat_map(|path| loaded_by(files, path).map(move |other| (path, other)));
    cyclic_groups(edges).into_iter().map(|group| group.into_iter().cloned().collect()).collect()
}

/// Each group whose members all lead to one another, sorted.
pub(crate) fn cyclic_groups<T: Ord + Copy>(edges: impl IntoIterator<Item = (T, T)>) -> Vec<Vec<T>> {
    let (mut graph, mut nodes) = (DiGraph::<T, ()>::new(), BTreeMap::new());
    for (from, to) in edges {
        let [from, to] = [from, to].map(|end| *nodes.entry(end).or_insert_with(|| graph.add_node(end)));
        graph.add_edge(from, to, ());
    }
    let groups = kosaraju_scc(&graph).into_iter().filter(|group| group.len() > 1);
    let groups: BTreeSet<BTreeSet<T>> =
        groups.map(|group| group.into_iter().map(|node| graph[node]).collect()).collect();
    groups.into_iter().map(Vec::from_iter).collect()
}

/// The shortest chain of imports that starts with `from` importing `to`, and ends at `from` again.
pub(crate) fn shortest_cycle<'m>(
    files: &'m BTreeMap<RepoPath, SourceFile>,
    from: &'m RepoPath,
    to: &'m RepoPath,
) -> Vec<&'m RepoPath> {
    let (mut came_from, mut waiting) = (BTreeMap::from([(to, from)]), VecDeque::from([to]));
    while let Some(path) = waiting.pop_front().filter(|_| !came_from.contains_key(from)) {
        for next in loaded_by(files, path) {
            came_from.entry(next).or_insert_with(|| {
                waiting.push_back(next);
                path
            });
        }
    }
    let back =
        std::iter::successors(Some(from), |path| came_from.get(path).copied().filter(|previous| *previous != from));
    let mut way: Vec<&RepoPath> = back.chain([from]).collect();
    way.reverse();
    way
}

fn loaded_by<'m>(files: &'m BTreeMap<RepoPath, SourceFile>, path: &'m RepoPath) -> impl Iterator<Item = &'m RepoPath> {
    let file = files.get(path).filter(|file| file.language != Language::Go || !path.name().ends_with("_test.go"));
    let imports = file.into_iter().flat_map(|file| &file.imports).filter(|import| import.loading == Loading::Eager);
    imports.flat_map(|import| import.files()).filter(move |other| *other != path)
}
