//! A module that is loaded once and launched many times, on memory that outlives each launch.

use heddle_cuda::ptx::{Argument, Bytes, Call, Loaded, Module, Prepared};
use heddle_gpu_sim::{AccessKind, Cause, DeviceMemory, Launch, Machine};

const TEXT: &str = "
.version 8.0 .target sm_80 .address_size 64
.global .u32 total = 100;
.const .u32 scale = 1;
.global .u64 head;
.global .u32 spoilt[1] = {1, 2};

// total += scale * amount, in each thread
.entry count(.param .u32 amount) {
    .reg .b32 %r<2>;
    ld.param.u32 %r0, [amount]; ld.const.u32 %r1, [scale]; mul.lo.u32 %r0, %r0, %r1; red.global.add.u32 [total], %r0;
}
.entry fetch(.param .u64 to) {
    .reg .b32 %r; .reg .b64 %d;
    ld.param.u64 %d, [to]; ld.global.u32 %r, [total]; st.global.u32 [%d], %r;
}
// node->next = head; node->value = value; head = node
.entry push(.param .u64 node, .param .u32 value) {
    .reg .b32 %r; .reg .b64 %d<2>;
    ld.param.u64 %d0, [node]; ld.param.u32 %r, [value]; ld.global.u64 %d1, [head];
    st.global.u64 [%d0], %d1; st.global.u32 [%d0+8], %r; st.global.u64 [head], %d0;
}
// total = the list's values, as decimal digits
.entry walk() {
    .reg .pred %p; .reg .b32 %r<2>; .reg .b64 %d;
    mov.u32 %r0, 0; ld.global.u64 %d, [head];
    L: ld.u32 %r1, [%d+8]; mad.lo.u32 %r0, %r0, 10, %r1; ld.u64 %d, [%d]; setp.ne.u64 %p, %d, 0; @%p bra L;
    st.global.u32 [total], %r0;
}
// *first += 1; if (second) *second *= 10
.entry both(.param .u64 first, .param .u64 second) {
    .reg .pred %p; .reg .b32 %r; .reg .b64 %d;
    ld.param.u64 %d, [first]; ld.global.u32 %r, [%d]; add.u32 %r, %r, 1; st.global.u32 [%d], %r;
    ld.param.u64 %d, [second]; setp.eq.u64 %p, %d, 0; @%p ret;
    ld.global.u32 %r, [%d]; mul.lo.u32 %r, %r, 10; st.global.u32 [%d], %r;
}
// *given.to = given.small + given.table[which], where the table is read through the parameter's address
.entry pick(.param .align 8 .b8 given[24], .param .u32 which) {
    .reg .b32 %r<2>; .reg .b64 %d;
    ld.param.u32 %r0, [which]; mov.u64 %d, given; mad.wide.u32 %d, %r0, 4, %d; ld.param.u32 %r0, [%d+12];
    ld.param.s8 %r1, [given+8]; add.u32 %r0, %r0, %r1; ld.param.u64 %d, [given]; st.global.u32 [%d], %r0;
}
.entry broken(.param .u64 to) { .reg .b32 %r; ld.global.u32 %r, [spoilt]; ld.global.u32 %r, [total]; }";

struct Device {
    loaded: Loaded,
    memory: DeviceMemory,
}

fn word(value: u32) -> Argument {
    Argument::Integer { bits: value.into(), bytes: 4 }
}

fn call(kernel: &str, threads: u32, arguments: &[Argument]) -> Call {
    let mut call = Call::new(kernel, [threads, 1, 1]);
    call.arguments = arguments.to_vec();
    call
}

impl Device {
    fn new() -> Self {
        Self { loaded: Module::parse(TEXT).unwrap().load(&Machine::default()), memory: DeviceMemory::default() }
    }

    fn allocate(&mut self, words: &[u32]) -> u64 {
        self.memory.allocate("words", Bytes::from(bytemuck::cast_slice(words))).unwrap()
    }

    fn words(&self, address: u64, count: usize) -> Vec<u32> {
        self.memory.read(address, 4 * count).unwrap().chunks(4).map(bytemuck::pod_read_unaligned).collect()
    }

    fn total(&mut self) -> u32 {
        bytemuck::pod_read_unaligned(self.loaded.get(&mut self.memory, "total").unwrap())
    }

    fn prepare(&mut self, kernel: &str, threads: u32, arguments: &[Argument]) -> Prepared {
        self.loaded.prepare(&mut self.memory, call(kernel, threads, arguments)).unwrap()
    }

    fn run(&mut self, prepared: &Prepared) -> Result<(), Cause> {
        prepared.run(&mut self.memory, Launch::new([1; 3])).map(drop).map_err(|fault| fault.cause)
    }

    fn launch(&mut self, kernel: &str, threads: u32, arguments: &[Argument]) -> Result<(), Cause> {
        let prepared = self.prepare(kernel, threads, arguments);
        self.run(&prepared)
    }
}

