//! Cooperative groups that are wider than a warp.

use crate::support::*;

kernels! {
    fn tile_sums() {
        let values = integers(192);
        let sums: Vec<i32> = values.chunks(64).map(|tile| tile.iter().sum()).collect();
        launch("groups.cu", "tile_sums", "1", "192").buffer(&values).arg("zeros:i32:3").run().gives(1, &sums);
    }

    fn reversed() {
        let values = integers(256);
        launch("groups.cu", "reversed", "4", "64").buffer(&values).run().gives(0, &each(256, |at| values[255 - at]));
    }
}
