//! A title, axes with their values, and a colour scale around a plot.

use std::convert::Infallible;

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::iso_8859_1::FONT_7X13;
use embedded_graphics::pixelcolor::BinaryColor;
use embedded_graphics::prelude::{DrawTarget, Drawable, OriginDimensions, Pixel, Point, Size};
use embedded_graphics::text::{Alignment, Text};
use image::{Rgba, RgbaImage, imageops};

use crate::data::scale::three_digits;

pub const WIDTH: u32 = 512;
pub const HEIGHT: u32 = 256;
const LEFT: u32 = 64;
const TOP: u32 = 44;
const BAR: u32 = LEFT + WIDTH + 12;
/// Of a plot with all that stands around it.
pub const PANEL: [u32; 2] = [BAR + 76, TOP + HEIGHT + 40];
pub const WHITE: Rgba<u8> = Rgba([255; 4]);
const BLACK: Rgba<u8> = Rgba([0, 0, 0, 255]);

/// A name, and the value at each place from 0 to 1.
pub struct Axis<'a>(pub &'a str, pub &'a dyn Fn(f64) -> f64);

struct Canvas(RgbaImage);

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.0.dimensions().into()
    }
}

impl DrawTarget for Canvas {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<BinaryColor>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(at, _) in pixels {
            self.0
                .get_pixel_mut_checked(at.x as u32, at.y as u32)
                .into_iter()
                .for_each(|pixel| *pixel = BLACK);
        }
        Ok(())
    }
}

impl Canvas {
    fn write(&mut self, text: &str, x: u32, baseline: u32, alignment: Alignment) {
        let (at, style) = (
            Point::new(x as i32, baseline as i32),
            MonoTextStyle::new(&FONT_7X13, BinaryColor::On),
        );
        let Ok(_) = Text::with_alignment(text, at, style, alignment).draw(self);
    }

    fn fill(&mut self, x: u32, y: u32, [width, height]: [u32; 2], colour: Rgba<u8>) {
        imageops::replace(
            &mut self.0,
            &RgbaImage::from_pixel(width, height, colour),
            x.into(),
            y.into(),
        );
    }
}

/// `plot` under its title. A long title loses its start, as a path's end says most.
pub fn titled(plot: &RgbaImage, title: &str) -> RgbaImage {
    let mut canvas = Canvas(RgbaImage::from_pixel(PANEL[0], PANEL[1], WHITE));
    let extra = title.chars().count().saturating_sub((PANEL[0] - 16) as usize / 7);
    let title: String =
        title.chars().skip(extra).map(|c| if c.is_control() { '?' } else { c }).collect();
    canvas.write(&title, 8, 16, Alignment::Left);
    canvas.fill(LEFT - 1, TOP - 1, [WIDTH + 2, HEIGHT + 2], BLACK);
    canvas.fill(LEFT, TOP, [WIDTH, HEIGHT], WHITE);
    imageops::overlay(&mut canvas.0, plot, LEFT.into(), TOP.into());
    canvas.0
}

/// With the phase along the bottom, `upwards` on the left and the scale of `colour` on the right.
pub fn with_axes(
    panel: RgbaImage,
    upwards: Axis,
    shades: Axis,
    colour: fn(f64) -> Rgba<u8>,
) -> RgbaImage {
    let (mut canvas, bottom) = (Canvas(panel), TOP + HEIGHT);
    for row in 0..HEIGHT {
        canvas.fill(BAR, bottom - 1 - row, [14, 1], colour(f64::from(row) / f64::from(HEIGHT - 1)));
    }
    for quarter in 0..=4 {
        let (x, y, place) =
            (LEFT + WIDTH * quarter / 4, bottom - HEIGHT * quarter / 4, f64::from(quarter) / 4.0);
        canvas.fill(x, bottom, [1, 5], BLACK);
        canvas.write(&format!("{}°", 90 * quarter), x, bottom + 18, Alignment::Center);
        canvas.fill(LEFT - 5, y, [5, 1], BLACK);
        canvas.write(&three_digits(upwards.1(place)), LEFT - 9, y + 4, Alignment::Right);
        canvas.write(&three_digits(shades.1(place)), BAR + 19, y + 4, Alignment::Left);
    }
    canvas.write("phase", LEFT + WIDTH / 2, bottom + 33, Alignment::Center);
    canvas.write(upwards.0, 8, TOP - 10, Alignment::Left);
    canvas.write(shades.0, PANEL[0] - 8, TOP - 10, Alignment::Right);
    canvas.0
}
