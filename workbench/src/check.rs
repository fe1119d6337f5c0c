//! `heddle check`.

use heddle_calculus::{Checked, Derivation};
use serde::Serialize;

use crate::failure::{Details, Failure, Status};
use crate::load::Unit;
use crate::options::{CheckOptions, Lowering, Notation, Obligations};
use crate::output::Output;

#[derive(Serialize)]
struct Verdict<'a> {
    file: &'a str,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    determinism: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Details>,
}

fn derivations(checked: &Checked, notation: Notation) -> String {
    let each = checked.derivations.iter().map(match notation {
        Notation::Text => Derivation::to_string,
        Notation::Latex => Derivation::latex,
    });
    each.collect::<Vec<_>>().join("\n")
}

/// Checks every file, and fails as the first that fails does.
pub fn check(options: &CheckOptions, output: &mut Output) -> Result<(), Failure> {
    let (mut first_failure, mut determinism, mut derived) = (None, None, Vec::new());
    output.list("files", |output| {
        for path in &options.files {
            let file = &path.display().to_string();
            let unit = Unit::load(path, &options.reading);
            match unit.and_then(|mut unit| {
                let without = &options.reading.without;
                let checked = unit.check(without, options.derivation.is_some() || options.emit.is_some())?;
                without.is_empty().then(|| unit.lower(Lowering::default())).transpose().map(|_| checked)
            }) {
                Ok(checked) => {
                    let (verdict, class) = options.reading.verdict(&checked);
                    determinism = determinism.max(class);
                    derived.extend(options.derivation.map(|notation| derivations(&checked, notation)));
                    derived.extend(options.emit.map(|Obligations::Smt| checked.obligations));
                    derived.last().inspect(|text| output.line(text));
                    let remark = match options.derivation {
                        Some(Notation::Latex) => "% ",
                        _ if options.emit.is_some() => "; ",
                        _ => "",
                    };
                    output.line(format!("{remark}{}: {verdict}", file.replace('\n', " ")));
                    output.element(Verdict {
                        file,
                        status: Status::Ok,
                        determinism: class.map(|it| it.to_string()),
                        error: None,
                    });
                }
                Err(failure) => {
                    output.show(&failure);
                    output.element(Verdict {
                        file,
                        status: failure.status,
                        determinism: None,
                        error: Some(&failure.details),
                    });
                    first_failure.get_or_insert(Failure { text: String::new(), ..failure });
                }
            }
        }
    });
    first_failure.map_or(Ok(()), Err)?;
    output.field("determinism", determinism.map(|class| class.to_string()));
    if options.derivation.is_some() {
        output.field("derivation", derived.join("\n"));
    } else if options.emit.is_some() {
        output.field("obligations", derived.join("\n"));
    }
    Ok(())
}
