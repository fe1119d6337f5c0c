//! JSON, read at a type with no tree in between.
//!
//! Each method starts on a value's first token and stops on its last. Words are read as the numbers of any other
//! format are, from their digits, so integers stay exact and Python's `NaN` and `Infinity` need no quotes.

use std::sync::Arc;

use heddle_calculus::{ArrayBuilder, StructType, Type, Value};

use super::json_tokens::{Token, Tokens};
use super::limits::COMPOUND_BYTES;
use super::text::{Text, loose};
use super::{grid, number};
use crate::data::error::{Fault, Result, count, refuse};

const DEEPEST: usize = 127;

pub fn read(text: Text, ty: &Type) -> Result<Value> {
    let mut tokens = Tokens::new(text);
    tokens.document(ty).map_err(|fault| tokens.place(fault))
}

impl Tokens<'_> {
    fn document(&mut self, ty: &Type) -> Result<Value> {
        self.advance()?;
        let value = self.value(ty)?;
        if self.advance()? == Token::End { Ok(value) } else { Err(self.unexpected("the file's end")) }
    }

    fn value(&mut self, ty: &Type) -> Result<Value> {
        self.text.room.take(match ty {
            Type::Scalar(scalar) => scalar.bytes(),
            // An array keeps its tuples as columns.
            Type::Tuple(_) => 1,
            _ => COMPOUND_BYTES,
        })?;
        let written = self.text.piece();
        match (ty, self.token) {
            (Type::Scalar(scalar), Token::Word) => number::parse(written, *scalar).map(Value::from),
            // Strict JSON can give `NaN` and the infinities only as strings.
            (Type::Scalar(scalar), Token::String) if scalar.is_float() && !written.contains(char::is_numeric) => {
                number::parse(&written[1..written.len() - 1], *scalar).map(Value::from)
            }
            (Type::Tuple(parts), Token::Mark(b'[')) => self.tuple(parts, ty),
            (Type::Struct(definition), Token::Mark(b'{')) => self.structure(definition),
            (Type::Array(element, wanted), Token::Mark(b'[')) => {
                let mut elements = ArrayBuilder::default();
                let mut found = [None; 3];
                self.axis(element, &mut found[..wanted.rank()], &mut elements)?;
                // Inside an empty list, only the type can tell an extent.
                let extents = found.iter().zip(&wanted.0).map(|(found, n)| found.unwrap_or(n.unwrap_or(0) as usize));
                grid::finish(elements, &extents.collect::<Vec<_>>(), wanted)
            }
            (Type::Scalar(_), _) => Err(self.unexpected(&format!("`{ty}`"))),
            (Type::Struct(_), _) => Err(self.unexpected(&format!("an object for `{ty}`"))),
            _ => Err(self.unexpected(&format!("a list for `{ty}`"))),
        }
    }

    /// Reads each item of a list or an object that `close` ends, and gives their number.
    fn items(&mut self, close: u8, mut read_item: impl FnMut(&mut Self) -> Result<()>) -> Result<usize> {
        if self.depth == DEEPEST {
            refuse!("the JSON nests more than {DEEPEST} deep");
        }
        self.depth += 1;
        let mut length = 0;
        while self.advance()? != Token::Mark(close) {
            if length > 0 {
                self.pass(b',')?;
            }
            read_item(self)?;
            length += 1;
        }
        self.depth -= 1;
        Ok(length)
    }

    fn pass(&mut self, mark: u8) -> Result<()> {
        if self.token != Token::Mark(mark) {
            return Err(self.unexpected(&format!("`{}`", char::from(mark))));
        }
        self.advance().map(drop)
    }

    /// Reads one list of an array that has these `extents` left, each of which the first list at its depth sets.
    fn axis(&mut self, element: &Type, extents: &mut [Option<usize>], elements: &mut ArrayBuilder) -> Result<()> {
        let Some((extent, inner)) = extents.split_first_mut() else {
            return self.value(element).map(|value| elements.push(value));
        };
        if self.token != Token::Mark(b'[') {
            return Err(self.unexpected("a list for each dimension of the array"));
        }
        // Empty rows take nothing, but their number must end too.
        self.text.room.take(1)?;
        let length = self.items(b']', |tokens| tokens.axis(element, inner, elements))?;
        match *extent.get_or_insert(length) {
            first if first == length => Ok(()),
            first => {
                refuse!("found a list of {length}, but the first has {first}; take `[[{element}]]` for ragged rows")
            }
        }
    }

    fn tuple(&mut self, parts: &[Type], ty: &Type) -> Result<Value> {
        let wrong = |found: &str| Fault::new(format!("found {found}, expected {} for `{ty}`", parts.len()));
        let mut values = Vec::with_capacity(parts.len());
        let length = self.items(b']', |tokens| {
            let part = parts.get(values.len()).ok_or_else(|| wrong("more elements"))?;
            tokens.value(part).map(|value| values.push(value))
        })?;
        if length < parts.len() { Err(wrong(&count(length, "element"))) } else { Ok(Value::tuple(values)) }
    }

    fn structure(&mut self, definition: &Arc<StructType>) -> Result<Value> {
        // Each value, with whether its key was the field's very name. Such a key outranks one in other letter case.
        let mut values: Vec<Option<(Value, bool)>> = vec![None; definition.fields.len()];
        self.items(b'}', |tokens| {
            let field = tokens.key(|key| {
                let loosely = || definition.fields.iter().position(|(name, _)| loose(name) == loose(key));
                definition.position(key).map(|position| (position, true)).or_else(|| Some((loosely()?, false)))
            })?;
            let Some((position, is_exact)) = field else { return tokens.skip() };
            let (name, ty) = &definition.fields[position];
            match values[position] {
                Some((_, was_exact)) if was_exact == is_exact => refuse!("found the key `{name}` twice"),
                Some((_, true)) => tokens.skip(),
                _ => tokens.value(ty).map(|value| values[position] = Some((value, is_exact))),
            }
        })?;
        let fields = values.into_iter().zip(&definition.fields).map(|(value, (name, _))| match value {
            Some((value, _)) => Ok(value),
            None => refuse!("found no key `{name}`, which `{}` needs", definition.name),
        });
        Ok(Value::structure(definition.clone(), fields.collect::<Result<_>>()?))
    }

    /// Looks a key up, and moves to its value.
    fn key<T>(&mut self, look_up: impl FnOnce(&str) -> T) -> Result<T> {
        let written = self.text.piece();
        let found = match self.token {
            Token::String if !written.contains('\\') => look_up(&written[1..written.len() - 1]),
            Token::String if let Ok(key) = serde_json::from_str::<String>(written) => look_up(&key),
            _ => return Err(self.unexpected("a key in double quotes")),
        };
        self.advance()?;
        self.pass(b':').map(|()| found)
    }

    /// Passes a value that no field wants.
    fn skip(&mut self) -> Result<()> {
        match self.token {
            Token::Mark(b'[') => self.items(b']', Self::skip).map(drop),
            Token::Mark(b'{') => self.items(b'}', |tokens| tokens.key(|_| ()).and_then(|()| tokens.skip())).map(drop),
            Token::Word if self.text.piece() == "null" || number::is_scalar(self.text.piece()) => Ok(()),
            Token::String => Ok(()),
            _ => Err(self.unexpected("a value")),
        }
    }
}
