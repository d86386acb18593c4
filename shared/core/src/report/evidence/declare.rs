//! The two macros that put a variant and its wording side by side.

use std::fmt;

use crate::report::offer::Offers;
use crate::report::reason::Reason;

/// The grounds for a finding. It displays as the finding's message.
pub trait Evidence: fmt::Display + Offers {
    fn reason(&self) -> Reason;
}

/// Declares an enum that displays as part of a message. After each `=>` come the arguments of
/// `format!`, which can use the variant's fields. A command must be a field, and end its sentence.
/// Nothing else goes in backticks.
macro_rules! phrases {
    ($(#[$doc:meta])* $name:ident {$(
        $(#[$variant_doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?
            => $text:literal $(, $argument:expr)*;
    )*}) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant $({ $($field: $type),* })?,)*
        }

        impl std::fmt::Display for $name {
            #[allow(unused_variables, reason = "a field may serve only to choose the reason")]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $(Self::$variant $({ $($field),* })? => write!(f, $text $(, $argument)*),)*
                }
            }
        }

        impl $crate::report::Offers for $name {
            fn offers(&self) -> Vec<$crate::report::Offer> {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        [Vec::new() $($(, $crate::report::Offers::offers($field))*)?].concat()
                    })*
                }
            }
        }
    };
}

/// Like `phrases!`, for whole messages. After each `=>` the reason comes first.
macro_rules! evidence {
    ($(#[$doc:meta])* $name:ident {$(
        $(#[$variant_doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?
            => $reason:expr, $text:literal $(, $argument:expr)*;
    )*}) => {
        $crate::report::evidence::declare::phrases! {
            $(#[$doc])* $name {$(
                $(#[$variant_doc])* $variant $({ $($field: $type),* })? => $text $(, $argument)*;
            )*}
        }

        impl $crate::report::evidence::declare::Evidence for $name {
            #[allow(unused_variables, reason = "most fields serve only the wording")]
            fn reason(&self) -> $crate::report::reason::Reason {
                use $crate::report::reason::Reason::*;
                match self {
                    $(Self::$variant $({ $($field),* })? => $reason,)*
                }
            }
        }
    };
}

pub(super) use {evidence, phrases};
