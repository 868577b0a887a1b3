//! The manual's pages, and the SQL examples and links in them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use loyalty_tests::repo_path;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::read;

pub struct Page {
    /// From the top of the repository.
    pub path: PathBuf,
    pub text: String,
}

/// A fenced block, which `span` covers from fence to fence.
pub struct Block {
    language: String,
    pub code: String,
    pub span: Range<usize>,
}

/// A `sql` block, with the `text` block that directly follows it if there is one.
pub struct Example {
    pub sql: Block,
    pub output: Option<Block>,
}

impl Page {
    pub fn read(path: &Path) -> Self {
        Self { path: path.to_owned(), text: read(&repo_path("").join(path)) }
    }

    /// Every page in `folder` and below it, in order of name.
    pub fn under(folder: &Path) -> Vec<Self> {
        let entries = fs::read_dir(repo_path("").join(folder)).unwrap();
        let mut paths: Vec<_> = entries.map(|entry| folder.join(entry.unwrap().file_name())).collect();
        paths.sort();
        let pages_at = |path: &PathBuf| match path.extension() {
            Some(extension) if extension == "md" => vec![Self::read(path)],
            None if repo_path("").join(path).is_dir() => Self::under(path),
            _ => Vec::new(),
        };
        paths.iter().flat_map(pages_at).collect()
    }

    pub fn examples(&self) -> Vec<Example> {
        let mut blocks = self.blocks().into_iter().peekable();
        let mut examples = Vec::new();
        while let Some(sql) = blocks.find(|block| block.language == "sql") {
            let output = blocks.next_if(|next| {
                next.language == "text" && self.text[sql.span.end..next.span.start].trim().is_empty()
            });
            examples.push(Example { sql, output });
        }
        examples
    }

    pub fn links(&self) -> Vec<String> {
        let destination = |event| match event {
            Event::Start(Tag::Link { dest_url, .. }) => Some(dest_url.into_string()),
            _ => None,
        };
        self.parser().filter_map(destination).collect()
    }

    /// The words, dots included, that stand in backticks, code blocks or headings.
    pub fn names_in_code_and_headings(&self) -> Vec<String> {
        let marked = self.parser().into_offset_iter().filter_map(|(event, span)| {
            matches!(event, Event::Code(_) | Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_)))
                .then(|| &self.text[span])
        });
        let ends_a_name = |c: char| !(c.is_alphanumeric() || c == '_' || c == '.');
        marked.flat_map(|text| text.split(ends_a_name)).map(str::to_owned).collect()
    }

    /// The names in backticks in the first column of the table whose first header is this name.
    pub fn names_under(&self, header: &str) -> Vec<String> {
        let start = format!("| `{header}` |");
        let rows = self.text.lines().skip_while(|line| !line.starts_with(&start)).skip(1);
        let cells = rows.map_while(|row| row.strip_prefix('|')?.split('|').next());
        cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
    }

    /// As in `docs/points.md:12`.
    pub fn place_of(&self, block: &Block) -> String {
        format!("{}:{}", self.path.display(), self.text[..block.span.start].matches('\n').count() + 1)
    }

    /// Replaces a `text` block's content. That moves the blocks after it, so go from the last to the first.
    pub fn replace(&mut self, block: &Block, content: &str) {
        let line_start = self.text[..block.span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let indent = &self.text[line_start..block.span.start];
        let lines: String =
            content.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect();
        self.text.replace_range(block.span.clone(), &format!("```text\n{lines}{indent}```"));
    }

    pub fn save(&self) {
        fs::write(repo_path("").join(&self.path), &self.text).unwrap();
    }

    fn parser(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        for (event, span) in self.parser().into_offset_iter() {
            match (event, blocks.last_mut()) {
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                    blocks.push(Block { language: language.into_string(), code: String::new(), span });
                }
                (Event::Text(text), Some(block)) if block.span.contains(&span.start) => block.code += &text,
                _ => {}
            }
        }
        blocks
    }
}
