//! A join of whole files on geo-index's packed Hilbert R-trees, using every core.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use conjunct_sim::workload::Rectangle;
use geo_index::rtree::sort::HilbertSort;
use geo_index::rtree::{RTree, RTreeBuilder, RTreeIndex};
use rayon::prelude::*;

/// A tree, and the id of each of its rectangles.
fn pack(rows: &[(usize, Rectangle)]) -> (Vec<usize>, RTree<f64>) {
    let mut builder = RTreeBuilder::new_with_node_size(rows.len() as u32, 8);
    for &(_, [xmin, ymin, xmax, ymax]) in rows {
        builder.add(xmin, ymin, xmax, ymax);
    }
    (rows.iter().map(|(id, _)| *id).collect(), builder.finish::<HilbertSort>())
}

/// The join of two trees is serial, so the left side is cut into strips with a tree each.
pub fn join(left: &Path, right: &Path, out: &Path) -> Result<()> {
    let read = |path| super::rows(path)?.collect::<Result<Vec<_>>>();
    let strips = || {
        let mut rows = read(left)?;
        let len = rows.len().div_ceil(2 * rayon::current_num_threads());
        for start in (0..rows.len() - len).step_by(len) {
            rows[start..].select_nth_unstable_by(len, |a, b| a.1[0].total_cmp(&b.1[0]));
        }
        anyhow::Ok(rows.par_chunks(len).map(pack).collect::<Vec<_>>())
    };
    let (strips, right) = rayon::join(strips, || read(right).map(|rows| pack(&rows)));
    let (right_ids, right) = right?;
    let join = |(left_ids, left): (Vec<usize>, RTree<f64>)| {
        let mut text = Vec::new();
        for (left, right) in left.intersection_candidates_with_other_tree(&right) {
            writeln!(text, "{},{}", left_ids[left as usize], right_ids[right as usize])?;
        }
        Ok(text)
    };
    let mut out = File::create(out)?;
    out.write_all(b"left,right\n")?;
    for text in strips?.into_par_iter().map(join).collect::<Result<Vec<_>>>()? {
        out.write_all(&text)?;
    }
    Ok(())
}
