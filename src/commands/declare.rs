//! The macro that turns the rows of the table in `mod.rs` into code.

/// Each row is `Name { field: Type = argument, .. }: spec => handler;`. From the rows this makes:
///
/// - the enum `Command`, with a variant for each;
/// - `rows::Name`, each row's [`Spec`](super::Spec), and `TABLE`, which lists them;
/// - the ways between a command and its named JSON arguments;
/// - `Command::run_handler`. A handler sees its fields by reference, and the three names between the bars.
macro_rules! commands {
    (
        |$executor:ident, $context:ident, $command:ident|
        $(
            $(#[$doc:meta])*
            $name:ident $({ $($field:ident : $type:ty = $argument:expr),* $(,)? })? : $spec:expr => $handler:expr;
        )*
    ) => {
        /// Something that Pinward is told to do, with its arguments as they were given.
        #[derive(Clone)]
        pub enum Command {
            $( $(#[$doc])* $name $({ $($field: $type),* })?, )*
        }

        /// Each command's row, under the command's name.
        #[allow(non_upper_case_globals)]
        pub mod rows {
            use super::*;

            $(
                pub static $name: Spec = $spec.of(
                    stringify!($name),
                    const { &[ $($( $argument.of_type::<$type>() ),*)? ] },
                );
            )*
        }

        /// Every row, in the order in which `--help` and a model's list of tools have them.
        pub static TABLE: &[&Spec] = &[ $( &rows::$name ),* ];

        impl Command {
            /// Its row in the table.
            pub fn spec(&self) -> &'static Spec {
                match self {
                    $( Self::$name { .. } => &rows::$name, )*
                }
            }

            /// The command of the row `spec`. Values that it has no argument for are ignored.
            pub fn from_arguments(spec: &Spec, given: &Arguments) -> Result<Self, BadArgument> {
                let mut reader = FieldReader::new(spec.arguments, given);
                $(
                    if std::ptr::eq(spec, &rows::$name) {
                        return Ok(Self::$name $({ $($field: reader.next_field()?),* })?);
                    }
                )*
                Err(BadArgument { name: "command", problem: ArgumentProblem::Missing })
            }

            /// Its named values, without those that are left out.
            pub fn arguments(&self) -> Arguments {
                let declared = self.spec().arguments;
                match self {
                    $( Self::$name $({ $($field),* })? => write_fields(declared, &[ $($($field),*)? ]), )*
                }
            }

            /// Only [`Executor::execute`] calls this, once the sender is authorised.
            #[allow(unused_variables, reason = "a handler that passes the whole command on uses no field")]
            fn run_handler(
                &self,
                $executor: &Executor,
                $context: &mut RequestContext,
            ) -> Result<Response, Error> {
                let $command = self;
                match self {
                    $( Self::$name $({ $($field),* })? => $handler, )*
                }
            }
        }
    };
}

pub(super) use commands;
