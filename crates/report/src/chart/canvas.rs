//! Shapes, drawn as SVG that stretches to fill its plot.

use std::fmt;

/// The width and the height of the SVG's coordinate system.
const SIDE: u32 = 2000;

/// A position, as fractions of the plot's width and height, measured from its top left corner.
pub type Spot = (f64, f64);

pub enum Shape {
    Bar([Spot; 2]),
    Area(Vec<Spot>),
    Line(Vec<Spot>),
    Dot(Spot),
}

/// Red, green and blue. It is displayed as in CSS.
#[derive(Clone, Copy)]
pub struct Rgb(pub u8, pub u8, pub u8);

impl fmt::Display for Rgb {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "#{:02X}{:02X}{:02X}", self.0, self.1, self.2)
    }
}

/// The result holds only numbers and colours, so it needs no escaping.
pub fn svg(shapes: &[(Shape, Rgb)]) -> String {
    if shapes.is_empty() {
        return String::new();
    }
    let elements: Vec<String> = shapes.iter().map(|(shape, colour)| element(shape, *colour)).collect();
    let inside = elements.join("\n");
    format!(r#"<svg viewBox="0 0 {SIDE} {SIDE}" preserveAspectRatio="none" width="100%" height="100%">{inside}</svg>"#)
}

fn element(shape: &Shape, colour: Rgb) -> String {
    let line = |spots: &[Spot], width: u32| {
        format!(r#"<polyline fill="none" stroke="{colour}" stroke-width="{width}" points="{}"/>"#, points(spots))
    };
    match shape {
        Shape::Bar(corners) => {
            let [(x1, y1), (x2, y2)] = corners.map(units);
            let (x, y, width, height) = (x1.min(x2), y1.min(y2), x1.abs_diff(x2), y1.abs_diff(y2));
            format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>"#)
        }
        Shape::Area(spots) => format!(r#"<polygon fill="{colour}" points="{}"/>"#, points(spots)),
        Shape::Line(spots) => line(spots, 2),
        // A circle would be stretched, but a line's round end is not.
        Shape::Dot(spot) => line(&[*spot], 7),
    }
}

fn units((across, down): Spot) -> (i32, i32) {
    let scaled = |share: f64| (share.clamp(0.0, 1.0) * f64::from(SIDE)).round() as i32;
    (scaled(across), scaled(down))
}

/// The value of a `points` attribute. Where many points share one x, only the first, the last, the lowest and the
/// highest are kept, because they draw the same picture.
fn points(spots: &[Spot]) -> String {
    let scaled: Vec<(i32, i32)> = spots.iter().copied().map(units).collect();
    let mut kept: Vec<(i32, i32)> = Vec::new();
    for column in scaled.chunk_by(|one, next| one.0 == next.0) {
        let places = 0..column.len();
        let (lowest, highest) = (places.clone().min_by_key(|&at| column[at]), places.max_by_key(|&at| column[at]));
        let mut corners = [Some(0), lowest, highest, Some(column.len() - 1)];
        corners.sort_unstable();
        kept.extend(corners.into_iter().flatten().map(|at| column[at]));
    }
    kept.dedup();
    // A line of one point would not be drawn.
    if let [only] = kept[..] {
        kept.push(only);
    }
    kept.iter().map(|(x, y)| format!("{x},{y} ")).collect()
}
