//! From a file to the pixels that the network takes, as the `ConvNextImageProcessor` of Transformers makes them.

use std::path::Path;

use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, RgbImage};
use serde::Deserialize;
use tt_ops::ndarray::Array3;
use tt_ops_examples::models::Result;

/// From this size on, a photo is squeezed into the square, and nothing is cut off.
const SQUEEZED: u32 = 384;
const MAX_SIZE: u32 = 2048;
/// A photo that is longer than this many times its width loses its ends before it is resized, to spare memory.
const MAX_ASPECT: u32 = 16;

/// What `preprocessor_config.json` says.
#[derive(Deserialize)]
#[serde(try_from = "Settings")]
pub struct Preprocessing {
    /// The side of the square that the network takes.
    side: u32,
    /// The length that the photo's shorter side gets before the square is cut out.
    shorter: u32,
    filter: FilterType,
    mean: [f32; 3],
    deviation: [f32; 3],
}

#[derive(Deserialize)]
struct Settings {
    size: Size,
    crop_pct: f64,
    resample: u8,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Size {
    Plain(u32),
    Named { shortest_edge: u32 },
}

impl TryFrom<Settings> for Preprocessing {
    type Error = String;

    fn try_from(settings: Settings) -> std::result::Result<Self, String> {
        let Settings { size: Size::Plain(side) | Size::Named { shortest_edge: side }, crop_pct, .. } = settings;
        if !(1..=MAX_SIZE).contains(&side) || !(0.25..=1.0).contains(&crop_pct) {
            return Err(format!("`size` must be from 1 to {MAX_SIZE}, and `crop_pct` from 0.25 to 1"));
        }
        if settings.image_std.iter().any(|&deviation| deviation <= 0.0) {
            return Err("`image_std` must be positive".into());
        }
        // These are Pillow's numbers.
        let filter = match settings.resample {
            0 => FilterType::Nearest,
            1 => FilterType::Lanczos3,
            2 => FilterType::Triangle,
            3 => FilterType::CatmullRom,
            other => return Err(format!("`resample` is {other}, and must be from 0 to 3")),
        };
        let shorter = (f64::from(side) / crop_pct) as u32;
        Ok(Self { side, shorter, filter, mean: settings.image_mean, deviation: settings.image_std })
    }
}

/// Reads a file's header. Its content, and not its name, says what it is.
pub fn open(path: &Path) -> Result<impl ImageDecoder + use<>> {
    let decoder = || ImageReader::open(path)?.with_guessed_format()?.into_decoder();
    decoder().map_err(|cause| unreadable(path, &cause))
}

fn unreadable(path: &Path, cause: &image::ImageError) -> Box<dyn std::error::Error + Send + Sync> {
    format!("cannot read `{}` as a PNG or JPEG photo: {cause}", path.display()).into()
}

/// The photo as it is shown, in 8 bits of red, green and blue. Its alpha is dropped, as Pillow drops it.
fn decode(mut decoder: impl ImageDecoder) -> ImageResult<RgbImage> {
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo.into_rgb8())
}

impl Preprocessing {
    /// The `[height, width, 3]` pixels for a file.
    pub fn load(&self, path: &Path) -> Result<Array3<f32>> {
        let square = self.square(&decode(open(path)?).map_err(|cause| unreadable(path, &cause))?);
        Ok(Array3::from_shape_fn((self.side as usize, self.side as usize, 3), |(row, column, channel)| {
            let level = f32::from(square[(column as u32, row as u32)][channel]) / 255.0;
            (level - self.mean[channel]) / self.deviation[channel]
        }))
    }

    fn square(&self, photo: &RgbImage) -> RgbImage {
        if self.side >= SQUEEZED {
            return imageops::resize(photo, self.side, self.side, self.filter);
        }
        let short = photo.width().min(photo.height());
        let photo = middle(photo, short.saturating_mul(MAX_ASPECT));
        let scaled = |len: u32| (u64::from(self.shorter) * u64::from(len) / u64::from(short)) as u32;
        middle(&imageops::resize(&photo, scaled(photo.width()), scaled(photo.height()), self.filter), self.side)
    }
}

/// What lies within a square around the centre.
fn middle(photo: &RgbImage, side: u32) -> RgbImage {
    let [left, top] = [photo.width(), photo.height()].map(|len| len.saturating_sub(side) / 2);
    imageops::crop_imm(photo, left, top, side, side).to_image()
}
