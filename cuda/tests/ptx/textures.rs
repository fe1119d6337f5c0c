//! Textures and surfaces, against the formulas of the CUDA programming guide.

use heddle_cuda::ptx::{Argument, Bytes, Call, Edge, Numbers, Texel, Texture};
use heddle_gpu_sim::{Cause, Counters, Launch, Machine, Timing};

use crate::support::{WARP, prepare};

/// Runs a body in a thread for each four words of `inputs`. It finds those in `%a0` to `%a3` and the object in `%object`,
/// and leaves four words from `%r0` on.
fn run(texture: Texture, texels: &[u8], body: &str, inputs: &[[u32; 4]]) -> Result<(Vec<[u32; 4]>, Counters), Cause> {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 object, .param .u64 words) {{
         .reg .b16 %h; .reg .b32 %a<4>, %r<4>; .reg .b64 %object, %own;
         ld.param.u64 %object, [object]; ld.param.u64 %own, [words]; mad.wide.u32 %own, %tid.x, 16, %own;
         ld.v4.u32 {{%a0, %a1, %a2, %a3}}, [%own]; {body} st.v4.u32 [%own], {{%r0, %r1, %r2, %r3}}; }}"
    );
    let mut call = Call::new("k", [inputs.len() as u32, 1, 1]);
    call.arguments.push(Argument::Texture(texels.into(), texture));
    call.arguments.push(Argument::Buffer(Bytes::from(bytemuck::cast_slice::<_, u8>(inputs))));
    let (prepared, mut memory) = prepare(&text, &Machine::default(), call).unwrap();
    let mut findings = Vec::new();
    let mut launch = Launch::new([1; 3]);
    launch.findings = Some(&mut findings);
    launch.model = Some(&Timing);
    let report = prepared.run(&mut memory, launch).map_err(|fault| fault.cause)?;
    assert_eq!(findings, []);
    let words = prepared.buffers(&memory).last().unwrap().chunks(16).map(bytemuck::pod_read_unaligned).collect();
    Ok((words, report.totals))
}

fn sample(texture: Texture, texels: &[u8], form: &str, coordinates: &str, inputs: &[[u32; 4]]) -> Vec<[u32; 4]> {
    run(texture, texels, &format!("{form} {{%r0, %r1, %r2, %r3}}, [%object, {{{coordinates}}}];"), inputs).unwrap().0
}

/// Each texel is the square of its position.
fn squares(extents: [u32; 3]) -> (Texture, Vec<u8>) {
    let texels = (0..extents.iter().product()).flat_map(|position: u32| (position.pow(2) as f32).to_le_bytes());
    (Texture::new(Texel::new(Numbers::Float, 32, 1).unwrap(), extents), texels.collect())
}

fn bits(values: [f32; 4]) -> [u32; 4] {
    values.map(f32::to_bits)
}

fn firsts(words: Vec<[u32; 4]>) -> Vec<f32> {
    words.into_iter().map(|words| f32::from_bits(words[0])).collect()
}

/// The sample of `squares` at some coordinates, an axis at a time from the last.
fn expected(texture: &Texture, coordinates: &[f32], outer: i64) -> f64 {
    let Some((&coordinate, inner)) = coordinates.split_last() else { return outer.pow(2) as f64 };
    let extent = i64::from(texture.extents[inner.len()]);
    let texel = |index: i64| {
        let twice = index.rem_euclid(2 * extent);
        let index = match texture.edges[inner.len()] {
            Edge::Border if !(0..extent).contains(&index) => return f32::from_bits(texture.border[0]).into(),
            Edge::Wrap if texture.is_normalised => index.rem_euclid(extent),
            Edge::Mirror if texture.is_normalised => twice.min(2 * extent - 1 - twice),
            _ => index.clamp(0, extent - 1),
        };
        expected(texture, inner, outer * extent + index)
    };
    let x = f64::from(coordinate) * if texture.is_normalised { extent as f64 } else { 1.0 };
    if !texture.is_filtered {
        return texel(x.floor() as i64);
    }
    let first = (x - 0.5).floor();
    let weight = ((x - 0.5 - first) * 256.0).round() / 256.0;
    (1.0 - weight) * texel(first as i64) + weight * texel(first as i64 + 1)
}

#[test]
fn samples_follow_the_guide_in_every_mode() {
    let edges = [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border];
    for (rank, extents, coordinates) in
        [(1, [5, 1, 1], "%a0"), (2, [5, 3, 1], "%a0, %a1"), (3, [5, 3, 4], "%a0, %a1, %a2, %a2")]
    {
        for mode in 0..16 {
            let (mut texture, texels) = squares(extents);
            texture.edges = [0, 1, 2].map(|axis| edges[(mode + axis) % 4]);
            texture.is_normalised = mode & 4 != 0;
            texture.is_filtered = mode & 8 != 0;
            texture.border = bits([-7.0; 4]);
            let step = if texture.is_normalised { 1.0 / 1024.0 } else { 1.0 / 256.0 };
            let point = |lane: i32| [523, 811, 1279, 0].map(|stride| (lane * stride % 4999 - 2100) as f32 * step);
            let points: Vec<_> = (0..96).map(point).collect();
            let inputs: Vec<_> = points.iter().copied().map(bits).collect();
            let got = firsts(sample(texture, &texels, &format!("tex.{rank}d.v4.f32.f32"), coordinates, &inputs));
            for (point, got) in points.iter().zip(got) {
                let expected = expected(&texture, &point[..rank], 0);
                assert!((f64::from(got) - expected).abs() < 2e-3, "{got} for {expected} at {point:?} of {texture:?}");
            }
        }
    }
}

