//! Files that could be read in two ways, and the words before a path that choose.

use crate::support::*;

#[test]
fn a_first_row_that_numbers_the_columns_needs_a_word() {
    for (text, ty, without, with) in [
        ("0\n5.5\n6.5\n", list(F64), "[5.5, 6.5]", "[0.0, 5.5, 6.5]"),
        ("0\n1\n2\n", list(I32), "[1, 2]", "[0, 1, 2]"),
        ("0,1\n5,6.5\n", dense(F64, 2), "[[5.0, 6.5]]", "[[0.0, 1.0], [5.0, 6.5]]"),
        ("0\t1\t2\n5\t6\t7\n", list(list(I32)), "[[5, 6, 7]]", "[[0, 1, 2], [5, 6, 7]]"),
        ("0;1\n5;6\n", list(tuple(&[I32, U32])), "[(5, 6)]", "[(0, 1), (5, 6)]"),
        ("0,1,2\n1,0,7\n", sparse_rows(I32), "[[], [(0, 7)]]", "[[(1, 2)], [(0, 7)]]"),
        ("0,1\n1,2\n2,0\n2,0\n", sparse_rows(I32), "[[], [(2, 1)], [(0, 2)]]", "[[(1, 1)], [(2, 1)], [(0, 2)]]"),
        ("0,1\n0,1\n1,0\n1,0\n", sparse_rows(I32), "[[(1, 1)], [(0, 2)]]", "[[(1, 2)], [(0, 2)]]"),
    ] {
        refuses("t.csv", text, &ty, 1, "put `header:` before the path; if it is data, put `no-header:`");
        reads("header:t.csv", text, &ty, without);
        reads("no-header:t.csv", text, &ty, with);
    }
    refuses("t.txt", "0\n5.5\n", &list(F64), 1, "ambiguous");
    refuses("t.txt", "0\t1\n5\t6\n", &list(list(U32)), 1, "ambiguous");
    reads("t.txt", "0\n1\n2\n", &list(I32), "[0, 1, 2]");
    reads("t.csv", "0,1,2\n", &list(I32), "[0, 1, 2]");
    reads("t.csv", "0.0\n5.5\n", &list(F64), "[0.0, 5.5]");
    reads("g.txt", "0\t1\n2\t0\n", &list(list(I32)), "[[1], [], [0]]");
}

/// As pandas' `to_csv` and R's `write.table`, `write.csv` and `write.csv2` write them.
#[test]
fn row_labels_are_dropped() {
    for (name, text) in [
        ("t.csv", ",0,1\n0,5,6\n1,7,8\n"),
        ("t.csv", ",0,1\na,5,6\nb,7,8\n"),
        ("t.csv", "\"\",\"V1\",\"V2\"\n\"1\",5,6\n\"2\",7,8\n"),
        ("t.csv", "\"\";\"V1\";\"V2\"\n\"1\";5;6\n\"2\";7;8\n"),
        ("t.txt", "\"V1\" \"V2\"\n\"3\" 5 6\n\"far away\" 7 8\n"),
        ("t.txt", "\"1\" 5 6\n\"2\" 7 8\n"),
        ("t.tsv", "V1\tV2\n1\t5\t6\n2\t7\t8\n"),
        ("labels:t.csv", "V1,V2,\n1,5,6,\n2,7,8,\n"),
        ("t.csv", "V1,V2\nfirst,5,6\nsecond,7,8\n"),
        ("header:t.csv", ",0,1\n3,5,6\n9,7,8\n"),
        ("header:t.tsv", "V1\tV2\n1\t5\t6\n2\t7\t8\n"),
        ("labels:t.txt", "V1 V2\n3 5 6\n9 7 8\n"),
        ("labels:t.csv", "0,5,6\n1,7,8\n"),
        ("labels:t.csv", "day,x,y\n2020-01-01,5,6\n2020-01-02,7,8\n"),
        ("labels:header:t.csv", "id,0,1\n0,5,6\n1,7,8\n"),
    ] {
        reads(name, text, &list(list(U32)), "[[5, 6], [7, 8]]");
        reads(name, text, &list(tuple(&[I32, I32])), "[(5, 6), (7, 8)]");
        reads(&format!("table:{name}"), text, &dense(I32, 2), "[[5, 6], [7, 8]]");
    }
    reads("t.csv", ",0\n0,5.5\n1,6.5\n", &list(F64), "[5.5, 6.5]");
    reads("t.txt", "\"x\"\n\"1\" 5\n\"2\" 6\n", &list(I32), "[5, 6]");
    reads("t.txt", "x\ty\n1\t5\t6\n", &list(record(&[("y", I32)])), "[S { y: 6 }]");
    reads("g.txt", "\"from\" \"to\"\n\"1\" 1 0\n", &list(list(I32)), "[[], [0]]");
    refuses("t.txt", "V1 V2\n1 5 6\n2 7 8\n", &list(list(F64)), 2, "`labels:`");
    refuses("t.tsv", "V1\tV2\n1\t5\t6\n9\t7\t8\n", &list(list(F64)), 2, "`labels:`");
    refuses("g.tsv", "source\ttarget\n1\t2\t5\n2\t3\t5\n", &list(list(I32)), 2, "`labels:`");
    refuses("t.txt", " 0 1\n0 5 6\n", &list(list(F64)), 1, "`labels:header:`");
    reads("labels:header:t.txt", " 0 1\n0 5 6\n", &list(list(U32)), "[[5, 6]]");
    refuses("g.txt", "source target\n1 2 5\n2 3 5\n", &csr(F64), 2, "`labels:`");
    refuses("t.csv", ",0,1\n3,5,6\n", &dense(F64, 2), 1, "`header:`");
    reads("header:t.txt", "my data\n4 5 6\n", &list(I32), "[4, 5, 6]");
}

