//! What goes wrong: a seed's [`Plan`], and the [`Nemesis`] that carries it out.

mod nemesis;
mod plan;
mod snapshot;

pub use self::nemesis::Nemesis;
pub use self::plan::Plan;
