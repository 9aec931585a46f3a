//! Splits a masked name into tokens, and tells which of them could vary from run to run.

use std::ops::Range;

use yarnwise_domain::digest;

const MASK: &str = "#";
/// A longer name is a query, whose literals are masked already.
const MOST_TOKENS: usize = 24;
const LEAST_RANDOM_BYTES: usize = 5;
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The fixed patterns have masked it.
    Masked,
    /// One or two digits, perhaps after a word, as in `hr02`.
    Number(u8),
    Weekday,
    /// The months count from 1.
    Month(u8),
    /// The abbreviation of a time zone, after a time.
    Zone,
    /// It mixes letters and digits, or has no vowel.
    Random,
    Word,
}

pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub place: Range<usize>,
    pub shape: Shape,
}

/// The kinds of character in a token, as a set of bits. Ids from one tool share an alphabet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Alphabet(pub u8);

impl Alphabet {
    /// Most random strings have one of these letters, and few words do.
    const RARE_LETTERS: u8 = 1;

    pub fn of(text: &str) -> Self {
        let kind = |byte: u8| match byte {
            b'j' | b'k' | b'q' | b'v' | b'w' | b'x' | b'z' => Self::RARE_LETTERS | 2,
            b'i' | b'o' | b'u' => 4 | 2,
            b'g'..=b'y' => 2,
            b'a' | b'e' => 8,
            b'A'..=b'Z' => 16,
            _ => 0,
        };
        Self(text.bytes().fold(0, |kinds, byte| kinds | kind(byte) | kind(byte.to_ascii_lowercase())))
    }

    pub fn has_rare_letter(self) -> bool {
        self.0 & Self::RARE_LETTERS != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Token<'_> {
    /// The fixed patterns mask the digits of some ids, and leave a stub that other ids may leave too.
    pub fn is_stub(&self) -> bool {
        self.text.contains(MASK) && self.shape != Shape::Masked
    }
}

/// A name's tokens that could vary, and a digest of the rest. Names that could be one job's have the same digest.
pub(crate) struct Skeleton<'a> {
    pub key: u64,
    pub tokens: Vec<Token<'a>>,
}

fn shape_of(text: &str, follows_mask: bool) -> Shape {
    let has_vowel = |text: &str| text.bytes().any(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()));
    let is_short_for = |name: &&str| text.eq_ignore_ascii_case(name) || text.eq_ignore_ascii_case(&name[..3]);
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    if text == MASK {
        Shape::Masked
    } else if !stem.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        let is_name_and_number =
            stem.strip_suffix(MASK).is_some_and(|word| word.bytes().any(|byte| byte > b'f'));
        if text.len() >= 2 && (text.len() >= LEAST_RANDOM_BYTES || text.contains(MASK)) && !is_name_and_number
        {
            Shape::Random
        } else {
            Shape::Word
        }
    } else if text.len() >= LEAST_RANDOM_BYTES && !has_vowel(stem) {
        Shape::Random
    } else if let Ok(number) = text[stem.len()..].parse() {
        Shape::Number(number)
    } else if WEEKDAYS.iter().any(is_short_for) {
        Shape::Weekday
    } else if let Some(index) = MONTHS.iter().position(is_short_for) {
        Shape::Month(index as u8 + 1)
    } else if follows_mask
        && (3..=4).contains(&text.len())
        && text.ends_with('T')
        && text.bytes().all(|byte| byte.is_ascii_uppercase())
    {
        Shape::Zone
    } else {
        Shape::Word
    }
}

impl<'a> Skeleton<'a> {
    /// A plain word can vary only at the end, where tools put their random suffixes. Returns `None` for a name that
    /// has nothing that stays.
    pub fn of(user: &str, name: &'a str) -> Option<Self> {
        let mut tokens: Vec<Token> = Vec::new();
        let mut start = 0;
        for part in name.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '#') {
            let text = part.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '#');
            if !text.is_empty() {
                let follows_mask = tokens.last().is_some_and(|last| last.shape == Shape::Masked);
                tokens.push(Token {
                    text,
                    place: start..start + text.len(),
                    shape: shape_of(text, follows_mask),
                });
            }
            start += part.len();
            if tokens.len() > MOST_TOKENS {
                return None;
            }
        }
        tokens.retain(|token| token.shape != Shape::Word || token.place.end == name.len());
        let starts = [0].into_iter().chain(tokens.iter().map(|token| token.place.end));
        let ends = tokens.iter().map(|token| token.place.start).chain([name.len()]);
        let fixed = starts.zip(ends).map(|(start, end)| &name[start..end]);
        let has_name = fixed.clone().any(|part| part.contains(char::is_alphabetic));
        let key = digest([user].into_iter().chain(fixed));
        (has_name && tokens.iter().any(|token| token.shape != Shape::Masked)).then_some(Self { key, tokens })
    }
}
