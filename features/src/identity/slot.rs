//! What one position in a name has held, and the rule by which it varies. A token varies if it never comes again,
//! like an id, or if it follows the clock. Any other token tells jobs apart.

use yarnwise_domain::digest;

use super::HOURS_BETWEEN_OCCASIONS;
use super::tokens::{Alphabet, Shape, Token};
use crate::LocalHour;

const MOST_SIGHTINGS: usize = 16;
const LEAST_IDS: usize = 4;
/// Plain words need more evidence: so many of one length, which is at least `LEAST_WORD_BYTES`.
const LEAST_WORDS: usize = 8;
const LEAST_WORD_BYTES: u8 = 5;
/// An id comes again on another day when its run is repeated. Where more than one in so many do, they are names.
const ONE_REPEATED_IN: usize = 4;
const LEAST_WEEKDAYS: usize = 3;
const LEAST_DAYS: usize = 4;
const LEAST_MONTHS: usize = 3;
const LEAST_HOURS: usize = 5;
/// Steps that are numbered by chance like their hours differ in use by more than this, as a logarithm.
const LIKE_USE: f32 = 0.4;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Slot {
    /// The first sighting of each of the first few tokens.
    pub sightings: Vec<Sighting>,
    pub rules: Rules,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Sighting {
    pub token: u32,
    /// This is 0 for a stub, whose length is not known.
    pub bytes: u8,
    pub alphabet: Alphabet,
    pub shape: Shape,
    pub time: LocalHour,
    /// The logarithm of the run's peak memory, or else of its time.
    pub usage: Option<f32>,
    pub has_recurred: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    pub masks_ids: bool,
    /// The shortest and the longest id, and the characters that ids and words have had.
    pub id_bytes: (u8, u8),
    pub alphabet: Alphabet,
    /// Any token of this length is masked.
    pub word_bytes: Option<u8>,
    /// Numbers up to this one follow the clock.
    pub highest_masked: Option<u8>,
    pub masks_names_of_times: bool,
    pub is_day: bool,
    /// Its numbers have all been the month, which is evidence enough beside a day.
    pub fits_month: bool,
    /// It has named the month, which is evidence enough beside other parts that may vary.
    pub names_month: bool,
}

impl Slot {
    pub fn observe(&mut self, token: &Token, time: LocalHour, usage: Option<f32>) {
        let code = digest([token.text]) as u32;
        let has_room = self.sightings.len() < MOST_SIGHTINGS;
        match self.sightings.iter_mut().find(|sighting| sighting.token == code) {
            _ if token.shape == Shape::Masked => return,
            Some(first)
                if !first.has_recurred
                    && !token.is_stub()
                    && first.time.0.abs_diff(time.0) >= HOURS_BETWEEN_OCCASIONS =>
            {
                first.has_recurred = true
            }
            None if has_room => {
                let bytes = if token.is_stub() { 0 } else { token.text.len().min(u8::MAX.into()) as u8 };
                self.sightings.push(Sighting {
                    token: code,
                    bytes,
                    alphabet: Alphabet::of(token.text),
                    shape: token.shape,
                    time,
                    usage,
                    has_recurred: false,
                });
            }
            _ => return,
        }
        self.rules = Rules::from(&self.sightings[..]);
    }
}

impl From<&[Sighting]> for Rules {
    fn from(all: &[Sighting]) -> Self {
        let are_one_offs = |sightings: Vec<&Sighting>, least: usize| {
            sightings.len() >= least
                && sightings.iter().filter(|one| one.has_recurred).count()
                    <= sightings.len() / ONE_REPEATED_IN
        };
        let of_shape = |shape: Shape| all.iter().filter(|one| one.shape == shape).collect::<Vec<_>>();
        let ids = of_shape(Shape::Random);
        let id_lengths = || ids.iter().map(|id| id.bytes).filter(|&bytes| bytes > 0);
        let whole = || all.iter().filter(|one| one.bytes > 0);
        let bytes = whole().next().map(|first| first.bytes).filter(|&bytes| bytes >= LEAST_WORD_BYTES);
        let is_numbered = |one: &Sighting| matches!(one.shape, Shape::Number(_));
        let are_random_words = whole().all(|one| Some(one.bytes) == bytes)
            && !all.iter().all(is_numbered)
            && 2 * all.iter().filter(|one| one.alphabet.has_rare_letter()).count() >= all.len()
            && are_one_offs(whole().collect(), LEAST_WORDS);
        let named_months = all
            .iter()
            .filter(|one| matches!(one.shape, Shape::Month(month) if is_recent_month(month, one.time)))
            .count();
        let numbers: Vec<(u8, &Sighting)> = all
            .iter()
            .filter_map(|one| if let Shape::Number(number) = one.shape { Some((number, one)) } else { None })
            .collect();
        let is_day = follows_days(&numbers);
        let fits_month =
            !numbers.is_empty() && numbers.iter().all(|&(number, one)| is_recent_month(number, one.time));
        let clocks =
            [(is_day, 31), (follows_hours(&numbers), 24), (fits_month && numbers.len() >= LEAST_MONTHS, 12)];
        let one_offs =
            all.iter().filter(|one| !one.has_recurred && (are_random_words || one.shape == Shape::Random));
        Self {
            id_bytes: (id_lengths().min().unwrap_or(0), id_lengths().max().unwrap_or(0)),
            alphabet: one_offs.fold(Alphabet::default(), |alphabet, one| alphabet.with(one.alphabet)),
            masks_ids: are_one_offs(ids, LEAST_IDS),
            word_bytes: bytes.filter(|_| are_random_words),
            highest_masked: clocks.into_iter().find_map(|(follows, highest)| follows.then_some(highest)),
            masks_names_of_times: of_shape(Shape::Weekday).len() >= LEAST_WEEKDAYS || named_months > 1,
            names_month: named_months > 0,
            is_day,
            fits_month,
        }
    }
}

/// A backfill names older times, so not every run need agree.
fn is_most(count: usize, all: usize, least: usize) -> bool {
    count >= least && 4 * count >= 3 * all
}

fn is_recent_month(month: u8, time: LocalHour) -> bool {
    (time.date().month() - (month % 13) as i8).rem_euclid(12) <= 1 && (1..=12).contains(&month)
}

/// A name may carry the date of its data, which is a day or two earlier, or that of another time zone.
fn follows_days(numbers: &[(u8, &Sighting)]) -> bool {
    (-1..=2).any(|lag| {
        let named_day =
            |time: LocalHour| LocalHour::start_of(time.day().saturating_add_signed(-lag)).date().day() as u8;
        let agreeing = numbers.iter().filter(|&&(number, one)| named_day(one.time) == number);
        is_most(agreeing.count(), numbers.len(), LEAST_DAYS)
    })
}

fn follows_hours(numbers: &[(u8, &Sighting)]) -> bool {
    let uses = || numbers.iter().filter_map(|(_, one)| one.usage);
    let is_alike = uses().fold(f32::MIN, f32::max) - uses().fold(f32::MAX, f32::min) <= LIKE_USE;
    is_alike
        && (0..24).any(|lag| {
            let agreeing =
                numbers.iter().filter(|&&(number, one)| (u32::from(number) + lag) % 24 == one.time.0 % 24);
            is_most(agreeing.count(), numbers.len(), LEAST_HOURS)
        })
}

impl Rules {
    /// Says whether the token looks like the ids that have come here.
    pub fn takes_for_id(self, token: &Token) -> bool {
        let bytes = token.text.len().min(u8::MAX.into()) as u8;
        let is_like_ids = token.is_stub()
            || (self.id_bytes.0..=self.id_bytes.1).contains(&bytes)
                && (token.shape == Shape::Random || token.text.contains(|c: char| c.is_ascii_digit()));
        (self.masks_ids && is_like_ids || self.word_bytes == Some(bytes))
            && self.alphabet.with(Alphabet::of(token.text)) == self.alphabet
    }

    /// Returns the part of the token that stays, if the rest tells the time. `others` has the rules of the whole name.
    pub fn part_beside_time<'t>(
        self,
        token: &Token<'t>,
        mut others: impl Iterator<Item = Self>,
    ) -> Option<&'t str> {
        match token.shape {
            Shape::Number(number)
                if Some(number) <= self.highest_masked
                    || self.fits_month && others.any(|rules| rules.is_day) =>
            {
                Some(token.text.trim_end_matches(|c: char| c.is_ascii_digit()))
            }
            Shape::Weekday | Shape::Month(_) if self.masks_names_of_times => Some(""),
            Shape::Month(_) if self.names_month && others.nth(1).is_some() => Some(""),
            Shape::Zone if others.any(|rules| rules.masks_names_of_times) => Some(""),
            _ => None,
        }
    }
}
