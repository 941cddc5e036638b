//! Tables, lists and paragraphs, from which every command builds its text.

/// Columns padded to their widest cell.
pub(crate) fn table<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; N]| {
        row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}   ", width(column))).collect::<String>()
    };
    rows.iter().map(|row| format!("{indent}{}\n", line(row).trim_end())).collect()
}

/// A title and its indented table, or nothing if there are no rows.
pub(crate) fn section(title: &str, rows: impl IntoIterator<Item = [String; 2]>) -> String {
    titled(title, table("  ", rows))
}

pub(crate) fn titled(title: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("{title}\n{lines}") }
}

/// Joins the parts that are not empty, with a blank line between them.
pub(crate) fn paragraphs<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The first `max` items, and then one that says how many more there are.
pub(crate) fn first_few(mut items: impl Iterator<Item = impl ToString>, max: usize) -> Vec<String> {
    let mut shown = Vec::from_iter(items.by_ref().take(max).map(|item| item.to_string()));
    shown.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    shown
}

/// Such as "a, b and 3 more".
pub(crate) fn listed(items: &[impl ToString], max: usize) -> String {
    let first = Vec::from_iter(items.iter().take(max).map(ToString::to_string)).join(", ");
    if items.len() > max { format!("{first} and {} more", items.len() - max) } else { first }
}

/// Groups the items by cause, in the order in which the causes first appear.
pub(crate) fn by_cause<Cause: PartialEq, T>(items: impl Iterator<Item = (Cause, T)>) -> Vec<(Cause, Vec<T>)> {
    let mut groups: Vec<(Cause, Vec<T>)> = Vec::new();
    for (cause, item) in items {
        match groups.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, alike)) => alike.push(item),
            None => groups.push((cause, vec![item])),
        }
    }
    groups
}
