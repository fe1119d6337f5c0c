//! Takes a format apart.

use super::LONGEST_FIELD;

const FLAGS: &[u8] = b"-+ #0'I";
const LETTERS: &[u8] = b"diouxXbBcCsSpnaAeEfFgG";

/// The length modifiers, with the bytes of the integer that each means. Longer ones come first.
const LENGTHS: [(&str, u32); 10] =
    [("hh", 1), ("h", 2), ("ll", 8), ("l", 8), ("L", 8), ("q", 8), ("j", 8), ("z", 8), ("Z", 8), ("t", 8)];

pub enum Piece<'f> {
    Text(&'f [u8]),
    Conversion(Specification<'f>),
}

/// A width or a precision.
#[derive(Clone, Copy)]
pub enum Count {
    Written(usize),
    /// For a `*`, the position of its argument.
    Argument(usize),
}

#[derive(Clone, Copy)]
pub struct Specification<'f> {
    flags: &'f [u8],
    pub width: Count,
    pub precision: Option<Count>,
    /// The size of an integer.
    pub bytes: u32,
    pub letter: u8,
    /// The position of the value's argument, from 0.
    pub argument: usize,
}

impl Specification<'_> {
    pub fn has(self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    pub fn sign(self, is_negative: bool) -> String {
        let signs = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        signs.into_iter().find(|sign| sign.0).map_or("", |sign| sign.1).to_owned()
    }

    /// The position and size of each argument that it takes. On a GPU a `long double` is a `double`.
    pub fn arguments(self) -> impl Iterator<Item = (usize, u64)> {
        let size = match self.letter.to_ascii_lowercase() {
            b'c' => 4,
            b'd' | b'i' | b'o' | b'u' | b'x' | b'b' => self.bytes.max(4),
            _ => 8,
        };
        let stars = [Some(self.width), self.precision].into_iter().filter_map(|count| match count? {
            Count::Argument(position) => Some((position, 4)),
            Count::Written(_) => None,
        });
        stars.chain([(self.argument, size.into())])
    }
}

#[derive(Clone, Copy)]
struct Cursor<'f> {
    rest: &'f [u8],
    next_argument: usize,
}

/// What is no conversion is printed as it is written.
pub fn parse(format: &[u8]) -> Vec<Piece<'_>> {
    let mut cursor = Cursor { rest: format, next_argument: 0 };
    let mut pieces = vec![Piece::Text(cursor.take_while(|byte| byte != b'%'))];
    while cursor.skip("%") {
        let start = cursor;
        match cursor.specification() {
            Some(specification) if LETTERS.contains(&specification.letter) => {
                pieces.push(Piece::Conversion(specification))
            }
            Some(Specification { letter: b'%', .. }) => {
                cursor.next_argument = start.next_argument;
                pieces.push(Piece::Text(b"%"));
            }
            Some(_) => {
                cursor = start;
                pieces.push(Piece::Text(b"%"));
            }
            None => break,
        }
        pieces.push(Piece::Text(cursor.take_while(|byte| byte != b'%')));
    }
    pieces
}

impl<'f> Cursor<'f> {
    fn skip(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'f [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| test(byte)).count());
        self.rest = rest;
        taken
    }

    /// No digits are a zero.
    fn number(&mut self) -> usize {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        digits.iter().fold(0, |number, digit| (10 * number + usize::from(digit - b'0')).min(LONGEST_FIELD))
    }

    /// The position that `2$` names.
    fn numbered_argument(&mut self) -> Option<usize> {
        let mut ahead = *self;
        let position = ahead.number().checked_sub(1).filter(|_| ahead.skip("$"))?;
        *self = ahead;
        Some(position)
    }

    fn argument_or_next(&mut self, numbered: Option<usize>) -> usize {
        numbered.unwrap_or_else(|| {
            self.next_argument += 1;
            self.next_argument - 1
        })
    }

    fn count(&mut self) -> Count {
        if !self.skip("*") {
            return Count::Written(self.number());
        }
        let numbered = self.numbered_argument();
        Count::Argument(self.argument_or_next(numbered))
    }

    /// `None` if the format ends within it.
    fn specification(&mut self) -> Option<Specification<'f>> {
        let numbered = self.numbered_argument();
        let flags = self.take_while(|byte| FLAGS.contains(&byte));
        let width = self.count();
        let precision = self.skip(".").then(|| self.count());
        let bytes = LENGTHS.into_iter().find(|length| self.skip(length.0)).map_or(4, |length| length.1);
        let letter = *self.rest.split_off_first()?;
        Some(Specification { flags, width, precision, bytes, letter, argument: self.argument_or_next(numbered) })
    }
}
