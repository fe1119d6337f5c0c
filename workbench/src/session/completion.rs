//! What the word before a cursor may be the start of.

use heddle_calculus::{Code, typing_rules};
use heddle_interpreter::reduction_rules;

use super::commands::{self, Completes};
use super::{Session, settings};
use crate::text::KEYWORDS;

const BUILT_IN: &str = "abs accum_add accum_and accum_max accum_min accum_or accum_xor acq_rel acquire after assert \
                        atomic_add atomic_and atomic_cas atomic_exch atomic_load atomic_max atomic_min atomic_or \
                        atomic_store atomic_xor ballot block bool ceil_div concat copy copy_async cos devices dim \
                        download event exp f32 f64 fence flatten floor fma from_bits i32 i64 lane leading_zeros len \
                        log managed max min partition popcount print record reduce reduce_by_index relaxed release sc scan \
                        scatter shuffle shuffle_down shuffle_up shuffle_xor sin sqrt stream sum system tabulate2 \
                        all_sync any_sync ballot_sync shuffle_down_sync shuffle_sync shuffle_up_sync shuffle_xor_sync \
                        thread to_bits u32 u64 upload wait warp zip WARP";

/// What may stand at a cursor.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completions {
    /// One of these words, in place of the text from `start` to the cursor.
    Words {
        /// In bytes.
        start: usize,
        /// In order. One that needs more after it ends in a space.
        words: Vec<String>,
    },
    /// The name of a file, which is for the front end to find.
    Files,
}

impl Session {
    /// What may follow `before`, the text up to a cursor.
    pub fn completions(&self, before: &str) -> Completions {
        let completes = match before.trim_start().strip_prefix(':').map(|command| command.split_once(' ')) {
            None => Completes::Names,
            Some(None) => Completes::Commands,
            Some(Some((name, _))) => commands::find(name).map_or(Completes::Nothing, |command| command.completes),
        };
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-' && completes != Completes::Names;
        let start = before.trim_end_matches(is_in_word).len();
        let words: Vec<&str> = match completes {
            Completes::Files => return Completions::Files,
            Completes::Nothing => Vec::new(),
            Completes::Names => KEYWORDS.split(' ').chain(BUILT_IN.split(' ')).chain(self.names()).collect(),
            Completes::Commands => commands::all().map(|command| command.completion()).collect(),
            Completes::Settings => settings::words(before[..start].split_whitespace().nth(1)),
            Completes::Rules => typing_rules().into_iter().chain(reduction_rules()).map(|rule| rule.name).collect(),
            Completes::Codes => Code::ALL.iter().flat_map(|code| [code.id(), code.name()]).collect(),
        };
        let mut words: Vec<_> = words.into_iter().filter(|word| word.starts_with(&before[start..])).collect();
        words.sort();
        words.dedup();
        Completions::Words { start, words: words.into_iter().map(str::to_owned).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::{Completions, Session};

    #[test]
    fn a_word_is_completed_from_what_its_place_allows() {
        let mut session = Session::default();
        assert!(session.answer("let total = 1;").failure.is_none());
        let completed = |before| match session.completions(before) {
            Completions::Words { start, words } => Some((start, words.join(","))),
            Completions::Files => None,
        };
        assert_eq!(completed(":w"), Some((1, "warp ,watch ,witness ".to_owned())));
        assert_eq!(completed(":rel"), Some((1, "reload".to_owned())));
        assert_eq!(completed(":set s"), Some((5, "schedule ,seed ,strategy ".to_owned())));
        assert_eq!(completed(":set schedule s"), Some((14, "sequential".to_owned())));
        assert_eq!(completed("1 -to"), Some((3, "to_bits,total".to_owned())));
        assert_eq!(completed("fence(acq"), Some((6, "acq_rel,acquire".to_owned())));
        assert_eq!(completed("atomic_s"), Some((0, "atomic_store".to_owned())));
        assert_eq!(completed("cop"), Some((0, "copy,copy_async".to_owned())));
        assert_eq!(completed(":set device mi2"), Some((12, "mi210".to_owned())));
        assert_eq!(completed(":t tot"), Some((3, "total".to_owned())));
        assert_eq!(completed(":set without race-"), Some((13, "race-free".to_owned())));
        assert_eq!(completed(":rule E-Sy"), Some((6, "E-Sync,E-SyncWarp".to_owned())));
        assert_eq!(completed(":explain E070"), Some((9, "E0701".to_owned())));
        assert_eq!(completed(":load exa"), None);
    }
}
