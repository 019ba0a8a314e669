//! The experiments of the paper's section 5.

use anyhow::Result;

use super::catalogue::Catalogue;
use super::query::{Kind, Query};
use super::trial::{Experiment, Method, Row, Trial};
use crate::progress::stage;
use crate::settings::{ConstellationSettings, Settings};
use crate::workload::{CROSS, Field, SDSS_DENSITY, cross_with};

/// The stretches of the paper's section 5.6.
const UNEVEN_STRETCHES: [(usize, usize, f64); 3] = [(0, 1, 1.2), (0, 3, 1.1), (1, 2, 1.3)];

struct Lab<'a> {
    settings: &'a ConstellationSettings,
    seed: u64,
    cores: usize,
    rows: Vec<Row>,
    /// Queries that have run on the main sky, as several figures share some.
    done: Vec<(Query, Vec<Row>)>,
}

pub fn run(settings: &Settings, real: Option<Catalogue>) -> Result<Vec<Row>> {
    let (seed, settings, cores) =
        (settings.seed, &settings.constellation, rayon::current_num_threads());
    let mut lab = Lab { settings, seed, cores, rows: Vec::new(), done: Vec::new() };
    lab.calibrate(real)?;
    lab.survey()?;
    lab.plant_large_patterns()?;
    lab.crowd()?;
    lab.register()?;
    Ok(lab.rows)
}

impl ConstellationSettings {
    pub fn widest_span(&self) -> f64 {
        self.spans[self.spans.len() - 1]
    }

    /// The least and the greatest tolerance.
    pub fn tolerance_range(&self) -> [f64; 2] {
        [self.tolerances[0], self.tolerances[self.tolerances.len() - 1]]
    }

    fn query(&self, kind: Kind, pattern: &[[f64; 2]], span: f64, tolerance: f64) -> Query {
        Query::new(kind, pattern, (self.smallest_size, span), tolerance, self.stretch)
    }

    /// The three kinds of query, at the widest span.
    fn queries(&self, pattern: &[[f64; 2]], tolerance: f64) -> [Query; 3] {
        Kind::ALL.map(|kind| self.query(kind, pattern, self.widest_span(), tolerance))
    }
}

