//! Statements, and the verdicts that the measurements give them.

pub struct Claim {
    /// Where in the paper it is made.
    pub place: String,
    pub statement: &'static str,
    pub measured: String,
    passed: usize,
    cases: usize,
    is_modelled: bool,
}

impl Claim {
    /// A statement, with whether it passed in each case that it covers.
    pub fn new(
        place: &str,
        statement: &'static str,
        measured: String,
        cases: impl IntoIterator<Item = bool>,
    ) -> Self {
        let cases: Vec<bool> = cases.into_iter().collect();
        let measured =
            if cases.is_empty() { "these settings give no case to test".into() } else { measured };
        let passed = cases.iter().filter(|&&passed| passed).count();
        let (place, cases) = (place.into(), cases.len());
        Self { place, statement, measured, passed, cases, is_modelled: false }
    }

    /// A statement that some test passes for each of these values, which `describe` words given
    /// their range.
    pub fn about(
        place: &str,
        statement: &'static str,
        values: impl IntoIterator<Item = f64>,
        passes: impl Fn(f64) -> bool,
        describe: impl Fn(String) -> String,
    ) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        Self::new(place, statement, describe(between(&values)), values.into_iter().map(passes))
    }

    /// The same, judged on a model and not on a measurement.
    pub fn modelled(self, is_modelled: bool) -> Self {
        Self { is_modelled, ..self }
    }

    pub fn holds(&self) -> bool {
        self.cases > 0 && self.passed == self.cases
    }

    pub fn verdict(&self) -> String {
        let verdict = match self.passed {
            _ if self.cases == 0 => return "untested".into(),
            0 => "fails".into(),
            _ if self.holds() => "holds".into(),
            passed => format!("partly: {passed} of {}", self.cases),
        };
        if self.is_modelled { format!("modelled: {verdict}") } else { verdict }
    }
}

/// The range of some values, to two or three figures.
pub fn between(values: &[f64]) -> String {
    let rounded = |value: f64| match value.abs() {
        0.0 | 10.0.. => format!("{value:.0}"),
        1.0.. => format!("{value:.1}"),
        size => format!("{value:.*}", (1.0 - size.log10().floor()).min(6.0) as usize),
    };
    let ends = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).map(rounded));
    match ends {
        [Some(least), Some(most)] if least != most => format!("{least} to {most}"),
        [only, _] => only.unwrap_or("none".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_follows_from_the_cases() {
        let claim =
            |values: &[f64]| Claim::about("", "", values.to_vec(), |it| it > 1.0, |range| range);
        assert_eq!(claim(&[2.0, 30.0]).verdict(), "holds");
        assert_eq!(claim(&[0.5]).verdict(), "fails");
        assert_eq!(claim(&[]).verdict(), "untested");
        assert_eq!(claim(&[2.0]).modelled(true).verdict(), "modelled: holds");
        let mixed = claim(&[0.0123, 2.0, 1234.5678]);
        assert_eq!((&*mixed.verdict(), &*mixed.measured), ("partly: 2 of 3", "0.012 to 1235"));
    }
}
