//! The results as one self-contained page, and as a short table.

mod chart;
mod claim;

use std::fmt::Write;

use anyhow::Result;
use html_escape::encode_text as escaped;

pub use chart::{Axis, Figure, Panel, Series, Stroke};
pub use claim::{Claim, between};

const STYLE: &str = include_str!("style.css");

/// One paper's replay.
pub struct Section {
    pub title: &'static str,
    pub method: Vec<String>,
    /// What must hold for the results to count.
    pub checks: Vec<Claim>,
    /// The heading of the claims.
    pub claimant: &'static str,
    pub claims: Vec<Claim>,
    pub figures: Vec<Figure>,
}

pub fn page(sections: &[Section]) -> Result<String> {
    let mut html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>conjunct: the papers, replayed</title>\n<style>\n{STYLE}</style>\n\
         <h1>The papers, replayed</h1>\n\
         <p>Every number here was measured in this run, on {} cores, unless it is marked as \
         modelled. A claim is tested on each case that it covers: it <em>holds</em> if all pass, \
         <em>fails</em> if none does, and otherwise holds <em>partly</em>.</p>\n",
        rayon::current_num_threads()
    );
    for section in sections {
        writeln!(html, "<h2>{}</h2>", escaped(section.title))?;
        for paragraph in &section.method {
            writeln!(html, "<p>{}</p>", escaped(paragraph))?;
        }
        if !section.checks.is_empty() {
            write_claims(&mut html, "Our checks", &section.checks)?;
        }
        write_claims(&mut html, section.claimant, &section.claims)?;
        html += "<div class=\"figures\">\n";
        for figure in &section.figures {
            html += &figure.html()?;
        }
        html += "</div>\n";
    }
    Ok(html + "</html>\n")
}

fn write_claims(html: &mut String, heading: &str, claims: &[Claim]) -> Result<()> {
    writeln!(html, "<table><tr><th>Where<th>{heading}<th>Measured<th>Verdict")?;
    for claim in claims {
        let [place, statement, measured] =
            [&claim.place, claim.statement, &claim.measured].map(escaped);
        let verdict = claim.verdict();
        let class = verdict.split([' ', ':']).next().unwrap_or_default();
        writeln!(
            html,
            "<tr><td>{place}<td>{statement}<td>{measured}<td class=\"verdict {class}\">{verdict}"
        )?;
    }
    Ok(writeln!(html, "</table>")?)
}

pub fn table(sections: &[Section]) -> String {
    let mut text = String::new();
    for section in sections {
        text += &format!("{}\n", section.title);
        for claim in section.checks.iter().chain(&section.claims) {
            text += &format!("  {:<19}{} ({})\n", claim.verdict(), claim.statement, claim.place);
        }
        text += "\n";
    }
    text
}
