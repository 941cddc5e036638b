//! Rewrites a source file with a probe in each branch, and each mutant behind a switch.
//!
//! A mutant is a whole copy of its function's body. So it needs no knowledge of types, and a compiler's error points at
//! just one mutant.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use testcraft_domain::{RepoPath, Uncovered};
use tree_sitter::Node;

use crate::model::{FileContext, Source};
use crate::mutants::{self, Mutant};
use crate::syntax::{Dialect, Splice, ancestors, descendants, has_token, line_of, parts, spliced};
use crate::{go, js, labels};

const JS_RUNTIME: &str = include_str!("js/runtime.js");
const LOOPS: [&str; 4] = ["for_statement", "for_in_statement", "while_statement", "do_statement"];
const CASES: [&str; 6] =
    ["expression_case", "type_case", "default_case", "communication_case", "switch_case", "switch_default"];
/// The limit on the size of all mutants' copies together.
const MAX_BYTES: usize = 1 << 20;
const MAX_MUTANTS_IN_A_FUNCTION: usize = 48;
/// A probe number that records nothing. It only uses up fuel, so that an endless loop is stopped.
const TICK: i32 = -1;

/// A source file with its probes and mutants.
pub struct Instrumented<'a> {
    pub source: &'a Source,
    pub probes: Vec<Probe>,
    /// The mutants. They are numbered from 1, since 0 stands for the original code.
    pub mutants: Vec<Mutant>,
    bodies: Vec<Body>,
    edits: Edits,
    /// The number by which the first probe reports its hits.
    first_probe: usize,
}

/// A marker that records that a function was entered or a branch was taken.
#[derive(Clone, Debug)]
pub struct Probe {
    pub line: u32,
    /// The condition that holds here, such as `count > 12`.
    pub label: Option<String>,
    /// Whether it lies in a function that tests were asked for.
    pub is_wanted: bool,
    pub is_branch: bool,
    region: Range<usize>,
}

/// The numbers of the probes that some tests hit, and of the mutants that they kill.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub hits: BTreeSet<usize>,
    pub kills: BTreeSet<usize>,
}

/// The body of a function that is not nested in another.
struct Body {
    span: Range<usize>,
    is_expression: bool,
    /// The function's result types, as Go spells them.
    results: String,
    probe: usize,
    ticks: Vec<Splice>,
}

/// Insertions that open and close the code around a probe.
#[derive(Default)]
struct Edits {
    openers: Vec<Splice>,
    closers: Vec<Splice>,
}

impl<'a> Instrumented<'a> {
    /// Puts probes into every function, and mutants into those that overlap the lines of `wanted`.
    pub fn new(source: &'a Source, wanted: &[RangeInclusive<u32>]) -> Self {
        Self::build(source, wanted, 0)
    }

    /// Without mutants. Its probes report from `first_probe` on, so that one run can measure several files.
    pub fn probes_only(source: &'a Source, first_probe: usize) -> Self {
        Self::build(source, &[], first_probe)
    }

    fn build(source: &'a Source, wanted: &[RangeInclusive<u32>], first_probe: usize) -> Self {
        let (probes, mutants, bodies, edits) = Default::default();
        let (mut code, mut candidates) = (Self { source, probes, mutants, bodies, edits, first_probe }, Vec::new());
        let is_function = |node: &Node| match source.dialect {
            Dialect::Go => matches!(node.kind(), "function_declaration" | "method_declaration"),
            _ => js::is_function_or_method(*node),
        };
        let outermost = |node: &Node| is_function(node) && !ancestors(*node).any(|outer| is_function(&outer));
        for function in source.parsed.nodes().filter(outermost) {
            // Nothing may come before `super()`.
            let is_constructor = source.parsed.field(function, "name") == "constructor";
            let Some(body) = function.child_by_field_name("body").filter(|_| !is_constructor) else { continue };
            let (first, last) = (line_of(function), body.end_position().row as u32 + 1);
            let is_wanted = wanted.iter().any(|lines| *lines.start() <= last && first <= *lines.end());
            code.add(function, body, is_wanted);
            if is_wanted {
                let found = mutants::within(source, function, body).into_iter().take(MAX_MUTANTS_IN_A_FUNCTION);
                candidates.extend(found.enumerate().map(|(rank, mutant)| (rank, body.byte_range().len(), mutant)));
            }
        }
        candidates.sort_by_key(|(rank, ..)| *rank);
        let mut bytes = 0;
        for (_, size, mut mutant) in candidates {
            bytes += size;
            let holds = |probe: &Probe| probe.region.start <= mutant.span.start && mutant.span.end <= probe.region.end;
            mutant.probe = code.probes.iter().rposition(holds).unwrap_or(0);
            code.mutants.extend((bytes <= MAX_BYTES).then_some(mutant));
        }
        code.mutants.sort_by_key(|mutant| mutant.span.start);
        code
    }

