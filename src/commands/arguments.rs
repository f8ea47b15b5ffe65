//! A command's arguments: how each is declared, and how its value is read from JSON and written to it.
//!
//! Named JSON values are the one form in which commands travel. A tool call, an HTTP body, the control socket and a
//! stored approval all hold them, and the command line is turned into them.

use std::time::Duration;

use serde_json::Value as Json;

use crate::base::duration;
use crate::base::message::Arguments;
use crate::base::text::json_text;

/// The kind of value that an argument takes.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    Text,
    /// The number of a note or a schedule.
    Id,
    /// A whole number that is not negative.
    Count,
    Flag,
    /// Seconds, or text like `5m`.
    Time,
    /// Any JSON.
    Data,
}

/// How an argument is typed on the command line. The text is its value's name in `--help`.
#[derive(Clone, Copy)]
pub enum CliForm {
    /// It cannot be typed, or `cli/` has a parser of its own for the command.
    Absent,
    /// One word.
    Word(&'static str),
    /// One word, which may be a negative number without being taken for a flag.
    WordOrNumber(&'static str),
    /// All the remaining words, joined by spaces.
    Words(&'static str),
    /// `--name VALUE`, or `--name` alone for a flag.
    Named(&'static str),
}

/// The values that a model is told of. Some depend on the config.
#[derive(Clone, Copy, PartialEq)]
pub enum Choices {
    Any,
    Devices,
    Outputs,
    Pins,
    HighOrLow,
    /// The peripherals that can be flashed.
    Boards,
    /// The argument is text, but every valid value is a number.
    Numbers,
}

/// One argument of a command in the table.
pub struct Argument {
    /// As a JSON key and as a `--flag`.
    pub name: &'static str,
    pub value_type: ValueType,
    pub is_required: bool,
    pub cli: CliForm,
    /// For `--help`.
    pub help: &'static str,
    /// What a model is told of it, which may be empty. With `None`, a model cannot give it.
    pub for_model: Option<&'static str>,
    pub choices: Choices,
    /// Whether the HTTP API takes it.
    #[cfg_attr(not(feature = "gateway"), allow(dead_code))]
    pub is_in_http: bool,
}

/// An argument that no front end offers, until the methods below say so.
pub const fn arg(name: &'static str) -> Argument {
    Argument {
        name,
        value_type: ValueType::Text,
        is_required: false,
        cli: CliForm::Absent,
        help: "",
        for_model: None,
        choices: Choices::Any,
        is_in_http: false,
    }
}

impl Argument {
    pub const fn word(self, shown_as: &'static str, help: &'static str) -> Self {
        let cli = CliForm::Word(shown_as);
        Self { cli, help, ..self }
    }

    pub const fn word_or_number(self, shown_as: &'static str, help: &'static str) -> Self {
        let cli = CliForm::WordOrNumber(shown_as);
        Self { cli, help, ..self }
    }

    pub const fn words(self, shown_as: &'static str) -> Self {
        let cli = CliForm::Words(shown_as);
        Self { cli, ..self }
    }

    pub const fn named(self, shown_as: &'static str, help: &'static str) -> Self {
        let cli = CliForm::Named(shown_as);
        Self { cli, help, ..self }
    }

    pub const fn switch(self, help: &'static str) -> Self {
        self.named("", help)
    }

    pub const fn model(self, description: &'static str) -> Self {
        let for_model = Some(description);
        Self { for_model, ..self }
    }

    pub const fn one_of(self, choices: Choices) -> Self {
        Self { choices, ..self }
    }

    /// For a flag that must be given. Any other argument is required unless its type is an `Option`.
    pub const fn required(self) -> Self {
        let is_required = true;
        Self {
            is_required,
            ..self
        }
    }

    pub const fn http(self) -> Self {
        let is_in_http = true;
        Self { is_in_http, ..self }
    }

    /// Fills in what follows from the field's Rust type.
    pub const fn of_type<T: ReadField>(self) -> Self {
        Self {
            value_type: T::TYPE,
            is_required: self.is_required || T::IS_REQUIRED,
            ..self
        }
    }
}

/// An argument that cannot be used. Each front end words it for its own callers, who are programs and models.
pub struct BadArgument {
    pub name: &'static str,
    pub problem: ArgumentProblem,
}

/// What is wrong with an argument.
pub enum ArgumentProblem {
    Missing,
    NotText,
    /// With the value as it was given.
    NotANumber(String),
    NotAFlag,
    /// With the reason.
    NotATime(String),
}

/// A type that a command's field can have. `None` stands for an argument that is left out or null.
pub trait ReadField: Sized {
    const TYPE: ValueType;
    const IS_REQUIRED: bool = true;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem>;
}

/// The way back from a field to JSON.
pub trait WriteField {
    fn write(&self) -> Json;
}

impl ReadField for String {
    const TYPE: ValueType = ValueType::Text;

    /// A number or a flag counts as its text, since `"value": 40` is how people and models write a level.
    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        match value.ok_or(ArgumentProblem::Missing)? {
            Json::Array(_) | Json::Object(_) => Err(ArgumentProblem::NotText),
            value => Ok(json_text(value)),
        }
    }
}

impl ReadField for i64 {
    const TYPE: ValueType = ValueType::Id;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        let text = json_text(value.ok_or(ArgumentProblem::Missing)?);
        let number = text.trim().parse();
        number.map_err(|_| ArgumentProblem::NotANumber(text))
    }
}

impl ReadField for usize {
    const TYPE: ValueType = ValueType::Count;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        let text = json_text(value.ok_or(ArgumentProblem::Missing)?);
        let number = text.trim().parse();
        number.map_err(|_| ArgumentProblem::NotANumber(text))
    }
}

impl ReadField for bool {
    const TYPE: ValueType = ValueType::Flag;
    const IS_REQUIRED: bool = false;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        let flag = value.map_or(Some(false), Json::as_bool);
        flag.ok_or(ArgumentProblem::NotAFlag)
    }
}

