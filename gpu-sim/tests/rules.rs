//! The memory rules against published measurements and the worked cases of NVIDIA's programming guide.

use heddle_gpu_sim::ir::Space;
use heddle_gpu_sim::{Cost, Machine, Request, Resource};

/// Lane t of 32 touches element `element(t)`, if that gives one.
fn cost(machine: &str, space: Space, writes: bool, bytes: u32, element: impl Fn(u64) -> Option<u64>) -> Cost {
    let addresses: Vec<_> = (0..32).map(|t| element(t).map(|it| it * u64::from(bytes))).collect();
    Machine::built_in(machine).unwrap().cost(&Request { space, writes, bytes, addresses: &addresses })
}

fn shared(machine: &str, bytes: u32, element: impl Fn(u64) -> Option<u64>) -> (u64, u64) {
    let cost = cost(machine, Space::Shared, false, bytes, element);
    (cost.passes, cost.conflicts)
}

fn global(machine: &str, bytes: u32, element: impl Fn(u64) -> u64) -> (u64, u64) {
    let cost = cost(machine, Space::Global, false, bytes, |t| Some(element(t)));
    (cost.passes, cost.bytes)
}

/// Nsight Compute figures from zhuanlan.zhihu.com/p/690052715 and thread 373160 of NVIDIA's developer forum.
#[test]
fn wide_shared_loads_match_measurements() {
    assert_eq!(shared("a100", 16, |t| [15, 16].contains(&t).then_some(4)).0, 2);
    assert_eq!(shared("a100", 16, |t| [0, 15].contains(&t).then_some(4)).0, 1);
    assert_eq!(shared("a100", 16, |t| Some(2 * (t / 8) + t / 2 % 2)).0, 2);
    assert_eq!(shared("a100", 16, |t| Some(4 * (t / 16) + t / 8 % 2 + 8 * (t / 4 % 2))), (4, 2));
    assert_eq!(shared("h100", 16, |t| Some(2 * (t % 16))).0, 8);
    assert_eq!(shared("h100", 16, |t| Some(2 * (t / 16))).0, 2);
}

#[test]
fn only_loads_pair_and_only_from_volta_on() {
    assert_eq!(shared("v100", 8, |t| Some(t / 2)), (1, 0));
    assert_eq!(shared("fermi", 8, |t| Some(t / 2)), (2, 0));
    assert_eq!(cost("v100", Space::Shared, true, 8, |t| Some(t / 2)).passes, 2);
}

#[test]
fn a_stride_conflicts_by_its_common_factor_with_the_banks() {
    for (stride, of_32, of_16) in [(1, 1, 1), (2, 2, 2), (3, 1, 1), (8, 8, 8), (16, 16, 16), (32, 32, 16), (33, 1, 1)] {
        assert_eq!(shared("h100", 4, |t| Some(t * stride)), (of_32, of_32 - 1));
        assert_eq!(shared("g80", 4, |t| Some(t * stride)), (2 * of_16, 2 * of_16 - 2));
    }
}

#[test]
fn the_first_generation_broadcasts_one_word_in_a_pass() {
    assert_eq!(shared("gt200", 4, |_| Some(5)), (2, 0));
    assert_eq!(shared("gt200", 4, |t| Some(t / 8)), (4, 2));
    assert_eq!(shared("fermi", 4, |t| Some(t / 8)), (1, 0));
    // Consecutive bytes share words, and consecutive doubles are two accesses with a stride of two.
    assert_eq!(shared("g80", 1, Some), (8, 6));
    assert_eq!(shared("g80", 8, Some), (8, 4));
}

#[test]
fn each_generation_coalesces_by_its_own_rule() {
    let swapped = |t| t ^ 1;
    assert_eq!(
        ["g80", "gt200", "fermi", "v100"].map(|it| global(it, 4, |t| t)),
        [(2, 128), (2, 128), (1, 128), (4, 128)]
    );
    assert_eq!(
        ["g80", "gt200", "fermi", "v100"].map(|it| global(it, 4, swapped)),
        [(32, 1024), (2, 128), (1, 128), (4, 128)]
    );
    // One word off: 128 bytes for the first half-warp, and 64 and 32 for the second.
    assert_eq!(
        ["g80", "gt200", "fermi", "v100"].map(|it| global(it, 4, |t| t + 1)),
        [(32, 1024), (3, 224), (2, 256), (5, 160)]
    );
    assert_eq!(
        ["g80", "gt200", "fermi", "v100"].map(|it| global(it, 16, |t| t)),
        [(4, 512), (4, 512), (4, 512), (16, 512)]
    );
    assert_eq!(
        ["g80", "gt200", "fermi", "v100"].map(|it| global(it, 1, |t| t)),
        [(32, 1024), (2, 64), (1, 128), (1, 32)]
    );
    assert_eq!(cost("fermi", Space::Global, true, 4, Some).passes, 4);
    assert_eq!(cost("g80", Space::Global, false, 4, |t| (t % 5 != 0).then_some(t)).passes, 2);
}

#[test]
fn a_strict_half_warp_needs_its_lanes_in_place_in_one_run() {
    assert_eq!(global("g80", 8, |t| t), (2, 256));
    assert_eq!(global("g80", 2, |t| t), (32, 1024));
    assert_eq!(global("g80", 4, |t| t + 48), (2, 128));
    // Lane 3 is at word 3, but of another run.
    assert_eq!(global("g80", 4, |t| if t == 3 { 35 } else { t }), (17, 576));
}

