//! An error that can be put together during constant evaluation.

use tt_kernel_ir::{Code, Diagnostic};

const CAPACITY: usize = 1024;
const HELP: &str = "\nhelp: ";
const CODE_LENGTH: usize = "[TT0000] ".len();

/// An error, as rustc shows it.
#[derive(Clone, Copy)]
pub struct Message {
    code: Code,
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Message {
    pub(crate) const fn new(code: Code) -> Self {
        let mut message = Self { code, bytes: [0; CAPACITY], len: 0 };
        message.write(&["[TT0"]);
        message.number(code as usize);
        message.write(&["] "]);
        message
    }

    /// Adds each of `parts` that there is room for.
    pub(crate) const fn write(&mut self, mut parts: &[&str]) {
        while let Some((part, rest)) = parts.split_first() {
            if let Some((room, _)) = self.bytes.split_at_mut(self.len).1.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
    }

    pub(crate) const fn number(&mut self, number: usize) {
        if number >= 10 {
            self.number(number / 10);
        }
        self.write(&["0123456789".split_at(number % 10).1.split_at(1).0]);
    }

    pub(crate) const fn help(&mut self, help: &str) {
        self.write(&[HELP, help]);
    }

    /// The code, the message and the fix.
    pub const fn text(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => panic!("only whole strings are written"),
        }
    }
}

impl From<Message> for Diagnostic {
    fn from(message: Message) -> Self {
        let text = &message.text()[CODE_LENGTH..];
        match text.split_once(HELP) {
            Some((text, help)) => Self::new(message.code, text).help(help),
            None => Self::new(message.code, text),
        }
    }
}
