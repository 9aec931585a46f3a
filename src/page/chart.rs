//! Lays out line and scatter charts as positions in percent, which the template draws as SVG. Plotting
//! libraries fix a size in pixels, so their labels become unreadable on a phone.

use serde::Serialize;

use crate::reports::words::number;

const MOST_TICKS: usize = 6;
const MOST_DOTS: usize = 500;
const ROUND_SECONDS: [f64; 15] = [
    1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 21_600.0, 43_200.0,
    86_400.0,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Number,
    Share,
    Seconds,
    LogSeconds,
    LogShare,
}

#[derive(Clone, Default)]
pub struct Trace {
    pub name: String,
    /// An index into the style sheet's colours.
    pub colour: usize,
    pub points: Vec<(f64, f64)>,
    /// The half-height of each point's error bar. The list is empty if there are no bars.
    pub margins: Vec<f64>,
    pub has_line: bool,
    pub has_dots: bool,
    pub is_faint: bool,
    /// A guide is a dashed reference line, which the legend leaves out.
    pub is_guide: bool,
}

#[derive(Serialize)]
pub struct Chart {
    x: ChartAxis,
    y: ChartAxis,
    traces: Vec<PlottedTrace>,
}

#[derive(Serialize)]
pub struct ChartAxis {
    title: String,
    ticks: Vec<(f64, String)>,
    #[serde(skip)]
    range: (f64, f64),
    #[serde(skip)]
    scale: Scale,
}

#[derive(Serialize)]
struct PlottedTrace {
    name: String,
    colour: usize,
    is_faint: bool,
    is_guide: bool,
    line: String,
    /// Each dot's x, y, and the low and high ends of its error bar, with its tooltip.
    dots: Vec<([f64; 4], String)>,
}

impl Scale {
    fn is_log(self) -> bool {
        matches!(self, Self::LogSeconds | Self::LogShare)
    }

    /// Formats a value. A time is given in the largest unit that `step` reaches.
    fn label(self, value: f64, step: f64) -> String {
        let without_trailing_zeros = |text: String| {
            if text.contains('.') {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                text
            }
        };
        match self {
            Self::Number => without_trailing_zeros(number(value)),
            Self::Share | Self::LogShare => without_trailing_zeros(format!("{:.4}", 100.0 * value)) + "%",
            Self::Seconds | Self::LogSeconds => {
                let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min")];
                let (length, unit) = units.into_iter().find(|unit| step >= unit.0).unwrap_or((1.0, "s"));
                format!("{} {unit}", without_trailing_zeros(number(value / length)))
            }
        }
    }

    /// Returns the round numbers that may serve as ticks or steps, in ascending order.
    fn round_values(self) -> Vec<f64> {
        let decimal = |powers: std::ops::Range<i32>| {
            powers.flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)))
        };
        match self {
            Self::Number | Self::Share => decimal(-6..18).collect(),
            Self::LogShare => (-6..=0).map(|power| 10_f64.powi(power)).collect(),
            Self::Seconds | Self::LogSeconds => decimal(-1..0)
                .chain(ROUND_SECONDS)
                .chain(decimal(0..8).skip(1).map(|days| days * 86_400.0))
                .collect(),
        }
    }
}

impl ChartAxis {
    /// Fits an axis with round ticks to the values. A linear axis starts at zero.
    pub fn new(title: &str, scale: Scale, values: impl Iterator<Item = f64>) -> Self {
        let (least, most) =
            values.fold((f64::INFINITY, 0.0_f64), |(least, most), value| (least.min(value), most.max(value)));
        let round = scale.round_values();
        let most = if most > 0.0 {
            most
        } else if scale == Scale::Share {
            0.01
        } else {
            1.0
        };
        let (range, ticks): (_, Vec<f64>) = if scale.is_log() {
            let first = round
                .iter()
                .rposition(|&value| value <= least.min(most) * 1.000_001)
                .unwrap_or(0)
                .min(round.len() - 2);
            let last = round
                .iter()
                .position(|&value| value >= most * 0.999_999)
                .unwrap_or(round.len() - 1)
                .max(first + 1);
            let stride = (last - first + 1).div_ceil(MOST_TICKS);
            let ticks = round[first..=last].iter().copied().step_by(stride);
            ((round[first], round[last]), ticks.collect())
        } else {
            let step =
                round.iter().copied().find(|step| most / step <= MOST_TICKS as f64 - 0.999).unwrap_or(most);
            let steps = (most / step - 1e-6).ceil().max(1.0);
            ((0.0, steps * step), (0..=steps as u32).map(|index| f64::from(index) * step).collect())
        };
        let mut axis = Self { title: title.to_owned(), ticks: Vec::new(), range, scale };
        let label = |tick| scale.label(tick, if scale.is_log() { tick } else { ticks[1] });
        axis.ticks = ticks.iter().map(|&tick| (axis.percent(tick), label(tick))).collect();
        axis
    }

