//! The corners of each instruction, with the results that the PTX ISA's pseudocode gives.

use crate::support::{NAN, WARP, check};

#[test]
fn integers_wrap_saturate_and_never_fault() {
    check(&[
        ("add.s32 %r0, 2147483647, 1;", 1 << 31),
        ("add.sat.s32 %r0, 2147483647, 1;", i32::MAX as u32),
        ("sub.sat.s32 %r0, -2147483648, 1;", 1 << 31),
        ("abs.s32 %r0, -2147483648;", 1 << 31),
        ("div.s32 %r0, -7, 2;", -3i32 as u32),
        ("rem.s32 %r0, -7, 2;", u32::MAX),
        ("div.u32 %r0, 7, 0;", u32::MAX),
        ("div.s32 %r0, -2147483648, -1;", 1 << 31),
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        ("mad.hi.u32 %r0, -1, -1, 1;", u32::MAX),
        ("mul.wide.s16 %r0, -2, 300;", -600i32 as u32),
        ("mul24.hi.u32 %r0, 0x1800000, 0x000200;", 0x1_0000),
        ("min.s16 %h0, -1, 1; cvt.u32.u16 %r0, %h0;", 0xffff),
        ("add.u16 %h0, 0xffff, 2; cvt.u32.u16 %r0, %h0;", 1),
        ("max.relu.s32 %r0, -4, -9;", 0),
        ("dp2a.hi.s32.u32 %r0, 0xffff0002, 0x0503ffff, 100;", 101),
        ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 2;", 2),
        ("add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 7, 0;", 8),
    ]);
}

#[test]
fn shifts_and_fields() {
    check(&[
        ("shl.b32 %r0, 1, 32;", 0),
        ("shr.s32 %r0, -8, 100;", u32::MAX),
        ("shr.u64 %d0, -1, 64; cvt.u32.u64 %r0, %d0;", 0),
        ("shr.s16 %h0, -8, 1; cvt.u32.u16 %r0, %h0;", 0xfffc),
        ("shf.r.clamp.b32 %r0, 1, 2, 40;", 2),
        ("shf.l.wrap.b32 %r0, 0x80000000, 2, 33;", 5),
        ("bfe.s32 %r0, 0xa0, 4, 4;", -6i32 as u32),
        ("bfe.s32 %r0, 0x80000000, 40, 4;", u32::MAX),
        ("bfe.u32 %r0, 0xf0000000, 28, 200;", 15),
        ("bfe.s32 %r0, -1, 3, 0;", 0),
        ("bfi.b32 %r0, 0xff, 0x1000, 28, 8;", 0xf000_1000),
        ("bfind.s32 %r0, -5;", 2),
        ("bfind.shiftamt.u32 %r0, 0;", u32::MAX),
        ("bfind.shiftamt.u64 %r0, 1;", 63),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, 1;", 3),
        ("fns.b32 %r0, 0xaaaaaaaa, 2, -1;", 1),
        ("bmsk.wrap.b32 %r0, 1, 2;", 6),
        ("szext.clamp.s32 %r0, 0x0c, 4;", -4i32 as u32),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740;", 0xff77_4480),
        ("prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1;", 0x6677_0011),
        ("cnot.b32 %r0, 0;", 1),
        ("mov.b64 %d0, {1, 2}; mov.b64 {_, %r1}, %d0; mov.b32 {%h0, %h1}, %r1; mov.b32 %r0, {%h1, %h0};", 0x2_0000),
        ("mov.u32 %r0, 010; add.u32 %r0, %r0, 0b11U;", 11),
    ]);
}