    /// The rewritten file, and whatever it imports.
    pub fn files(&self) -> Vec<(RepoPath, String)> {
        let parsed = &self.source.parsed;
        let mut splices: Vec<Splice> = self.edits.closers.iter().rev().cloned().collect();
        for body in &self.bodies {
            let mutants = self.numbered().filter(|(_, mutant)| body.span.contains(&mutant.span.start));
            let copies: String = mutants.map(|(number, mutant)| self.copy(body, number, mutant)).collect();
            let start =
                format!("{}\n{copies}/*@@end*/", hit(self.source.dialect, (self.first_probe + body.probe) as i32));
            if body.is_expression {
                splices.push((at(body.span.start), format!("{{ {start} return (")));
                splices.push((at(body.span.end), "); }".into()));
            } else {
                splices.push((at(body.span.start + 1), start));
            }
        }
        splices.extend(self.edits.openers.iter().cloned());
        match &self.source.context {
            FileContext::Go(context) => {
                let import = format!("; import testcraftprobe {:?}", context.probe_import);
                splices.push((at(context.after_package_clause), import));
                let rewritten = parsed.spliced(splices) + "\nvar _ = testcraftprobe.Hit\n";
                vec![(self.source.path.clone(), rewritten), (context.probe_file.clone(), go::RUNTIME.to_owned())]
            }
            FileContext::Js(_) => {
                let rewritten = parsed.spliced(splices);
                let shebang = if rewritten.starts_with("#!") { "//" } else { "" };
                vec![(self.source.path.clone(), format!("// @ts-nocheck\n{shebang}{rewritten}\n{JS_RUNTIME}"))]
            }
        }
    }

    /// Takes out the mutants whose copies hold these lines of the rewritten file, and says whether there were any.
    pub fn discard_mutants_at(&mut self, lines: &[u32]) -> bool {
        let rewritten = self.files().swap_remove(0).1;
        let (mut open, mut discarded) = (None, BTreeSet::new());
        for (number, line) in (1..).zip(rewritten.lines()) {
            if let Some(tag) = line.strip_prefix("/*@@").and_then(|rest| rest.split_once("*/")) {
                open = tag.0.parse::<usize>().ok();
            }
            discarded.extend(open.filter(|_| lines.contains(&number)));
        }
        let mut numbers = 1..;
        self.mutants.retain(|_| numbers.next().is_some_and(|number| !discarded.contains(&number)));
        !discarded.is_empty()
    }

