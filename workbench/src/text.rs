//! Numbers and tables as plain text.

/// How many elements of each array a text shows.
pub(crate) const ELEMENTS_SHOWN: usize = 32;

/// Text from a file, without the characters that control or reorder what is shown around it.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() && c != '\n' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace('\t', " ").replace(is_unsafe, "\u{fffd}")
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// As in "1 state" and "1,024 states".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Likewise of launches.
pub(crate) fn launches(count: u64) -> String {
    format!("{} launch{}", grouped(count), if count == 1 { "" } else { "es" })
}

/// At most `width` characters, and `…` if there were more.
pub(crate) fn clipped(text: &str, width: usize) -> String {
    text.chars().take(width).chain(text.chars().nth(width).map(|_| '…')).collect()
}

/// Rounded, but never to 100% from below.
pub(crate) fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", if part < whole { (100.0 * part / whole).min(99.0) } else { 100.0 })
}

/// Three significant digits, in a unit that suits them.
pub(crate) fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 0.9995 * size).unwrap_or(units[3]);
    let number = seconds / size;
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    if seconds > 0.0 { format!("{number:.decimals$} {unit}") } else { "0 s".to_owned() }
}

/// The lines of a table, with the cells of each column set to the left or to the right.
pub(crate) fn aligned(rows: &[Vec<String>], is_left: impl Fn(usize) -> bool) -> impl Iterator<Item = String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    // Nothing follows the last column, whose cells may be longer than padding allows.
    let widths: Vec<_> = (0..rows[0].len() - 1).map(width).chain([0]).collect();
    rows.iter().map(move |row| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if is_left(column) { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    })
}

/// An empty line, and then a table whose first and last columns are set to the left.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    aligned(rows, |column| column == 0).fold("\n".to_owned(), |text, line| text + &line + "\n")
}

/// The words of the language that a display of source sets off.
pub(crate) const KEYWORDS: &str = "alloc as blocks break checked const constant continue device else false fn for global \
                                   host if in kernel launch let local mut on return shared step struct sync threads true \
                                   type use var while";

/// Whether a word of Heddle's source is a keyword.
pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}
