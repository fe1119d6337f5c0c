//! Where `mul` and `add` are fused. Each verdict is that of `ptxas` 12.6 for `sm_80`, read from its code.

use crate::support::{Setup, WARP};

const ONE: Setup = Setup { threads: 1, ..WARP };

/// The square of `a` is `c` and 2^-24, which rounding loses. `K` is the literal of `a`.
const START: &str =
    ".reg .f32 a, b, c, n, t, u; st.v2.u32 [%out+8], {0x3f800800, 0x3f801000}; ld.v2.f32 {a, c}, [%out+8];
    ld.f32 b, [%out+8]; neg.f32 n, c; setp.eq.u32 %p0, %t, 0;";
const LOST: f32 = 1.0 / (1 << 24) as f32;
const BRANCH: &str = "@%p0 bra L; st.f32 [%out+16], c; L:";

fn check(expected: f32, bodies: &[&str]) {
    for body in bodies {
        let (outside, body) = body.split_once("---").unwrap_or(("", body));
        let body = body.replace("BRANCH", BRANCH).replace('K', "0f3F800800");
        ONE.gives(&format!("{outside} --- {START} {body}"), |_| expected.to_bits());
    }
}

#[test]
fn a_product_that_only_sums_use_is_not_rounded() {
    check(
        LOST,
        &[
            "mul.f32 t, a, b; sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; add.f32 %r0, n, t;",
            "mul.f32 a, a, b; mov.f32 b, c; sub.f32 %r0, a, b;",
            "mul.f32 t, a, b; mov.b32 %r1, t; neg.f32 u, %r1; sub.f32 %r0, n, u;",
            "mul.ftz.f32 t, a, b; sub.ftz.sat.f32 %r0, t, c;",
            "mul.f32 t, a, b; add.f32 u, t, a; st.f32 [%out+16], u; sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; bar.sync 0; L: @%p0 sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; mul.f32 u, a, b; sub.f32 %r0, t, u;",
        ],
    );
    check(-LOST, &["mul.f32 t, a, b; sub.f32 %r0, c, t;"]);
}

#[test]
fn any_other_use_or_modifier_rounds_it() {
    check(
        0.0,
        &[
            "mul.rn.f32 t, a, b; sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; sub.rn.f32 %r0, t, c;",
            "mul.ftz.f32 t, a, b; sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; sub.f32 %r0, t, c; st.f32 [%out+16], t;",
            "mul.f32 t, a, b; abs.f32 u, t; sub.f32 %r0, u, c;",
            "mul.f32 t, a, b; sub.f32 %r0, t, t;",
            "mov.f32 t, a; @%p0 mul.f32 t, a, b; sub.f32 %r0, t, c;",
            "mov.f32 u, K; mul.f32 t, u, K; sub.f32 %r0, t, c;",
            ".target sm_80, debug --- mul.f32 t, a, b; sub.f32 %r0, t, c;",
        ],
    );
}

#[test]
fn only_a_product_with_a_fixed_factor_is_fused_across_blocks() {
    let constant = ".const .f32 k = 0f3F800800; --- ld.const.f32 u, [k]; mul.f32 t, a, u; BRANCH sub.f32 %r0, t, c;";
    check(LOST, &["mul.f32 t, a, K; mov.f32 a, c; BRANCH sub.f32 %r0, t, a;", constant]);
    check(
        0.0,
        &[
            "mul.f32 t, a, b; BRANCH sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; div.rn.f32 u, a, c; st.f32 [%out+16], u; sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; @%p0 st.f32 [%out+16], c; sub.f32 %r0, t, c;",
            "mul.f32 t, a, K; @%p0 bra L; mul.f32 t, c, K; L: sub.f32 %r0, t, c;",
            "mul.f32 t, a, b; sub.f32 %r0, t, c; @%p0 bra L; mov.f32 t, a; L: st.f32 [%out+16], t;",
        ],
    );
}

#[test]
fn doubles_and_halves_are_fused_too() {
    let doubles = "st.f64 [%out+8], 0d3FF0000000400000; ld.f64 %d0, [%out+8]; mul.f64 %d1, %d0, %d0;
                   sub.f64 %d1, %d1, 0d3FF0000000800000; cvt.rn.f32.f64 %r0, %d1;";
    ONE.gives(doubles, |_| 2f32.powi(-60).to_bits());
    // Each half is 1 + 2^-6, whose square loses 2^-12.
    let halves = "st.u32 [%own], 0x3c103c10; ld.u32 %r1, [%own]; mov.b32 %r2, 0x3c203c20; mul.f16x2 %r1, %r1, %r1;
                  sub.f16x2 %r0, %r2, %r1;";
    ONE.gives(halves, |_| 0x8c00_8c00);
}

#[test]
fn fusing_changes_no_counter() {
    let totals = |mode| ONE.run(&format!("{START} mul{mode}.f32 a, a, b; sub.f32 %r0, a, c;")).unwrap().1.totals;
    assert_eq!(totals(""), totals(".rn"));
}
