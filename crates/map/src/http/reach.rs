//! Finds the endpoints that a request reaches.

use std::collections::HashMap;

use super::paths::{fits, parts};
use crate::codebase::is_test;
use crate::model::{ANY_METHOD, ApiCall, Endpoint, Integration, ProjectMap, Reach, UNKNOWN_PART};
use crate::program::Program;
use crate::syntax::Kind;

const OWN_HOSTS: [&str; 7] = ["localhost", "127.0.0.1", "0.0.0.0", "testserver", "test", "[", UNKNOWN_PART];

/// The endpoints, arranged for matching requests against them.
pub(super) struct Index<'m, 'a> {
    program: &'m Program<'a>,
    endpoints: &'m [Endpoint],
    parts: Vec<Vec<&'m str>>,
    /// Positions by the first part of the path; under the empty text, those that start with a parameter.
    by_start: HashMap<&'m str, Vec<usize>>,
    has_server: bool,
    /// Every mount could be followed, so an endpoint that seems unserved really is.
    sees_all_mounts: bool,
    /// A development server's proxy takes something off the paths.
    has_rewrites: bool,
}

impl<'m, 'a> Index<'m, 'a> {
    pub(super) fn new(program: &'m Program<'a>, map: &'m ProjectMap) -> Self {
        let parts: Vec<Vec<&str>> = map.endpoints.iter().map(|endpoint| parts(&endpoint.path)).collect();
        let mut by_start: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, segments) in parts.iter().enumerate() {
            let start = segments.first().copied().filter(|first| !first.contains('{')).unwrap_or_default();
            by_start.entry(start).or_default().push(position);
        }
        let has_application = map.routers.iter().any(|router| router.is_application && !is_test(&router.at.file));
        let settings =
            program.scripts().filter(|file| file.path.name().contains("config") || file.path.name().contains("Proxy"));
        Self {
            has_server: has_application || !map.endpoints.is_empty(),
            sees_all_mounts: has_application && program.sees_all_routes(),
            has_rewrites: settings
                .flat_map(|file| file.all(Kind::Pair))
                .any(|pair| matches!(pair.text(), "rewrite" | "rewrites" | "pathRewrite")),
            endpoints: &map.endpoints,
            program,
            parts,
            by_start,
        }
    }

    pub(super) fn resolved(&self, mut call: ApiCall) -> ApiCall {
        let url = call.path.replace(UNKNOWN_PART, "\0");
        let url = url.split(['?', '#']).next().unwrap_or_default().replace('\0', UNKNOWN_PART);
        let (host, path) = url.split_once("://").map_or((None, url.as_str()), |(_, rest)| {
            let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (Some(host), path)
        });
        call.path = if path.is_empty() { "/" } else { path }.to_owned();
        call.reach = match host.and_then(|host| host.split(':').next()) {
            Some(name) if !OWN_HOSTS.contains(&name) => Reach::External,
            _ => self.reach(&call, host.is_none() && path.starts_with('/')),
        };
        if call.reach == Reach::Unknown && !call.path.starts_with('/') {
            self.program.unknown(call.at.clone(), Integration::Api, "the address of this request is computed");
        }
        call
    }

    fn reach(&self, call: &ApiCall, is_same_origin: bool) -> Reach {
        let (is_rooted, in_test) = (call.path.starts_with('/'), is_test(&call.at.file));
        let asked = parts(call.path.trim_start_matches(UNKNOWN_PART));
        if asked.iter().all(|part| *part == UNKNOWN_PART) && !(is_rooted && asked.is_empty()) {
            return Reach::Unknown;
        }
        let is_usable = |index: &usize| in_test || !is_test(&self.endpoints[*index].at.file);
        let is_served = |index: usize| self.endpoints[index].is_served() && self.endpoints[index].is_path_known();
        let exactly = |asked: &[&str]| -> Vec<usize> {
            let first = asked.first().copied().filter(|first| !first.is_empty());
            let near = first.into_iter().chain([""]).filter_map(|start| self.by_start.get(start)).flatten().copied();
            let may_serve = |index: &usize| {
                is_served(*index) || (self.endpoints[*index].is_path_known() && (in_test || !self.sees_all_mounts))
            };
            near.filter(is_usable)
                .filter(may_serve)
                .filter(|index| fits(&self.endpoints[*index], &self.parts[*index], asked))
                .collect()
        };
        let mut found = exactly(&asked);
        if found.is_empty() && (self.has_rewrites || in_test || !self.sees_all_mounts) {
            // Whatever lies before the part that is known may be the proxy's, or a mount's that was not followed.
            let is_possible = |index: &usize| self.has_rewrites || !is_served(*index);
            let is_telling = |index: &usize| self.parts[*index].first().is_some_and(|first| !first.contains('{'));
            let shorter =
                |skipped| exactly(&asked[skipped..]).into_iter().filter(is_possible).filter(is_telling).collect();
            found = (1..asked.len()).map(shorter).find(|indexes: &Vec<usize>| !indexes.is_empty()).unwrap_or_default();
        }
        if found.is_empty() && !is_rooted {
            let ends_so = |index: &usize| {
                let tail = self.parts[*index].len().checked_sub(asked.len()).map(|start| &self.parts[*index][start..]);
                tail.is_some_and(|tail| tail.first() == asked.first() && fits(&self.endpoints[*index], tail, &asked))
            };
            found = (0..self.endpoints.len()).filter(is_usable).filter(ends_so).collect();
        }
        let takes = |index: &usize| {
            let method = self.endpoints[*index].method.as_str();
            call.method.as_deref().is_none_or(|asked| {
                method == asked || method == ANY_METHOD || asked == "OPTIONS" || (asked, method) == ("HEAD", "GET")
            })
        };
        let mut taken: Vec<usize> = found.iter().copied().filter(takes).collect();
        // `/users/me` before `/users/{id}`, unless the request's own part is computed; a test's own routes first.
        let fit = |index: &usize| {
            let from_the_end = self.parts[*index].iter().rev().zip(asked.iter().rev());
            let alike = from_the_end.filter(|(part, asked)| part.contains('{') == asked.contains('{')).count();
            let (there, here) = (self.endpoints[*index].at.file.parts(), call.at.file.parts());
            (alike, if in_test { there.zip(here).take_while(|(a, b)| a == b).count() } else { 0 })
        };
        let best = taken.iter().map(fit).max();
        taken.retain(|index| Some(fit(index)) == best);
        taken.sort_unstable();
        let is_a_file = asked.last().is_some_and(|last| last.contains('.'));
        let may_be_longer = call.path.strip_suffix(UNKNOWN_PART).is_some_and(|rest| !rest.ends_with('/'));
        let shares_start = || asked.first().is_some_and(|first| self.by_start.contains_key(first));
        if !taken.is_empty() {
            Reach::Endpoints(taken)
        } else if self.program.may_serve_unseen(&call.path) {
            Reach::Unknown
        } else if !found.is_empty() {
            Reach::OtherMethods(found)
        } else if self.has_server && is_rooted && !is_a_file && !may_be_longer && (is_same_origin || shares_start()) {
            Reach::Nothing
        } else {
            Reach::Unknown
        }
    }
}
