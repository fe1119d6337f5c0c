//! A rule has one name in Rust and in Coq, so a new rule must be modelled or declared outside the core.

use heddle_calculus::typing_rules;
use heddle_interpreter::reduction_rules;

/// The rules for what specialisation removes from a kernel, for arrays, for promises, for masks and for `print`.
const OUTSIDE_THE_CORE: &str = "
    T-Const T-Fn T-Item T-Lambda T-Call T-Frame T-Never T-Tuple T-Struct T-Field
    T-Array T-Comprehension T-Builtin T-Fold T-Resume T-OnDevice
    E-Lambda E-Call E-Tuple E-Struct E-Field
    E-Array E-Index E-Comprehension E-Collect E-Builtin E-Fold E-FoldNext E-OnDevice
    E-Promise E-Masked U-Masked T-Print E-Print";

#[test]
fn the_model_names_each_rule_of_the_core() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/calculus/proofs/Model")).unwrap();
    let sources = files.map(|it| it.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "v"));
    let text = sources.map(|path| std::fs::read_to_string(path).unwrap()).collect::<String>().replace('_', "-");
    let words: Vec<_> = text.split(|it: char| !it.is_alphanumeric() && it != '-').collect();
    let rules = typing_rules().into_iter().chain(reduction_rules());
    let mut unnamed: Vec<_> = rules.map(|rule| rule.name).filter(|name| !words.contains(name)).collect();
    let mut outside: Vec<_> = OUTSIDE_THE_CORE.split_whitespace().collect();
    unnamed.sort_unstable();
    outside.sort_unstable();
    assert_eq!(unnamed, outside);
}
