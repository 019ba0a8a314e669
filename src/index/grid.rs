//! An unbounded grid of cells, each 256 steps across.

use crate::space::Vector;

/// The lengths of a box or a cell along each axis.
pub type Sides = [f64; 3];

/// A position counted in steps; zero on unused axes.
pub type Steps = [i64; 3];

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    steps_per_unit: [f64; 3],
}

impl Grid {
    /// Infinite sides make one cell of all space.
    pub fn new(cell: Sides) -> Self {
        Self { steps_per_unit: cell.map(|side| 256.0 / side) }
    }

    #[inline]
    pub fn steps<V: Vector>(&self, position: &V) -> Steps {
        std::array::from_fn(|axis| if axis < V::AXES { self.step(axis, position[axis]) } else { 0 })
    }

    /// Adding 1.5·2⁵² rounds to a whole number held in the low bits. Unlike a cast, that never
    /// saturates: far out, each float is a step of its own, and the numbering stays in order.
    #[inline]
    fn step(&self, axis: usize, coordinate: f64) -> i64 {
        let bits =
            (coordinate * self.steps_per_unit[axis] + 6_755_399_441_055_744.0).to_bits() as i64;
        bits ^ ((bits >> 63) as u64 >> 1) as i64
    }
}

/// The cell that a position is in.
#[inline]
pub fn cell(steps: Steps) -> [i64; 3] {
    steps.map(|step| step >> 8)
}

/// Spreads cells over the high bits. It is linear, which parts neighbouring cells more evenly
/// than chance would.
#[inline]
pub fn hash([x, y, z]: [i64; 3]) -> u64 {
    (x as u64)
        .wrapping_mul(0xD1B5_4A32_D192_ED03)
        .wrapping_add((y as u64).wrapping_mul(0xABC9_8388_FB8F_AC03))
        .wrapping_add((z as u64).wrapping_mul(0x8CB9_2BA7_2F3D_8DD7))
}

/// Four bytes that say where an entry is: its steps within its cell on three axes, and some of
/// the cell's hash, which tells it from others in the same bucket.
pub type Mark = [u8; 4];

#[inline]
pub fn mark([x, y, z]: Steps, hash: u64) -> Mark {
    [x as u8, y as u8, z as u8, (hash >> 24) as u8]
}

/// Shows `visit` the hash of each cell between two positions, with the least and greatest mark
/// that lies between them there. Returns false instead if there are more than `most` cells.
#[inline(always)]
pub fn sweep<V: Vector>(
    low: Steps,
    high: Steps,
    most: u64,
    mut visit: impl FnMut(u64, Mark, Mark),
) -> bool {
    let (first, last) = (cell(low), cell(high));
    if (first[0] ^ last[0]) | (first[1] ^ last[1]) | (first[2] ^ last[2]) == 0 {
        let hash = hash(first);
        visit(hash, mark(low, hash), mark(high, hash));
        return true;
    }
    let beyond = [0, 1, 2].map(|axis| last[axis].wrapping_sub(first[axis]) as u64);
    if beyond[0] | beyond[1] | beyond[2] > 1
        && beyond.iter().fold(1u64, |cells, more| cells.saturating_mul(more.saturating_add(1)))
            > most
    {
        return false;
    }
    let mut at = first;
    loop {
        let hash = hash(at);
        let from = [0, 1, 2].map(|axis| if at[axis] == first[axis] { low[axis] } else { 0 });
        let to = [0, 1, 2].map(|axis| if at[axis] == last[axis] { high[axis] } else { 255 });
        visit(hash, mark(from, hash), mark(to, hash));
        if at[0] < last[0] {
            at[0] += 1;
        } else if at[1] < last[1] {
            at = [first[0], at[1] + 1, at[2]];
        } else if V::AXES > 2 && at[2] < last[2] {
            at = [first[0], first[1], at[2] + 1];
        } else {
            return true;
        }
    }
}
