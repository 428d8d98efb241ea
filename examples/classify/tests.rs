use std::fs::File;
use std::path::Path;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageEncoder, Rgb, RgbImage, imageops};
use serde_json::Value;

use super::*;

/// Discs on a gradient, which need no one's photo.
fn picture() -> RgbImage {
    RgbImage::from_fn(320, 240, |x, y| {
        let in_disc = (x % 80).abs_diff(40).pow(2) + (y % 80).abs_diff(40).pow(2) < 900;
        Rgb(if in_disc { [250, 40 + y / 2, 20] } else { [x / 4, 90, y] }.map(|level| level as u8))
    })
}

fn preprocessing(crop_pct: f64) -> serde_json::Result<Preprocessing> {
    let (mean, deviation) = ([0.5; 3], [0.25; 3]);
    let size = json!({ "shortest_edge": 16 });
    let settings =
        json!({ "size": size, "crop_pct": crop_pct, "resample": 3, "image_mean": mean, "image_std": deviation });
    serde_json::from_value(settings)
}

fn classify(arguments: &[&Path]) -> Result<String> {
    let mut out = Vec::new();
    run(Cli::try_parse_from([Path::new("classify")].iter().chain(arguments))?, &mut out)?;
    Ok(String::from_utf8(out)?)
}

#[test]
fn a_photo_gives_the_same_pixels_in_every_form() -> Result<()> {
    let (folder, preprocessing) = (tempfile::tempdir()?, preprocessing(0.875)?);
    // The name says nothing of the format.
    let path = folder.path().join("photo.jpg");
    let load = |photo: &DynamicImage, exif: Option<&[u8]>| {
        let mut encoder = PngEncoder::new(File::create(&path)?);
        if let Some(exif) = exif {
            encoder.set_exif_metadata(exif.into())?;
        }
        photo.write_with_encoder(encoder)?;
        preprocessing.load(&path)
    };
    let grey = DynamicImage::from(picture()).into_luma8();
    let photo = DynamicImage::from(DynamicImage::from(grey.clone()).into_rgb8());
    let expected = load(&photo, None)?;
    assert_eq!(expected.shape(), [16, 16, 3]);
    let forms: [DynamicImage; 4] =
        [grey.into(), photo.to_luma_alpha8().into(), photo.to_rgba8().into(), photo.to_rgb16().into()];
    for form in forms {
        assert_eq!(load(&form, None)?, expected, "{:?}", form.color());
    }
    // One tag: the orientation is 6, so the photo is shown turned clockwise.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    assert_eq!(load(&photo.rotate270(), Some(exif))?, expected);
    assert_ne!(load(&photo.rotate270(), None)?, expected);

    let thread = imageops::resize(&picture(), 1, 3000, imageops::FilterType::Nearest);
    assert_eq!(load(&thread.into(), None)?.shape(), [16, 16, 3]);
    Ok(())
}

#[test]
fn bad_input_is_named() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [photo, text, missing] = ["photo.png", "notes.png", "missing.png"].map(|name| folder.path().join(name));
    picture().save(&photo)?;
    std::fs::write(&text, "not a photo")?;
    for (path, named) in [(&text, "notes.png"), (&missing, "missing.png"), (&photo, "preprocessor_config.json")] {
        let error = classify(&[path, "--model".as_ref(), folder.path()]).err();
        assert!(error.is_some_and(|error| error.to_string().contains(named)), "{named}");
    }
    assert!(preprocessing(0.0).is_err_and(|error| error.to_string().contains("`crop_pct`")));
    Ok(())
}

/// The reference was computed in `f32` with NumPy, after Pillow's resizing.
#[test]
fn the_logits_match_the_reference() -> Result<()> {
    let reference: Vec<f64> = serde_json::from_str(include_str!("reference.json"))?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("discs.png");
    picture().save(&path)?;
    let output: Value = serde_json::from_str(&classify(&[&path, "--json".as_ref()])?)?;
    let logits: Vec<f64> = serde_json::from_value(output["images"][0]["logits"].clone())?;

    let centred = |values: &[f64]| {
        let values = tt_ops::ndarray::arr1(values);
        &values - values.sum() / values.len() as f64
    };
    let (ours, theirs) = (centred(&logits), centred(&reference));
    let correlation = ours.dot(&theirs) / (ours.dot(&ours) * theirs.dot(&theirs)).sqrt();
    assert!(correlation > 0.99, "{correlation}");
    let first = (0..reference.len()).max_by(|&a, &b| reference[a].total_cmp(&reference[b]));
    assert_eq!(output["images"][0]["class"], json!(first));
    Ok(())
}
