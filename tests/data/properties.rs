//! Seeded properties: what is written reads back, and no damage to a file causes a panic.

use heddle_calculus::{ArrayBuilder, Scalar, ScalarType, Shape, Type, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::*;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn scalar(ty: ScalarType) -> impl Strategy<Value = Value> {
    // The extremes of the integers, and each float's -0.0 and infinity.
    let edges = vec![0, u64::MAX, 1 << 31, 1 << 63, 0x7f80_0000, 0x7ff0 << 48];
    prop_oneof![any::<u64>(), select(edges)].prop_map(move |bits| Scalar::from_bits(ty, bits).into())
}

fn array(elements: impl IntoIterator<Item = Value>, extents: &[usize]) -> Value {
    let flat = elements.into_iter().collect::<ArrayBuilder>().finish().unwrap();
    flat.reshaped(Shape::new(extents).unwrap()).unwrap().into()
}

fn vector(elements: Vec<Value>) -> Value {
    array(elements.clone(), &[elements.len()])
}

fn element() -> impl Strategy<Value = ScalarType> {
    select(&ScalarType::ALL[..])
}

fn reads_back(names: &[&str], value: &Value, ty: &Type) {
    for name in names {
        assert_eq!(&read(name, written(name, value, ty).unwrap(), ty).unwrap(), value, "{name}");
    }
}

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("a.mtx", "%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 2\n2 1 1.5\n3 1 -2e1\n".into()),
        ("a.mtx", "%%MatrixMarket matrix array integer general\n2 1\n4\n5\n".into()),
        ("a.txt", "# graph\n0\t1\t2\n2 0 3\n".into()),
        ("a.csv", "x;\"y\"\r\n1,5;2\r\n\"3\";4\r\n".into()),
        ("a.csv", "source,target,x\n1,0,2.0e0\n".into()),
        ("a.graph", "% path\n3 2 11\n4 2 7\n4 1 7 3 8\n4 2 8\n".into()),
        ("a.gr", "c path\np edge 3 2\ne 1 2\ne 2 3 4\n".into()),
        ("a.txt", "# name: x\n# type: sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n1 2 3\n".into()),
        ("a.txt", "# name: x\n# type: matrix\n# ndims: 2\n 1 2\n 3\n 4\n".into()),
        ("table:a.tsv", "\"x\"\t\"y\"\n\"1\"\t5\t6\n".into()),
        ("a.csv.gz", gzip(",0\n0,1.5\n")),
        ("a.json", r#"[[1, 2.5], ["NaN", 4]]"#.into()),
        ("a.json", r#"[{"x": 1, "y": 2}]"#.into()),
        ("a.npy", npy("<i2", "True", "(2, 2)", &[1, 0, 2, 0, 3, 0, 4, 0])),
    ]
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn grids_read_back((ty, extents, cells) in (element(), vec(0..4usize, 1..=3)).prop_flat_map(|(ty, extents)| {
        (Just(ty), Just(extents.clone()), vec(scalar(ty), extents.iter().product::<usize>()))
    })) {
        // Text cannot show the extents inside an empty list, so there the type gives them.
        let ty = match extents[..extents.len() - 1].contains(&0) {
            true => fixed(Type::Scalar(ty), &extents.iter().map(|&n| n as u32).collect::<Vec<_>>()),
            false => dense(Type::Scalar(ty), extents.len()),
        };
        let names = ["a.npy", "a.json", "a.csv"];
        reads_back(&names[..if extents.len() < 3 { 3 } else { 2 }], &array(cells, &extents), &ty);
    }

    #[test]
    fn ragged_rows_read_back((ty, rows) in element().prop_flat_map(|ty| (Just(ty), vec(vec(scalar(ty), 0..4), 0..4)))) {
        reads_back(&["a.json", "a.csv"], &vector(rows.into_iter().map(vector).collect()), &list(list(Type::Scalar(ty))));
    }

    #[test]
    fn records_read_back((x, y, rows) in (element(), element()).prop_flat_map(|(x, y)| {
        (Just(Type::Scalar(x)), Just(Type::Scalar(y)), vec([scalar(x), scalar(y)], 0..4))
    })) {
        let tuples = vector(rows.iter().cloned().map(Value::tuple).collect());
        reads_back(&["a.json", "a.csv"], &tuples, &list(tuple(&[x.clone(), y.clone()])));
        let ty = record(&[("x", x), ("X", y)]);
        let Type::Struct(definition) = &ty else { unreachable!() };
        let structs = vector(rows.iter().map(|row| Value::structure(definition.clone(), row.to_vec())).collect());
        reads_back(&["a.json", "a.csv"], &structs, &list(ty));
    }
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn damage_never_panics(
        (name, mut file) in select(samples()),
        edits in vec((any::<Index>(), 0..3usize, prop_oneof![
            vec(any::<u8>(), 0..2),
            select(&["0", "-", "\n", "\r", "\"", ",", ";", "\t", " ", ".", "e9", "é", "[", "99999999999"][..]).prop_map(Vec::from),
        ]), 1..4),
    ) {
        for (place, removed, inserted) in edits {
            let start = place.index(file.len());
            file.splice(start..file.len().min(start + removed), inserted);
        }
        let points = list(record(&[("x", F64), ("y", U32)]));
        for ty in [I32, list(F32), dense(F64, 2), list(list(I32)), list(tuple(&[F32, I64])), points, csr(U32)] {
            if let Err(error) = read(name, &file, &ty) {
                prop_assert!(!error.cause.is_empty() && error.line != Some(0));
            }
        }
    }
}
