//! A printed line as a call of `vprintf`.
//!
//! Lines of different threads mix unless each is one call, and a format must be a constant. So a template with choices becomes one
//! call for each way to make them, behind tests of the tags. A stray tag takes the last case.

use std::collections::HashMap;
use std::fmt::Write;

use heddle_gpu_sim::ir::{Invalid, Kernel, Op, Operand, Padding, Style, Template, Type};

use super::{Writer, untyped};

/// A GPU's `printf` ignores any further ones.
const MOST_ARGUMENTS: usize = 32;
const MOST_WAYS: usize = 256;
/// The local variable that holds the arguments of a call.
const ARGUMENTS: &str = "arguments$";

/// The constant strings of a module, each with its number.
#[derive(Default)]
pub struct Strings(HashMap<String, usize>);

impl Strings {
    fn name(&mut self, text: &str) -> String {
        let next = self.0.len();
        format!("string${}", self.0.entry(text.to_owned()).or_insert(next))
    }

    pub fn declarations(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let mut text =
            ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);\n".to_owned();
        let mut all = Vec::from_iter(self.0.iter().map(|(string, number)| (number, string)));
        all.sort_unstable();
        for (number, string) in all {
            let bytes = Vec::from_iter(string.bytes().chain([0]).map(|byte| byte.to_string()));
            _ = writeln!(text, ".global .align 1 .b8 string${number}[{}] = {{{}}};", bytes.len(), bytes.join(", "));
        }
        text
    }
}

/// One way to make the choices of a template.
#[derive(Clone, Default)]
struct Way<'t> {
    /// The position of each tag that it needs, with its value. A last case needs none, since it is tried last.
    tags: Vec<(usize, usize)>,
    /// Texts and values.
    parts: Vec<&'t Template>,
}

/// In the order in which to try them. `None` if they are too many.
fn ways(template: &Template) -> Option<Vec<Way<'_>>> {
    let mut ways = Vec::new();
    let mut unfinished = vec![(Way::default(), vec![template])];
    while let Some((mut way, mut pending)) = unfinished.pop() {
        match pending.pop() {
            None => {
                ways.push(way);
                continue;
            }
            Some(Template::Row(parts)) => pending.extend(parts.iter().rev()),
            Some(Template::Choice { tag, cases, .. }) => {
                for (value, case) in cases.iter().enumerate().rev() {
                    let mut chosen = way.clone();
                    chosen.tags.extend((value + 1 < cases.len()).then_some((*tag, value)));
                    unfinished.push((chosen, [&pending[..], &[case]].concat()));
                }
                if ways.len() + unfinished.len() > MOST_WAYS {
                    return None;
                }
                continue;
            }
            Some(part) => way.parts.push(part),
        }
        unfinished.push((way, pending));
    }
    Some(ways)
}

/// Fails on a line that is too much for `vprintf`.
pub fn fit_printf(kernel: &Kernel) -> Result<(), Invalid> {
    for instruction in kernel.blocks.iter().flat_map(|block| &block.instructions) {
        let Op::Line { template, .. } = &instruction.op else { continue };
        let values = |way: &Way<'_>| way.parts.iter().filter(|part| matches!(part, Template::Value(..))).count();
        let cause = match ways(template) {
            None => "in PTX, the enums of one `print` may have at most 256 choices of variants",
            Some(ways) if ways.iter().any(|way| values(way) > MOST_ARGUMENTS) => {
                "in PTX, one `print` takes at most 32 scalars"
            }
            Some(_) => continue,
        };
        return Err(Invalid { site: Some(instruction.site), cause });
    }
    Ok(())
}

/// C has no conversion that gives a float its fewest digits, so it gets as many as tell any two apart.
fn conversion(ty: Type, Style { width, padding, decimals, hex_prefix }: Style) -> String {
    let size = if ty.bytes() == 8 { "ll" } else { "" };
    let letters = match (ty, hex_prefix, decimals) {
        (Type::Pred, ..) => "s".to_owned(),
        (_, Some(_), _) => format!("{size}x"),
        _ if ty.is_integer() => format!("{size}{}", if ty.is_signed() { "d" } else { "u" }),
        (.., Some(decimals)) => format!(".{decimals}f"),
        (Type::F16, ..) => ".5g".to_owned(),
        (Type::F32, ..) => ".9g".to_owned(),
        _ => ".17g".to_owned(),
    };
    let flag = ["", "-", "0"][padding as usize];
    let prefix = hex_prefix.unwrap_or("");
    match usize::from(width).saturating_sub(prefix.len()) {
        0 => format!("{prefix}%{letters}"),
        // Only C's own prefix can follow the spaces, and a zero does not get it.
        _ if padding == Padding::SpacesBefore && !prefix.is_empty() => format!("%#{width}{letters}"),
        rest => format!("{prefix}%{flag}{rest}{letters}"),
    }
}

