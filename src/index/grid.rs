//! An unbounded grid of square cells, and the hash that folds it into a table.

use crate::space::Vector;

/// A cell's coordinates; zero on unused axes.
pub type Cell = [i64; 3];

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    cells_per_unit: f64,
}

impl Grid {
    /// An infinite `side` makes one cell of all space.
    pub fn new(side: f64) -> Self {
        Self { cells_per_unit: side.recip() }
    }

    #[inline]
    pub fn cell<V: Vector>(&self, position: &V) -> Cell {
        std::array::from_fn(|axis| if axis < V::AXES { self.number(position[axis]) } else { 0 })
    }

    /// Adding 1.5·2⁵² rounds to a whole number held in the low bits. Unlike a cast, that never
    /// saturates: far out, each float is a cell of its own, and the numbering stays in order.
    #[inline]
    fn number(&self, coordinate: f64) -> i64 {
        let bits = (coordinate * self.cells_per_unit + 6_755_399_441_055_744.0).to_bits() as i64;
        bits ^ ((bits >> 63) as u64 >> 1) as i64
    }
}

/// Mixes a cell's coordinates into the high bits.
#[inline]
pub fn hash([x, y, z]: Cell) -> u64 {
    let sum = (x as u64)
        .wrapping_mul(0x9E37_79B9_7F4A_7C15)
        .wrapping_add((y as u64).wrapping_mul(0xC2B2_AE3D_27D4_EB4F))
        .wrapping_add((z as u64).wrapping_mul(0x1656_67B1_9E37_79F9));
    // A linear hash alone sends some lattices to a handful of buckets.
    (sum ^ (sum >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93)
}
