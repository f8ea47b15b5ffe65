//! `file_send`, `pdf_read` and `image_info`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use imagesize::ImageType;
use serde_json::json;

use super::{Files, MOST_SHOWN};
use crate::base::message::Arguments;
use crate::base::text::{quoted, random_id};
use crate::policy::audit::Kind;
use crate::sandbox::{Ending, Job};
use crate::tools::family::text::{bytes_for, capped};
use crate::tools::family::{Answer, number};
use crate::tools::{Mistake, Need, Receipt, RequestContext, required};

const LARGEST_SENT: u64 = 20_000_000;
const KEPT_FOR: Duration = Duration::from_secs(3600);
const PDF_LIMIT: Duration = Duration::from_secs(60);
/// A JPEG's size comes after its thumbnail and colour profile.
const IMAGE_HEAD: u64 = 1024 * 1024;
const MIMES: &str = "png:image/png jpg:image/jpeg jpeg:image/jpeg gif:image/gif webp:image/webp pdf:application/pdf \
    json:application/json csv:text/csv txt:text/plain log:text/plain md:text/markdown";

pub fn send(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let place = files.place(&required(arguments, "path")?, context)?;
    let file = place
        .tree
        .open(&place.path)
        .map_err(|error| place.fault(error, context))?;
    if file
        .metadata()
        .is_ok_and(|about| about.len() > LARGEST_SENT)
    {
        return Err(context.refuse(format!(
            "{} is over the limit of 20 MB; send a smaller file",
            quoted(&place.name)
        )));
    }
    context.permit(Need::send(format!("Sending {}", place.name)))?;
    // Channels put the name in headers.
    let name = place
        .name
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .replace(['"', '\\'], "_");
    let (path, bytes) =
        post(&files.outbox, &name, file).map_err(|error| place.fault(error, context))?;
    let ending = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
    let mime = MIMES
        .split(' ')
        .filter_map(|pair| pair.split_once(':'))
        .find(|(known, _)| *known == ending);
    let mime = mime.map_or("application/octet-stream", |(_, mime)| mime);
    let json = json!({"name": name, "path": path.to_string_lossy(), "bytes": bytes, "mime": mime});
    context.sender.audit(
        Kind::Change,
        &format!("Sent {} ({bytes} bytes)", place.name),
    );
    Ok(context.record(Receipt::File {
        json,
        text: format!("File: {} ({bytes} bytes)", place.name),
    }))
}

/// A channel reads a copy, because a command could swap the file for a link before it does.
fn post(outbox: &Path, name: &str, file: File) -> io::Result<(PathBuf, u64)> {
    for entry in fs::read_dir(outbox).into_iter().flatten().flatten() {
        let posted = entry.metadata().and_then(|about| about.modified());
        if posted.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let folder = outbox.join(random_id(10));
    fs::create_dir_all(&folder)?;
    let path = folder.join(name);
    let bytes =
        File::create(&path).and_then(|mut copy| io::copy(&mut file.take(LARGEST_SENT), &mut copy));
    Ok((
        path,
        bytes.inspect_err(|_| drop(fs::remove_dir_all(&folder)))?,
    ))
}

/// In another process, which sees that one file: a PDF that crashes its parser must not abort the daemon.
pub fn pdf(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let page = |name, default| Ok(number(arguments, name)?.unwrap_or(default).min(1_000_000));
    let (first, last) = (page("first_page", 1)?, page("last_page", usize::MAX)?);
    let place = files.to_read(&required(arguments, "path")?, context)?;
    let file = place
        .tree
        .open(&place.path)
        .map_err(|error| place.fault(error, context))?;
    let job = Job::new(
        "pdftotext",
        &[
            "-enc",
            "UTF-8",
            "-f",
            &first.to_string(),
            "-l",
            &last.to_string(),
            "-",
            "-",
        ],
    );
    let failed = |why: String| format!("{} cannot be read as a PDF: {why}", quoted(&place.name));
    let ran = files.sandbox.run(
        job,
        file.into(),
        PDF_LIMIT,
        bytes_for(MOST_SHOWN),
        &context.cancel,
    );
    let ran = ran.map_err(|why| context.refuse(failed(why)))?;
    let why = match ran.ending {
        Ending::Status(0) if ran.output.trim().is_empty() => {
            return Ok("The PDF has no text; it may be a scan.".into());
        }
        Ending::Status(0) => {
            let pages = (first..).zip(ran.output.split_terminator('\x0c'));
            let text: String = pages
                .map(|(number, page)| format!("[page {number}]\n{}\n", page.trim()))
                .collect();
            return Ok(context.untrusted(
                &format!("the file {}", place.name),
                &capped(&text, MOST_SHOWN, ran.is_cut),
            ));
        }
        Ending::Status(126 | 127) => files.sandbox.lacks("pdftotext", "poppler-utils"),
        Ending::Status(99) => "it has no such pages".into(),
        // Not the parser's own words, which quote the file.
        ending => format!("it is damaged, needs a password, or is no PDF ({ending})"),
    };
    Err(context.refuse(failed(why)))
}

pub fn image(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let (place, mut head) = (
        files.to_read(&required(arguments, "path")?, context)?,
        Vec::new(),
    );
    let read = |file: File| {
        (&file)
            .take(IMAGE_HEAD)
            .read_to_end(&mut head)
            .and_then(|_| file.metadata())
    };
    let bytes = place
        .tree
        .open(&place.path)
        .and_then(read)
        .map_err(|error| place.fault(error, context))?
        .len();
    let name = quoted(&place.name);
    let format = match imagesize::image_type(&head) {
        Ok(ImageType::Png) => "PNG",
        Ok(ImageType::Jpeg) => "JPEG",
        Ok(ImageType::Gif) => "GIF",
        Ok(ImageType::Webp) => "WebP",
        Ok(ImageType::Bmp) => "BMP",
        _ => {
            return Err(Mistake::Invalid(format!(
                "{name} is not a PNG, JPEG, GIF, WebP or BMP image"
            )));
        }
    };
    Ok(match imagesize::blob_size(&head) {
        Ok(size) => format!(
            "{name}: {format}, {}x{} pixels, {bytes} bytes",
            size.width, size.height
        ),
        Err(_) => format!("{name}: a damaged {format}, {bytes} bytes"),
    })
}
