//! Forward stepwise regression. Each round adds the term that explains most of what is left, if it passes a
//! t-test strict enough for the number of terms that were tried, and then refits all terms by least squares.

const MOST_TERMS: usize = 8;
const FEWEST_ROWS: usize = 8;
/// The squares of the t-statistics that a term must reach. The calendar offers a thousand terms, and the user's
/// features only a few.
const CALENDAR_BAR: f32 = 30.0;
const FEATURE_BAR: f32 = 16.0;
/// The logarithms of the least ratios that are worth a term.
const LEAST_CALENDAR_EFFECT: f32 = 0.22;
const LEAST_FEATURE_EFFECT: f32 = 0.02;
/// Runs that repeat exactly are taken to vary by 1%.
const LEAST_VARIANCE: f32 = 1e-4;
/// A term that has held on so many occasions is no coincidence.
const OCCASIONS_THAT_PROVE: u32 = 3;
/// Where a confounder explains the runs as well as a predictor does, it wins.
const CONFOUNDERS_ADVANTAGE: f32 = 1.05;
const SOLVER_SWEEPS: usize = 60;
/// Every number in a column lies below this, and every category's code above.
pub(super) const FIRST_CATEGORY: f32 = 99.0;
const MOST_LEVELS: usize = yarnwise_features::CalendarField::OUTSIDE as usize;

