//! `file_send`, `pdf_read` and `image_info`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use imagesize::ImageType;
use serde_json::json;

use super::{FileTools, MOST_SHOWN};
use crate::base::message::Arguments;
use crate::base::text::{quoted, random_id};
use crate::commands::Receipt;
use crate::policy::audit::Kind;
use crate::sandbox::{JobEnd, SandboxJob};
use crate::tools::family::text::{bytes_for, capped};
use crate::tools::family::{ToolResult, number};
use crate::tools::{Need, RequestContext, ToolError, required};

const LARGEST_SENT: u64 = 20_000_000;
const KEPT_FOR: Duration = Duration::from_secs(3600);
const PDF_LIMIT: Duration = Duration::from_secs(60);
/// A JPEG's size comes after its thumbnail and colour profile.
const IMAGE_HEAD: u64 = 1024 * 1024;
const MIMES: &str = "png:image/png jpg:image/jpeg jpeg:image/jpeg gif:image/gif webp:image/webp pdf:application/pdf \
    json:application/json csv:text/csv txt:text/plain log:text/plain md:text/markdown";

pub fn send(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let target = files.check_path(&required(arguments, "path")?, context)?;
    let file = target
        .tree
        .open(&target.path)
        .map_err(|error| target.fault(error, context))?;
    if file
        .metadata()
        .is_ok_and(|about| about.len() > LARGEST_SENT)
    {
        return Err(context.refuse(format!(
            "{} is over the limit of 20 MB; send a smaller file",
            quoted(&target.name)
        )));
    }
    context.permit(Need::send(format!("Sending {}", target.name)))?;
    // Channels put the name in headers.
    let name = target
        .name
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .replace(['"', '\\'], "_");
    let (path, bytes) =
        copy_to_outbox(&files.outbox, &name, file).map_err(|error| target.fault(error, context))?;
    let ending = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
    let mime = MIMES
        .split(' ')
        .filter_map(|pair| pair.split_once(':'))
        .find(|(known, _)| *known == ending);
    let mime = mime.map_or("application/octet-stream", |(_, mime)| mime);
    let json = json!({"name": name, "path": path.to_string_lossy(), "bytes": bytes, "mime": mime});
    context.sender.audit(
        Kind::Change,
        &format!("Sent {} ({bytes} bytes)", target.name),
    );
    let text = format!("File: {} ({bytes} bytes)", target.name);
    context.record(Receipt::File {
        json,
        text: text.as_str().into(),
    });
    Ok(text)
}

/// Copies a file for a channel to send, and clears out old copies. A channel reads a copy because a command could swap
/// the file for a link before it does.
fn copy_to_outbox(outbox: &Path, name: &str, file: File) -> io::Result<(PathBuf, u64)> {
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
    if bytes.is_err() {
        let _ = fs::remove_dir_all(&folder);
    }
    Ok((path, bytes?))
}

/// Reads a PDF in another process, which sees that one file: a PDF that crashes its parser must not abort the daemon.
pub fn pdf(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let page = |name, default| Ok(number(arguments, name)?.unwrap_or(default).min(1_000_000));
    let first = page("first_page", 1)?;
    let last = page("last_page", usize::MAX)?;
    let target = files.to_read(&required(arguments, "path")?, context)?;
    let file = target
        .tree
        .open(&target.path)
        .map_err(|error| target.fault(error, context))?;
    let job = SandboxJob::new(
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
    let failed = |why: String| format!("{} cannot be read as a PDF: {why}", quoted(&target.name));
    let finished = files.sandbox.run(
        job,
        file.into(),
        PDF_LIMIT,
        bytes_for(MOST_SHOWN),
        &context.cancel,
    );
    let finished = finished.map_err(|why| context.refuse(failed(why)))?;
    let why = match finished.ending {
        JobEnd::Status(0) if finished.output.trim().is_empty() => {
            return Ok("The PDF has no text; it may be a scan.".into());
        }
        JobEnd::Status(0) => {
            let pages = (first..).zip(finished.output.split_terminator('\x0c'));
            let text: String = pages
                .map(|(number, page)| format!("[page {number}]\n{}\n", page.trim()))
                .collect();
            return Ok(context.untrusted(
                &format!("the file {}", target.name),
                &capped(&text, MOST_SHOWN, finished.is_cut),
            ));
        }
        JobEnd::Status(126 | 127) => files.sandbox.missing_program("pdftotext", "poppler-utils"),
        JobEnd::Status(99) => "it has no such pages".into(),
        // The parser's own message is left out, since it quotes the file.
        ending => format!("it is damaged, needs a password, or is no PDF ({ending})"),
    };
    Err(context.refuse(failed(why)))
}

pub fn image(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let target = files.to_read(&required(arguments, "path")?, context)?;
    let mut head = Vec::new();
    let read = |file: File| {
        (&file)
            .take(IMAGE_HEAD)
            .read_to_end(&mut head)
            .and_then(|_| file.metadata())
    };
    let bytes = target
        .tree
        .open(&target.path)
        .and_then(read)
        .map_err(|error| target.fault(error, context))?
        .len();
    let name = quoted(&target.name);
    let format = match imagesize::image_type(&head) {
        Ok(ImageType::Png) => "PNG",
        Ok(ImageType::Jpeg) => "JPEG",
        Ok(ImageType::Gif) => "GIF",
        Ok(ImageType::Webp) => "WebP",
        Ok(ImageType::Bmp) => "BMP",
        _ => {
            return Err(ToolError::Invalid(format!(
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
