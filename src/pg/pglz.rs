//! Writes PostgreSQL's `pglz` format, for data that is mostly zeros.
//!
//! PostgreSQL's own compressor hashes every byte, which takes longer than the copies that it would save. This one
//! looks only for runs of zero words.

const WORD: usize = 8;
const ITEMS_PER_GROUP: u32 = 8;
/// A longer copy takes a third byte.
const LONG_COPY: usize = 18;
const COPY_LENGTHS: std::ops::RangeInclusive<usize> = 3..=LONG_COPY + u8::MAX as usize;

/// The output is in groups of items. Each item is a byte as it is, or a copy of earlier bytes, and the byte before
/// the group has a bit to say which.
#[derive(Default)]
pub(super) struct Compressor {
    output: Vec<u8>,
    input_length: usize,
    group_start: usize,
    items_left: u32,
    unwritten_zeros: usize,
}

impl Compressor {
    pub(super) fn input_length(&self) -> usize {
        self.input_length
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.input_length += bytes.len();
        let (mut words, tail) = bytes.as_chunks::<WORD>();
        loop {
            let zero_words = words.iter().position(|word| *word != [0; WORD]).unwrap_or(words.len());
            self.unwritten_zeros += zero_words * WORD;
            let Some([word, rest @ ..]) = words.get(zero_words..) else { break };
            self.push_bytes(word);
            words = rest;
        }
        self.push_bytes(tail);
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.write_zeros();
        self.output
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if byte == 0 {
                self.unwritten_zeros += 1;
            } else {
                self.write_zeros();
                self.write_item(false, &[byte]);
            }
        }
    }

    /// One zero, and then copies. A copy may overlap what it makes, but is quicker to read if it does not.
    fn write_zeros(&mut self) {
        let (total, mut written) = (std::mem::take(&mut self.unwritten_zeros), 0);
        while written < total {
            let length = (total - written).min(*COPY_LENGTHS.end());
            if written > 0 && COPY_LENGTHS.contains(&length) {
                self.write_copy(written.min(length), length);
                written += length;
            } else {
                self.write_item(false, &[0]);
                written += 1;
            }
        }
    }

    fn write_copy(&mut self, distance: usize, length: usize) {
        let first = ((distance >> 8) << 4 | (length.min(LONG_COPY) - COPY_LENGTHS.start())) as u8;
        match length.checked_sub(LONG_COPY) {
            Some(more) => self.write_item(true, &[first, distance as u8, more as u8]),
            None => self.write_item(true, &[first, distance as u8]),
        }
    }

    #[inline]
    fn write_item(&mut self, is_copy: bool, bytes: &[u8]) {
        if self.items_left == 0 {
            (self.group_start, self.items_left) = (self.output.len(), ITEMS_PER_GROUP);
            self.output.push(0);
        }
        if let Some(bits) = self.output.get_mut(self.group_start) {
            *bits |= u8::from(is_copy) << (ITEMS_PER_GROUP - self.items_left);
        }
        self.items_left -= 1;
        self.output.extend_from_slice(bytes);
    }
}
