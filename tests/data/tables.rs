//! CSV, and the text of numbers.

use crate::support::*;

#[test]
fn dialects_give_the_same_table() {
    for text in [
        "1.5,-2\n3,4000\n",
        "# note\nx,y\n\n1.5, -2\n  \n3,4e3\n,\n",
        "x;y\n1,5;-2\n3;4000\n",
        "sep=|\n1.5|-2|\n3|4000|\n",
        "\"SEP=;\"\n1,5;-2\n3;4000\n\u{1a}",
        "// note\nx,y\n1.5,-2 # \"a\"; b\n#1,2\n3,4000 // c\n",
        "1.5 -2 % a, b\n3 4000 #c\n",
        "item # 1,y\n1.5,-2\n3,4000\n",
        "1.5\t\u{2212}2\n3\t4.0D+03\n",
        "  1.5   -2\n  3  +4000.\n",
        "\"x, in m\",\"y\nin s\"\n\"1.5\", \"-2\"\n\"3\",\"4000\"\n",
        "\"1,5\",-2\n3,4000\n",
        ",x,y\n0,1.5,-2\n1,3,4000\n",
        ",0,1\n0,1.5,-2\n1,3,4000\n",
        "#####\n# NOTE!\n1.5,-2\n3,4000\n",
    ] {
        for file in as_saved(text) {
            reads("t.CSV", &file, &dense(F64, 2), "[[1.5, -2.0], [3.0, 4000.0]]");
            reads("t.tsv", &file, &list(list(F32)), "[[1.5, -2.0], [3.0, 4000.0]]");
            reads("t.csv", &file, &list(tuple(&[F32, I32])), "[(1.5, -2), (3.0, 4000)]");
        }
    }
    reads("latin1.csv", b"H\xf6he\n1\n", &list(I32), "[1]");
}

#[test]
fn scalars_vectors_and_ragged_rows() {
    reads("t.csv", "7\n", &U32, "7");
    reads("t.csv", "1,2,3\n", &fixed(I32, &[3]), "[1, 2, 3]");
    reads("t.txt", "wind speed\n1\n2\n", &list(I32), "[1, 2]");
    reads("t.csv", "sep=;\n1,5\n2\n", &list(F32), "[1.5, 2.0]");
    reads("t.csv", "NaN\n-inf\n", &list(F32), "[NaN, -inf]");
    reads("t.csv", "TRUE\nfalse\n1\n", &list(BOOL), "[true, false, true]");
    reads("t.csv", "1\n\"\"\n2,3,,\n", &list(list(I32)), "[[1], [], [2, 3]]");
    refuses("t.csv", "1,2,3\n", &fixed(I32, &[4]), 0, "found 3 elements, but the type has 4");
    refuses("t.csv", "1,2\n3,4\n", &list(I32), 2, "one row or one column");
    refuses("t.csv", "1\n\"\"\n", &list(I32), 2, "");
    refuses("t.csv", "1\n", &dense(I32, 3), 0, "cannot be read as");
}

#[test]
fn structs_bind_by_column_name() {
    let ty = list(record(&[("id", I32), ("mass_kg", F32)]));
    reads("t.csv", "Mass kg,note,ID\n2.5,\"a, \"\"b\"\"\nc\",7\n", &ty, "[S { id: 7, mass_kg: 2.5 }]");
    reads("t.csv", "id,mass_kg,note\n7,2.5,\n", &ty, "[S { id: 7, mass_kg: 2.5 }]");
    reads("t.csv", "id,mass_kg\n", &ty, "[]");
    for text in [
        "# From NumPy.\n# id,mass_kg\n7,2.5\n",
        "#,id,mass_kg\n1,7,2.5\n",
        "# mass_kg, id\nid,mass_kg\n#8,1.5\n7,2.5 # last\n",
        "note,id,mass_kg\n# a, b, c\nflat # 3,7,2.5\n",
        "note,id,mass_kg\n\"#1 fan\",7,2.5\n",
    ] {
        reads("t.csv", text, &ty, "[S { id: 7, mass_kg: 2.5 }]");
    }
    refuses("t.csv", "note,id,mass_kg\n#1 fan,7,2.5\nb,8,1.5\n", &ty, 2, "a comment or a row");
    refuses("t.csv", "7,2.5\n", &ty, 1, "a column `id`");
    refuses("t.csv", "id,id,mass_kg\n", &ty, 1, "two columns");
    refuses("t.csv", "id,mass_kg\n7,2,5\n", &ty, 2, "found 3 fields");
    refuses("t.csv", "id,mass_kg,note\n7,2\n", &ty, 2, "found 2 fields");
}

