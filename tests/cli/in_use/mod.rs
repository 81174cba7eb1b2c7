//! What is in use, or younger than it looks, although nothing in it shows that.

mod agents;
mod dates;
mod environments;
mod protections;
mod stacks;
