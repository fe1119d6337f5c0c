//! Random kernels that are near the edge of racing: few accesses, plausible indices, and barriers here and there.

use heddle_gpu_sim::Machine;

use crate::support::{Case, Choices};

/// Indices are offset, so that few are out of bounds.
const PROGRAM: &str = "
kernel k(table: global [i32], out: mut global [i32], n: i32, m: i32) threads(THREADS) {
  let (a, b) = (alloc shared [i32; 192], alloc shared [i32; 192]);
  let size = threads.x * threads.y;
  let t = thread.y * threads.x + thread.x;
  let id = (block.y * blocks.x + block.x) * size + t;
  for i in t..192 step size { a[i] = i % 3; b[i] = 1; }
  sync;
  var (near, far) = (a, b);
  var u = 1; var v = t; var flip = 0; var total = 0; var w = t / WARP;
  let (rows, cols) = (max(n, 1), max(m, 1));
BODY}

fn main(wide: i32, high: i32, n: i32, m: i32) {
  launch k(upload([i * i % 5 for i in 0..64]), alloc global [i32; 4096], n, m) blocks(wide, high);
}
";

struct Generator<'c, 'a> {
    choices: &'c mut Choices<'a>,
    /// The counters of the enclosing loops.
    counters: Vec<String>,
    nesting: usize,
    is_uniform: bool,
}

pub fn kernel(choices: &mut Choices<'_>) -> Case {
    let mut machine = Machine::default();
    machine.warp = choices.pick(&[2, 4]);
    let threads = choices.pick(&["4, 1", "8, 1", "2, 2", "4, 2"]);
    let body = Generator { choices, counters: Vec::new(), nesting: 0, is_uniform: true }.statements(5);
    let text = PROGRAM.replace("var (near, far) = (a, b);", "var near = a; var far = b;");
    Case { text: text.replace("THREADS", threads).replace("BODY", &body), machine }
}

impl Generator<'_, '_> {
    fn statements(&mut self, most: usize) -> String {
        (0..=self.choices.below(most))
            .map(|_| format!("{}{}\n", "  ".repeat(self.nesting + 1), self.statement()))
            .collect()
    }

    fn block(&mut self, is_uniform: bool) -> String {
        let outer = self.is_uniform;
        (self.nesting, self.is_uniform) = (self.nesting + 1, outer && is_uniform);
        let inside = self.statements(5);
        (self.nesting, self.is_uniform) = (self.nesting - 1, outer);
        format!("{{\n{inside}{}}}", "  ".repeat(self.nesting + 1))
    }

    /// A value that the threads of a block mostly agree on.
    fn uniform(&mut self) -> String {
        let fixed = ["1", "2", "n", "m", "u", "flip", "size", "n % 2", "block.x", "table[m & 7]", "b[0]", "-1"]
            .map(str::to_owned);
        let counters = self.counters.iter().flat_map(|it| [it.clone(), it.clone(), format!("{it} % 2")]);
        self.choices.pick(&fixed.into_iter().chain(counters).collect::<Vec<_>>())
    }

    fn index(&mut self, own: &str) -> String {
        let other = self.uniform();
        let forms = [
            "@",
            "@",
            "@",
            "@",
            "@ + #",
            "@ + #",
            "@ + size * (#)",
            "2 * @ + (# & 1)",
            "size - 1 - @",
            "@ ^ (# & 3)",
            "(@ + # + 8) % size",
            "@ * (#)",
            "@ * n + #",
            "(#) * m + @",
            "@ / 2",
            "#",
            "v",
            "@ << (# & 1)",
            "(@ as u32 + (#) as u32) as i32",
            "min(@, #)",
            "(#) << 3 | @",
            "((#) << 2) ^ @",
            "warp * WARP + (lane + 1) % WARP",
            "thread.x",
            "table[@]",
            "@ / max(#, 1) * 2 * (#) + @ % max(#, 1)",
            "@ / (rows * cols) * rows * cols + @ % cols * rows + @ / cols % rows",
            "@ / (rows * cols) * rows * cols + @ % (rows * cols) % cols * (#) + @ % (rows * cols) / cols",
            "@ - lane + (lane + w) % WARP",
            "@ + shuffle(total & 1, 0)",
        ];
        let form = self.choices.pick(&forms[..forms.len() - usize::from(!self.is_uniform)]);
        format!("32 + ({})", form.replace('@', own).replace('#', &other))
    }

