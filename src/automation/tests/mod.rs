//! The installations in `examples/`, each for a week on the injected clock. Their own configs run against a model of
//! the world, with power cuts, dead sensors and holds.

mod coop;
mod fermenter;
mod irrigation;
mod reef;
mod week;
