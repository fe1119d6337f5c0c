//! Terms carry exact types, and the checker refuses any other.

use std::sync::Arc;

use heddle_calculus::term::{Body, Form, Term};
use heddle_calculus::{CheckOptions, Code, Program, ScalarType, Type};

use crate::support::case;

const PROGRAM: &str = "
kernel k(out: mut global [i32]) threads(1) { let twice = |x| 2 * x; out[block.x] = twice(1); }
fn main() -> [i32] {
  let pair = [1, 2];
  var grown = pair;
  let before = || grown;
  grown = [1, 2, 3];
  let out = upload(pair);
  launch k(out) blocks(1);
  if len(grown) > 3 { return before(); }
  [x + 1 for x in download(out)]
}";

fn parsed(text: &str) -> Program {
    case(text, 32).parse().unwrap()
}

fn types_of_variables(body: &Body) -> Vec<String> {
    body.locals.iter().map(|local| format!("{}: {}", local.name, local.ty)).collect()
}

/// Calls `visit` on each annotation in a body and in its closures, which it keeps up to date in `program`.
fn each_annotation(body: &mut Body, program: &mut Program, visit: &mut dyn FnMut(&mut Type)) {
    body.locals.iter_mut().for_each(|local| visit(&mut local.ty));
    let mut pending: Vec<&mut Term> = vec![&mut body.term];
    while let Some(term) = pending.pop() {
        visit(&mut term.ty);
        if let Form::Lambda(lambda) = &mut term.form {
            each_annotation(&mut Arc::make_mut(lambda).body, program, visit);
            program.lambdas[lambda.index] = lambda.clone();
        }
        pending.extend(term.children_mut());
    }
}

/// The program with its annotation number `position` replaced, unless it has no such annotation.
fn with_annotation(position: usize, wrong: &Type) -> Option<(Program, Type)> {
    let mut program = parsed(PROGRAM);
    let mut bodies = [program.kernels[0].body.clone(), program.functions[0].body.clone()];
    let mut seen = 0;
    let mut right = None;
    for body in &mut bodies {
        each_annotation(body, &mut program, &mut |ty| {
            if seen == position {
                right = Some(std::mem::replace(ty, wrong.clone()));
            }
            seen += 1;
        });
    }
    [program.kernels[0].body, program.functions[0].body] = bodies;
    Some((program, right?))
}

#[test]
fn a_variable_has_its_exact_type_and_a_var_the_join_of_all_that_it_is_given() {
    let expected = ["pair: [i32; 2]", "grown: [i32]", "before: fn() -> [i32]", "out: mut global [i32; 2]", "x: i32"];
    assert_eq!(types_of_variables(&parsed(PROGRAM).functions[0].body), expected);
}

#[test]
fn only_what_depends_on_a_fault_has_no_type() {
    let program = parsed("fn main() { let bad = 1 + true; let worse = bad + 1; var good = [2.0]; good = bad; }");
    assert_eq!(types_of_variables(&program.functions[0].body), ["bad: ?", "worse: ?", "good: [f32; 1]"]);
    assert_eq!(program.check(&CheckOptions::default()).unwrap_err().code, Code::OperandType);
}

#[test]
fn every_wrong_annotation_is_an_error_that_inference_mends() {
    let options = CheckOptions::default();
    for wrong in [Type::Never, Type::Unknown, Type::Scalar(ScalarType::F64), Type::array(Type::I32)] {
        let changed: Vec<_> = (0..).map_while(|position| with_annotation(position, &wrong)).collect();
        assert!(changed.len() > 50);
        for (mut program, right) in changed {
            assert_eq!(program.check(&options).is_ok(), right == wrong, "`{wrong}` in place of `{right}`");
            program.infer_types();
            assert!(program.check(&options).is_ok());
        }
    }
}

#[test]
fn the_code_that_a_call_runs_is_the_code_that_is_checked() {
    let mut program = parsed(PROGRAM);
    Arc::make_mut(&mut program.lambdas[0]).body.term.ty = Type::Scalar(ScalarType::F64);
    assert_eq!(program.check(&CheckOptions::default()).unwrap_err().code, Code::TypeMatch);
}
