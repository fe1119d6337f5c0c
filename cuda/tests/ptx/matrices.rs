//! The tensor cores against plain sums of products. Where a layout is not opaque, it is written out from the PTX ISA.

use heddle_cuda::ptx::{Argument, Call};
use heddle_gpu_sim::formula::{Format, Round};
use heddle_gpu_sim::{Launch, Machine};

use crate::support::{Setup, WARP, prepare};

/// Small whole numbers, so that every type holds them and their sums exactly.
fn entry(matrix: usize, row: usize, column: usize) -> i32 {
    ((row * 5 + column * column * 3 + row * column + matrix) % 7) as i32 - 3
}

fn product(row: usize, column: usize, depth: usize) -> i32 {
    (0..depth).map(|k| entry(0, row, k) * entry(1, k, column)).sum::<i32>() + entry(2, row, column)
}

fn encoded(ty: &str, values: impl Iterator<Item = i32>) -> Vec<u8> {
    let one = |value: i32| match ty {
        "f16" => (Format::Half.narrow(value.into(), Round::Nearest) as u16).to_le_bytes().to_vec(),
        "bf16" => (value as f32).to_le_bytes()[2..].to_vec(),
        "f32" | "tf32" => (value as f32).to_le_bytes().to_vec(),
        "f64" => f64::from(value).to_le_bytes().to_vec(),
        "s8" => vec![value as u8],
        _ => value.to_le_bytes().to_vec(),
    };
    values.flat_map(one).collect()
}

/// What one warp leaves in the last of the buffers `%a`, `%b` and `%c`.
fn run(body: &str, buffers: [Vec<u8>; 3]) -> Vec<u8> {
    let text = format!(
        ".version 8.0 .entry k(.param .u64 a, .param .u64 b, .param .u64 c) {{ .reg .b64 %a, %b, %c, %X<8>, %Y<8>, %Z<8>;
         .reg .b32 %x<8>, %y<8>, %z<8>; ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %c, [c]; {body} }}"
    );
    let mut call = Call::new("k", [32, 1, 1]);
    call.arguments.extend(buffers.map(|bytes| Argument::Buffer(bytes[..].into())));
    let (prepared, mut memory) =
        prepare(&text, &Machine::default(), call).unwrap_or_else(|error| panic!("{error}: {body}"));
    prepared.run(&mut memory, Launch::new([1; 3])).unwrap_or_else(|fault| panic!("{fault}: {body}"));
    prepared.into_buffers(&mut memory)[2].to_vec()
}

fn registers(name: &str, count: usize) -> String {
    format!("{{{}}}", (0..count).map(|number| format!("%{name}{number}")).collect::<Vec<_>>().join(", "))
}

