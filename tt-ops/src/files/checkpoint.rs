//! Finding the files of a checkpoint, as the Hugging Face hub lays them out.

use std::collections::BTreeMap;
use std::fs;
use std::io::BufReader;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use tt_runtime::Result;

use super::shard::{MAX_JSON, open_file};
use super::{CHECK_PATH, FETCH_AGAIN, unreadable};

const WHOLE: &str = ".safetensors";
const INDEX: &str = ".safetensors.index.json";

/// The file or the index that stands for the checkpoint in a folder.
pub(super) fn find_in(folder: &Path) -> Result<PathBuf> {
    let listed = fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.file_name())).collect());
    let names: Vec<_> = listed.map_err(|cause| unreadable(folder, cause, CHECK_PATH))?;
    let mut names: Vec<_> = names.iter().filter_map(|name| name.to_str()).collect();
    names.sort_unstable();
    // The order in which the `transformers` library looks.
    let usual = [WHOLE, INDEX].map(|ending| format!("model{ending}"));
    if let Some(name) = usual.iter().find(|name| names.contains(&name.as_str())) {
        return Ok(folder.join(name));
    }
    for ending in [INDEX, WHOLE] {
        match names.iter().copied().filter(|name| name.ends_with(ending)).collect::<Vec<_>>()[..] {
            [] => continue,
            [name] => return Ok(folder.join(name)),
            ref several => {
                let cause = format!("it holds `{}`", several.join("`, `"));
                return Err(unreadable(folder, cause, "give the path of one of them, or add their index"));
            }
        }
    }
    let cause = format!("it holds no file that ends in `{WHOLE}` or `{INDEX}`");
    Err(unreadable(folder, cause, "download the model's weights as safetensors"))
}

/// The shards that an index lists, each with the names of its tensors.
pub(super) fn read_index(path: &Path) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let damaged = |cause: String| unreadable(path, cause, FETCH_AGAIN);
    let (file, len) = open_file(path)?;
    if len > MAX_JSON {
        return Err(damaged(format!("it has {len} bytes, and an index has at most {MAX_JSON}")));
    }
    let index: Value = serde_json::from_reader(BufReader::new(file)).map_err(|cause| damaged(cause.to_string()))?;
    let map = index["weight_map"].as_object().ok_or_else(|| damaged("it has no `weight_map`".into()))?;
    let folder = path.parent().expect("the path of a file has a parent");
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (name, shard) in map {
        let shard = shard.as_str().ok_or_else(|| damaged(format!("it names no file for `{name}`")))?;
        if !Path::new(shard).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let cause = format!("it puts `{name}` in `{shard}`, which is outside its folder");
            return Err(unreadable(path, cause, "keep the shards beside the index, and name them without `..`"));
        }
        shards.entry(folder.join(shard)).or_default().push(name.clone());
    }
    Ok(shards)
}
