//! The signal fire, drawn at any size. Each state has its own shape, not only its own colour, and
//! the colours suit both light and dark panels.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tiny_skia::{
    BlendMode, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform,
};

use crate::folder::{Folder, write_private};

/// The drawing's own units.
const GRID: f32 = 32.0;
const FIRE: Ink = Some([0xf2, 0x6b, 0x1d]);
const EMBER: Ink = Some([0xff, 0xd1, 0x66]);
const ASH: Ink = Some([0x8b, 0x91, 0x99]);
const UNREAD: Ink = Some([0x2f, 0x81, 0xf7]);
const ERASE: Ink = None;

type Ink = Option<[u8; 3]>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Look {
    Connected,
    Reconnecting,
    Paused,
    SignedOut,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Icon {
    pub(crate) look: Look,
    pub(crate) unread: bool,
}

impl Icon {
    /// Rows of red, green, blue and straight alpha.
    pub(crate) fn rgba(self, size: u16) -> Vec<u8> {
        self.draw(size).map(Pixmap::take_demultiplied).unwrap_or_default()
    }

    fn draw(self, size: u16) -> Option<Pixmap> {
        let scale = f32::from(size) / GRID;
        let mut canvas = Canvas(Pixmap::new(size.into(), size.into())?, Transform::from_scale(scale, scale));
        match self.look {
            Look::Connected => {
                canvas.fill(&flame()?, FIRE);
                canvas
                    .fill(&flame()?.transform(Transform::from_row(0.45, 0.0, 0.0, 0.45, 8.8, 14.5))?, EMBER);
            }
            Look::Reconnecting => canvas.stroke(&flame()?, 2.5, FIRE),
            Look::Paused => {
                canvas.fill(&flame()?, ASH);
                for x in [12.5, 19.5] {
                    canvas.stroke(&line((x, 17.5), (x, 25.0))?, 3.2, ERASE);
                }
            }
            Look::SignedOut => {
                let slash = line((4.0, 6.0), (28.0, 29.0))?;
                canvas.stroke(&flame()?, 2.5, ASH);
                canvas.stroke(&slash, 6.5, ERASE);
                canvas.stroke(&slash, 2.5, ASH);
            }
        }
        if self.unread {
            canvas.fill(&PathBuilder::from_circle(25.5, 6.5, 8.0)?, ERASE);
            canvas.fill(&PathBuilder::from_circle(25.5, 6.5, 6.0)?, UNREAD);
        }
        Some(canvas.0)
    }
}

/// Toasts take their picture from a file.
pub(super) fn write_logo(folder: &Folder) -> Result<PathBuf> {
    let logo = Icon { look: Look::Connected, unread: false }.draw(64).context("cannot draw the logo")?;
    let path = folder.path().join("logo.png");
    write_private(&path, &logo.encode_png()?)?;
    Ok(path)
}

fn flame() -> Option<Path> {
    let mut path = PathBuilder::new();
    path.move_to(15.0, 2.0);
    path.cubic_to(17.0, 8.0, 26.5, 11.5, 26.5, 20.0);
    path.cubic_to(26.5, 26.0, 22.0, 30.0, 16.0, 30.0);
    path.cubic_to(10.0, 30.0, 5.5, 26.0, 5.5, 20.0);
    path.cubic_to(5.5, 16.5, 7.0, 13.5, 9.0, 11.5);
    path.cubic_to(9.5, 13.0, 10.2, 14.0, 11.3, 14.6);
    path.cubic_to(11.0, 10.0, 12.0, 5.0, 15.0, 2.0);
    path.close();
    path.finish()
}

fn line(from: (f32, f32), to: (f32, f32)) -> Option<Path> {
    let mut path = PathBuilder::new();
    path.move_to(from.0, from.1);
    path.line_to(to.0, to.1);
    path.finish()
}

struct Canvas(Pixmap, Transform);

impl Canvas {
    fn fill(&mut self, path: &Path, ink: Ink) {
        let mut paint = Paint::default();
        match ink {
            Some([red, green, blue]) => paint.set_color_rgba8(red, green, blue, 255),
            None => paint.blend_mode = BlendMode::DestinationOut,
        }
        self.0.fill_path(path, &paint, FillRule::Winding, self.1, None);
    }

    fn stroke(&mut self, path: &Path, width: f32, ink: Ink) {
        let stroke =
            Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Default::default() };
        if let Some(outline) = path.stroke(&stroke, self.1.sx) {
            self.fill(&outline, ink);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_state_differs_in_shape() {
        let looks = [Look::Connected, Look::Reconnecting, Look::Paused, Look::SignedOut];
        let icons = looks.into_iter().flat_map(|look| [false, true].map(|unread| Icon { look, unread }));
        let shape = |icon: Icon| icon.rgba(16).chunks(4).map(|pixel| pixel[3] > 127).collect::<Vec<_>>();
        assert_eq!(icons.map(shape).collect::<HashSet<_>>().len(), 8);
    }
}
