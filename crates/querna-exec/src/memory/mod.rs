//! The memory that queries may hold, and who holds it.
//!
//! A session has one [`Budget`], each of its queries an [`Account`] with that, and each operator a [`Reservation`] on
//! that. There is always a limit, so an operator has one path. It asks in one of three ways.
//!
//! | To hold | It calls | When there is no room |
//! | --- | --- | --- |
//! | What it can spill or do without | `try_grow`, `try_keep` | It spills, or gives up its shortcut |
//! | Buffers that can be fewer | `claim`, `admit` | It has fewer |
//! | What it cannot do without | `grow`, `resize`, `hold` | It waits for other queries, and fails only if it would alone |
//!
//! Nothing here knows of operators, pipelines or threads.

mod budget;
mod cgroup;
mod footprint;
mod process;
mod reservation;
mod result;

pub(crate) use self::budget::{Account, Budget};
pub(crate) use self::footprint::{columns_bytes, compact, settle_waiting};
pub(crate) use self::reservation::Reservation;
pub(crate) use self::result::ResultMemory;
