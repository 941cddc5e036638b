//! Edits of strings, above all of regular expressions.

use super::EditKind;
use super::site::{EditSite, favoured, relatives};
use crate::pattern;
use crate::splice::Splice;
use crate::syntax::Node;

pub(super) fn offer<'a>(site: &mut EditSite<'a>, node: Node<'a>) {
    let (Some(content), Some(range)) = (node.content(), node.content_range()) else { return };
    if node.inside("raise_statement").is_some() || !node.is_scalar() {
        return;
    }
    // A pattern is often kept in a constant, far from the call that compiles it.
    let is_given_to_re = node.inside("call").is_some_and(|call| call.field_text("function").starts_with("re."));
    let looks_like_one = pattern!(r"\[\^?\w-\w|\{\d+(,\d*)?\}|\\\\[dws]|\(\?[P:]|\.[*+]").is_match(content);
    if is_given_to_re || looks_like_one || node.prefix().contains('r') {
        return expression(site, content, range.start, if node.prefix().contains('r') { "\\" } else { "\\\\" });
    }
    let others = site.nearby(site.scope, 6, |other| {
        (other.is("string") && other.is_scalar() && other.text().len() < 30 && !other.statement().is_docstring())
            .then(|| other.text())
    });
    site.substituting(|site| site.replace_with_each(0.2, node, others));
    if !content.contains('\\') {
        for text in [content.trim().to_owned(), format!("{content} "), format!(" {content}")] {
            let kind = if site.hints.differs_in_space { EditKind::Usual } else { EditKind::Substitution };
            site.of_kind(kind, |site| site.splice(favoured(0.1, site.hints.differs_in_space), range.clone(), text));
        }
        site.removing(|site| site.splice(0.1, range.clone(), ""));
        site.splice(0.3, range.clone(), content.trim_matches(['\'', '"']));
        for text in [content.to_lowercase(), content.to_uppercase()] {
            let kind = if site.hints.differs_in_case { EditKind::Usual } else { EditKind::Substitution };
            site.of_kind(kind, |site| site.splice(favoured(0.05, site.hints.differs_in_case), range.clone(), text));
        }
    }
    for code in pattern!("%[mMdHIyY]").find_iter(content) {
        for other in relatives(&["%m %M", "%m %d", "%H %I", "%y %Y"], code.as_str()) {
            site.offer(0.3, Splice::new(range.start + code.start()..range.start + code.end(), other));
        }
    }
}

/// Offers edits of a regular expression. `backslash` is how its string literal spells a backslash.
fn expression(site: &mut EditSite, content: &str, start: usize, backslash: &str) {
    let pieces = pattern!(r"(?s)\\{1,2}.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:P<\w+>|<?[=!:])|\{\d*,?\d*\}\??|[*+?]\??|.");
    let pieces: Vec<_> = pieces.find_iter(content).take(300).collect();
    let is_quantifier = |text: &str| text.starts_with(['*', '+', '?']) || text.starts_with('{') && text.len() > 1;
    for (index, piece) in pieces.iter().enumerate() {
        let text = piece.as_str();
        let mut offer =
            |prior: f64, new: String| site.offer(prior, Splice::new(start + piece.start()..start + piece.end(), new));
        match text {
            "*" | "+" | "?" | "*?" | "+?" => {
                ["*", "+", "?", "", "*?", "+?"].into_iter().for_each(|other| offer(0.5, other.into()))
            }
            "^" | "$" => {
                offer(0.4, String::new());
                offer(0.3, format!("{backslash}{}", if text == "$" { 'Z' } else { 'A' }));
            }
            "." => offer(0.4, format!("{backslash}.")),
            " " => offer(0.2, format!("{backslash}s+")),
            _ if is_quantifier(text) => {
                for digits in pattern!(r"\d+").find_iter(text) {
                    let count: u64 = digits.as_str().parse::<u32>().unwrap_or_default().into();
                    for new in [(count + 1).to_string(), count.saturating_sub(1).to_string(), format!("{count},")] {
                        offer(0.4, format!("{}{new}{}", &text[..digits.start()], &text[digits.end()..]));
                    }
                }
                match text.trim_matches(['{', '}']).split_once(',') {
                    Some((_, most)) if !most.is_empty() => offer(0.45, format!("{{{most}}}")),
                    Some(_) => {}
                    None => offer(0.45, text.replacen('{', "{1,", 1)),
                }
                offer(0.3, "+".into());
            }
            _ => class(text, backslash).into_iter().for_each(|new| offer(0.25, new)),
        }
        let is_atom = !is_quantifier(text) && !text.starts_with(['(', '|', '^', '$']) && !text.trim().is_empty();
        if is_atom && !pieces.get(index + 1).is_some_and(|next| is_quantifier(next.as_str())) {
            let prior = if text.chars().all(char::is_alphanumeric) { 0.06 } else { 0.3 };
            ["?", "+", "*"].into_iter().for_each(|quantifier| offer(prior, format!("{text}{quantifier}")));
        }
    }
    let (boundary, space) = (format!("{backslash}b"), format!("{backslash}s*"));
    for (at, anchor) in [(start, "^"), (start + content.len(), "$")] {
        [anchor, &boundary, &space].into_iter().for_each(|new| site.offer(0.35, Splice::insert(at, new)));
    }
}

/// Wider, narrower and opposite classes of characters.
fn class(text: &str, backslash: &str) -> Vec<String> {
    let letter = text.strip_prefix(backslash).unwrap_or_default();
    if matches!(letter, "d" | "w" | "s" | "S" | "W" | "D") {
        let letters = ["d", "w", "s", "S"].into_iter().filter(|other| *other != letter);
        let others = letters.map(|other| format!("{backslash}{other}"));
        return others.chain([format!("[{text}.]"), format!("[{text}-]"), ".".into()]).collect();
    }
    let Some(members) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else { return Vec::new() };
    let (body, dash) =
        members.strip_suffix('-').filter(|body| !body.ends_with('\\')).map_or((members, ""), |body| (body, "-"));
    let additions =
        ["A-Z", "a-z", "0-9", "_", ".", "+", " ", "A-F"].into_iter().filter(|extra| !members.contains(extra));
    let mut classes: Vec<String> = additions.map(|extra| format!("[{body}{extra}{dash}]")).collect();
    classes.extend([format!("[{body}-]"), text.replace("1-9", "0-9"), text.replace("0-9", "1-9")]);
    classes.push(members.strip_prefix('^').map_or_else(|| format!("[^{members}]"), |plain| format!("[{plain}]")));
    let parts = pattern!(r"\w-\w|\\{1,2}.|[^^]").find_iter(members).filter(|part| part.len() < members.len());
    classes.extend(parts.take(12).map(|part| format!("[{}{}]", &members[..part.start()], &members[part.end()..])));
    classes
}
