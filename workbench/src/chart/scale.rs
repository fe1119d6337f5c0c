//! The axis of a plot: where a number goes, and which numbers are marked.

pub struct Scale {
    is_logarithmic: bool,
    low: f64,
    high: f64,
    pub ticks: Vec<f64>,
}

/// Keeps differences finite.
const LARGEST: f64 = 1e300;

fn extremes(values: &[f64]) -> (f64, f64) {
    let within = values.iter().map(|value| value.clamp(-LARGEST, LARGEST));
    (within.clone().reduce(f64::min).unwrap_or(0.0), within.reduce(f64::max).unwrap_or(0.0))
}

impl Scale {
    /// From zero, in round steps. Counts get whole steps.
    pub fn linear(values: &[f64]) -> Self {
        let (low, high) = extremes(values);
        let low = low.min(0.0);
        let high = high.max(0.0);
        let span = if high - low > 1.0 / LARGEST { high - low } else { 1.0 };
        let unit = 10f64.powf((span / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor| factor * unit)
            .find(|step| span / step <= 5.0)
            .unwrap_or(10.0 * unit);
        let step = if values.iter().all(|value| value.fract() == 0.0) { step.max(1.0) } else { step };
        let first = (low / step).floor() as i32;
        let last = ((high / step).ceil() as i32).max(first + 1);
        let ticks: Vec<_> = (first..=last).map(|multiple| f64::from(multiple) * step).collect();
        Self { is_logarithmic: false, low: ticks[0], high: ticks[ticks.len() - 1], ticks }
    }

    /// In powers of ten if the values are positive and spread over two of them or more.
    pub fn spread(values: &[f64]) -> Self {
        let (low, high) = extremes(values);
        if low < 1.0 / LARGEST || high < 100.0 * low {
            return Self::linear(values);
        }
        let first = low.log10().floor() as i32;
        let last = high.log10().ceil() as i32;
        let ticks = (first..=last).step_by(1 + (last - first) as usize / 7).map(|power| 10f64.powi(power)).collect();
        Self { is_logarithmic: true, low: 10f64.powi(first), high: 10f64.powi(last), ticks }
    }

    /// Marked at the values themselves, and logarithmic if that spaces them more evenly.
    pub fn through(values: &[f64]) -> Self {
        let (low, high) = extremes(values);
        let mut ticks = values.to_vec();
        ticks.sort_by(f64::total_cmp);
        let mut scale = Self { is_logarithmic: false, low, high, ticks };
        let even = scale.widest_gap();
        scale.is_logarithmic = low > 0.0;
        scale.is_logarithmic &= scale.widest_gap() < even;
        scale
    }

    fn widest_gap(&self) -> f64 {
        self.ticks.windows(2).map(|pair| self.fraction(pair[1]) - self.fraction(pair[0])).fold(0.0, f64::max)
    }

    fn fraction(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let fraction = (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low));
        if fraction.is_nan() { 0.5 } else { fraction.clamp(0.0, 1.0) }
    }

    /// How far along an axis of this length a value lies.
    pub fn place(&self, value: f64, length: i32) -> i32 {
        (self.fraction(value) * f64::from(length)).round() as i32
    }

    pub fn note(&self) -> &'static str {
        if self.is_logarithmic { " (log scale)" } else { "" }
    }
}

/// As in `0.25`, `20k` or `1.5M`.
pub fn tick(value: f64) -> String {
    if value != 0.0 && !(1e-3..1e15).contains(&value.abs()) {
        return format!("{value:.1e}");
    }
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) = units.into_iter().find(|&(unit, _)| value.abs() >= unit).unwrap_or((1.0, ""));
    format!("{}{suffix}", (value / unit * 1e4).round() / 1e4 + 0.0)
}