#[test]
fn wmma_multiplies_in_every_layout() {
    let cases = [
        ([16, 16, 16], "f16", "f32", [8, 8, 8]),
        ([16, 16, 16], "f16", "f16", [8, 8, 4]),
        ([32, 8, 16], "bf16", "f32", [8, 2, 8]),
        ([8, 32, 16], "s8", "s32", [1, 4, 8]),
        ([16, 16, 8], "tf32", "f32", [4, 4, 8]),
        ([8, 8, 4], "f64", "f64", [1, 1, 2]),
    ];
    for ([m, n, k], factor, sum, counts) in cases {
        for [of_a, of_b, of_c] in [["row", "col", "row"], ["col", "row", "col"]] {
            let names = if factor == "f64" { ["X", "Y", "Z"] } else { ["x", "y", "z"] };
            let [x, y, z] = [0, 1, 2].map(|at| registers(names[at], counts[at]));
            let shape = format!("m{m}n{n}k{k}");
            let types = if factor == "f16" { format!("{sum}.{sum}") } else { format!("{sum}.{factor}.{factor}.{sum}") };
            let stride = if of_a == "row" { k } else { m };
            let body = format!(
                "wmma.load.a.sync.aligned.{of_a}.{shape}.{factor} {x}, [%a], {stride};
                 wmma.load.b.sync.aligned.{of_b}.{shape}.global.{factor} {y}, [%b];
                 wmma.load.c.sync.aligned.{of_c}.{shape}.{sum} {z}, [%c];
                 wmma.mma.sync.aligned.{of_a}.{of_b}.{shape}.{types} {z}, {x}, {y}, {z};
                 wmma.store.d.sync.aligned.{of_c}.{shape}.{sum} [%c], {z};"
            );
            let laid = |ty, layout, [rows, columns]: [usize; 2], value: &dyn Fn(usize, usize) -> i32| {
                let at = |at: usize| {
                    if layout == "row" { value(at / columns, at % columns) } else { value(at % rows, at / rows) }
                };
                encoded(ty, (0..rows * columns).map(at))
            };
            let matrices = [(0, factor, of_a, [m, k]), (1, factor, of_b, [k, n]), (2, sum, of_c, [m, n])];
            let buffers = matrices
                .map(|(matrix, ty, layout, size)| laid(ty, layout, size, &|row, column| entry(matrix, row, column)));
            assert_eq!(run(&body, buffers), laid(sum, of_c, [m, n], &|row, column| product(row, column, k)), "{body}");
        }
    }
}

#[test]
fn mma_has_the_layout_of_the_manual() {
    let each = |ty, count: usize, value: &dyn Fn(usize, usize, usize) -> i32| {
        encoded(ty, (0..32 * count).map(|at| value(at / count / 4, at / count % 4, at % count)))
    };
    let a = each("f16", 8, &|group, thread, i| entry(0, group + 8 * (i / 2 % 2), 2 * thread + i % 2 + 8 * (i / 4)));
    let b = each("f16", 4, &|group, thread, i| entry(1, 2 * thread + i % 2 + 8 * (i / 2), group));
    let c = each("f32", 4, &|group, thread, i| entry(2, group + 8 * (i / 2), 2 * thread + i % 2));
    let d = each("f32", 4, &|group, thread, i| product(group + 8 * (i / 2), 2 * thread + i % 2, 16));
    let [x, y, z] = [("x", 4), ("y", 2), ("z", 4)].map(|(name, count)| registers(name, count));
    let body = format!(
        "mad.wide.u32 %a, %laneid, 16, %a; mad.wide.u32 %b, %laneid, 8, %b; mad.wide.u32 %c, %laneid, 16, %c;
         ld.v4.b32 {x}, [%a]; ld.v2.b32 {y}, [%b]; ld.v4.b32 {z}, [%c];
         mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {z}, {x}, {y}, {z}; st.v4.b32 [%c], {z};"
    );
    assert_eq!(run(&body, [a, b, c]), d);
}

#[test]
fn ldmatrix_takes_a_row_from_each_lane() {
    // Each element is its own position, and the rows are given backwards.
    let body = |form: &str| {
        format!(
            ".shared .align 16 .u16 s[128]; shl.b32 %r2, %t, 2; L: st.shared.u16 s[%r2], %r2; add.u32 %r2, %r2, 1;
             and.b32 %r3, %r2, 3; setp.ne.u32 %p0, %r3, 0; @%p0 bra L; bar.warp.sync -1; sub.u32 %r2, 15, %t;
             mad.lo.u32 %r2, %r2, 16, s; ldmatrix.sync.aligned.m8n8.x2{form}.shared.b16 {{%r3, %r0}}, [%r2];"
        )
    };
    let element = |row: u32, column: u32| 8 * (7 - row) + column;
    let checked = Setup { sanitize: true, ..WARP };
    checked.gives(&body(""), |lane| element(lane / 4, lane % 4 * 2 + 1) << 16 | element(lane / 4, lane % 4 * 2));
    checked.gives(&body(".trans"), |lane| element(lane % 4 * 2 + 1, lane / 4) << 16 | element(lane % 4 * 2, lane / 4));
}
