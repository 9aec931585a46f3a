//! Lists the members of a zip or tar file, without unpacking any.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::path::PathBuf;

use zip::{CompressionMethod, ZipArchive};

use super::member::{Member, Packing};

const MAX_MEMBERS: usize = 1_000_000;
const TAR_BLOCK_BYTES: u64 = 512;
/// A tar file may give a long name as a member of its own, which is then read into memory.
const LONGEST_NAME_BYTES: u64 = 64 << 10;

pub(super) type Members = Vec<(PathBuf, Member)>;

fn add(members: &mut Members, path: PathBuf, member: Member) -> io::Result<()> {
    if members.len() == MAX_MEMBERS {
        return Err(io::Error::other(format!("it has more than the limit of {MAX_MEMBERS} files")));
    }
    members.push((path, member));
    Ok(())
}

pub(super) fn of_zip(file: &File, members: &mut Members) -> io::Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let Some(offset) = entry.data_start().filter(|_| entry.is_file()) else { continue };
        let packing = match entry.compression() {
            _ if entry.encrypted() => Packing::Unreadable("it is encrypted; unpack the archive first"),
            CompressionMethod::STORE => Packing::Stored,
            CompressionMethod::DEFLATE => Packing::Deflated,
            _ => Packing::Unreadable("it is packed by another method than deflate; unpack the archive first"),
        };
        let stored_bytes = entry.compressed_size();
        let member = Member { offset, stored_bytes, bytes: entry.size(), packing, crc: Some(entry.crc32()) };
        add(members, entry.name()?.replace('\\', "/").into(), member)?;
    }
    Ok(())
}

/// The members before a fault are kept.
pub(super) fn of_tar(mut file: &File, members: &mut Members) -> io::Result<()> {
    refuse_long_names(file)?;
    file.rewind()?;
    let mut by_path = HashMap::new();
    let mut end = 0;
    for entry in tar::Archive::new(file).entries_with_seek()? {
        let entry = entry?;
        let kind = entry.header().entry_type();
        // A sparse file's size is not what it takes up.
        let stored_bytes = if kind.is_gnu_sparse() { 0 } else { entry.size().min(1 << 60) };
        end = entry.raw_file_position().saturating_add(stored_bytes.next_multiple_of(TAR_BLOCK_BYTES));
        if kind.is_hard_link()
            && let Some(&member) = entry.link_name()?.and_then(|target| by_path.get(&*target))
        {
            add(members, entry.path()?.into_owned(), member)?;
        }
        let packing = match kind {
            _ if kind.is_file() => Packing::Stored,
            _ if kind.is_gnu_sparse() => {
                Packing::Unreadable("it is stored as a sparse file; unpack the archive first")
            }
            _ => continue,
        };
        let bytes = entry.size();
        let member =
            Member { offset: entry.raw_file_position(), stored_bytes: bytes, bytes, packing, crc: None };
        add(members, entry.path()?.into_owned(), member)?;
        by_path.insert(entry.path()?.into_owned(), member);
    }
    // A whole archive has empty blocks after its last member.
    if file.metadata()?.len() <= end {
        return Err(io::Error::other("it is cut short"));
    }
    Ok(())
}

fn refuse_long_names(file: &File) -> io::Result<()> {
    let mut archive = tar::Archive::new(file);
    for entry in archive.entries_with_seek()?.raw(true).map_while(Result::ok) {
        let kind = entry.header().entry_type();
        let is_name = kind.is_gnu_longname() || kind.is_gnu_longlink() || kind.is_pax_local_extensions();
        if is_name && entry.size() > LONGEST_NAME_BYTES {
            return Err(io::Error::other("a file's header is longer than the limit of 64 KiB"));
        }
    }
    Ok(())
}
