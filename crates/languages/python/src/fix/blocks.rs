//! Turns a model's SEARCH and REPLACE blocks into a patch.

use testcraft_domain::text::without_bom;
use testcraft_domain::{FileChange, Patch, RepoPath};

const SEARCH: &str = "<<<<<<<";
const DIVIDER: &str = "=======";
const REPLACE: &str = ">>>>>>>";

struct Block<'a> {
    path: &'a str,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
}

/// Builds the patch that the reply's blocks describe, which is empty if there are none. `read` returns a file's text,
/// `None` for a file that may be created, or the reason why the path is not allowed.
pub(super) fn patch(reply: &str, read: &dyn Fn(&RepoPath) -> Result<Option<String>, String>) -> Result<Patch, String> {
    let mut patch = Patch::default();
    for block in blocks(reply)? {
        let path = RepoPath::new(block.path).map_err(|error| error.to_string())?;
        let earlier = patch.changes.iter().find(|change| change.path == path);
        let before = earlier.map_or_else(|| read(&path), |change| Ok(change.after.clone()))?;
        let after = match &before {
            None if block.old.is_empty() => block.new.join("\n") + "\n",
            None => return Err(format!("there is no file {path}")),
            Some(text) => replaced(text, &block).map_err(|problem| format!("a SEARCH text for {path} {problem}"))?,
        };
        patch = patch.then(&Patch { changes: vec![FileChange { path, before, after: Some(after) }] });
    }
    Ok(patch)
}

fn blocks(reply: &str) -> Result<Vec<Block<'_>>, String> {
    let (mut found, mut lines, mut path) = (Vec::new(), reply.lines(), "");
    while let Some(line) = lines.next() {
        if !line.trim_start().starts_with(SEARCH) {
            let word = line.split_whitespace().last().unwrap_or_default().trim_matches(['`', '*', '#', ':', '"']);
            path = if word.trim_end_matches('.').contains('.') { named_in(line, word) } else { path };
            continue;
        }
        let mut until = |mark: &str| {
            let mut taken = Vec::new();
            for line in lines.by_ref() {
                if line.trim().trim_end_matches(" REPLACE") == mark {
                    return Ok(taken);
                }
                taken.push(line);
            }
            Err(format!("a block has no {mark} line"))
        };
        found.push(Block { path, old: until(DIVIDER)?, new: until(REPLACE)? });
    }
    Ok(found)
}

/// Returns the path on a line. If the line holds only a path, that path may contain spaces.
fn named_in<'a>(line: &'a str, last_word: &'a str) -> &'a str {
    let whole = line.trim().trim_matches(['`', '*', '#', '"', ' ']);
    if whole.contains([':', '`', '*']) { last_word } else { whole }
}

/// Applies one block. Lines match regardless of indentation and line endings, and the new lines follow the file's.
fn replaced(text: &str, Block { old, new, .. }: &Block) -> Result<String, &'static str> {
    let (mark, body) = text.split_at(text.len() - without_bom(text).len());
    let lines: Vec<&str> = body.split_inclusive('\n').collect();
    let first = old.iter().position(|line| !line.trim().is_empty()).ok_or("is empty, but the file exists")?;
    let places = |is_same: fn(&str, &str) -> bool| -> Vec<usize> {
        let fits = |window: &[&str]| window.iter().zip(old).all(|(line, wanted)| is_same(line, wanted));
        lines.windows(old.len()).enumerate().filter(|(_, window)| fits(window)).map(|(start, _)| start).collect()
    };
    let exact = places(|line, wanted| line.trim_end() == wanted.trim_end());
    let start = match (if exact.is_empty() { places(|line, wanted| line.trim() == wanted.trim()) } else { exact })[..] {
        [start] => start,
        [] => return Err("is not in that file; copy whole lines exactly"),
        _ => return Err("fits several places; include more lines"),
    };
    let indentation = |line: &str| line[..line.len() - line.trim_start().len()].to_owned();
    let (given, actual) = (indentation(old[first]), indentation(lines[start + first]));
    let line_end = if body.contains("\r\n") { "\r\n" } else { "\n" };
    let indented = new.iter().map(|line| match line.strip_prefix(&given).filter(|_| !line.trim().is_empty()) {
        Some(rest) => format!("{actual}{rest}{line_end}"),
        None => format!("{}{line_end}", line.trim_end()),
    });
    Ok([mark, &lines[..start].concat(), &String::from_iter(indented), &lines[start + old.len()..].concat()].concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn after(file: &str, reply: &str) -> Result<String, String> {
        let read = |path: &RepoPath| Ok((path.as_str() == "my app/a.py").then(|| file.to_owned()));
        patch(reply, &read).map(|patch| patch.changes.into_iter().filter_map(|change| change.after).collect())
    }

    fn block(old: &str, new: &str) -> String {
        format!(
            "It is off by one.\n\n```python\nmy app/a.py\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"
        )
    }

    #[test]
    fn new_lines_get_the_files_indentation_and_line_ends() {
        let file = "\u{feff}class A:\r\n    def f(é):\r\n        return 1\r\n";
        let reply = block("def f(é):\n    return 1", "def f(é):\n\n    return 2") + &block("class A:", "class B:");
        assert_eq!(after(file, &reply).unwrap(), "\u{feff}class B:\r\n    def f(é):\r\n\r\n        return 2\r\n");
    }

    #[test]
    fn a_block_that_does_not_fit_says_why() {
        let problem = |reply: &str| after("x = 1\nx = 1\n", reply).unwrap_err();
        assert!(problem(&block("x = 1", "")).contains("several places"));
        assert!(problem(&block("y = 1", "")).contains("is not in that file"));
        assert!(problem(&block("x = 1", "").replace("my app", "..")).contains("not a path inside"));
        assert!(problem("a.py\n<<<<<<< SEARCH\nx = 1\n=======\nx =").contains("no >>>>>>> line"));
    }

    #[test]
    fn a_damaged_reply_changes_no_line_that_it_does_not_name() {
        let file = "# §\nclass A:\n    def f(é):\n        return 1\n";
        let sample = block("def f(é):\n    return 1", "def f(é):\n\n    return 2") + &block("class A:", "class B:");
        testcraft_damage::check(&[&sample], 500, |reply| {
            let read = |_: &RepoPath| Ok(Some(file.to_owned()));
            let changes = patch(reply, &read).unwrap_or_default().changes;
            assert!(changes.iter().all(|change| change.after.as_ref().is_some_and(|text| text.starts_with("# §\n"))));
        });
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_line_is_replaced_and_nothing_else(lines in prop::collection::vec("[ \t]{0,2}[a-cé]{1,3}", 1..6), at in 0..5usize) {
            let (file, at) = (lines.join("\n") + "\n", at % lines.len());
            let mut expected = lines.clone();
            expected[at] += "!";
            match after(&file, &block(&lines[at], &expected[at])) {
                Ok(text) => prop_assert_eq!(text, expected.join("\n") + "\n"),
                Err(_) => prop_assert!(lines.iter().filter(|line| **line == lines[at]).count() > 1),
            }
        }
    }
}
