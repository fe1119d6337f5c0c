//! Occupancy against NVIDIA's `cuda_occupancy.h`, on each built-in machine that the header covers.

use std::fmt::Write;
use std::fs::File;
use std::process::Command;

use heddle::simulator::{Machine, Resource};

use crate::support::in_wheel;

const CAPABILITIES: [(&str, u32); 4] = [("v100", 70), ("a100", 80), ("orin", 87), ("h100", 90)];

/// A block's threads, registers, shared bytes and barriers. Each resource is swept finely while the others are not.
fn blocks(machine: &Machine) -> Vec<[u32; 4]> {
    let most_shared = machine.block_shared_bytes();
    let mut blocks = Vec::new();
    for threads in (1..=1024).step_by(31).chain([32, 64, 128, 256, 512]) {
        for shared in [0, 1, 5000, 33_000] {
            blocks.extend((0..=256).map(|registers| [threads, registers, shared, 1]));
        }
        blocks.extend((1..=16).map(|barriers| [threads, 16, 0, barriers]));
    }
    for threads in [32, 200] {
        let sizes = (0..=most_shared).step_by(64).flat_map(|bytes| [bytes, bytes + 1]);
        blocks.extend(sizes.map(|shared| [threads, 24, shared, 1]));
    }
    blocks
}

/// Its bit in the header's `cudaOccLimitingFactor`.
fn factor(resource: Resource) -> u32 {
    let in_order =
        [Resource::Threads, Resource::Registers, Resource::SharedMemory, Resource::Blocks, Resource::Barriers];
    1 << in_order.iter().position(|&other| other == resource).unwrap()
}

#[test]
#[ignore = "needs a C++ compiler and NVIDIA's headers"]
fn occupancy_is_that_of_nvidias_header() {
    let scratch = tempfile::tempdir().unwrap();
    let oracle = scratch.path().join("occupancy");
    let mut compiler = Command::new("clang++");
    compiler.arg("-I").arg(in_wheel("cuda_runtime/include")).arg("-o").arg(&oracle);
    assert!(compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/occupancy.cpp")).status().unwrap().success());

    for (name, capability) in CAPABILITIES {
        let machine = Machine::built_in(name).unwrap();
        let blocks = blocks(&machine);
        let mut questions = String::new();
        for [threads, registers, shared, barriers] in &blocks {
            writeln!(questions, "{capability} {threads} {registers} {shared} {barriers}").unwrap();
        }
        let path = scratch.path().join(name);
        std::fs::write(&path, questions).unwrap();
        let answers = Command::new(&oracle).stdin(File::open(path).unwrap()).output().unwrap().stdout;
        let answers = String::from_utf8(answers).unwrap();
        assert_eq!(answers.lines().count(), blocks.len());
        println!("{name}: {} blocks", blocks.len());

        for (block @ [threads, registers, shared, barriers], answer) in blocks.into_iter().zip(answers.lines()) {
            let (fitting, factors) = answer.split_once(' ').unwrap();
            let [fitting, factors] = [fitting, factors].map(|number| number.parse::<u32>().unwrap());
            let occupancy = machine.occupancy(threads, registers, shared.into(), barriers);
            // Where the header fits no block for want of registers, an assembler would have spilled some.
            assert_eq!(occupancy.blocks_per_sm, fitting.max(1), "{name} {block:?}");
            assert_ne!(factor(occupancy.limited_by) & factors, 0, "{name} {block:?}");
            let lacks_shared_memory = fitting == 0 && factors & factor(Resource::SharedMemory) != 0;
            assert_eq!(shared > machine.block_shared_bytes(), lacks_shared_memory, "{name} {block:?}");
        }
    }
}