#[test]
fn floats_round_flush_and_saturate() {
    check(&[
        ("add.rp.f32 %r0, 1.0, 0f00000001;", 0x3f80_0001),
        ("sub.rm.f32 %r0, 1.0, 1.0;", 1 << 31),
        ("mul.rz.f32 %r0, 0f7F7FFFFF, 2.0;", 0x7f7f_ffff),
        ("mul.ftz.f32 %r0, 0f00800000, -0.5;", 1 << 31),
        ("add.sat.f32 %r0, 0.75, 0.5;", 1f32.to_bits()),
        ("add.sat.f32 %r0, NAN, 0.5;", 0),
        ("div.rp.f64 %d0, 1.0, 3.0; cvt.u32.u64 %r0, %d0;", 0x5555_5556),
        ("fma.rz.f64 %d0, 0d3FF0000000000001, 0d3FF0000000000001, 0d8000000000000000; cvt.u32.u64 %r0, %d0;", 2),
        ("div.approx.f32 %r0, 1e30, 0f7F000000;", 0),
        ("rcp.approx.ftz.f64 %d0, 3.0; cvt.u32.u64 %r0, %d0;", 0),
        ("ex2.approx.f32 %r0, 3.0;", 8f32.to_bits()),
        ("min.f32 %r0, NAN, 2.0;", 2f32.to_bits()),
        ("min.f32 %r0, 0.0, -0.0;", 1 << 31),
        ("max.NaN.f32 %r0, NAN, 2.0;", 0x7fff_ffff),
        ("max.xorsign.abs.f32 %r0, -1.0, 2.0;", (-2f32).to_bits()),
        ("copysign.f32 %r0, -1.0, 2.0;", (-2f32).to_bits()),
        ("mov.b32 %r1, 0x3c004000; fma.rn.relu.f16x2 %r0, %r1, %r1, %r1;", 0x4000_4600),
        ("mov.b16 %h0, 0x3f80; add.bf16 %h0, %h0, %h0; cvt.f32.bf16 %r0, %h0;", 2f32.to_bits()),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.rni.s32.f32 %r0, 2.5;", 2),
        ("cvt.rmi.s32.f32 %r0, -0.5;", u32::MAX),
        ("cvt.rzi.u32.f32 %r0, -3.0;", 0),
        ("cvt.rzi.s32.f32 %r0, NAN;", 0),
        ("cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 1 << 31),
        ("cvt.rzi.s8.f32 %r0, -300.0;", -128i32 as u32),
        ("cvt.rpi.ftz.s32.f32 %r0, 0f00000001;", 0),
        ("cvt.rpi.f32.f32 %r0, -0.5;", 1 << 31),
        ("cvt.sat.u8.s32 %r0, 300;", 255),
        ("mov.u32 %r1, 0x1280; cvt.s32.s8 %r0, %r1;", -128i32 as u32),
        ("mov.u32 %r1, 0x18000; cvt.s16.u32 %r0, %r1;", 0xffff_8000),
        ("mov.u32 %r1, -1; cvt.u64.s32 %d0, %r1; mov.b64 {_, %r0}, %d0;", u32::MAX),
        ("cvt.rp.f32.u64 %r0, 16777217;", 16_777_218f32.to_bits()),
        ("cvt.rz.f32.f64 %r0, 0.1;", 0x3dcc_cccc),
        ("cvt.rn.f16.f32 %h0, 65520.0; cvt.u32.u16 %r0, %h0;", 0x7c00),
        ("cvt.rn.f16x2.f32 %r0, 1.0, -2.0;", 0x3c00_c000),
    ]);
}

#[test]
fn comparisons_know_their_unordered_forms() {
    // Whether each holds of a lesser, an equal, a greater and an unordered operand.
    let table = "eq 0100 ne 1010 lt 1000 le 1100 gt 0010 ge 0110 equ 0101 neu 1011 ltu 1001 leu 1101 gtu 0011 geu 0111 num 1110 nan 0001";
    for case in table.split(' ').collect::<Vec<_>>().chunks(2) {
        for (operand, holds) in ["0.5", "1.0", "2.0", NAN].into_iter().zip(case[1].chars()) {
            for flush in ["", ".ftz"] {
                let body = format!("setp.{}{flush}.f32 %p0, {operand}, 1.0; selp.u32 %r0, 1, 0, %p0;", case[0]);
                check(&[(&body, (holds == '1').into())]);
            }
        }
    }
    check(&[
        ("setp.lt.s16 %p0, -1, 1; selp.u32 %r0, 1, 0, %p0;", 1),
        ("setp.hi.u32 %p0, -1, 1; selp.u32 %r0, 1, 0, %p0;", 1),
        ("setp.gt.and.s32 %p0|%p1, 1, 2, !%p2; @%p1 mov.u32 %r0, 5; @%p0 mov.u32 %r0, 6;", 5),
        ("set.le.f32.s32 %r0, 1, 2;", 1f32.to_bits()),
        ("set.le.u32.f32 %r0, 1.0, 2.0;", u32::MAX),
        ("mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x40004000; set.eq.f16x2.f16x2 %r0, %r1, %r2;", 0x3c00),
        ("slct.u32.f32 %r0, 1, 2, -0.0;", 1),
        ("testp.subnormal.f32 %p0, 0f00000001; selp.u32 %r0, 1, 0, %p0;", 1),
    ]);
}

/// `ptxas` 12.6 folds these so, or makes code that does so, and the hardware tests of vosen/ptx_tests agree.
#[test]
fn the_hardware_wins_where_the_pseudocode_differs_or_is_silent() {
    check(&[
        ("sub.cc.u32 %r1, 5, 3; addc.u32 %r0, 0, 0;", 1),
        ("sub.cc.u32 %r1, 3, 5; addc.u32 %r0, 0, 0;", 0),
        ("sub.cc.u64 %d0, 3, 0; madc.lo.u32 %r0, 2, 3, 4;", 11),
        ("add.cc.u32 %r1, -1, 1; subc.u32 %r0, 10, 3;", 7),
        ("mad.lo.cc.u32 %r1, 1, 1, 1; subc.cc.u32 %r1, 3, 3; subc.u32 %r0, 10, 3;", 6),
        ("rem.u32 %r0, 7, 0;", u32::MAX),
        ("rem.s64 %d0, 7, 0; cvt.u32.u64 %r0, %d0;", u32::MAX),
        ("mov.u32 %r1, 256; bfe.u64 %d0, 0xff, %r1, 8; cvt.u32.u64 %r0, %d0;", 0),
        ("mov.u32 %r1, 256; bfe.s64 %d0, 0xf0, 4, %r1; cvt.u32.u64 %r0, %d0;", 15),
        ("mov.u32 %r1, 256; bfe.u32 %r0, 0xff, %r1, 8;", 0xff),
        ("mov.u32 %r1, 256; bfi.b64 %d0, 0xff, 0, %r1, 8; cvt.u32.u64 %r0, %d0;", 0),
        ("mov.u32 %r1, 257; bfi.b64 %d0, 0xff, 0, 4, %r1; cvt.u32.u64 %r0, %d0;", 0xff0),
        ("mov.u32 %r1, 257; bfi.b32 %r0, 0xff, 0, 4, %r1;", 0x10),
        ("cvt.rp.ftz.f16.f32 %h0, 0f00000001; cvt.u32.u16 %r0, %h0;", 1),
        ("cvt.rp.ftz.bf16.f32 %h0, 0f00000001; cvt.u32.u16 %r0, %h0;", 0),
    ]);
}

#[test]
fn a_result_is_flushed_if_it_is_tiny_at_full_precision() {
    check(&[
        ("mul.rn.ftz.f32 %r0, 0f00800000, 0f3F7FFFFF;", 0),
        ("mul.rn.ftz.f32 %r0, 0f80800000, 0f3F7FFFFF;", 1 << 31),
        ("mul.rn.f32 %r0, 0f00800000, 0f3F7FFFFF;", 0x80_0000),
        ("mul.rn.ftz.f32 %r0, 0f00800001, 0f3F7FFFFE;", 0x80_0000),
        ("div.rp.ftz.f32 %r0, 0f00800000, 0f3F800001;", 0),
        ("rcp.rp.ftz.f32 %r0, 0f7E800001;", 0),
        ("cvt.rn.ftz.f32.f64 %r0, 0d380FFFFFE0000000;", 0),
        ("cvt.rn.ftz.f32.f64 %r0, 0d380FFFFFFFFFFFFF;", 0x80_0000),
        ("cvt.rp.ftz.f32.f64 %r0, 0d380FFFFFE0000000;", 0),
        ("cvt.rp.ftz.f32.f64 %r0, 0d380FFFFFE0000001;", 0x80_0000),
    ]);
}

#[test]
fn packed_bytes() {
    check(&[
        ("cvt.pack.sat.u8.s32.b32 %r0, -1, 300, 0x11223344;", 0x3344_00ff),
        ("cvt.pack.sat.s4.s32.b32 %r0, -9, 9, 0x11223344;", 0x2233_4487),
        ("cvt.pack.sat.s16.s32 %r0, -1, 70000;", 0xffff_7fff),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, 1.0, -1e9; cvt.u32.u16 %r0, %h0;", 0x38fe),
        ("cvt.rn.satfinite.relu.e5m2x2.f32 %h0, NAN, -1.0; cvt.u32.u16 %r0, %h0;", 0x7f00),
        ("mov.b32 %r1, 0x7c008000; cvt.rn.satfinite.e5m2x2.f16x2 %h0, %r1; cvt.u32.u16 %r0, %h0;", 0x7b80),
        ("mov.b16 %h0, 0x7e01; cvt.rn.f16x2.e4m3x2 %r0, %h0;", 0x5f00_1800),
        ("vshr.u32.s32.u32.sat.clamp.add %r0, -8, 1, 5;", 5),
        ("vshr.s32.s32.u32.wrap %r0, -8, 33;", -4i32 as u32),
    ]);
}

#[test]
fn a_vector_register_is_a_whole_and_its_elements() {
    let four = ".reg .v4 .u32 %v; mov.v4.u32 %v, {1, 2, 3, 4};";
    let swap = ".func (.reg .v2 .u16 b) swap(.reg .v2 .u16 a) { mov.v2.u16 b, {a.y, a.x}; } ---";
    check(&[
        (&format!("{four} mad.lo.u32 %r0, %v.w, 10, %v.g;"), 42),
        (&format!("{four} mov.v4.u32 {{%v.y, %v.x, _, _}}, %v; mad.lo.u32 %r0, %v.x, 10, %v.y;"), 21),
        (
            &format!(
                "{four} st.v4.u32 [%out+16], %v; .reg .v2 .u32 %w<2>; ld.v2.u32 %w1, [%out+24]; mov.u32 %r0, %w1.y;"
            ),
            4,
        ),
        (&format!("{swap} .reg .v2 .u16 %v; mov.b32 %v, 0x10002; call (%v), swap, (%v); mov.b32 %r0, %v;"), 0x2_0001),
        (".reg .v4 .u32 %v; mov.v4.u32 %v, %ntid; add.u32 %r0, %v.z, %v.w;", 1),
        (
            "st.v4.u64 [%out+32], {1, 2, 3, 4}; mov.u64 %d0, %out; ld.v4.u64 {%d0, _, _, %d1}, [%d0+32]; cvt.u32.u64 %r0, %d1;",
            4,
        ),
    ]);
}

#[test]
fn each_lane_has_its_own_operands() {
    WARP.gives("sub.s32 %r1, %t, 16; div.s32 %r0, 1000, %r1;", |t| {
        1000i32.checked_div(t as i32 - 16).unwrap_or(-1) as u32
    });
    WARP.gives("shl.b32 %r1, %t, 1; shl.b32 %r0, 3, %r1;", |t| 3u32.checked_shl(2 * t).unwrap_or(0));
    WARP.gives("mov.u32 %r0, %lanemask_le; xor.b32 %r0, %r0, %lanemask_ge;", |t| !(1 << t));
}

#[test]
fn branches_and_calls() {
    let table = "T: .branchtargets A, B, C; rem.u32 %r1, %t, 3; brx.idx %r1, T; A: add.u32 %r0, %r0, 1; B: add.u32 %r0, %r0, 10; C:";
    WARP.gives(table, |t| [11, 10, 0][t as usize % 3]);
    // A label is known only in its own braces, as inline assembly needs.
    WARP.gives("{ bra L; add.u32 %r0, %r0, 1; L: } add.u32 %r0, %r0, 2; { bra L; add.u32 %r0, %r0, 4; L: }", |_| 2);
    let sum =
        ".func (.reg .b32 s) sum(.reg .b32 n) { .reg .pred p; .reg .b32 m; mov.u32 s, 0; setp.eq.u32 p, n, 0; @p ret;
               sub.u32 m, n, 1; call (s), sum, (m); add.u32 s, s, n; } ---";
    WARP.gives(&format!("{sum} call (%r0), sum, (%t);"), |t| t * (t + 1) / 2);
    assert_eq!(WARP.fault(&format!("{sum} call (%r0), sum, (-1);")), heddle_gpu_sim::Cause::TooDeep);
}
