//! The keys and values, which are the same for every system.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem::Finder;
use rand::distr::{Alphanumeric, SampleString};

/// Rows in a page.
pub const PAGE: u32 = 1000;

/// Written as nine digits, so that keys sort as their numbers do.
#[derive(Clone, Copy)]
pub struct Key(pub u32);

impl Key {
    pub fn number(self) -> u32 {
        100_000_000 + self.0
    }

    pub fn bytes(self) -> Vec<u8> {
        self.to_string().into_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}

/// A value is this mark, the tag of the run that wrote it, a counter, and random letters.
const MARK: &str = "VVVVVV";
const COUNTER_DIGITS: usize = 9;

/// What one run writes.
pub struct Values {
    tagged: String,
    filler: String,
}

impl Values {
    pub fn new(tag: Option<u32>, bytes: usize) -> Self {
        let tagged =
            format!("{MARK}{:06}", tag.unwrap_or_else(|| rand::random_range(1..1_000_000)));
        let rest = bytes.saturating_sub(tagged.len() + COUNTER_DIGITS);
        Self { tagged, filler: Alphanumeric.sample_string(&mut rand::rng(), rest) }
    }

    pub fn with_counter(&self, counter: u32) -> String {
        self.start(counter) + &self.filler
    }

    /// A value that another run wrote counts as zero.
    pub fn incremented(&self, old: &[u8]) -> String {
        let digits =
            old.strip_prefix(self.tagged.as_bytes()).and_then(|it| it.get(..COUNTER_DIGITS));
        let counter = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        self.with_counter(counter.unwrap_or(0) + 1)
    }

    pub fn prefix(&self, counter: u32) -> Prefix {
        Prefix::new(&self.start(counter))
    }

    fn start(&self, counter: u32) -> String {
        format!("{}{counter:0COUNTER_DIGITS$}", self.tagged)
    }
}

/// Counts the values in an answer by how they start. No answer has to be decoded for that, so no
/// system pays for the cost of its format to a client.
pub struct Prefix {
    pub text: String,
    plain: Finder<'static>,
    base64: Finder<'static>,
}

impl Prefix {
    pub fn of_any_value() -> Self {
        Self::new(MARK)
    }

    /// The length must be a multiple of three, for the base64 not to depend on what follows.
    fn new(text: &str) -> Self {
        let base64 = Finder::new(&BASE64_STANDARD.encode(text)).into_owned();
        Self { text: text.into(), plain: Finder::new(text).into_owned(), base64 }
    }

    pub fn count(&self, answer: &[u8]) -> usize {
        self.plain.find_iter(answer).count()
    }

    pub fn count_in_base64(&self, answer: &[u8]) -> usize {
        self.base64.find_iter(answer).count()
    }
}
