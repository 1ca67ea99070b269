//! The picture: for each target, throughput above CPU use, against threads.

use anyhow::Result;
use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::combinators::WithKeyPoints;
use plotters::coord::types::{RangedCoordf64, RangedCoordi32};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::advice::{Advice, Verdict};
use crate::search::{Point, Size};
use crate::text::{percent, threads};
use crate::tune::Tuning;

const WIDTH: u32 = 800;
const HEIGHT: u32 = 540;
const CPU_HEIGHT: u32 = 170;
/// About the width of a label's letter.
const LETTER: i32 = 7;
/// Steps of the size axis for each doubling.
const OCTAVE: f64 = 1e4;

const THROUGHPUT: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const CPU: RGBColor = RGBColor(0x8e, 0x5e, 0xa2);
const ANSWER: RGBColor = RGBColor(0x00, 0x87, 0x5f);
const FORMULA: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const INK: RGBColor = RGBColor(0x44, 0x44, 0x44);
const GRID: RGBColor = RGBColor(0xe6, 0xe6, 0xe6);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type SizeAxis = WithKeyPoints<RangedCoordi32>;
type Panel<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<SizeAxis, RangedCoordf64>>;

/// `None` if nothing was measured.
pub fn render(tunings: &[Tuning]) -> Result<Option<String>> {
    let figures: Vec<_> = tunings.iter().filter_map(Figure::new).collect();
    if figures.is_empty() {
        return Ok(None);
    }
    let mut svg = String::new();
    {
        let size = (WIDTH, HEIGHT * figures.len() as u32);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        for (figure, area) in figures.iter().zip(page.split_evenly((figures.len(), 1))) {
            figure.draw(&area)?;
        }
        page.present()?;
    }
    Ok(Some(svg))
}

struct Figure<'a> {
    tuning: &'a Tuning,
    advice: Advice,
    /// The smallest and largest sizes on the axis.
    span: (usize, usize),
}

impl<'a> Figure<'a> {
    fn new(tuning: &'a Tuning) -> Option<Self> {
        let advice = Advice::new(tuning)?;
        let (low, high) = (
            advice.curve.smallest().threads,
            advice.curve.largest().threads,
        );
        // The axis stretches to reach the formula's size, but not so far that it crushes the curve.
        let near = advice
            .formula
            .filter(|&size| size <= 4 * high)
            .unwrap_or(low);
        Some(Self {
            tuning,
            advice,
            span: (low.min(near), high.max(near)),
        })
    }

    fn draw(&self, area: &Area) -> Result<()> {
        let heading = ("sans-serif", 24, FontStyle::Bold).into_font().color(&INK);
        area.draw_text(&self.title(), &heading, (80, 16))?;
        area.draw_text(&self.subtitle(), &font(INK), (80, 44))?;
        let (upper, lower) = area
            .margin(70, 6, 10, 24)
            .split_vertically(HEIGHT - CPU_HEIGHT - 76);
        self.draw_throughput(&upper)?;
        self.draw_cpu(&lower)
    }

    fn title(&self) -> String {
        let size = threads(self.advice.answer.threads);
        let finding = match self.advice.verdict {
            Verdict::Flat => "size makes no difference".to_owned(),
            Verdict::Noisy => "noise hides any difference".to_owned(),
            Verdict::StillRising => format!("still rising at {size}"),
            Verdict::OverCap => "no size meets the CPU cap".to_owned(),
            _ => size,
        };
        format!("{}: {finding}", self.tuning.target.title())
    }

    fn subtitle(&self) -> String {
        let (runs, cpus) = (self.tuning.runs.len(), self.tuning.target.cpus);
        let partial = if self.tuning.is_complete {
            ""
        } else {
            ", stopped early"
        };
        format!(
            "{runs} runs, Ncpu = {cpus}{partial}. Dots are medians; bars span the slowest to the fastest run."
        )
    }

    fn draw_throughput(&self, area: &Area) -> Result<()> {
        let points = &self.advice.curve.points;
        let fastest = points.iter().map(|point| point.throughput_max);
        // The space above the curve holds the marks' labels.
        let top = 1.25 * fastest.fold(0.0, f64::max);
        let mut panel = self.panel(area, top, 8)?;
        mesh(&mut panel)
            .y_desc(format!("throughput ({})", self.tuning.unit.label()))
            .y_labels(6)
            // Narrowing turns 0.30000000000000004 into 0.3.
            .y_label_formatter(&|&rate| (rate as f32).to_string())
            .x_label_formatter(&|_| String::new())
            .draw()?;
        self.draw_marks(&mut panel)?;
        self.label_marks(&mut panel)?;
        panel.draw_series(points.iter().filter(|point| point.runs > 1).map(|point| {
            let (low, high) = (point.throughput_min, point.throughput_max);
            ErrorBar::new_vertical(
                place(point.threads),
                low,
                point.throughput,
                high,
                THROUGHPUT,
                7,
            )
        }))?;
        self.draw_curve(&mut panel, THROUGHPUT, |point| point.throughput)
    }

