//! The parts of a page that can be checked.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::project::checkout;

#[derive(Default)]
pub(super) struct Page {
    /// From the checkout's root.
    pub(super) path: String,
    pub(super) blocks: Vec<Block>,
    /// Inline code.
    pub(super) spans: Vec<String>,
    pub(super) links: Vec<String>,
    pub(super) anchors: Vec<String>,
    /// The cells of each row of each table, with inline code in backticks.
    pub(super) rows: Vec<Vec<String>>,
}

pub(super) struct Block {
    pub(super) language: String,
    pub(super) text: String,
}

/// A line of an `sh` block, or a `$ ` line of a `console` block with the output below it.
pub(super) struct Example {
    /// Without its comment.
    pub(super) command: String,
    pub(super) output: Option<String>,
}

impl Page {
    pub(super) fn all() -> Vec<Self> {
        let names = fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let docs = names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md"));
        docs.chain(["README.md".to_owned()]).map(|path| Self::read(&path)).collect()
    }

    pub(super) fn read(path: &str) -> Self {
        let source = fs::read_to_string(checkout().join(path)).unwrap();
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let (mut text, mut language, mut cells) = (String::new(), String::new(), Vec::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(part) => text += &part,
                Event::Code(span) => {
                    text += &format!("`{span}`");
                    page.spans.push(span.to_string());
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { language: language.clone(), text: text.clone() });
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::TableCell) => cells.push(text.clone()),
                Event::End(TagEnd::TableHead) => cells.clear(),
                Event::End(TagEnd::TableRow) => page.rows.push(std::mem::take(&mut cells)),
                _ => {}
            }
        }
        page
    }

    pub(super) fn blocks_of(&self, language: &str) -> Vec<&str> {
        self.blocks.iter().filter(|block| block.language == language).map(|block| block.text.as_str()).collect()
    }

    pub(super) fn examples(&self) -> Vec<Example> {
        let example = |line: &str, output| Example {
            command: line.split(" # ").next().unwrap_or_default().trim().to_owned(),
            output,
        };
        let mut examples = Vec::new();
        for Block { language, text } in &self.blocks {
            if ["sh", "bash", "shell"].contains(&language.as_str()) {
                let text = text.replace("\\\n", "");
                let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
                examples.extend(lines.map(|line| example(line, None)));
            } else if let Some(session) = text.strip_prefix("$ ") {
                for step in session.split("\n$ ") {
                    let (line, output) = step.split_once('\n').unwrap_or((step, ""));
                    examples.push(example(line, Some(output.to_owned())));
                }
            }
        }
        examples
    }
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
}
