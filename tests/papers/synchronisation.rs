//! Locks, the grid barrier, the work queue and the single-pass scan, in the library and in the study's copies, against plain
//! loops.

use serde_json::json;

use crate::support::run;

/// The library's atomics, their copies, and the copies made stronger.
const ATOMICS: [&str; 4] = ["LIBRARY=true", "LIBRARY=false", "ALL_SC=true", "ALL_SYSTEM=true"];

#[test]
fn a_lock_loses_no_update() {
    let expected = Vec::from_iter((0..3).map(|key| (key..80).step_by(3).map(|id| id + 1).sum::<usize>()));
    for atomics in ATOMICS {
        for tickets in [false, true] {
            let words = format!("synchronisation/count.hed --set THREADS=40 --set TICKETS={tickets} --set {atomics}");
            assert_eq!(run::<Vec<usize>>(&words, json!({ "groups": 2, "keys": 3 })), expected, "{words}");
        }
    }
    assert_eq!(run::<i32>("synchronisation/starve.hed", json!({})), 1);
}

#[test]
fn the_barrier_separates_the_rounds_of_a_rotation() {
    let mut expected = Vec::from_iter(0..20);
    expected.rotate_left(3 * 4);
    for atomics in ATOMICS {
        let words = format!("synchronisation/rotate.hed --set THREADS=4 --set {atomics}");
        assert_eq!(run::<Vec<i32>>(&words, json!({ "groups": 5, "rounds": 3 })), expected, "{words}");
    }
}

#[test]
fn a_walk_visits_each_node_once_and_after_its_parent() {
    let mut expected = vec![0; 2];
    for node in 2..50 {
        expected.push(expected[(node - 2) / 3] + 1);
    }
    let forest = json!({ "groups": 2, "nodes": 50, "roots": 2, "fan": 3, "capacity": 45 });
    for atomics in ATOMICS {
        let words = format!("synchronisation/walk.hed --set THREADS=4 --set {atomics}");
        assert_eq!(run::<Vec<i32>>(&words, forest.clone()), expected, "{words}");
    }
}

#[test]
fn an_exchange_loses_no_item() {
    let moves = json!({ "moves": [0, 0, 2, 0, 1, 2, 2, 0], "held": 1, "capacity": 2 });
    for atomics in ATOMICS {
        assert_eq!(run::<i32>(&format!("synchronisation/exchange.hed --set {atomics}"), moves.clone()), 0, "{atomics}");
    }
}

#[test]
fn every_scan_gives_the_exclusive_sums() {
    for change in ATOMICS.into_iter().chain(["DRAWN=false", "SINGLE_PASS=false"]) {
        for n in [0, 1, 130] {
            let expected = Vec::from_iter((0..n).map(|end| (0..end).map(|i| 1 + i % 7).sum::<i32>()));
            let words = format!("synchronisation/scan.hed --set SCAN_TILE=40 --set {change}");
            assert_eq!(run::<Vec<i32>>(&words, json!({ "n": n })), expected, "{words}");
        }
    }
}