impl Lab<'_> {
    fn catalogue(&self, name: &'static str, field: &Field) -> Result<Catalogue> {
        Catalogue::new(name, field.generate(self.seed))
    }

    /// Runs a query on one core, with the catalogue in so many strips.
    fn compare(
        &mut self,
        experiment: Experiment,
        catalogue: &Catalogue,
        query: &Query,
        strips: usize,
        others: &[Method],
    ) -> Result<()> {
        self.rows
            .extend(Trial { experiment, catalogue, query, strips, workers: 1 }.compare(others)?);
        Ok(())
    }

    /// Section 5.1.2, and a check against brute force on a field crowded enough to have many matches.
    fn calibrate(&mut self, real: Option<Catalogue>) -> Result<()> {
        let bar = stage("Porto: calibration", 3);
        let objects = self.settings.brute_force_objects;
        let field =
            Field { density: 25.0 * SDSS_DENSITY, ..Field::sdss(objects, objects / 40 + 1) };
        let sample = self.catalogue("crowded", &field)?;
        for query in
            bar.wrap_iter(self.settings.queries(&CROSS, self.settings.tolerance_range()[1]).iter())
        {
            self.compare(
                Experiment::Calibration,
                &sample,
                query,
                4,
                &[Method::Paper, Method::BruteForce],
            )?;
            real.iter().try_for_each(|real| {
                self.compare(Experiment::Calibration, real, query, 4, &[Method::Paper])
            })?;
        }
        Ok(())
    }

    /// Figures 6, 7 and 9 to 11, on the main sky.
    fn survey(&mut self) -> Result<()> {
        let settings = self.settings;
        let [tight, loose] = settings.tolerance_range();
        drop(stage(&format!("Porto: generating {} objects", settings.objects), 0));
        let sky = self.catalogue("generated", &Field::sdss(settings.objects, settings.planted))?;

        let mut queries = Vec::new();
        for &span in &settings.spans {
            let at_span =
                |&tolerance| Kind::ALL.map(|kind| settings.query(kind, &CROSS, span, tolerance));
            queries.extend(settings.tolerances.iter().flat_map(at_span));
        }
        self.sweep(Experiment::Tolerance, "matches by tolerance and span", &sky, queries)?;

        let queries = settings
            .pattern_points
            .iter()
            .flat_map(|&it| settings.queries(&cross_with(it, false), loose));
        self.sweep(Experiment::PatternSize, "more pattern points", &sky, queries.collect())?;

        let large = |&points| {
            [tight, loose].map(|tolerance| settings.queries(&cross_with(points, true), tolerance))
        };
        let queries = settings.large_patterns.iter().flat_map(large).flatten();
        let queries = queries.filter(|query| query.kind != Kind::NonIsotropic).collect();
        self.sweep(Experiment::LargePattern, "large patterns", &sky, queries)?;

        let relative = |&share| {
            let mut query = settings.query(Kind::Isotropic, &CROSS, settings.widest_span(), 0.0);
            query.relative = share;
            query
        };
        let queries = settings.relative_tolerances.iter().map(relative).collect();
        self.sweep(Experiment::RelativeError, "relative error", &sky, queries)?;

        let queries = settings.phase_tolerances.iter().flat_map(|&it| settings.queries(&CROSS, it));
        self.sweep(Experiment::Phases, "time by phase", &sky, queries.collect())?;
        self.scale_out(&sky)
    }

    fn sweep(
        &mut self,
        experiment: Experiment,
        name: &str,
        sky: &Catalogue,
        queries: Vec<Query>,
    ) -> Result<()> {
        for query in stage(&format!("Porto: {name}"), queries.len()).wrap_iter(queries.into_iter())
        {
            if self.done.iter().all(|(done, _)| *done != query) {
                let trial = Trial {
                    experiment,
                    catalogue: sky,
                    query: &query,
                    strips: self.settings.strips,
                    workers: self.cores,
                };
                self.done.push((query.clone(), trial.compare(&[Method::Paper])?));
            }
            let rows =
                self.done.iter().filter(|(done, _)| *done == query).flat_map(|(_, rows)| rows);
            self.rows.extend(rows.map(|row| Row { experiment, ..row.clone() }));
        }
        Ok(())
    }

    fn scale_out(&mut self, sky: &Catalogue) -> Result<()> {
        let settings = self.settings;
        let mut queries = Kind::ALL.map(|kind| {
            Query::new(
                kind,
                &CROSS,
                (settings.smallest_size, settings.widest_span()),
                settings.tolerance_range()[1],
                1.0,
            )
        });
        UNEVEN_STRETCHES
            .into_iter()
            .for_each(|(a, b, factor)| queries[2].set_stretch(a, b, factor));
        for query in stage("Porto: workers", 3).wrap_iter(queries.iter()) {
            let on = |workers| {
                Trial {
                    experiment: Experiment::Workers,
                    catalogue: sky,
                    query,
                    strips: settings.strips,
                    workers,
                }
                .compare(&[Method::Paper])
            };
            let alone = on(1)?;
            for &workers in &settings.workers {
                self.rows.extend(match workers {
                    1 => alone.clone(),
                    _ if workers <= self.cores => on(workers)?,
                    _ => alone.iter().map(|row| row.modelled_on(workers)).collect(),
                });
            }
        }
        Ok(())
    }

    /// The main sky seldom has enough neighbours to start a large pattern, so this plants one. The
    /// paper's method sits out: it lists every assignment, and here one set has astronomically many.
    fn plant_large_patterns(&mut self) -> Result<()> {
        let settings = self.settings;
        for &points in
            stage("Porto: planted large patterns", 2).wrap_iter(settings.large_patterns.iter())
        {
            let pattern = cross_with(points, true);
            let query = settings.query(
                Kind::Isotropic,
                &pattern,
                settings.widest_span(),
                settings.tolerance_range()[1],
            );
            let scale = 0.95 * settings.widest_span()
                / settings.query(Kind::Pure, &pattern, 0.0, 0.0).sizes.1;
            let field = Field { pattern, scales: scale..=scale, ..Field::sdss(10_000, 1) };
            self.compare(
                Experiment::LargePattern,
                &self.catalogue("planted", &field)?,
                &query,
                1,
                &[],
            )?;
        }
        Ok(())
    }

    /// Figure 8.
    fn crowd(&mut self) -> Result<()> {
        let settings = self.settings;
        let query = settings.query(Kind::Pure, &CROSS, 0.0, settings.dense_tolerance);
        for &objects in stage("Porto: dense sets", settings.dense_sets.len())
            .wrap_iter(settings.dense_sets.iter())
        {
            self.compare(
                Experiment::Density,
                &self.catalogue("dense", &Field::dense(objects))?,
                &query,
                1,
                &[Method::Paper],
            )?;
        }
        Ok(())
    }

    /// Figure 12.
    fn register(&mut self) -> Result<()> {
        use Method::{Icp, IcpRestarted, Paper, Rpm, RpmRestarted};
        let (settings, sets) = (self.settings, &self.settings.registration_sets);
        for &objects in stage("Porto: ICP and RPM", sets.len()).wrap_iter(sets.iter()) {
            let sky = self.catalogue("generated", &Field::sdss(objects, objects / 500 + 2))?;
            for query in settings.queries(&CROSS, settings.tolerance_range()[0]) {
                let others = [Paper, Icp, Rpm, IcpRestarted, RpmRestarted];
                let others = if query.kind == Kind::Isotropic { &others[..] } else { &others[..1] };
                self.compare(Experiment::Registration, &sky, &query, 1, others)?;
            }
        }
        Ok(())
    }
}