#[test]
fn each_format_gives_its_channels() {
    let texels = [0x80, 0xff, 0x7f, 0x00, 0x00, 0x3c, 0x00, 0xc1, 9, 0, 0, 0, 10, 0, 0, 0];
    let cases = [
        (Numbers::Unsigned, 8, 1, false, [128, 0, 0, 0]),
        (Numbers::Signed, 8, 2, false, [-128i32 as u32, !0, 0, 0]),
        (Numbers::Unsigned, 8, 4, true, bits([128.0 / 255.0, 1.0, 127.0 / 255.0, 0.0])),
        (Numbers::Signed, 8, 4, true, bits([-1.0, -1.0 / 127.0, 1.0, 0.0])),
        (Numbers::Unsigned, 16, 4, false, [0xff80, 0x7f, 0x3c00, 0xc100]),
        (Numbers::Signed, 16, 1, true, bits([-128.0 / 32767.0, 0.0, 0.0, 0.0])),
        (Numbers::Signed, 32, 2, false, [0x7f_ff80, 0xc100_3c00, 0, 0]),
        (Numbers::Unsigned, 32, 4, false, [0x7f_ff80, 0xc100_3c00, 9, 10]),
    ];
    for (numbers, channel_bits, channels, reads_fractions, expected) in cases {
        let mut texture = Texture::new(Texel::new(numbers, channel_bits, channels).unwrap(), [1; 3]);
        texture.reads_fractions = reads_fractions;
        for form in ["tex.1d.v4.u32.s32", "tex.1d.v4.u32.f32"] {
            assert_eq!(sample(texture, &texels, form, "%a0", &[[0; 4]]), [expected], "{texture:?}");
        }
    }
    let halves = Texture::new(Texel::new(Numbers::Float, 16, 2).unwrap(), [2, 1, 1]);
    assert_eq!(sample(halves, &texels, "tex.1d.v4.f32.s32", "%a0", &[[1; 4]]), [bits([1.0, -2.5, 0.0, 0.0])]);
}

#[test]
fn layers_faces_and_gathered_corners_are_where_the_guide_has_them() {
    let (texture, texels) = squares([2, 2, 12]);
    let layered = |layer| [layer, 1.5f32.to_bits(), 0.5f32.to_bits(), 0];
    let layers = sample(texture, &texels, "tex.a2d.v4.f32.f32", "%a0, %a1, %a2, %a2", &[0, 3, 99].map(layered));
    assert_eq!(firsts(layers), [1.0, 13.0 * 13.0, 45.0 * 45.0]);
    // Each direction is to the second texel of the first row of a face.
    let directions = [[2., 1., -1.], [-2., 1., 1.], [1., 2., -1.], [1., -2., 1.], [1., 1., 2.], [-1., 1., -2.0f32]]
        .map(|[x, y, z]| [1, x.to_bits(), y.to_bits(), z.to_bits()]);
    let faces = sample(texture, &texels, "tex.acube.v4.f32.f32", "%a0, %a1, %a2, %a3", &directions);
    assert_eq!(firsts(faces), [25.0, 29.0, 33.0, 37.0, 41.0, 45.0].map(|position| position * position));
    let corners = sample(texture, &texels, "tld4.r.2d.v4.f32.f32", "%a0, %a1", &[bits([1.0; 4])]);
    assert_eq!(corners, [bits([4.0, 9.0, 1.0, 0.0])]);
}

#[test]
fn a_fetch_is_one_instruction_and_one_cached_request_and_gives_zero_outside() {
    let (texture, texels) = squares([32, 1, 1]);
    let fetch = "tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%object, {%a0}];";
    let inputs: Vec<_> = (-1..31).map(|index| [index as u32; 4]).collect();
    let (words, once) = run(texture, &texels, fetch, &inputs).unwrap();
    assert_eq!(firsts(words)[..4], [0.0, 0.0, 1.0, 4.0]);
    let (_, twice) = run(texture, &texels, &fetch.repeat(2), &inputs).unwrap();
    assert_eq!(twice.warp_instructions - once.warp_instructions, 1);
    assert_eq!(twice.global_load_requests - once.global_load_requests, 1);
    assert_eq!(twice.global_load_transactions - once.global_load_transactions, 4);
    assert_eq!(twice.cache_hits - once.cache_hits, 4);
    assert_eq!(twice.branches, 0);
    let no_object = WARP.fault("mov.u64 %d0, 0; tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%t}];");
    assert!(matches!(no_object, Cause::WildPointer { address: 0, .. }));
}

#[test]
fn a_surface_is_addressed_in_bytes_and_has_three_rules_for_its_outside() {
    let (surface, texels) = squares([3, 2, 1]);
    let places = [[4, 1, 0, 0], [12, 0, 0, 0], [0, !0, 0, 0]];
    let load =
        |rule| run(surface, &texels, &format!("suld.b.2d.b32.{rule} {{%r0}}, [%object, {{%a0, %a1}}];"), &places);
    assert_eq!(firsts(load("clamp").unwrap().0), [16.0, 4.0, 0.0]);
    assert_eq!(firsts(load("zero").unwrap().0), [16.0, 0.0, 0.0]);
    assert!(matches!(load("trap"), Err(Cause::Trap { assertion: Some(text) }) if text.contains("inside the surface")));
    let stored = "mov.b16 %h, 0x41; sust.b.2d.v2.b8.zero [%object, {%a0, %a1}], {%h, %h}; bar.sync 0;
                  suld.b.2d.b32.clamp {%r0}, [%object, {%a0, %a1}];";
    let words = run(surface, &texels, stored, &places).unwrap().0;
    assert_eq!(firsts(words), [f32::from_bits(16f32.to_bits() | 0x4141), 4.0, 0.0]);
}
