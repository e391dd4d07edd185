//! Reads NumPy's .npz files, which are zip archives of .npy files.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, bail};
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::{npy, scipy};
use crate::array::Array;
use crate::memory;

const INVALID: &str = "the file is truncated, or not a valid .npz file";

/// The most letters that [`Archive::word`] keeps, since an error may quote them.
const LONGEST_WORD: usize = 20;

/// One file in an archive.
struct Member {
    place: ZipArchiveEntryWayfinder,
    compression: CompressionMethod,
}

pub struct Archive<'a> {
    zip: ZipSliceArchive<&'a [u8]>,
    /// By name, without the extension.
    members: BTreeMap<String, Member>,
}

impl<'a> Archive<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self> {
        let zip = ZipArchive::from_slice(bytes).context(INVALID)?;
        let mut members = BTreeMap::new();
        for record in zip.entries() {
            let record = record.context(INVALID)?;
            let path = record.file_path();
            if let Some(name) = String::from_utf8_lossy(path.as_bytes()).strip_suffix(".npy") {
                let member = Member {
                    place: record.wayfinder(),
                    compression: record.compression_method(),
                };
                members.insert(name.to_owned(), member);
            }
        }
        Ok(Self { zip, members })
    }

    pub fn has(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    /// The bytes of one .npy file, checked against their length and checksum.
    fn extract(&self, name: &str) -> Result<Vec<u8>> {
        let member = self.members.get(name).context("it is missing")?;
        let entry = self.zip.get_entry(member.place).context(INVALID)?;
        let source: Box<dyn Read> = match member.compression {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            other => {
                bail!("its compression is {other}, and must be deflate or none, as NumPy writes")
            }
        };
        let mut bytes = memory::with_capacity(member.place.uncompressed_size_hint().try_into()?)?;
        entry
            .verifying_reader(source)
            .read_to_end(&mut bytes)
            .context("it is damaged")?;
        Ok(bytes)
    }

    fn parse<T>(&self, name: &str, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        self.extract(name)
            .and_then(parse)
            .with_context(|| format!("array `{}`", name.escape_debug()))
    }

    pub fn array(&self, name: &str) -> Result<Array> {
        self.parse(name, npy::read)
    }

    /// An array that holds one ASCII string, with one byte or four for each letter.
    pub fn word(&self, name: &str) -> Result<String> {
        self.parse(name, |mut bytes| {
            npy::take_header(&mut bytes)?;
            let letters = bytes.into_iter().filter(u8::is_ascii_graphic);
            Ok(letters.take(LONGEST_WORD).map(char::from).collect())
        })
    }
}

pub fn read(bytes: &[u8], name: Option<&str>) -> Result<Array> {
    let archive = Archive::open(bytes)?;
    if name.is_none() && scipy::is_sparse(&archive) {
        return scipy::read(&archive);
    }
    let names = archive.members.keys().map(String::as_str).collect();
    // As in NumPy, a name may keep its extension.
    let name = name.map(|name| match name.strip_suffix(".npy") {
        Some(stem) if !archive.has(name) => stem,
        _ => name,
    });
    archive.array(super::choose(".npy array", names, name)?)
}
