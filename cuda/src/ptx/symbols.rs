//! The names that a programmer wrote, from the mangled ones.

use cpp_demangle::{DemangleOptions, Symbol};

use super::Error;
use super::syntax::Syntax;

const MOST_LISTED: usize = 40;

fn demangled(name: &str, options: DemangleOptions) -> String {
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    symbol
        .and_then(|symbol| symbol.demangle_with_options(&options.no_return_type()).ok())
        .unwrap_or_else(|| name.to_owned())
}

/// As in `lib::reduce<256>`.
pub fn plain(name: &str) -> String {
    demangled(name, DemangleOptions::new().no_params())
}

/// Without its namespace, or the function that it is in.
pub fn bare(name: &str) -> String {
    plain(name).rsplit("::").next().unwrap_or_default().to_owned()
}

/// The type of each parameter, as in `float const*`. There are none if the name is not mangled.
pub fn parameter_types(name: &str) -> Vec<String> {
    let whole = demangled(name, DemangleOptions::new());
    let list = whole.strip_prefix(&plain(name)).and_then(|list| list.strip_prefix('(')?.strip_suffix(')'));
    let mut depth = 0;
    let ends_parameter = |letter: char| {
        depth += i32::from("<([{".contains(letter)) - i32::from(">)]}".contains(letter));
        letter == ',' && depth == 0
    };
    list.map_or(Vec::new(), |list| list.split(ends_parameter).map(|ty| ty.trim().to_owned()).collect())
}

/// The ways to name a kernel, from the most exact.
fn spellings(name: &str) -> [String; 6] {
    let plain = plain(name);
    let stem = plain.split('<').next().unwrap_or_default();
    let inner = stem.rfind("::").map_or(0, |at| at + 2);
    [name, &demangled(name, DemangleOptions::new()), &plain, &plain[inner..], stem, &stem[inner..]].map(str::to_owned)
}

fn without_spaces(name: &str) -> String {
    name.replace(' ', "")
}

/// A name without what a programmer need not write as the demangler does: the types of numbers, as in `256u` and
/// `(short)4`, their base, `const`, and the `int` of `unsigned int`.
fn loosely(name: &str) -> String {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut loose = String::new();
    let mut rest = name.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()).max(first.len_utf8());
        let (token, after) = rest.split_at(length);
        rest = after.trim_start();
        let is_number = |text: &&str| text.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-');
        match token {
            "(" => match rest.split_once(')').map(|cast| cast.1.trim_start()).filter(is_number) {
                Some(number) => rest = number,
                None => loose += token,
            },
            "const" => {}
            "int" if ["unsigned", "short", "long"].iter().any(|word| loose.ends_with(word)) => {}
            "true" => loose += "1",
            "false" => loose += "0",
            _ if first.is_ascii_digit() => {
                let digits = token.trim_end_matches(['u', 'U', 'l', 'L']);
                let hexadecimal = digits.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
                loose += &hexadecimal.map_or(digits.to_owned(), |number| number.to_string());
            }
            _ => loose += token,
        }
    }
    loose
}

/// Whether `wanted` is any way to name the kernel with a mangled name.
pub fn is_named(mangled: &str, wanted: &str) -> bool {
    spellings(mangled).iter().any(|spelling| loosely(spelling) == loosely(wanted))
}

/// The positions among the functions of the kernels that a name fits most exactly. Without a name, those of all.
pub fn kernels_named(syntax: &Syntax, wanted: Option<&str>) -> Vec<usize> {
    let kernels = (0..syntax.functions.len())
        .filter(|&position| syntax.functions[position].is_entry && !syntax.functions[position].body.is_empty());
    let Some(wanted) = wanted else { return kernels.collect() };
    let kernels: Vec<_> = kernels.map(|position| (position, spellings(&syntax.functions[position].name))).collect();
    let matching = |(normal, way): (fn(&str) -> String, usize)| {
        let wanted = normal(wanted);
        kernels.iter().filter(|kernel| normal(&kernel.1[way]) == wanted).map(|kernel| kernel.0).collect::<Vec<_>>()
    };
    let ways = [without_spaces, loosely].into_iter().flat_map(|normal| (0..6).map(move |way| (normal, way)));
    ways.map(matching).find(|found| !found.is_empty()).unwrap_or_default()
}

fn listed(syntax: &Syntax, kernels: &[usize]) -> String {
    let spellings: Vec<_> = kernels.iter().map(|&position| spellings(&syntax.functions[position].name)).collect();
    let names = spellings.iter().take(MOST_LISTED).map(|[_, with_parameters, plain, ..]| {
        let is_overloaded = spellings.iter().filter(|other| other[2] == *plain).count() > 1;
        format!("`{}`", if is_overloaded { with_parameters } else { plain })
    });
    names.chain(kernels.get(MOST_LISTED).map(|_| "and more".to_owned())).collect::<Vec<_>>().join(", ")
}

/// Its position among the functions. Without a name, there must be only one.
pub fn find_kernel(syntax: &Syntax, wanted: Option<&str>) -> Result<usize, Error> {
    let all = kernels_named(syntax, None);
    let found = kernels_named(syntax, wanted);
    let message = match (&found[..], wanted) {
        ([only], _) => return Ok(*only),
        (_, Some(name)) if all.is_empty() && name.contains('<') => {
            format!("there is no kernel `{name}`, nor any other; check the template's namespace and its arguments")
        }
        _ if all.is_empty() => {
            "there is no kernel here; a template in CUDA source makes one when it is named with its arguments, as in `sum<256>`"
                .to_owned()
        }
        ([], Some(name)) => {
            let verb = if all.len() == 1 { "is" } else { "are" };
            format!("there is no kernel `{name}`; there {verb} {}", listed(syntax, &all))
        }
        (_, Some(name)) => format!("`{name}` could be any of {}", listed(syntax, &found)),
        (_, None) => format!("there are several kernels, so name one of {}", listed(syntax, &found)),
    };
    Err(Error::of_call(message))
}
