//! A run's figures, in words.

use indicatif::HumanCount;

use crate::join::Recall;
use crate::pipeline::{Figures, Stats};

pub fn progress(stats: &Stats) -> String {
    let read = stats.read();
    let rate =
        (read.saturating_sub(stats.health.read_before) as f64 / stats.elapsed.as_secs_f64()) as u64;
    let [read, rate, held] = [read, rate, stats.operators.held()].map(HumanCount);
    let recall =
        stats.operators.recall.map_or_default(|it| format!(", recall {:.0}%", it.estimate * 100.0));
    format!("{read} read ({rate}/s), {held} held, {}{recall}", results(stats))
}

pub fn summary(stats: &Stats) -> String {
    let mut lines: Vec<String> = stats.inputs.iter().map(input).collect();
    if let Some([xmin, ymin, xmax, ymax]) = stats.operators.region {
        lines.push(format!("common region: {xmin},{ymin},{xmax},{ymax}"));
    }
    if let Some(Recall { estimate, interval: [least, most] }) = stats.operators.recall {
        let [estimate, least, most] = [estimate, least, most].map(|it| it * 100.0);
        let doubt =
            if least < most { format!(" ({least:.1}% to {most:.1}%)") } else { String::new() };
        lines.push(format!("recall estimate: {estimate:.1}% of the pairs{doubt}"));
    }
    let matcher = stats.operators.matcher;
    if stats.pairs.is_some() && matcher.evicted > 0 {
        lines.push(format!("matcher: {} evicted", HumanCount(matcher.evicted)));
    }
    lines.push(format!("{} in {:.2} s", results(stats), stats.elapsed.as_secs_f64()));
    lines.join("\n")
}

fn input(figures: &Figures) -> String {
    let Figures {
        label,
        origin,
        fields,
        read,
        skipped,
        filtered,
        rejected,
        late,
        pruned,
        evicted,
        ..
    } = figures;
    let fields = fields.as_ref().map_or_default(|fields| format!(" ({fields})"));
    let mut line = format!("{label:<5} {origin}{fields}: {} read", HumanCount(*read));
    let fates = [
        (skipped, "skipped"),
        (filtered, "filtered"),
        (rejected, "rejected"),
        (late, "late"),
        (pruned, "pruned"),
        (evicted, "evicted"),
    ];
    for (&count, fate) in fates.into_iter().filter(|(count, _)| **count > 0) {
        line += &format!(", {} {fate}", HumanCount(count));
    }
    line
}

fn results(stats: &Stats) -> String {
    let partial = Some(stats.operators.answers.partial).filter(|&count| count > 0);
    let counts = [
        (stats.pairs, ["pair", "pairs"]),
        (stats.matches, ["match", "matches"]),
        (stats.unmatched, ["unmatched"; 2]),
        (stats.encounters, ["encounter", "encounters"]),
        (partial, ["partial"; 2]),
    ];
    let words = |(count, nouns): (Option<u64>, [&str; 2])| {
        Some(format!("{} {}", HumanCount(count?), nouns[usize::from(count != Some(1))]))
    };
    counts.into_iter().filter_map(words).collect::<Vec<_>>().join(", ")
}
