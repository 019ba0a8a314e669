//! Line charts, as inline SVG.

use anyhow::Result;
use html_escape::encode_text as escaped;
use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::prelude::*;

/// Okabe and Ito's colours, which people with colour blindness can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(90, 90, 90),
];
const WIDTH: u32 = 600;
const HEIGHT: u32 = 340;

pub struct Figure {
    pub number: u32,
    pub caption: String,
    pub x: Axis,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    pub y: Axis,
    pub series: Vec<Series>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Linear(&'static str),
    Log(&'static str),
    /// Linear, from 0 to 100.
    Percent(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Stroke {
    pub colour: usize,
    pub is_dashed: bool,
}

pub struct Series {
    pub name: String,
    pub stroke: Stroke,
    pub points: Vec<(f64, f64)>,
    /// The lower and upper ends of a band round each point, if there is one.
    pub spread: Vec<(f64, f64)>,
}

impl Figure {
    pub fn html(&self) -> Result<String> {
        let is_wide = self.panels.len() > 1;
        let mut svg = String::new();
        {
            let size = (if is_wide { 2 * WIDTH } else { WIDTH }, HEIGHT);
            let canvas = SVGBackend::with_string(&mut svg, size).into_drawing_area();
            for (panel, area) in self.panels.iter().zip(canvas.split_evenly((1, self.panels.len())))
            {
                self.draw(panel, &area)?;
            }
            canvas.present()?;
        }
        let (mut legend, mut named) = (String::new(), Vec::new());
        for Series { name, stroke, .. } in self.panels.iter().flat_map(|panel| &panel.series) {
            if !named.contains(&name) {
                named.push(name);
                let RGBColor(red, green, blue) = COLOURS[stroke.colour];
                let style = if stroke.is_dashed { "dashed" } else { "solid" };
                let line = format!("border-top-style:{style};color:rgb({red},{green},{blue})");
                legend += &format!("<span><i style=\"{line}\"></i>{}</span>", escaped(name));
            }
        }
        Ok(format!(
            "<figure{}><figcaption><b>Fig. {}.</b> {}</figcaption>\n{svg}<div class=\"legend\">{legend}</div></figure>\n",
            if is_wide { " class=\"wide\"" } else { "" },
            self.number,
            escaped(&self.caption),
        ))
    }

    fn draw(&self, panel: &Panel, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
        // Panels that show the same quantity share its scale.
        let alike = self.panels.iter().filter(|other| other.y == panel.y).flat_map(|it| &it.series);
        let y = Scale::round(panel.y, alike.flat_map(|series| &series.points).map(|point| point.1));
        let x = Scale::exact(self.x, panel.series.iter().flat_map(|it| &it.points).map(|it| it.0));
        let mut builder = ChartBuilder::on(area);
        if !panel.title.is_empty() {
            builder.caption(&panel.title, ("sans-serif", 18));
        }
        let mut chart = builder
            .margin(12)
            .x_label_area_size(44)
            .y_label_area_size(66)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .x_desc(self.x.label())
            .y_desc(panel.y.label())
            .x_label_formatter(&|&value| tick(value))
            .y_label_formatter(&|&value| tick(value))
            .label_style(("sans-serif", 16))
            .bold_line_style(RGBColor(228, 228, 228))
            .light_line_style(TRANSPARENT)
            .draw()?;

        for Series { stroke, points, spread, .. } in &panel.series {
            let colour = COLOURS[stroke.colour];
            if !spread.is_empty() {
                let band = || points.iter().zip(spread);
                let lower = band().map(|(point, ends)| (point.0, ends.0));
                let outline: Vec<_> =
                    lower.chain(band().rev().map(|(point, ends)| (point.0, ends.1))).collect();
                chart.draw_series([Polygon::new(outline, colour.mix(0.12))])?;
            }
            let line = points.iter().copied();
            if stroke.is_dashed {
                chart.draw_series(DashedLineSeries::new(
                    line.clone(),
                    7,
                    5,
                    colour.stroke_width(2),
                ))?;
            } else {
                chart.draw_series(LineSeries::new(line.clone(), colour.stroke_width(2)))?;
            }
            let dot = if stroke.is_dashed { colour.stroke_width(1) } else { colour.filled() };
            chart.draw_series(line.map(|point| Circle::new(point, 3, dot)))?;
        }
        Ok(())
    }
}

impl Axis {
    fn label(self) -> &'static str {
        let (Self::Linear(label) | Self::Log(label) | Self::Percent(label)) = self;
        label
    }
}

/// An axis with its ticks. A logarithmic one keeps a place for zero, a decade below the rest,
/// as many counts are zero.
#[derive(Clone)]
struct Scale {
    ticks: Vec<f64>,
    is_log: bool,
}

impl Scale {
    /// A tick at each value.
    fn exact(axis: Axis, values: impl Iterator<Item = f64>) -> Self {
        let mut ticks: Vec<f64> = values.collect();
        ticks.sort_by(f64::total_cmp);
        ticks.dedup();
        Self { ticks, is_log: matches!(axis, Axis::Log(_)) }
    }

    /// Ticks at round numbers that cover the values.
    fn round(axis: Axis, values: impl Iterator<Item = f64>) -> Self {
        let Self { ticks: values, is_log } = Self::exact(axis, values);
        let least = values.iter().copied().find(|&value| value > 0.0).unwrap_or(1.0);
        let most = values.last().map_or(least, |most| most.max(least));
        let ticks = match axis {
            Axis::Percent(_) => (0..=5).map(|step| f64::from(20 * step)).collect(),
            Axis::Log(_) => {
                let decades = least.log10().floor() as i32..=most.log10().floor() as i32 + 1;
                values
                    .first()
                    .copied()
                    .filter(|&it| it == 0.0)
                    .into_iter()
                    .chain(decades.map(|it| 10f64.powi(it)))
                    .collect()
            }
            Axis::Linear(_) => {
                let decade = 10f64.powf((most / 6.0).log10().floor());
                let step = decade
                    * [1.0, 2.0, 5.0]
                        .into_iter()
                        .find(|it| it * decade * 6.0 >= most)
                        .unwrap_or(10.0);
                (0..=(most / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
            }
        };
        Self { ticks, is_log }
    }

    fn position(&self, value: f64) -> f64 {
        match self.ticks.iter().find(|&&tick| tick > 0.0) {
            Some(first) if self.is_log => value.max(first / 10.0).log10(),
            _ => value,
        }
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let [start, end] = [self.range().start, self.range().end].map(|end| self.position(end));
        let share = if end > start { (self.position(*value) - start) / (end - start) } else { 0.5 };
        // A margin keeps the first and last points off the frame.
        from + (f64::from(to - from) * (0.03 + 0.94 * share)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.clone()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.ticks.first().copied().unwrap_or(0.0)..self.ticks.last().copied().unwrap_or(1.0)
    }
}

fn tick(value: f64) -> String {
    let (unit, suffix) = match value {
        1e6.. => (1e6, "M"),
        1e3.. => (1e3, "k"),
        _ => (1.0, ""),
    };
    format!("{}{suffix}", (value / unit * 1e9).round() / 1e9)
}
