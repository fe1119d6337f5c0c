//! Modules, names and arguments that are refused, and what the refusal says.

use heddle_cuda::ptx::{Argument, Bytes, Call, ErrorKind, Module};
use heddle_gpu_sim::{DeviceMemory, Launch, Machine};
use proptest::prelude::*;

use crate::support::{Setup, WARP, module, prepare};

#[test]
fn what_is_unsupported_or_wrong_is_named_with_its_line() {
    let cases = [
        ("txq.width.b32 %r0, [%d0];", ErrorKind::Unsupported, "a query of a texture"),
        ("tex.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%d0, {%r4}];", ErrorKind::Syntax, "2 elements"),
        (
            "mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32 {%r0, %r1}, {%r2}, {%r3}, {%r0, %r1};",
            ErrorKind::Unsupported,
            "`mma.sync",
        ),
        ("add.sat.u32 %r0, 1, 2;", ErrorKind::Unsupported, "`.sat`"),
        ("ld.shared::cluster.u32 %r0, [%r1];", ErrorKind::Unsupported, "`.shared::cluster`"),
        ("mov.u32 %r0, %pm0;", ErrorKind::Unsupported, "`%pm0`"),
        (
            "add.sat.u32 %r0, 1, 2; mov.u32 %r0, %clusterid.x;",
            ErrorKind::Unsupported,
            "a cluster of blocks (`this_cluster`)",
        ),
        ("call (%d0), elsewhere, (%d1);", ErrorKind::Unsupported, "`elsewhere`"),
        ("add.u32 %r0, %r8, 1;", ErrorKind::Syntax, "`%r8` is not declared"),
        ("add.u32 %r0, %d0, 1;", ErrorKind::Syntax, "`%d0` is of 64 bits"),
        ("add.u32 %r0, 1;", ErrorKind::Syntax, "takes 3 operands"),
        ("bra NOWHERE;", ErrorKind::Syntax, "no label `NOWHERE`"),
        ("add.u32 %r0, 1 2;", ErrorKind::Syntax, "cannot read `add.u32 %r0, 1 2;`"),
        ("mov.u32 %r0, 1 / (2 - 2);", ErrorKind::Syntax, "`1 / (2 - 2)` divides by zero"),
        ("mov.f32 %r0, 1.5 + 2;", ErrorKind::Syntax, "mixes an integer with a float"),
        ("mov.u32 %r0, (1 ? 2);", ErrorKind::Syntax, "do not match"),
        ("mov.u32 %r0, ((1);", ErrorKind::Syntax, "do not match"),
        (".global .u32 g[2] = {1 2};", ErrorKind::Syntax, "cannot read"),
        (".reg .v2 .u32 %v; ld.v4.u32 %v, [%out];", ErrorKind::Syntax, "moves 4 elements, and has 2"),
        (".reg .v2 .u32 %v; mov.u32 %r0, %v.z;", ErrorKind::Syntax, "`%v.z` is not declared"),
        ("vshr.u32.u32.u32.wrap %r0, %r1.b0, 1;", ErrorKind::Unsupported, "`%r1.b0`"),
        ("cp.async.ca.shared.global [%r0], [%out], 8, 9;", ErrorKind::Syntax, "cannot read 9"),
        ("mov.u32 %r0, 0x10000000000000000;", ErrorKind::Syntax, "no number"),
    ];
    for (body, kind, words) in cases {
        let error =
            WARP.refusal(&module(&format!(".extern .func (.param .b64 r) elsewhere(.param .b64 n); ---\n\n{body}")));
        assert!(
            error.kind == kind && error.message.contains(words) && error.place.as_ref().unwrap().line == 3,
            "{error:?}"
        );
    }
    assert!(Setup { machine: "mi210", ..WARP }.refusal(&module("bar.warp.sync -1;")).message.contains("64 lanes"));
    assert!(WARP.refusal(&module(".shared .b8 s[300000]; st.u8 [s], 1;")).message.contains("300000 bytes of shared"));
    WARP.gives(".entry other() { .reg .b32 r; suld.b.1d.b32.trap {r}, [surface, {r}]; } ---", |_| 0);
}

#[test]
fn a_kernel_is_found_by_any_name_that_is_its_alone() {
    let names = ["_ZN3lib3sumILi4EEEvv", "_ZN3lib3sumILi8EEEvv", "_Z4scanv", "plain"];
    let module =
        Module::parse(&names.iter().fold(".version 8.0".to_owned(), |all, name| format!("{all} .entry {name}() {{}}")))
            .unwrap();
    let found = |name| {
        module
            .load(&Machine::default())
            .prepare(&mut DeviceMemory::default(), Call::new(name, [1; 3]))
            .map(|prepared| prepared.simulator().kernel().name.clone())
    };
    for (name, plain) in
        [("sum<8>", "lib::sum<8>"), (names[0], "lib::sum<4>"), ("scan", "scan"), ("scan()", "scan"), ("plain", "plain")]
    {
        assert_eq!(found(name).as_deref(), Ok(plain));
    }
    assert_eq!(found("sum").unwrap_err().message, "`sum` could be any of `lib::sum<4>`, `lib::sum<8>`");
}

