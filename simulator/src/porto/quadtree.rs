//! A quadtree that keeps each leaf's stars together.

use std::ops::Range;

/// The paper splits until no two members can share a leaf. That fails when the tolerance is near
/// the shortest side, and leaves of a few stars are faster, so this relies on no such rule.
const LEAF_STARS: usize = 16;

/// A place on the map, and the star's number.
pub type Entry = ([f64; 2], u32);

pub struct Node {
    /// The box round its stars: the lower corner, then the upper.
    bounds: [[f64; 2]; 2],
    pub entries: Range<usize>,
    /// Empty for a leaf.
    children: Range<usize>,
}

pub struct Quadtree {
    pub entries: Vec<Entry>,
    nodes: Vec<Node>,
}

impl Quadtree {
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut tree = Self { entries, nodes: Vec::new() };
        tree.add_node(0..tree.entries.len());
        let mut next = 0;
        while next < tree.nodes.len() {
            tree.split(next);
            next += 1;
        }
        tree
    }

    fn add_node(&mut self, entries: Range<usize>) {
        let mut bounds = [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]];
        for (place, _) in &self.entries[entries.clone()] {
            for axis in 0..2 {
                bounds[0][axis] = bounds[0][axis].min(place[axis]);
                bounds[1][axis] = bounds[1][axis].max(place[axis]);
            }
        }
        self.nodes.push(Node { bounds, entries, children: 0..0 });
    }

    /// Splits a node by the middle of the square round it, so a long strip is first cut across.
    fn split(&mut self, node: usize) {
        let Node { bounds: [low, high], ref entries, .. } = self.nodes[node];
        let (all, half) = (entries.clone(), (high[0] - low[0]).max(high[1] - low[1]) / 2.0);
        if all.len() <= LEAF_STARS || half < 1e-6 {
            return;
        }
        let first_child = self.nodes.len();
        for side in self.divide(all, 0, low[0] + half) {
            for quarter in self.divide(side, 1, low[1] + half) {
                if !quarter.is_empty() {
                    self.add_node(quarter);
                }
            }
        }
        self.nodes[node].children = first_child..self.nodes.len();
    }

    fn divide(&mut self, range: Range<usize>, axis: usize, at: f64) -> [Range<usize>; 2] {
        let (entries, mut below) = (&mut self.entries[range.clone()], 0);
        for next in 0..entries.len() {
            let is_below = entries[next].0[axis] < at;
            entries.swap(below, next);
            below += usize::from(is_below);
        }
        [range.start..range.start + below, range.start + below..range.end]
    }

    /// The leaves, each near the one before.
    pub fn leaves(&self) -> Vec<&Node> {
        let mut leaves: Vec<_> =
            self.nodes.iter().filter(|node| node.children.is_empty()).collect();
        leaves.sort_unstable_by_key(|leaf| leaf.entries.start);
        leaves
    }

    /// Lists the entries within `reach` of a leaf's box, by their places in `entries`.
    pub fn near(&self, leaf: &Node, reach: f64, found: &mut Vec<usize>) {
        found.clear();
        self.collect(
            0,
            &[leaf.bounds[0].map(|it| it - reach), leaf.bounds[1].map(|it| it + reach)],
            found,
        );
    }

    fn collect(&self, node: usize, area: &[[f64; 2]; 2], found: &mut Vec<usize>) {
        let touches = |low: [f64; 2], high: [f64; 2]| {
            (low[0] <= area[1][0])
                & (high[0] >= area[0][0])
                & (low[1] <= area[1][1])
                & (high[1] >= area[0][1])
        };
        let Node { entries, children, .. } = &self.nodes[node];
        if children.is_empty() {
            found.extend(
                entries.clone().filter(|&at| touches(self.entries[at].0, self.entries[at].0)),
            );
        }
        for child in children
            .clone()
            .filter(|&it| touches(self.nodes[it].bounds[0], self.nodes[it].bounds[1]))
        {
            self.collect(child, area, found);
        }
    }
}
