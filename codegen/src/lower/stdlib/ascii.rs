//! The methods that take a byte, or a slice of bytes, for ASCII.

use spirl_trace::stdlib::AsciiFn;

use super::{End, MethodCall, slice::Slice};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

/// The bit in which the two cases of a letter differ.
const CASE_BIT: u64 = 0x20;

fn is_between(byte: Val<'_>, first: u8, last: u8) -> Val<'_> {
    (byte - u64::from(first)).ule(u64::from(last - first))
}

fn is_letter(byte: Val<'_>) -> Val<'_> {
    is_between(byte | CASE_BIT, b'a', b'z')
}

fn is_digit(byte: Val<'_>) -> Val<'_> {
    is_between(byte, b'0', b'9')
}

fn is_graphic(byte: Val<'_>) -> Val<'_> {
    is_between(byte, b'!', b'~')
}

/// std does not count the vertical tab, which lies between the line feed and the form feed.
fn is_whitespace(byte: Val<'_>) -> Val<'_> {
    is_between(byte, b'\t', b'\n') | is_between(byte, 0x0c, b'\r') | byte.eq(u64::from(b' '))
}

fn lowercase(byte: Val<'_>) -> Val<'_> {
    is_letter(byte).select(byte | CASE_BIT, byte)
}

fn uppercase(byte: Val<'_>) -> Val<'_> {
    is_letter(byte).select(byte & !CASE_BIT, byte)
}

impl<'b> Lowerer<'b> {
    pub(super) fn ascii_method(
        &mut self,
        method: AsciiFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        self.ascii_at(method, &call.referent, call.arguments)
    }

    fn ascii_at(
        &mut self,
        method: AsciiFn,
        place: &Place<'b>,
        arguments: &[Value<'b>],
    ) -> Flow<Value<'b>> {
        let x = self.get_num(place)?;
        let byte = x.val;
        let mut replace = |new| self.write(place, &x.with(new)).map(|()| Value::unit());
        let holds = match method {
            AsciiFn::ToAsciiUppercase => return Ok(x.with(uppercase(byte))),
            AsciiFn::ToAsciiLowercase => return Ok(x.with(lowercase(byte))),
            AsciiFn::MakeAsciiUppercase => return replace(uppercase(byte)),
            AsciiFn::MakeAsciiLowercase => return replace(lowercase(byte)),
            AsciiFn::EqIgnoreAsciiCase => lowercase(byte).eq(lowercase(self.val(&arguments[0])?)),
            AsciiFn::IsAscii => byte.ult(0x80),
            AsciiFn::IsAsciiAlphabetic => is_letter(byte),
            AsciiFn::IsAsciiUppercase => is_between(byte, b'A', b'Z'),
            AsciiFn::IsAsciiLowercase => is_between(byte, b'a', b'z'),
            AsciiFn::IsAsciiAlphanumeric => is_letter(byte) | is_digit(byte),
            AsciiFn::IsAsciiDigit => is_digit(byte),
            AsciiFn::IsAsciiHexdigit => is_digit(byte) | is_between(byte | CASE_BIT, b'a', b'f'),
            AsciiFn::IsAsciiPunctuation => is_graphic(byte) & !is_letter(byte) & !is_digit(byte),
            AsciiFn::IsAsciiGraphic => is_graphic(byte),
            AsciiFn::IsAsciiWhitespace => is_whitespace(byte),
            AsciiFn::IsAsciiControl => byte.ult(0x20) | byte.eq(0x7f),
        };
        Ok(Value::bool(holds))
    }

    fn byte_at(&mut self, slice: &Slice<'b>, index: Val<'b>) -> Flow<Val<'b>> {
        let element = self.element(&slice.elements, index)?;
        Ok(self.get_num(&element)?.val)
    }

    pub(super) fn all_ascii(&mut self, slice: &Slice<'b>) -> Flow<Value<'b>> {
        let count = self.first_index(slice.len, &mut |this, index| {
            Ok(!this.byte_at(slice, index)?.ult(0x80))
        })?;
        Ok(Value::bool(count.eq(slice.len)))
    }

    pub(super) fn equal_but_for_case(
        &mut self,
        slice: &Slice<'b>,
        other: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let other = self.slice_in(other)?;
        let is_equal = self.and(slice.len.eq(other.len), |this| {
            let count = this.first_index(slice.len, &mut |this, index| {
                let own = lowercase(this.byte_at(slice, index)?);
                Ok(!own.eq(lowercase(this.byte_at(&other, index)?)))
            })?;
            Ok(count.eq(slice.len))
        })?;
        Ok(Value::bool(is_equal))
    }

    /// The slice without the whitespace at these ends.
    pub(super) fn trim_ascii(&mut self, slice: &Slice<'b>, ends: &[End]) -> Flow<Value<'b>> {
        let mut start = slice.zero;
        let mut len = slice.len;
        for &end in ends {
            let blanks = self.first_index(len, &mut |this, step| {
                let index = match end {
                    End::Front => start + step,
                    End::Back => start + len - 1 - step,
                };
                Ok(!is_whitespace(this.byte_at(slice, index)?))
            })?;
            if end == End::Front {
                start = start + blanks;
            }
            len = len - blanks;
        }
        self.part(slice, start, len)
    }

    /// Runs `make_ascii_uppercase` or `make_ascii_lowercase` on each byte.
    pub(super) fn change_case(&mut self, slice: &Slice<'b>, method: AsciiFn) -> Flow<Value<'b>> {
        self.for_indices(slice.len, &Value::unit(), &mut |this, _, index| {
            let element = this.element(&slice.elements, index)?;
            this.ascii_at(method, &element, &[]).map(drop)
        })
    }
}