impl Writer<'_> {
    pub(super) fn make_room_for_lines(&mut self) {
        let counts = self.kernel.ops().filter_map(|op| match op {
            Op::Line { template, .. } => ways(template)?.iter().map(|way| way.parts.len()).max(),
            _ => None,
        });
        if let Some(most) = counts.max() {
            self.code.line(format!(".local .align 8 .b8 {ARGUMENTS}[{}]", 8 * most.clamp(1, MOST_ARGUMENTS)));
        }
    }

    /// `values` has the text of each operand.
    pub(super) fn line(&mut self, template: &Template, operands: &[Operand], values: &[&str]) {
        let label = format!("$P{}", self.code.registers);
        for (number, way) in ways(template).expect("the kernel fits").iter().enumerate() {
            for &(tag, value) in &way.tags {
                let differs = self.code.op("setp.ne.u32", Type::Pred, &[values[tag], &value.to_string()]);
                self.code.line(format!("@{differs} bra {label}_{number}"));
            }
            self.call_printf(&way.parts, operands, values);
            if !way.tags.is_empty() {
                self.code.line(format!("bra {label}"));
                self.code.label(&format!("{label}_{number}"));
            }
        }
        self.code.label(&label);
    }

    fn address_of(&mut self, string: &str) -> String {
        let global = self.code.op("mov.u64", Type::U64, &[&self.strings.name(string)]);
        self.code.op("cvta.global.u64", Type::U64, &[&global])
    }

    /// A value as C passes it, and its type then.
    fn promoted(&mut self, ty: Type, value: &str, style: Style) -> (String, Type) {
        if ty == Type::Pred {
            let [yes, no] = ["true", "false"].map(|word| self.address_of(word));
            return (self.code.op("selp.b64", Type::U64, &[&yes, &no, value]), Type::U64);
        }
        let value = self.code.op(format!("mov.{}", untyped(ty)), ty, &[value]);
        match if style.hex_prefix.is_some() { (value, ty) } else { self.code.widen(ty, &value) } {
            (single, Type::F32) => (self.code.op("cvt.f64.f32", Type::F64, &[&single]), Type::F64),
            other => other,
        }
    }

    fn call_printf(&mut self, parts: &[&Template], operands: &[Operand], values: &[&str]) {
        let mut format = String::new();
        let mut offset: u32 = 0;
        for part in parts {
            match **part {
                // A zero byte would end the format.
                Template::Text(ref text) => format += &text.replace('%', "%%").replace('\0', "\u{fffd}"),
                Template::Value(position, style) => {
                    let ty = self.kernel.type_of(operands[position]);
                    format += &conversion(ty, style);
                    let (value, ty) = self.promoted(ty, values[position], style);
                    let bytes = ty.bytes().max(4);
                    offset = offset.next_multiple_of(bytes);
                    self.code.line(format!("st.local.{} [{ARGUMENTS}+{offset}], {value}", untyped(ty)));
                    offset += bytes;
                }
                Template::Row(_) | Template::Choice { .. } => unreachable!("a way has only texts and values"),
            }
        }
        let format = self.address_of(&(format + "\n"));
        let local = self.code.op("mov.u64", Type::U64, &[ARGUMENTS]);
        let arguments = self.code.op("cvta.local.u64", Type::U64, &[&local]);
        self.code.text += "  {\n";
        for (name, value) in [("format$", format), ("values$", arguments)] {
            self.code.line(format!(".param .b64 {name}"));
            self.code.line(format!("st.param.b64 [{name}], {value}"));
        }
        self.code.line(".param .b32 count$");
        self.code.line("call (count$), vprintf, (format$, values$)");
        self.code.text += "  }\n";
    }
}
