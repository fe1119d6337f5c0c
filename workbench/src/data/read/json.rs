//! JSON, read at a type with no tree in between.
//!
//! Each method starts on a value's first token and stops on its last. Words are read as the numbers of any other
//! format are, from their digits, so integers stay exact and Python's `NaN` and `Infinity` need no quotes.

use std::sync::Arc;

use heddle_calculus::{ArrayBuilder, Payload, StructType, Type, Value, Variant, deeper};

use super::json_tokens::{Token, Tokens};
use super::limits::COMPOUND_BYTES;
use super::text::{Text, loose};
use super::{grid, number};
use crate::data::error::{Fault, Result, count, refuse};

/// About what the reader keeps for each list or object that is open.
const LEVEL_BYTES: usize = 2048;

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
            (Type::Struct(definition), _) if !definition.variants.is_empty() => self.variant(definition),
            (Type::Struct(definition), Token::Mark(b'{')) => self
                .record(&definition.name, &definition.fields)
                .map(|fields| Value::structure(definition.clone(), fields)),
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
        self.depth += 1;
        if self.depth > self.deepest {
            self.deepest = self.depth;
            self.text.room.take(LEVEL_BYTES)?;
        }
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
            // A type holds itself only through an array.
            let value = if element.scalar().is_some() { self.value(element) } else { deeper(|| self.value(element)) };
            return value.map(|value| elements.push(value));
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

    /// A variant is its name, or an object whose one key is its name.
    fn variant(&mut self, definition: &Arc<StructType>) -> Result<Value> {
        let named = |name: &str| {
            let names = || {
                definition.variants.iter().map(|variant| format!("`{}`", variant.name)).collect::<Vec<_>>().join(", ")
            };
            definition.variant(name).ok_or_else(|| {
                Fault::new(format!("found `{name}`, expected one of {} for `{}`", names(), definition.name))
            })
        };
        let mut found = None;
        match self.token {
            Token::String => found = Some((self.string(named)??, None)),
            Token::Mark(b'{') => {
                _ = self.items(b'}', |tokens| {
                    if found.is_some() {
                        refuse!("found a second key, but a `{}` is of one variant", definition.name);
                    }
                    let position = tokens.key(named)??;
                    tokens
                        .payload(definition, &definition.variants[position])
                        .map(|fields| found = Some((position, Some(fields))))
                })?
            }
            _ => {}
        }
        let Some((position, fields)) = found else {
            return Err(self.unexpected(&format!("a variant of `{}`", definition.name)));
        };
        let variant = &definition.variants[position];
        if fields.is_none() && !variant.fields.is_empty() {
            refuse!("found `{0}` without its fields; write `{{\"{0}\": ...}}`", variant.name);
        }
        Ok(Value::of_variant(definition, position, fields.unwrap_or_default()))
    }

    fn payload(&mut self, definition: &StructType, variant: &Variant) -> Result<Vec<Value>> {
        let types = definition.fields[variant.fields.clone()].iter().map(|(_, ty)| ty.clone());
        match (variant.payload, self.token) {
            (Payload::None, _) if self.text.piece() == "null" => Ok(Vec::new()),
            (Payload::Record, Token::Mark(b'{')) => {
                self.record(&variant.name, &Vec::from_iter(variant.labels.iter().cloned().zip(types)))
            }
            (Payload::Record, _) => Err(self.unexpected(&format!("an object for `{}`", variant.name))),
            _ if variant.fields.len() == 1 => Ok(vec![self.value(&definition.fields[variant.fields.start].1)?]),
            _ => Ok(if let Value::Tuple(parts) = self.value(&Type::Tuple(types.collect()))? {
                parts.to_vec()
            } else {
                Vec::new()
            }),
        }
    }

    /// The values of the named fields of a struct or a variant.
    fn record(&mut self, whole: &str, fields: &[(String, Type)]) -> Result<Vec<Value>> {
        // Each value, with whether its key was the field's very name. Such a key outranks one in other letter case.
        let mut values: Vec<Option<(Value, bool)>> = vec![None; fields.len()];
        self.items(b'}', |tokens| {
            let field = tokens.key(|key| {
                let loosely = || fields.iter().position(|(name, _)| loose(name) == loose(key));
                fields
                    .iter()
                    .position(|(name, _)| name == key)
                    .map(|position| (position, true))
                    .or_else(|| Some((loosely()?, false)))
            })?;
            let Some((position, is_exact)) = field else { return tokens.skip() };
            let (name, ty) = &fields[position];
            match values[position] {
                Some((_, was_exact)) if was_exact == is_exact => refuse!("found the key `{name}` twice"),
                Some((_, true)) => tokens.skip(),
                _ => tokens.value(ty).map(|value| values[position] = Some((value, is_exact))),
            }
        })?;
        let values = values.into_iter().zip(fields).map(|(value, (name, _))| match value {
            Some((value, _)) => Ok(value),
            None => refuse!("found no key `{name}`, which `{whole}` needs"),
        });
        values.collect()
    }

    /// Looks a string up.
    fn string<T>(&mut self, look_up: impl FnOnce(&str) -> T) -> Result<T> {
        let written = self.text.piece();
        match self.token {
            Token::String if !written.contains('\\') => Ok(look_up(&written[1..written.len() - 1])),
            Token::String if let Ok(key) = serde_json::from_str::<String>(written) => Ok(look_up(&key)),
            _ => Err(self.unexpected("a key in double quotes")),
        }
    }

    /// Looks a key up, and moves to its value.
    fn key<T>(&mut self, look_up: impl FnOnce(&str) -> T) -> Result<T> {
        let found = self.string(look_up)?;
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
