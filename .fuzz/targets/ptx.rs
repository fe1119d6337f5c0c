//! PTX: its first kernel is loaded and simulated, on a machine and with a sanitizer that the text's length picks.
#![no_main]

mod words;

use heddle_cuda::ptx::{Argument, Bytes, Call, Module};
use heddle_gpu_sim::{DeviceMemory, Launch, MODELS, Machine};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    words::mutate(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (Ok(module), Some(mut call)) = (Module::parse(text), first_kernel(text)) else { return };
    call.shared_bytes = 1024;
    let machine = Machine::built_in(["h100", "h100", "g80", "fermi", "mi210"][text.len() % 5]).unwrap();
    let mut memory = DeviceMemory::default();
    let Ok(prepared) = module.load(&machine).prepare(&mut memory, call) else { return };
    let mut findings = Vec::new();
    let mut launch = Launch::new([2, 1, 1]);
    (launch.max_instructions, launch.model) = (3_000, MODELS.get(text.len() / 10 % 4).copied());
    launch.findings = text.len().is_multiple_of(2).then_some(&mut findings);
    launch.printer = Some(&|_| {});
    _ = prepared.run(&mut memory, launch);
});

/// A call that is likely to fit: a buffer for each 64-bit integer, and a small number for the rest.
fn first_kernel(text: &str) -> Option<Call> {
    let (name, rest) = text.split_once(".entry")?.1.split_once('(')?;
    let argument = |param: &str| match () {
        _ if param.contains(".f32") => Argument::Float { bits: 2f32.to_bits().into(), bytes: 4 },
        _ if param.contains(".f64") => Argument::Float { bits: 2f64.to_bits(), bytes: 8 },
        _ if param.contains("64 ") => Argument::Buffer(Bytes::from(&[3, 0, 0, 0].repeat(2048)[..])),
        _ => Argument::Integer { bits: 40, bytes: 4 },
    };
    let mut call = Call::new(name.trim(), [40, 1, 1]);
    call.arguments = rest.split_once(')')?.0.split(".param").skip(1).map(argument).collect();
    Some(call)
}
