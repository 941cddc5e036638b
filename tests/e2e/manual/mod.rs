//! README.md and docs/*.md, held to the product. A page that shows commands needs a test in `pages.rs`.

mod command_line;
mod imports;
mod links;
mod markdown;
mod pages;
mod reader;
mod settings;
mod transcript;
