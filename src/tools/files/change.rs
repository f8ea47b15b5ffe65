//! `file_write` and `file_edit`.

use super::{Files, Place};
use crate::base::message::Arguments;
use crate::base::text::quoted;
use crate::sandbox::edit::replaced;
use crate::tools::family::text::difference;
use crate::tools::family::{Answer, flag};
use crate::tools::{Mistake, Need, RequestContext, required};

const LARGEST: usize = 1024 * 1024;

impl Files {
    fn to_change(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<Place, Mistake> {
        let path = required(arguments, "path")?;
        let place = self.place(&path, context)?;
        if path.ends_with('/') {
            return Err(Mistake::Invalid(format!(
                "{} names a folder; writing a file in it makes it",
                quoted(&path)
            )));
        }
        if place
            .path
            .iter()
            .any(|name| name.eq_ignore_ascii_case(".git"))
        {
            let why = "is git's own, whose hooks and config run as programs; use the git tools";
            return Err(context.refuse(format!("{} {why}", quoted(&place.name))));
        }
        Ok(place)
    }
}

pub fn write(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let (content, append) = (required(arguments, "content")?, flag(arguments, "append")?);
    if content.len() > LARGEST {
        return Err(Mistake::Invalid(
            "the content is over 1 MiB; append it in parts".into(),
        ));
    }
    let place = files.to_change(arguments, context)?;
    let (doing, done) = match place.tree.0.join(&place.path).exists() {
        _ if append => ("Appending to", "Appended to"),
        true => ("Replacing", "Wrote"),
        false => ("Writing", "Wrote"),
    };
    context.permit(Need::system(format!("{doing} {}", place.name)).showing(&content))?;
    let (tree, bytes) = (&place.tree, content.as_bytes());
    let written = if append {
        tree.append(&place.path, bytes)
    } else {
        tree.write(&place.path, bytes)
    };
    written.map_err(|error| place.fault(error, context))?;
    Ok(context.did(format!("{done} {} ({} bytes)", place.name, content.len())))
}

pub fn edit(files: &Files, arguments: &Arguments, context: &mut RequestContext) -> Answer {
    let (old, new) = (
        required(arguments, "old_string")?,
        required(arguments, "new_string")?,
    );
    let (all, place) = (
        flag(arguments, "replace_all")?,
        files.to_change(arguments, context)?,
    );
    let bytes = place
        .tree
        .bytes(&place.path, LARGEST)
        .map_err(|error| place.fault(error, context))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| "it is not UTF-8 text, and editing would damage it".to_string());
    let text = text.and_then(|text| replaced(&text, &old, &new, all, LARGEST));
    let text = text.map_err(|why| Mistake::Invalid(format!("{}: {why}", quoted(&place.name))))?;
    let scope = if all { " throughout" } else { "" };
    context.permit(
        Need::system(format!("Editing {}{scope}", place.name)).showing(&difference(&old, &new)),
    )?;
    place
        .tree
        .write(&place.path, text.as_bytes())
        .map_err(|error| place.fault(error, context))?;
    Ok(context.did(format!("Edited {}", place.name)))
}
