//! The one place that reads arrays from a user's files. A file's first bytes tell its format,
//! whatever its name.

mod market;
mod npy;
mod npz;
mod output;
mod scipy;
pub mod tensors;

use std::io::Read;
use std::path::Path;
use std::{fs, panic};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use output::{replace, write_npy};

use crate::array::Array;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    MatrixMarket,
}

impl Format {
    fn of_contents(bytes: &[u8]) -> Option<Self> {
        match bytes {
            // A length of 64 bits, whose low bytes may look like any other format, and then JSON.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Self::Safetensors),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Npz),
            _ => market::has_banner(bytes).then_some(Self::MatrixMarket),
        }
    }

    /// For a damaged file, so that the reader that was meant says what is wrong with it.
    fn of_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "safetensors" => Some(Self::Safetensors),
            "mtx" | "mm" => Some(Self::MatrixMarket),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Npy => ".npy",
            Self::Npz => ".npz",
            Self::Safetensors => ".safetensors",
            Self::MatrixMarket => "Matrix Market",
        }
    }
}

/// The format of a file, and its bytes without any gzip around them.
pub fn load(path: &Path) -> Result<(Format, Vec<u8>)> {
    let mut bytes = fs::read(path).context("cannot read it")?;
    if Format::of_contents(&bytes).is_none() && bytes.starts_with(b"\x1f\x8b") {
        let mut plain = Vec::new();
        flate2::bufread::MultiGzDecoder::new(&bytes[..])
            .read_to_end(&mut plain)
            .context("cannot undo its gzip")?;
        bytes = plain;
    }
    ensure!(!bytes.is_empty(), "the file is empty");
    let format = match (Format::of_contents(&bytes), &bytes[..]) {
        (Some(format), _) => format,
        (None, [b'B', b'Z', b'h', ..]) => bail!("it is compressed with bzip2; decompress it first"),
        (None, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
            bail!("it is text in UTF-16; save it as UTF-8")
        }
        (None, _) if bytes.get(257..262) == Some(b"ustar") => {
            bail!("it is a tar archive; unpack it first")
        }
        (None, _) => Format::of_name(path)
            .context("it is not a .npy, .npz, .safetensors or Matrix Market file")?,
    };
    Ok((format, bytes))
}

/// Reads `FILE`, or `FILE:NAME` for one array among several.
pub fn read(source: &Path) -> Result<Array> {
    let (path, name) = split(source);
    let parse = || match (load(path)?, name) {
        ((Format::Npz, bytes), _) => npz::read(&bytes, name),
        ((Format::Safetensors, bytes), _) => tensors::read(&bytes, name),
        ((format, _), Some(name)) => bail!(
            "a {} file holds one array with no name; drop `:{name}`",
            format.name()
        ),
        ((Format::Npy, bytes), None) => npy::read(bytes),
        ((Format::MatrixMarket, bytes), None) => market::read(&bytes),
    };
    parse().with_context(|| path.display().to_string())
}

/// Both a path and a name may have colons, so the path is the part that exists.
fn split(source: &Path) -> (&Path, Option<&str>) {
    let text = source
        .to_str()
        .filter(|_| !source.exists())
        .unwrap_or_default();
    let mut splits = text
        .match_indices(':')
        .map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    splits
        .find(|(path, _)| path.exists() && !path.is_dir())
        .unwrap_or((source, None))
}

/// Picks the array that was named, or else the only one. `noun` is the format's word for an array.
fn choose<'a>(noun: &str, mut names: Vec<&'a str>, wanted: Option<&'a str>) -> Result<&'a str> {
    let list = |names: &[&str]| {
        names
            .iter()
            .take(5)
            .map(|name| format!("`{}`", name.escape_debug()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    names.sort_unstable();
    match (wanted, &names[..]) {
        (_, []) => bail!("it holds no {noun}s"),
        (None, [only]) => Ok(only),
        (None, _) => bail!(
            "it holds {} {noun}s, such as {}; name one as FILE:NAME",
            names.len(),
            list(&names)
        ),
        (Some(wanted), _) if names.contains(&wanted) => Ok(wanted),
        (Some(wanted), _) => {
            names.sort_by_cached_key(|name| {
                (!name.contains(wanted), strsim::levenshtein(name, wanted))
            });
            bail!(
                "it has no {noun} `{wanted}`; the nearest names are {}",
                list(&names)
            )
        }
    }
}

/// Parses a header. `npyz` and `safetensors` add or multiply its sizes unchecked, which panics in a
/// debug build.
fn without_overflow<T>(parse: impl FnOnce() -> T) -> Result<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let parsed = panic::catch_unwind(panic::AssertUnwindSafe(parse));
    panic::set_hook(hook);
    parsed.map_err(|_| anyhow!("the shape in its header is impossibly large"))
}