#[test]
fn a_segment_grows_with_the_word_and_shrinks_to_the_half_that_is_touched() {
    // Each half-warp covers 128 bytes.
    assert_eq!([1, 2, 4, 8].map(|bytes| global("gt200", bytes, |t| t * 8 / u64::from(bytes)).0), [8, 4, 2, 2]);
    // Both half-warps touch only these two words.
    for (words, bytes) in [([8, 15], 32), ([7, 8], 64), ([16, 31], 64), ([15, 16], 128), ([32, 39], 32)] {
        assert_eq!(global("gt200", 4, |t| words[t as usize % 2]), (2, 2 * bytes), "{words:?}");
    }
}

#[test]
fn wider_words_split_a_fermi_request() {
    assert_eq!([1, 4, 8, 16].map(|bytes| global("fermi", bytes, |_| 0).0), [1, 1, 2, 4]);
    assert_eq!([1, 4, 8, 16].map(|bytes| shared("fermi", bytes, |_| Some(1))), [(1, 0), (1, 0), (2, 0), (4, 0)]);
}

#[test]
fn every_word_of_a_wide_cell_takes_its_bank() {
    // Of three banks, cells 0 and 1 take banks 0 and 1, and 2 and 0. A group is one lane, or two that pair.
    let mut machine = Machine::built_in("v100").unwrap();
    machine.banks = 3;
    let request = Request { space: Space::Shared, writes: false, bytes: 8, addresses: &[Some(0), Some(8)] };
    assert_eq!((machine.cost(&request).passes, machine.cost(&request).conflicts), (2, 1));
}

#[test]
fn loads_pair_only_if_all_lanes_agree_with_one_kind_of_neighbour() {
    assert_eq!(shared("v100", 8, |t| Some(t % 2)), (1, 0));
    assert_eq!(shared("v100", 8, |t| Some(if t < 16 { t / 2 } else { t % 2 })), (2, 0));
    assert_eq!(shared("v100", 8, |t| (t % 2 == 0).then_some(t / 2)), (1, 0));
}

#[test]
fn constant_memory_takes_a_pass_for_each_address() {
    assert_eq!(cost("h100", Space::Constant, false, 4, |t| Some(t % 3)).passes, 3);
    assert_eq!(cost("g80", Space::Constant, false, 4, |t| Some(t % 3)).passes, 6);
}

#[test]
fn occupancy_is_set_by_the_scarcest_resource() {
    let of = |name, threads, registers, shared| {
        let it = Machine::built_in(name).unwrap().occupancy(threads, registers, shared, 1);
        (it.blocks_per_sm, it.fraction, it.limited_by)
    };
    // The well-known step on a G80: with 256 threads, an eleventh register costs a block.
    assert_eq!(of("g80", 256, 10, 0), (3, 1.0, Resource::Threads));
    assert_eq!(of("g80", 256, 11, 0), (2, 2.0 / 3.0, Resource::Registers));
    assert_eq!(of("v100", 32, 16, 0), (32, 0.5, Resource::Blocks));
    assert_eq!(of("v100", 256, 16, 40 << 10), (2, 0.25, Resource::SharedMemory));
}

#[test]
fn occupancy_is_what_nvidia_gives() {
    // The machine; a block's threads, registers, shared bytes and barriers; and the blocks that fit.
    let cases = [
        // As `cudaOccMaxActiveBlocksPerMultiprocessor` of CUDA 12.6 answers.
        ("v100", [128, 40, 0, 1], 12),
        ("v100", [96, 100, 0, 1], 5),
        ("v100", [32, 16, 3073, 1], 29),
        ("v100", [256, 16, 98_304, 1], 1),
        ("a100", [128, 16, 32_768, 1], 4),
        ("a100", [64, 16, 4225, 1], 31),
        ("a100", [1024, 33, 0, 1], 1),
        ("a100", [32, 16, 0, 16], 32),
        ("orin", [32, 16, 0, 1], 16),
        ("orin", [64, 16, 10_000, 1], 15),
        ("orin", [160, 65, 0, 1], 5),
        ("h100", [128, 16, 32_768, 1], 6),
        ("h100", [32, 16, 6272, 1], 32),
        ("h100", [32, 16, 6273, 1], 31),
        ("h100", [224, 73, 0, 1], 3),
        ("h100", [32, 16, 0, 3], 21),
        ("h100", [64, 16, 116_736, 1], 1),
        // As the Occupancy Calculator and the profiler answer for a GTX 480, in stackoverflow.com/q/13046193.
        ("fermi", [256, 25, 3568, 1], 4),
        // By the calculator's rules. 25 warps of 1,280 registers would fit, but they come in pairs.
        ("fermi", [160, 40, 0, 1], 4),
        // 7,000 bytes take 7,040.
        ("fermi", [32, 10, 7000, 1], 6),
        // 3,200 registers take 3,584.
        ("gt200", [128, 25, 0, 1], 4),
        // Three warps take the registers of four.
        ("g80", [96, 16, 0, 1], 4),
        // 2,049 bytes take 2,560.
        ("g80", [32, 4, 2049, 1], 6),
    ];
    for (name, block @ [threads, registers, shared, barriers], blocks) in cases {
        let occupancy = Machine::built_in(name).unwrap().occupancy(threads, registers, shared.into(), barriers);
        assert_eq!(occupancy.blocks_per_sm, blocks, "{name} {block:?}");
    }
}