#[test]
fn kernels_share_a_variable_that_lasts_between_launches() {
    let mut device = Device::new();
    let out = device.allocate(&[0, 0]);
    device.launch("count", 3, &[word(2)]).unwrap();
    device.launch("fetch", 1, &[Argument::Address(out)]).unwrap();
    device.loaded.set(&mut device.memory, "scale", &[10]).unwrap();
    device.launch("count", 40, &[word(1)]).unwrap();
    device.launch("fetch", 1, &[Argument::Address(out + 4)]).unwrap();
    assert_eq!(device.words(out, 2), [106, 506]);
    assert_eq!(device.total(), 506);
    // Another copy of the module on the same device has variables of its own.
    device.loaded = Device::new().loaded;
    assert_eq!(device.total(), 100);
}

#[test]
fn one_lowered_kernel_takes_different_scalars() {
    let mut device = Device::new();
    let [once, again] = [5, 700].map(|amount| device.prepare("count", 1, &[word(amount)]));
    assert!(std::ptr::eq(once.simulator(), again.simulator()));
    assert!(!std::ptr::eq(once.simulator(), device.prepare("count", 2, &[word(5)]).simulator()));
    for prepared in [&once, &again, &once] {
        device.run(prepared).unwrap();
    }
    assert_eq!(device.total(), 810);
}

#[test]
fn a_parameter_whose_address_is_taken_is_new_in_each_launch() {
    let mut device = Device::new();
    let out = device.allocate(&[0, 0]);
    let [first, second] = [(0, -3i8, [10, 20, 30], 2), (4, 4, [40, 50, 60], 1)].map(|(offset, small, table, which)| {
        let start = [Argument::Address(out + offset), Argument::Integer { bits: small as u64, bytes: 1 }];
        let given = Argument::Fields(start.into_iter().chain(table.map(word)).collect());
        device.prepare("pick", 1, &[given, word(which)])
    });
    device.run(&first).and_then(|()| device.run(&second)).unwrap();
    assert_eq!(device.words(out, 2), [27, 54]);
}

#[test]
fn a_list_that_launches_built_is_walked_by_another_until_a_node_is_freed() {
    let mut device = Device::new();
    let pair = device.allocate(&[0; 8]);
    let single = device.allocate(&[0; 4]);
    for (node, value) in [(pair + 16, 1), (single, 2), (pair, 3)] {
        device.launch("push", 1, &[Argument::Address(node), word(value)]).unwrap();
    }
    device.launch("walk", 1, &[]).unwrap();
    assert_eq!(device.total(), 321);
    device.memory.free(single).unwrap();
    assert_ne!(device.allocate(&[0; 4]), single);
    assert_eq!(device.launch("walk", 1, &[]), Err(Cause::Freed { address: single + 8, kind: AccessKind::Read }));
}

#[test]
fn pointers_may_alias_point_inside_or_be_null() {
    let mut device = Device::new();
    let words = device.allocate(&[1, 2, 3]);
    let mut both = |first, second| device.launch("both", 1, &[first, second].map(Argument::Address));
    both(words + 4, words + 4).and(both(words + 8, words)).and(both(words, 0)).unwrap();
    let kind = AccessKind::Read;
    assert_eq!(both(words + 12, 0), Err(Cause::Outside { buffer: 0, offset: 12, bytes: 4, size: 12, kind }));
    assert_eq!(both(0, 0), Err(Cause::WildPointer { address: 0, kind }));
    assert_eq!(device.words(words, 3), [11, 30, 4]);
}

#[test]
fn a_refused_call_leaves_nothing_behind() {
    let mut device = Device::new();
    for _ in 0..2 {
        let refused =
            device.loaded.prepare(&mut device.memory, call("broken", 1, &[Argument::Buffer(Bytes::zeroed(4))]));
        assert_eq!(refused.err().unwrap().message, "`spoilt` has too many initial values");
        assert_eq!(device.memory.buffers().count(), 0);
    }
    assert_eq!(device.total(), 100);
    let refusal = device.loaded.set(&mut device.memory, "total", &[0; 5]).unwrap_err();
    assert_eq!(refusal.message, "`total` has 4 bytes, and is given 5");
}

#[test]
fn linking_keeps_one_definition_of_each_name() {
    let module = |linkage| format!(".version 7.0\n.target sm_70\n.address_size 64\n{linkage} .func f() {{ ret; }}\n");
    let link =
        |first, second| Module::link(&(module(first) + &module(second))).map(drop).map_err(|error| error.to_string());
    assert_eq!([link("", ".visible"), link(".weak", ".weak"), link(".visible", ".weak")], [Ok(()), Ok(()), Ok(())]);
    assert_eq!(link(".visible", ".visible"), Err("line 8: `f` is defined in two modules".to_owned()));
}