    fn cell(&mut self) -> String {
        match self.choices.pick(&["a", "a", "near", "far", "b", "out"]) {
            "out" => {
                let own = self.choices.pick(&["id", "id", "id", "t"]);
                format!("out[{}]", self.index(own))
            }
            buffer => format!("{buffer}[{}]", self.index("t")),
        }
    }

    /// With whether the threads of a block agree on it.
    fn condition(&mut self) -> (String, bool) {
        let (a, b) = (self.uniform(), self.uniform());
        match self.choices.below(8) {
            0..=2 => (format!("{a} {} {b}", self.choices.pick(&["<", "==", "!="])), true),
            3 | 4 => (format!("t {} {a}", self.choices.pick(&["<", "==", ">="])), false),
            5 => (format!("t % 2 == ({a} & 1) {} {b} > 0", self.choices.pick(&["&&", "||"])), false),
            6 => (self.choices.pick(&["warp == 0", "t < WARP", "t <= WARP"]).to_owned(), false),
            _ => ("total % 2 == 0".to_owned(), false),
        }
    }

    fn statement(&mut self) -> String {
        match self.choices.below(if self.nesting < 2 { 22 } else { 16 }) {
            0..=2 => format!("{} = t % 3;", self.cell()),
            3 | 4 => format!("total += {};", self.cell()),
            5 => format!("accum_add({}, 1);", self.cell()),
            6..=9 if self.is_uniform => "sync;".to_owned(),
            10 if self.is_uniform => "sync warp;".to_owned(),
            11 | 12 => {
                let changes = [
                    "u *= 2;",
                    "u += n;",
                    "u = m - u;",
                    "u = u / 2 + 1;",
                    "flip = 1 - flip;",
                    "flip ^= 1;",
                    "v += size;",
                    "v += 1;",
                    "v = v * 2 % 16;",
                    "w = (t + WARP * (w & 1)) / WARP;",
                    "w = (t + (w & 1)) / WARP;",
                ];
                self.choices.pick(&changes).to_owned()
            }
            13 => "{ let old = near; near = far; far = old; }".to_owned(),
            14 => format!(
                "assert({} >= {});",
                self.choices.pick(&["n", "m", "1"]),
                self.choices.pick(&["0", "1", "size", "blocks.x"])
            ),
            15 if !self.counters.is_empty() => {
                let (condition, is_uniform) = self.condition();
                self.is_uniform &= is_uniform;
                format!("if {condition} {{ {} }}", self.choices.pick(&["continue;", "break;", "return;"]))
            }
            16 | 17 => {
                let (condition, is_uniform) = self.condition();
                let then = self.block(is_uniform);
                if self.choices.one_in(3) {
                    format!("if {condition} {then} else {}", self.block(is_uniform))
                } else {
                    format!("if {condition} {then}")
                }
            }
            18.. => self.repetition(),
            _ => "total += 1;".to_owned(),
        }
    }

    fn repetition(&mut self) -> String {
        let counter = format!("i{}", self.nesting);
        let heads = [
            ("for @ in 0..n", true),
            ("for @ in 0..3", true),
            ("for @ in m..n + 2", true),
            ("for @ in 0..min(#, 4)", true),
            ("for @ in t..2 * size step size", false),
            ("var @ = 1; while { @ *= 2; @ <= 2 * n }", true),
            ("var @ = 8; while { @ /= 2; @ > 0 }", true),
        ];
        let (head, is_uniform) = self.choices.pick(&heads);
        let head = head.replace('@', &counter).replace('#', &self.uniform());
        self.counters.push(counter);
        let body = self.block(is_uniform);
        self.counters.pop();
        format!("{head} {body}")
    }
}