/// One value for each row. NaN is unknown.
pub(super) struct Column {
    pub kind: ColumnKind,
    pub values: Vec<f32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnKind {
    /// A field of the calendar. A term covers up to `widest` levels in a row.
    Calendar {
        widest: usize,
    },
    /// Numbers, or codes of categories.
    Feature,
    /// Confounders, along which demand may grow smoothly or in steps. They are fitted so that no other column
    /// takes their credit.
    SmoothConfounder,
    SteppedConfounder,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// This is 1 between the two values, inclusive, and 0 elsewhere.
    Within(f32, f32),
    Linear,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Term {
    pub shape: Shape,
    /// The shape's mean over the rows, at which the term adds nothing.
    pub centre: f32,
    pub coefficient: f32,
    pub standard_error: f32,
    pub is_proven: bool,
}

impl Term {
    fn offset(&self, value: f32) -> Option<f32> {
        Some(self.shape.at(value)? - self.centre)
    }

    /// Returns what the term adds at this value, and the standard error of that.
    pub fn at(&self, value: f32) -> Option<(f32, f32)> {
        self.offset(value).map(|offset| (self.coefficient * offset, self.standard_error * offset.abs()))
    }
}

impl Shape {
    fn at(self, value: f32) -> Option<f32> {
        match self {
            Self::Within(first, last) => (!value.is_nan()).then(|| (first..=last).contains(&value).into()),
            Self::Linear => (value < FIRST_CATEGORY).then_some(value),
        }
    }
}

/// Returns each term with the index of its column. `days` gives each row's day, in order: the rows of one day
/// are a single occasion for the calendar.
pub(super) fn fit(columns: &[Column], days: &[u32], values: &[f32]) -> Vec<(usize, Term)> {
    let mut terms: Vec<(usize, Term)> = Vec::new();
    if values.len() < FEWEST_ROWS {
        return terms;
    }
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    let centred: Vec<f32> = values.iter().map(|value| value - mean).collect();
    let mut residuals = centred.clone();
    let mut design: Vec<Vec<f32>> = Vec::new();
    while terms.len() < MOST_TERMS {
        let candidates = columns.iter().enumerate().filter_map(|(index, column)| {
            let best = column.best_candidate(days, &residuals)?;
            let advantage = if column.is_confounder() { CONFOUNDERS_ADVANTAGE } else { 1.0 };
            Some((index, Candidate { gain: best.gain * advantage, ..best }))
        });
        let best = candidates.reduce(|best, next| if next.1.beats(&best.1) { next } else { best });
        let Some((index, Candidate { shape, is_proven, .. })) = best else { break };
        let known = columns[index].values.iter().filter_map(|&value| shape.at(value));
        let (count, sum) = known.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
        let term = Term { shape, centre: sum / count, coefficient: 0.0, standard_error: 0.0, is_proven };
        design.push(columns[index].values.iter().map(|&value| term.offset(value).unwrap_or(0.0)).collect());
        terms.push((index, term));
        residuals.clone_from(&centred);
        for ((offsets, coefficient), (_, term)) in
            design.iter().zip(least_squares(&design, &centred)).zip(&mut terms)
        {
            term.coefficient = coefficient;
            for (residual, offset) in residuals.iter_mut().zip(offsets) {
                *residual -= coefficient * offset;
            }
        }
    }
    for ((_, term), offsets) in terms.iter_mut().zip(&design) {
        term.standard_error = standard_error(offsets, &residuals);
    }
    terms
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Solves the normal equations by Gauss-Seidel sweeps, which stay finite where columns are collinear.
fn least_squares(design: &[Vec<f32>], values: &[f32]) -> Vec<f32> {
    let gram: Vec<Vec<f32>> = design.iter().map(|a| design.iter().map(|b| dot(a, b)).collect()).collect();
    let moments: Vec<f32> = design.iter().map(|column| dot(column, values)).collect();
    let mut coefficients = vec![0.0; design.len()];
    for _ in 0..SOLVER_SWEEPS {
        for (index, row) in gram.iter().enumerate() {
            coefficients[index] += (moments[index] - dot(row, &coefficients)) / row[index].max(1e-6);
        }
    }
    coefficients
}

/// Returns White's standard error, or the classical one where that is larger.
fn standard_error(offsets: &[f32], residuals: &[f32]) -> f32 {
    let spread = dot(offsets, offsets).max(1e-6);
    let classical = spread * dot(residuals, residuals) / residuals.len() as f32;
    let robust: f32 =
        offsets.iter().zip(residuals).map(|(offset, residual)| (offset * residual).powi(2)).sum();
    classical.max(robust).sqrt() / spread
}

#[derive(Clone, Copy)]
struct Candidate {
    shape: Shape,
    /// The fall in the sum of squared residuals.
    gain: f32,
    is_proven: bool,
}

impl Candidate {
    /// Among terms that pick the same rows, the first wins, whatever the rounding.
    fn beats(&self, other: &Self) -> bool {
        self.gain > 1.001 * other.gain
    }
}

/// Sums over the residuals on one side of a term.
#[derive(Clone, Copy, Default)]
struct Totals {
    rows: f32,
    occasions: f32,
    sum: f32,
    squares: f32,
}

impl Totals {
    fn of(residual: f32) -> Self {
        Self { rows: 1.0, occasions: 1.0, sum: residual, squares: residual * residual }
    }

    fn plus(self, times: f32, other: Self) -> Self {
        Self {
            rows: self.rows + times * other.rows,
            occasions: self.occasions + times * other.occasions,
            sum: self.sum + times * other.sum,
            squares: self.squares + times * other.squares,
        }
    }

    fn scatter(self) -> f32 {
        (self.squares - self.sum * self.sum / self.rows).max(0.0)
    }
}

/// Compares the rows inside a range with the rest, by Welch's t-test. `repeats` says how often the rarer
/// side has come round.
fn contrast(
    shape: Shape,
    [inside, all]: [Totals; 2],
    (bar, least_effect): (f32, f32),
    repeats: impl FnOnce() -> f32,
) -> Option<Candidate> {
    let outside = all.plus(-1.0, inside);
    if inside.rows < 2.0 || outside.rows < 2.0 {
        return None;
    }
    let difference = inside.sum / inside.rows - outside.sum / outside.rows;
    if difference.abs() < least_effect {
        return None;
    }
    let pooled = ((inside.scatter() + outside.scatter()) / (all.rows - 2.0)).max(LEAST_VARIANCE);
    let uncertainty = |side: Totals| (side.scatter() / (side.rows - 1.0)).max(pooled) / side.occasions;
    if difference * difference < bar * (uncertainty(inside) + uncertainty(outside)) {
        return None;
    }
    let repeats = repeats() as u32;
    let is_proven = repeats >= OCCASIONS_THAT_PROVE;
    // Giving rare runs more is safe on less evidence than giving them less.
    let raises_rare_runs = (difference > 0.0) == (inside.rows < outside.rows);
    let gain = difference * difference * inside.rows * outside.rows / all.rows;
    (is_proven || raises_rare_runs && repeats >= 2).then_some(Candidate { shape, gain, is_proven })
}

fn best_of(candidates: impl Iterator<Item = Candidate>) -> Option<Candidate> {
    candidates.reduce(|best, next| if next.beats(&best) { next } else { best })
}

impl Column {
    fn is_confounder(&self) -> bool {
        matches!(self.kind, ColumnKind::SmoothConfounder | ColumnKind::SteppedConfounder)
    }

    fn best_candidate(&self, days: &[u32], residuals: &[f32]) -> Option<Candidate> {
        match self.kind {
            ColumnKind::Calendar { widest } => self.best_period(widest, days, residuals),
            ColumnKind::Feature => {
                best_of(self.line(residuals).into_iter().chain(self.best_split(residuals)))
            }
            ColumnKind::SmoothConfounder => self.line(residuals),
            ColumnKind::SteppedConfounder => self.best_split(residuals),
        }
    }

    fn best_period(&self, widest: usize, days: &[u32], residuals: &[f32]) -> Option<Candidate> {
        // The last level holds the days that lie outside a field's count, and is never part of a period.
        let mut levels = [Totals::default(); MOST_LEVELS + 1];
        let mut last_days = [u32::MAX; MOST_LEVELS + 1];
        for ((&value, &day), &residual) in self.values.iter().zip(days).zip(residuals) {
            if !value.is_nan() {
                let level = (value as usize).min(MOST_LEVELS);
                let occasions = f32::from(std::mem::replace(&mut last_days[level], day) != day);
                levels[level] = levels[level].plus(1.0, Totals { occasions, ..Totals::of(residual) });
            }
        }
        let all = levels.iter().fold(Totals::default(), |all, &level| all.plus(1.0, level));
        let most = |levels: &[Totals]| levels.iter().map(|level| level.occasions).fold(0.0, f32::max);
        let mut best = None;
        for first in (0..MOST_LEVELS).filter(|&first| levels[first].rows > 0.0) {
            let mut inside = Totals::default();
            for last in (first..MOST_LEVELS.min(first + widest)).filter(|&last| levels[last].rows > 0.0) {
                inside = inside.plus(1.0, levels[last]);
                // Five heavy days in a row are one occasion, however many levels they fill.
                let repeats =
                    || most(&levels[first..=last]).min(most(&levels[..first]).max(most(&levels[last + 1..])));
                let shape = Shape::Within(first as f32, last as f32);
                let candidate =
                    contrast(shape, [inside, all], (CALENDAR_BAR, LEAST_CALENDAR_EFFECT), repeats);
                best = best_of(best.into_iter().chain(candidate));
            }
        }
        best
    }

    /// Tries each category against the rest, and each threshold between two numbers.
    fn best_split(&self, residuals: &[f32]) -> Option<Candidate> {
        let rows = self.values.iter().copied().zip(residuals.iter().copied());
        let mut rows: Vec<(f32, f32)> = rows.filter(|(value, _)| !value.is_nan()).collect();
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let total = |rows: &[(f32, f32)]| {
            rows.iter().fold(Totals::default(), |all, &(_, residual)| all.plus(1.0, Totals::of(residual)))
        };
        let all = total(&rows);
        let least_effect = if self.is_confounder() { LEAST_CALENDAR_EFFECT } else { LEAST_FEATURE_EFFECT };
        let mut above = Totals::default();
        let mut passed = 0;
        best_of(rows.chunk_by(|a, b| a.0 == b.0).filter_map(|equals| {
            let value = equals[0].0;
            passed += equals.len();
            let (shape, inside) = if value > FIRST_CATEGORY {
                (Shape::Within(value, value), total(equals))
            } else {
                above = above.plus(1.0, total(equals));
                (Shape::Within(value.midpoint(rows.get(passed)?.0), FIRST_CATEGORY), above)
            };
            contrast(shape, [inside, all], (FEATURE_BAR, least_effect), || {
                inside.rows.min(all.rows - inside.rows)
            })
        }))
    }

    fn line(&self, residuals: &[f32]) -> Option<Candidate> {
        let points = || self.values.iter().zip(residuals).filter(|(value, _)| **value < FIRST_CATEGORY);
        let (count, sum) = points().fold((0.0, 0.0), |(count, sum), (x, _)| (count + 1.0, sum + x));
        let mean = sum / count;
        let [xx, xy, yy] = points().fold([0.0; 3], |[xx, xy, yy]: [f32; 3], (x, y)| {
            [xx + (x - mean).powi(2), xy + (x - mean) * y, yy + y * y]
        });
        if count < FEWEST_ROWS as f32 || xx < 1e-6 {
            return None;
        }
        let gain = xy * xy / xx;
        let variance = ((yy - gain) / (count - 2.0)).max(LEAST_VARIANCE);
        let is_clear = gain >= FEATURE_BAR * variance && gain / count >= (LEAST_FEATURE_EFFECT / 2.0).powi(2);
        is_clear.then_some(Candidate { shape: Shape::Linear, gain, is_proven: true })
    }
}
