//! Scalar functions over whole columns, and the few that the planner itself needs.

mod barriers;
mod binding;
mod conversion;
mod notices;
mod wrapped;

pub use self::barriers::{opaque, pinned};
pub use self::binding::{Call, Function, Purity, Takes};
pub use self::conversion::{conversion, converted_value};
pub use self::notices::{is_guard, is_true};
pub use self::wrapped::Wrapped;

/// `warn_if` and similar functions, and the private functions that the planner puts into plans.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    notices::FUNCTIONS.iter().chain(barriers::FUNCTIONS).chain([&conversion::CONVERT])
}
