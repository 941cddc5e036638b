//! Spells JavaScript and TypeScript in Prettier's style: values, calls, and the tests of jest and vitest.

use crate::go::double_quoted;
use crate::layout::{Doc, List, Style};

/// The lines of `doc`, `depth` levels in. An empty document gives a blank line.
pub fn lines(doc: &Doc, depth: usize) -> String {
    if doc.flat().is_empty() { "\n".to_owned() } else { Style::PRETTIER.lines(doc, depth) }
}

/// A string literal, which is also valid JSON.
pub fn string(text: &str) -> String {
    double_quoted(text, |letter| letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect())
}

/// A template literal for `text`. Each of `variables` is a placeholder in the text, and the variable that fills it.
pub fn template(text: &str, variables: &[(String, String)]) -> String {
    let quoted = string(text);
    let escaped = quoted[1..quoted.len() - 1].replace('`', "\\`").replace('$', "\\$");
    let fill =
        |text: String, (placeholder, name): &(String, String)| text.replace(placeholder, &format!("${{{name}}}"));
    format!("`{}`", variables.iter().fold(escaped, fill))
}

/// Whether the name has the form of an identifier. It may still be a keyword.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|letter| unicode_ident::is_xid_start(letter) || "_$".contains(letter))
        && name.chars().all(|letter| unicode_ident::is_xid_continue(letter) || letter == '$')
}

/// What follows an object to read one of its properties: `.name` or `["some name"]`.
pub fn property(name: &str) -> String {
    if is_identifier(name) { format!(".{name}") } else { format!("[{}]", string(name)) }
}

pub fn array(items: impl IntoIterator<Item = Doc>) -> Doc {
    List::new("[", items, "]").into()
}

/// Items between braces, as in an import or an object whose keys are already spelled.
pub fn braces(items: impl IntoIterator<Item = Doc>) -> Doc {
    List::new("{", items, "}").padded().into()
}

pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Doc)>) -> Doc {
    let key = |name: &str| match name {
        // Without brackets, this key would set the object's prototype.
        "__proto__" => format!("[{}]", string(name)),
        _ if is_identifier(name) => name.to_owned(),
        _ => string(name),
    };
    braces(fields.into_iter().map(|(name, value)| Doc::text(format!("{}: ", key(name))).then(value)))
}

/// A call. A long one breaks inside its only argument, or inside a last one that is an array or an object.
pub fn call(function: impl Into<Doc>, arguments: impl IntoIterator<Item = Doc>) -> Doc {
    let arguments = Vec::from_iter(arguments);
    let hugs = arguments.len() == 1 || arguments.last().is_some_and(|last| last.flat().ends_with([']', '}']));
    let list = List::new("(", arguments, ")");
    function.into().then(if hugs { list.hug_last() } else { list })
}

/// The statement `const name = value;`.
pub fn constant(name: &str, value: impl Into<Doc>) -> Doc {
    Doc::text(format!("const {name} = ")).then(value).then(";")
}

/// The statement `expect(subject).matcher(arguments);`. The matcher may have modifiers, as in `not.toThrow`.
pub fn expect(subject: impl Into<Doc>, matcher: &str, arguments: impl IntoIterator<Item = Doc>) -> Doc {
    let subject = subject.into();
    // A subject without a call, such as `response.body`, stays beside `expect`.
    let start = match &subject {
        Doc::Text(name) => Doc::text(format!("expect({name})")),
        _ => call("expect", [subject]),
    };
    call(start.then(format!(".{matcher}")), arguments).then(";")
}

/// One test, indented for [`describe`].
pub fn test(title: &str, is_async: bool, statements: &[Doc]) -> String {
    let body: String = statements.iter().map(|statement| lines(statement, 2)).collect();
    format!("  it({}, {}() => {{\n{body}  }});\n", string(title), if is_async { "async " } else { "" })
}

/// A group of tests, with a blank line between them.
pub fn describe(title: &str, tests: impl IntoIterator<Item = String>) -> String {
    format!("describe({}, () => {{\n{}}});\n", string(title), Vec::from_iter(tests).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_escapes_what_cannot_be_seen() {
        assert_eq!(string("é'\"\\\n\u{7f}\u{2028}\u{e0001}"), r#""é'\"\\\n\u007f\u2028\udb40\udc01""#);
    }

    #[test]
    fn a_template_fills_in_only_its_variables() {
        let variables = [("{book_id}".to_owned(), "bookId".to_owned())];
        assert_eq!(template("`${x}` {book_id} \"{y}\"", &variables), r#"`\`\${x}\` ${bookId} \"{y}\"`"#);
    }

    #[test]
    fn a_key_is_quoted_unless_it_is_an_identifier() {
        let fields = ["größe", "$a", "m²", "1st", "", "__proto__"].map(|name| (name, Doc::text("1")));
        assert_eq!(object(fields).flat(), r#"{ größe: 1, $a: 1, "m²": 1, "1st": 1, "": 1, ["__proto__"]: 1 }"#);
        assert_eq!(property("id") + &property("x-id"), r#".id["x-id"]"#);
    }
}
