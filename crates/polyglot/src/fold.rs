//! Breaks a long line of generated code at its brackets, as Prettier and Go's authors would.

/// `line` with `indent` before it. Each further level is one `step` deeper.
pub(crate) fn folded(line: &str, indent: &str, step: &str, width: usize) -> String {
    let length = indent.replace('\t', "    ").len() + line.chars().count();
    let Some((open, close)) = widest_brackets(line, 0).filter(|_| length > width) else {
        return format!("{indent}{line}\n");
    };
    let (inner, deeper) = (line[open + 1..close].trim(), format!("{indent}{step}"));
    let is_block = inner.ends_with(';');
    let item =
        |text: &str| folded(&format!("{}{}", text.trim(), if is_block { "" } else { "," }), &deeper, step, width);
    let items: String = items(inner).into_iter().map(item).collect();
    format!("{indent}{}\n{items}{}", &line[..=open], folded(&line[close..], indent, step, width))
}

/// The outermost pair with the most in it. One whose only item ends in a literal gives way to that literal's.
fn widest_brackets(line: &str, offset: usize) -> Option<(usize, usize)> {
    let (mut open, mut pairs) = (0, Vec::new());
    for (at, sign, depth) in signs(line) {
        match sign {
            '(' | '[' | '{' if depth == 0 => open = at,
            ')' | ']' | '}' if depth == 0 && at > open + 1 && line[open..].starts_with(['(', '[', '{']) => {
                pairs.push((open, at))
            }
            _ => {}
        }
    }
    let (open, close) = pairs.into_iter().max_by_key(|(open, close)| close - open)?;
    let inner = &line[open + 1..close];
    let hugs = line[open..].starts_with('(') && items(inner).len() == 1 && inner.ends_with([')', ']', '}']);
    let own = (offset + open, offset + close);
    if hugs { widest_brackets(inner, offset + open + 1).or(Some(own)) } else { Some(own) }
}

fn items(list: &str) -> Vec<&str> {
    let commas = signs(list).into_iter().filter(|(_, sign, depth)| *sign == ',' && *depth == 0);
    let mut start = 0;
    let ends = commas.map(|(at, ..)| at).chain([list.len()]);
    ends.map(|end| &list[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// Brackets and commas outside of quotes, each with the number of brackets around it.
fn signs(line: &str) -> Vec<(usize, char, usize)> {
    let (mut found, mut depth, mut quote, mut letters) = (Vec::new(), 0_usize, None, line.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (quote, letter) {
            (Some('"' | '\''), '\\') => _ = letters.next(),
            (Some(open), _) => quote = Some(open).filter(|open| *open != letter),
            (None, '"' | '\'' | '`') => quote = Some(letter),
            (None, '(' | '[' | '{') => {
                found.push((at, letter, depth));
                depth += 1;
            }
            (None, ')' | ']' | '}') if depth > 0 => {
                depth -= 1;
                found.push((at, letter, depth));
            }
            (None, ',') => found.push((at, letter, depth)),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_broken_and_the_call_around_it_is_not() {
        let line = r#"expect(total()).toEqual({ name: "a, (b", lines: [1, 2] });"#;
        let expected = "expect(total()).toEqual({\n  name: \"a, (b\",\n  lines: [1, 2],\n});\n";
        assert_eq!(folded(line, "", "  ", 40), expected);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn only_space_and_commas_ever_change(line in r#"[a(){}\[\],"\\é ]{0,60}"#) {
            let bare = |text: &str| text.replace([' ', '\n', ','], "");
            proptest::prop_assert_eq!(bare(&folded(&line, "", " ", 10)), bare(&line));
        }
    }
}
