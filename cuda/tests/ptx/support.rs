//! Wraps a few lines of PTX in a kernel, and launches it.

use heddle_cuda::ptx::{Argument, Bytes, Call, Error, Module, Prepared};
use heddle_gpu_sim::{Cause, DeviceMemory, Finding, Launch, Machine, Report, Timing};

/// A kernel whose body finds its thread's number in `%t`, the buffer in `%out` and its own word of that in `%own`.
/// It ends by storing `%r0` there. What comes before a `---` is outside the kernel.
pub fn module(body: &str) -> String {
    let (before, body) = body.split_once("---").unwrap_or(("", body));
    format!(
        ".version 8.0 .target sm_80 .address_size 64 {before} .entry k(.param .u64 out) {{ \
         .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %r<8>; .reg .b64 %out, %own, %d<4>; \
         ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, %ntid.x, %t; \
         mad.wide.u32 %own, %r1, 4, %out; {body}\n st.u32 [%own], %r0; }}"
    )
}

/// A call on a device of its own.
pub fn prepare(text: &str, machine: &Machine, call: Call) -> Result<(Prepared, DeviceMemory), Error> {
    let mut memory = DeviceMemory::default();
    Ok((Module::parse(text)?.load(machine).prepare(&mut memory, call)?, memory))
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub blocks: u32,
    pub threads: u32,
    pub sanitize: bool,
    pub machine: &'static str,
}

pub const NAN: &str = "0f7FC00000";

pub const WARP: Setup = Setup { blocks: 1, threads: 32, sanitize: false, machine: "h100" };

/// Each body must leave its word in one thread. `NAN` stands for one.
pub fn check(cases: &[(&str, u32)]) {
    for &(body, expected) in cases {
        Setup { threads: 1, ..WARP }.gives(&body.replace("NAN", NAN), |_| expected);
    }
}

impl Setup {
    /// The buffer has a word for each thread, and 64 more.
    fn call(self) -> Call {
        let mut call = Call::new("k", [self.threads, 1, 1]);
        call.arguments.push(Argument::Buffer(Bytes::zeroed(4 * (self.blocks * self.threads) as usize + 256)));
        call
    }

    pub fn refusal(self, text: &str) -> Error {
        prepare(text, &Machine::built_in(self.machine).unwrap(), self.call())
            .err()
            .unwrap_or_else(|| panic!("this is accepted: {text}"))
    }

    /// Each thread's word, and the report. Any finding counts as a fault.
    pub fn run(self, body: &str) -> Result<(Vec<u32>, Report), Cause> {
        let mut findings = Vec::new();
        let ended = self.run_finding(body, &mut findings);
        findings.into_iter().next().map_or(ended, |finding| Err(finding.cause))
    }

    pub fn findings(self, body: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.run_finding(body, &mut findings).unwrap_or_else(|cause| panic!("{cause:?}: {body}"));
        findings
    }

    fn run_finding(self, body: &str, findings: &mut Vec<Finding>) -> Result<(Vec<u32>, Report), Cause> {
        let prepared = prepare(&module(body), &Machine::built_in(self.machine).unwrap(), self.call());
        let (prepared, mut memory) = prepared.unwrap_or_else(|error| panic!("{error}: {body}"));
        let mut launch = Launch::new([self.blocks, 1, 1]);
        launch.max_instructions = 1_000_000;
        launch.findings = self.sanitize.then_some(findings);
        launch.model = Some(&Timing);
        let report = prepared.run(&mut memory, launch).map_err(|fault| fault.cause)?;
        let words = prepared.buffers(&memory).flat_map(|bytes| bytes.chunks(4)).map(bytemuck::pod_read_unaligned);
        Ok((words.take((self.blocks * self.threads) as usize).collect(), report))
    }

    pub fn gives(self, body: &str, expected: impl Fn(u32) -> u32) -> Report {
        let (words, report) = self.run(body).unwrap_or_else(|cause| panic!("{cause:?}: {body}"));
        assert_eq!(words, Vec::from_iter((0..self.blocks * self.threads).map(expected)), "{body}");
        report
    }

    pub fn fault(self, body: &str) -> Cause {
        self.run(body).err().unwrap_or_else(|| panic!("this does not fail: {body}"))
    }
}
