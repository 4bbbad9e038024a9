//! Cuts a stream into pieces that can be parsed alone, so that no file is held whole and every core has work.
//!
//! A piece is a document. A long list becomes several shorter ones, each of which repeats the text before the items.

use std::io::{BufRead, Read};

use super::limits::{DEEPEST_NESTING, LARGEST_FILE, LARGEST_OBJECT, file_too_large, too_deep, too_large};

/// A list is cut at the first item that begins after this many bytes.
pub const BATCH: usize = 1 << 20;

#[derive(Debug)]
pub struct Piece {
    pub text: String,
    /// It starts as only JSON objects do.
    pub is_json: bool,
    /// Add it to a line of the piece to get that of the file.
    pub lines_before: usize,
    /// Counted from 1, without the empty ones.
    pub document: usize,
    pub items_before: usize,
    /// More items follow, and so may the list's `kind`.
    pub is_cut: bool,
}

/// The text of a list up to its first item, and how far the items have got.
#[derive(Clone, Copy, Default)]
struct List {
    head: usize,
    /// Of the dashes, in YAML.
    indent: Option<usize>,
    items: usize,
}

pub struct Cutter<R, F> {
    input: R,
    /// Returns whether to go on.
    deliver: F,
    is_wanted: bool,
    text: Vec<u8>,
    bytes_before: u64,
    lines_before: usize,
    document: usize,
    items_before: usize,
}

type Outcome<T = ()> = Result<T, String>;

fn lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

/// What follows a word that is at the start of the line and is followed by white space.
fn after<'a>(word: &str, line: &'a [u8]) -> Option<&'a [u8]> {
    line.strip_prefix(word.as_bytes()).filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

impl<R: BufRead, F: FnMut(Piece) -> bool> Cutter<R, F> {
    pub fn cut(input: R, deliver: F) -> Outcome {
        let (text, is_wanted) = (Vec::new(), true);
        Self { input, deliver, is_wanted, text, bytes_before: 0, lines_before: 0, document: 0, items_before: 0 }.run()
    }

    fn run(mut self) -> Outcome {
        // Where the last line starts. Nothing before it has content.
        let mut line = 0;
        while self.is_wanted {
            let last = &self.text[line..];
            if !is_blank(after("---", last).or(after("...", last)).unwrap_or(last)) && !last.starts_with(b"%") {
                self.yaml_documents(line)?;
                line = 0;
                continue;
            }
            line = self.text.len();
            let Some(first) = self.take_white_space()? else { break };
            line += self.text[line..].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            if first == b'{' {
                let brace = self.text.len();
                self.text.push(first);
                self.input.consume(1);
                if self.take_white_space()? == Some(b'"') {
                    self.lines_before += lines(&self.text[..brace]);
                    self.text.drain(..brace);
                    self.json_document()?;
                    line = 0;
                    continue;
                }
            }
            self.take_line()?;
        }
        Ok(())
    }

    /// Returns the byte that follows it, which stays unread.
    fn take_white_space(&mut self) -> Outcome<Option<u8>> {
        loop {
            let ahead = self.input.fill_buf().map_err(|error| error.to_string())?;
            let rest = ahead.trim_ascii_start();
            let (length, next) = (ahead.len() - rest.len(), rest.first().copied());
            self.text.extend_from_slice(&ahead[..length]);
            self.input.consume(length);
            self.check_size()?;
            if next.is_some() || length == 0 {
                return Ok(next);
            }
        }
    }

    /// False at the end of the input.
    fn take_line(&mut self) -> Outcome<bool> {
        let mut bounded = self.input.by_ref().take(LARGEST_OBJECT as u64 + 1);
        let length = bounded.read_until(b'\n', &mut self.text).map_err(|error| error.to_string())?;
        self.check_size().map(|()| length > 0)
    }

    fn check_size(&self) -> Outcome {
        if self.text.len() > LARGEST_OBJECT {
            return Err(format!("line {}: {}", self.lines_before + 1, too_large()));
        }
        if self.bytes_before > LARGEST_FILE { Err(file_too_large()) } else { Ok(()) }
    }

    fn here(&self, offset: usize) -> String {
        format!("line {}", self.lines_before + lines(&self.text[..offset]) + 1)
    }

