//! Kernels whose threads work together through shared memory and barriers.

use crate::support::*;

const FILE: &str = "blocks.cu";

kernels! {
    fn matmul() {
        let (a, b) = (floats(576), each(576, |i| (i % 7) as f32));
        let run = launch(FILE, "matmul<8>", "3,3", "8,8").buffer(&a).buffer(&b).arg("zeros:f32:24x24").arg("i32:24").run();
        run.gives(2, &each(576, |i| (0..24).map(|k| a[i / 24 * 24 + k] * b[24 * k + i % 24]).sum::<f32>()));
    }

    fn scan() {
        let data = Vec::from_iter(noise(200).map(|it| it as i64 >> 12));
        let run = launch(FILE, "scan", "2", "100").option("--shared", "800").buffer(&data).run();
        run.gives(0, &each(200, |i| data[i / 100 * 100..=i].iter().sum::<i64>()));
    }

    fn bitonic() {
        let mut keys = Vec::from_iter(noise(256).map(|it| it as u16));
        let run = launch(FILE, "bitonic", "2", "128").buffer(&keys).run();
        keys.chunks_mut(128).for_each(<[u16]>::sort_unstable);
        run.gives(0, &keys);
    }

    fn reduce() {
        let input = integers(384);
        let run = launch(FILE, "reduce", "3", "128").buffer(&input).arg("zeros:i32:3").run_finding(Some("race"));
        run.gives(1, &Vec::from_iter(input.chunks(128).map(|it| it.iter().sum::<i32>())));
    }

    fn life() {
        let first = Vec::from_iter(noise(256).map(|it| u8::from(it % 3 == 0)));
        let next = |board: Vec<u8>, _| {
            let around = |i: usize| (0..9).filter(|&k| k != 4).map(|k| board[(i / 16 + 15 + k / 3) % 16 * 16 + (i + 15 + k % 3) % 16]).sum();
            each(256, |i| u8::from(matches!((board[i], around(i)), (1, 2u8) | (_, 3))))
        };
        launch(FILE, "life", "1", "16,16").buffer(&first).arg("i32:4").run().gives(0, &(0..4).fold(first, next));
    }

    fn census() {
        let mut input = integers(320);
        (input[100], input[170]) = (7, 995);
        let census = |block: &[i32]| {
            let count = block.iter().filter(|&it| it % 3 == 0).count() as i32;
            [count + 1000 * i32::from(block.iter().all(|&it| it < 990)) + 10000 * i32::from(block.contains(&7)); 80]
        };
        let run = launch(FILE, "census", "4", "80").buffer(&input).arg("zeros:i32:320").run();
        run.gives(1, &Vec::from_iter(input.chunks(80).flat_map(census)));
    }

    fn pipeline() {
        let input = integers(160);
        let run = launch(FILE, "pipeline", "1", "64").buffer(&input).arg("zeros:i32:32").arg("i32:5").run();
        run.gives(1, &each(32, |lane| input.chunks(32).map(|it| it[31 - lane]).sum::<i32>()));
    }
}
