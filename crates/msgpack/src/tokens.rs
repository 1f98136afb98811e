//! Bytes to tokens. Nothing here depends on the type that is being read.

use rmp::Marker;

use crate::Error;

#[derive(Clone, Copy)]
pub enum Token<'de> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    /// Not yet known to be UTF-8.
    Text(&'de [u8]),
    Bytes(&'de [u8]),
    /// This many values follow.
    List(usize),
    /// This many pairs follow.
    Map(usize),
}

impl Token<'_> {
    #[cold]
    pub fn is_not(self, wanted: &str) -> Error {
        let found = match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a boolean",
            Self::Unsigned(_) | Self::Signed(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "text",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        };
        Error::new(format_args!("found {found} in place of {wanted}"))
    }
}

pub struct Tokens<'de>(pub &'de [u8]);

impl<'de> Tokens<'de> {
    #[inline(never)]
    pub fn next(&mut self) -> Result<Token<'de>, Error> {
        use Token::*;
        Ok(match Marker::from_u8(self.number::<1>()? as u8) {
            Marker::Null => Nil,
            Marker::False => Bool(false),
            Marker::True => Bool(true),
            Marker::FixPos(number) => Unsigned(number.into()),
            Marker::U8 => Unsigned(self.number::<1>()?),
            Marker::U16 => Unsigned(self.number::<2>()?),
            Marker::U32 => Unsigned(self.number::<4>()?),
            Marker::U64 => Unsigned(self.number::<8>()?),
            Marker::FixNeg(number) => Signed(number.into()),
            Marker::I8 => Signed(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Signed(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Signed(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Signed(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Float(f32::from_be_bytes(self.array()?).into()),
            Marker::F64 => Float(f64::from_be_bytes(self.array()?)),
            Marker::FixStr(length) => Text(self.take(length.into())?),
            Marker::Str8 => Text(self.counted::<1>()?),
            Marker::Str16 => Text(self.counted::<2>()?),
            Marker::Str32 => Text(self.counted::<4>()?),
            Marker::Bin8 => Bytes(self.counted::<1>()?),
            Marker::Bin16 => Bytes(self.counted::<2>()?),
            Marker::Bin32 => Bytes(self.counted::<4>()?),
            Marker::FixArray(length) => List(length.into()),
            Marker::Array16 => List(self.number::<2>()? as usize),
            Marker::Array32 => List(self.number::<4>()? as usize),
            Marker::FixMap(length) => Map(length.into()),
            Marker::Map16 => Map(self.number::<2>()? as usize),
            Marker::Map32 => Map(self.number::<4>()? as usize),
            _ => return Err(Error::new("found an extension type")),
        })
    }

    /// Takes the next token only if it is nil.
    pub fn take_nil(&mut self) -> bool {
        self.0.strip_prefix(&[Marker::Null.to_u8()]).map(|rest| self.0 = rest).is_some()
    }

    pub fn peek(&self) -> Result<Token<'de>, Error> {
        Self(self.0).next()
    }

    /// Passes over one value, with all that is in it.
    pub fn skip(&mut self) -> Result<(), Error> {
        let mut values = 1_usize;
        while values > 0 {
            values = (values - 1).saturating_add(match self.next()? {
                Token::List(length) => length,
                Token::Map(length) => length.saturating_mul(2),
                _ => 0,
            });
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> Result<&'de [u8], Error> {
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let array;
        (array, self.0) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        Ok(*array)
    }

    fn number<const N: usize>(&mut self) -> Result<u64, Error> {
        Ok(self.array::<N>()?.into_iter().fold(0, |number, byte| number << 8 | u64::from(byte)))
    }

    fn counted<const N: usize>(&mut self) -> Result<&'de [u8], Error> {
        let length = self.number::<N>()?;
        self.take(length as usize)
    }
}

#[cold]
fn cut_short() -> Error {
    Error::new("it is cut short")
}