impl ReadField for Duration {
    const TYPE: ValueType = ValueType::Time;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        let value = value.ok_or(ArgumentProblem::Missing)?;
        duration::from_json(value).map_err(ArgumentProblem::NotATime)
    }
}

impl ReadField for Json {
    const TYPE: ValueType = ValueType::Data;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        value.cloned().ok_or(ArgumentProblem::Missing)
    }
}

impl<T: ReadField> ReadField for Option<T> {
    const TYPE: ValueType = T::TYPE;
    const IS_REQUIRED: bool = false;

    fn read(value: Option<&Json>) -> Result<Self, ArgumentProblem> {
        value.map(|value| T::read(Some(value))).transpose()
    }
}

macro_rules! written_as_they_are {
    ($($type:ty),*) => {$(
        impl WriteField for $type {
            fn write(&self) -> Json {
                self.to_owned().into()
            }
        }
    )*};
}
written_as_they_are!(String, i64, usize, bool);

impl WriteField for Json {
    fn write(&self) -> Json {
        self.clone()
    }
}

impl WriteField for Duration {
    fn write(&self) -> Json {
        duration::to_json(*self)
    }
}

impl<T: WriteField> WriteField for Option<T> {
    fn write(&self) -> Json {
        self.as_ref().map_or(Json::Null, T::write)
    }
}

/// Reads the given values in the order in which a command declares its fields.
pub struct FieldReader<'a> {
    declared: std::slice::Iter<'static, Argument>,
    given: &'a Arguments,
}

impl<'a> FieldReader<'a> {
    pub fn new(declared: &'static [Argument], given: &'a Arguments) -> Self {
        let declared = declared.iter();
        Self { declared, given }
    }

    pub fn next_field<T: ReadField>(&mut self) -> Result<T, BadArgument> {
        let (name, value) = self.next_value()?;
        T::read(value).map_err(|problem| BadArgument { name, problem })
    }

    fn next_value(&mut self) -> Result<(&'static str, Option<&'a Json>), BadArgument> {
        let argument = self.declared.next();
        let name = argument.map_or("", |argument| argument.name);
        let value = self.given.get(name).filter(|value| !value.is_null());
        if value.is_none() && argument.is_some_and(|argument| argument.is_required) {
            let problem = ArgumentProblem::Missing;
            return Err(BadArgument { name, problem });
        }
        Ok((name, value))
    }
}

/// The named values of a command's `fields`, without those that are left out.
pub fn write_fields(declared: &[Argument], fields: &[&dyn WriteField]) -> Arguments {
    let mut arguments = Arguments::new();
    for (argument, field) in declared.iter().zip(fields) {
        let value = field.write();
        if !value.is_null() {
            arguments.insert(argument.name.into(), value);
        }
    }
    arguments
}
