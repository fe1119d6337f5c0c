//! The standard headers that device code includes, for NVRTC, which has none.
//!
//! The functions that a kernel can call from them are built into it, so these have mostly types and constants.

use std::path::{Path, PathBuf};

use super::toolkit::CCCL_HEADER;

/// It goes before every file.
pub const PRELUDE: &str = "heddle-prelude.h";

const HEADERS: [(&str, &str); 9] = [
    (PRELUDE, include_str!("headers/prelude.h")),
    ("stdint.h cstdint", include_str!("headers/stdint.h")),
    ("inttypes.h cinttypes", include_str!("headers/inttypes.h")),
    ("float.h cfloat", include_str!("headers/float.h")),
    ("cuda.h", include_str!("headers/cuda.h")),
    ("type_traits", include_str!("headers/type_traits")),
    ("limits", include_str!("headers/limits")),
    ("utility algorithm", include_str!("headers/utility")),
    (BUILT_IN, ""),
];

/// What device code needs of these is in NVRTC or in the prelude.
const BUILT_IN: &str = "math.h cmath limits.h climits stdio.h cstdio stdlib.h cstdlib stddef.h cstddef string.h cstring \
    assert.h cassert time.h ctime stdbool.h cstdbool sys/types.h initializer_list cuda_runtime.h cuda_runtime_api.h \
    device_launch_parameters.h device_functions.h device_atomic_functions.h math_functions.h vector_types.h \
    vector_functions.h";

/// The runtime's headers include one of CCCL's, whose macros NVRTC has built in. Cooperative groups then ask for more,
/// unless they are told to do without.
const WITHOUT_CCCL: &str = "#define _CG_LIMIT_INCLUDED_DEPENDENCIES\n";

/// Each name with its text. A header of that name beside the source is the user's, and is left to NVRTC to find.
///
/// A header with two names is read under the first. Its lines are in an `include` folder, like the toolkit's, so
/// their costs go to the line that calls them.
pub fn all(source_folder: &Path, other_folders: &[PathBuf]) -> Vec<(&'static str, String)> {
    let mut headers = Vec::new();
    for (names, text) in HEADERS {
        let mut names = names.split(' ').filter(|name| !name.ends_with(".h") || !source_folder.join(name).is_file());
        let Some(first) = names.next() else { continue };
        headers.push((first, format!("#line 1 \"heddle/include/{first}\"\n{text}")));
        headers.extend(names.map(|name| (name, format!("#include <{first}>\n"))));
    }
    if !other_folders.iter().any(|folder| folder.join(CCCL_HEADER).is_file()) {
        headers.push((CCCL_HEADER, WITHOUT_CCCL.to_owned()));
    }
    headers
}
