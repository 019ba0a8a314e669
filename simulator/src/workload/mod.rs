//! Seeded workloads. The same seed always gives the same records.

mod rectangles;
mod sky;

pub use rectangles::{Rectangle, Rectangles};
pub use sky::{CROSS, Field, SDSS_DENSITY, Star, cross_with};

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

fn seeded(seed: u64) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(seed)
}