    /// Reads from the line at `line` to the end of the document, and leaves the next one's first line in `text`.
    fn yaml_documents(&mut self, mut line: usize) -> Outcome {
        self.document += 1;
        let first_key = ["apiVersion:", "kind:"].into_iter().find(|key| after(key, &self.text[line..]).is_some());
        let (mut list, mut has_kind) = (None::<List>, false);
        while self.is_wanted {
            let last = &self.text[line..];
            if after("kind:", last).is_some() && std::mem::replace(&mut has_kind, true) {
                return Err(format!("{}: the document has a second kind: put --- between objects", self.here(line)));
            }
            let indent = last.len() - last.trim_ascii_start().len();
            match &mut list {
                _ if after("items:", last).is_some_and(is_blank) => {
                    list = Some(List { head: self.text.len(), ..List::default() });
                }
                Some(open) if open.indent.is_none_or(|own| indent <= own) && !is_blank(last) => {
                    if after("-", &last[indent..]).is_none() {
                        list = None;
                    } else {
                        if line - open.head > BATCH {
                            self.cut_list(open, line, false)?;
                        }
                        (open.indent, open.items) = (Some(indent), open.items + 1);
                    }
                }
                _ => {}
            }
            line = self.text.len();
            let has_more = self.take_line()?;
            let last = &self.text[line..];
            // `cat` and `>>` join files with no marker between them, and the first key of each shows where.
            let is_joined = has_kind && first_key.is_some_and(|key| after(key, last).is_some());
            if !has_more || is_joined || after("---", last).is_some() {
                return self.end_document(line, false);
            }
        }
        Ok(())
    }

    /// `text` holds the opening brace. Only strings and brackets are followed: the parser judges the rest.
    fn json_document(&mut self) -> Outcome {
        self.document += 1;
        let (mut depth, mut in_string, mut is_escaped, mut list) = (1, false, false, None::<List>);
        while self.is_wanted {
            let ahead = self.input.fill_buf().map_err(|error| error.to_string())?;
            if ahead.is_empty() {
                return Err(format!("{}: the file ends inside an object: it is cut short", self.here(self.text.len())));
            }
            let stop = ahead.iter().position(|byte| {
                if in_string {
                    in_string = is_escaped || *byte != b'"';
                    is_escaped = !is_escaped && *byte == b'\\';
                    return false;
                }
                match byte {
                    b'"' => in_string = true,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth -= 1,
                    _ => return *byte == b',' && depth == 2 && list.is_some(),
                }
                matches!((*byte, depth), (b'[', 2) | (b']', 1) | (_, 0)) || depth > DEEPEST_NESTING
            });
            let length = stop.map_or(ahead.len(), |stop| stop + 1);
            let byte = stop.map(|stop| ahead[stop]);
            self.text.extend_from_slice(&ahead[..length]);
            self.input.consume(length);
            self.check_size()?;
            let end = self.text.len();
            match (byte, &mut list) {
                _ if depth == 0 => return self.end_document(end, true),
                _ if depth > DEEPEST_NESTING => return Err(format!("{}: {}", self.here(end), too_deep())),
                (Some(b'['), _) => {
                    let key = self.text[..end - 1].trim_ascii_end().strip_suffix(b":").map(<[u8]>::trim_ascii_end);
                    let opens_items = key.is_some_and(|key| key.ends_with(b"\"items\""));
                    list = opens_items.then_some(List { head: end, ..List::default() });
                }
                (Some(b','), Some(open)) => {
                    open.items += 1;
                    if end - open.head > BATCH {
                        self.text.pop();
                        self.cut_list(open, end - 1, true)?;
                    }
                }
                (Some(_), _) => list = None,
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// Delivers the text up to `end` as a list, and keeps its head for the items that follow.
    fn cut_list(&mut self, list: &mut List, end: usize, is_json: bool) -> Outcome {
        let closing: &[u8] = if is_json { b"]}" } else { b"" };
        self.deliver([&self.text[..end], closing].concat(), is_json, true)?;
        self.lines_before += lines(&self.text[list.head..end]);
        self.items_before += std::mem::take(&mut list.items);
        self.text.drain(list.head..end);
        Ok(())
    }

    fn end_document(&mut self, end: usize, is_json: bool) -> Outcome {
        self.deliver(self.text[..end].to_vec(), is_json, false)?;
        self.lines_before += lines(&self.text[..end]);
        self.items_before = 0;
        self.text.drain(..end);
        Ok(())
    }

    fn deliver(&mut self, bytes: Vec<u8>, is_json: bool, is_cut: bool) -> Outcome {
        self.bytes_before += bytes.len() as u64;
        let text = String::from_utf8(bytes).map_err(|error| {
            format!("{}: the file is not UTF-8 text", self.here(error.utf8_error().valid_up_to().min(self.text.len())))
        })?;
        let Self { lines_before, document, items_before, .. } = *self;
        self.is_wanted = (self.deliver)(Piece { text, is_json, lines_before, document, items_before, is_cut });
        Ok(())
    }
}
