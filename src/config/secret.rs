//! Keys and passwords. The type has no `Display` or `Debug`, so printing one takes a visible call.

/// A key or a password. Making one has it scrubbed from all output.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// `None` for an empty value, which is how an environment unsets one.
    pub fn new(value: &str) -> Option<Self> {
        crate::base::secrets::register(value);
        (!value.is_empty()).then(|| Self(value.into()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Removes this secret from `text`, however short it is. Servers repeat a refused key in their error messages.
    pub fn scrub(&self, text: &str) -> String {
        text.replace(&self.0, "[secret]")
    }
}
