//! From SVG to PNG and PDF.

use std::sync::{Arc, LazyLock};

use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, Tree, fontdb};

use super::Figure;

/// A PNG has this many pixels a point (300 dpi), or fewer to stay within `MOST_PIXELS`.
const PIXELS_PER_POINT: f32 = 300.0 / 72.0;
const MOST_PIXELS: f32 = 8e6;

/// A figure in each format.
#[derive(Debug, PartialEq, Eq)]
pub struct Rendered {
    /// For the web and for editing: labels stay text.
    pub svg: String,
    /// For a quick look and for slides.
    pub png: Vec<u8>,
    /// For a paper, with the font embedded.
    pub pdf: Vec<u8>,
}

/// Why a figure cannot be drawn.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// More panels than a page can show.
    #[error("a figure holds at most {most} panels, not {0}; keep fewer with `where`", most = Figure::MOST_PANELS)]
    Panels(usize),
    /// A picture without pixels, or with too many.
    #[error("the picture is empty or too large to draw")]
    Size,
    /// A renderer failed.
    #[error("the figure cannot be drawn: {0}")]
    Renderer(String),
}

impl Error {
    pub(super) fn other(error: impl std::fmt::Debug) -> Self {
        Self::Renderer(format!("{error:?}"))
    }
}

impl Figure {
    /// Draws the figure.
    pub fn render(&self) -> Result<Rendered, Error> {
        static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
            let mut fonts = fontdb::Database::new();
            for face in [dejavu::sans::regular(), dejavu::sans::oblique()] {
                fonts.load_font_source(fontdb::Source::Binary(Arc::new(face)));
            }
            Arc::new(fonts)
        });
        let svg = self.svg()?;
        let options = usvg::Options { dpi: 72.0, fontdb: Arc::clone(&FONTS), ..Default::default() };
        let tree = Tree::from_str(&svg, &options).map_err(Error::other)?;
        let (png, pdf) = rayon::join(|| png(&tree), || pdf(&tree));
        Ok(Rendered { png: png?, pdf: pdf?, svg })
    }
}

fn png(tree: &Tree) -> Result<Vec<u8>, Error> {
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = PIXELS_PER_POINT.min((MOST_PIXELS / (width * height)).sqrt());
    let mut pixmap = Pixmap::new((width * scale) as u32, (height * scale) as u32).ok_or(Error::Size)?;
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());
    let opaque: Vec<[u8; 3]> = pixmap.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]).collect();
    encode_png(opaque.as_flattened(), [pixmap.width(), pixmap.height()], Some(72.0 * scale))
}

/// Encodes rows of red, green and blue. With its dots an inch, a picture has the size of the PDF in a document.
pub(super) fn encode_png(pixels: &[u8], [width, height]: [u32; 2], dpi: Option<f32>) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // The default takes longer than all the rest of a plot.
    encoder.set_deflate_compression(png::DeflateCompression::Level(2));
    encoder.set_filter(png::Filter::Up);
    let per_metre = dpi.map(|dpi| (dpi / 0.0254).round() as u32);
    encoder.set_pixel_dims(per_metre.map(|dots| png::PixelDimensions {
        xppu: dots,
        yppu: dots,
        unit: png::Unit::Meter,
    }));
    let mut writer = encoder.write_header().map_err(Error::other)?;
    writer.write_image_data(pixels).and_then(|()| writer.finish()).map_err(Error::other)?;
    Ok(bytes)
}

fn pdf(tree: &Tree) -> Result<Vec<u8>, Error> {
    let size = krilla::geom::Size::from_wh(tree.size().width(), tree.size().height()).ok_or(Error::Size)?;
    let mut document = krilla::Document::new();
    let mut page = document.start_page_with(krilla::page::PageSettings::new(size));
    let mut surface = page.surface();
    surface.draw_svg(tree, size, SvgSettings::default());
    surface.finish();
    page.finish();
    document.finish().map_err(Error::other)
}
