//! Holds the outcome of a lowered program to that of its source.
//!
//! They must be the same, unless the source folds floats `on device`, whose bracketing lowering changes. No fixed
//! tolerance suits every program, since what follows a fold may cancel its value or branch on it. So the source runs again
//! with the operands of its folds [nudged](Nudge) by the bound on their rounding errors. A difference is *explained* if
//! a nudged run moves the same place of the result: a float by a comparable amount, and anything else at all.
//!
//! Nudges reach only the ends of the range of errors, and can step over an equality or a pole. So if they explain less than
//! all, but have changed how some floats compare, the difference may be rounding's too, and no agreement is claimed.

use heddle_calculus::{Determinism, Difference, Ending};
use heddle_interpreter::{Nudge, Outcome};

/// The most nudged runs. The first nearly always explains everything.
const NUDGES: u64 = 12;
/// A nudge need not be the worst one, and the source's own value is rounded too.
const MARGIN: f64 = 4.0;

/// How the outcome of a lowered program stands to that of its source.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fidelity {
    /// They are the same, or both programs trap.
    Same,
    /// The values are the same. The printed lines are not, which rounding or the schedule may cause.
    PrintsDiffer,
    /// Only floats differ, by at most this much, and rounding explains that.
    FloatsDiffer(f64),
    /// They differ in more, and rounding was shown to decide an integer, a comparison or an overflow.
    RoundingDecides,
    /// They differ, and the source's result may depend on the schedule.
    ScheduleDecides,
    /// They differ, which is a fault in Heddle.
    Differs,
}

fn is_explained(Difference { sides: [source, lowered], third }: Difference) -> bool {
    let Some(nudged) = third else { return true };
    let (Some(source), Some(lowered), Some(nudged)) = (source.float(), lowered.float(), nudged.float()) else {
        return nudged != source;
    };
    if !source.value.is_finite() || !nudged.value.is_finite() {
        return source.value.to_bits() != nudged.value.to_bits() && !(source.value.is_nan() && nudged.value.is_nan());
    }
    let bound = (nudged.value - source.value).abs() + source.epsilon * source.value.abs();
    // Zeros of different signs are no distance apart, yet no rounding turns one into the other by itself.
    bound > 0.0 && (lowered.value - source.value).abs() <= MARGIN * bound
}

impl Fidelity {
    /// Both outcomes are values or traps. `run_nudged` runs the source again, and also says whether any floats
    /// compared otherwise.
    pub(super) fn of<E>(
        source: &Outcome,
        lowered: &Outcome,
        class: Determinism,
        mut run_nudged: impl FnMut(Nudge) -> Result<(Outcome, bool), E>,
    ) -> Result<Self, E> {
        match class {
            _ if source.as_ref().ok() == lowered.as_ref().ok() => return Ok(Self::Same),
            Determinism::Deterministic => return Ok(Self::Differs),
            Determinism::ScheduleDependent => return Ok(Self::ScheduleDecides),
            Determinism::FloatOrder => {}
        }
        // For each place that differs, in order.
        let mut explained = Vec::new();
        let mut has_changed_signs = false;
        for number in 0..NUDGES {
            let (nudged, changed_signs) = run_nudged(Nudge::numbered(number))?;
            has_changed_signs |= changed_signs;
            match (source, lowered, nudged) {
                (Ok(source), Ok(lowered), Ok(nudged)) => {
                    let mut place = 0;
                    source.each_difference(lowered, Some(&nudged), &mut |difference| {
                        explained.resize(explained.len().max(place + 1), false);
                        explained[place] |= is_explained(difference);
                        place += 1;
                    });
                    if !explained.contains(&false) {
                        let largest = source.float_difference(lowered).filter(|largest| largest.is_finite());
                        return Ok(largest.map_or(Self::RoundingDecides, Self::FloatsDiffer));
                    }
                }
                (Err(_), _, Ok(_)) => return Ok(Self::RoundingDecides),
                (_, Err(_), Err(failure)) if failure.code.ending() == Ending::Trap => return Ok(Self::RoundingDecides),
                _ => {}
            }
        }
        Ok(if has_changed_signs { Self::RoundingDecides } else { Self::Differs })
    }
}

#[cfg(test)]
mod tests {
    use heddle_calculus::{Program, Settings, Sources, Value};
    use heddle_interpreter::{Limits, Lockstep, State, Survey};

    use super::*;

    /// The verdict on a lowered program that gave `claimed`, for a source that gives a count and a sum of 1,000 floats.
    fn verdict(result: &str, claimed: [Value; 2]) -> Fidelity {
        let text = format!(
            "fn main() -> (i32, f32) {{ let xs = [0.5 for _ in 0..1000]; on device {{ let s = sum(xs); {result} }} }}"
        );
        let program = Program::from_text(&mut Sources::default(), &text, &Settings::default()).unwrap();
        let run = |nudge| {
            let mut state = State::new(&program, &[], Limits::default()).unwrap();
            let mut survey = Survey::nudging(nudge);
            state.run_surveyed(&mut Lockstep::default(), &mut (), u64::MAX, &mut survey).unwrap();
            (state.outcome().unwrap().clone(), survey.signs)
        };
        let lowered = Ok(Value::tuple(claimed));
        let (source, signs) = run(None);
        let run_nudged = |nudge| {
            let (outcome, own_signs) = run(Some(nudge));
            Ok::<_, ()>((outcome, own_signs != signs))
        };
        Fidelity::of(&source, &lowered, Determinism::FloatOrder, run_nudged).unwrap()
    }

    /// The bound on the error of the sum is 1,000 × 2⁻²⁴ × 500 = 0.03.
    #[test]
    fn only_what_rounding_can_move_may_differ() {
        let of = |result, count: i32, sum: f32| verdict(result, [count.into(), sum.into()]);
        assert_eq!(of("(len(xs), s)", 1000, 500.0), Fidelity::Same);
        assert_eq!(of("(len(xs), s)", 1000, 500.015_63), Fidelity::FloatsDiffer(0.015_625));
        assert_eq!(of("(len(xs), s)", 1000, 501.0), Fidelity::Differs);
        assert_eq!(of("(len(xs), s)", 1000, f32::NAN), Fidelity::Differs);
        assert_eq!(of("(len(xs), s)", 999, 500.0), Fidelity::Differs);
        assert_eq!(of("(len(xs), s - 500.0)", 1000, 0.015_625), Fidelity::FloatsDiffer(0.015_625));
        assert_eq!(of("(len(xs), xs[0])", 1000, 0.501), Fidelity::Differs);
        assert_eq!(of("(len(xs), xs[0] - 0.5)", 1000, -0.0), Fidelity::Differs);
        assert_eq!(of("(s as i32, s)", 499, 500.0), Fidelity::RoundingDecides);
        assert_eq!(of("((s == 500.01) as i32, s)", 1, 500.01), Fidelity::RoundingDecides);
        assert_eq!(of("((s == 501.0) as i32, s)", 1, 500.0), Fidelity::Differs);
        assert_eq!(of("((s + 0.5) as i32, s)", 499, 500.0), Fidelity::Differs);
    }
}
