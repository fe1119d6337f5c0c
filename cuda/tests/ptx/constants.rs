//! Constant expressions, with the values that `ptxas` 12.6 gives them.

use crate::support::{Setup, WARP, check, module};

const TOP: i64 = i64::MAX;

#[test]
fn integers_are_signed_or_unsigned_as_ptxas_has_them() {
    let cases = [
        ("2+3*4", 14),
        ("(2 + 3) * 4", 20),
        ("10-3-2", 5),
        ("- -5", 5),
        ("-7/2", -3),
        ("-7/2U", TOP - 3),
        ("7%-3", 7),
        ("7 % 3", 1),
        ("1<<33", 1 << 33),
        ("1<<65", 2),
        ("-8>>1", -4),
        ("-8>>1U", -4),
        ("(.u64)-8>>1", TOP - 3),
        ("0xfffffffffffffff8>>1", TOP - 3),
        ("(.s64)0xfffffffffffffff8>>1", -4),
        ("~8>>1", TOP - 4),
        ("(-8&-1)>>1", -4),
        ("(-8%-1)>>1", TOP - 3),
        ("(1?-8:1U)>>1", -4),
        ("1?2:0?3:4", 2),
        ("1?0?5:6:7", 6),
        ("!5", 0),
        ("-1<0", 1),
        ("-1<0U", 0),
        ("1==1|2", 3),
        ("1&&2", 1),
        ("0||0", 0),
        ("1.5>1.0", 1),
        ("0x1e+2", 32),
        ("WARP_SZ*2", 64),
    ];
    for (expression, value) in cases {
        let as_operand = format!("mov.b64 %d0, {expression};");
        let as_initialiser = format!(".global .s64 g[] = {{1, {expression}, 2}}; --- ld.s64 %d0, [g+8];");
        for start in [as_operand, as_initialiser] {
            check(&[(&format!("{start} setp.eq.s64 %p0, %d0, {value}; selp.u32 %r0, 1, 0, %p0;"), 1)]);
        }
    }
}

#[test]
fn an_expression_may_stand_wherever_a_literal_may() {
    let table = ".global .u32 g[] = {5-1, 3, 2*4, 0xFF00(1000+546)}; .global .u64 p = generic(g)+2*4; ---";
    let twice = ".func (.reg .b32 s) sum(.reg .b32 a, .reg .b32 b) { add.u32 s, a, b; } ---";
    check(&[
        ("mov.f32 %r0, 1.0/3.0;", 0x3eaa_aaab),
        ("mov.f32 %r0, -(1.5+0d4000000000000000);", (-3.5f32).to_bits()),
        ("mov.f64 %d0, 0f3F800000; cvt.u32.u64 %r0, %d0;", 0x3f80_0000),
        ("mov.b32 %r0, {1+1, (3)};", 0x3_0002),
        ("mov.u32 %r1, 5; add.u32 %r0, %r1+2*2, 1;", 10),
        (&format!("{table} ld.u32 %r0, [g];"), 4),
        (&format!("{table} ld.u32 %r0, [g+16-4];"), 6),
        (&format!("{table} ld.u32 %r0, [g+1<<2];"), 3),
        (&format!("{table} ld.u64 %d0, [p]; ld.u32 %r0, [%d0];"), 8),
        (&format!("{table} ld.u32 %r0, g[1+1];"), 8),
        (&format!("{table} mov.u32 %r1, 2; mov.u64 %d0, g[%r1-1]; ld.u32 %r0, [%d0];"), 3),
        (&format!("{twice} call (%r0), sum, ((1+2)*3, (4));"), 13),
    ]);
}

#[test]
fn brackets_may_be_of_any_depth() {
    check(&[(&format!("mov.u32 %r0, {}7{};", "(-".repeat(20_000), ")".repeat(20_000)), 7)]);
}

#[test]
fn the_size_of_a_warp_is_not_folded_wrongly() {
    let wide = Setup { machine: "mi210", ..WARP };
    wide.gives("mov.u32 %r0, WARP_SZ;", |_| 64);
    assert!(wide.refusal(&module("mov.u32 %r0, WARP_SZ - 1;")).message.contains("64 lanes"));
}
