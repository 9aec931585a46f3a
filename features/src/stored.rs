//! The storage types of profiles, lag features and identities, in model files and in the server's state.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use yarnwise_cache::Bounded;
use yarnwise_domain::Timestamp;
use yarnwise_storage::job::TimestampRecord;
use yarnwise_storage::stored_as;

use crate::identity::slot::{Rules, Sighting, Slot};
use crate::identity::tokens::{Alphabet, Shape};
use crate::identity::{Launcher, MAX_NAMES, Occasions, Pattern};
use crate::recent::{LagWindow, MAX_LAG_WINDOWS};
use crate::{CalendarField, Identities, LocalHour, OwnColumns, Profile, Recent};

stored_as! {
    Profile => ProfileRecord,
    Recent => RecentRecord,
    LagWindow => LagWindowRecord,
    Identities => IdentitiesRecord,
    Pattern => PatternRecord,
    Launcher => LauncherRecord,
    Occasions => OccasionsRecord,
    Shape => ShapeRecord,
    LocalHour => LocalHourRecord,
    CalendarField => CalendarFieldRecord,
    OwnColumns => OwnColumnsRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Profile")]
struct ProfileRecord {
    cores: Option<f32>,
    peak_memory_mb: Option<f32>,
    task_seconds: Option<f32>,
    shuffle_ratio: Option<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Recent")]
struct RecentRecord {
    #[serde(rename = "trails")]
    lags: Bounded<LagWindow, MAX_LAG_WINDOWS>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LagWindow")]
struct LagWindowRecord {
    #[serde(with = "TimestampRecord")]
    last_finish: Timestamp,
    runs: [Vec<(f32, f32)>; 3],
    #[serde(with = "TimestampRecord", default)]
    last_submit: Timestamp,
    #[serde(default)]
    last_submitted: [Option<f32>; 3],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Identities")]
struct IdentitiesRecord {
    patterns: Bounded<Pattern, MAX_NAMES>,
    launchers: Bounded<Launcher, MAX_NAMES>,
    supposed_ids: Bounded<Occasions, MAX_NAMES>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Occasions")]
struct OccasionsRecord(u8, u32);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pattern")]
struct PatternRecord {
    slots: Vec<Slot>,
    witnesses: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Launcher")]
struct LauncherRecord {
    first_task: Option<u64>,
    is_shared: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Shape", rename_all = "snake_case")]
enum ShapeRecord {
    Masked,
    Number(u8),
    Weekday,
    Month(u8),
    Zone,
    Random,
    Word,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LocalHour")]
struct LocalHourRecord(u32);

#[derive(Serialize, Deserialize)]
#[serde(remote = "CalendarField", rename_all = "snake_case")]
enum CalendarFieldRecord {
    DaysToMonthEnd,
    WorkdaysToMonthEnd,
    DaysToQuarterEnd,
    DayOfQuarter,
    WorkdayOfMonth,
    Weekday,
    DayOfMonth,
    Hour,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "OwnColumns")]
struct OwnColumnsRecord(Vec<(String, BTreeSet<u32>)>);

/// A token's digest, length, alphabet and shape, the time and use of its first run, and whether it has come again.
type SightingRecord = (u32, u8, u8, Shape, LocalHour, Option<f32>, bool);

/// A slot's rules follow from its sightings.
impl Serialize for Slot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record =
            |&Sighting { token, bytes, alphabet, shape, time, usage, has_recurred }| -> SightingRecord {
                (token, bytes, alphabet.0, shape, time, usage, has_recurred)
            };
        serializer.collect_seq(self.sightings.iter().map(record))
    }
}

impl<'de> Deserialize<'de> for Slot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let sighting = |(token, bytes, alphabet, shape, time, usage, has_recurred): SightingRecord| {
            Sighting { token, bytes, alphabet: Alphabet(alphabet), shape, time, usage, has_recurred }
        };
        let sightings: Vec<Sighting> = Vec::deserialize(deserializer)?.into_iter().map(sighting).collect();
        Ok(Self { rules: Rules::from(&sightings[..]), sightings })
    }
}
