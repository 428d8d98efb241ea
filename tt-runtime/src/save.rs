//! Writing a file so that a failure leaves the old one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Makes what `write` gives the contents of `path`, or else changes nothing.
///
/// The bytes go to a temporary file beside it, which then takes its place and its permissions. A symbolic link stays,
/// and its target is replaced. A device or a pipe, such as `/dev/stdout`, is written directly.
pub fn save_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Ok(metadata) => Some(metadata),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        Err(cause) => return Err(cause),
    };
    let is_file = old.as_ref().is_none_or(fs::Metadata::is_file);
    let Some(target) = follow_links(path)?.filter(|_| is_file) else {
        return write_buffered(&File::create(path)?, write);
    };
    if old.is_some() {
        // A rename would replace a read-only file too.
        File::options().write(true).open(&target)?;
    }
    let folder = target.parent().unwrap_or(&target);
    let new = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write_buffered(new.as_file(), write)?;
    // Some file systems report a full disk only here.
    new.as_file().sync_all()?;
    new.persist(&target)?;
    Ok(())
}

/// Where the symbolic links from `path` end, which need not exist. `None` if they lead to an open file descriptor,
/// whose holder would not see a file that took its name.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    loop {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            return Ok(None);
        }
        if !path.is_symlink() {
            return Ok(Some(path));
        }
        path = folder.join(path.read_link()?);
    }
}

fn write_buffered(file: &File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    out.flush()
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn save(path: &Path, text: &str) -> io::Result<()> {
        save_file(path, |out| out.write_all(text.as_bytes()))
    }

    #[test]
    fn a_failure_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("data");
        save(&path, "old").unwrap();
        for path in [&path, &folder.path().join("new")] {
            let failed = save_file(path, |out| {
                out.write_all(&[0; 100_000])?;
                Err(io::ErrorKind::StorageFull.into())
            });
            assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        save(&path, "new").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    }

    #[test]
    fn permissions_are_those_of_a_plain_write() {
        let folder = tempfile::tempdir().unwrap();
        let [plain, saved] = ["plain", "saved"].map(|name| folder.path().join(name));
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        fs::write(&plain, "").unwrap();
        save(&saved, "").unwrap();
        assert_eq!(mode(&saved), mode(&plain));
        fs::set_permissions(&saved, fs::Permissions::from_mode(0o640)).unwrap();
        save(&saved, "").unwrap();
        assert_eq!(mode(&saved), 0o640);
        fs::set_permissions(&saved, fs::Permissions::from_mode(0o440)).unwrap();
        assert_eq!(save(&saved, "").is_ok(), fs::write(&saved, "").is_ok());
    }

    #[test]
    fn a_link_stays_and_its_target_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let [link, circle] = ["link", "circle"].map(|name| folder.path().join(name));
        symlink("target", &link).unwrap();
        for text in ["made", "replaced"] {
            save(&link, text).unwrap();
            assert!(link.is_symlink());
            assert_eq!(fs::read_to_string(folder.path().join("target")).unwrap(), text);
        }
        symlink("circle", &circle).unwrap();
        assert!(save(&circle, "").is_err());
    }

    #[test]
    fn an_open_descriptor_gets_the_bytes() {
        let descriptor = |file: &dyn AsRawFd| PathBuf::from(format!("/dev/fd/{}", file.as_raw_fd()));
        let (mut reader, writer) = io::pipe().unwrap();
        save(&descriptor(&writer), "piped").unwrap();
        let mut bytes = [0; 5];
        reader.read_exact(&mut bytes).unwrap();
        assert_eq!(&bytes, b"piped");

        let file = tempfile::NamedTempFile::new().unwrap();
        save(&descriptor(&file), "redirected").unwrap();
        assert_eq!(file.as_file().metadata().unwrap().len(), 10);
    }
}
