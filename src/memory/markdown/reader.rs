//! Reading one file a block at a time, from its start or from any note.

use std::io::{self, BufRead, BufReader, Read, Seek};

use super::format::{Block, continuation, is_gap, item_in, parse_item};
use crate::memory::Category;

/// Of a line, and of a list item.
const LONGEST: usize = 1024 * 1024;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Why a file could not be read.
pub enum ReadError {
    Io(io::Error),
    /// With the line's number.
    NotText(usize),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn too_long() -> ReadError {
    io::Error::other("a line or an item in it is over the limit of 1 MiB").into()
}

/// Reads the blocks of one category's file.
pub struct BlockReader<R> {
    file: BufReader<R>,
    pub category: Category,
    /// As in [`crate::base::text::from_file`]: lines end in `\r` if there is no `\n`, and lose the `\r` of `\r\n` if all have it.
    line_end: u8,
    is_crlf: bool,
    /// In bytes.
    position: u64,
}

impl<R: Read + Seek> BlockReader<R> {
    pub fn new(file: R, category: Category) -> io::Result<Self> {
        let mut file = BufReader::new(file);
        let mut position = 0;
        let (mut has_line_feed, mut is_crlf, mut last) = (false, true, 0);
        // The first line feed with no carriage return before it settles the question.
        while is_crlf && let bytes @ [_, ..] = file.fill_buf()? {
            for &byte in bytes {
                has_line_feed |= byte == b'\n';
                is_crlf &= byte != b'\n' || last == b'\r';
                last = byte;
            }
            let length = bytes.len();
            file.consume(length);
            position += length as u64;
        }
        let mut reader = Self {
            file,
            category,
            line_end: if has_line_feed { b'\n' } else { b'\r' },
            is_crlf,
            position,
        };
        reader.seek(0).map(|()| reader)
    }

    /// Where the next block begins.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn seek(&mut self, position: u64) -> io::Result<()> {
        self.file
            .seek_relative(position as i64 - self.position as i64)?;
        self.position = position;
        Ok(())
    }

    fn line(&mut self) -> Result<Option<String>, ReadError> {
        let start = self.position;
        let mut bytes = Vec::new();
        self.position += (&mut self.file)
            .take(LONGEST as u64)
            .read_until(self.line_end, &mut bytes)? as u64;
        match bytes.len() {
            0 => return Ok(None),
            LONGEST => return Err(too_long()),
            _ => {}
        }
        if bytes.pop_if(|last| *last == self.line_end).is_some() && self.is_crlf {
            bytes.pop_if(|last| *last == b'\r');
        }
        // UTF-16 with no byte order mark is often valid UTF-8, with a NUL beside each letter.
        match String::from_utf8(bytes)
            .ok()
            .filter(|line| !line.contains('\0'))
        {
            Some(line) if start == 0 => Ok(Some(line.trim_start_matches(BYTE_ORDER_MARK).into())),
            Some(line) => Ok(Some(line)),
            None => {
                self.seek(0)?;
                let before = (&mut self.file).take(start).split(self.line_end).count();
                self.position = start;
                Err(ReadError::NotText(before + 1))
            }
        }
    }

    pub fn next(&mut self) -> Result<Option<Block>, ReadError> {
        let Some(line) = self.line()? else {
            return Ok(None);
        };
        let Some(mut item) = item_in(&line).map(String::from) else {
            return Ok(Some(Block::Other(line)));
        };
        let mut end = self.position;
        let mut gaps = 0;
        while let Some(line) = self.line()? {
            if is_gap(&line) {
                gaps += 1;
                continue;
            }
            let Some(more) = continuation(&item, gaps, &line) else {
                break;
            };
            if item.len() + gaps + more.len() > LONGEST {
                return Err(too_long());
            }
            item.extend([&"\n".repeat(gaps + 1), more]);
            end = self.position;
            gaps = 0;
        }
        self.seek(end)?;
        Ok(Some(Block::Note(parse_item(&item, &self.category))))
    }
}