#[test]
fn a_template_argument_needs_no_type() {
    // As g++ mangles `k<256u>()`, `k<128ul>()`, `k<(short)-3>()`, `k<true>()` and `k<unsigned>(const float *)`.
    let names = ["_Z1kILj256EEvv", "_Z1kILm128EEvv", "_Z1kILsn3EEvv", "_Z1kILb1EEvv", "_Z1kIjEvPKf"];
    let module = Module::parse(&format!(".version 8.0 .entry {}() {{}}", names.join("() {} .entry "))).unwrap();
    let found = |name| {
        module
            .load(&Machine::default())
            .prepare(&mut DeviceMemory::default(), Call::new(name, [1; 3]))
            .unwrap()
            .simulator()
            .kernel()
            .name
            .clone()
    };
    let written = ["k<256>", "k<0x80>", "k<-3>", "k<1>", "k<unsigned>(const float *)"];
    assert_eq!(written.map(found), names.map(found));
    assert!(module.has_kernel("k<256U>") && !module.has_kernel("k<25>"));
}

#[test]
fn an_argument_must_fit_its_parameter() {
    let module = Module::parse(".version 8.0 .entry k(.param .u32 n) .maxntid 64 {}").unwrap();
    let refusal = |threads, argument: Option<Argument>| {
        let mut call = Call::new("k", [threads, 1, 1]);
        call.arguments.extend(argument);
        module
            .load(&Machine::default())
            .prepare(&mut DeviceMemory::default(), call)
            .err()
            .map(|error| error.message)
            .unwrap_or_default()
    };
    let word = Argument::Integer { bits: 1, bytes: 4 };
    assert_eq!(refusal(64, Some(word.clone())), "");
    assert!(refusal(65, Some(word)).contains("at most 64"));
    assert!(refusal(1, None).contains("takes 1 argument"));
    assert!(refusal(1, Some(Argument::Float { bits: 0, bytes: 4 })).ends_with("is given a float of 32 bits"));
    assert!(refusal(1, Some(Argument::Buffer(Bytes::zeroed(4)))).ends_with("is given a buffer"));
    assert!(refusal(1, Some(Argument::Address(0))).ends_with("is given an address"));
}

const NAMES: &str = "add sub mul mad madc div min fma rcp selp slct set setp mov cvt cvta isspacep ld st atom red shl bfe prmt lop3 \
    shfl vote match redux bar barrier activemask call bra brx ret membar testp copysign popc dp4a vshr neg";
const MODIFIERS: &str = "pred b8 s8 b16 s16 f16 f16x2 b32 b32 u32 u32 s32 f32 b64 u64 f64 lo hi wide cc rn rzi ftz sat eq ltu and add cas \
    v2 v4 v8 pack shared local global param sync warp red popc idx any ballot";
const OPERANDS: &str = "%p0 !%p1 %h0 %r0 %r0 %r1 %t %d0 %out 0 -1 1.5 _ s f out %tid.x [%own] [s+4] [out] [0] {%r0,%r1} %r0|%p0 %p0|%p1 (%r0) (%p0) () L %v %v.y s[%r0] %r0+1 (1+2)";

fn words(all: &'static str, most: usize) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(all.split(' ').collect::<Vec<_>>()), 0..=most)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_instruction_is_refused_at_its_line_or_runs_to_an_end(
        name in prop::sample::select(NAMES.split(' ').collect::<Vec<_>>()), modifiers in words(MODIFIERS, 3), operands in words(OPERANDS, 4),
    ) {
        let instruction = format!("{} {};", [&[name], &modifiers[..]].concat().join("."), operands.join(", "));
        let text = module(&format!(".shared .b8 s[64]; .func (.reg .b32 r) f(.param .b32 a) {{}} --- .reg .v2 .b32 %v;\n{instruction} L:"));
        let mut call = Call::new("k", [3, 1, 1]);
        call.arguments = vec![Argument::Buffer(Bytes::zeroed(64))];
        let mut findings = Vec::new();
        let mut launch = Launch::new([1; 3]);
        launch.findings = Some(&mut findings);
        match prepare(&text, &Machine::default(), call) {
            Err(error) => prop_assert_eq!(error.place.map(|place| place.line), Some(2)),
            Ok((prepared, mut memory)) => match prepared.run(&mut memory, launch) {
                Ok(report) => prop_assert!(report.totals.warp_instructions > 5),
                Err(fault) => prop_assert!(fault.place.is_some()),
            },
        }
    }
}