    fn draw_cpu(&self, area: &Area) -> Result<()> {
        let points = &self.advice.curve.points;
        let used = points.iter().map(|point| point.cpu_utilization);
        let mut panel = self.panel(area, 1.05 * used.fold(1.0, f64::max), 44)?;
        mesh(&mut panel)
            .y_desc("CPU use")
            .y_labels(3)
            .y_label_formatter(&|&share| percent(share))
            .x_desc("threads")
            .x_label_formatter(&|&x| format!("{:.0}", (f64::from(x) / OCTAVE).exp2()))
            .draw()?;
        self.draw_marks(&mut panel)?;
        if let Some(cap) = self.tuning.utilization {
            let across = panel.x_range();
            let line = [(across.start, cap), (across.end, cap)];
            panel.draw_series(DashedLineSeries::new(line, 2, 4, CPU.into()))?;
        }
        self.draw_curve(&mut panel, CPU, |point| point.cpu_utilization)
    }

    fn marks(&self) -> Vec<(&'static str, usize, RGBColor)> {
        let today = self.tuning.target.today.and_then(Size::threads);
        let today = today.filter(|size| (self.span.0..=self.span.1).contains(size));
        let mut marks = vec![("answer", self.advice.answer.threads, ANSWER)];
        marks.extend(self.advice.formula.map(|size| ("formula", size, FORMULA)));
        marks.extend(today.map(|size| ("today", size, INK)));
        marks
    }

    fn panel<'p, 'b>(&self, area: &'p Area<'b>, top: f64, below: u32) -> Result<Panel<'p, 'b>> {
        let (low, high) = self.span;
        // Powers of two label a wide span, and whole numbers a narrow one.
        let step = (high - low).div_ceil(8).max(1);
        let is_tick = |size: &usize| {
            if high >= 4 * low {
                size.is_power_of_two()
            } else {
                (size - low) % step == 0
            }
        };
        let ticks = (low..=high).filter(is_tick).map(place).collect();
        let margin = ((place(high) - place(low)) / 30).max(1);
        let sizes = (place(low) - margin..place(high) + margin).with_key_points(ticks);
        let mut builder = ChartBuilder::on(area);
        builder.x_label_area_size(below).y_label_area_size(70);
        Ok(builder.build_cartesian_2d(sizes, 0.0..top)?)
    }

    fn draw_marks(&self, panel: &mut Panel) -> Result<()> {
        let top = panel.y_range().end;
        let mut marks = self.marks();
        marks.retain(|&(_, size, _)| size <= self.span.1);
        for (_, size, color) in marks {
            let line = [(place(size), 0.0), (place(size), top)];
            if color == ANSWER {
                panel.draw_series(LineSeries::new(line, color.stroke_width(2)))?;
            } else {
                panel.draw_series(DashedLineSeries::new(line, 5, 4, color.into()))?;
            }
        }
        Ok(())
    }

    fn label_marks(&self, panel: &mut Panel) -> Result<()> {
        let (top, (low, high)) = (panel.y_range().end, self.span);
        for (row, (name, size, color)) in self.marks().into_iter().enumerate() {
            let beyond = if size > high { " →" } else { "" };
            let label = format!("{name}: {size}{beyond}");
            let (x, width) = (place(size.min(high)), LETTER * label.chars().count() as i32);
            let is_on_right = 2 * x > place(low) + place(high);
            let (left, y) = (if is_on_right { -width - 4 } else { 4 }, 16 * row as i32);
            // Another mark's line may pass behind the label.
            let backing = Rectangle::new([(left, y), (left + width, y + 16)], WHITE.filled());
            let centred = font(color).pos(Pos::new(HPos::Center, VPos::Top));
            let label = Text::new(label, (left + width / 2, y + 2), centred);
            panel.draw_series([EmptyElement::at((x, top)) + backing + label])?;
        }
        Ok(())
    }

    fn draw_curve(
        &self,
        panel: &mut Panel,
        color: RGBColor,
        value: fn(&Point) -> f64,
    ) -> Result<()> {
        let points = self.advice.curve.points.iter();
        let line = points.map(|point| (place(point.threads), value(point)));
        panel.draw_series(LineSeries::new(line, color.filled().stroke_width(2)).point_size(3))?;
        Ok(())
    }
}

fn mesh<'a, 'b, 'p>(
    panel: &'p mut Panel<'a, 'b>,
) -> MeshStyle<'a, 'p, SizeAxis, RangedCoordf64, SVGBackend<'b>> {
    let mut mesh = panel.configure_mesh();
    mesh.bold_line_style(GRID)
        .max_light_lines(0)
        .light_line_style(TRANSPARENT)
        .axis_style(INK)
        .label_style(font(INK));
    mesh
}

/// The size axis is logarithmic.
fn place(threads: usize) -> i32 {
    ((threads as f64).log2() * OCTAVE).round() as i32
}

fn font(color: RGBColor) -> TextStyle<'static> {
    ("sans-serif", 16).into_font().color(&color)
}
