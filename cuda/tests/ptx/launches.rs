//! What the sanitizer knows of device memory from launch to launch, and what a launch tells of the bytes that it touched.

use std::num::NonZeroUsize;

use heddle_cuda::ptx::{Argument, Call, Module};
use heddle_gpu_sim::{AccessKind, Cause, DeviceMemory, Finding, Launch, Machine, Reach};

use crate::support::module;

/// What the first word of unwritten memory holds.
fn pattern() -> u32 {
    let mut memory = DeviceMemory::default();
    let address = memory.allocate_unwritten("x", 4).unwrap();
    bytemuck::pod_read_unaligned(memory.read(address, 4).unwrap())
}

fn launch(
    memory: &mut DeviceMemory,
    body: &str,
    out: u64,
    [blocks, threads, jobs]: [u32; 3],
) -> (Vec<Finding>, Vec<Reach>) {
    let mut call = Call::new("k", [threads, 1, 1]);
    call.arguments.push(Argument::Address(out));
    let prepared = Module::parse(&module(body)).unwrap().load(&Machine::default()).prepare(memory, call).unwrap();
    let mut findings = Vec::new();
    let mut reaches = Vec::new();
    let mut launch = Launch::new([blocks, 1, 1]);
    launch.findings = Some(&mut findings);
    launch.reaches = Some(&mut reaches);
    launch.jobs = NonZeroUsize::new(jobs as usize).unwrap();
    prepared.run(memory, launch).unwrap();
    (findings, reaches)
}

/// The offset of the first unwritten byte that so many threads, each with its word, come across.
fn first_unwritten(memory: &mut DeviceMemory, address: u64, words: u32) -> Option<u32> {
    let (findings, _) = launch(&mut memory.clone(), "ld.u32 %r0, [%own];", address, [1, words, 1]);
    findings.iter().find(|finding| finding.harm.is_harmful()).map(|finding| match &finding.cause {
        Cause::Uninitialised { indices, .. } => indices[0],
        other => panic!("{other:?}"),
    })
}

#[test]
fn global_memory_is_unwritten_until_a_launch_or_the_host_writes_it() {
    let memory = &mut DeviceMemory::default();
    let first = memory.allocate_unwritten("first", 256).unwrap();
    assert_eq!(first_unwritten(memory, first, 64), Some(0));
    // The pattern is a value like any other when it is written on purpose.
    launch(memory, &format!("mov.u32 %r0, {};", pattern()), first, [1, 31, 1]);
    assert_eq!(first_unwritten(memory, first, 64), Some(124));
    memory.write(first + 124, &pattern().to_le_bytes()).unwrap();
    assert_eq!(first_unwritten(memory, first, 64), Some(128));

    let second = memory.allocate_unwritten("second", 256).unwrap();
    memory.write(second, &[0; 256]).unwrap();
    assert_eq!(first_unwritten(memory, second, 64), None);
    memory.copy(second + 8, first, 200).unwrap();
    assert_eq!(first_unwritten(memory, second, 64), Some(136));
}

#[test]
fn findings_and_reaches_are_those_of_one_worker() {
    let body =
        ".shared .u32 s; setp.ge.u32 %p0, %r1, 20000; @%p0 st.shared.u32 [s], %t; @%p0 red.add.u32 [%out+200004], 1;
                ld.u8 %r0, [%out+200010];";
    let [alone, together] = [1, 3].map(|jobs| {
        let memory = &mut DeviceMemory::default();
        let out = memory.allocate("out", vec![0; 200_016][..].into()).unwrap();
        (launch(memory, body, out, [1000, 32, jobs]), out)
    });
    assert_eq!(alone, together);
    let ((findings, reaches), out) = alone;
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.place.1.block)), [625]);
    let spans = reaches
        .iter()
        .flat_map(|reach| reach.ranges.iter().map(|range| (reach.kind, range.start - out, range.end - out)));
    let expected =
        [(AccessKind::Read, 200_010, 200_011), (AccessKind::Write, 0, 128_000), (AccessKind::Update, 200_004, 200_008)];
    assert_eq!(Vec::from_iter(spans), expected);
}
