//! The storage types of the effects of the calendar and of the user's features.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use yarnwise_features::{CalendarField, LocalHour};
use yarnwise_storage::stored_as;

use crate::effects::{Day, Effects, Shape, Source, Term};

stored_as! {
    Effects => EffectsRecord,
    Source => SourceRecord,
    Term => TermRecord,
    Shape => ShapeRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Effects")]
struct EffectsRecord {
    runs: Vec<(f32, Option<LocalHour>)>,
    features: Vec<(String, Vec<Option<f32>>)>,
    earlier_days: Vec<Day>,
    terms: Vec<(Source, Term)>,
    runs_since_fit: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Source", rename_all = "snake_case")]
enum SourceRecord {
    Calendar(CalendarField),
    Feature(usize),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Term")]
struct TermRecord {
    shape: Shape,
    centre: f32,
    coefficient: f32,
    standard_error: f32,
    is_proven: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Shape", rename_all = "snake_case")]
enum ShapeRecord {
    Within(f32, f32),
    Linear,
}

/// The day's number since 1970, its runs, and the sums of their values and of their loads.
type DayRecord = (u32, f32, f32, f32);

impl Serialize for Day {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        DayRecord::serialize(&(self.day, self.runs, self.values, self.loads), serializer)
    }
}

impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (day, runs, values, loads) = DayRecord::deserialize(deserializer)?;
        Ok(Self { day, runs, values, loads })
    }
}
