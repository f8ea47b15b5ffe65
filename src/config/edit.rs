//! Changing one value in the text of a config, and leaving its comments and its layout as they are.

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

/// `text` with `key`, like `timezone` or `agent.direct`, set to `value`. That is written as a whole number or as
/// true or false if it reads as one, and otherwise as a string.
///
/// `None` if `text` is no TOML, or if it has a table in the place of the value, or a value in the place of its table.
pub fn with_value(text: &str, key: &str, value: &str) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let (table, name) = match key.split_once('.') {
        Some((section, name)) => (section_of(&mut document, section)?, name),
        None => (document.as_table_mut() as &mut dyn TableLike, key),
    };
    let mut value = typed(value);
    match table.get_mut(name) {
        Some(item) => {
            let old = item.as_value_mut()?;
            // The decor is the white space and the comment around a value.
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => {
            table.insert(name, Item::Value(value));
        }
    }
    // toml_edit ends each line with a line feed alone.
    let edited = document.to_string();
    Some(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

fn typed(value: &str) -> Value {
    if let Ok(number) = value.parse::<u32>() {
        i64::from(number).into()
    } else if let Ok(flag) = value.parse::<bool>() {
        flag.into()
    } else {
        value.into()
    }
}

/// The table `name`, which is added at the very end of the file if it is missing.
fn section_of<'a>(document: &'a mut DocumentMut, name: &str) -> Option<&'a mut dyn TableLike> {
    if !document.contains_key(name) {
        // Comments at the end of the file would otherwise slip under the new table, and seem to be about it.
        let comments = document.trailing().as_str().unwrap_or_default();
        let mut table = Table::new();
        table.decor_mut().set_prefix(format!("{comments}\n"));
        document.set_trailing("");
        document.insert(name, Item::Table(table));
    }
    document.get_mut(name)?.as_table_like_mut()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_changes_and_the_comments_stay() {
        let text =
            "# mine\n[agent] # it\n# why\ndirect = true # quick\n[mqtt]\ndirect = 1\n# end\n";
        assert_eq!(
            with_value(text, "agent.direct", "false").unwrap(),
            text.replace("true #", "false #")
        );
        assert_eq!(
            with_value(text, "timezone", "UTC").unwrap(),
            format!("timezone = \"UTC\"\n{text}")
        );
        assert_eq!(
            with_value(text, "scheduler.prompts_per_day", "5").unwrap(),
            format!("{text}\n[scheduler]\nprompts_per_day = 5\n")
        );
        assert_eq!(
            with_value("a = 1\r\n", "agent.direct", "true").unwrap(),
            "a = 1\r\n\r\n[agent]\r\ndirect = true\r\n"
        );
    }

    #[test]
    fn a_line_that_only_looks_like_the_key_is_left_alone() {
        let text = "note = '''\n[agent]\ndirect = true\n'''\n";
        assert_eq!(
            with_value(text, "agent.direct", "false").unwrap(),
            format!("{text}\n[agent]\ndirect = false\n")
        );
    }

    #[test]
    fn a_key_is_changed_in_the_form_that_it_has() {
        for text in [
            "agent = { direct = true }\n",
            "agent.direct = true\n",
            "[\"agent\"]\n  'direct'=true\n",
        ] {
            assert_eq!(
                with_value(text, "agent.direct", "false").unwrap(),
                text.replace("true", "false")
            );
        }
        for text in ["agent = 1\n", "[[agent]]\n", "[agent.direct]\n", "[agent"] {
            assert_eq!(with_value(text, "agent.direct", "false"), None, "{text}");
        }
    }

    #[test]
    fn a_new_section_does_not_come_between_a_table_and_its_parts() {
        let text = "[[providers]]\nname = 'a'\n[devices.pump]\npin = 1\n[[providers]]\nname = 'b'\n[devices.fan]\npin = 2\n";
        assert_eq!(
            with_value(text, "agent.direct", "false").unwrap(),
            format!("{text}\n[agent]\ndirect = false\n")
        );
    }
}