#[test]
fn a_square_table_could_be_edges_or_a_matrix() {
    for name in ["a.csv", "a.txt"] {
        let text = "0,1,1\n1,0,0\n1,0,0\n";
        refuses(name, text, &csr(I32), 1, "put `edges:` before the path; if they are a matrix's rows, put `table:`");
        let matrix = "S { rows: 3, cols: 3, ptr: [0, 2, 3, 4], idx: [1, 2, 0, 0], val: [1, 1, 1, 1] }";
        reads(&format!("table:{name}"), text, &csr(I32), matrix);
        reads(&format!("edges:{name}"), text, &sparse_rows(I32), "[[(1, 1)], [(0, 0)]]");
    }
    refuses("a.csv", "1,0\n0,1\n", &csr(I32), 1, "ambiguous");
    refuses("a.csv", "1,0,0,0\n", &csr(I32), 1, "`table:`");
    reads("table:a.csv", "0,-0.0\n2.5,0\n0,0\n", &sparse_rows(F64), "[[], [(0, 2.5)], []]");
    reads("a.edges", "0 1 1\n1 0 2\n1 1 3\n", &sparse_rows(I32), "[[(1, 1)], [(0, 2), (1, 3)]]");
    reads("a.csv", "from,to,w\n0,1,1\n1,0,2\n1,1,3\n", &sparse_rows(I32), "[[(1, 1)], [(0, 2), (1, 3)]]");
}

#[test]
fn a_first_row_that_could_be_a_size_needs_a_word() {
    let ring = "4 4\n2 4\n1 3\n2 4\n1 3\n";
    for (name, text, ty) in [
        ("g.txt", ring, list(list(I32))),
        ("g.edges", ring, csr(F64)),
        ("g.csv", ring, dense(F64, 2)),
        ("g.txt", "3 1\n3\n\n1\n", list(list(F64))),
        ("g.txt", "3 3 10\n7 2 3\n7 1 3\n7 1 2\n", csr(F64)),
        ("g.txt", "3 2\n0 1\n1 2\n", csr(F64)),
        ("g.txt", "5 5 3\n1 1 9\n2 1 8\n5 5 7\n", csr(F64)),
    ] {
        refuses(name, text, &ty, 1, "put `metis:` before the path");
    }
    refuses("g.txt", "3 2\n2\n1 3\n2\n", &csr(F64), 2, "`metis:`");
    reads("metis:g.txt", ring, &list(list(I32)), "[[1, 3], [0, 2], [1, 3], [0, 2]]");
    reads("no-header:g.txt", ring, &list(list(I32)), "[[], [3], [4], [], [4]]");
    reads("header:g.txt", "3 2\n0 1\n1 2\n", &list(list(I32)), "[[1], [2], []]");
}

#[test]
fn a_stated_decimal_mark_holds() {
    refuses("t.csv", "1.234;5\n", &list(F64), 1, "`decimal-point:`");
    reads("decimal-point:t.csv", "1.234;5\n", &list(F64), "[1.234, 5.0]");
    reads("decimal-comma:t.csv", "x\n1,5\n2,250\n", &list(F64), "[1.5, 2.25]");
    reads("decimal-comma:t.txt", "1,5 2,5\n", &list(F64), "[1.5, 2.5]");
    reads("decimal-comma:t.txt", "\"x\"\n\"1\" 1,5\n", &list(F64), "[1.5]");
    reads("decimal-comma:t.csv", "\"1,234\",5\n", &list(F64), "[1.234, 5.0]");
    refuses("decimal-comma:t.csv", "1.5;2\n", &list(F64), 1, "stated to be `,`");
}

#[test]
fn a_stated_format_outranks_the_extension() {
    reads("json:t.csv", "[1, 2]", &list(I32), "[1, 2]");
    reads("table:t.json", "1 2", &list(I32), "[1, 2]");
    reads("edges:g.graph", "1 0", &list(list(I32)), "[[], [0]]");
    reads("no-header:t.csv", "7,2\n", &list(record(&[("id", I32), ("n", I32)])), "[S { id: 7, n: 2 }]");
    refuses("no-header:t.csv", "x\n1\n", &list(I32), 1, "`x`");
    refuses("npy:t.csv", "1\n", &list(I32), 0, "NUMPY");
    refuses("table:edges:t.csv", "1\n", &list(I32), 0, "both `table:` and `edges:`");

    let file = tempfile::NamedTempFile::new().unwrap();
    let error = heddle::data::read(format!("csv:{}", file.path().display()).as_ref(), &I32).unwrap_err();
    assert!(error.cause.starts_with("found `csv:` before the path, expected any of `table:`, `edges:`"), "{error}");
}
