//! What one position in a name has held, and the rule by which it varies. A token varies if it never comes again,
//! like an id, or if it follows the clock. Any other token tells jobs apart.

use yarnwise_domain::digest;

use super::tokens::{Shape, Token};
use crate::LocalHour;

const MOST_SIGHTINGS: usize = 16;
const LEAST_IDS: usize = 4;
/// Plain words need more evidence: so many of one length, which is at least `LEAST_WORD_BYTES`.
const LEAST_WORDS: usize = 8;
const LEAST_WORD_BYTES: u8 = 5;
const LEAST_ID_BYTES: usize = 4;
/// One id may come again on another day when its run is repeated. Two show that they are names.
const MOST_REPEATED: usize = 1;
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
    pub bytes: u8,
    pub shape: Shape,
    pub time: LocalHour,
    /// The logarithm of the run's peak memory, or else of its time.
    pub usage: Option<f32>,
    pub has_recurred: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    pub masks_ids: bool,
    /// Any token of this length is masked.
    pub word_bytes: Option<u8>,
    pub masks_numbers: bool,
    pub masks_names_of_times: bool,
    pub is_day: bool,
    /// Its numbers have all been the month, which is evidence enough beside a day.
    pub fits_month: bool,
}

impl Slot {
    pub fn observe(&mut self, token: &Token, time: LocalHour, usage: Option<f32>) {
        let code = digest([token.text]) as u32;
        let has_room = self.sightings.len() < MOST_SIGHTINGS;
        match self.sightings.iter_mut().find(|sighting| sighting.token == code) {
            _ if token.shape == Shape::Masked => return,
            // Several steps of one run may share its id, and some may start after midnight.
            Some(first) if !first.has_recurred && first.time.0.abs_diff(time.0) >= 20 => {
                first.has_recurred = true
            }
            None if has_room => {
                let bytes = token.text.len().min(u8::MAX.into()) as u8;
                self.sightings.push(Sighting {
                    token: code,
                    bytes,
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
                && sightings.iter().filter(|one| one.has_recurred).count() <= MOST_REPEATED
        };
        let of_shape = |shape: Shape| all.iter().filter(|one| one.shape == shape).collect::<Vec<_>>();
        let bytes = all.first().map(|first| first.bytes).filter(|&bytes| bytes >= LEAST_WORD_BYTES);
        let is_numbered = |one: &Sighting| matches!(one.shape, Shape::Number(_));
        let are_like_words = all.iter().all(|one| Some(one.bytes) == bytes) && !all.iter().all(is_numbered);
        let numbers: Vec<(u8, &Sighting)> = all
            .iter()
            .filter_map(|one| if let Shape::Number(number) = one.shape { Some((number, one)) } else { None })
            .collect();
        let is_day = follows_days(&numbers);
        let fits_month =
            !numbers.is_empty() && numbers.iter().all(|&(number, one)| is_recent_month(number, one.time));
        Self {
            masks_ids: are_one_offs(of_shape(Shape::Random), LEAST_IDS),
            word_bytes: bytes.filter(|_| are_like_words && are_one_offs(all.iter().collect(), LEAST_WORDS)),
            masks_numbers: is_day || follows_hours(&numbers) || fits_month && numbers.len() >= LEAST_MONTHS,
            masks_names_of_times: of_shape(Shape::Weekday).len() >= LEAST_WEEKDAYS
                || all
                    .iter()
                    .any(|one| matches!(one.shape, Shape::Month(month) if is_recent_month(month, one.time))),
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
    /// Returns the part of the token that stays, if the rest varies. `others` has the rules of the whole name.
    pub fn kept_part<'t>(self, token: &Token<'t>, mut others: impl Iterator<Item = Self>) -> Option<&'t str> {
        let could_be_id = token.shape == Shape::Random
            || token.text.len() >= LEAST_ID_BYTES && token.text.contains(|c: char| !c.is_ascii_alphabetic());
        if self.masks_ids && could_be_id
            || self.word_bytes.is_some_and(|bytes| usize::from(bytes) == token.text.len())
        {
            return Some("");
        }
        match token.shape {
            Shape::Number(_) if self.masks_numbers || self.fits_month && others.any(|rules| rules.is_day) => {
                Some(token.text.trim_end_matches(|c: char| c.is_ascii_digit()))
            }
            Shape::Weekday | Shape::Month(_) if self.masks_names_of_times => Some(""),
            Shape::Zone if others.any(|rules| rules.masks_names_of_times) => Some(""),
            _ => None,
        }
    }
}
