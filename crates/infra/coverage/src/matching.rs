//! Finds the repository's file for a name in a report, which may come from another machine or folder.

use testcraft_domain::RepoPath;

/// The file that shares the longest ending with `name`, if only one does. A base name alone is never enough,
/// unless it is all that the report or the repository has of the path.
pub(crate) fn matching<'a>(name: &str, files: impl IntoIterator<Item = &'a RepoPath>) -> Option<&'a RepoPath> {
    let parts: Vec<&str> = name.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let shared = |file: &RepoPath| {
        let (count, length) =
            (file.parts().rev().zip(&parts).take_while(|(part, other)| part == *other).count(), file.parts().count());
        let is_whole =
            count == length && (length > 1 || parts.len() == 1 || name.starts_with('/') || name.contains(':'));
        (count > 1 || is_whole).then_some((count, is_whole))
    };
    let mut found: Vec<_> = files
        .into_iter()
        .filter(|file| Some(&file.name()) == parts.first())
        .filter_map(|file| Some((shared(file)?, file)))
        .collect();
    found.sort();
    match found[..] {
        [.., (second, _), (best, _)] if second == best => None,
        _ => found.pop().map(|(_, file)| file),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_by_its_longest_ending() {
        let files = ["a/src/shop/cart.py", "b/src/shop/cart.py", "lib/util.py", "main.py"]
            .map(|path| RepoPath::new(path).unwrap());
        for (name, expected) in [
            ("C:\\ci\\a\\src\\shop\\cart.py", Some("a/src/shop/cart.py")),
            ("src/shop/cart.py", None),
            ("./lib/util.py", Some("lib/util.py")),
            ("other/util.py", None),
            ("/home/runner/work/main.py", Some("main.py")),
            ("tools/main.py", None),
        ] {
            assert_eq!(matching(name, &files).map(RepoPath::as_str), expected, "{name}");
        }
    }
}
