//! METIS, DIMACS, Octave's text and gzip.

use crate::support::*;

#[test]
fn metis_has_a_line_for_each_vertex() {
    for text in ["% a path\n4 2\n3\n\n% the middle\n4 1\n3\n", "4 2 010 2\n5 6 3\n5 6\n5 6 4 1\n5 6 3\n\n"] {
        for file in as_saved(text) {
            reads("g.graph", file, &list(list(I32)), "[[2], [], [0, 3], [2]]");
        }
    }
    for text in
        ["3 1 1\n2 7\n1 7\n\n", "3 1 001\n2 7\n1 7", "3 1 11\n9 2 7\n9 1 7\n9\n", "3 1 111\n8 9 2 7\n8 9 1 7\n8 9\n"]
    {
        reads("g.METIS", text, &sparse_rows(I32), "[[(1, 7)], [(0, 7)], []]");
    }
    reads("g.graph", "2 1\n2\n1\n", &dense(F32, 2), "[[0.0, 1.0], [1.0, 0.0]]");
    for (text, line, cause) in [
        ("2 1 2\n", 1, "expected `vertices edges`"),
        ("3 2\n2\n1 3\n", 3, "ends after 3 of the 4 entries"),
        ("2 1\n2\n1\n1\n", 4, "after the 2 vertices"),
        ("2 1\n1\n0\n", 3, "from 1 to 2"),
        ("2 1 1\n2\n", 2, "no weight"),
        ("4 3\n1 2\n2 3\n3 4\n", 1, "vertex 1 lists 2"),
        ("0 1\n1 2\n", 2, "`edges:`"),
        ("2000000000 1\n2\n1\n", 1, "limit"),
    ] {
        refuses("g.graph", text, &csr(F64), line, cause);
    }
}

#[test]
fn dimacs_is_told_by_its_line_p() {
    for (text, rows, matrix) in [
        ("c roads\nc\np sp 2 3\na 1 2 5\nc twice\na 1 2 3\na 2 1 0\n", "[[(1, 3)], [(0, 0)]]", "[[0, 3], [0, 0]]"),
        ("p sp 2 2\na 1 2 0\na 1 2 3\n", "[[(1, 0)], []]", "[[0, 0], [0, 0]]"),
        ("p max 2 2\nn 1 s\nn 2 t\na 1 2 5\na 1 2 3\n", "[[(1, 8)], []]", "[[0, 8], [0, 0]]"),
        ("p edge 2 1\ne 1 2\n", "[[(1, 1)], [(0, 1)]]", "[[0, 1], [1, 0]]"),
        ("p edge 2 2\ne 1 2\ne 2 1\n", "[[(1, 1)], [(0, 1)]]", "[[0, 1], [1, 0]]"),
        ("p col 2 2\ne 2 1 4\n", "[[(1, 4)], [(0, 4)]]", "[[0, 4], [4, 0]]"),
    ] {
        for file in as_saved(text) {
            reads("g.gr", &file, &sparse_rows(I32), rows);
            reads("g.graph", &file, &dense(I32, 2), matrix);
        }
    }
    for (text, line, cause) in [
        ("p cnf 2 1\n1 -2 0\n", 1, "`sp`, `max`, `edge` or `col`"),
        ("p sp 2 2\na 1 2 5\n", 2, "ends after 1 of the 2"),
        ("p sp 2 1\na 1 2 5\na 2 1 5\n", 3, "more than the 1 entry"),
        ("p sp 2 1\na 0 1 5\n", 2, "from 1 to 2"),
        ("p sp 2 1\na 1 2\n", 2, "`a source target weight`"),
        ("p sp 2 1\ne 1 2\n", 2, "no line of"),
    ] {
        refuses("g.txt", text, &csr(F64), line, cause);
    }
}

