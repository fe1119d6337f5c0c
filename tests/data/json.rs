//! JSON, in and out.

use heddle::data::Json;
use heddle_calculus::{Type, Value};

use crate::support::*;

#[test]
fn any_data_type_binds() {
    let ty = record(&[("pair", tuple(&[BOOL, U64])), ("rows", list(list(F32))), ("unit", Type::unit())]);
    let text =
        "{\"unit\": [], \"other\": {},\n\"rows\": [[1, \"-inf\"], []],\n\"pair\": [true, 18446744073709551615]}\n";
    for file in as_saved(text) {
        for name in ["v.JSON", "v.txt"] {
            reads(name, &file, &ty, "S { pair: (true, 18446744073709551615), rows: [[1.0, -inf], []], unit: () }");
        }
    }
    reads("v.json", "3.0", &I32, "3");
    reads("v.json", "[[[1], [2]], [[3], [4]]]", &fixed(I32, &[2, 2, 1]), "[[[1], [2]], [[3], [4]]]");
    reads("v.json", "[]", &fixed(I32, &[0, 3]), "[]");
}

#[test]
fn comments_and_letter_case_change_nothing() {
    let ty = record(&[("is_set", BOOL), ("x", list(F64))]);
    let text =
        "// a \"note\n# more\n{\"Is Set\": TRUE, /* a * b\n**/ \"url\": \"\\\"//#\", \"X\": [1.5D+01, 2] // end\n}\n";
    for file in as_saved(text) {
        for name in ["v.json", "v.txt"] {
            reads(name, &file, &ty, "S { is_set: true, x: [15.0, 2.0] }");
        }
    }
    for text in [r#"{"N": 1, "n": 2}"#, r#"{"n": 2, "N": 1}"#] {
        reads("v.json", text, &record(&[("n", I32)]), "S { n: 2 }");
    }
    refuses("v.json", r#"{"Ab": 1, "AB": 2}"#, &record(&[("ab", I32)]), 1, "twice");
}

#[test]
fn words_are_read_as_they_are_written() {
    reads("v.json", "[1.0, NaN, Infinity, -Infinity]", &list(F32), "[1.0, NaN, inf, -inf]");
    reads("v.json", "9007199254740993.0", &I64, "9007199254740993");
    reads("v.json", r#"{"skip": [NaN, {"a": null}], "\u0078": -0.0}"#, &record(&[("x", F64)]), "S { x: -0.0 }");
    refuses("t.csv", "true\ntrud\n", &list(BOOL), 2, "`trud`");
}

/// Through `f64`, these digits give the neighbouring `f32`.
#[test]
fn an_f32_rounds_once() {
    reads("v.json", "7.038531e-26", &F32, "7.038531e-26");
}

#[test]
fn errors_carry_the_line() {
    let point = record(&[("x", I32), ("y", I32)]);
    for (text, ty, line, cause) in [
        ("", list(I32), 0, "empty"),
        ("[1,\n2.5\n]", list(I32), 2, "`2.5`, expected `i32`"),
        ("/* a\nb */ [1,\n2.5]", list(I32), 3, "`2.5`, expected `i32`"),
        ("[1]\n/* a\nb", list(I32), 2, "inside the comment"),
        ("[1,\n1/2]", list(I32), 2, "starts no comment"),
        ("[1,\n\0\0", list(I32), 2, "zero byte"),
        ("[1,\nnull]", list(I32), 2, "found `null`"),
        ("[1,\n\"2\"]", list(I32), 2, "found `\"2\"`, expected `i32`"),
        ("[1,\nNaN]", list(I32), 2, "`NaN`, expected `i32`"),
        ("[true,\ntrud]", list(BOOL), 2, "`trud`"),
        ("[true,\nFALSD]", list(BOOL), 2, "`FALSD`"),
        ("[1,\n2,]", list(I32), 2, "found `]`"),
        ("[1\n2]", list(I32), 2, "expected `,`"),
        ("[,1]", list(I32), 1, "found `,`"),
        ("{\"z\": trud}", point.clone(), 1, "expected a value"),
        ("{x: 1}", point.clone(), 1, "a key in double quotes"),
        ("{\"x\\\": 1}", point.clone(), 1, "never closed"),
        ("[1,\n1e300]", list(F32), 2, "1e300"),
        ("[1,\n2", list(I32), 2, "ends before"),
        ("[1]\n[2]", list(I32), 2, "expected the file's end"),
        ("[[1, 2],\n[3]\n]", dense(I32, 2), 2, "the first has 2"),
        ("[1, 2]", fixed(I32, &[3]), 1, "the type has 3"),
        ("[1]", tuple(&[I32, I32]), 1, "found 1 element"),
        ("[1, 2, 3]", tuple(&[I32, I32]), 1, "more elements"),
        ("{\"x\": 1}", point.clone(), 1, "no key `y`"),
        ("{\"x\": 1,\n\"x\": 2}", point, 2, "twice"),
    ] {
        refuses("v.json", text, &ty, line, cause);
    }
}

#[test]
fn any_token_may_straddle_two_reads() {
    let ty = record(&[("x", list(F64))]);
    for padding in 65_495..65_540 {
        let text = format!("{}{{\"a\\\"é\": 1, /* b */ // c\r\n\"x\": [12.5, NaN]}}", " ".repeat(padding));
        reads("v.json", &text, &ty, "S { x: [12.5, NaN] }");
        refuses("v.json", text.replace("NaN", "NaM"), &ty, 2, "column 13: found `NaM`");
    }
}

#[test]
fn deep_nesting_is_an_error() {
    let text = "[".repeat(100_000);
    refuses("v.json", &text, &list(I32), 1, "found `[`, expected `i32`");
    refuses("v.json", &text, &(0..200).fold(I32, |ty, _| list(ty)), 1, "column 201: found `[`, expected `i32`");
}

#[test]
fn values_serialise() {
    let ty = record(&[("z", dense(F32, 2)), ("a", tuple(&[Type::unit(), F64, I64, BOOL]))]);
    let value = value(r#"{"z": [[0.1, 1], ["nan", "-Infinity"]], "a": [[], 2, -9007199254740993, true]}"#, &ty);
    let text = serde_json::to_string(&Json(&value)).unwrap();
    assert_eq!(text, r#"{"z":[[0.1,1.0],["NaN","-inf"]],"a":[[],2.0,-9007199254740993,true]}"#);
    assert_eq!(serde_json::to_string(&Json(&Value::Function(3))).unwrap(), r#""fn#3""#);
}
