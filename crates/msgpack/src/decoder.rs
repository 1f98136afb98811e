//! Tokens to values. What is generic here is compiled for every type, so it only calls what is not.

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use crate::tokens::{Token, Tokens};
use crate::{Error, MAX_DEPTH};

type Result<T> = std::result::Result<T, Error>;

pub struct Decoder<'de> {
    tokens: Tokens<'de>,
    depth: usize,
}

impl<'de> Decoder<'de> {
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { tokens: Tokens(bytes), depth: 0 }
    }

    fn unsigned(&mut self) -> Result<u64> {
        match self.tokens.next()? {
            Token::Unsigned(number) => Ok(number),
            other => Err(other.is_not("an integer that is not negative")),
        }
    }

    fn signed(&mut self) -> Result<i64> {
        match self.tokens.next()? {
            Token::Signed(number) => Ok(number),
            Token::Unsigned(number) => number.try_into().map_err(Error::new),
            other => Err(other.is_not("an integer")),
        }
    }

    fn bytes(&mut self) -> Result<&'de [u8]> {
        match self.tokens.next()? {
            Token::Text(bytes) | Token::Bytes(bytes) => Ok(bytes),
            other => Err(other.is_not("text or bytes")),
        }
    }

    fn text(&mut self) -> Result<&'de str> {
        str::from_utf8(self.bytes()?).map_err(Error::new)
    }

    fn list(&mut self) -> Result<Items<'_, 'de>> {
        match self.tokens.next()? {
            Token::List(length) => self.enter(length),
            other => Err(other.is_not("a list")),
        }
    }

    fn map(&mut self) -> Result<Items<'_, 'de>> {
        match self.tokens.next()? {
            Token::Map(length) => self.enter(length),
            other => Err(other.is_not("a map")),
        }
    }

    /// A variant is its name, or a map from its name to its content. Only the content counts as an item.
    fn variant(&mut self) -> Result<Items<'_, 'de>> {
        match self.tokens.peek()? {
            Token::Text(_) => self.enter(0),
            Token::Map(1) => self.map(),
            other => Err(other.is_not("a variant")),
        }
    }

    fn enter(&mut self, left: usize) -> Result<Items<'_, 'de>> {
        if self.depth == MAX_DEPTH {
            return Err(Error::new(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        Ok(Items { decoder: self, left })
    }
}

/// The values or pairs in a list, a map or a variant.
struct Items<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    left: usize,
}

impl<'de> Items<'_, 'de> {
    fn read<T>(mut self, visit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = visit(&mut self)?;
        self.leave().map(|()| value)
    }

    fn leave(self) -> Result<()> {
        self.decoder.depth -= 1;
        if self.left == 0 { Ok(()) } else { Err(Error::new("found more items than the type has")) }
    }

    fn next(&mut self) -> Option<&mut Decoder<'de>> {
        self.left = self.left.checked_sub(1)?;
        Some(self.decoder)
    }

    fn content(&mut self) -> Result<&mut Decoder<'de>> {
        self.next().ok_or_else(|| Error::new("found a variant without its content"))
    }

    /// Each item takes a byte, so a false length reserves no more than the input could fill.
    fn likely_left(&self) -> Option<usize> {
        Some(self.left.min(self.decoder.tokens.0.len()))
    }
}

macro_rules! visit {
    ($($($method:ident)+ => $visit:ident($read:ident),)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.$read()?)
        }
    )+)+};
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    visit! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 => visit_u64(unsigned),
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => visit_i64(signed),
        deserialize_char deserialize_str deserialize_string => visit_borrowed_str(text),
        deserialize_bytes deserialize_byte_buf deserialize_identifier => visit_borrowed_bytes(bytes),
    }

    serde::forward_to_deserialize_any!(bool f32 f64 unit);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.tokens.next()? {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(number) => visitor.visit_u64(number),
            Token::Signed(number) => visitor.visit_i64(number),
            Token::Float(number) => visitor.visit_f64(number),
            Token::Text(bytes) => visitor.visit_borrowed_str(str::from_utf8(bytes).map_err(Error::new)?),
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::List(length) => self.enter(length)?.read(|items| visitor.visit_seq(items)),
            Token::Map(length) => self.enter(length)?.read(|pairs| visitor.visit_map(pairs)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.tokens.skip()?;
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.tokens.take_nil() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_ignored_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.list()?.read(|items| visitor.visit_seq(items))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.map()?.read(|pairs| visitor.visit_map(pairs))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        self.variant()?.read(|variant| visitor.visit_enum(variant))
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next().map(|item| seed.deserialize(item)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.likely_left()
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.decoder)
    }

    fn size_hint(&self) -> Option<usize> {
        self.likely_left()
    }
}

impl<'de> EnumAccess<'de> for &mut Items<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(&mut *self.decoder)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Items<'_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.next().map_or(Ok(()), |content| content.tokens.skip())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.content()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_map(visitor)
    }
}