    pub fn percent(&self, value: f64) -> f64 {
        let (low, high) = self.range;
        let part =
            if self.scale.is_log() { (value.max(low) / low).ln() / (high / low).ln() } else { value / high };
        (1e4 * part.clamp(0.0, 1.0)).round() / 100.0
    }
}

impl Chart {
    /// Returns a scatter plot of pairs of times that should be equal, with the diagonal as a guide.
    pub fn agreement([across, up]: [&str; 2], mut dots: Trace) -> Option<Self> {
        // The sample follows multiples of √2, since every n-th dot could match a recurring workload's period.
        let share_kept = MOST_DOTS as f64 / dots.points.len() as f64;
        let mut index = 0.0;
        dots.points.retain(|_| {
            index += 1.0;
            (index * std::f64::consts::SQRT_2).fract() < share_kept
        });
        let ends = [f64::min, f64::max]
            .into_iter()
            .filter_map(|pick| dots.points.iter().flat_map(|point| [point.0, point.1]).reduce(pick));
        let guide = Trace {
            points: ends.map(|end| (end, end)).collect(),
            has_line: true,
            is_guide: true,
            ..Trace::default()
        };
        Self::new(
            (across, Scale::LogSeconds),
            (up, Scale::LogSeconds),
            vec![guide, Trace { has_line: false, has_dots: true, ..dots }],
        )
    }

    /// Labels the ticks of a linear x axis anew, from their values.
    pub fn with_x_labels(mut self, label: impl Fn(f64) -> String) -> Self {
        let step = self.x.range.1 / (self.x.ticks.len() - 1) as f64;
        for (index, (_, text)) in self.x.ticks.iter_mut().enumerate() {
            *text = label(index as f64 * step);
        }
        self
    }

    /// Returns `None` if there is nothing to draw.
    pub fn new(
        (x_title, x_scale): (&str, Scale),
        (y_title, y_scale): (&str, Scale),
        mut traces: Vec<Trace>,
    ) -> Option<Self> {
        traces.retain(|trace| !trace.points.is_empty());
        let spans = |trace: &Trace| {
            trace
                .points
                .iter()
                .enumerate()
                .map(|(at, &(x, y))| (x, y, trace.margins.get(at).copied().unwrap_or(0.0)))
                .collect::<Vec<_>>()
        };
        let x = ChartAxis::new(x_title, x_scale, traces.iter().flat_map(spans).map(|span| span.0));
        let y = ChartAxis::new(y_title, y_scale, traces.iter().flat_map(spans).map(|span| span.1 + span.2));
        // SVG measures y from the top.
        let from_top = |value| (100.0 * (100.0 - y.percent(value))).round() / 100.0;
        let plotted = traces.iter().map(|trace| {
            let line = trace
                .points
                .iter()
                .filter(|_| trace.has_line)
                .map(|point| format!("{},{} ", x.percent(point.0), from_top(point.1)));
            let dots = spans(trace).into_iter().filter(|_| trace.has_dots).map(|(across, up, margin)| {
                (
                    [x.percent(across), from_top(up), from_top(up - margin), from_top(up + margin)],
                    format!("{}: {}, {}", trace.name, x_scale.label(across, across), y_scale.label(up, up)),
                )
            });
            PlottedTrace {
                name: trace.name.clone(),
                colour: trace.colour,
                is_faint: trace.is_faint,
                is_guide: trace.is_guide,
                line: line.collect(),
                dots: dots.collect(),
            }
        });
        let plotted: Vec<PlottedTrace> = plotted.collect();
        traces.iter().any(|trace| !trace.is_guide).then_some(Self { x, y, traces: plotted })
    }
}