#[test]
fn numbers_must_fit_their_type() {
    for (text, ty, expected) in [
        ("3.0", I32, "3"),
        ("-2.147483648e9", I32, "-2147483648"),
        ("1200e-2", U32, "12"),
        ("0.0e999", U32, "0"),
        ("9007199254740993.0", I64, "9007199254740993"),
        ("18446744073709551615", U64, "18446744073709551615"),
        ("1e-300", F32, "0.0"),
    ] {
        reads("t.csv", text, &ty, expected);
    }
    for (text, ty) in
        [("2.5", I32), ("3e9", I32), ("1.00000000000000000001", I64), ("-1", U32), ("1e300", F32), ("2", BOOL)]
    {
        refuses("t.csv", format!("1\n\n{text}\n"), &list(ty), 3, text);
    }
}

#[test]
fn a_damaged_first_row_is_not_a_header() {
    for first in [
        "1.5x,2",
        "x,2",
        "n/a,n/a",
        "#N/A,2",
        "#NV,2",
        "#WERT!,2",
        "#¿NOMBRE?,2",
        "#####,2",
        ",2",
        ",0",
        "$1,$2",
        "(1),(2)",
    ] {
        refuses("t.csv", format!("{first}\n3,4\n"), &dense(F64, 2), 1, "column 1");
    }
}

#[test]
fn doubtful_tables_are_refused() {
    for (text, line, cause) in [
        ("\n", 0, "empty"),
        ("not found\n", 1, "expected numbers"),
        ("1,2\n3\n", 2, "found 1 field, but line 1 has 2"),
        ("1,2,3\n4,,6\n", 2, "column 2: found an empty field"),
        ("x\n1,5\n", 2, "`decimal-comma:`"),
        ("1,5 2,5\n", 1, "decimal marks"),
        ("1;2\n1.234;5\n", 2, "ambiguous"),
        ("\"1,234\",5\n", 1, "ambiguous"),
        ("1,5;2\n1.234;5\n", 2, "one decimal mark"),
        ("1.234,5;2\n", 1, "`1.234,5`, expected `f64`: a number with no thousands marks"),
        ("1,2\n3,\"4\n", 2, "never closed"),
        ("1\0,\0", 1, "zero byte"),
        ("1,2\r\n3,4\r\n\0\0", 3, "zero byte"),
        ("0,1,2\n0.5,1.5,2.5\n", 1, "pandas numbers its columns"),
        ("x\n1 234\n", 2, "found 2 fields, but line 1 has 1"),
        (",x\na,1\n#2,2\n", 3, "a comment or a row"),
        ("1,5 %\n", 1, "`5 %`"),
        ("1, ####\n", 1, "`####`"),
        ("1, #N/A\n", 1, "`#N/A`"),
    ] {
        refuses("t.csv", text, &dense(F64, 2), line, cause);
    }
    refuses("t.csv", b"PK\x03\x04", &list(I32), 0, "a `.zip` file; unpack");
    reads("t.csv", "BMI\n21\n", &list(I32), "[21]");
    for ty in [list(list(F64)), list(tuple(&[F64, F64]))] {
        refuses("t.csv", "x\n1,5\n2,5\n", &ty, 2, "`decimal-comma:`");
    }
    reads("t.csv", "1.234;0.5\n", &list(F64), "[1.234, 0.5]");
}

#[test]
fn an_error_prints_its_place() {
    let error = read("t.csv", "1\nx\n", &list(I32)).unwrap_err();
    assert_eq!(error.to_string(), format!("{}:2: {}", error.path.display(), error.cause));
    let missing = heddle::data::read("missing.mtx".as_ref(), &list(I32)).unwrap_err();
    assert!(missing.to_string().starts_with("missing.mtx: cannot open"), "{missing}");
}