    /// The code behind the probes that were not hit. What lies within an uncovered part is not named again.
    pub fn uncovered(&self, is_hit: impl Fn(usize, &Probe) -> bool) -> Vec<Uncovered> {
        let text = self.source.text();
        let missed = Vec::from_iter(
            self.probes.iter().enumerate().filter(|(at, probe)| !is_hit(*at, probe)).map(|(_, probe)| probe),
        );
        let holds = |outer: &Probe, inner: &Probe| {
            outer.region != inner.region
                && outer.region.start <= inner.region.start
                && inner.region.end <= outer.region.end
        };
        let line_at = |at: usize| text[..at].matches('\n').count() as u32 + 1;
        let gap = |Probe { line, region, label, is_branch, .. }: &Probe| {
            let code = text[region.clone()].trim_start_matches('{').trim_end_matches('}');
            let start = region.start + usize::from(text[region.clone()].starts_with('{')) + code.len()
                - code.trim_start().len();
            let (first, last) = (line_at(start), line_at(start + code.trim().len()));
            match label {
                _ if !is_branch || !code.trim().is_empty() && first > *line => Uncovered::Lines(first..=last),
                Some(label) => Uncovered::Branch { line: *line, words: format!("never runs when {label}") },
                None => Uncovered::Branch { line: *line, words: "one of its branches is never taken".to_owned() },
            }
        };
        let outermost = missed.iter().filter(|inner| !missed.iter().any(|outer| holds(outer, inner)));
        let mut gaps = Vec::from_iter(outermost.map(|probe| gap(probe)));
        gaps.sort_by_key(|gap| *gap.lines().start());
        gaps
    }

    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Mutant)> {
        (1..).zip(&self.mutants)
    }

    /// The mutants that lie where these probes are.
    pub fn mutants_within(&self, hits: &BTreeSet<usize>) -> Vec<usize> {
        self.numbered().filter(|(_, mutant)| hits.contains(&mutant.probe)).map(|(number, _)| number).collect()
    }

    fn add(&mut self, function: Node, body: Node, is_wanted: bool) {
        let (parsed, entry) = (&self.source.parsed, self.probes.len());
        let (line, region) = (line_of(function), body.byte_range());
        self.probes.push(Probe { line, label: None, is_wanted, is_branch: false, region });
        let mut ticks = Edits::default();
        for node in descendants(body).filter(Node::is_named) {
            let part = |name| node.child_by_field_name(name);
            let mut branch = |region: Range<usize>, label| {
                self.probes.push(Probe { line: line_of(node), label, is_wanted, is_branch: true, region });
                hit(self.source.dialect, (self.first_probe + self.probes.len()) as i32 - 1)
            };
            let [holds, fails] = [true, false].map(|holds| labels::of_condition(parsed, part("condition")?, holds));
            match (node.kind(), part("consequence"), part("body")) {
                ("if_statement", Some(then), _) => {
                    // JavaScript's `else` is a node of its own.
                    let other = part("alternative")
                        .and_then(|other| if other.kind() == "else_clause" { parts(other).pop() } else { Some(other) });
                    if other.is_none() {
                        let missing = branch(at(node.end_byte()), fails.clone());
                        self.edits.closers.push((at(then.end_byte()), format!(" else {{ {missing} }}")));
                    }
                    self.edits.start_with(then, &branch(then.byte_range(), holds));
                    if let Some(other) = other.filter(|other| other.kind() != "if_statement") {
                        self.edits.start_with(other, &branch(other.byte_range(), fails));
                    }
                }
                ("ternary_expression", Some(then), _) => {
                    let other = part("alternative").map(|other| (other, fails));
                    for (side, label) in [(then, holds)].into_iter().chain(other) {
                        let hit = branch(side.byte_range(), label);
                        self.edits.surround(side, format!("({}, ", hit.trim_end_matches(';')), ")");
                    }
                }
                ("catch_clause", _, Some(block)) => self.edits.start_with(block, &branch(block.byte_range(), None)),
                ("throw_statement", ..) => {
                    let Some(error) = node.named_child(0) else { continue };
                    self.edits.surround(error, "__testcraftMeant(".into(), ")");
                }
                (kind, _, Some(block)) if LOOPS.contains(&kind) => {
                    self.edits.start_with(block, &branch(block.byte_range(), None));
                    ticks.start_with(block, &hit(self.source.dialect, TICK));
                }
                (kind, ..) if CASES.contains(&kind) && has_token(node, ":") => {
                    let colon = node.children(&mut node.walk()).find(|token| token.kind() == ":");
                    let start = colon.map_or(node.end_byte(), |colon| colon.end_byte());
                    let hit = branch(start..node.end_byte(), labels::of_case(parsed, node));
                    self.edits.openers.push((at(start), hit));
                }
                _ => {}
            }
        }
        self.bodies.push(Body {
            span: body.byte_range(),
            is_expression: !body.kind().ends_with("block"),
            results: parsed.field(function, "result").to_owned(),
            probe: entry,
            ticks: ticks.closers.into_iter().rev().chain(ticks.openers).collect(),
        });
    }

    fn copy(&self, body: &Body, number: usize, mutant: &Mutant) -> String {
        let splices = body.ticks.iter().cloned().chain([(mutant.span.clone(), mutant.replacement.clone())]);
        let (copy, tick) = (spliced(self.source.text(), body.span.clone(), splices), hit(self.source.dialect, TICK));
        let switched = match (self.source.dialect, body.results.as_str()) {
            (Dialect::Go, "") => format!("if testcraftprobe.Mutant == {number} {{ {tick} func() {copy}(); return }}"),
            (Dialect::Go, results) => {
                format!("if testcraftprobe.Mutant == {number} {{ {tick} return func() {results} {copy}() }}")
            }
            _ if body.is_expression => format!("if (__testcraftIs({number})) return __testcraftAny({copy});"),
            _ => format!("if (__testcraftIs({number})) {{ {copy} return __testcraftAny(); }}"),
        };
        format!("/*@@{number}*/{switched}\n")
    }
}

impl Edits {
    /// Puts `code` at the start of a statement, which becomes a block if it is not one.
    fn start_with(&mut self, statement: Node, code: &str) {
        match statement.kind().ends_with("block") {
            true => self.openers.push((at(statement.start_byte() + 1), code.to_owned())),
            false => self.surround(statement, format!("{{ {code} "), " }"),
        }
    }

    fn surround(&mut self, node: Node, before: String, after: &str) {
        self.openers.push((at(node.start_byte()), before));
        // A statement without a semicolon may end in a comment.
        self.closers.push((at(node.end_byte()), format!("\n{after}")));
    }
}

fn hit(dialect: Dialect, probe: i32) -> String {
    format!("{}({probe});", if dialect == Dialect::Go { "testcraftprobe.Hit" } else { "__testcraftHit" })
}

fn at(place: usize) -> Range<usize> {
    place..place
}