/// The layouts are those of Octave 7's `save`.
#[test]
fn octave_gives_each_variable_a_type_and_a_size() {
    let saved = |kind: &str, rest: &str| format!("# Created by Octave\n# name: x\n# type: {kind}\n{rest}\n\n");
    let sparse = saved("sparse matrix", "# nnz: 2\n# rows: 2\n# columns: 3\n2 1 4\n1 2 5\n");
    for text in [
        sparse.clone(),
        saved("matrix", "# rows: 2\n# columns: 3\n 0 5 0\n 4 0 0\n"),
        saved("global int32 matrix", "# ndims: 2\n 2 3\n 0\n 4\n 5\n 0\n 0\n 0\n"),
    ] {
        for file in as_saved(&text) {
            reads("x.txt", &file, &csr(I32), "S { rows: 2, cols: 3, ptr: [0, 1, 2], idx: [1, 0], val: [5, 4] }");
            reads("x.mat", &file, &dense(I32, 2), "[[0, 5, 0], [4, 0, 0]]");
        }
    }
    reads("x.txt", saved("scalar", "3.5\n"), &F32, "3.5");
    reads("x.txt", saved("matrix", "# ndims: 3\n 2 1 2\n 1\n 2\n 3\n 4\n"), &dense(I32, 3), "[[[1, 3]], [[2, 4]]]");
    reads("t.csv", "# name: wind\n# type: speed\n7\n", &list(I32), "[7]");
    for (text, line, cause) in [
        (saved("double_range", "# base, limit, increment\n1 4 1\n"), 0, "`double_range`"),
        (saved("diagonal matrix", "# rows: 2\n# columns: 2\n1\n1\n"), 0, "`full(x)`"),
        (saved("scalar", "1\n") + &saved("scalar", "2\n"), 8, "a second variable"),
        (saved("matrix", "# rows: 2\n# columns: 2\n 1 2\n"), 8, "found 2 numbers for the size [2, 2]"),
        (sparse.replace("1 2 5\n", ""), 9, "ends after 1 of the 2"),
    ] {
        refuses("x.txt", text, &dense(F64, 2), line, cause);
    }
}

#[test]
fn any_format_may_be_packed() {
    for (name, file) in [
        ("a.mtx.gz", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n2 1 1\n".into()),
        ("a.CSV.GZ", "x,y\n0,1\n1,0\n".into()),
        ("a.edges.gz", "0 1\n1 0\n".into()),
        ("a.graph.gz", "2 1\n2\n1\n".into()),
        ("a.gz", "p edge 2 1\ne 1 2\n".into()),
        ("a.json", "[[0, 1], [1, 0]]".into()),
        ("a.npy.gz", npy("|u1", "False", "(2, 2)", &[0, 1, 1, 0])),
    ] {
        let (start, end) = file.split_at(5);
        for packed in [gzip(&file), [gzip(start), gzip(end)].concat()] {
            reads(name, packed, &dense(I32, 2), "[[0, 1], [1, 0]]");
        }
    }
    let packed = gzip("1\n2\n");
    refuses("a.csv.gz", &packed[..packed.len() - 3], &list(I32), 0, "gzip");
    refuses("a.tar.gz", gzip([&[0; 257][..], b"ustar"].concat()), &list(I32), 0, "a `.tar` file; unpack");
}

#[test]
fn what_is_unpacked_counts_against_the_memory() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for line in ["1\n", "\n", "1"] {
        std::fs::write(&file, gzip(line.repeat(1 << 16)).repeat(40)).unwrap();
        assert!(heddle::data::read_within(file.path(), &list(I32), 1 << 20).unwrap_err().exceeds_memory, "{line:?}");
    }
}

#[test]
fn a_line_end_or_a_letter_may_straddle_two_reads() {
    for padding in 65_520..65_540 {
        let text = format!("#{}\r\né\r\n1\r\nx\r\n", " ".repeat(padding));
        refuses("t.csv", text, &list(I32), 4, "`x`");
    }
}
