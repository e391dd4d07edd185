//! The one place that reads arrays from a user's files. A file's first bytes tell its format,
//! whatever its name.

mod market;
mod npy;
mod npz;
mod scipy;
pub(crate) mod tensors;
mod write;

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::{fs, panic};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use write::{Output, Sum, replace};

use crate::array::Array;

const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";

/// Where a tar archive has its signature.
const TAR_SIGNATURE_AT: Range<usize> = 257..262;

/// The most names that an error lists.
const LISTED_NAMES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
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
pub(crate) fn load(path: &Path) -> Result<(Format, Vec<u8>)> {
    let mut bytes = fs::read(path).context("cannot read it")?;
    if Format::of_contents(&bytes).is_none() && bytes.starts_with(GZIP_SIGNATURE) {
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
        (None, _) if bytes.get(TAR_SIGNATURE_AT) == Some(b"ustar") => {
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
    read_named(path, name).with_context(|| path.display().to_string())
}

fn read_named(path: &Path, name: Option<&str>) -> Result<Array> {
    let (format, bytes) = load(path)?;
    match (format, name) {
        (Format::Npz, _) => npz::read(&bytes, name),
        (Format::Safetensors, _) => tensors::read(&bytes, name),
        (Format::Npy, None) => npy::read(bytes),
        (Format::MatrixMarket, None) => market::read(&bytes),
        (Format::Npy | Format::MatrixMarket, Some(name)) => bail!(
            "a {} file holds one array with no name; drop `:{name}`",
            format.name()
        ),
    }
}

/// Both a path and a name may have colons, so the path is the part that exists.
fn split(source: &Path) -> (&Path, Option<&str>) {
    if let Some(text) = source.to_str()
        && !source.exists()
    {
        for (colon, _) in text.match_indices(':') {
            let path = Path::new(&text[..colon]);
            if path.exists() && !path.is_dir() {
                return (path, Some(&text[colon + 1..]));
            }
        }
    }
    (source, None)
}

/// The first few names, for a message.
fn list(names: &[&str]) -> String {
    let first = names.iter().take(LISTED_NAMES);
    let quoted: Vec<_> = first
        .map(|name| format!("`{}`", name.escape_debug()))
        .collect();
    quoted.join(", ")
}

/// Picks the array that was named, or else the only one. `noun` is the format's word for an array.
fn choose<'a>(noun: &str, mut names: Vec<&'a str>, wanted: Option<&'a str>) -> Result<&'a str> {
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
