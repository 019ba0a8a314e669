//! A join of whole files on geo-index's packed Hilbert R-trees, using every core.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use geo_index::rtree::sort::HilbertSort;
use geo_index::rtree::{RTree, RTreeBuilder, RTreeIndex};
use rayon::prelude::*;

fn load(path: &Path) -> Result<(Vec<usize>, RTree<f64>)> {
    let rows = super::rows(path)?.collect::<Result<Vec<_>>>()?;
    let mut builder = RTreeBuilder::new_with_node_size(rows.len() as u32, 8);
    for &(_, [xmin, ymin, xmax, ymax]) in &rows {
        builder.add(xmin, ymin, xmax, ymax);
    }
    Ok((rows.into_iter().map(|(id, _)| id).collect(), builder.finish::<HilbertSort>()))
}

pub fn join(left: &Path, right: &Path, out: &Path) -> Result<()> {
    let (left, right) = rayon::join(|| load(left), || load(right));
    let ((left_ids, left), (right_ids, right)) = (left?, right?);
    let pairs: Vec<_> = left.intersection_candidates_with_other_tree(&right).collect();
    let encode = |pairs: &[(u32, u32)]| {
        let mut text = Vec::new();
        for &(left, right) in pairs {
            writeln!(text, "{},{}", left_ids[left as usize], right_ids[right as usize])?;
        }
        Ok(text)
    };
    let mut out = File::create(out)?;
    out.write_all(b"left,right\n")?;
    for text in pairs.par_chunks(1 << 14).map(encode).collect::<Result<Vec<_>>>()? {
        out.write_all(&text)?;
    }
    Ok(())
}
