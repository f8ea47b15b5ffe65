//! `file_write` and `file_edit`.

use super::{FileTools, WorkspacePath};
use crate::base::message::Arguments;
use crate::base::text::quoted;
use crate::sandbox::edit::replaced;
use crate::tools::family::text::difference;
use crate::tools::family::{ToolResult, flag};
use crate::tools::{Need, RequestContext, ToolError, required};

const LARGEST: usize = 1024 * 1024;

impl FileTools {
    fn to_change(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<WorkspacePath, ToolError> {
        let path = required(arguments, "path")?;
        let target = self.check_path(&path, context)?;
        if path.ends_with('/') {
            return Err(ToolError::Invalid(format!(
                "{} names a folder; writing a file in it makes it",
                quoted(&path)
            )));
        }
        if target
            .path
            .iter()
            .any(|name| name.eq_ignore_ascii_case(".git"))
        {
            let why = "is git's own, whose hooks and config run as programs; use the git tools";
            return Err(context.refuse(format!("{} {why}", quoted(&target.name))));
        }
        Ok(target)
    }
}

pub fn write(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let content = required(arguments, "content")?;
    let append = flag(arguments, "append")?;
    if content.len() > LARGEST {
        return Err(ToolError::Invalid(
            "the content is over 1 MiB; append it in parts".into(),
        ));
    }
    let target = files.to_change(arguments, context)?;
    let (doing, done) = if append {
        ("Appending to", "Appended to")
    } else if target.tree.0.join(&target.path).exists() {
        ("Replacing", "Wrote")
    } else {
        ("Writing", "Wrote")
    };
    context.permit(Need::system(format!("{doing} {}", target.name)).showing(&content))?;
    let tree = &target.tree;
    let bytes = content.as_bytes();
    let written = if append {
        tree.append(&target.path, bytes)
    } else {
        tree.write(&target.path, bytes)
    };
    written.map_err(|error| target.fault(error, context))?;
    Ok(context.did(format!("{done} {} ({} bytes)", target.name, content.len())))
}

pub fn edit(files: &FileTools, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
    let old = required(arguments, "old_string")?;
    let new = required(arguments, "new_string")?;
    let all = flag(arguments, "replace_all")?;
    let target = files.to_change(arguments, context)?;
    let bytes = target
        .tree
        .bytes(&target.path, LARGEST)
        .map_err(|error| target.fault(error, context))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| "it is not UTF-8 text, and editing would damage it".to_string());
    let text = text.and_then(|text| replaced(&text, &old, &new, all, LARGEST));
    let text =
        text.map_err(|why| ToolError::Invalid(format!("{}: {why}", quoted(&target.name))))?;
    let scope = if all { " throughout" } else { "" };
    context.permit(
        Need::system(format!("Editing {}{scope}", target.name)).showing(&difference(&old, &new)),
    )?;
    target
        .tree
        .write(&target.path, text.as_bytes())
        .map_err(|error| target.fault(error, context))?;
    Ok(context.did(format!("Edited {}", target.name)))
}
